"""Multilabel metrics of a predicted set or of label probabilities."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import (
    FitResult,
    LabelProbabilityPrediction,
    PredictionType,
    RaggedPrediction,
    SetPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import UNIT_RANGE, UNITLESS, Metric, MetricDefinition, Parameter
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.solvers.fbeta_sets import find_best_fbeta_sets
from evalcli.solvers.frequent_sets import find_most_frequent_sets
from evalcli.solvers.label_totals import sort_by_descending_value, sum_by_group_and_label


class _SetSizes(NamedTuple):
    """|y ∩ ŷ|, |y| and |ŷ| of each row, each with shape (n,)."""

    intersection: IntArray
    true: IntArray
    predicted: IntArray


def _create_scorer(formula: Callable[[_SetSizes, Metric], Array], skips_empty_rows: bool = False) -> PointwiseScorer:
    """Return a scorer for the mean of `formula`."""

    def compute_row_values(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> Array:
        is_hit = prediction.look_up_items(y_true, np.ones(prediction.entries.item_count, dtype=bool), False)
        predicted_sizes = np.broadcast_to(prediction.expand_to_rows(prediction.entries.sizes), len(y_true))
        return formula(_SetSizes(y_true.sum_by_row(is_hit), y_true.sizes, predicted_sizes), metric)

    return PointwiseScorer(compute_row_values, skips_empty_rows=skips_empty_rows)


def _divide_or_default(numerators: Array, denominators: Array, default: Array | float = 1.0) -> FloatArray:
    quotients = np.full(len(numerators), default, dtype=np.float64)
    return np.divide(numerators, denominators, out=quotients, where=denominators > 0)


def _compute_fbeta(sizes: _SetSizes, metric: Metric) -> FloatArray:
    """Return (1 + β²)|y ∩ ŷ| / (β²|y| + |ŷ|), or 1 if both sets are empty."""
    beta_squared = (metric.parameter or 1) ** 2
    return _divide_or_default((1 + beta_squared) * sizes.intersection, beta_squared * sizes.true + sizes.predicted)


def _compute_hamming(sizes: _SetSizes, metric: Metric) -> FloatArray:
    """Return |y △ ŷ| / label_count."""
    return (sizes.true + sizes.predicted - 2 * sizes.intersection) / max(len(metric.space.labels), 1)


def _mark_mismatches(sizes: _SetSizes, metric: Metric) -> BoolArray:
    """Return y ≠ ŷ."""
    is_mismatch: BoolArray = sizes.true + sizes.predicted != 2 * sizes.intersection
    return is_mismatch


def _compute_precision(sizes: _SetSizes, metric: Metric) -> FloatArray:
    """Return |y ∩ ŷ| / |ŷ|. An empty ŷ gives 1 if y is empty, otherwise 0."""
    return _divide_or_default(sizes.intersection, sizes.predicted, sizes.true == 0)


def _compute_recall(sizes: _SetSizes, metric: Metric) -> FloatArray:
    """Return |y ∩ ŷ| / |y|."""
    return _divide_or_default(sizes.intersection, sizes.true)


def _compute_jaccard(sizes: _SetSizes, metric: Metric) -> FloatArray:
    """Return |y ∩ ŷ| / |y ∪ ŷ|, or 1 if both sets are empty."""
    return _divide_or_default(sizes.intersection, sizes.true + sizes.predicted - sizes.intersection)


def _compute_nll(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return −Σ log p over the true labels − Σ log(1 − p) over the others, shape (n,).

    This is the loss of the empty set plus a correction per true label, so the time does not depend on the number of
    unlisted labels. Labels with p = 1 are counted separately, to avoid ∞ − ∞.
    """
    entries = prediction.entries
    is_certain = entries.values == 1
    absent_losses = -np.log1p(-np.where(is_certain, 0, entries.values))
    unlisted_absent_losses = -np.log1p(-entries.fill_values)
    unlisted_counts = len(metric.space.labels) - entries.sizes
    empty_set_losses = entries.sum_by_row(absent_losses) + unlisted_counts * unlisted_absent_losses

    corrections = prediction.look_up_items(y_true, -np.log(entries.values) - absent_losses, np.nan)
    is_unlisted = np.isnan(corrections)
    if is_unlisted.any():
        unlisted_corrections = -np.log(entries.fill_values) - unlisted_absent_losses
        row_corrections = unlisted_corrections[prediction.get_entry_indices(len(y_true))]
        corrections[is_unlisted] = y_true.repeat_per_item(row_corrections)[is_unlisted]
    losses: FloatArray = np.maximum(prediction.expand_to_rows(empty_set_losses) + y_true.sum_by_row(corrections), 0)
    if is_certain.any():
        certain_hit_counts = y_true.sum_by_row(prediction.look_up_items(y_true, is_certain, False))
        losses[certain_hit_counts < prediction.expand_to_rows(entries.sum_by_row(is_certain))] = np.inf
    return losses


