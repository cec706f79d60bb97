"""A global search for the minimum of any loss, from its values alone.

The candidates are the true values, the breakpoints and a grid that extends far beyond them. Between two adjacent
candidates, the vertex of a parabola is tried, so an exhaustive search is exact for a piecewise quadratic loss.
"""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.solvers.scalar.objective import (
    ROUNDING_TOLERANCE,
    SEARCH_LIMIT,
    GroupBlock,
    NoMinimumError,
    RowLoss,
    find_leading_columns,
    round_decimals,
    take_per_group,
)

_GRID_SIZE = 33
_TAIL_DISTANCES = 4.0 ** np.arange(16)
_CANDIDATES_PER_ROUND = 48
_BASIN_COUNT = 3
_POLE_RATIO = 1000
_GOLDEN_FRACTION = (3 - 5**0.5) / 2
_GOLDEN_STEP_COUNT = 45


class _Samples(NamedTuple):
    """Ascending predictions and their total losses, both of shape (g, k)."""

    points: FloatArray
    totals: FloatArray

    def merge(self, *others: "_Samples") -> "_Samples":
        points, totals = (np.hstack(arrays) for arrays in zip(self, *others, strict=True))
        order = np.argsort(points, axis=1, kind="stable")
        return _Samples(take_per_group(points, order), take_per_group(totals, order))


