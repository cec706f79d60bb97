"""One label per group, chosen jointly for a function of the confusion matrix of all groups.

`weights` is always a RaggedArray with a non-empty row per group: the labels that occur, ascending, and their weights.
"""

from collections.abc import Callable

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, argsort_floats
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argmax_with_tolerance, is_greater
from evalcli.core.ragged import RaggedArray


def argmax_by_row(rows: RaggedArray, item_values: FloatArray, scale: FloatArray | None = None) -> IntArray:
    """Return the index of the first item of each row that ties with its maximum of `item_values`; shape (m,).

    `scale` (m,) is the magnitude that the tolerance is relative to. It defaults to that of the maximum.
    """
    maxima = np.maximum.reduceat(item_values, rows.offsets[:-1])
    thresholds = maxima - RELATIVE_TOLERANCE * (np.abs(maxima) if scale is None else scale)
    tied_items = np.flatnonzero(item_values >= rows.repeat_per_item(thresholds))
    return tied_items[np.searchsorted(tied_items, rows.offsets[:-1])]


def select_positive_groups(
    negative: FloatArray, positive: FloatArray, compute_values: Callable[[FloatArray, FloatArray], FloatArray]
) -> BoolArray:
    """Return the best prefix of the groups in descending order of positive rate, as a mask (group_count,).

    The prefixes are the vertices of the ROC convex hull, so the result is optimal over all subsets for an objective
    that is quasi-convex there and increases with the true positives, such as F-beta and MCC. Ties go to fewer groups.

    Parameters
    ----------
    negative, positive
        The weight of each class in each group, shape (group_count,).
    compute_values
        Maps the false and true positive weights of all prefixes, from the empty to the full one, to their values.
    """
    rates = positive / (negative + positive)
    order = argsort_floats(rates)[::-1]
    descending_rates = rates[order]
    is_vertex = np.concatenate([[True], is_greater(descending_rates[:-1], descending_rates[1:]), [True]])
    false_positives, true_positives = (np.append(0, np.cumsum(side[order]))[is_vertex] for side in (negative, positive))
    prefix_size = np.flatnonzero(is_vertex)[argmax_with_tolerance(compute_values(false_positives, true_positives))]
    is_selected = np.zeros(len(order), dtype=bool)
    is_selected[order[:prefix_size]] = True
    return is_selected


def minimize_disagreement_ratio(choose_labels: Callable[[float], tuple[IntArray, float]]) -> IntArray | None:
    """Return the labels that minimize observed / expected disagreement, or None if none has a ratio below 1.

    Both disagreements are sums over groups, so Dinkelbach's iteration is exact. `choose_labels(ratio)` returns the
    labels that minimize observed − ratio × expected, and their own ratio.
    """
    best_labels, best_ratio = None, 1.0
    while best_ratio > 0:
        labels, ratio = choose_labels(best_ratio)
        if not is_greater(best_ratio, ratio):
            break
        best_labels, best_ratio = labels, ratio
    return best_labels
