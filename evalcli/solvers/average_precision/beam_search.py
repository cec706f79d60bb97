"""Breadth-first branch and bound for mean average precision, on the `pair_weights` (m, m) of `solver`.

The objective is a positive combination of the undiscounted gains of the order's prefixes. The gain of a prefix of j
labels is at most that of the best j labels if each had half the weight of its j − 1 heaviest pairs.
"""

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli._utils.tolerance import argmax_with_tolerance, argsort_descending_with_tolerance, is_greater
from evalcli.solvers.average_precision.local_search import compute_discounts, compute_objective, run_local_search
from evalcli.solvers.ordering import Ordering, SearchBudget

# The mean number of children per prefix that are checked for duplicate label sets.
_CHILDREN_PER_PREFIX = 4


def run_beam_search(pair_weights: FloatArray, order: IntArray, budget: SearchBudget) -> Ordering:
    """Extend every prefix that could match the incumbent `order`. Prefixes that exceed the budget set the bound."""
    label_count, depth = len(pair_weights), len(order)
    value = compute_objective(pair_weights, order)
    potentials = compute_potentials(pair_weights, depth)
    if _estimate_prefix_work(label_count, depth) > budget.beam_work:
        is_free = np.ones((1, label_count), dtype=bool)
        bound = float(_compute_suffix_bounds(pair_weights.diagonal()[None], is_free, potentials, 0).max())
    else:
        best_order, bound = _extend_prefixes(pair_weights, potentials, value, int(budget.beam_work))
        if best_order is not None:
            order = run_local_search(pair_weights, best_order, budget.max_precision_sweeps)
            value = compute_objective(pair_weights, order)
    bound = min(bound, 1.0)
    return Ordering(order, bound if is_greater(bound, value) else None)


def compute_potentials(pair_weights: FloatArray, depth: int) -> FloatArray:
    """Return half the weight of the j heaviest pairs of label a at index [j, a], shape (depth, m)."""
    descending = np.sort(pair_weights, axis=1)[:, ::-1][:, :depth]
    descending[:, 0] = 0.0  # the diagonal is the maximum of its row
    return np.ascontiguousarray(descending.cumsum(axis=1).T / 2)


def compute_prefix_weights(start: int, depth: int) -> FloatArray:
    """Return w (depth − start,) such that `w @ cumsum(gains)` is the discounted sum of gains from position `start`."""
    return -np.diff(compute_discounts(depth)[start:], append=0.0)


def _extend_prefixes(
    pair_weights: FloatArray, potentials: FloatArray, incumbent_value: float, remaining_work: int
) -> tuple[IntArray | None, float]:
    """Return the best complete order in the beam, if any, and the greatest bound of a prefix that the beam dropped.

    Prefixes stay in lexicographic order, so that the lower label wins a tie.
    """
    depth, label_count = potentials.shape
    previous_duplicates = _find_previous_duplicates(pair_weights)
    prefixes: IntArray = np.empty((1, 0), dtype=np.intp)
    values, gains = np.zeros(1), pair_weights.diagonal()[None]
    is_free = can_follow = np.ones((1, label_count), dtype=bool)
    dropped_bound = 0.0
    for position in range(depth):
        suffix_length = depth - position - 1
        suffix_work = _estimate_prefix_work(label_count, suffix_length)
        remaining_work -= len(prefixes) * (_estimate_prefix_work(label_count, suffix_length + 1) - suffix_work)
        bounds = values[:, None] + _compute_suffix_bounds(gains, is_free, potentials, position)
        is_first_duplicate = (previous_duplicates < 0) | ~is_free[:, previous_duplicates]
        parents, labels = np.nonzero(is_free & can_follow & is_first_duplicate & ~is_greater(incumbent_value, bounds))
        if not len(parents):
            break
        if not suffix_length:
            best = argmax_with_tolerance(values[parents] + gains[parents, labels] / depth)
            return np.append(prefixes[parents[best]], labels[best]), dropped_bound

        bounds = bounds[parents, labels]
        beam_width = max(1, remaining_work // suffix_work)
        selected, child_bound = _select_greatest_bounds(bounds, _CHILDREN_PER_PREFIX * beam_width)
        parents, labels, bounds = parents[selected], labels[selected], bounds[selected]
        prefixes = np.column_stack([prefixes[parents], labels])
        values = values[parents] + gains[parents, labels] / (position + 1)

        distinct = _select_best_per_label_set(prefixes, values)
        selected, distinct_bound = _select_greatest_bounds(bounds[distinct], beam_width)
        selected, dropped_bound = distinct[selected], max(dropped_bound, child_bound, distinct_bound)
        prefixes, values, parents, labels = prefixes[selected], values[selected], parents[selected], labels[selected]

        # Of two adjacent labels in an optimal order, the first has the greater gain after their common prefix.
        ranks = np.argsort(argsort_descending_with_tolerance(gains), axis=1)
        can_follow = ranks[parents] > ranks[parents, labels][:, None]
        gains = gains[parents] + pair_weights[labels]
        is_free = is_free[parents] & (np.arange(label_count) != labels[:, None])
    return None, dropped_bound


def _estimate_prefix_work(label_count: int, suffix_length: int) -> int:
    """Return the work of extending one prefix by `suffix_length` positions: its bounds plus its bookkeeping."""
    return label_count * suffix_length * (suffix_length + 1) // 2 + suffix_length * (6 * label_count + 400)


def _select_greatest_bounds(bounds: FloatArray, count: int) -> tuple[IntArray, float]:
    """Return the ascending indices of the `count` greatest `bounds`, and the greatest of the others."""
    if len(bounds) <= count:
        return np.arange(len(bounds)), 0.0
    threshold = np.partition(bounds, -count)[-count]
    keep_mask = is_greater(bounds, threshold)
    tied = np.flatnonzero(~keep_mask & ~is_greater(threshold, bounds))
    keep_mask[tied[: count - keep_mask.sum()]] = True
    return np.flatnonzero(keep_mask), float(bounds[~keep_mask].max())


def _compute_suffix_bounds(gains: FloatArray, is_free: BoolArray, potentials: FloatArray, start: int) -> FloatArray:
    """Return an upper bound on the value of the positions from `start`, per prefix and next label; shape (b, m)."""
    bounds = np.zeros(gains.shape)
    for size, weight in enumerate(compute_prefix_weights(start, len(potentials)), start=1):
        scores = (gains + potentials[size - 1]) * is_free
        top_scores = np.partition(scores, -size, axis=1)[:, -size:]
        # A next label that is not among the top scores replaces the smallest of them.
        bounds += weight * (top_scores[:, 1:].sum(axis=1, keepdims=True) + np.minimum(scores, top_scores[:, :1]))
    return bounds


def _find_previous_duplicates(pair_weights: FloatArray) -> IntArray:
    """Return, per label, the last lower label that occurs in exactly the same rows, or −1; shape (m,)."""
    is_implied = ~is_greater(pair_weights.diagonal(), pair_weights)
    is_duplicate = np.tril(is_implied & is_implied.T, -1)
    duplicates: IntArray = np.where(is_duplicate, np.arange(len(pair_weights)), -1).max(axis=1)
    return duplicates


def _select_best_per_label_set(prefixes: IntArray, values: FloatArray) -> IntArray:
    """Return the ascending indices of the first best prefix with each set of labels, which dominates the others."""
    order = argsort_descending_with_tolerance(values)
    label_sets = np.sort(prefixes[order], axis=1)
    _, first_indices = np.unique(label_sets.view(f"V{label_sets.strides[0]}"), return_index=True)
    return np.sort(order[first_indices])
