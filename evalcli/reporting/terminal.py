"""Rendering of blocks for a terminal or a log, with rich. A wide table wraps its text columns, then is split."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from evalcli._utils.text import escape_control_characters
from evalcli.reporting.blocks import Block, Cell, Line, Style, Table

_RICH_STYLES = {
    Style.TITLE: "bold",
    Style.HEADING: "bold",
    Style.BEST: "bold",
    Style.FITTED: "underline",
    Style.GOOD: "green",
    Style.BAD: "red",
    Style.NOTE: "dim",
    Style.BAR: "cyan",
}
_ASCII_FALLBACKS = {
    **dict(zip("─·–−×█▏▎▍▌▋▊▉◀│βδŷ∩∪Σ′₋ₖₘₜ", "-|--x#   ####<|bdy&|S'-kmt", strict=True)),
    "ε": "eps",
    "…": "...",
    "²": "^2",
    "₂": "2",
    "½": "1/2",
    "±": "+-",
    "≤": "<=",
    "≥": ">=",
    "√": "sqrt",
}
_NUMERIC_WORD = re.compile(r"\S{0,2}-?\d[\d.,]*(?:e[+-]\d+)?\S{0,4}")
_UNBREAKABLE_PHRASE = re.compile(r"\([-\d.,%]{1,16} to [-\d.,%]{1,16}\)|\d (?:train|test) row")
_UNBREAKABLE_SPACE = "\u2800"  # a blank that is used only during wrapping; rich also breaks at a no-break space
_MIN_TERMINAL_WIDTH = 40
_COMPACT_TEXT_WIDTH = 28
_MIN_TEXT_WIDTH = 12
_INDENT = " "
_CONTINUATION_INDENT = "   "
_COLUMN_GAP = 2


class _ColumnWidths(NamedTuple):
    """`compact` suffices with short forms and little wrapping. Below `minimum`, a number would be cut."""

    natural: int
    compact: int
    minimum: int

    @classmethod
    def from_cells(cls, cells: Sequence[Cell], is_text: bool) -> "_ColumnWidths":
        natural = max(cell_len(cell.text) for cell in cells)
        shortest_forms = [(cell.text, *cell.short_forms)[-1] for cell in cells]
        compact = max(map(cell_len, shortest_forms))
        if not is_text:
            return cls(natural, compact, compact)
        numbers = [word for text in shortest_forms for word in text.split() if _NUMERIC_WORD.fullmatch(word)]
        number_width = min(max(map(cell_len, numbers), default=0), _COMPACT_TEXT_WIDTH)
        return cls(natural, min(compact, _COMPACT_TEXT_WIDTH), min(compact, max(_MIN_TEXT_WIDTH, number_width)))


class _TerminalRenderer:
    """Converts blocks to styled lines of at most `width` cells, in characters that `encoding` can represent."""

    def __init__(self, width: int, encoding: str) -> None:
        self.width = max(width, _MIN_TERMINAL_WIDTH)
        self.encoding = encoding
        self.console = Console(file=io.StringIO(), width=self.width)
        self.fallbacks = {
            ord(character): fallback
            for character, fallback in _ASCII_FALLBACKS.items()
            if not character.encode(encoding, "ignore")
        }
        blank, rule = " " * 4, self.sanitize_text(" ── ")
        self.box = Box("\n".join([blank, blank, rule, blank, rule, blank, blank, blank]), ascii=True)

    def sanitize_text(self, text: str) -> str:
        """Escape control characters, and replace the characters that the encoding lacks."""
        text = escape_control_characters(text)
        if text.isascii():
            return text
        return text.translate(self.fallbacks).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def iter_lines(self, blocks: Sequence[Block]) -> Iterator[Text]:
        """Yield the lines of all `blocks`, without trailing spaces."""
        for index, block in enumerate(blocks):
            if index and _needs_blank_line(blocks[index - 1], block):
                yield Text()
            for line in self._render_table(block) if isinstance(block, Table) else self._render_line(block):
                line.rstrip()
                yield line

    def _render_line(self, line: Line) -> Iterator[Text]:
        indent = "" if line.style & (Style.TITLE | Style.HEADING) else _INDENT
        text = Text(
            _UNBREAKABLE_PHRASE.sub(
                lambda match: match[0].replace(" ", _UNBREAKABLE_SPACE), self.sanitize_text(line.text)
            )
        )
        for index, wrapped in enumerate(text.wrap(self.console, self.width - len(_CONTINUATION_INDENT))):
            content = wrapped.plain.rstrip().replace(_UNBREAKABLE_SPACE, " ")
            yield Text.assemble(_CONTINUATION_INDENT if index else indent, (content, _get_rich_style(line.style)))

    def _render_table(self, table: Table) -> Iterator[Text]:
        rows = [
            [Cell(self.sanitize_text(text), style, tuple(map(self.sanitize_text, forms))) for text, style, forms in row]
            for row in ([Cell(name, Style.HEADING) for name in table.header], *table.rows)
        ]
        columns = [
            _ColumnWidths.from_cells(cells, index < table.text_column_count)
            for index, cells in enumerate(zip(*rows, strict=True))
        ]
        for part_index, column_indices in enumerate(self._split_columns(table, columns)):
            if part_index:
                yield Text()
            widths = self._shrink_columns([columns[index] for index in column_indices])
            part = self._build_rich_table(table, [[row[index] for index in column_indices] for row in rows], widths)
            options = self.console.options.update(width=max(self.width, _compute_table_width(widths) + len(widths)))
            for segments in self.console.render_lines(part, options, pad=False):
                yield Text.assemble(_INDENT, *((segment.text, segment.style or "") for segment in segments))

    def _build_rich_table(self, table: Table, rows: list[list[Cell]], widths: list[int]) -> RichTable:
        """`rows` starts with the header. Cells are `Text`, which rich never parses as markup."""
        header, *body = ([_select_form(cell, width) for cell, width in zip(row, widths, strict=True)] for row in rows)
        has_wide_gaps = _compute_table_width(widths) + len(widths) <= self.width
        padding = (0, _COLUMN_GAP - 1 + has_wide_gaps, 0, 0)  # the box adds one more space
        rich_table = RichTable(
            box=self.box, show_edge=False, pad_edge=False, padding=padding, header_style="", border_style="dim"
        )
        for index, (title, width) in enumerate(zip(header, widths, strict=True)):
            is_text = index < table.text_column_count
            rich_table.add_column(title, width=width, justify="left" if is_text else "right", overflow="fold")
        for index, row in enumerate(body):
            rich_table.add_row(*row, end_section=index + 1 in table.section_starts)
        return rich_table

    def _split_columns(self, table: Table, columns: list[_ColumnWidths]) -> list[list[int]]:
        """Return the column indices of each part. A part has all text columns, and the numeric ones that fit."""

        def fits_width(part: list[int]) -> bool:
            return _compute_table_width([columns[index].compact for index in part]) <= self.width

        indices = list(range(len(columns)))
        if not table.is_splittable or fits_width(indices):
            return [indices]
        required_indices = [index for index in indices if index != table.optional_column]
        if fits_width(required_indices):
            return [required_indices]
        text_indices = indices[: table.text_column_count]
        parts = [text_indices.copy()]
        for index in indices[table.text_column_count :]:
            if parts[-1] != text_indices and not fits_width([*parts[-1], index]):
                parts.append(text_indices.copy())
            parts[-1].append(index)
        return parts

    def _shrink_columns(self, columns: list[_ColumnWidths]) -> list[int]:
        """Narrow the widest columns until the table fits: first to their compact widths, then to their minima."""
        widths = [min(column.natural, max(self.width, column.compact)) for column in columns]
        for limits in [column.compact for column in columns], [column.minimum for column in columns]:
            while _compute_table_width(widths) > self.width:
                shrinkable = [index for index, limit in enumerate(limits) if widths[index] > limit]
                if not shrinkable:
                    break
                widths[max(shrinkable, key=widths.__getitem__)] -= 1
        return widths


def _compute_table_width(column_widths: Sequence[int]) -> int:
    return len(_INDENT) + sum(column_widths) + _COLUMN_GAP * (len(column_widths) - 1)


def _get_rich_style(style: Style) -> str:
    return " ".join(_RICH_STYLES[flag] for flag in style)


def _select_form(cell: Cell, width: int) -> Text:
    """Return the longest form of `cell` that fits `width`, or else the shortest."""
    forms = (cell.text, *cell.short_forms)
    text = next((form for form in forms if cell_len(form) <= width), forms[-1])
    return Text.assemble((text, _get_rich_style(cell.style)))


def _needs_blank_line(previous: Block, block: Block) -> bool:
    if isinstance(previous, Table) or Style.TITLE in previous.style:
        return True
    if Style.HEADING in previous.style:
        return False
    return isinstance(block, Table) or Style.HEADING in block.style


def render_plain_text(blocks: Sequence[Block], width: int, encoding: str = "utf-8") -> str:
    """Return `blocks` as lines of at most `width` cells, without escape sequences or a final newline."""
    return "\n".join(line.plain for line in _TerminalRenderer(width, encoding).iter_lines(blocks))


def get_terminal_width(stream: TextIO) -> int:
    """Return the variable COLUMNS, or the width of the terminal of `stream`, or 80."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal():
        return int(columns)
    return (stream.isatty() and os.get_terminal_size(stream.fileno()).columns) or 80


def write_blocks(blocks: Sequence[Block], stream: TextIO) -> None:
    """Write `blocks` to `stream`, with styles if it is a terminal or FORCE_COLOR is set, unless NO_COLOR is set."""
    width, encoding = get_terminal_width(stream), stream.encoding or "utf-8"
    if os.environ.get("NO_COLOR") or not (stream.isatty() or os.environ.get("FORCE_COLOR")):
        stream.write(render_plain_text(blocks, width, encoding) + "\n")
        return
    console = Console(file=stream)
    with console.capture() as capture:  # on a broken pipe, rich itself would exit with status 1
        console.print(Text("\n").join(_TerminalRenderer(width, encoding).iter_lines(blocks)), soft_wrap=True)
    stream.write(capture.get())
