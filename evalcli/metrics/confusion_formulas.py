"""Metric values and their gradients as functions of `ConfusionTotals`, for any number of leading axes."""

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli.metrics.confusion_scorer import ConfusionScores, ConfusionTotals
from evalcli.metrics.definition import Metric

_F1_RECALL_WEIGHT = 0.5


def get_recall_weight(metric: Metric) -> float:
    """Return β² / (1 + β²) for the parameter β of `metric`, which defaults to 1."""
    beta = metric.parameter or 1.0
    return beta**2 / (1 + beta**2)


def _sum_labels(values: FloatArray) -> FloatArray:
    """Sum over the last axis, which is kept."""
    sums: FloatArray = values.sum(axis=-1, keepdims=True)
    return sums


def _average_label_scores(totals: ConfusionTotals, recall_weight: float, label_weights: FloatArray) -> ConfusionScores:
    """Return the weighted mean over labels of correct / (recall_weight × true + (1 − recall_weight) × predicted).

    Parameters
    ----------
    recall_weight
        0 for precision, ½ for F1 and 1 for recall. A label whose denominator is 0 scores 0.
    label_weights
        Shape (..., action_count), with a positive sum. The gradient treats them as constants.
    """
    denominators = recall_weight * totals.true + (1 - recall_weight) * totals.predicted
    denominators[denominators == 0] = np.inf
    scores = totals.correct / denominators
    total_weights = _sum_labels(label_weights)
    correct_gradient = label_weights / total_weights / denominators
    denominator_gradient = -scores * correct_gradient
    gradient = ConfusionTotals(
        correct_gradient, recall_weight * denominator_gradient, (1 - recall_weight) * denominator_gradient
    )
    return ConfusionScores((scores * label_weights).sum(axis=-1) / total_weights[..., 0], gradient)


def _score_positive_label(totals: ConfusionTotals, recall_weight: float, undefined_reason: str) -> ConfusionScores:
    is_undefined = recall_weight * totals.true[..., 1] + (1 - recall_weight) * totals.predicted[..., 1] == 0
    is_positive: BoolArray = np.arange(totals.true.shape[-1]) == 1
    scores = _average_label_scores(totals, recall_weight, is_positive.astype(np.float64))
    return scores._replace(undefined={undefined_reason: is_undefined})


def _compute_macro_average(totals: ConfusionTotals, recall_weight: float, metric: Metric) -> ConfusionScores:
    """Return the mean over the labels that are true or predicted in some row. Extra actions are not labels."""
    label_weights = (totals.true + totals.predicted > 0).astype(np.float64)
    label_weights[..., len(metric.space.labels) :] = 0
    return _average_label_scores(totals, recall_weight, label_weights)


def compute_binary_fbeta(totals: ConfusionTotals, metric: Metric) -> ConfusionScores:
    """Return (1 + β²) TP / ((1 + β²) TP + β² FN + FP)."""
    return _score_positive_label(totals, get_recall_weight(metric), "no_positive_or_predicted")


