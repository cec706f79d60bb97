"""The one-vs-rest macro ROC AUC of sparse probabilities, for all labels at once."""

from collections.abc import Callable

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction


def compute_sparse_auc(
    dataset: Dataset[IntArray], prediction: SparseProbabilityPrediction
) -> tuple[float, Callable[[], FloatArray]]:
    """Return the mean area over two or more true labels, and a function of its influences, in O((n + items) log n).

    A sum over all entries is taken as if each gave every label its fill value, then corrected for the listed items.
    """
    y_true, weights, entries = dataset.y_true.astype(np.int64), dataset.get_row_weights(), prediction.entries
    entry_indices, item_entries = prediction.get_entry_indices(len(dataset)), entries.get_row_indices()
    scores = np.unique(np.append(entries.values, entries.fill_values))
    row_ranks = np.searchsorted(scores, prediction.look_up_probabilities(y_true))
    fill_ranks = np.searchsorted(scores, entries.fill_values)
    # Keys order scores within a label. The keys of each item are those of its value and of its entry's fill value.
    label_starts = entries.codes.astype(np.int64) * len(scores)
    row_keys = y_true * len(scores) + row_ranks
    value_keys = label_starts + np.searchsorted(scores, entries.values)
    fill_keys = label_starts + fill_ranks[item_entries]

    entry_weights = sum_by_group(entry_indices, weights, len(entries))
    item_weights = entry_weights[item_entries]
    positive = sum_by_group(y_true, weights, prediction.label_count)
    negative = positive.sum() - positive
    all_below = _sum_below(fill_ranks, entry_weights, row_ranks)
    all_below += _sum_below(np.append(value_keys, fill_keys), np.append(item_weights, -item_weights), row_keys)
    positive_below = _sum_below(row_keys, weights, row_keys) - (np.cumsum(positive) - positive)[y_true]
    row_areas = (all_below - positive_below) / negative[y_true]
    row_fractions = weights / positive[y_true]
    areas = sum_by_group(y_true, row_fractions * row_areas, prediction.label_count)
    label_count = np.count_nonzero(positive)

    def compute_influence() -> FloatArray:
        pair_weights = row_fractions / negative[y_true]
        item_terms = _sum_below(row_keys, pair_weights, fill_keys) - _sum_below(row_keys, pair_weights, value_keys)
        entry_terms = pair_weights.sum() - _sum_below(row_ranks, pair_weights, fill_ranks) - (areas / negative).sum()
        entry_terms += entries.sum_by_row(item_terms)
        # The entry's term treats a row as a negative of every label, including its own.
        true_label_terms = (1 - positive_below / positive[y_true] - areas[y_true]) / negative[y_true]
        positive_terms = (row_areas - areas[y_true]) / positive[y_true]
        influence: FloatArray = (positive_terms + entry_terms[entry_indices] - true_label_terms) / label_count
        return influence

    return float(np.clip(areas.sum() / label_count, 0, 1)), compute_influence


def _sum_below(keys: IntArray, weights: FloatArray, queries: IntArray) -> FloatArray:
    """Return, for each of `queries`, the sum of `weights` at smaller `keys` plus half of that at equal ones."""
    distinct_keys, key_indices = np.unique(keys, return_inverse=True)
    cumulative = np.append(0, np.cumsum(sum_by_group(key_indices, weights, len(distinct_keys))))
    below, up_to = np.searchsorted(distinct_keys, queries), np.searchsorted(distinct_keys, queries, side="right")
    sums: FloatArray = (cumulative[below] + cumulative[up_to]) / 2
    return sums