class MinimumSearch(NamedTuple):
    """The search for the minimum of `loss` in each group of `block`, within the finite `bounds`."""

    loss: RowLoss
    block: GroupBlock
    bounds: tuple[float, float]

    def find_ranges(self, knots: FloatArray, is_exhaustive: bool, is_piecewise_quadratic: bool) -> FloatArray:
        """Return each group's lowest range of equally good predictions, shape (g, 2). Raises NoMinimumError.

        `knots` (g, k) are the true values and breakpoints. Unless `is_exhaustive`, only those near the best of an
        evenly spaced subset are evaluated.
        """
        knots = knots.clip(*self.bounds)
        first_knots, last_knots = knots.min(axis=1, keepdims=True), knots.max(axis=1, keepdims=True)
        scales = np.maximum(np.maximum(-first_knots, last_knots), 1)
        grid = first_knots + (last_knots - first_knots) * np.linspace(0, 1, _GRID_SIZE)
        tails = np.hstack([first_knots - scales * _TAIL_DISTANCES[::-1], last_knots + scales * _TAIL_DISTANCES])
        finite_bounds = np.tile([bound for bound in self.bounds if abs(bound) < SEARCH_LIMIT], (len(knots), 1))
        points = _sort_distinct(np.hstack([knots, grid, tails, finite_bounds]).clip(*self.bounds))
        samples = self._sample_intervals(points if is_exhaustive else self._narrow_candidates(points))
        if not (is_exhaustive and is_piecewise_quadratic):
            samples = samples.merge(self._refine_basins(samples))
        is_inner = (first_knots - scales <= samples.points) & (samples.points <= last_knots + scales)
        self._check_tails(tails[:, [0, -1]], samples.totals, np.where(is_inner, samples.totals, np.inf))
        ranges = self._select_ranges(samples, first_knots, last_knots)
        if not is_piecewise_quadratic:
            self._check_poles(ranges[:, 0])
        return ranges

    def _evaluate_points(self, points: FloatArray) -> _Samples:
        return _Samples(points, self.block.sum_losses(self.loss, points))

    def _narrow_candidates(self, points: FloatArray) -> FloatArray:
        """Repeatedly keep the `points` (g, k) around the best few of an evenly spaced subset."""
        while points.shape[1] > _CANDIDATES_PER_ROUND:
            stride = -(-(points.shape[1] - 1) // (_CANDIDATES_PER_ROUND - 1))
            columns = np.append(np.arange(0, points.shape[1] - 1, stride), points.shape[1] - 1)
            best_columns = columns[
                np.argsort(self._evaluate_points(points[:, columns]).totals, axis=1)[:, :_BASIN_COUNT]
            ]
            windows = best_columns[:, :, None] + np.arange(-stride, stride + 1)
            points = _sort_distinct(take_per_group(points, windows.reshape(len(points), -1)))
        return points

    def _sample_intervals(self, points: FloatArray) -> _Samples:
        """Evaluate `points` (g, k), the midpoints between them, and the vertex of each interval's parabola."""
        ends = self._evaluate_points(points)
        middles = self._evaluate_points(points[:, :-1] / 2 + points[:, 1:] / 2)
        left_rise, right_rise = ends.totals[:, :-1] - middles.totals, ends.totals[:, 1:] - middles.totals
        offsets = (left_rise - right_rise) / (left_rise + right_rise) / 4
        has_vertex = (left_rise + right_rise > ROUNDING_TOLERANCE * np.abs(middles.totals)) & (np.abs(offsets) < 0.5)
        vertices = middles.points + np.where(has_vertex, offsets, 0) * np.diff(points, axis=1)
        columns = find_leading_columns(has_vertex)[:, : has_vertex.sum(axis=1).max()]
        return ends.merge(middles, self._evaluate_points(take_per_group(vertices, columns)))

    def _refine_basins(self, samples: _Samples) -> _Samples:
        """Run a golden-section search around the lowest local minima of `samples`."""
        padded = np.pad(samples.totals, ((0, 0), (1, 1)), constant_values=np.inf)
        is_local_minimum = (samples.totals < padded[:, :-2]) & (samples.totals <= padded[:, 2:])
        basin_count = np.clip(is_local_minimum.sum(axis=1).max(), 1, _BASIN_COUNT)
        columns = np.argsort(np.where(is_local_minimum, samples.totals, np.inf), axis=1)[:, :basin_count]
        # The two floats around a breakpoint and their midpoint are three samples.
        low, best, high = (take_per_group(samples.points, columns + offset) for offset in (-3, 0, 3))
        best_totals = take_per_group(samples.totals, columns)
        for _ in range(_GOLDEN_STEP_COUNT):
            probes, totals = self._evaluate_points(
                best + _GOLDEN_FRACTION * (np.where(high - best > best - low, high, low) - best)
            )
            is_better = totals < best_totals - ROUNDING_TOLERANCE * np.abs(totals)
            discarded = np.where(is_better, best, probes)
            best, best_totals = np.where(is_better, probes, best), np.where(is_better, totals, best_totals)
            low, high = np.where(discarded < best, discarded, low), np.where(discarded > best, discarded, high)
        return _Samples(best, best_totals)

    def _check_tails(self, far_points: FloatArray, totals: FloatArray, inner_totals: FloatArray) -> None:
        """Raise NoMinimumError if one of `far_points` (g, 2) is as good as any sample, and no inner sample is."""
        far_totals = self._evaluate_points(far_points.clip(*self.bounds)).totals
        tolerances = RELATIVE_TOLERANCE * np.abs(np.nan_to_num(far_totals))
        is_best = far_totals - tolerances <= totals.min(axis=1, keepdims=True)
        is_improving = far_totals + tolerances < inner_totals.min(axis=1, keepdims=True)
        for column, direction in enumerate([-1, 1]):
            if abs(self.bounds[column]) >= SEARCH_LIMIT and (is_best & is_improving)[:, column].any():
                raise NoMinimumError(direction * np.inf)

    def _check_poles(self, best_points: FloatArray) -> None:
        """Raise NoMinimumError if the loss diverges to −∞ at one of `best_points` (g,), as 1/x does at 0."""
        offsets = self.block.get_resolution(best_points)[:, None] * np.array([0, -1, 1])
        totals = self._evaluate_points((best_points[:, None] + offsets).clip(*self.bounds)).totals
        nearby_totals = np.where(totals[:, 1:] > totals[:, :1], totals[:, 1:], np.inf).min(axis=1)
        is_pole = (nearby_totals < 0) & (totals[:, 0] < _POLE_RATIO * nearby_totals) & np.isfinite(totals[:, 0])
        if is_pole.any():
            raise NoMinimumError(float(best_points[is_pole][0]))

    def _select_ranges(self, samples: _Samples, first_knots: FloatArray, last_knots: FloatArray) -> FloatArray:
        """Return the first run of tied samples, or one of the best samples if the loss is not flat over that run."""
        minima = samples.totals.min(axis=1, keepdims=True)
        limits = minima + np.nan_to_num(RELATIVE_TOLERANCE * np.abs(minima), posinf=0)
        is_tied = samples.totals <= limits
        is_tied_between_knots = is_tied & (first_knots <= samples.points) & (samples.points <= last_knots)
        is_tied = np.where(is_tied_between_knots.any(axis=1, keepdims=True), is_tied_between_knots, is_tied)
        starts = is_tied.argmax(axis=1, keepdims=True)
        is_in_run = np.logical_and.accumulate(is_tied | (np.arange(is_tied.shape[1]) < starts), axis=1)
        stops = is_in_run.sum(axis=1, keepdims=True)
        ranges = take_per_group(samples.points, np.hstack([starts, stops - 1]))
        best = take_per_group(samples.points, np.where(is_in_run, samples.totals, np.inf).argmin(axis=1, keepdims=True))
        best = np.where(minima < np.inf, best, ranges[:, :1])
        rounded_ranges = round_decimals(ranges.ravel()).reshape(-1, 2).clip(*self.bounds)
        rounded_best = round_decimals(best[:, 0]).clip(*self.bounds)[:, None]
        checks = np.hstack([rounded_ranges, rounded_best, ranges.mean(axis=1, keepdims=True)])
        is_optimal = self._evaluate_points(checks).totals <= limits
        is_wide = np.diff(ranges, axis=1) > self.block.get_resolution(best[:, 0])[:, None]
        ranges = np.where(is_optimal[:, :2], rounded_ranges, ranges)
        return np.where(is_wide & is_optimal[:, 3:], ranges, np.where(is_optimal[:, 2:3], rounded_best, best))


def _sort_distinct(points: FloatArray) -> FloatArray:
    """Return the distinct values of each row of `points` (g, k) in ascending order, padded with the largest."""
    points = np.sort(points, axis=1)
    is_first = np.diff(points, axis=1, prepend=-np.inf) > 0
    columns = find_leading_columns(is_first)[:, : is_first.sum(axis=1).max()]
    return np.maximum.accumulate(take_per_group(points, columns), axis=1)
