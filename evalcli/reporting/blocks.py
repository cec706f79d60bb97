"""The document model of a report: lines and tables, which the terminal, Markdown and HTML each render."""

from collections.abc import Iterable
from enum import Flag, auto
from typing import NamedTuple

SHOW_CHOICES = ("rows", "train", "classes", "slices")  # the optional sections of a report


class Style(Flag):
    """The meaning of a line or cell. In HTML, the lowercase names are CSS classes."""

    PLAIN = 0
    TITLE = auto()
    HEADING = auto()
    GOOD = auto()
    BAD = auto()
    NOTE = auto()
    BEST = auto()  # the best value of a column
    FITTED = auto()  # the value of the loss that the row's baseline was fitted for
    BAR = auto()


class Line(NamedTuple):
    """A heading or a sentence."""

    text: str
    style: Style = Style.PLAIN


class Cell(NamedTuple):
    """A table cell. `short_forms` are alternatives to `text` for a narrow terminal, longest first."""

    text: str
    style: Style = Style.PLAIN
    short_forms: tuple[str, ...] = ()


class Table(NamedTuple):
    """A table whose first `text_column_count` columns may wrap. The others have numbers, which are never cut.

    Attributes
    ----------
    is_splittable
        Whether a table that is too wide may be split into several, each with all text columns.
    section_starts
        The indices of the rows that follow a horizontal rule.
    optional_column
        The index of a numeric column that a terminal omits if the table then needs no split.
    """

    header: list[str]
    rows: list[list[Cell]]
    text_column_count: int = 1
    is_splittable: bool = True
    section_starts: tuple[int, ...] = ()
    optional_column: int | None = None


Block = Line | Table
NOT_APPLICABLE = Cell("–", Style.NOTE)


class Section(NamedTuple):
    """Blocks under a heading. Markdown and HTML can collapse them."""

    heading: str
    blocks: list[Block]


def flatten_sections(sections: Iterable[Section]) -> list[Block]:
    """Return the blocks of `sections`, each section after its heading."""
    return [block for section in sections for block in (Line(section.heading, Style.HEADING), *section.blocks)]
