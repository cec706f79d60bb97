"""Exact minimizers of convex losses, from sorted values.

Each solver takes `values` and optional `weights` of shape (group_count, n), with each row sorted by value. It returns
the lower and the upper end of each group's range of optimal constants, both of shape (group_count,).
"""

import math

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE

OptimalRange = tuple[FloatArray, FloatArray]

_SUMMATION_BLOCK_SIZE = 4096


def get_quantile_indices(size: int, level: float) -> tuple[int, int]:
    """Return the first and last index of the `level` quantile among `size` sorted values of equal weight."""
    rank = level * size
    nearest_rank = round(rank)
    if math.isclose(rank, nearest_rank, rel_tol=RELATIVE_TOLERANCE):
        return nearest_rank - 1, min(nearest_rank, size - 1)
    return int(rank), int(rank)


def find_quantile_range(values: FloatArray, weights: FloatArray | None, level: float) -> OptimalRange:
    """Minimize the pinball loss.

    The range starts where the cumulative weight reaches the fraction `level`, and ends where it exceeds it.
    """
    if weights is None:
        first_index, last_index = get_quantile_indices(values.shape[1], level)
        return values[:, first_index], values[:, last_index]
    cumulative_weights = _accumulate_weights(weights)
    thresholds = level * cumulative_weights[:, -1:]
    first_indices = np.count_nonzero(cumulative_weights < thresholds * (1 - RELATIVE_TOLERANCE), axis=1)
    last_indices = np.count_nonzero(cumulative_weights < thresholds * (1 + RELATIVE_TOLERANCE), axis=1)
    return _take_columns(values, first_indices), _take_columns(values, last_indices)


def find_epsilon_insensitive_range(values: FloatArray, weights: FloatArray | None, epsilon: float) -> OptimalRange:
    """Minimize Σ w × max(|y − c| − ε, 0), whose optimum is the median of the 2n points y − ε and y + ε."""
    if weights is not None:
        return find_quantile_range(*_merge_shifted_values(values, weights, weights, epsilon), 0.5)
    # Bisect for the number of points y + ε among the n lowest, so that the 2n points are never built.
    size = values.shape[1]
    upper_counts = np.zeros(len(values), dtype=np.int64)
    for bit in reversed(range(size.bit_length())):
        candidates = upper_counts + (1 << bit)
        is_lower = _take_columns(values, candidates - 1) + epsilon < _take_columns(values, size - candidates) - epsilon
        upper_counts = np.where((candidates <= size) & is_lower, candidates, upper_counts)
    low = _take_columns(values, size - upper_counts - 1) - epsilon
    high = _take_columns(values, upper_counts) + epsilon
    return (
        np.where(upper_counts > 0, np.maximum(low, _take_columns(values, upper_counts - 1) + epsilon), low),
        np.where(upper_counts > 0, np.minimum(high, _take_columns(values, size - upper_counts) - epsilon), high),
    )


def find_huber_range(values: FloatArray, weights: FloatArray | None, delta: float) -> OptimalRange:
    """Minimize the Huber loss: solve Σ w × clip(c − y, −δ, δ) = 0, which is linear in c between the points y ± δ."""
    low, high = find_quantile_range(values, weights, 0.5)
    medians = (low + high) / 2
    if weights is None:
        weights = np.broadcast_to(1.0, values.shape)
    if len(values) == 1:
        values, weights = _collapse_tails(values, weights, medians[0] - 3 * delta, medians[0] + 3 * delta)
    # The root is within δ of the median, so clipping at 2δ does not move it, and keeps the sums well scaled.
    scales = np.clip(values[:, -1:] - values[:, :1], np.finfo(float).tiny, delta)
    scaled_values = np.clip(values - medians[:, None], -2 * scales, 2 * scales) / scales
    roots = medians + _find_unit_huber_roots(scaled_values, weights) * scales[:, 0]
    # The minimum is flat only if the gap around the median is at least 2δ wide.
    is_flat = high - low >= 2 * delta
    return np.where(is_flat, low + delta, roots), np.where(is_flat, high - delta, roots)


