"""Provably optimal labels for confusion-matrix metrics: one constant, or one label per group, fitted jointly."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, LabelPrediction
from evalcli.core.target_type import TargetType
from evalcli.metrics.class_fits import compute_class_weights, compute_sparse_class_weights, fit_most_frequent
from evalcli.metrics.confusion_formulas import get_recall_weight
from evalcli.metrics.confusion_search import search_group_labels
from evalcli.metrics.definition import Metric
from evalcli.solvers.group_labels import argmax_by_row, minimize_disagreement_ratio, select_positive_groups


def fit_positive_label(dataset: Dataset[IntArray], _: Metric) -> FitResult:
    """Return the positive label: the negative one has an F-score of 0."""
    return FitResult(LabelPrediction(np.ones(dataset.group_count, dtype=np.int8)))


def fit_mean_label(dataset: Dataset[IntArray], _: Metric) -> FitResult:
    """Return the label whose code is nearest to each group's mean code. Ties go to the lower one."""
    return FitResult(LabelPrediction(_round_half_down(_compute_mean_codes(dataset))))


def fit_fbeta_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the optimal label of each group for binary F-beta, then the label for other groups.

    A group raises the value F exactly if its positive rate exceeds F / (1 + β²). Other groups are assumed to have the
    overall rate; the overall constant, which is always positive, would cost precision.
    """
    negative, positive = compute_class_weights(dataset, metric).T
    recall_weight, positive_weight = get_recall_weight(metric), positive.sum()
    if not positive_weight:
        return fit_positive_label(dataset, metric)

    def compute_values(false_positives: FloatArray, true_positives: FloatArray) -> FloatArray:
        denominators = recall_weight * positive_weight + (1 - recall_weight) * (false_positives + true_positives)
        values: FloatArray = np.divide(
            true_positives, denominators, out=np.zeros_like(denominators), where=true_positives > 0
        )
        return values

    is_positive = select_positive_groups(negative, positive, compute_values)
    [value] = compute_values(negative[is_positive].sum(keepdims=True), positive[is_positive].sum(keepdims=True))
    is_fallback_positive = is_greater(positive_weight / dataset.group_weights.sum(), (1 - recall_weight) * value)
    return FitResult(LabelPrediction(np.append(is_positive, is_fallback_positive).astype(np.int8)))


def fit_mcc_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the optimal label of each group for binary MCC, or the result of a search for more labels."""
    if metric.space.target_type != TargetType.BINARY:
        return search_group_labels(dataset, metric)
    negative, positive = compute_class_weights(dataset, metric).T / dataset.group_weights.sum()

    def compute_scaled_values(false_positives: FloatArray, true_positives: FloatArray) -> FloatArray:
        predicted = false_positives + true_positives
        deviations = np.sqrt(predicted * (predicted[-1] - predicted))
        covariances = true_positives * false_positives[-1] - false_positives * true_positives[-1]
        values: FloatArray = np.divide(covariances, deviations, out=np.zeros_like(deviations), where=deviations > 0)
        return values

    is_positive = select_positive_groups(negative, positive, compute_scaled_values)
    if not is_positive.any():  # all groups have one rate, so all assignments tie
        return fit_most_frequent(dataset, metric)
    return FitResult(LabelPrediction(is_positive.astype(np.int8)))


def fit_balanced_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the label that has the largest fraction of its total weight in each group, which maximizes mean recall."""
    weights = compute_sparse_class_weights(dataset, metric)
    label_weights = sum_by_group(weights.codes, weights.values, len(metric.space.labels))
    items = argmax_by_row(weights, weights.values / label_weights[weights.codes])
    return FitResult(LabelPrediction(weights.codes[items]))


def fit_kappa_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the optimal label of each group for Cohen's kappa.

    At the disagreement ratio r, a group's best label maximizes its weight minus r × its weight under independence.
    For r ≤ 1 these terms have a non-negative sum over the labels, so a label that occurs in the group is best.
    """
    weights, group_weights = compute_sparse_class_weights(dataset, metric), dataset.group_weights
    frequencies = sum_by_group(weights.codes, weights.values, len(metric.space.labels)) / group_weights.sum()
    independent_weights = weights.repeat_per_item(group_weights) * frequencies[weights.codes]

    def choose_labels(ratio: float) -> tuple[IntArray, float]:
        items = argmax_by_row(weights, weights.values - ratio * independent_weights, group_weights)
        observed, expected = ((group_weights - side[items]).sum() for side in (weights.values, independent_weights))
        return weights.codes[items], observed / expected

    labels = minimize_disagreement_ratio(choose_labels) if np.count_nonzero(frequencies) > 1 else None
    return fit_most_frequent(dataset, metric) if labels is None else FitResult(LabelPrediction(labels))


def fit_quadratic_kappa_groups(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the optimal label of each group for quadratic weighted kappa.

    At the disagreement ratio r, a group's best code is the nearest to mean + (group mean − mean) / (1 − r).
    """
    group_weights, group_means = dataset.group_weights, _compute_mean_codes(dataset)
    mean = float(np.average(group_means, weights=group_weights))
    squared_error = float(dataset.get_row_weights() @ np.square(dataset.y_true - mean))
    deviations, last_code = group_means - mean, len(metric.space.labels) - 1

    def choose_labels(ratio: float) -> tuple[IntArray, float]:
        targets = mean + deviations / (1 - ratio) if ratio < 1 else np.where(deviations > 0, last_code, 0.0)
        labels = _round_half_down(np.clip(targets, 0, last_code))
        expected = squared_error + group_weights @ np.square(labels - mean)
        return labels, float(1 - 2 * (group_weights * deviations) @ (labels - mean) / expected)

    labels = minimize_disagreement_ratio(choose_labels) if squared_error else None
    return fit_mean_label(dataset, metric) if labels is None else FitResult(LabelPrediction(labels))


def _compute_mean_codes(dataset: Dataset[IntArray]) -> FloatArray:
    sums = sum_by_group(dataset.get_group_indices(), dataset.get_row_weights() * dataset.y_true, dataset.group_count)
    return sums / dataset.group_weights


def _round_half_down(values: FloatArray) -> IntArray:
    floors = np.floor(values)
    rounded: IntArray = floors.astype(np.int32) + is_greater(values, floors + 0.5)
    return rounded
