"""Borda orders and upper bounds for the linear ordering problem, for all groups at once."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.label_totals import sort_by_descending_value
from evalcli.solvers.ordering import CALL_WORK, GroupOrderings, SearchBudget, estimate_exact_work
from evalcli.solvers.relations import index_pair_items


def approximate_linear_orders(pairs: RaggedArray, item_count: int) -> GroupOrderings:
    """Sort each group's items by net weight. The bound is Σ max(weight of a above b, weight of b above a).

    `pairs` has a row per group, with distinct pair codes and with values that sum to 1.
    """
    items, (above, below) = index_pair_items(pairs, item_count)
    net_weights = sum_by_group(above, pairs.values, items.item_count) - sum_by_group(
        below, pairs.values, items.item_count
    )
    orders = sort_by_descending_value(items.with_values(2 + net_weights)).drop_values()  # ties are relative to 1
    reversed_codes = items.codes[below] * item_count + items.codes[above]
    reversed_weights = pairs.look_up_values(pairs.values, 0.0, pairs.get_row_indices(), reversed_codes)
    return GroupOrderings(orders, pairs.sum_by_row(pairs.values - np.minimum(pairs.values, reversed_weights) / 2))


def estimate_ordering_work(item_counts: IntArray, budget: SearchBudget) -> FloatArray:
    """Return the work of `solve_linear_ordering` that `budget.scale_work` does not reduce."""
    search_work = 50.0 * item_counts * (item_counts + CALL_WORK)
    return np.where(item_counts <= budget.max_exact_items, estimate_exact_work(item_counts), search_work)
