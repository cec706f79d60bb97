"""An exact weighted quantile without a full sort, by the selection method of Floyd and Rivest.

A subsample gives a bracket around the quantile. One pass keeps the points inside it and sums the weights outside.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import is_partitioned
from evalcli.solvers.order_statistics import find_quantile_range, get_quantile_indices
from evalcli.solvers.radix_selection import select_by_weight

_MIN_BRACKETED_CHUNKS = 2
_SUBSAMPLES_PER_CHUNK = 4
_BRACKET_STANDARD_ERRORS = 5
_MAX_BRACKETED_FRACTION = 0.2  # ties can widen a bracket until a sort is cheaper


class BracketedPoints(NamedTuple):
    """The points of one chunk that are inside a bracket, and the total weight on each side of it."""

    points: FloatArray
    weights: FloatArray
    weight_below: float
    weight_above: float


def select_quantile_range(dataset: Dataset[FloatArray], level: float, shifts: Sequence[float]) -> FloatArray | None:
    """Return the range of the `level` quantile of all points `y_true + shift`, for each of `shifts`.

    The result has shape (1, 2) and equals that of `find_quantile_range`. It is None if the rows must be sorted
    instead: they have groups, or are too few, or the bracket is too wide or does not contain the quantile.
    """
    if dataset.group_indices is not None:
        return None
    if is_partitioned(dataset.y_true):
        return select_partitioned_ranges(dataset, [level], shifts)
    if len(dataset) < _MIN_BRACKETED_CHUNKS * dataset.parallel.chunk_size:
        if dataset.sample_weight is None and len(shifts) == 1:
            return _select_by_partition(dataset.y_true, level) + shifts[0]
        return None
    bracket = _estimate_bracket(dataset, level, shifts)
    if bracket is None:
        return None

    def filter_chunk(rows: slice) -> list[BracketedPoints]:
        return [_filter_points(dataset[rows], shift, *bracket) for shift in shifts]

    parts = [part for chunk_parts in dataset.map_chunks(filter_chunk) for part in chunk_parts]
    quantile_range = _find_bracketed_range(parts, level, is_weighted=dataset.sample_weight is not None)
    return quantile_range if np.isfinite(quantile_range).all() else None


def select_partitioned_ranges(
    dataset: Dataset[FloatArray], levels: Sequence[float], shifts: Sequence[float] = (0,)
) -> FloatArray:
    """Like `select_quantile_range` for several `levels` and for rows that are on a cluster; shape (len(levels), 2)."""
    if dataset.sample_weight is None:
        point_count = len(dataset) * len(shifts)
        thresholds = [index + 1.0 for level in levels for index in get_quantile_indices(point_count, level)]
    else:
        total_weight = dataset.group_weights[0] * len(shifts)
        thresholds = [level * total_weight * (1 + sign * RELATIVE_TOLERANCE) for level in levels for sign in (-1, 1)]
    return select_by_weight(dataset.y_true, dataset.sample_weight, thresholds, shifts).reshape(-1, 2)


def _select_by_partition(values: FloatArray, level: float) -> FloatArray:
    first_index, last_index = get_quantile_indices(len(values), level)
    partitioned = np.partition(values, last_index)  # numpy vectorizes a partition only at a single index
    return np.array([[partitioned[: first_index + 1].max(), partitioned[last_index]]])


def _estimate_bracket(
    dataset: Dataset[FloatArray], level: float, shifts: Sequence[float]
) -> tuple[float, float] | None:
    """Return a confidence interval of the quantile from a strided subsample, or None if it has too many points."""
    subsample = dataset[:: _SUBSAMPLES_PER_CHUNK * len(dataset) // dataset.parallel.chunk_size]
    weights = subsample.get_row_weights() / subsample.get_row_weights().max()
    effective_size = weights.sum() ** 2 / np.square(weights).sum()  # Kish's formula
    margin = _BRACKET_STANDARD_ERRORS * (math.sqrt(level * (1 - level) / effective_size) + 1 / effective_size)
    points = np.concatenate([subsample.y_true + shift for shift in shifts])
    order = np.argsort(points)
    cumulative_weights = np.cumsum(np.tile(weights, len(shifts))[order])
    start, stop = cumulative_weights.searchsorted(cumulative_weights[-1] * np.array([level - margin, level + margin]))
    low = points[order[start]] if start else -np.inf
    high = points[order[stop]] if stop < len(points) else np.inf
    return (low, high) if np.mean((low <= points) & (points <= high)) < _MAX_BRACKETED_FRACTION else None


def _filter_points(chunk: Dataset[FloatArray], shift: float, low: float, high: float) -> BracketedPoints:
    def sum_weights(mask: BoolArray) -> float:
        return float(np.count_nonzero(mask) if chunk.sample_weight is None else (chunk.sample_weight * mask).sum())

    points = chunk.y_true + shift if shift else chunk.y_true
    is_below, is_above = points < low, points > high
    inside_indices = np.flatnonzero(is_below == is_above)
    weights = chunk[inside_indices].get_row_weights()
    return BracketedPoints(points.take(inside_indices), weights, sum_weights(is_below), sum_weights(is_above))


def _find_bracketed_range(parts: Sequence[BracketedPoints], level: float, is_weighted: bool) -> FloatArray:
    """Return the quantile's range, shape (1, 2). An end that is outside the bracket is infinite."""
    points = np.concatenate([part.points for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    if is_weighted:
        order = np.argsort(points)
        points, weights = points[order], weights[order]
    else:
        points.sort()
    weight_below = math.fsum(part.weight_below for part in parts)
    weight_above = math.fsum(part.weight_above for part in parts)
    points, weights = np.hstack([-np.inf, points, np.inf]), np.hstack([weight_below, weights, weight_above])
    return np.column_stack(find_quantile_range(points[None], weights[None], level))
