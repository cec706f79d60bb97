"""An array whose rows stay on the workers of a cluster, behind numpy's dispatch protocols.

An operation on each row is deferred, and a reduction is one pass over the partitions. Any other operation gathers
the array on the client, which costs memory but gives the same result.
"""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from evalcli._utils.arrays import Array, FloatArray, IntArray, renumber_codes, sum_by_group
from evalcli.core.partitioning import APPENDED_PARTITION, DeferredValues, LocalValues, Partitioning


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """A subset of rows. On each partition of `partitioning`, `selectors` is a slice or an array of indices."""

    partitioning: Partitioning
    selectors: Any

    def __len__(self) -> int:
        return self.partitioning.row_count


class PartitionedArray(DeferredValues, NDArrayOperatorsMixin):
    """The concatenation of `function()` over the partitions. It is immutable: `x += y` binds x to a new array."""

    partitioning: Partitioning

    def __init__(self, partitioning: Partitioning, function: Callable[[], Array], appended: Array | None = None):
        super().__init__(function, appended)
        self.partitioning = partitioning

    def __len__(self) -> int:
        return self.partitioning.row_count

    @cached_property
    def _first_row(self) -> Array:
        first_partition = self.partitioning._replace(ids=self.partitioning.ids[:1])
        row: Array = next(first_partition.map(operator.getitem, self, slice(1)))
        return row

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self._first_row.shape[1:]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._first_row.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.concatenate(list(self.partitioning.map(np.asarray, self)), dtype=dtype)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple) and isinstance(index[0], slice) and index[0] == slice(None):
            return self._defer(operator.getitem, self, index)
        if isinstance(index, slice) and index.step is None:
            index = self._locate_range(*index.indices(len(self))[:2])
        if isinstance(index, PartitionedRows):
            if not len(index):
                return self._first_row[:0]
            return _make_row_array(index.partitioning, partial(operator.getitem, self, index.selectors))
        if isinstance(index, int | np.integer):
            return self._take_rows(np.array([index]))[0]
        if isinstance(index, np.ndarray) and index.dtype.kind == "i" and index.ndim == 1 and len(index):
            return self._take_rows(index)
        return np.asarray(self)[index]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if options.get("out", [self])[0] is self:
            options.pop("out", None)
        aligned = self._align_operands(operands)
        if method != "__call__" or "out" in options or aligned is None:
            return getattr(ufunc, method)(*map(gather_rows, operands), **options)
        if ufunc is np.matmul and all(map(is_partitioned, operands)):
            return self._reduce(np.add, np.matmul, *operands)
        return self._defer(partial(ufunc, **options), *aligned)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _ARRAY_FUNCTIONS and is_partitioned(arguments[0]):
            return _ARRAY_FUNCTIONS[function](*arguments, **options)
        if function in (np.where, np.ones_like, np.full_like) and (function is not np.where or len(arguments) == 3):
            aligned = self._align_operands(arguments)
            if aligned is not None:
                return self._defer(partial(function, **options), *aligned)
        return function(*map(gather_rows, arguments), **{key: gather_rows(value) for key, value in options.items()})

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self._defer(np.asarray, self, dtype)

    def sum(self, axis: int | None = None) -> Any:
        return self._reduce_axis(np.add, np.sum, axis)

    def mean(self, axis: int | None = None) -> Any:
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])

    def min(self, axis: int | None = None, **options: Any) -> Any:
        return self._reduce_axis(np.minimum, partial(np.min, **options), axis)

    def max(self, axis: int | None = None, **options: Any) -> Any:
        return self._reduce_axis(np.maximum, partial(np.max, **options), axis)

    def any(self, axis: int | None = None) -> Any:
        return self._reduce_axis(np.logical_or, np.any, axis)

    def all(self, axis: int | None = None) -> Any:
        return self._reduce_axis(np.logical_and, np.all, axis)

    def argmin(self) -> int:
        """Return the index of the first minimum of a one-dimensional array."""
        offsets = LocalValues(self.partitioning.offsets)
        minima = self.partitioning.map(lambda values, offset: (values.min(), offset + values.argmin()), self, offsets)
        return int(min(minima)[1])

    def _defer(self, function: Callable[..., Any], *arguments: Any) -> "PartitionedArray":
        return PartitionedArray(self.partitioning, partial(function, *arguments))

    def _reduce(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *arguments: Any) -> Any:
        return reduce(merge, self.partitioning.map(function, *arguments))

    def _reduce_axis(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], axis: int | None) -> Any:
        return self._defer(function, self, axis) if axis else self._reduce(merge, function, self, axis)

    def _align_operands(self, operands: Iterable[Any]) -> list[Any] | None:
        """Return `operands` in a form that broadcasts on each partition, or None if one is divided differently."""
        aligned = []
        for operand in operands:
            if isinstance(operand, PartitionedArray) and operand.partitioning != self.partitioning:
                return None
            if isinstance(operand, np.ndarray) and operand.shape[:1] == (len(self),):
                if operand.strides[0]:
                    return None
                operand = operand[:1]
            aligned.append(operand)
        return aligned

    def _locate_range(self, start: int, stop: int) -> PartitionedRows:
        ranges = {
            key: range(max(start - offset, 0), min(stop - offset, size))
            for (key, offset), size in zip(self.partitioning.offsets.items(), self.partitioning.sizes, strict=True)
        }
        sizes = {key: len(rows) for key, rows in ranges.items()}
        selectors = LocalValues({key: slice(rows.start, rows.stop) for key, rows in ranges.items()})
        return PartitionedRows(Partitioning.from_sizes(self.partitioning.executor, sizes), selectors)

    def _take_rows(self, indices: IntArray) -> Array:
        rows, codes = np.unique(indices % len(self), return_inverse=True)
        offsets = self.partitioning.offsets
        parts = np.split(rows, rows.searchsorted(list(offsets.values())[1:]))
        selectors = {key: part - offset for (key, offset), part in zip(offsets.items(), parts, strict=True)}
        sizes = {key: len(part) for key, part in selectors.items()}
        selection = PartitionedRows(Partitioning.from_sizes(self.partitioning.executor, sizes), LocalValues(selectors))
        return np.asarray(self[selection])[codes]


