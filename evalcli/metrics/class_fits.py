"""Class weights, and the optimal constants that several classification metrics share."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli._utils.errors import InputError
from evalcli._utils.limits import MAX_GROUP_CELLS
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argmax_with_tolerance, merge_near_ties
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import sum_by_key
from evalcli.core.predictions import FitResult, LabelPrediction, OrderPrediction, ProbabilityPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.metrics.definition import Metric
from evalcli.solvers.group_labels import argmax_by_row
from evalcli.solvers.label_totals import select_top_labels

MAX_DENSE_LABELS = 100  # with more labels, the probabilities of groups are sparse


def compute_class_weights(dataset: Dataset[IntArray], metric: Metric) -> FloatArray:
    """Return the total weight of each label in each group, shape (group_count, label_count)."""
    group_count, label_count = dataset.group_count, len(metric.space.labels)
    if group_count * label_count > MAX_GROUP_CELLS:
        raise InputError(
            "",
            f"{metric.key} for {group_count:,} groups and {label_count:,} labels "
            f"needs more than {MAX_GROUP_CELLS:,} numbers",
            "Use fewer columns in by, raise min_group_rows, or use the loss mr.",
        )
    cell_indices = _get_cell_indices(dataset, label_count)
    return sum_by_group(cell_indices, dataset.sample_weight, group_count * label_count).reshape(-1, label_count)


def compute_sparse_class_weights(dataset: Dataset[IntArray], metric: Metric) -> RaggedArray:
    """Return the labels that occur in each group, in ascending order, with their total weights as values."""
    label_count = len(metric.space.labels)

    def sum_cells() -> RaggedArray:
        cell_indices = _get_cell_indices(dataset, label_count)
        cells, weights = sum_by_key(cell_indices, dataset.sample_weight, dataset.group_count * label_count)
        groups, labels = np.divmod(cells, label_count)
        return RaggedArray.from_sizes(np.bincount(groups, minlength=dataset.group_count), labels, weights)

    return dataset.get_cached(("class_weights", label_count), sum_cells)


def fit_top_labels(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the k labels of greatest weight in each group, in descending order of weight."""
    sets = Dataset(RaggedArray.from_singletons(dataset.y_true), None, dataset.group_indices, dataset.group_count)
    labels = select_top_labels(sets, dataset.get_row_weights(), len(metric.space.labels), metric.k or 1)
    return FitResult(OrderPrediction(labels))


def fit_most_frequent(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the label of greatest weight in each group. Ties go to the lowest code."""
    if dataset.group_indices is None:
        return FitResult(LabelPrediction(argmax_with_tolerance(compute_class_weights(dataset, metric))))
    weights = compute_sparse_class_weights(dataset, metric)
    return FitResult(LabelPrediction(weights.codes[argmax_by_row(weights, weights.values)]))


def fit_frequencies(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return (label weight + smoothing) / (group weight + label_count × smoothing) for each group and label."""
    label_count, smoothing = len(metric.space.labels), metric.space.smoothing
    if dataset.group_indices is not None and label_count > MAX_DENSE_LABELS:
        weights = compute_sparse_class_weights(dataset, metric)
        totals = weights.sum_by_row(weights.values) + label_count * smoothing
        frequencies = np.append((weights.values + smoothing) / weights.repeat_per_item(totals), smoothing / totals)
        _merge_rounded_frequencies(frequencies, weights.values)
        entries = weights.with_values(frequencies[: weights.item_count], frequencies[weights.item_count :])
        return FitResult(SparseProbabilityPrediction(entries, label_count=label_count), is_optimal=not smoothing)
    class_weights = compute_class_weights(dataset, metric)
    frequencies = class_weights + smoothing
    frequencies /= frequencies.sum(axis=1, keepdims=True)
    if dataset.sample_weight is not None:
        _merge_rounded_frequencies(frequencies, class_weights)
    return FitResult(ProbabilityPrediction(frequencies), is_optimal=not smoothing)


def _get_cell_indices(dataset: Dataset[IntArray], label_count: int) -> IntArray:
    if dataset.group_indices is None:
        return dataset.y_true
    return dataset.group_indices * np.int64(label_count) + dataset.y_true


def _merge_rounded_frequencies(frequencies: FloatArray, class_weights: FloatArray) -> None:
    """Equalize tied `frequencies` in place, unless `class_weights` are exact: rounding must not order groups."""
    if class_weights.max() >= 1 / RELATIVE_TOLERANCE or (class_weights != np.rint(class_weights)).any():
        is_positive = frequencies > 0
        frequencies[is_positive] = merge_near_ties(frequencies[is_positive])
