"""Parsed columns, with a mapping from each row to its location in a file."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, find_first_indices, renumber_codes, sum_by_group
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import DictionaryColumn, convert_to_text
from evalcli.io.source import Origin, SpecLocation

ColumnValues: TypeAlias = FloatArray | DictionaryColumn | ArrowArray


class Column(NamedTuple):
    """A request for the column `name`, parsed as `kind`. A column of a file can be requested in several ways.

    Attributes
    ----------
    kind
        "vector" is like "text", except that a typed list of numbers stays a `large_list<float64>`.
    na_values, relabel
        Additional spellings of a missing number, and replacements to apply before a number is parsed.
    is_target
        Whether the column is checked for rows that are not data, such as totals.
    max_label_count
        The number of distinct labels above which reading stops.
    """

    name: str
    kind: Literal["number", "weight", "label", "text", "vector"]
    na_values: tuple[str, ...] = ()
    relabel: tuple[tuple[str, str], ...] = ()
    is_target: bool = False
    max_label_count: int | None = None


class Table(NamedTuple):
    """The requested columns of one or more sources.

    Attributes
    ----------
    columns
        Floats for numbers and weights, a DictionaryColumn for labels, and an Arrow array for text.
    source_row_count
        The number of rows that were read, before any were collapsed or removed.
    sources
        Each source, after the number of rows in the sources before it.
    source_rows
        The index (row_count,) of each row among those that were read, or None if it is the identity.
    multiplicities
        How many equal rows each row represents, or None if no rows were collapsed. A collapsed row has their total
        weight and the location of the first.
    summary_rows
        The source rows that were dropped as summary rows, in ascending order.
    """

    columns: dict[Column, ColumnValues]
    row_count: int
    source_row_count: int
    sources: tuple[tuple[int, Origin], ...] = ()
    source_rows: IntArray | None = None
    multiplicities: IntArray | None = None
    summary_rows: tuple[int, ...] = ()

    @staticmethod
    def from_text(name: str, text: str, location: str) -> tuple["Table", Column]:
        """Return a one-cell table and its column, so that a value in the spec is decoded like a cell in a file."""
        column = Column(name, "text")
        return Table({column: arrow.from_strings([text])}, 1, 1, ((0, SpecLocation(location)),)), column

    def get_numbers(self, column: Column) -> FloatArray:
        """Return the values (row_count,) of a number or weight column. NaN is missing."""
        values = self.columns[column]
        assert isinstance(values, np.ndarray)
        return values

    def get_labels(self, column: Column) -> DictionaryColumn:
        """Return the values of a label column. The dictionary is not normalized, and may have unused entries."""
        values = self.columns[column]
        assert isinstance(values, DictionaryColumn)
        return values

    def get_text(self, column: Column) -> ArrowArray:
        """Return the untrimmed cells of a text column."""
        return self.columns[column]

    @property
    def name(self) -> str:
        """The names of the sources, for a message."""
        return format_list((source.name for _, source in self.sources), max_items=2)

    @property
    def nbytes(self) -> int:
        """The size of all arrays."""
        index_arrays = (array for array in (self.source_rows, self.multiplicities) if array is not None)
        return sum(map(_count_bytes, [*self.columns.values(), *index_arrays]))

    def get_source_rows(self) -> IntArray:
        """Return `source_rows`, also if it is the identity."""
        return np.arange(self.row_count) if self.source_rows is None else self.source_rows

    def get_data_rows(self) -> IntArray:
        """Return the index of each row among the source rows that are not summary rows."""
        source_rows = self.get_source_rows()
        return source_rows - np.searchsorted(self.summary_rows, source_rows)

    def get_multiplicities(self) -> IntArray:
        """Return `multiplicities`, also if all are 1."""
        return np.ones(self.row_count, dtype=np.int64) if self.multiplicities is None else self.multiplicities

    def count_rows(self, mask: BoolArray) -> int:
        """Return the number of source rows that the rows in `mask` represent."""
        return int(np.count_nonzero(mask) if self.multiplicities is None else self.multiplicities[mask].sum())

    def locate_row(self, row: int) -> str:
        """Return the file and line of `row`."""
        source_row = int(row if self.source_rows is None else self.source_rows[row])
        offset, source = self.sources[bisect_right(self.sources, source_row, key=lambda entry: entry[0]) - 1]
        return source.locate_row(source_row - offset)

    def find_first_row(self, mask: BoolArray) -> int:
        """Return the row in `mask` that comes first in the files."""
        rows = np.flatnonzero(mask)
        return int(rows[0 if self.source_rows is None else self.source_rows[rows].argmin()])

    def make_error(self, row: int, message: str, hint: str = "") -> InputError:
        """Return an error at the location of `row`."""
        return InputError(self.locate_row(row), message, hint)

    def take(self, rows: IntArray) -> "Table":
        """Return the table of `rows`, which keep their locations."""
        return self._replace(
            columns={column: _take_values(values, rows) for column, values in self.columns.items()},
            row_count=len(rows),
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
            multiplicities=None if self.multiplicities is None else self.multiplicities[rows],
        )

    @staticmethod
    def concatenate(tables: Sequence["Table"]) -> "Table":
        """Return the rows of all `tables`, which have the same columns, with distinct dictionary entries."""
        columns = {
            column: _concatenate_values([table.columns[column] for table in tables]) for column in tables[0].columns
        }
        if len(tables) == 1:
            return tables[0]._replace(columns=columns)
        *offsets, source_row_count = accumulate((table.source_row_count for table in tables), initial=0)
        parts = list(zip(offsets, tables, strict=True))
        sources = tuple((offset + start, source) for offset, table in parts for start, source in table.sources)
        source_rows = multiplicities = None
        if any(table.source_rows is not None for table in tables):
            source_rows = np.concatenate([offset + table.get_source_rows() for offset, table in parts])
        if any(table.multiplicities is not None for table in tables):
            multiplicities = np.concatenate([table.get_multiplicities() for table in tables])
        row_count = sum(table.row_count for table in tables)
        summary_rows = tuple(offset + row for offset, table in parts for row in table.summary_rows)
        return Table(columns, row_count, source_row_count, sources, source_rows, multiplicities, summary_rows)

    def count_combinations(self) -> int:
        """Return the product of the dictionary sizes of the label columns."""
        return math.prod(len(self.get_labels(column).dictionary) for column in self.columns if column.kind == "label")

    def collapse_rows(self) -> "Table":
        """Merge the equal rows of a table of labels and weights. Missing, zero and positive weights stay separate."""
        keys, key_count = combine_codes([_get_collapse_codes(values) for values in self.columns.values()])
        return self.merge_rows(keys.astype(np.intp, copy=False), key_count)

    def merge_rows(self, keys: IntArray, key_count: int) -> "Table":
        """Return the first row with each of `keys` (row_count,), with the weight and count of all that have it."""
        counts = sum_by_group(keys, self.multiplicities, key_count).astype(np.int64)
        used_keys = np.flatnonzero(counts)
        table = self.take(find_first_indices(keys, key_count)[used_keys])
        weights = {
            column: sum_by_group(keys, self.get_numbers(column), key_count)[used_keys]
            for column in self.columns
            if column.kind == "weight"
        }
        return table._replace(columns=table.columns | weights, multiplicities=counts[used_keys])


def _count_bytes(values: ColumnValues) -> int:
    if isinstance(values, DictionaryColumn):
        return sum(map(_count_bytes, values))
    return values.nbytes if isinstance(values, np.ndarray) else int(values.get_total_buffer_size())


def _take_values(values: ColumnValues, rows: IntArray) -> ColumnValues:
    if isinstance(values, DictionaryColumn):
        return values._replace(codes=values.codes[rows])
    return values[rows] if isinstance(values, np.ndarray) else arrow.take(values, rows)


def _concatenate_values(parts: Sequence[ColumnValues]) -> ColumnValues:
    if isinstance(parts[0], DictionaryColumn):
        return DictionaryColumn.concatenate([part for part in parts if isinstance(part, DictionaryColumn)])
    if isinstance(parts[0], np.ndarray):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    if len({part.type for part in parts if not isinstance(part, np.ndarray | DictionaryColumn)}) > 1:
        parts = [convert_to_text(part) for part in parts]  # vectors, of which only some are typed
    return arrow.concatenate_arrays(parts)


def _get_collapse_codes(values: ColumnValues) -> tuple[IntArray, int]:
    if isinstance(values, DictionaryColumn):
        return values.codes, len(values.dictionary)
    return (values > 0) + 2 * (values == 0), 3


def combine_codes(columns: Sequence[tuple[IntArray, int]]) -> tuple[IntArray, int]:
    """Return one code (n,) per combination of `columns`, each a pair of codes (n,) and their count; and its count.

    Some of the combined codes may be unused.
    """
    codes, code_count = columns[0]
    for column_codes, column_count in columns[1:]:
        codes = codes * np.int64(column_count) + column_codes
        code_count *= column_count
        if code_count > len(codes):
            codes, used_codes = renumber_codes(codes, code_count)
            code_count = len(used_codes)
    return codes, code_count