ROW_ARRAY_TYPES = (np.ndarray, PartitionedArray)


def is_partitioned(value: object) -> bool:
    """Return whether `value` is a PartitionedArray. These stand in for numpy arrays in type annotations."""
    return isinstance(value, PartitionedArray)


def get_partitioning(value: object) -> Partitioning | None:
    """Return the partitions of `value`, or None if it is not a PartitionedArray."""
    return value.partitioning if isinstance(value, PartitionedArray) else None


def gather_rows(value: Any) -> Any:
    """Return `value`, or a copy on the client if it is partitioned."""
    return np.asarray(value) if isinstance(value, PartitionedArray) else value


def _make_row_array(partitioning: Partitioning, function: Callable[[], Any]) -> Any:
    """Return the concatenation of `function()` over the partitions: on the client if it has few rows."""
    array = PartitionedArray(partitioning, function)
    return np.asarray(array) if len(array) <= partitioning.executor.max_gathered_rows else array


def compute_row_array(rows: object, function: Callable[[], Array]) -> Any:
    """Return `function()`, which has a row for each of `rows`. If those are partitioned, so is the result."""
    partitioning = get_partitioning(rows)
    if partitioning is None:
        return function()
    return PartitionedArray(partitioning, partial(np.asarray, partitioning.store(function)))


def store_rows(array: Array) -> Any:
    """Return `array`. If it is partitioned, the workers compute it once, instead of in each pass that uses it."""
    return compute_row_array(array, lambda: array)


def map_partitions(rows: object, function: Callable[[], Any]) -> Iterable[Any]:
    """Return `function()` for each partition of `rows`. A local array is a single partition."""
    partitioning = get_partitioning(rows)
    return [function()] if partitioning is None else partitioning.map(function)


def take_values(values: FloatArray, indices: IntArray) -> FloatArray:
    """Return `values.take(indices)` for a small table `values`. numpy does not dispatch on `indices`."""
    if partitioning := get_partitioning(indices):
        return cast(FloatArray, PartitionedArray(partitioning, lambda: values.take(indices)))
    return values.take(indices)


def sum_by_key(keys: IntArray, weights: FloatArray | None, key_count: int) -> tuple[IntArray, FloatArray]:
    """Return the distinct `keys` (n,), which are below `key_count`, in ascending order, and the weight of each."""
    if is_partitioned(keys):
        sums: tuple[IntArray, FloatArray] = np.zeros(0, np.int64), np.zeros(0)
        for part_keys, part_sums in map_partitions(keys, partial(sum_by_key, keys, weights, key_count)):
            sums = sum_by_key(np.append(sums[0], part_keys), np.append(sums[1], part_sums), key_count)
        return sums
    codes, distinct_keys = renumber_codes(keys, key_count)
    return distinct_keys, sum_by_group(codes, weights, len(distinct_keys))


def _count_bins(codes: PartitionedArray, weights: Any = None, minlength: int = 0) -> Any:
    def add_padded(first: Array, second: Array) -> Array:
        shorter, longer = sorted((first, second), key=len)
        sums: Array = longer + np.pad(shorter, (0, len(longer) - len(shorter)))
        return sums

    return reduce(add_padded, codes.partitioning.map(np.bincount, codes, weights, minlength))


def _append_rows(array: PartitionedArray, rows: Array) -> PartitionedArray:
    executor, ids, sizes = array.partitioning
    assert APPENDED_PARTITION not in ids
    partitioning = Partitioning(executor, (*ids, APPENDED_PARTITION), (*sizes, len(rows)))
    return PartitionedArray(partitioning, partial(np.asarray, array), rows)


def _broadcast_rows(array: PartitionedArray, shape: Any) -> Any:
    return array if shape == len(array) and array.ndim == 1 else np.broadcast_to(np.asarray(array), shape)


_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.append: _append_rows,
    np.average: lambda array, weights=None: array.mean() if weights is None else (array @ weights) / weights.sum(),
    np.bincount: _count_bins,
    np.broadcast_to: _broadcast_rows,
    np.count_nonzero: lambda array: (array != 0).sum(),
    np.var: lambda array: np.square(array - array.mean()).mean(),
    np.max: PartitionedArray.max,
    np.mean: PartitionedArray.mean,
    np.ptp: lambda array: np.ptp(list(array.partitioning.map(lambda rows: (rows.min(), rows.max()), array))),
}
