"""The order of labels with the greatest mean discount of the first hit: hit rate and reciprocal rank.

A prefix covers the rows that contain one of its labels. For `discounts` that do not increase, the objective is a
positive combination of the covered weights of the prefixes. Each is a maximum coverage problem, which is NP-hard.
"""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli._utils.tolerance import argsort_descending_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.greedy import GreedySearch, GroupLabels
from evalcli.solvers.ordering import GroupOrderings, SearchBudget, find_best_sequence


def find_exact_cover(y_true: RaggedArray, weights: FloatArray, label_count: int, discounts: FloatArray) -> IntArray:
    """Return an optimal order of min(len(discounts), label_count) labels, in time O(label_count × 2^label_count).

    `y_true` has n sets with `weights` (n,). Of equally good orders, the one with the most frequent labels first wins.
    """
    labels = argsort_descending_with_tolerance(sum_by_group(y_true.codes, y_true.repeat_per_item(weights), label_count))
    bits = 1 << np.arange(label_count)
    masks = y_true.sum_by_row(bits[np.argsort(labels)].take(y_true.codes))
    subset_weights = sum_by_group(masks, weights, 1 << label_count)
    for bit in bits:  # the zeta transform: the weight of the rows that are subsets of each mask
        halves = subset_weights.reshape(-1, 2, bit)
        halves[:, 1] += halves[:, 0]
    uncovered_weights = subset_weights[::-1]
    subsets = np.arange(1 << label_count)[:, None]
    gains = np.where(subsets & bits, -np.inf, uncovered_weights[:, None] - uncovered_weights[subsets | bits])
    return labels[find_best_sequence(gains, discounts[:label_count])]


def approximate_covers(
    dataset: Dataset[RaggedArray], label_count: int, discounts: FloatArray, budget: SearchBudget
) -> GroupOrderings:
    """Return each group's greedy order of up to len(discounts) labels. Each group's weights must sum to 1.

    Coverage is submodular, so no j labels cover more than a greedy prefix plus the j greatest gains after it.
    The bound takes the minimum over the prefixes of length 0, 1, 2, 4, ...
    """
    index, weights = GroupLabels(dataset, label_count), dataset.get_row_weights()
    search = GreedySearch(index, weights, lambda hit_counts: (hit_counts == 0).astype(np.float64))
    depth = min(len(discounts), int(index.labels.sizes.max()))
    max_steps = search.count_affordable_steps(depth, budget.greedy_work)
    prefix_bounds = np.ones(index.labels.item_count)
    for step_count in [0, *(1 << power for power in range(max_steps.bit_length()))]:
        search.advance_to(step_count)
        if search.step_count < step_count:
            break
        uncovered_weights = np.where(search.hit_counts == 0, weights, 0)
        covered_weights = sum_by_group(dataset.get_group_indices(), weights - uncovered_weights, dataset.group_count)
        top_gains = index.accumulate_top_values(index.sum_by_pair(uncovered_weights))
        np.minimum(prefix_bounds, index.labels.repeat_per_item(covered_weights) + top_gains, out=prefix_bounds)
    search.advance_to(max_steps)
    return GroupOrderings(search.build_orders(len(discounts)), index.sum_discounted_prefixes(prefix_bounds, discounts))