def _fit_fbeta(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    return FitResult(SetPrediction(find_best_fbeta_sets(dataset, len(metric.space.labels), metric.parameter or 1)))


def _fit_most_frequent(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    return FitResult(SetPrediction(find_most_frequent_sets(dataset)))


def _fit_majority(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    """Return the labels that have more than half of their group's weight."""
    totals = sum_by_group_and_label(dataset, dataset.sample_weight, len(metric.space.labels))
    is_majority = is_greater(totals.values, totals.repeat_per_item(dataset.group_weights) / 2)
    return FitResult(SetPrediction(totals.drop_values().filter_items(is_majority)))


def _fit_frequencies(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    """Return p = (label weight + smoothing) / (group weight + 2 × smoothing)."""
    smoothing = metric.space.smoothing
    totals = sum_by_group_and_label(dataset, dataset.sample_weight, len(metric.space.labels))
    group_weights = dataset.group_weights + 2 * smoothing
    numerators, denominators = totals.values + smoothing, totals.repeat_per_item(group_weights)
    probabilities = np.where(is_greater(denominators, numerators), numerators / denominators, 1)
    entries = sort_by_descending_value(totals.with_values(probabilities, smoothing / group_weights))
    return FitResult(LabelProbabilityPrediction(entries), is_optimal=not smoothing)


_define_loss = partial(
    MetricDefinition, target_types=(TargetType.SET,), prediction_types=(PredictionType.SET,), interval=UNITLESS
)
_define_score = partial(_define_loss, greater_is_better=True, interval=UNIT_RANGE)

DEFINITIONS = [
    _define_score(
        "f1",
        "F1",
        formula="mean of 2|y ∩ ŷ| / (|y| + |ŷ|)",
        optimum_description="of the empty set and, for each size k, the top k labels by Σ 1/(|y| + k), the best",
        scorer=_create_scorer(_compute_fbeta),
        fit_constant=_fit_fbeta,
        is_default=True,
        shows_complement=True,
    ),
    _define_score(
        "fbeta",
        "Fβ",
        formula="mean of (1 + β²)|y ∩ ŷ| / (β²|y| + |ŷ|)",
        optimum_description="as for f1, by Σ 1/(β²|y| + k)",
        scorer=_create_scorer(_compute_fbeta),
        fit_constant=_fit_fbeta,
        parameter=Parameter("β", "from 0.001 to 1000", lambda beta: 1e-3 <= beta <= 1e3, example=2),
    ),
    _define_loss(
        "hamming",
        "Hamming",
        formula="the fraction of all labels that are false positives or false negatives",
        optimum_description="the labels that are in over half of the rows",
        scorer=_create_scorer(_compute_hamming),
        fit_constant=_fit_majority,
    ),
    _define_loss(
        "mr",
        "MR",
        formula="the fraction of rows whose set is not an exact match",
        optimum_description="the most frequent set",
        scorer=_create_scorer(_mark_mismatches),
        fit_constant=_fit_most_frequent,
        caption="most frequent",
        interval=UNIT_RANGE,
        aliases=("zero_one", "0/1"),
    ),
    _define_loss(
        "nll",
        "NLL",
        formula="mean of −log p(y), the labels being independent",
        optimum_description="the label frequencies",
        prediction_types=(PredictionType.LABEL_PROBABILITIES,),
        scorer=PointwiseScorer(_compute_nll),
        fit_constant=_fit_frequencies,
        aliases=("log_loss",),
    ),
    _define_score(
        "precision",
        "Precision",
        formula="mean of |y ∩ ŷ| / |ŷ|",
        optimum_description="it ignores the true labels that are missed",
        scorer=_create_scorer(_compute_precision),
        is_default=True,
        alternative_loss="f1",
    ),
    _define_score(
        "recall",
        "Recall",
        formula="mean of |y ∩ ŷ| / |y|",
        optimum_description="predicting every label is perfect",
        scorer=_create_scorer(_compute_recall, skips_empty_rows=True),
        is_default=True,
        alternative_loss="f1",
    ),
    _define_score(
        "jaccard",
        "Jaccard",
        formula="mean of |y ∩ ŷ| / |y ∪ ŷ|",
        optimum_description="no efficient algorithm for its optimal set is known",
        scorer=_create_scorer(_compute_jaccard),
        alternative_loss="f1",
    ),
]
