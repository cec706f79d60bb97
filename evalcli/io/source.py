"""The interface of every input format: column names, cells in blocks, and the location of a row."""

import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value, suggest_choice
from evalcli.core.diagnostic import Diagnostic
from evalcli.io.arrow import ArrowArray
from evalcli.io.options import CsvDialect, ReadOptions

# Returns the requested columns of consecutive rows. The call is deferred so that a worker thread does the parsing.
Block = Callable[[], list[ArrowArray]]

# The column index of a row index that is not among `Source.columns`.
HIDDEN_INDEX = -1
_UNNAMED_COLUMN_KEYS = ("", "unnamed: 0")


class EmptyFileError(InputError):
    """A file that has neither a header nor rows."""

    def __init__(self, location: str, message: str = "the file is empty", hint: str = "") -> None:
        super().__init__(location, message, hint)


class FileVersion(NamedTuple):
    """Identifies the content of a file. Some file systems have no inode numbers, so the path is part of it."""

    path: str
    inode: int
    size: int
    modified_ns: int

    @staticmethod
    def from_path(path: str) -> "FileVersion":
        """Return the current version of the file at the absolute `path`. Raises OSError."""
        status = os.stat(path)
        return FileVersion(path, status.st_ino, status.st_size, status.st_mtime_ns)


class ReadHints(NamedTuple):
    """What a task knows that helps to parse a text file.

    Attributes
    ----------
    column_names
        Names that identify the header.
    labels
        Values that are not a repeated header, even if the only column has the same name.
    blank_is_row
        Whether a blank line in a one-column file is a row with an empty cell.
    whitespace_columns
        The columns of a file that has no header and separates its fields by whitespace.
    """

    column_names: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    blank_is_row: bool = False
    whitespace_columns: tuple[str, ...] = ()


class CellParseError(Exception):
    """An invalid cell. `row` is relative to the array being parsed, and `message` continues "column NAME"."""

    def __init__(self, row: int, message: str, hint: str = "") -> None:
        self.row = int(row)
        self.message = message
        self.hint = hint


@lru_cache(maxsize=1024)
def normalize_column_name(name: str) -> str:
    """Return `name` without surrounding whitespace or BOM, on one line, and in Unicode form NFC."""
    return unicodedata.normalize("NFC", " ".join(name.strip().strip("\ufeff").splitlines()))


def get_column_key(name: str) -> str:
    """Return the form of `name` for case-insensitive matching."""
    return normalize_column_name(name).casefold()


class SpecLocation(NamedTuple):
    """The origin of a cell that was written in the spec."""

    name: str

    def locate_row(self, row: int) -> str:
        """Return the location in the spec."""
        return self.name


