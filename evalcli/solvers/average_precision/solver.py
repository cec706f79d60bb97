"""The order of labels with the greatest mean average precision.

Let `pair_weights[a, b]` be the sum of weight / min(k, |y|) over the rows that contain both a and b. Then label b at
rank r contributes the sum of `pair_weights[a, b]` over the first r labels a, including b, divided by r.
"""

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli._utils.tolerance import argsort_descending_with_tolerance, is_greater
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.average_precision.beam_search import compute_potentials, compute_prefix_weights, run_beam_search
from evalcli.solvers.average_precision.label_sets import LabelSets
from evalcli.solvers.average_precision.local_search import build_greedy_order, compute_discounts, run_local_search
from evalcli.solvers.ordering import DEFAULT_BUDGET, Ordering, SearchBudget, find_exact_order


def maximize_average_precision(
    y_true: RaggedArray, weights: FloatArray, label_count: int, k: int | None, budget: SearchBudget = DEFAULT_BUDGET
) -> Ordering:
    """Return the order of `k` labels, or of all if `k` is None, with the greatest MAP@k.

    Parameters
    ----------
    y_true
        n non-empty sets of the codes below `label_count`.
    weights
        Row weights with sum 1, shape (n,).
    """
    depth = label_count if k is None else min(k, label_count)
    if not depth:
        return Ordering(np.empty(0, dtype=np.intp), None)

    sets = LabelSets(y_true, label_count)
    hit_weights = weights / np.minimum(y_true.sizes, depth)
    min_gains, max_gains = sets.sum_by_label(hit_weights), sets.sum_by_label(weights)
    labels = np.flatnonzero(_mark_candidates(min_gains, max_gains, depth))
    if len(labels) <= budget.max_paired_labels:
        order, bound = _search_pair_matrix(sets.sum_by_pair(hit_weights, labels), depth, budget)
        return Ordering(labels[order], bound)

    labels = labels[argsort_descending_with_tolerance((min_gains + max_gains)[labels])]
    paired, unpaired = np.sort(labels[: budget.max_paired_labels]), labels[budget.max_paired_labels :]
    pair_weights = sets.sum_by_pair(hit_weights, paired)
    prefix = paired[_search_pair_matrix(pair_weights, min(depth, len(paired)), budget).order]
    order = _extend_order(sets, hit_weights, prefix, depth)
    labels = np.concatenate([paired, unpaired])
    bound = _compute_partial_pair_bound(pair_weights, min_gains[labels], max_gains[labels], depth)
    return Ordering(order, bound if is_greater(bound, sets.sum_precisions(hit_weights, order)) else None)


def _mark_candidates(min_gains: FloatArray, max_gains: FloatArray, depth: int) -> BoolArray:
    """Return a mask of the labels that can be in an optimal order, given bounds (m,) on their undiscounted gains.

    Replacing any other label with one of the `depth` labels of greatest `min_gains` improves an order.
    """
    return ~is_greater(np.partition(min_gains, -depth)[-depth], max_gains)


def _search_pair_matrix(pair_weights: FloatArray, depth: int, budget: SearchBudget) -> Ordering:
    labels = np.arange(len(pair_weights))
    if depth < len(labels):
        # The diagonal is the maximum of its row, so these are the label itself and its heaviest pairs.
        max_gains = np.partition(pair_weights, -depth, axis=1)[:, -depth:].sum(axis=1)
        labels = labels[_mark_candidates(pair_weights.diagonal(), max_gains, depth)]
        pair_weights = pair_weights[np.ix_(labels, labels)]
    if len(labels) <= budget.max_exact_items:
        return Ordering(labels[find_exact_order(pair_weights, compute_discounts(depth))], None)
    order = run_local_search(pair_weights, build_greedy_order(pair_weights, depth), budget.max_precision_sweeps)
    order, bound = run_beam_search(pair_weights, order, budget)
    return Ordering(labels[order], bound)


def _extend_order(sets: LabelSets, hit_weights: FloatArray, order: IntArray, depth: int) -> IntArray:
    """Extend `order` to `depth` labels, by repeatedly doubling it with the labels of greatest gain."""
    while len(order) < depth:
        gains = sets.sum_by_label(hit_weights * (1 + sets.count_hits(order)))
        gains[order] = -1.0
        added_count = min(len(order), depth - len(order))
        order = np.concatenate([order, argsort_descending_with_tolerance(gains)[:added_count]])
    return order


def _compute_partial_pair_bound(
    pair_weights: FloatArray, min_gains: FloatArray, max_gains: FloatArray, depth: int
) -> float:
    """Return the bound of `beam_search` if `pair_weights` covers only the first labels of the gain bounds (m,).

    Either the unknown pairs count entirely for the unpaired labels, or every pair has its maximum weight and counts
    half for each label. A bound for long prefixes also holds for shorter ones, so the length grows geometrically.
    """
    paired_count = len(pair_weights)
    potentials = compute_potentials(pair_weights, min(depth, paired_count))
    prefix_bounds = np.empty(depth)
    start = 0
    while start < depth:
        size = min(depth, start + 1 + start // 4)
        gain_bounds = np.minimum(size * min_gains, max_gains)
        paired_gains = min_gains[:paired_count] + potentials[min(size, len(potentials)) - 1]
        one_sided = _sum_top_values(np.concatenate([paired_gains, gain_bounds[paired_count:]]), size)
        halved = _sum_top_values((min_gains + gain_bounds) / 2, size)
        prefix_bounds[start:size] = np.minimum(one_sided, halved)[start:]
        start = size
    return min(1.0, float(compute_prefix_weights(0, depth) @ prefix_bounds))


def _sum_top_values(values: FloatArray, count: int) -> FloatArray:
    """Return the sums of the greatest 1, 2, ..., `count` elements of `values`."""
    return np.sort(np.partition(values, -count)[-count:])[::-1].cumsum()