def find_expectile_range(values: FloatArray, weights: FloatArray | None, level: float) -> OptimalRange:
    """Solve q Σ w × max(y − c, 0) = (1 − q) Σ w × max(c − y, 0), which is linear in c between the values."""
    centers = values[:, values.shape[1] // 2]
    deviations = values - centers[:, None]
    if weights is None:
        weights = np.broadcast_to(1.0, values.shape)

    def sum_asymmetrically(terms: FloatArray) -> FloatArray:
        """Return (1 − q) × the sum of `terms` up to each column, plus q × the sum after it."""
        sums: FloatArray = (1 - level) * np.cumsum(terms, axis=1)
        sums[:, :-1] += level * np.cumsum(terms[:, :0:-1], axis=1)[:, ::-1]
        return sums

    segment_roots = sum_asymmetrically(weights * deviations) / sum_asymmetrically(weights)
    roots = centers + _take_columns(segment_roots, np.count_nonzero(deviations <= segment_roots, axis=1) - 1)
    return roots, roots


def _collapse_tails(values: FloatArray, weights: FloatArray, low: float, high: float) -> tuple[FloatArray, FloatArray]:
    """Merge the `values` (1, n) below `low` into one with their total weight, and likewise those above `high`."""
    start, stop = np.searchsorted(values[0], [low, np.nextafter(high, np.inf)])
    columns = np.arange(max(start - 1, 0), min(stop + 1, values.shape[1]))
    return values[:, columns], np.add.reduceat(weights, np.append(0, columns[1:]), axis=1)


def _find_unit_huber_roots(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each group's smallest root c of Σ w × clip(c − y, −1, 1), shape (group_count,)."""
    knots, slope_changes = _merge_shifted_values(values, weights, -weights, 1.0)
    slopes = np.cumsum(slope_changes, axis=1)[:, :-1]
    end_derivatives = np.cumsum(slopes * np.diff(knots, axis=1), axis=1) - weights.sum(axis=1, keepdims=True)
    segments = (end_derivatives >= 0).argmax(axis=1)
    slope = _take_columns(slopes, segments)
    offsets = np.divide(_take_columns(end_derivatives, segments), slope, out=np.zeros(len(values)), where=slope > 0)
    roots: FloatArray = _take_columns(knots, segments + 1) - offsets
    return roots


def _take_columns(values: FloatArray, columns: IntArray) -> FloatArray:
    """Return `values[i, columns[i]]` for each row i, with `columns` clipped to the valid range."""
    return values[np.arange(len(values)), np.clip(columns, 0, values.shape[1] - 1)]


def _merge_shifted_values(
    values: FloatArray, lower_weights: FloatArray, upper_weights: FloatArray, shift: float
) -> tuple[FloatArray, FloatArray]:
    """Return the sorted points y − `shift` and y + `shift` with their weights, both of shape (group_count, 2n)."""
    points = np.hstack([values - shift, values + shift])
    weights = np.hstack([lower_weights, upper_weights])
    order = np.argsort(points, axis=1, kind="stable")  # merges the two sorted runs in one pass
    return np.take_along_axis(points, order, axis=1), np.take_along_axis(weights, order, axis=1)


def _accumulate_weights(weights: FloatArray) -> FloatArray:
    """Return the cumulative sum of each row. Block totals use extended precision, so ties survive millions of terms."""
    cumulative_weights = np.empty_like(weights)
    block_offsets = np.zeros((len(weights), 1), dtype=np.longdouble)
    for start in range(0, weights.shape[1], _SUMMATION_BLOCK_SIZE):
        block = np.s_[:, start : start + _SUMMATION_BLOCK_SIZE]
        np.add(np.cumsum(weights[block], axis=1), block_offsets.astype(np.float64), out=cumulative_weights[block])
        block_offsets += weights[block].sum(axis=1, keepdims=True)
    return cumulative_weights
