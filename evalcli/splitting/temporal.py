"""Splits in time, in which every test row is later than all train rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import IntArray


class TemporalSplitter(NamedTuple):
    """Expanding windows. Split i tests the rows with `edges[i]` ≤ step < `edges[i + 1]`, and trains on all before.

    Attributes
    ----------
    steps
        The index of each row's timestamp among the distinct timestamps, shape (n,).
    edges
        Ascending steps, one more than there are splits.
    """

    steps: IntArray
    edges: tuple[int, ...]

    @staticmethod
    def from_window_size(steps: IntArray, window_size: int, window_count: int) -> "TemporalSplitter":
        """Test the last `window_count` windows of `window_size` steps, like `TimeSeriesSplit` on the timestamps."""
        step_count = int(steps.max()) + 1
        first_step = step_count - window_count * window_size
        return TemporalSplitter(steps, tuple(range(first_step, step_count + 1, window_size)))

    def get_fold_indices(self) -> IntArray:
        """Return the split in which each row is tested, or −1; shape (n,)."""
        fold_by_step = np.searchsorted(self.edges, np.arange(self.edges[-1]), side="right") - 1
        return fold_by_step.astype(np.int32).take(self.steps)

    def split(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the train and test indices of each window."""
        for start, stop in pairwise(self.edges):
            yield np.flatnonzero(self.steps < start), np.flatnonzero((self.steps >= start) & (self.steps < stop))
