"""Rendering of blocks as HTML, with the standard library only."""

import html
from collections.abc import Collection, Iterable

from evalcli._utils.text import escape_control_characters
from evalcli.evaluation.results import TaskResult
from evalcli.reporting import layout
from evalcli.reporting.blocks import Block, Line, Section, Style, Table
from evalcli.reporting.notes import iter_note_sections

# Every rule is scoped, and the colors are legible on light and on dark backgrounds.
STYLE_SHEET = """\
.evalcli p { margin: .2em 0; }
.evalcli h3 { font-size: 1.05em; margin: 1.1em 0 .3em; }
.evalcli summary { cursor: pointer; padding: .2em 0; font-weight: 600; }
.evalcli .scroll { overflow-x: auto; margin: .7em 0; }
.evalcli table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 0; table-layout: auto; }
.evalcli th, .evalcli td { padding: .2em .7em; text-align: left; }
.evalcli th { border-bottom: 2px solid; }
.evalcli .rule td { border-top: 1px solid #8888; }
.evalcli .number { text-align: right; white-space: nowrap; }
.evalcli .best, .evalcli .title { font-weight: 700; }
.evalcli .fitted { text-decoration: underline; text-underline-offset: .2em; }
.evalcli .good { color: color-mix(in srgb, #009e73 75%, currentColor); }
.evalcli .bad { color: color-mix(in srgb, #e04a00 80%, currentColor); }
.evalcli .note { opacity: .75; }"""


def render_html_fragment(result: TaskResult, show: Collection[str] = ()) -> str:
    """Return one `<div>` for a notebook: the overview and the sections in `show`, then collapsed details."""
    title = Line(f"{result.task} · {layout.describe_task(result)}", Style.TITLE)
    parts = [render_blocks([title, *layout.build_overview_blocks(result)])]
    parts += [render_section(section, is_open=True) for section in layout.iter_requested_sections(result, show)]
    parts += map(render_section, layout.iter_detail_sections(result, show, is_collapsed=True))
    parts += map(render_section, iter_note_sections(result, show))
    # The second and third class stop MathJax from typesetting the text between two dollar signs.
    classes = "evalcli tex2jax_ignore mathjax_ignore"
    return "\n".join([f'<div class="{classes}"><style>\n{STYLE_SHEET}\n</style>', *parts, "</div>"])


def render_section(section: Section, is_open: bool = False) -> str:
    """Return `section` as a `<details>` element."""
    start_tag = "<details open>" if is_open else "<details>"
    return f"{start_tag}<summary>{escape_text(section.heading)}</summary>\n{render_blocks(section.blocks)}\n</details>"


def render_blocks(blocks: Iterable[Block]) -> str:
    """Return the elements of `blocks`, for a parent with the class "evalcli"."""
    return "\n".join(_render_table(block) if isinstance(block, Table) else _render_line(block) for block in blocks)


def escape_text(text: str) -> str:
    """Return `text` as the content of an element."""
    return html.escape(escape_control_characters(text))


def _render_line(line: Line) -> str:
    if line.style is Style.HEADING:
        return _render_element("h3", line.text, Style.PLAIN)
    return _render_element("p", line.text, line.style)


def _render_table(table: Table) -> str:
    is_numeric = [index >= table.text_column_count for index in range(len(table.header))]
    header = "".join(
        _render_element("th", title, Style.PLAIN, is_number)
        for title, is_number in zip(table.header, is_numeric, strict=True)
    )
    lines = [f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>']
    section_starts = set(table.section_starts)
    for index, row in enumerate(table.rows):
        cells = "".join(
            _render_element("td", cell.text, cell.style, is_number)
            for cell, is_number in zip(row, is_numeric, strict=True)
        )
        lines.append(f'<tr class="rule">{cells}</tr>' if index in section_starts else f"<tr>{cells}</tr>")
    return "\n".join([*lines, "</tbody></table></div>"])


def _render_element(tag: str, text: str, style: Style, is_number: bool = False) -> str:
    classes = [str(flag.name).lower() for flag in style]
    if is_number:
        classes.append("number")
    attributes = f' class="{" ".join(classes)}"' if classes else ""
    return f"<{tag}{attributes}>{escape_text(text)}</{tag}>"
