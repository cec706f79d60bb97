"""Classification metrics that are a weighted mean over rows, and the calibration error."""

from functools import partial

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, IntArray
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import BinaryScorePrediction, DensePrediction, FitResult, OrderPrediction, PredictionType
from evalcli.core.ragged import RaggedArray
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics import costs
from evalcli.metrics.class_decisions import (
    CompleteOrderPrediction,
    choose_median,
    choose_most_probable,
    sort_by_probability,
)
from evalcli.metrics.class_fits import (
    compute_class_weights,
    compute_sparse_class_weights,
    fit_frequencies,
    fit_most_frequent,
    fit_top_labels,
)
from evalcli.metrics.definition import (
    CUTOFF_PARAMETER,
    UNIT_RANGE,
    UNITLESS,
    IntervalCorrection,
    Metric,
    MetricDefinition,
)
from evalcli.metrics.probability_scores import compute_brier, compute_ece, compute_nll, compute_rps
from evalcli.metrics.retrieval import count_top_k_hits
from evalcli.metrics.scorers import NonDecomposableScorer, PointwiseScorer


def _fit_median_label(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the lower median label of each group."""
    weights = SparseProbabilityPrediction(
        compute_sparse_class_weights(dataset, metric), label_count=len(metric.space.labels)
    )
    return FitResult(choose_median(weights, metric))


def _compute_ordinal_distance(y_true: IntArray, prediction: DensePrediction, metric: Metric) -> Array:
    """Return |y_true − y_pred| in label codes, shape (n,). An extra action counts as the most distant label."""
    y_pred, last_code = prediction.y_pred, len(metric.space.labels) - 1
    return np.where(y_pred > last_code, np.maximum(y_true, last_code - y_true), np.abs(y_true - y_pred))


def _compute_top_k_hits(y_true: IntArray, prediction: OrderPrediction, metric: Metric) -> FloatArray:
    """Return the probability, over the orders of tied labels, that y_true is among the first k; shape (n,)."""
    hits = count_top_k_hits(RaggedArray.from_singletons(y_true), prediction, metric)
    if not isinstance(prediction, CompleteOrderPrediction):
        return hits
    entries, entry_indices = prediction.entries, prediction.get_entry_indices(len(y_true))
    is_listed = entries.look_up_values(np.ones(entries.item_count, bool), False, entry_indices, y_true)
    unlisted_counts = np.maximum(len(metric.space.labels) - entries.sizes, 1)
    unlisted_hits = np.clip((metric.parameter - entries.sizes) / unlisted_counts, 0, 1)
    return np.where(is_listed, hits, unlisted_hits[entry_indices])


def _compute_hinge(y_true: IntArray, prediction: DensePrediction, _: Metric) -> FloatArray:
    """Return max(1 − y × score, 0) with y = ±1, shape (n,)."""
    return np.maximum(1 - (2 * y_true - 1) * prediction.y_pred, 0)


def _fit_hinge(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the sign of each group's majority. On a tie, all of [−1, 1] is optimal."""
    negative, positive = compute_class_weights(dataset, metric).T
    low = np.where(is_greater(positive, negative), 1.0, -1.0)
    high = np.where(is_greater(negative, positive), -1.0, 1.0)
    return FitResult(BinaryScorePrediction((low + high) / 2), np.column_stack([low, high]))


def _fit_squared_hinge(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return 2p − 1 for each group's positive rate p."""
    negative, positive = compute_class_weights(dataset, metric).T
    has_majority = is_greater(positive, negative) | is_greater(negative, positive)
    return FitResult(BinaryScorePrediction(np.where(has_majority, (positive - negative) / (positive + negative), 0)))


_define_label_metric = partial(
    MetricDefinition, target_types=CLASSIFICATION_TYPES, prediction_types=(PredictionType.LABEL,), interval=UNIT_RANGE
)
_define_majority_metric = partial(
    _define_label_metric,
    optimum_description="the most frequent label",
    fit_constant=fit_most_frequent,
    caption="most frequent",
    make_decision=choose_most_probable,
)
_define_probability_metric = partial(
    MetricDefinition,
    target_types=CLASSIFICATION_TYPES,
    prediction_types=(PredictionType.PROBABILITIES,),
    optimum_description="the class frequencies",
    fit_constant=fit_frequencies,
    functional="mean",
)
_define_score_metric = partial(
    MetricDefinition, target_types=(TargetType.BINARY,), prediction_types=(PredictionType.SCORE,), interval=UNITLESS
)

DEFINITIONS = [
    _define_majority_metric(
        "mr",
        "MR",
        formula="misclassification rate: the fraction of rows with a wrong label",
        scorer=PointwiseScorer(lambda y_true, prediction, _: y_true != prediction.y_pred),
        is_default=True,
        aliases=("zero_one", "0/1", "zero_one_loss"),
    ),
    _define_majority_metric(
        "accuracy",
        "Accuracy",
        formula="the fraction of rows with the correct label",
        scorer=PointwiseScorer(lambda y_true, prediction, _: y_true == prediction.y_pred),
        greater_is_better=True,
        aliases=("accuracy_score",),
    ),
    _define_label_metric(
        "accuracy",
        "Accuracy",
        formula="the fraction of rows whose label is among the k predicted first",
        optimum_description="the k most frequent labels",
        prediction_types=(PredictionType.ORDER,),
        scorer=PointwiseScorer(_compute_top_k_hits),
        fit_constant=fit_top_labels,
        make_decision=sort_by_probability,
        aliases=("top_k_accuracy", "top_k_accuracy_score"),
        greater_is_better=True,
        parameter=CUTOFF_PARAMETER._replace(example=3),
    ),
    _define_label_metric(
        "cost",
        "Cost",
        formula="mean of the cost_matrix entry for the true label and the action",
        optimum_description="the action of minimum expected cost",
        scorer=PointwiseScorer(
            costs.compute_costs, row_array_names=lambda metric: costs.get_cost_table(metric).column_names
        ),
        fit_constant=costs.fit_min_cost_action,
        caption="least cost",
        compute_perfect_values=costs.compute_min_costs,
        is_default=True,
        required_key="cost_matrix",
        interval=IntervalCorrection(prepare_pseudo_observations=costs.prepare_pseudo_observations),
        make_decision=costs.choose_entry_actions,
    ),
    _define_label_metric(
        "mae",
        "MAE",
        target_types=(TargetType.ORDINAL,),
        formula="mean of |y − ŷ|, in positions of labels",
        optimum_description="the median label",
        scorer=PointwiseScorer(_compute_ordinal_distance),
        fit_constant=_fit_median_label,
        caption="median",
        is_default=True,
        aliases=("absolute", "mean_absolute_error"),
        make_decision=choose_median,
        interval=UNITLESS,
    ),
    _define_probability_metric(
        "nll",
        "NLL",
        formula="mean of −log p(y), never clipped",
        scorer=PointwiseScorer(compute_nll),
        is_default=True,
        aliases=("log_loss",),
        interval=UNITLESS._replace(confident_error_loss=3.0, is_log_loss=True),
    ),
    _define_probability_metric(
        "brier",
        "Brier",
        formula="mean of (y − p)² for the positive label, or else summed over all labels",
        scorer=PointwiseScorer(compute_brier),
        aliases=("squared", "brier_score", "brier_score_loss"),
        interval=UNITLESS._replace(confident_error_loss=0.9),
    ),
    _define_probability_metric(
        "rps",
        "RPS",
        target_types=(TargetType.ORDINAL,),
        formula="ranked probability score: mean of Σₖ (P(label ≤ k) − [y ≤ k])²",
        scorer=PointwiseScorer(compute_rps),
        aliases=("ranked_probability_score",),
        interval=UNITLESS._replace(confident_error_loss=0.9),
    ),
    MetricDefinition(
        "ece",
        "ECE",
        CLASSIFICATION_TYPES,
        formula="expected calibration error of the positive or the most probable label, in ten equal-width bins",
        optimum_description="the class frequencies are already perfect",
        prediction_types=(PredictionType.PROBABILITIES,),
        scorer=NonDecomposableScorer(compute_ece),
        aliases=("expected_calibration_error",),
        alternative_loss="brier",
        interval=UNIT_RANGE,
    ),
    _define_score_metric(
        "hinge",
        "Hinge",
        formula="mean of max(1 − ys, 0), for a score s and y = ±1",
        optimum_description="the sign of the majority; 0 on a tie",
        scorer=PointwiseScorer(_compute_hinge),
        fit_constant=_fit_hinge,
        aliases=("hinge_loss",),
    ),
    _define_score_metric(
        "squared_hinge",
        "Hinge²",
        formula="mean of max(1 − ys, 0)²",
        optimum_description="2p − 1, for the fraction p of positive rows",
        scorer=PointwiseScorer(
            lambda y_true, prediction, metric: np.square(_compute_hinge(y_true, prediction, metric))
        ),
        fit_constant=_fit_squared_hinge,
    ),
]
