"""Estimates of a gain on a classification target that allow for labels with few rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes
from evalcli.core.costs import RowArrays
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import LabelPrediction, Prediction, PredictionType
from evalcli.core.segments import Segments
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.statistics.gain_problem import Estimate, GainProblem
from evalcli.statistics.influence import get_strata
from evalcli.statistics.pseudo_observations import PseudoObservations, append_codes, build_pseudo_observations

# With this many effective rows of every label, pseudo-observations of scores have a negligible effect.
_LARGE_LABEL_COUNT = 1000
# With fewer rows of a label, the variance floor controls false positives but does not give the nominal coverage.
_MIN_LABEL_COUNT_FOR_FLOOR = 5


class RareLabelCorrection(NamedTuple):
    """An estimate with pseudo-observations, and a row gain `margin` (G,) that the sample may have missed."""

    estimate: Estimate
    margin: FloatArray | float = 0.0


def correct_for_rare_labels(
    problem: GainProblem, base: Estimate, design_effect: FloatArray, serial_inflation: FloatArray
) -> RareLabelCorrection | None:
    """Return None if the target is not a class label, or if every label is frequent in every segment.

    Parameters
    ----------
    base
        The delta-method estimate.
    design_effect, serial_inflation
        The factors (G,) by which clusters and serial dependence increase the variance. `base` includes both.
    """
    metric, dataset, units = problem.metric, problem.dataset, problem.units
    if not metric.space.target_type.is_classification:
        return None
    segment_arrays: RowArrays = {}
    if prepare := metric.definition.interval.prepare_pseudo_observations:
        metric, predictions, segment_arrays = prepare(metric, dataset, problem.predictions)
        problem = problem._replace(metric=metric, predictions=predictions)
    prediction_type = problem.predictions[0].prediction_type
    if prediction_type == PredictionType.ORDER:
        return None
    label_counts = dataset.count_labels(len(metric.space.labels))
    if units.cluster_indices is not None:
        expand = dataset.segments.expand_to_rows
        is_majority = (dataset.y_true == expand(label_counts.argmax(axis=1))).astype(np.float64)
        residuals = is_majority - expand(dataset.compute_segment_means(is_majority))
        design_effect = np.maximum(design_effect, units.estimate_design_effect(residuals))
    design_effect = design_effect * np.maximum(serial_inflation, 1)
    min_counts = label_counts.min(axis=1, initial=np.inf, where=(label_counts > 0) | metric.is_decomposable)
    is_rare = (min_counts < _LARGE_LABEL_COUNT * design_effect) | (prediction_type == PredictionType.LABEL)
    if not is_rare.any():
        return None

    observations = build_pseudo_observations(metric, dataset, problem.predictions, units, design_effect)
    observations = observations._replace(counts=observations.counts * problem.pseudo_count_scale)
    scorer = metric.definition.scorer
    if not isinstance(scorer, PointwiseScorer):
        estimate = _estimate_on_extended_rows(problem, base, observations, serial_inflation)
        return RareLabelCorrection(base.replace_segments(is_rare, estimate))
    values = _score_pseudo_observations(problem, scorer, observations, segment_arrays)
    estimate = problem.pool_observations(base, observations.segments, values, observations.counts, observations.weights)
    is_binary_log_loss = metric.definition.interval.is_log_loss and len(metric.space.labels) == 2
    has_floor = min_counts >= _MIN_LABEL_COUNT_FOR_FLOOR
    if is_binary_log_loss and problem.reference_values is None and has_floor.any():
        estimate = estimate.replace_segments(has_floor, _apply_variance_floor(problem, scorer, base, design_effect))
    margin = _compute_confident_error_margin(problem, observations)
    return RareLabelCorrection(base.replace_segments(is_rare, estimate), np.where(is_rare, margin, 0.0))


def estimate_singleton_variance(problem: GainProblem) -> FloatArray:
    """Return the variance (G,) that labels with a single unit add to a macro average. Their residuals are 0."""
    compute_variance = problem.metric.definition.interval.compute_singleton_variance
    strata = compute_variance and get_strata(problem.metric, problem.dataset)
    if compute_variance is None or strata is None:
        return np.zeros(problem.dataset.segments.count)
    singleton_counts, stratum_counts = problem.units.count_singleton_strata(strata)
    factors: FloatArray = singleton_counts / stratum_counts**2
    if not factors.any():
        return factors
    # A fixed reference value adds no variance, like a constant that matches no label.
    predictions = [*problem.predictions, LabelPrediction(np.array([-1]))][:2]
    return compute_variance(problem.metric, problem.dataset, predictions) * factors


def _apply_variance_floor(
    problem: GainProblem, scorer: PointwiseScorer, base: Estimate, design_effect: FloatArray
) -> Estimate:
    """Bound the row variance below by mean(−d₀d₁), where dₖ is a row's gain if its binary label is k.

    That is the variance if every row has an expected gain of 0. It does not depend on the observed labels.
    """
    metric, dataset = problem.metric, problem.dataset
    max_losses = dataset.segments.expand_to_rows(_get_max_log_loss(problem))
    label_gains = []
    for label in 0, 1:
        rows = dataset.with_target(dataset.repeat_value(np.int8(label)), None)
        model_losses, reference_losses = (
            np.minimum(scorer.compute_row_values(metric, rows, prediction), max_losses)
            for prediction in problem.predictions
        )
        label_gains.append((reference_losses - model_losses) * dataset.get_row_weights())
    floor = -dataset.segments.sum_products(*label_gains) * design_effect / problem.units.total_weight**2
    return base.add_gain_variance(np.maximum(floor - base.covariance[:, 0, 0], 0))


def _get_max_log_loss(problem: GainProblem) -> FloatArray:
    """Return each segment's loss of the probability 1/n², at which hypothetical outcomes are clipped."""
    max_losses: FloatArray = 2 * np.log(np.maximum(problem.units.count, 50))
    return max_losses


