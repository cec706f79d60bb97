"""Type aliases for numpy arrays, and index operations on integer codes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
RowSelector: TypeAlias = slice | IntArray

# A prefix of this many rows per code usually contains every code, which saves a pass over the remaining rows.
_PREFIX_ROWS_PER_CODE = 100
_MIN_PACKED_SORT_SIZE = 50_000


class GrowingArray:
    """Floats that are appended in parts. Unused capacity is never written, so it takes no physical memory."""

    def __init__(self) -> None:
        self._buffer: FloatArray = np.empty(0)
        self._size = 0

    def append(self, values: FloatArray, expected_size: int = 0) -> None:
        """Append `values` (k,). `expected_size` estimates the final size. A single part is never copied."""
        start, self._size = self._size, self._size + len(values)
        if not start:
            self._buffer = values
        elif len(values):
            if self._size > len(self._buffer):
                previous, self._buffer = self._buffer, np.empty(max(2 * self._size, 5 * expected_size // 4))
                self._buffer[:start] = previous[:start]
            self._buffer[start : self._size] = values

    def get_values(self) -> FloatArray:
        """Return all values, shape (n,)."""
        return self._buffer[: self._size]


def compute_offsets(sizes: Array) -> IntArray:
    """Return the cumulative sum of `sizes` (n,) with a leading 0, shape (n + 1,)."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: IntArray, sizes: IntArray) -> IntArray:
    """Return the concatenation of `arange(starts[i], starts[i] + sizes[i])` over all i."""
    offsets = compute_offsets(sizes)
    indices: IntArray = np.repeat(starts - offsets[:-1], sizes)
    indices += np.arange(offsets[-1])
    return indices


def mark_run_starts(values: Array) -> BoolArray:
    """Return a mask of the elements of `values` (n,) that differ from their predecessor. The first is true."""
    is_start = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def argsort_codes(codes: IntArray) -> IntArray:
    """Return the stable argsort of `codes` (n,), whose magnitudes must be below 2⁶³ / 2n.

    Each code is packed with its index into one integer, since numpy sorts several times faster than it argsorts.
    """
    index_bits = len(codes).bit_length()
    packed: IntArray = np.left_shift(codes, index_bits, dtype=np.int64)
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= (1 << index_bits) - 1
    return packed


def argsort_floats(values: FloatArray) -> IntArray:
    """Return an argsort of `values` (n,). A large array is presorted by its leading bits with `argsort_codes`."""
    if len(values) < _MIN_PACKED_SORT_SIZE:
        return np.argsort(values)
    bits = values.view(np.int64)
    monotonic_bits = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    order = argsort_codes(monotonic_bits >> len(values).bit_length())
    presorted = values.take(order)
    if (presorted[:-1] <= presorted[1:]).all():
        return order
    return order.take(np.argsort(presorted, kind="stable"))


def is_dense(key_count: int, row_count: int) -> bool:
    """Return whether a lookup table with `key_count` slots is cheaper than sorting `row_count` keys."""
    return key_count <= 4 * row_count + 65_536


def renumber_codes(keys: IntArray, key_count: int) -> tuple[IntArray, IntArray]:
    """Renumber `keys` (n,), all below `key_count`, consecutively from 0 in ascending order.

    Returns the new codes (n,) and the distinct keys, such that `distinct_keys[codes] == keys`.
    """
    if not is_dense(key_count, len(keys)):
        distinct_keys, codes = np.unique(keys, return_inverse=True)
        return codes, distinct_keys
    is_present = np.zeros(key_count, dtype=bool)
    for part in np.split(keys, [_PREFIX_ROWS_PER_CODE * key_count]):
        is_present[part] = True
        if is_present.all():
            return keys, np.arange(key_count)
    return (np.cumsum(is_present, dtype=np.int32) - 1)[keys], np.flatnonzero(is_present)


def find_first_indices(codes: IntArray, code_count: int) -> IntArray:
    """Return the first index of each code in `codes` (n,), or n for an absent code; shape (code_count,)."""
    first_indices = np.full(code_count, len(codes))
    for prefix in codes[: _PREFIX_ROWS_PER_CODE * code_count], codes:
        np.minimum.at(first_indices, prefix, np.arange(len(prefix)))
        if len(prefix) == len(codes) or first_indices.max() < len(codes):
            break
    return first_indices


def sum_by_group(group_indices: IntArray, weights: Array | None, group_count: int) -> FloatArray:
    """Return the sum of `weights` (n,) in each group, or the row counts if it is None; shape (group_count,)."""
    return np.bincount(group_indices, weights, group_count).astype(np.float64, copy=False)


def split_indices_by_group(group_indices: IntArray, group_count: int) -> list[IntArray]:
    """Return the ascending row indices of each of `group_count` groups."""
    sizes = np.bincount(group_indices, minlength=group_count)
    if group_count <= 256:
        order: IntArray = np.argsort(group_indices.astype(np.uint8), kind="stable")  # a counting sort in numpy
    else:
        order = argsort_codes(group_indices)
    return np.split(order, np.cumsum(sizes)[:-1])