def compute_binary_precision(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return TP / (TP + FP)."""
    return _score_positive_label(totals, 0, "no_predicted_positive")


def compute_binary_recall(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return TP / (TP + FN)."""
    return _score_positive_label(totals, 1, "no_positive")


def compute_macro_f1(totals: ConfusionTotals, metric: Metric) -> ConfusionScores:
    """Return the macro average of 2 × correct / (true + predicted)."""
    return _compute_macro_average(totals, _F1_RECALL_WEIGHT, metric)


def compute_macro_precision(totals: ConfusionTotals, metric: Metric) -> ConfusionScores:
    """Return the macro average of correct / predicted."""
    return _compute_macro_average(totals, 0, metric)


def compute_macro_recall(totals: ConfusionTotals, metric: Metric) -> ConfusionScores:
    """Return the macro average of correct / true."""
    return _compute_macro_average(totals, 1, metric)


def compute_balanced_accuracy(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return the mean of correct / true over the true labels."""
    return _average_label_scores(totals, 1, (totals.true > 0).astype(np.float64))


def compute_weighted_f1(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return Σ true × F1 / Σ true over the labels."""
    values, gradient, _undefined = _average_label_scores(totals, _F1_RECALL_WEIGHT, totals.true)
    label_scores = 2 * totals.correct / np.where(totals.true > 0, totals.true + totals.predicted, 1)
    weight_gradient = (label_scores - values[..., None]) / _sum_labels(totals.true)
    return ConfusionScores(values, gradient._replace(true=gradient.true + weight_gradient))


def _clear_constant_scores(totals: ConfusionTotals, values: FloatArray, gradient: ConfusionTotals) -> ConfusionScores:
    """Return `values` (..., 1) and `gradient`, with exactly 0 where y or ŷ is constant."""
    label_counts = np.minimum(np.count_nonzero(totals.true, axis=-1), np.count_nonzero(totals.predicted, axis=-1))
    is_constant = (label_counts < 2)[..., None]
    gradients = (np.broadcast_to(np.where(is_constant, 0.0, part), totals.true.shape) for part in gradient)
    return ConfusionScores(np.where(is_constant, 0.0, values)[..., 0], ConfusionTotals(*gradients))


@np.errstate(divide="ignore", invalid="ignore")
def compute_mcc(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return (Σ c − t·p) / √((1 − t·t)(1 − p·p)) for the normalized totals c, t and p; 0 if t or p is one-hot."""
    total_weight = _sum_labels(totals.true)
    correct, true, predicted = (total / total_weight for total in totals)
    true_variance, predicted_variance = _sum_labels(true * (1 - true)), _sum_labels(predicted * (1 - predicted))
    scale = np.sqrt(true_variance * predicted_variance)
    accuracy = _sum_labels(correct)
    values = (accuracy - _sum_labels(true * predicted)) / scale
    true_gradient = (accuracy - predicted) / scale - values * ((1 - true) / true_variance + 1 / predicted_variance)
    predicted_gradient = values * predicted / predicted_variance - true / scale
    gradient = ConfusionTotals(*(part / total_weight for part in (1 / scale, true_gradient, predicted_gradient)))
    return _clear_constant_scores(totals, values, gradient)


def compute_kappa(totals: ConfusionTotals, _: Metric) -> ConfusionScores:
    """Return Cohen's kappa, where a row's disagreement is [y ≠ ŷ]."""
    total_weight = _sum_labels(totals.true)
    true_fractions, predicted_fractions = totals.true / total_weight, totals.predicted / total_weight
    return _compute_weighted_kappa(totals, 1.0, 1 - predicted_fractions, 1 - true_fractions)


def compute_negative_squared_distance(y_true: IntArray, y_pred: IntArray) -> FloatArray:
    """Return −(y_true − y_pred)² in label codes: the agreement of `compute_quadratic_kappa`."""
    agreement: FloatArray = -np.square(np.subtract(y_true, y_pred, dtype=np.float64))
    return agreement


def compute_quadratic_kappa(totals: ConfusionTotals, metric: Metric) -> ConfusionScores:
    """Return Cohen's kappa, where a row's disagreement is (y − ŷ)² in label codes."""
    codes = np.arange(totals.true.shape[-1])

    def compute_mean_squared_distances(weights: FloatArray) -> FloatArray:
        total_weight = _sum_labels(weights)
        squared_distances: FloatArray = np.square(codes - _sum_labels(codes * weights) / total_weight)
        return squared_distances + _sum_labels(squared_distances * weights) / total_weight

    scores = _compute_weighted_kappa(
        totals, 0.0, compute_mean_squared_distances(totals.predicted), compute_mean_squared_distances(totals.true)
    )
    has_unordered_action = np.count_nonzero(totals.predicted[..., len(metric.space.labels) :], axis=-1) > 0
    return scores._replace(undefined={"unordered_action": has_unordered_action, **scores.undefined})


@np.errstate(divide="ignore", invalid="ignore")
def _compute_weighted_kappa(
    totals: ConfusionTotals, max_agreement: float, true_distances: FloatArray, predicted_distances: FloatArray
) -> ConfusionScores:
    """Return 1 − observed / expected disagreement; exactly 0 if y or ŷ is constant.

    Parameters
    ----------
    max_agreement
        The agreement of a row without disagreement.
    true_distances, predicted_distances
        The mean disagreement of each true label with all predictions, and of each prediction with all true labels.
    """
    expected = _sum_labels(totals.true * true_distances)
    ratio = _sum_labels(max_agreement * totals.true - totals.correct) / expected
    true_gradient = (ratio * true_distances - max_agreement) / expected - ratio / _sum_labels(totals.true)
    gradient = ConfusionTotals(1 / expected, true_gradient, ratio * predicted_distances / expected)
    has_single_label = np.count_nonzero(totals.true + totals.predicted, axis=-1) < 2
    return _clear_constant_scores(totals, 1 - ratio, gradient)._replace(undefined={"single_label": has_single_label})
