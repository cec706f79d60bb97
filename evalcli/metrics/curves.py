"""Classification metrics over all score thresholds: ROC AUC and average precision."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalcli._utils.arrays import (
    FloatArray,
    IntArray,
    mark_run_starts,
    split_indices_by_group,
    sum_by_group,
)
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import DensePrediction, FitResult, PredictionType, ProbabilityPrediction
from evalcli.core.segments import Segments
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.class_fits import compute_class_weights, fit_frequencies
from evalcli.metrics.definition import UNIT_RANGE, Metric, MetricDefinition, Scores
from evalcli.metrics.scorers import NonDecomposableScorer, ScoreWithInfluence
from evalcli.metrics.sparse_auc import compute_sparse_auc
from evalcli.solvers.group_order import find_best_group_order, sum_precisions

_TIE_BREAKING_STEP = 1e-11


def _get_entry_scores(prediction: DensePrediction, label: int) -> FloatArray:
    return prediction.entries if prediction.prediction_type == PredictionType.SCORE else prediction.entries[:, label]


def _rank_scores(scores: FloatArray, segments: Segments) -> tuple[IntArray, Segments]:
    """Return the dense rank of each of `scores` (m,) by segment and then by value, and the segments of the ranks."""
    order = segments.argsort(scores)
    is_new_rank = mark_run_starts(scores.take(order))
    is_new_rank[segments.starts] = True
    sorted_ranks = np.cumsum(is_new_rank) - 1
    ranks = np.empty(len(scores), dtype=np.int64)
    ranks[order] = sorted_ranks
    return ranks, Segments(np.append(sorted_ranks[segments.starts], sorted_ranks[-1] + 1))


def _find_positive_rows(y_true: IntArray, space: TargetSpace) -> dict[int, IntArray]:
    """Return the rows of each label that has a one-vs-rest ROC curve."""
    if space.target_type == TargetType.BINARY:
        return {1: np.flatnonzero(y_true)}
    return {label: rows for label, rows in enumerate(split_indices_by_group(y_true, len(space.labels))) if len(rows)}


def _compute_roc_areas(
    positive: FloatArray, negative: FloatArray, segments: Segments
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return P(positive score > negative score) + ½ P(tie), given each class's weight at each ascending rank.

    Also return DeLong's influence of a positive and of a negative row at each rank. All are 0 without positives.
    """
    expand = segments.expand_to_rows
    positive_weights = segments.sum(positive)
    has_positives = positive_weights > 0
    positive_weights[~has_positives] = np.inf
    positive_totals, negative_totals = expand(positive_weights), expand(segments.sum(negative))
    negative_fraction_below = (segments.cumsum(negative) - negative / 2) / negative_totals
    positive_fraction_above = expand(has_positives) - (segments.cumsum(positive) - positive / 2) / positive_totals
    areas = np.minimum(segments.sum_products(positive, negative_fraction_below) / positive_weights, 1.0)
    positive_influence = (negative_fraction_below - expand(areas)) / positive_totals
    return areas, positive_influence, (positive_fraction_above - expand(areas)) / negative_totals


def _compute_auc(
    dataset: Dataset[IntArray], prediction: DensePrediction | SparseProbabilityPrediction, metric: Metric
) -> ScoreWithInfluence:
    """Return the ROC AUC, or its one-vs-rest macro average. Entries are sorted, not rows, so few groups are fast."""
    y_true, segments = dataset.y_true, dataset.segments
    label_counts = np.count_nonzero(dataset.count_labels(len(metric.space.labels)), axis=1)
    undefined = {"single_true_label": label_counts < 2}
    if prediction.is_constant or label_counts.max() < 2:
        return Scores(np.full(segments.count, 0.5), undefined), lambda: np.zeros(len(dataset))
    if isinstance(prediction, SparseProbabilityPrediction):
        parts = [compute_sparse_auc(dataset[rows], prediction.take(rows)) for rows in segments.iter_rows()]
        scores = Scores(np.array([value for value, _ in parts]), undefined)
        return scores, lambda: np.concatenate([compute_influence() for _, compute_influence in parts])
    prediction, entry_segments = prediction.split_entries(segments)
    entry_indices, weights = prediction.get_entry_indices(len(dataset)), dataset.get_row_weights()
    entry_weights = sum_by_group(entry_indices, weights, len(prediction.entries))
    # Every row gets the influence of a negative through its entry. `row_influence` corrects that for its own label.
    entry_influence, row_influence = np.zeros(len(prediction.entries)), np.zeros(len(dataset))
    area_sums = np.zeros(segments.count)
    for label, rows in _find_positive_rows(y_true, metric.space).items():
        ranks, rank_segments = _rank_scores(_get_entry_scores(prediction, label), entry_segments)
        positive_ranks, rank_count = ranks[entry_indices[rows]], int(rank_segments.offsets[-1])
        positive = sum_by_group(positive_ranks, weights[rows], rank_count)
        negative = np.maximum(sum_by_group(ranks, entry_weights, rank_count) - positive, 0)
        areas, positive_influence, negative_influence = _compute_roc_areas(positive, negative, rank_segments)
        area_sums += areas
        entry_influence += negative_influence[ranks]
        row_influence[rows] = (positive_influence - negative_influence)[positive_ranks]
    area_counts = np.ones_like(label_counts) if metric.space.target_type == TargetType.BINARY else label_counts
    scores = Scores(area_sums / area_counts, undefined)
    return scores, lambda: (row_influence + entry_influence[entry_indices]) / segments.expand_to_rows(area_counts)


