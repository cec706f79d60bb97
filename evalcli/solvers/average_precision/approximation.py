"""Greedy orders and upper bounds for mean average precision, for all groups at once."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.average_precision.local_search import compute_discounts
from evalcli.solvers.greedy import GreedySearch, GroupLabels
from evalcli.solvers.ordering import CALL_WORK, GroupOrderings, SearchBudget, estimate_exact_work


def approximate_precision_orders(
    dataset: Dataset[RaggedArray], label_count: int, k: int | None, budget: SearchBudget
) -> GroupOrderings:
    """Return each group's greedy order for MAP@k. Rows must be non-empty, and each group's weights must sum to 1.

    A row with h hits in a prefix of j labels adds h(h + 1)/2 ≤ h × (min(j, |y|) + 1)/2 undiscounted terms. That is
    linear in the labels, so the j greatest label totals bound it. The totals for j also hold for shorter prefixes.
    """
    index, set_sizes = GroupLabels(dataset, label_count), dataset.y_true.sizes
    depth = min(k or label_count, int(index.labels.sizes.max()))
    hit_weights = dataset.get_row_weights() / np.minimum(set_sizes, depth)
    search = GreedySearch(index, hit_weights, lambda hit_counts: hit_counts.astype(np.float64) + 1)
    search.advance_to(search.count_affordable_steps(depth, budget.greedy_work))

    positions, max_hits = index.labels.get_positions(), min(depth, int(set_sizes.max()))
    prefix_bounds, start = np.zeros(len(positions)), 0
    while start < max_hits:
        size = min(max_hits, start + 1 + start // 2)
        totals = index.sum_by_pair(hit_weights * (np.minimum(set_sizes, size) + 1) / 2)
        np.copyto(prefix_bounds, index.accumulate_top_values(totals), where=positions >= start)
        start = size
    bounds = index.sum_discounted_prefixes(prefix_bounds, compute_discounts(depth))
    return GroupOrderings(search.build_orders(k), np.minimum(bounds, 1.0))


def estimate_precision_work(label_counts: IntArray, k: int | None, budget: SearchBudget) -> FloatArray:
    """Return the work of `maximize_average_precision` with a beam of width 1, for groups with `label_counts`."""
    widths = np.minimum(label_counts, budget.max_paired_labels)
    depths = np.minimum(widths, k or budget.max_paired_labels)
    search_work = 20.0 * widths**2 + 1000 * CALL_WORK * depths
    return np.where(label_counts <= budget.max_exact_items, estimate_exact_work(label_counts), search_work)