class Source(ABC):
    """One file or DataFrame. Sources are picklable.

    Attributes
    ----------
    name
        The name in messages.
    columns
        The normalized column names.
    has_header
        Whether the names come from a line that could also be data.
    delimiter
        The field delimiter of a text file with several columns.
    index_column
        The index of the column that holds a pandas index, possibly `HIDDEN_INDEX`.
    version
        Set for a regular file.
    declared_summary_rows
        The rows that the format itself marks as summaries.
    diagnostics
        Notes about the source as a whole.
    """

    columns: list[str]
    has_header = False
    delimiter: str | None = None
    index_column: int | None = None
    version: FileVersion | None = None
    declared_summary_rows: Sequence[int] = ()

    def __init__(self, name: str, dialect: CsvDialect, options: ReadOptions) -> None:
        self.name = name
        self.dialect = dialect
        self.options = options
        self.diagnostics: list[Diagnostic] = []

    @property
    def identity(self) -> Hashable:
        """A cache key that is equal for sources with equal cells, or None if only this process has the cells."""
        return self.version and (self.version, self.dialect)

    @property
    def named_columns(self) -> list[str]:
        """`columns` without a row index and without partition columns."""
        index = self._find_index_column()
        return [name for position, name in enumerate(self.columns) if position != index] or self.columns

    def check_unchanged(self) -> None:
        """Raise InputError if the file was modified, replaced or removed since it was opened."""
        with suppress(OSError):
            if self.version is None or FileVersion.from_path(self.version.path) == self.version:
                return
        raise InputError(self.name, "the file changed while it was read", "Run again when it is complete.") from None

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cache, the callbacks and the thread count, which belong to this process."""
        return vars(self) | {"options": ReadOptions(block_bytes=self.options.block_bytes)}

    @property
    def is_small(self) -> bool:
        """Whether reading is dominated by interpreter overhead, so that threads do not help."""
        return False

    def estimate_row_count(self) -> int:
        """Return about how many rows there are, or 0 if that is not known yet. It only serves to reserve memory."""
        return 0

    @abstractmethod
    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        """Yield the blocks of all rows, in order."""

    def iter_packed_blocks(self, column_indices: Sequence[int], is_packable: Sequence[bool]) -> Iterator[Block]:
        """Like `iter_blocks`, but a column for which `is_packable` is true may have `packed_text.PACKED_TYPE`."""
        return self.iter_blocks(column_indices)

    def iter_first_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        """Like `iter_blocks`, but with small blocks where that is cheaper, for sampling the first rows."""
        return self.iter_blocks(column_indices)

    def locate_row(self, row: int) -> str:
        """Return the location of the zero-based `row` for a message. Row -1 is the header."""
        return f"{self.name}, row {row + 1}"

    def iter_rows(self, first_row: int) -> Iterator[list[str]]:
        """Yield the rows from `first_row` on as text. Slow; meant for a few rows."""
        start, blocks = self.seek_row(first_row)
        for block in blocks:
            columns = block()
            for row in range(max(start, 0), len(columns[0])):
                yield [_format_scalar(cells[row]) for cells in columns]
            start -= len(columns[0])

    def get_row(self, row: int) -> list[str]:
        """Return the cells of `row` as text, or an empty list past the last row."""
        return next(self.iter_rows(row), [])

    def seek_row(self, row: int) -> tuple[int, Iterator[Block]]:
        """Return blocks of all columns, which may omit blocks above `row`, and the index of `row` in them."""
        return row, self.iter_blocks(range(len(self.columns)))

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices_by_key: dict[str, list[int]] = {}
        for index, column in enumerate(self.columns):
            indices_by_key.setdefault(column.casefold(), []).append(index)
        return indices_by_key

    def clear_column_lookup(self) -> None:
        """Must be called after `columns` has changed."""
        vars(self).pop("_indices_by_key", None)

    def discover_column(self, name: str) -> None:  # noqa: B027
        """Add `name` to `columns` if the format does not declare its columns and some later row has it."""

    def get_ordered_categories(self, name: str) -> list[str] | None:
        """Return the normalized categories of column `name` in ascending order, if its type declares an order."""
        return None

    def _find_index_column(self) -> int | None:
        is_unnamed = len(self.columns) > 1 and self.columns[0].casefold() in _UNNAMED_COLUMN_KEYS
        return 0 if is_unnamed else self.index_column

    def _match_columns(self, name: str) -> list[int]:
        key = get_column_key(name)
        if key not in self._indices_by_key:
            self.discover_column(name)
        if key == "index" and key not in self._indices_by_key and (index := self._find_index_column()) is not None:
            return [index]
        candidates = self._indices_by_key.get(key, [])
        return [index for index in candidates if self.columns[index] == normalize_column_name(name)] or candidates

    def has_column(self, name: str) -> bool:
        """Return whether `find_column` finds any column."""
        return bool(self._match_columns(name))

    def get_column_name(self, name: str) -> str:
        """Return the source's spelling of `name`."""
        index = self.find_column(name)
        return self.columns[index] if get_column_key(name) in self._indices_by_key else "index"

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`, preferring an exact match. Raises InputError unless it is unique.

        Unless a column has that name, "index" is an unnamed first column or the index of a pandas DataFrame.
        """
        indices = self._match_columns(name)
        if not indices:
            hint = suggest_choice(name, self.columns, "columns")
            if len(self.columns) == 1 and name in self.columns[0].replace('"', " ").split():
                hint = "If spaces separate the fields, set csv.delimiter: space (--set csv.delimiter=space)."
            raise InputError(self.name, f"there is no column {quote_value(name)}", hint)
        if len(indices) > 1:
            message = f"columns {indices[0] + 1} and {indices[1] + 1} are both named {quote_value(name)}"
            raise InputError(self.locate_row(-1), message, "Rename one of them.")
        return indices[0]


def _format_scalar(scalar: Any) -> str:
    try:
        return str(scalar.as_py()) if scalar.is_valid else ""
    except (ValueError, OverflowError):  # a date or time that Python cannot represent
        return "?"


Origin = Source | SpecLocation
