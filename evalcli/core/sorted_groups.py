"""Numbers sorted within their groups, in a layout where one array operation processes many groups."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes, argsort_floats, compute_offsets, mark_run_starts
from evalcli._utils.parallel import ParallelOptions, map_in_threads

# Values and optional weights, both of shape (groups, group size), with each row sorted by value.
SortedBlock = tuple[FloatArray, FloatArray | None]

_CHUNKS_PER_BLOCK = 4


class SortedGroups:
    """Groups of equal size form the rows of one matrix. n values have at most √(2n) distinct group sizes."""

    def __init__(
        self,
        values: FloatArray,
        weights: FloatArray | None,
        group_indices: IntArray | None,
        group_count: int,
        parallel: ParallelOptions,
    ) -> None:
        if group_indices is None:
            self._groups_by_size: IntArray = np.zeros(1, dtype=np.int64)
            self._blocks = [_sort_rows(values[None], None if weights is None else weights[None])]
            return
        sizes = np.bincount(group_indices, minlength=group_count)
        self._groups_by_size = argsort_codes(sizes)
        is_ordered = (group_indices[1:] >= group_indices[:-1]).all()
        row_order = None if is_ordered else argsort_codes(group_indices)
        group_starts = compute_offsets(sizes)[self._groups_by_size]
        sizes = sizes[self._groups_by_size]
        offsets = compute_offsets(sizes)
        block_size = _CHUNKS_PER_BLOCK * parallel.chunk_size
        block_starts = np.flatnonzero(mark_run_starts(sizes) | mark_run_starts(offsets[:-1] // block_size))

        def sort_block(bounds: tuple[int, int]) -> SortedBlock:
            start, stop = bounds
            rows = group_starts[start:stop, None] + np.arange(sizes[start])
            if row_order is not None:
                rows = row_order.take(rows)
            return _sort_rows(values.take(rows), None if weights is None else weights.take(rows))

        thread_count = parallel.thread_count if len(values) > block_size else 1
        self._blocks = list(map_in_threads(sort_block, pairwise([*block_starts.tolist(), group_count]), thread_count))

    def solve_ranges(
        self, solve: Callable[[FloatArray, FloatArray | None], tuple[FloatArray, FloatArray]]
    ) -> FloatArray:
        """Apply `solve(values, weights) -> (low, high)` to each `SortedBlock`; return shape (group_count, 2)."""
        ranges = np.empty((len(self._groups_by_size), 2))
        ranges[self._groups_by_size] = np.concatenate([np.column_stack(solve(*block)) for block in self._blocks])
        return ranges


def _sort_rows(values: FloatArray, weights: FloatArray | None) -> SortedBlock:
    if weights is None:
        return np.sort(values, axis=1), None
    if len(values) == 1:
        order = argsort_floats(values[0])
        return values.take(order)[None], weights.take(order)[None]
    order = np.argsort(values, axis=1)
    return np.take_along_axis(values, order, axis=1), np.take_along_axis(weights, order, axis=1)
