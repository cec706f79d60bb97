"""The best values that a random guess reaches without reading any input.

A guess that draws label k with probability q_k has the expected confusion matrix p qᵀ, for the label frequencies p.
"""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.metrics.class_fits import compute_sparse_class_weights
from evalcli.metrics.definition import Metric


def compute_macro_chance_value(dataset: Dataset[IntArray], metric: Metric) -> FloatArray:
    """Return the mean over folds of 1 / K, for K true labels: the macro F1 and macro precision of q = p."""
    label_counts = _compute_fold_weights(dataset, metric).sizes.reshape(dataset.segments.count, -1)
    return np.where(label_counts.max(axis=1) > 1, (1 / label_counts).mean(axis=1), np.nan)


def compute_weighted_f1_chance_value(dataset: Dataset[IntArray], metric: Metric) -> FloatArray:
    """Return the mean over folds of Σ 2p²q / (p + q) at its maximum, or NaN if that is a constant in every fold."""
    weights = _compute_fold_weights(dataset, metric)
    values, is_constant = np.empty(len(weights)), np.empty(len(weights), bool)
    for fold, fold_weights in enumerate(np.split(weights.values, weights.offsets[1:-1])):
        frequencies = fold_weights / fold_weights.sum()
        rates = solve_weighted_f1_rates(frequencies)
        values[fold] = np.sum(2 * np.square(frequencies) * rates / (frequencies + rates))
        is_constant[fold] = np.count_nonzero(rates) == 1
    shape = dataset.segments.count, -1
    return np.where(is_constant.reshape(shape).all(axis=1), np.nan, values.reshape(shape).mean(axis=1))


def solve_weighted_f1_rates(frequencies: FloatArray) -> FloatArray:
    """Return q = p × max(√(2p / λ) − 1, 0) for the positive `frequencies` p (K,), with λ such that Σ q = 1."""
    descending = np.sort(frequencies)[::-1]
    scales = (1 + np.cumsum(descending)) / np.cumsum(descending**1.5)  # √(2 / λ) if only this prefix is guessed
    scale = scales[np.count_nonzero(scales * np.sqrt(descending) > 1) - 1]
    rates: FloatArray = frequencies * np.maximum(scale * np.sqrt(frequencies) - 1, 0)
    return rates


def _compute_fold_weights(dataset: Dataset[IntArray], metric: Metric) -> RaggedArray:
    """Return the weights of the labels that occur in each non-empty fold or, without folds, in each segment."""
    if dataset.fold_indices is not None:
        grouped = dataset.with_groups(dataset.fold_indices, dataset.fold_count)
    elif dataset.segments.count > 1:
        grouped = dataset.with_groups(dataset.segments.indices, dataset.segments.count)
    else:
        grouped = dataset.ungrouped
    weights = compute_sparse_class_weights(grouped, metric)
    return weights[np.flatnonzero(weights.sizes)]
