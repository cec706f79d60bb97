"""Lookup of the rows of a dataset by series and time step."""

from functools import cached_property
from typing import Any

import numpy as np

from evalcli._utils.arrays import BoolArray, IntArray, argsort_codes, mark_run_starts
from evalcli.core.dataset import Dataset

# Keys of `Dataset.row_arrays`. Each is a non-negative integer per row.
SERIES = "series"
TIME_STEP = "time_step"  # the index of the row's timestamp among the distinct timestamps
ORIGIN = "origin"  # the first step that was unknown when the row was predicted

NOT_FOUND = -1


class SeriesHistory:
    """The m distinct (series, step) pairs of n rows, in ascending order.

    Attributes
    ----------
    rows
        The first row with each pair, shape (m,).
    series, steps
        The two parts of each pair, shape (m,).
    """

    def __init__(self, series: IntArray, steps: IntArray) -> None:
        self._stride = int(steps.max(initial=0)) + 1
        keys = series * np.int64(self._stride) + steps
        self.rows: IntArray = np.arange(len(keys))
        if not (keys[1:] > keys[:-1]).all():
            can_pack = int(keys.max()).bit_length() + len(keys).bit_length() < 63
            order = argsort_codes(keys) if can_pack else np.argsort(keys, kind="stable")
            keys = keys.take(order)
            is_first = mark_run_starts(keys)
            self.rows, keys = (order, keys) if is_first.all() else (order[is_first], keys[is_first])
            series, steps = series.take(self.rows), steps.take(self.rows)
        self._keys = keys
        self.series = series
        self.steps = steps

    @staticmethod
    def from_dataset(dataset: Dataset[Any]) -> "SeriesHistory":
        """Index the rows of `dataset`, once per dataset."""
        return dataset.get_cached("series_history", lambda: SeriesHistory(*get_series_and_steps(dataset)))

    def find_latest(self, series: IntArray, max_steps: IntArray) -> IntArray:
        """Return the index of the last pair of each of `series` (k,) at or before `max_steps` (k,), or NOT_FOUND."""
        query_keys = series * np.int64(self._stride) + np.minimum(max_steps, self._stride - 1)
        indices = np.searchsorted(self._keys, query_keys, side="right") - 1
        return np.where(self.series.take(indices) == series, indices, NOT_FOUND)

    def find_latest_in_phase(self, series: IntArray, max_steps: IntArray, period: int) -> IntArray:
        """Like `find_latest`, among the steps that differ from `max_steps` by a multiple of `period`."""
        indices = self.find_latest(series, max_steps)
        is_off_phase = (indices != NOT_FOUND) & ((max_steps - self.steps.take(indices)) % period != 0)
        queries = np.flatnonzero(is_off_phase)
        if len(queries):  # search only the series that have a gap, with each phase as a series of its own
            candidates = np.flatnonzero(np.isin(self.series, series[queries]))
            steps = self.steps[candidates]
            phases = SeriesHistory(self.series[candidates] * np.int64(period) + steps % period, steps)
            query_steps = max_steps[queries]
            matches = phases.find_latest(series[queries] * np.int64(period) + query_steps % period, query_steps)
            indices[queries] = np.where(matches == NOT_FOUND, NOT_FOUND, candidates[phases.rows[matches]])
        return indices

    def find_lagged_pairs(self, lag: int, indices: IntArray | None = None) -> tuple[IntArray, IntArray]:
        """Return the rows of those `indices`, by default all, that have a row `lag` steps earlier, and those rows."""
        current = np.flatnonzero(self.steps >= lag) if indices is None else indices[self.steps.take(indices) >= lag]
        query_keys = self._keys.take(current) - lag
        previous = np.maximum(current - lag, 0)  # exact unless the series has a gap
        is_match: BoolArray = self._keys.take(previous) == query_keys
        if not is_match.all():
            misses = np.flatnonzero(~is_match)
            previous[misses] = np.searchsorted(self._keys, query_keys[misses])
            is_match[misses] = self._keys.take(previous[misses]) == query_keys[misses]
            current, previous = current[is_match], previous[is_match]
        return self.rows.take(current), self.rows.take(previous)

    @cached_property
    def series_offsets(self) -> IntArray:
        """The index at which each non-empty series starts, followed by m."""
        return np.append(np.flatnonzero(mark_run_starts(self.series)), len(self.series))


def get_row_indices(dataset: Dataset[Any], name: str) -> IntArray:
    """Return the integer row array `name` of `dataset`, shape (n,)."""
    array = dataset.row_arrays[name]
    assert isinstance(array, np.ndarray)
    return array


def get_series_and_steps(dataset: Dataset[Any]) -> tuple[IntArray, IntArray]:
    """Return the series index and the time step of each row of `dataset`."""
    return get_row_indices(dataset, SERIES), get_row_indices(dataset, TIME_STEP)
