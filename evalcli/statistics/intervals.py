"""Confidence intervals for a metric value, and for the gain and skill over a reference. See docs/intervals.md.

In all functions, predictions have a type that the metric scores. The result of a segment is arbitrary unless their
values are finite there. Consecutive calls with the same `metric`, `dataset` and `model` compute its influences once.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.core.series_history import TIME_STEP
from evalcli.core.sparse_probabilities import RandomLabelPrediction
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import Metric, Scores
from evalcli.statistics.estimates import compute_gain_estimates
from evalcli.statistics.gain_problem import GainProblem, normalize_weights
from evalcli.statistics.heavy_tails import mark_heavy_tails
from evalcli.statistics.influence import compute_linearized_score
from evalcli.statistics.student_t import compute_t_p_value, compute_t_quantile

Interval = tuple[float, float]

_TAIL_EXPONENT = 0.8


class PairedIntervals(NamedTuple):
    """The intervals of the gain and the skill, or None where there is none.

    `p_value` is two-sided, for a gain of 0. It is below 1 − confidence exactly when `gain` excludes 0.
    """

    gain: Interval | None
    skill: Interval | None
    diagnostics: tuple[Diagnostic, ...] = ()
    p_value: float = 1.0


class _SegmentEstimate(NamedTuple):
    """One segment of an `Estimate`. `covariance` is flattened, and `quantile` is that of Student's t."""

    gain: float
    max_gain: float
    covariance: list[float]
    degrees_of_freedom: int
    quantile: float


