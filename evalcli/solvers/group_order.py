"""The order of groups that maximizes the average precision of a binary target.

Each group is one threshold, so the objective is Σ_g positive_g × (precision of the groups up to g). Descending positive
rate is not always optimal: a small group can gain precision ahead of a large one at almost no cost to it. Tying groups
never helps, so only permutations are searched.
"""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import is_greater

_MAX_EXACT_GROUPS = 14
_MAX_SWAP_PASSES = 50


class GroupOrder(NamedTuple):
    """`order` has the groups, best first. `optimality_gap` bounds what another order adds; None if it is optimal."""

    order: IntArray
    average_precision: float
    optimality_gap: float | None


def sum_precisions(positive: FloatArray, total: FloatArray) -> float:
    """Return the average precision of groups in the given order, from their positive and total weights (m,)."""
    return float(positive @ (np.cumsum(positive) / np.cumsum(total)) / positive.sum())


def find_best_group_order(positive: FloatArray, total: FloatArray) -> GroupOrder:
    """Return an order of the groups with the weights `positive` and `total` (m,). Some group must have a positive.

    Groups without a negative come first and those without a positive last. Up to `_MAX_EXACT_GROUPS` others are ordered
    exactly, by dynamic programming over subsets; more are improved by adjacent swaps.
    """
    order: IntArray = np.lexsort((total, -positive / total))
    upper_bound = _integrate_hull_precision(positive[order], total[order])
    start, stop = int(np.count_nonzero(positive >= total)), int(np.count_nonzero(positive))
    is_exact = stop - start <= _MAX_EXACT_GROUPS
    if is_exact:
        mixed = order[start:stop]
        order[start:stop] = mixed[_order_by_subsets(positive[mixed], total[mixed], float(total[order[:start]].sum()))]
    else:
        _swap_adjacent_groups(order[:stop], positive, total)
    value = sum_precisions(positive[order], total[order])
    return GroupOrder(order, value, None if is_exact else max(upper_bound - value, 0.0))


def _order_by_subsets(positive: FloatArray, total: FloatArray, prefix_weight: float) -> list[int]:
    """Return the optimal order of the groups after `prefix_weight` of positive rows."""
    bits = 1 << np.arange(len(positive))
    is_member = (np.arange(2 ** len(positive))[:, None] & bits) > 0
    sizes = is_member.sum(axis=1)
    best_values, last_groups = np.zeros(len(is_member)), np.zeros(len(is_member), dtype=np.int64)
    for size in range(1, len(positive) + 1):
        subsets = np.flatnonzero(sizes == size)
        members = is_member[subsets]
        precision = (prefix_weight + members @ positive) / (prefix_weight + members @ total)
        values = np.where(members, best_values[subsets[:, None] ^ bits] + precision[:, None] * positive, -np.inf)
        best_values[subsets], last_groups[subsets] = values.max(axis=1), values.argmax(axis=1)
    order, subset = [], len(is_member) - 1
    while subset:
        order.append(int(last_groups[subset]))
        subset ^= 1 << order[-1]
    return order[::-1]


def _swap_adjacent_groups(order: IntArray, positive: FloatArray, total: FloatArray) -> None:
    """Improve `order` in place. A swap changes only its own two terms, so each pass makes disjoint swaps at once."""
    for pass_index in range(_MAX_SWAP_PASSES):
        left = np.arange(pass_index % 2, len(order) - 1, 2)
        first, second = order[left], order[left + 1]
        positive_before = np.append(0, np.cumsum(positive[order]))[left]
        total_before = np.append(0, np.cumsum(total[order]))[left]
        end_precision = (positive_before + positive[first] + positive[second]) / (
            total_before + total[first] + total[second]
        )
        current, swapped = (
            positive[early] * (positive_before + positive[early]) / (total_before + total[early])
            + positive[late] * end_precision
            for early, late in ((first, second), (second, first))
        )
        is_improved = is_greater(swapped, current)
        if pass_index and not is_improved.any():
            return
        order[left[is_improved]], order[left[is_improved] + 1] = second[is_improved], first[is_improved]


def _integrate_hull_precision(positive: FloatArray, total: FloatArray) -> float:
    """Return the area under the interpolated precision-recall curve of groups in descending order of rate.

    No order has a greater precision at any recall, so this bounds the average precision.
    """
    rates = positive[1:] / total[1:]
    positive_before, total_before = np.cumsum(positive)[:-1], np.cumsum(total)[:-1]
    areas = rates * (positive[1:] + (positive_before - rates * total_before) * np.log1p(total[1:] / total_before))
    return float((positive[0] ** 2 / total[0] + areas.sum()) / positive.sum())
