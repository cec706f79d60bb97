"""The minimum of a convex formula to floating-point precision: the point where its derivative changes sign."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.formula import Y_PRED, Expression
from evalcli.core.formula_evaluation import differentiate_expression, evaluate_expression
from evalcli.solvers.scalar.objective import (
    ROUNDING_TOLERANCE,
    SEARCH_LIMIT,
    GroupBlock,
    NoMinimumError,
    bisect_floats,
    clip_bounds,
    find_leading_columns,
    round_decimals,
    take_per_group,
)

# Maps Σ w × slope and Σ w × |slope| to a nondecreasing function of `y_pred`, whose sign change is searched.
_Criterion = Callable[[FloatArray, FloatArray], FloatArray]

_SUBSAMPLES_PER_CHUNK = 16
_BRACKET_STANDARD_ERRORS = 6
_STEPS_PER_BISECTION = 3
_STEPS_PER_PRUNING = 6
_ARITHMETIC_STEP_COUNT = 24
_UNDERFLOW_SLOPE = 1e-250


class _Derivative(NamedTuple):
    """The right derivative of each group's total loss.

    Attributes
    ----------
    feasible_points
        A prediction with a finite loss, shape (g,). Where the loss is undefined, it increases away from this point.
    pruned_sums
        The contribution of the rows that `prune_rows` has removed to the result of `sum_slopes`, shape (2, g).
    """

    expression: Expression
    block: GroupBlock
    feasible_points: FloatArray
    pruned_sums: FloatArray

    def select_groups(self, mask: BoolArray) -> "_Derivative":
        block = self.block.map_arrays(lambda array: array[mask])
        return _Derivative(self.expression, block, self.feasible_points[mask], self.pruned_sums[:, mask])

    def sum_slopes(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return Σ w × slope and Σ w × |slope| at `points` (g,)."""
        chunk_sums = self.block.map_chunks(lambda chunk: _sum_terms(self._compute_terms(chunk, points)))
        totals, magnitudes = self.pruned_sums + np.sum(chunk_sums, axis=0)
        totals = np.where(np.isnan(totals), np.copysign(np.inf, points - self.feasible_points), totals)
        return totals, np.where(np.isfinite(totals), magnitudes, 0)

    def prune_rows(self, low: FloatArray, high: FloatArray) -> "_Derivative":
        """Remove rows with equal slopes at `low` and `high`. By convexity, their slope is constant in between."""
        low_terms, high_terms = (
            np.hstack(self.block.map_chunks(partial(self._compute_terms, points=points))) for points in (low, high)
        )
        is_varying = low_terms != high_terms
        width = max(np.count_nonzero(is_varying, axis=1).max(), 1)
        if 2 * width > is_varying.shape[1]:
            return self
        columns = find_leading_columns(is_varying)[:, :width]
        np.put_along_axis(low_terms, columns, 0, axis=1)
        block = self.block.map_arrays(partial(take_per_group, columns=columns))
        return self._replace(block=block, pruned_sums=self.pruned_sums + _sum_terms(low_terms))

    def _compute_terms(self, chunk: GroupBlock, points: FloatArray) -> FloatArray:
        """Return w × slope of each row, or NaN where the loss is NaN or +∞."""
        values, slopes = differentiate_expression(self.expression, {**chunk.variables, Y_PRED: points[:, None]})
        terms = chunk.weights * slopes
        return terms if values.max() < np.inf else np.where(values < np.inf, terms, np.nan)


def find_convex_ranges(expression: Expression, block: GroupBlock, bounds: tuple[float, float]) -> FloatArray | None:
    """Return each group's range of minimizers of the convex `expression` within `bounds`, shape (g, 2).

    A range that is unbounded on one side is reduced to its other end. The result is None if no prediction with a
    finite loss is found to start from. Raises NoMinimumError.
    """
    bounds = clip_bounds(bounds)
    feasible_points = _find_feasible_points(expression, block, bounds)
    if feasible_points is None:
        return None
    derivative = _Derivative(expression, block, feasible_points, np.zeros((2, len(feasible_points))))
    roots = _find_sign_changes(derivative, _remove_rounding_noise, bounds, stop_at_zero=True)
    ranges = np.column_stack([roots, roots])
    resolution = block.get_resolution(roots)
    for column, direction in enumerate([-1, 1]):
        totals, magnitudes = derivative.sum_slopes(roots + direction * resolution)
        is_flat = direction * totals <= RELATIVE_TOLERANCE * magnitudes
        if is_flat.any():
            criterion = partial(_add_margin, -direction * RELATIVE_TOLERANCE)
            ranges[is_flat, column] = _find_sign_changes(derivative.select_groups(is_flat), criterion, bounds)
    return _remove_unbounded_ends(derivative, ranges)


def _sum_terms(terms: FloatArray) -> FloatArray:
    return np.array([terms.sum(axis=1), np.abs(terms).sum(axis=1)])


def _remove_rounding_noise(totals: FloatArray, magnitudes: FloatArray) -> FloatArray:
    return np.where(np.abs(totals) <= ROUNDING_TOLERANCE / 8 * magnitudes, 0, totals)


