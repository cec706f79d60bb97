"""Label columns that divide the rows: `by`, `slices`, `cluster` and `folds`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import IntArray, find_first_indices, split_indices_by_group
from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_SLICES
from evalcli._utils.missing_values import EMPTY_MARKERS
from evalcli._utils.text import get_label_sort_key
from evalcli.config.groups import GroupConfig
from evalcli.io import arrow
from evalcli.io.cells import DictionaryColumn, normalize_labels
from evalcli.io.table import Column, Table, combine_codes
from evalcli.targets.labels import CASE_FIX

MISSING_GROUP = "(missing)"


def encode_label_column(name: str, tables: Sequence[Table], ignore_case: bool | None) -> DictionaryColumn:
    """Return the normalized column `name` of all `tables`, concatenated. Missing cells become `MISSING_GROUP`.

    If `ignore_case` is None, labels that differ only in case raise InputError.
    """
    parts = [table.get_labels(Column(name, "label")) for table in tables]
    column = DictionaryColumn.concatenate(parts) if len(parts) > 1 else parts[0]
    labels = normalize_labels(column.dictionary)
    is_missing = arrow.is_in(labels, EMPTY_MARKERS)
    if is_missing.any():
        labels = arrow.select_where(is_missing, arrow.from_strings([MISSING_GROUP])[0], labels)
    column = column.replace_dictionary(labels).drop_unused()
    if ignore_case is False:
        return column
    lowercase_codes, lowercase_labels = arrow.encode_dictionary(pc.utf8_lower(column.dictionary))
    if len(lowercase_labels) == len(lowercase_codes):
        return column
    first_spellings = find_first_indices(lowercase_codes, len(lowercase_labels))[lowercase_codes]
    if ignore_case:
        return column.replace_dictionary(arrow.take(column.dictionary, first_spellings))
    code = int(np.argmax(first_spellings != np.arange(len(first_spellings))))
    row = column.find_first_row(code)
    table, row = (tables[0], row) if row < tables[0].row_count else (tables[1], row - tables[0].row_count)
    spellings = " and ".join(quote_value(column.dictionary[index].as_py()) for index in (first_spellings[code], code))
    raise table.make_error(row, f"in column {quote_value(name)}, {spellings} differ only in case", CASE_FIX)


def encode_required_column(key: str, name: str, table: Table, ignore_case: bool | None) -> DictionaryColumn:
    """Like `encode_label_column`, for a spec `key` that requires a value in every row."""
    column = encode_label_column(name, [table], ignore_case)
    is_missing = arrow.is_in(column.dictionary, [MISSING_GROUP])
    if is_missing.any():
        row = column.find_first_row(int(is_missing.argmax()))
        raise table.make_error(row, f"column {quote_value(name)} is empty", f"{key} needs a value in every row.")
    return column


@runtime_checkable
class _RemoteTable(Protocol):
    """A table whose rows are on the workers of a cluster. `summary` has all its labels."""

    @property
    def summary(self) -> Table: ...

    def split_rows_by_slice(self, name: str, slice_count: int) -> list[IntArray]: ...


def find_slice_rows(
    config: GroupConfig, name: str, table: Table | _RemoteTable, ignore_case: bool | None
) -> dict[str, IntArray]:
    """Return the row indices of each value of the column `name`, in label or bin order."""
    codes, values = encode_label_column(
        name, [table.summary if isinstance(table, _RemoteTable) else table], ignore_case
    )
    if len(values) > MAX_SLICES:
        message = f"{quote_value(name)} would give {len(values):,} slices; the limit is {MAX_SLICES:,}"
        raise config.make_error("slices", message, "Slice by a column with fewer values.")
    if isinstance(table, _RemoteTable):
        slices = table.split_rows_by_slice(name, len(values))
    else:
        slices = split_indices_by_group(codes, len(values))
    rows_by_value = dict(zip(values.to_pylist(), slices, strict=True))
    if config.find_binning(name):
        return rows_by_value
    return {value: rows_by_value[value] for value in sorted(rows_by_value, key=get_label_sort_key)}


class GroupIndex(NamedTuple):
    """The combinations of the `by` columns, numbered alike in train and test. `columns` start with the train rows."""

    train_indices: IntArray
    test_indices: IntArray
    group_count: int
    columns: dict[str, DictionaryColumn]

    @staticmethod
    def from_tables(names: Sequence[str], train: Table, test: Table, ignore_case: bool | None) -> "GroupIndex":
        """Number the combinations of the columns `names`."""
        tables = [train] if train is test else [train, test]
        columns = {name: encode_label_column(name, tables, ignore_case) for name in names}
        codes, group_count = combine_codes([(column.codes, len(column.dictionary)) for column in columns.values()])
        return GroupIndex(codes[: train.row_count], codes[-test.row_count :], group_count, columns)

    def get_values(self, groups: IntArray) -> list[tuple[str, ...]]:
        """Return the column values of `groups`, which must occur in train."""
        rows = find_first_indices(self.train_indices, self.group_count)[groups]
        values = (arrow.take(labels, codes[rows]).to_pylist() for codes, labels in self.columns.values())
        return list(zip(*values, strict=True))
