"""Rendering of blocks as GitHub Markdown, and of a comment that stays within GitHub's size limit."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from evalcli._utils.formatting import format_list
from evalcli._utils.text import escape_control_characters
from evalcli.reporting.blocks import Block, Cell, Line, Section, Style, Table
from evalcli.reporting.predictions import truncate_text

MAX_COMMENT_LENGTH = 60_000  # GitHub rejects a comment of more than 65,536 characters
_MAX_TEXT_LENGTH = 600
_FOOTER_LENGTH = 2_000
_MIN_TRUNCATED_LENGTH = 8  # rows or lines
# With the heading, the table's header, blank lines and two truncation notes, at most 25 lines are visible.
_MAX_VISIBLE_ITEMS = 16  # sentences and table rows
_MIN_VISIBLE_ROWS = 7

_ICONS = {Style.GOOD: "✅ ", Style.BAD: "❌ "}
_ENTITIES = {"&": "&amp;", "<": "&lt;"}
# Markup, and what would become a link, a mention, math or a list. An underscore within a word is not markup.
_SPECIAL_CHARACTER = re.compile(
    r"[\\`*\[\]|&~$]|<(?!=)|(?<![^\W_])_|_(?![^\W_])|(?<!\w)[@#]|:(?=//)|(?<=www)\.|^[>+-](?!\d)|(?<=^\d)[.)](?= )"
)


def render_comment(title: Line, visible_blocks: Sequence[Block], sections: Iterable[Section]) -> str:
    """Return `title`, `visible_blocks` and each of `sections` in a `<details>` element.

    The result has at most `MAX_COMMENT_LENGTH` characters. Earlier sections take precedence. A section that exceeds
    half of the remaining length is truncated, and the last line names those that were omitted.
    """
    parts = [f"## {_ICONS.get(title.style, '')}{_escape_text(title.text)}"]
    available_length = MAX_COMMENT_LENGTH - _FOOTER_LENGTH - len(parts[0])
    omitted_headings = []
    for heading, blocks in [("", visible_blocks), *sections]:
        text = _render_truncated(blocks, available_length // 2)
        if heading:
            summary = html.escape(escape_control_characters(truncate_text(heading, _MAX_TEXT_LENGTH)), quote=False)
            text = f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"
        if len(text) + 2 > available_length:
            omitted_headings.append(heading or "the summary")
        elif text:
            parts.append(text)
            available_length -= len(text) + 2
    if omitted_headings:
        names = _escape_text(format_list(omitted_headings, 5))
        parts.append(f"Left out to fit the size limit of a comment: {names}. The JSON report has everything.")
    return "\n\n".join(parts) + "\n"


def split_overview(findings: list[Line], table: Table) -> tuple[list[Block], list[Section]]:
    """Return the first `findings` and rows of `table`, and sections for what was truncated."""
    row_count = min(len(table.rows), max(_MIN_VISIBLE_ROWS, _MAX_VISIBLE_ITEMS - len(findings)))
    line_count = _MAX_VISIBLE_ITEMS - row_count
    sections = []
    if len(findings) > line_count:
        sections.append(Section("More findings", [*findings[line_count:]]))
    if len(table.rows) > row_count:
        sections.append(Section("The whole table", [table]))
    return [*_truncate_blocks(findings, line_count, "below"), *_truncate_blocks([table], row_count, "below")], sections


def iter_paragraphs(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield the Markdown of `blocks`. Consecutive sentences form one list."""
    for is_list, run in groupby(blocks, lambda block: isinstance(block, Line) and block.style is not Style.HEADING):
        if is_list:
            yield "\n".join(map(_render_block, run))
        else:
            yield from map(_render_block, run)


def _truncate_blocks(blocks: Sequence[Block], max_count: int, suffix: str = "left out") -> list[Block]:
    """Return the first `max_count` rows of each table and lines of each list, with a count of the others."""
    truncated: list[Block] = []
    for is_line, run in groupby(blocks, lambda block: isinstance(block, Line)):
        run_blocks = list(run)
        for block in run_blocks[:max_count] if is_line else run_blocks:
            if isinstance(block, Table) and len(block.rows) > max_count:
                note = Line(f"… and {len(block.rows) - max_count:,} more rows, {suffix}.")
                truncated += [block._replace(rows=block.rows[:max_count]), note]
            else:
                truncated.append(block)
        if is_line and len(run_blocks) > max_count:
            truncated.append(Line(f"… and {len(run_blocks) - max_count:,} more lines, {suffix}."))
    return truncated


def _render_truncated(blocks: Sequence[Block], max_length: int) -> str:
    """Halve the number of rows and lines until the text fits `max_length`, or a minimum is reached."""
    max_count = max([len(blocks), *(len(block.rows) for block in blocks if isinstance(block, Table))])
    text = "\n\n".join(iter_paragraphs(blocks))
    while len(text) > max_length and max_count // 2 >= _MIN_TRUNCATED_LENGTH:
        max_count //= 2
        text = "\n\n".join(iter_paragraphs(_truncate_blocks(blocks, max_count)))
    return text


def _render_block(block: Block) -> str:
    if isinstance(block, Table):
        alignments = [":--" if index < block.text_column_count else "--:" for index in range(len(block.header))]
        rows = [map(_escape_text, block.header), alignments, *(map(_render_cell, row) for row in block.rows)]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if block.style is Style.HEADING:
        return f"### {_escape_text(block.text)}"
    return f"- {_ICONS.get(block.style, '')}{_escape_text(block.text)}"


def _render_cell(cell: Cell) -> str:
    text = _escape_text(cell.text)
    if Style.BEST in cell.style:
        text = f"**{text}**"
    return f"*{text}*" if Style.FITTED in cell.style else text


def _escape_text(text: str) -> str:
    text = truncate_text(escape_control_characters(text), _MAX_TEXT_LENGTH)
    return _SPECIAL_CHARACTER.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), text)