def _add_margin(margin: float, totals: FloatArray, magnitudes: FloatArray) -> FloatArray:
    """Wherever the loss is flat, the result has the sign of `margin`, also if every slope is 0."""
    return np.nextafter(totals + margin * magnitudes, math.copysign(math.inf, margin))


def _find_feasible_points(expression: Expression, block: GroupBlock, bounds: tuple[float, float]) -> FloatArray | None:
    means = block.y_true.mean(axis=1)
    points = np.full(len(means), np.nan)
    for guess in means, block.y_true.min(axis=1), block.y_true.max(axis=1), np.ones(len(means)):
        guess = guess.clip(*bounds)
        is_finite = np.isfinite(block.sum_losses(partial(evaluate_expression, expression), guess[:, None])[:, 0])
        points = np.where(np.isnan(points) & is_finite, guess, points)
        if not np.isnan(points).any():
            return points
    return None


def _estimate_bracket(derivative: _Derivative, bounds: tuple[float, float]) -> tuple[FloatArray, FloatArray]:
    """Return two ascending points that probably enclose the minimum: from a subsample, or else the range of y."""
    block = derivative.block
    stride = _SUBSAMPLES_PER_CHUNK * block.weights.shape[1] // block.parallel.chunk_size
    if stride <= _SUBSAMPLES_PER_CHUNK:
        return block.y_true.min(axis=1).clip(*bounds), block.y_true.max(axis=1).clip(*bounds)
    subsample = derivative._replace(block=block.map_arrays(lambda array: array[:, ::stride].copy()))
    margin = _BRACKET_STANDARD_ERRORS / math.sqrt(subsample.block.weights.shape[1])
    low = _find_sign_changes(subsample, partial(_add_margin, margin), bounds)
    high = _find_sign_changes(subsample, partial(_add_margin, -margin), bounds)
    return np.minimum(low, high), np.maximum(low, high)


def _find_sign_changes(
    derivative: _Derivative, criterion: _Criterion, bounds: tuple[float, float], stop_at_zero: bool = False
) -> FloatArray:
    """Return each group's first point within `bounds` at which `criterion` is at least 0, or else the upper bound.

    Secant steps alternate with bisection. With `stop_at_zero`, any point at which `criterion` is 0 will do.
    """
    previous, current = _estimate_bracket(derivative, bounds)
    previous_values, values = (criterion(*derivative.sum_slopes(points)) for points in (previous, current))
    low = np.select([values < 0, previous_values < 0], [current, previous], bounds[0])
    high = np.select([previous_values >= 0, values >= 0], [previous, current], bounds[1])
    pruned = derivative
    for step in count(1):
        is_open = np.nextafter(low, np.inf) < high
        if not is_open.any():
            break
        if step % _STEPS_PER_PRUNING == 1:
            pruned = pruned.prune_rows(low, high)
        probes = current - values * (current - previous) / (values - previous_values)
        is_usable = (low < probes) & (probes < high) & (step % _STEPS_PER_BISECTION != 0)
        is_arithmetic = (step <= _ARITHMETIC_STEP_COUNT) & (high - low < SEARCH_LIMIT / 2)
        probes = np.select([is_usable, is_arithmetic], [probes, low / 2 + high / 2], bisect_floats(low, high))
        previous, previous_values = current, values
        current, values = probes, criterion(*pruned.sum_slopes(probes))
        low = np.where(is_open & ((values < 0) | (stop_at_zero & (values == 0))), probes, low)
        high = np.where(is_open & (values >= 0), probes, high)
    return _choose_best_ends(derivative, low, high, bounds)


def _choose_best_ends(
    derivative: _Derivative, low: FloatArray, high: FloatArray, bounds: tuple[float, float]
) -> FloatArray:
    """Return `high`, rounded if that costs nothing, or the adjacent float `low` if it is a bound or is better."""
    rounded = round_decimals(high).clip(*bounds)
    candidates = np.column_stack([np.where(low == bounds[0], low, rounded), high, low])
    totals = derivative.block.sum_losses(partial(evaluate_expression, derivative.expression), candidates)
    minima = totals.min(axis=1, keepdims=True)
    is_best = totals <= minima + ROUNDING_TOLERANCE * np.abs(minima)
    return take_per_group(candidates, is_best.argmax(axis=1, keepdims=True))[:, 0]


def _remove_unbounded_ends(derivative: _Derivative, ranges: FloatArray) -> FloatArray:
    is_unbounded = np.abs(ranges) >= SEARCH_LIMIT / 2
    for column, direction in enumerate([-1, 1]):
        other_ends = ranges[:, 1 - column]
        is_one_sided = (direction * ranges[:, column] > 0) & is_unbounded[:, column] & ~is_unbounded[:, 1 - column]
        if (direction * other_ends >= SEARCH_LIMIT / 2).any():
            raise NoMinimumError(direction * math.inf)
        if is_one_sided.any():
            # A slope that fades out, as that of exp does, reaches 0 only by underflow.
            _, magnitudes = derivative.sum_slopes(other_ends - direction * derivative.block.get_resolution(other_ends))
            if (is_one_sided & (magnitudes < _UNDERFLOW_SLOPE)).any():
                raise NoMinimumError(direction * math.inf)
    replacements = np.where(is_unbounded[:, ::-1], derivative.feasible_points[:, None], ranges[:, ::-1])
    return np.where(is_unbounded, replacements, ranges)