@np.errstate(all="ignore")
def score_with_influence(metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> Scores:
    """Like `metric.score_segments`, as a by-product of the influences, which are cached for the intervals."""
    scores = compute_linearized_score(metric, normalize_weights(dataset), prediction).scores
    return metric.score_segments(dataset, prediction) if np.isnan(scores.values).any() else scores  # gives the reason


@np.errstate(all="ignore")  # a segment may overflow, or have no value
def compute_paired_intervals(
    metric: Metric,
    dataset: Dataset[Any],
    model: Prediction,
    reference: Prediction | FloatArray,
    confidence: float,
    assume_independent: bool = False,
) -> list[PairedIntervals]:
    """Return, for each segment, the intervals of the gain and skill of `model` over `reference` on the same rows.

    `reference` is a prediction, or values (G,) that have no sampling error. `assume_independent` disables the
    correction for serial dependence between rows.
    """
    if isinstance(reference, RandomLabelPrediction):
        reference = metric.score_segments(dataset, reference).values
    problem = GainProblem.from_reference(metric, dataset, model, reference, confidence, assume_independent)
    unit = "rows" if dataset.cluster_indices is None else "clusters"
    results = [PairedIntervals(None, None, (Diagnostic("interval_too_few_units", unit=unit),))] * dataset.segments.count
    has_enough_units = problem.units.count >= 2
    if not has_enough_units.any():
        return results
    estimates, has_serial_dependence = compute_gain_estimates(problem)
    diagnostics = _list_diagnostics(problem, has_serial_dependence)
    centers, covariances, degrees = (np.stack(arrays, axis=1) for arrays in zip(*estimates, strict=True))
    is_finite = np.isfinite(covariances).all(axis=(1, 2, 3))
    for segment in np.flatnonzero(has_enough_units).tolist():
        if not is_finite[segment]:
            results[segment] = PairedIntervals(None, None, (Diagnostic("interval_overflow"),))
            continue
        columns = centers[segment].tolist(), covariances[segment].reshape(-1, 4).tolist(), degrees[segment].tolist()
        segment_estimates = [
            _SegmentEstimate(gain, max_gain, covariance, degree, compute_t_quantile(confidence, degree))
            for (gain, max_gain), covariance, degree in zip(*columns, strict=True)
        ]
        results[segment] = _combine_estimates(metric, segment_estimates, diagnostics[segment], confidence)
    return results


def compute_value_interval(
    metric: Metric, dataset: Dataset[Any], prediction: Prediction, confidence: float, assume_independent: bool = False
) -> Interval | None:
    """Return the interval of the value of `prediction` on a single segment, within the range of `metric`, or None."""
    values = score_with_influence(metric, dataset, prediction).values
    [(gains, *_)] = compute_paired_intervals(metric, dataset, prediction, values, confidence, assume_independent)
    if gains is None:
        return None
    value = float(values[0])
    min_gain, max_gain = _compute_gain_range(metric, dataset, value)
    low, high = gains
    if metric.space.target_type == TargetType.CONTINUOUS and min_gain == -math.inf and max_gain > 0:
        # The standard error of an unbounded loss grows with its mean, so a low value has too low an estimate of it.
        low *= 1 + min(-low / max_gain, 1)
    ends = value + metric.sign * max(low, min_gain), value + metric.sign * min(high, max_gain)
    return min(ends), max(ends)


def _combine_estimates(
    metric: Metric, estimates: Sequence[_SegmentEstimate], diagnostics: tuple[Diagnostic, ...], confidence: float
) -> PairedIntervals:
    """Return the convex hull of the intervals of all `estimates`."""
    gain_limit = metric.definition.interval.max_gain
    gain = _compute_hull(list(map(_compute_gain_interval, estimates)), -gain_limit, gain_limit)
    # A formula loss can be lower than at y_pred = y_true, and the skill is then above 1.
    skill_limit = math.inf if is_greater(estimates[0].gain, estimates[0].max_gain) else 1.0
    skill = _compute_hull(list(map(_compute_skill_interval, estimates)), -math.inf, skill_limit)
    return PairedIntervals(gain, skill, diagnostics, _compute_p_value(estimates, 1 - confidence))


def _list_diagnostics(problem: GainProblem, has_serial_dependence: BoolArray) -> list[tuple[Diagnostic, ...]]:
    """Return the diagnostics of each segment."""
    metric, dataset, is_biased = problem.metric, problem.dataset, problem.metric.definition.interval.is_biased
    has_heavy_tail = np.any([mark_heavy_tails(metric, dataset, each) for each in problem.predictions], axis=0)
    masks = {
        "interval_autocorrelated": has_serial_dependence & (TIME_STEP not in dataset.row_arrays),
        "interval_heavy_tails": has_heavy_tail,
        "interval_biased": ~has_heavy_tail & (is_biased(metric, dataset) if is_biased else False),
    }
    segment_flags = zip(*(mask.tolist() for mask in masks.values()), strict=True)
    return [tuple(map(Diagnostic, compress(masks, flags))) for flags in segment_flags]


def _compute_gain_range(metric: Metric, dataset: Dataset[Any], value: float) -> Interval:
    """Return the gains over `value` of the worst and of the best value in the range of `metric`."""
    best_value = float(metric.sign * np.max(metric.sign * metric.compute_perfect_values(dataset)))
    if math.isnan(best_value):
        return -math.inf, math.inf
    width = metric.definition.interval.max_gain
    if math.isfinite(width):
        best_value = float(metric.definition.greater_is_better)
    max_gain = metric.compute_gain(best_value, value)
    return min(max_gain - width, 0), max_gain if max_gain >= 0 else math.inf


def _compute_gain_interval(estimate: _SegmentEstimate) -> Interval:
    half_width = estimate.quantile * math.sqrt(estimate.covariance[0])
    return estimate.gain - half_width, estimate.gain + half_width


def _compute_skill_interval(estimate: _SegmentEstimate) -> Interval | None:
    """Return Fieller's interval: the skills s for which the interval of gain − s × max_gain contains 0."""
    gain, max_gain, covariance, _, quantile = estimate
    if max_gain <= 0:
        return None
    skill = gain / max_gain
    gain_term, cross_term, _, max_gain_term = (quantile**2 * element / max_gain / max_gain for element in covariance)
    curvature = 1 - max_gain_term
    if curvature <= 0:
        return None
    # The quadratic is solved for s − skill, so that the roots enclose the estimate despite rounding.
    slope = skill * max_gain_term - cross_term
    root = math.sqrt(slope * slope + curvature * max(gain_term + skill * (slope - cross_term), 0))
    return skill + (slope - root) / curvature, skill + (slope + root) / curvature


def _compute_p_value(estimates: Sequence[_SegmentEstimate], alpha: float) -> float:
    """Return the largest two-sided p-value of `estimates`, or 1 unless all their gains have the same sign.

    The pseudo-counts suit the level `alpha`, and are too small far beyond it, where Holm's procedure tests. So a
    p-value below `alpha` is raised to alpha × (p / alpha)^`_TAIL_EXPONENT`.
    """
    gains = [estimate.gain for estimate in estimates]
    if min(gains) <= 0 <= max(gains):
        return 1.0
    p_value = 0.0
    for gain, _, (variance, *_), degrees_of_freedom, _ in estimates:
        if variance > 0:
            p_value = max(p_value, compute_t_p_value(gain / math.sqrt(variance), degrees_of_freedom))
    return max(p_value, alpha * math.pow(p_value / alpha, _TAIL_EXPONENT))


def _compute_hull(intervals: Sequence[Interval | None], lower_limit: float, upper_limit: float) -> Interval | None:
    """Return the convex hull of `intervals` within the limits, or None if one of them is missing or unbounded."""
    ends = [end for interval in intervals for end in interval or (math.inf,)]
    if not all(map(math.isfinite, ends)):
        return None
    return max(min(ends), lower_limit), min(max(ends), upper_limit)
