"""Consecutive ranges of rows that are scored separately, but in one array operation: the slices of a batch."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from evalcli._utils.arrays import (
    Array,
    FloatArray,
    IntArray,
    argsort_codes,
    argsort_floats,
    compute_offsets,
    sum_by_group,
)
from evalcli.core.partitioned_array import map_partitions


class Segments:
    """G non-empty segments of n rows, which start at `offsets` (G + 1,). A reduction maps shape (n, ...) to (G, ...).

    The rows of a single segment may be partitioned, so it uses only the operations of a `PartitionedArray`.
    """

    def __init__(self, offsets: IntArray) -> None:
        self.offsets = offsets
        self.starts: IntArray = offsets[:-1]
        self.sizes: IntArray = offsets[1:] - offsets[:-1]
        self.count = len(self.sizes)

    @staticmethod
    def from_row_count(row_count: int) -> "Segments":
        """Return a single segment."""
        return Segments(np.array([0, row_count]))

    @staticmethod
    def from_indices(indices: IntArray) -> "Segments":
        """Return the segments of rows that have the ascending segment `indices` (n,), none of which is skipped."""
        return Segments(compute_offsets(np.bincount(indices)))

    @cached_property
    def indices(self) -> IntArray:
        """The segment of each row, shape (n,)."""
        return np.repeat(np.arange(self.count), self.sizes)

    def iter_rows(self) -> Iterator[slice]:
        """Yield the rows of each segment."""
        return starmap(slice, pairwise(self.offsets.tolist()))

    def get_rows(self, segment: int) -> slice:
        """Return the rows of `segment`."""
        return slice(*self.offsets[segment : segment + 2].tolist())

    def select_segment(self, values: Array, segment: int) -> Array:
        """Return the part of `values` (n, ...) that is in `segment`."""
        return values if self.count == 1 else values[self.get_rows(segment)]

    def expand_to_rows(self, values: Array) -> Any:
        """Map `values` (G, ...) to a scalar or an array that broadcasts to (n, ...)."""
        return values[0] if self.count == 1 else np.repeat(values, self.sizes, axis=0)

    def combine_codes(self, codes: IntArray, code_count: int) -> IntArray:
        """Return segment × `code_count` + code for each of `codes` (n,)."""
        return codes if self.count == 1 else self.indices * code_count + codes

    def sum_by_code(self, codes: IntArray, weights: Array | None, code_count: int) -> FloatArray:
        """Return the sum of `weights` (n,), or the row count, of each of `codes` (n,); shape (G, code_count)."""
        sums = sum_by_group(self.combine_codes(codes, code_count), weights, self.count * code_count)
        return sums.reshape(self.count, code_count)

    def sum(self, values: Array) -> Array:
        """Return the sum of each segment."""
        return np.array([values.sum(axis=0)]) if self.count == 1 else np.add.reduceat(values, self.starts)

    def min(self, values: Array) -> Array:
        """Return the minimum of each segment."""
        return np.array([values.min(axis=0)]) if self.count == 1 else np.minimum.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        """Return the maximum of each segment."""
        return np.array([values.max(axis=0)]) if self.count == 1 else np.maximum.reduceat(values, self.starts)

    def mean(self, values: Array) -> Array:
        """Return the mean of each segment. `values` may also have length 1, for the same value in every row."""
        if len(values) == 1:
            return np.repeat(values.astype(np.float64), self.count, axis=0)
        means: Array = (self.sum(values).T / self.sizes).T
        return means

    def argmin(self, values: Array) -> IntArray:
        """Return the row of the first minimum of each segment of `values` (n,), which have no NaN."""
        if self.count == 1:
            return np.array([values.argmin()])
        rows = np.flatnonzero(values == self.expand_to_rows(self.min(values)))
        return rows.take(rows.searchsorted(self.starts))

    def sum_products(self, first: Array, second: Array) -> FloatArray:
        """Return the dot product of each segment of `first` (n,) and `second` (n,)."""
        return np.array([first @ second]) if self.count == 1 else self.sum(first * second)

    def sum_lagged_products(self, values: FloatArray) -> FloatArray:
        """Return Σ valuesₜ × valuesₜ₋₁ within each segment."""
        if self.count == 1:
            parts = np.array(list(map_partitions(values, lambda: (values[1:] @ values[:-1], values[0], values[-1]))))
            return np.array([parts[:, 0].sum() + parts[1:, 1] @ parts[:-1, 2]])
        products = values * np.roll(values, 1)
        products[self.starts] = 0
        return self.sum(products)

    def compute_gram_matrices(self, vectors: Sequence[FloatArray]) -> FloatArray:
        """Return the dot products of all pairs of k `vectors` (n,) within each segment, shape (G, k, k)."""

        def compute_matrices() -> FloatArray:
            matrices = np.empty((self.count, len(vectors), len(vectors)))
            for row, first in enumerate(vectors):
                for column, second in enumerate(vectors[: row + 1]):
                    matrices[:, row, column] = matrices[:, column, row] = self.sum_products(first, second)
            return matrices

        matrices: FloatArray = np.sum(list(map_partitions(vectors[0], compute_matrices)), axis=0)
        return matrices

    def cumsum(self, values: FloatArray, reverse: bool = False) -> FloatArray:
        """Return the cumulative sums within each segment of `values` (n,), from its end if `reverse`.

        The differences of one cumulative sum would lose the precision of a segment whose values are small.
        """
        sums, step = np.empty(len(values)), -1 if reverse else 1
        for rows in self.iter_rows():
            np.add.accumulate(values[rows][::step], out=sums[rows][::step])
        return sums

    def sort(self, values: FloatArray) -> FloatArray:
        """Return `values` (n,), sorted within each segment."""
        sorted_values = np.array(values)
        for rows in self.iter_rows():
            sorted_values[rows].sort()
        return sorted_values

    def argsort(self, values: FloatArray) -> IntArray:
        """Return the rows in the order of `sort`."""
        order = argsort_floats(values)
        return order if self.count == 1 else order.take(argsort_codes(self.indices.take(order)))