def _compute_average_precision(
    dataset: Dataset[IntArray], prediction: DensePrediction, _: Metric
) -> ScoreWithInfluence:
    """Return Σₜ (recallₜ − recallₜ₋₁) × precisionₜ over the distinct scores t in descending order."""
    y_true, weights = dataset.y_true, dataset.get_row_weights()
    prediction, entry_segments = prediction.split_entries(dataset.segments)
    ranks, thresholds = _rank_scores(-_get_entry_scores(prediction, 1), entry_segments)
    threshold_indices, threshold_count = ranks[prediction.get_entry_indices(len(dataset))], int(thresholds.offsets[-1])
    positive = sum_by_group(threshold_indices, weights * y_true, threshold_count)
    predicted_positive = thresholds.cumsum(sum_by_group(threshold_indices, weights, threshold_count))
    predicted_positive[predicted_positive == 0] = 1
    precision = thresholds.cumsum(positive) / predicted_positive
    positive_weights = thresholds.sum(positive)
    values = thresholds.sum_products(positive, precision) / positive_weights

    def sum_lower_thresholds(terms: FloatArray) -> FloatArray:
        return thresholds.cumsum(positive * terms / predicted_positive, reverse=True)

    def compute_influence() -> FloatArray:
        positive_influence = precision - thresholds.expand_to_rows(values) + sum_lower_thresholds(1 - precision)
        negative_influence = -sum_lower_thresholds(precision)
        influence = np.where(y_true, positive_influence[threshold_indices], negative_influence[threshold_indices])
        influence /= dataset.segments.expand_to_rows(positive_weights)
        return influence

    return Scores(values, {"no_positive": positive_weights == 0}), compute_influence


def _fit_precision_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return each group's class frequencies or, if another order is better, the same values in that order."""
    result = fit_frequencies(dataset, metric)
    positive, total = compute_class_weights(dataset, metric)[:, 1], dataset.group_weights
    if not result.is_optimal or not positive.any():
        return result
    assert isinstance(result.prediction, ProbabilityPrediction)
    rates = result.prediction.entries[:, 1]
    distinct_rates, ranks = np.unique(-rates, return_inverse=True)
    value = sum_precisions(*(sum_by_group(ranks, side, len(distinct_rates)) for side in (positive, total)))
    order, best_value, gap = find_best_group_order(positive, total)
    if not is_greater(best_value, value):
        return FitResult(result.prediction, None, gap is None, None if gap is None else gap + best_value - value)
    scores = np.empty(len(order))
    scores[order] = np.sort(rates)[::-1] * (1 - _TIE_BREAKING_STEP) ** np.arange(len(order))
    return FitResult(ProbabilityPrediction(np.column_stack([1 - scores, scores])), None, gap is None, gap)


def _compute_rank_variance(metric: Metric, _: Dataset[IntArray], pair: Sequence[DensePrediction]) -> float:
    """A uniform rank has variance 1/12. In a binary target, each label's rows determine the whole area."""
    varying_count = sum(not prediction.is_constant for prediction in pair)
    return varying_count / 12 * (4 if metric.space.target_type == TargetType.BINARY else 1)


def _compute_chance_precision(fold_sizes: FloatArray) -> FloatArray:
    """Return the expected skill of n rows in random order over tied scores: (½ + ... + 1/n) / (n − 1)."""
    skills: FloatArray = (np.log(fold_sizes + 0.5) + np.euler_gamma - 1) / (fold_sizes - 1)
    return skills


def _has_sparse_folds(_: Metric, dataset: Dataset[IntArray]) -> bool:
    """Return whether the folds have fewer than ten positive rows on average."""
    return dataset.fold_indices is not None and bool(np.count_nonzero(dataset.y_true) < 10 * dataset.fold_count)


_define_curve_metric = partial(
    MetricDefinition,
    prediction_types=(PredictionType.PROBABILITIES, PredictionType.SCORE, PredictionType.SCORES),
    optimum_description="all constants tie; the class frequencies are given",
    fit_constant=fit_frequencies,
    greater_is_better=True,
)

_define_auc = partial(
    _define_curve_metric,
    "auc",
    scorer=NonDecomposableScorer(_compute_auc),
    fit_groups=fit_frequencies,  # by the Neyman-Pearson lemma, for every label at once
    interval=UNIT_RANGE._replace(compute_singleton_variance=_compute_rank_variance),
    is_default=True,
    aliases=("roc_auc", "roc_auc_score", "roc_auc_ovr"),
)

DEFINITIONS = [
    _define_auc("AUC", (TargetType.BINARY,), formula="the area under the ROC curve"),
    _define_auc(
        "Macro AUC",
        (TargetType.NOMINAL, TargetType.ORDINAL),
        formula="the mean one-vs-rest area under the ROC curve of the true labels",
    ),
    _define_curve_metric(
        "average_precision",
        "Average precision",
        (TargetType.BINARY,),
        formula="the area under the precision-recall curve, as a step function",
        scorer=NonDecomposableScorer(_compute_average_precision),
        fit_groups=_fit_precision_groups,
        aliases=("pr_auc", "average_precision_score"),
        interval=UNIT_RANGE._replace(compute_chance_skill=_compute_chance_precision, is_biased=_has_sparse_folds),
    ),
]