def _score_pseudo_observations(
    problem: GainProblem, scorer: PointwiseScorer, observations: PseudoObservations, segment_arrays: RowArrays
) -> FloatArray:
    """Return the gain and the maximum gain of each of m `observations`, shape (m, 2)."""
    metric, indices = problem.metric, observations.segments.indices
    row_arrays = {name: values[indices] for name, values in segment_arrays.items()}
    rows = Dataset(observations.y_true, segment_offsets=observations.segments.offsets, row_arrays=row_arrays)
    predictions = observations.get_predictions(problem.predictions)
    row_values = np.array([scorer.compute_row_values(metric, rows, prediction) for prediction in predictions])
    if metric.definition.interval.is_log_loss:
        # Clip the probability of the true label at 1/n², or at 1/n⁴ if that label has no rows.
        is_observed = problem.dataset.count_labels(len(metric.space.labels))[indices, rows.y_true] > 0
        row_values = np.minimum(row_values, np.where(is_observed, 1, 2) * _get_max_log_loss(problem)[indices])
    reference_values = row_values[1] if problem.reference_values is None else problem.reference_values[indices]
    perfect_values = metric.compute_perfect_values(rows)
    max_gains = np.where(np.isnan(perfect_values), 0, perfect_values - reference_values)
    gains: FloatArray = metric.sign * np.column_stack([row_values[0] - reference_values, max_gains])
    return gains


def _estimate_on_extended_rows(
    problem: GainProblem, base: Estimate, observations: PseudoObservations, serial_inflation: FloatArray
) -> Estimate:
    """Return the delta-method estimate on the rows followed by `observations`, which the folds share equally."""
    dataset, row_count = problem.dataset, len(problem.dataset)
    fold_indices = dataset.fold_indices
    if fold_indices is not None:
        folds = np.flatnonzero(np.bincount(fold_indices))
        fold_indices = append_codes(fold_indices, np.repeat(folds, len(observations.y_true)))
        observations = observations.repeat_rows(len(folds))
    added_segments, added_weights = observations.segments, observations.counts * observations.weights
    extended = Dataset(
        append_codes(dataset.y_true, observations.y_true),
        np.append(dataset.get_row_weights(), added_weights),
        fold_indices=fold_indices,
        fold_count=dataset.fold_count,
    )
    predictions = observations.extend_predictions(problem.predictions, dataset)
    center, influences = _expand_extended_rows(problem, extended, predictions, added_segments)
    strata = get_strata(problem.metric, extended)
    assert strata is not None
    extra_weights = added_segments.sum_by_code(strata.codes[row_count:], added_weights, strata.code_count)
    real_influences = [influence[:row_count] for influence in influences]
    real_strata = strata._replace(codes=strata.codes[:row_count])
    covariance = problem.units.estimate_covariance(real_influences, real_strata, extra_weights)
    covariance *= serial_inflation[:, None, None]
    scales = observations.weights * np.sqrt(observations.counts)
    covariance += added_segments.compute_gram_matrices([influence[row_count:] * scales for influence in influences])
    return Estimate(center, covariance, base.degrees_of_freedom)


def _expand_extended_rows(
    problem: GainProblem, extended: Dataset[IntArray], predictions: list[Prediction], added_segments: Segments
) -> tuple[FloatArray, Sequence[FloatArray]]:
    """Return the gains and their influences on `extended`, whose last rows have `added_segments`."""
    segments = problem.dataset.segments
    if segments.count == 1:
        return problem._replace(dataset=extended, predictions=predictions).compute_expansion()[:2]
    order = argsort_codes(np.append(segments.indices, added_segments.indices))
    extended = replace(extended[order], segment_offsets=segments.offsets + added_segments.offsets)
    predictions = [prediction.take(order) for prediction in predictions]
    center, sorted_influences, _ = problem._replace(dataset=extended, predictions=predictions).compute_expansion()
    influences = np.empty((len(sorted_influences), len(order)))
    influences[:, order] = sorted_influences
    return center, list(influences)


def _compute_confident_error_margin(problem: GainProblem, observations: PseudoObservations) -> FloatArray | float:
    """Return a row gain that is possible if two probabilities differ by a large factor, however small they are."""
    confident_error_loss = problem.metric.definition.interval.confident_error_loss
    if not confident_error_loss or problem.reference_values is not None:
        return confident_error_loss
    predictions: list[Any] = observations.get_predictions(problem.predictions)
    model, reference = (prediction.y_pred for prediction in predictions)
    low, high = np.minimum(model, reference), np.maximum(model, reference)
    ratios = np.divide(low, high, out=np.ones_like(low), where=high > 0).min(axis=1)
    min_ratios: FloatArray = observations.segments.min(np.broadcast_to(ratios, len(observations.y_true)))
    return confident_error_loss * (1 - min_ratios) ** 2
