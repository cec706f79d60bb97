"""Array-likes to Arrow columns, so that they are read and validated like the columns of a file."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evalcli._utils.errors import InputError
from evalcli.io.arrow import ArrowArray


class ArrayColumn(NamedTuple):
    """An array of shape (n,) or (n, k) as n cells. The rows of a matrix are lists of fixed size."""

    cells: ArrowArray
    shape: tuple[int, ...]

    @property
    def is_matrix(self) -> bool:
        """Whether the shape is (n, k)."""
        return len(self.shape) == 2

    @property
    def has_lists(self) -> bool:
        """Whether each cell has several values."""
        return bool(pa.types.is_nested(self.cells.type))

    @property
    def values(self) -> ArrowArray:
        """All scalars, row by row."""
        return self.cells.flatten() if self.has_lists else self.cells

    @property
    def has_floats(self) -> bool:
        """Whether the scalars have a floating-point type."""
        return bool(pa.types.is_floating(self.values.type))

    def find_first_missing(self) -> int:
        """Return the index of the first null or NaN cell, or -1."""
        return int(self.cells.is_null(nan_is_null=True).index(True).as_py())

    def to_matrix(self) -> np.ndarray:
        """Return a matrix as a numpy array."""
        matrix: np.ndarray = self.values.to_numpy(zero_copy_only=False).reshape(self.shape)
        return matrix


def is_table(value: object) -> bool:
    """Return whether `value` is a DataFrame or another table with the Arrow stream interface."""
    is_series = hasattr(type(value), "dtype") or isinstance(value, pa.ChunkedArray)
    return not is_series and hasattr(value, "__arrow_c_stream__")


def is_array(value: object) -> bool:
    """Return whether `value` is a list, a tuple, or an array or Series of any library."""
    if isinstance(value, list | tuple | range):
        return True
    is_array_like = hasattr(value, "__array__") or hasattr(value, "toarray")
    return is_array_like and not is_table(value) and getattr(value, "ndim", 1) > 0


def is_data_array(value: Any) -> bool:
    """Like `is_array`, but a list that starts with a string or a path is a list of files."""
    if isinstance(value, list | tuple):
        return bool(value) and not isinstance(value[0], str | os.PathLike)
    return is_array(value)


def has_pandas_index(value: Any) -> bool:
    """Return whether `value` is a pandas Series or DataFrame."""
    return hasattr(value, "iloc")


def list_distinct_labels(tables: Sequence[Any], column_name: str) -> list[Any]:
    """Return the distinct scalar values of a column in all `tables` that have it."""
    labels: dict[Any, None] = {}
    for table in tables:
        if column_name in list_column_names(table):
            column = convert_to_column(table[column_name], column_name, "")
            labels |= dict.fromkeys(() if column.has_lists else column.cells.unique().drop_null().to_pylist())
    return list(labels)


def get_category_order(value: Any) -> list[Any]:
    """Return the categories of an ordered categorical array, and otherwise none."""
    cells = convert_to_column(value, "", "").cells
    is_ordered = pa.types.is_dictionary(cells.type) and cells.type.ordered
    return list(cells.dictionary.to_pylist()) if is_ordered else []


def list_column_names(table: Any) -> list[Any]:
    """Return the column names of a table, or none for a stream, which would be consumed."""
    return list(table.column_names if isinstance(table, pa.Table | pa.RecordBatch) else getattr(table, "columns", ()))


def convert_to_column(value: Any, name: str, location: str, keep_matrix: bool = False) -> ArrayColumn:
    """Return the array or table `value`, the argument `name`. Unless `keep_matrix`, shape (n, 1) counts as (n,)."""
    if isinstance(value, list | tuple | range):
        return ArrayColumn(_convert_cells(value), (len(value),))
    if is_table(value):
        table = pa.table(value.reset_index(drop=True) if hasattr(value, "iloc") else value)
        value = np.column_stack([column.to_numpy() for column in table.columns])
    elif isinstance(value, pa.Array | pa.ChunkedArray) or hasattr(value, "isna"):  # Arrow or pandas
        return ArrayColumn(_convert_cells(value), (len(value),))
    elif hasattr(value, "__arrow_c_stream__"):
        return ArrayColumn(pa.chunked_array(value).combine_chunks(), (len(value),))
    array = np.asanyarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(location, f"{name} has shape {array.shape}, but must have shape (n,) or (n, k)")
    cells = _convert_cells(array.astype(array.dtype.newbyteorder("="), copy=False).reshape(-1))
    if array.ndim == 1 or (array.shape[1] == 1 and not keep_matrix):
        return ArrayColumn(cells, (len(array),))
    return ArrayColumn(pa.FixedSizeListArray.from_arrays(cells, array.shape[1]), array.shape)


def convert_nested_lists(value: Any) -> Any:
    """Return lists of numbers of one length as a matrix, and any other `value` unchanged."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | np.ndarray):
        try:
            return np.array(value, dtype=np.float64)
        except (TypeError, ValueError):
            return value
    return value


def convert_indicators(indicators: ArrayColumn, labels: Sequence[str], name: str, location: str) -> ArrayColumn:
    """Return the labels of each row of a 0/1 matrix of shape (n, len(labels))."""
    matrix = indicators.to_matrix()
    check_shape(indicators.shape, (len(matrix), len(labels)), name, "the target", location)
    if not np.isin(matrix, (0, 1)).all():
        raise InputError(location, f"{name} has values other than 0 and 1", "Give them as probabilities or scores.")
    offsets = np.concatenate([[0], np.count_nonzero(matrix, axis=1).cumsum()])
    items = pa.array(labels, pa.string()).take(np.nonzero(matrix)[1])
    return ArrayColumn(pa.LargeListArray.from_arrays(offsets, items), (len(matrix),))


def check_shape(shape: tuple[int, ...], expected: tuple[int, ...], name: str, other_name: str, location: str) -> None:
    """Raise InputError unless the argument `name` has the shape `expected` of the argument `other_name`."""
    if shape != expected:
        raise InputError(location, f"{name} has shape {shape}, but {other_name} has shape {expected}")


def check_length(shape: tuple[int, ...], expected: tuple[int, ...], name: str, other_name: str, location: str) -> None:
    """Like `check_shape`, but compare only the row counts."""
    if shape[0] != expected[0]:
        check_shape(shape, expected, name, other_name, location)


def _convert_cells(values: Any) -> ArrowArray:
    """Cells of mixed types become text, as in a CSV file."""
    try:
        cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        cells = pa.array(pd.Series(list(values), dtype=object).map(str, na_action="ignore"), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
