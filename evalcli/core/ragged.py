"""Rows of different lengths in compressed sparse row layout."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from evalcli._utils.arrays import (
    Array,
    BoolArray,
    FloatArray,
    IntArray,
    RowSelector,
    argsort_codes,
    argsort_floats,
    compute_offsets,
    concatenate_ranges,
    is_dense,
    mark_run_starts,
)


class RaggedArray:
    """Sets, orders or relations: row i has the items `codes[offsets[i]:offsets[i + 1]]`.

    Parameters
    ----------
    offsets
        Shape (n + 1,), starting at 0.
    codes
        The label or pair code of each item, shape (item_count,).
    values
        A score, probability or relevance grade per item, shape (item_count,). The rows of an order, and those of
        a set with grades, are sorted by descending value. Equal values tie.
        Default: minus the position in the row, so that nothing ties.
    fill_values
        Each row's value for the codes that it does not list, shape (n,). Default: 0.
    """

    def __init__(
        self,
        offsets: IntArray,
        codes: IntArray,
        values: FloatArray | None = None,
        fill_values: FloatArray | None = None,
    ) -> None:
        self.offsets = offsets
        self.codes = codes
        self._values = values
        self._fill_values = fill_values

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int] | IntArray]) -> "RaggedArray":
        """Build from a non-empty sequence of code sequences."""
        codes = np.concatenate([np.asarray(row, dtype=np.int32) for row in rows])
        return RaggedArray(compute_offsets(np.array([len(row) for row in rows])), codes)

    @staticmethod
    def from_sizes(
        sizes: IntArray, codes: IntArray, values: FloatArray | None = None, fill_values: FloatArray | None = None
    ) -> "RaggedArray":
        """Build from the row lengths `sizes` (n,) instead of offsets."""
        array = RaggedArray(compute_offsets(sizes), codes, values, fill_values)
        array.sizes = sizes
        return array

    @staticmethod
    def from_singletons(codes: IntArray) -> "RaggedArray":
        """Build n rows with one item each from `codes` (n,)."""
        return RaggedArray(np.arange(len(codes) + 1), codes)

    @staticmethod
    def from_row_indices(
        row_indices: IntArray, row_count: int, codes: IntArray, values: FloatArray | None = None
    ) -> "RaggedArray":
        """Build from the row of each item, shape (item_count,). The items of a row keep their order."""
        sizes = np.bincount(row_indices, minlength=row_count)
        order = slice(None) if (row_indices[1:] >= row_indices[:-1]).all() else argsort_codes(row_indices)
        return RaggedArray.from_sizes(sizes, codes[order], None if values is None else values[order])

    @staticmethod
    def from_mask(mask: BoolArray) -> "RaggedArray":
        """Build from an indicator matrix (n, label_count)."""
        return RaggedArray.from_sizes(mask.sum(axis=1), np.nonzero(mask)[1].astype(np.int32))

    @staticmethod
    def from_scores(scores: FloatArray) -> "RaggedArray":
        """Build from `scores` (n, label_count): each row lists all labels by descending score."""
        order = np.argsort(-scores, axis=1)
        offsets = np.arange(len(scores) + 1) * scores.shape[1]
        return RaggedArray(offsets, order.astype(np.int32).ravel(), np.take_along_axis(scores, order, axis=1).ravel())

    @staticmethod
    def concatenate(parts: Sequence["RaggedArray"]) -> "RaggedArray":
        """Return the rows of all `parts`, in order."""
        sizes = np.concatenate([part.sizes for part in parts])
        codes = np.concatenate([part.codes for part in parts])
        if not any(part.has_values for part in parts):
            return RaggedArray.from_sizes(sizes, codes)
        values = np.concatenate([part.values for part in parts])
        return RaggedArray.from_sizes(sizes, codes, values, np.concatenate([part.fill_values for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: RowSelector) -> "RaggedArray":
        sizes, items = self.locate_rows(rows)
        values = None if self._values is None else self._values[items]
        fill_values = None if self._fill_values is None else self._fill_values[rows]
        return RaggedArray.from_sizes(sizes, self.codes[items], values, fill_values)

    @cached_property
    def sizes(self) -> IntArray:
        """The length of each row, shape (n,)."""
        return np.diff(self.offsets)

    @cached_property
    def values(self) -> FloatArray:
        """The value of each item, shape (item_count,)."""
        return -self.get_positions().astype(np.float64) if self._values is None else self._values

    @cached_property
    def fill_values(self) -> FloatArray:
        """Each row's value for unlisted codes, shape (n,)."""
        return np.zeros(len(self)) if self._fill_values is None else self._fill_values

    @property
    def has_values(self) -> bool:
        """Whether `values` were given, rather than derived from the positions."""
        return self._values is not None

    @property
    def item_count(self) -> int:
        """The number of items in all rows."""
        return len(self.codes)

    def with_values(self, values: FloatArray | None, fill_values: FloatArray | None = None) -> "RaggedArray":
        """Return the same items with other `values` and `fill_values`. None selects the default."""
        return RaggedArray(self.offsets, self.codes, values, fill_values)

    def drop_values(self) -> "RaggedArray":
        """Return the same items without values: a set, or an order without ties."""
        return RaggedArray(self.offsets, self.codes)

    def locate_rows(self, rows: RowSelector) -> tuple[IntArray, RowSelector]:
        """Return the sizes of `rows` and the indices of their items. A slice must have step 1."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            return self.sizes[rows], slice(self.offsets[start], self.offsets[stop])
        return self.sizes[rows], concatenate_ranges(self.offsets[rows], self.sizes[rows])

    def get_row(self, row: int) -> IntArray:
        """Return the codes of one row."""
        return self.codes[self.offsets[row] : self.offsets[row + 1]]

    def find_row(self, item_index: int) -> int:
        """Return the row that contains the item at `item_index`."""
        return int(np.searchsorted(self.offsets, item_index, side="right")) - 1

    def get_row_indices(self) -> IntArray:
        """Return the row of each item, shape (item_count,). Unlike `np.repeat`, this releases the GIL."""
        row_start_counts = np.bincount(self.offsets[1:-1], minlength=self.offsets[-1] + 1)[:-1]
        return np.cumsum(row_start_counts, out=row_start_counts)

    def get_positions(self) -> IntArray:
        """Return each item's zero-based position in its row, shape (item_count,)."""
        return concatenate_ranges(np.zeros(len(self), dtype=np.int64), self.sizes)

    def repeat_per_item(self, row_values: Array) -> Array:
        """Broadcast `row_values` (n,) to the items, shape (item_count,)."""
        return row_values.take(self.get_row_indices())

    def sum_by_row(self, item_values: Array) -> Array:
        """Sum `item_values` (item_count,) within each row, shape (n,)."""
        if item_values.dtype == bool:  # a cumulative count is exact, and faster than many short sums
            return np.diff(compute_offsets(item_values).take(self.offsets))
        is_nonempty = self.sizes > 0
        if is_nonempty.all():
            return np.add.reduceat(item_values, self.offsets[:-1])
        sums = np.zeros(len(self), dtype=item_values.dtype)
        sums[is_nonempty] = np.add.reduceat(item_values, self.offsets[:-1][is_nonempty])
        return sums

    def filter_items(self, keep_mask: BoolArray) -> "RaggedArray":
        """Return all rows, with only the items where `keep_mask` (item_count,) is true."""
        if keep_mask.all():
            return self
        values = None if self._values is None else self._values[keep_mask]
        return RaggedArray.from_sizes(self.sum_by_row(keep_mask), self.codes[keep_mask], values, self._fill_values)

    def filter_above(self, threshold: float) -> "RaggedArray":
        """Return the items whose value exceeds `threshold`, without their values."""
        return self.drop_values().filter_items(self.values > threshold)

    def truncate_rows(self, size: int) -> "RaggedArray":
        """Return the first `size` items of each row of an order, and those that tie with the last of them."""
        if self.sizes.max(initial=0) <= size:
            return self
        sizes = np.minimum(self.sizes, size)
        if self._values is None:
            return RaggedArray.from_sizes(sizes, self.codes[concatenate_ranges(self.offsets[:-1], sizes)])
        min_values = self._values.take(self.offsets[:-1] + sizes - 1)
        return self.filter_items(self._values >= self.repeat_per_item(min_values))

    def argsort_rows(self) -> IntArray:
        """Return the item indices that stably sort each row by descending value, shape (item_count,)."""
        order = argsort_floats(-self.values)
        ranks = np.empty(self.item_count, dtype=np.int64)
        ranks[order] = np.cumsum(mark_run_starts(self.values[order]))
        order = argsort_codes(ranks)
        return order[argsort_codes(self.get_row_indices()[order])]

    def sort_rows(self) -> "RaggedArray":
        """Return each row stably sorted by descending value."""
        if not self._has_adjacent_items(self.values[1:] > self.values[:-1]):
            return self
        order = self.argsort_rows()
        return RaggedArray(self.offsets, self.codes[order], self.values[order], self._fill_values)

    def deduplicate_rows(self) -> "RaggedArray":
        """Return the distinct codes of each row in ascending order, without values."""
        code_bits = int(self.codes.max(initial=0)).bit_length()
        dtype: type[np.integer[Any]] = np.int32 if len(self) << code_bits < 2**31 else np.int64
        keys = self.repeat_per_item(np.arange(len(self), dtype=dtype) << code_bits)
        keys |= self.codes
        keys.sort()
        is_first = mark_run_starts(keys)
        sizes = self.sizes - np.bincount(keys.compress(~is_first) >> code_bits, minlength=len(self))
        keys &= (1 << code_bits) - 1
        return RaggedArray.from_sizes(sizes, keys[is_first].astype(self.codes.dtype, copy=False))

    def drop_repeated_items(self) -> "RaggedArray":
        """Return only the first occurrence of each code in each row."""
        if self.deduplicate_rows().item_count == self.item_count:
            return self
        keys = self.get_row_indices() * (int(self.codes.max()) + 1) + self.codes
        keep_mask = np.zeros(self.item_count, dtype=bool)
        keep_mask[np.unique(keys, return_index=True)[1]] = True
        return self.filter_items(keep_mask)

    def has_ties(self) -> bool:
        """Return whether two adjacent items of a row have equal values."""
        return self._has_adjacent_items(self.values[1:] == self.values[:-1])

    def _has_adjacent_items(self, mask: BoolArray) -> bool:
        """Return whether `mask` (item_count − 1,) is true at an item whose successor is in the same row."""
        row_starts = self.offsets[(self.offsets > 0) & (self.offsets < self.item_count)]
        return bool(np.count_nonzero(mask) > np.count_nonzero(mask[row_starts[mark_run_starts(row_starts)] - 1]))

    def find_ties(self) -> tuple[IntArray, IntArray]:
        """Return, per item, the position at which its run of equal values starts and the length of that run."""
        positions = self.get_positions()
        if self._values is None:
            return positions, np.ones(len(positions), dtype=np.int64)
        starts = np.flatnonzero(mark_run_starts(self.values) | (positions == 0))
        sizes = np.diff(starts, append=len(positions))
        return np.repeat(positions[starts], sizes), np.repeat(sizes, sizes)

    def look_up_values(self, item_values: Array, default: float, rows: IntArray | None, codes: IntArray) -> Array:
        """Return the element of `item_values` (item_count,) for each pair of `rows` (m,) and `codes` (m,).

        A code that its row does not list gives `default`. `rows` is None if the array has a single row.
        """
        width = int(max(codes.max(initial=0), self.codes.max(initial=0))) + 1
        item_keys = self.get_row_indices() * width + self.codes
        query_keys = codes if rows is None else rows * np.int64(width) + codes
        if is_dense(len(self) * width, len(codes) + self.item_count):
            lookup_table = np.full(len(self) * width, default, dtype=item_values.dtype)
            lookup_table[item_keys] = item_values
            return lookup_table.take(query_keys)
        can_pack = len(self) * width * self.item_count < 2**62
        order = argsort_codes(item_keys) if can_pack else np.argsort(item_keys)
        sorted_keys = np.append(item_keys[order], len(self) * width)
        sorted_values = np.append(item_values[order], np.array(default, dtype=item_values.dtype))
        indices = np.searchsorted(sorted_keys, query_keys)
        indices[sorted_keys[indices] != query_keys] = -1
        return sorted_values.take(indices)
