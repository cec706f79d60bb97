"""What the NP-hard ordering problems share: the result type, the search budget and an exact solver for few items."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import argmax_with_tolerance
from evalcli.core.ragged import RaggedArray

# The overhead of a few numpy calls, in units of work.
CALL_WORK = 1_000


class Ordering(NamedTuple):
    """Items, best first. `bound` is None if `order` is proven optimal, otherwise an upper bound on the optimum."""

    order: IntArray
    bound: float | None


class GroupOrderings(NamedTuple):
    """An order per group, and an upper bound on each group's optimum, shape (group_count,)."""

    orders: RaggedArray
    bounds: FloatArray


@dataclass(frozen=True)
class SearchBudget:
    """Limits on a search. Work counts array elements rather than seconds, so results are reproducible.

    Attributes
    ----------
    max_exact_items
        The largest problem that dynamic programming over subsets solves.
    max_undivided_items
        The largest linear ordering problem that is not divided into strongly connected components.
    max_paired_labels
        The largest number of labels in the pair matrix of average precision.
    max_insertion_sweeps, max_precision_sweeps
        The number of passes of a local search, for linear ordering and for average precision.
    packing_work, cut_work, restart_work
        The work of triangle packing, branch and cut, and iterated local search, for linear ordering.
    beam_work
        The work of the beam search for average precision.
    greedy_work
        The work of the greedy search that handles all groups at once.
    group_work
        The total fixed work up to which every group is searched.
    refinement_work
        Otherwise, the total fixed work of the groups that are searched after the greedy search.
    """

    max_exact_items: int = 16
    max_undivided_items: int = 10
    max_paired_labels: int = 2048
    max_insertion_sweeps: int = 60
    max_precision_sweeps: int = 10
    packing_work: float = 1e8
    cut_work: float = 3e9
    restart_work: float = 1e8
    beam_work: float = 1.5e7
    greedy_work: float = 2e8
    group_work: float = 2e9
    refinement_work: float = 5e8

    def scale_work(self, fraction: float) -> "SearchBudget":
        """Return a budget with `fraction` of the work of each search within a group."""
        return replace(
            self,
            packing_work=fraction * self.packing_work,
            cut_work=fraction * self.cut_work,
            restart_work=fraction * self.restart_work,
            beam_work=fraction * self.beam_work,
        )


DEFAULT_BUDGET = SearchBudget()


def estimate_exact_work(item_counts: IntArray) -> FloatArray:
    """Return the work of dynamic programming over the subsets of each of `item_counts` items."""
    work: FloatArray = item_counts * (15 * np.exp2(np.minimum(item_counts, 64)) + 30 * CALL_WORK)
    return work


def find_exact_order(pair_weights: FloatArray, discounts: FloatArray) -> IntArray:
    """Return the lexicographically first optimal order of k items, by dynamic programming over subsets.

    The objective is Σₚ discounts[p] × Σ_{q ≤ p} pair_weights[order[q], order[p]], for `pair_weights` (m, m) and
    `discounts` (k,). Time and memory are O(m × 2ᵐ).
    """
    item_count = len(pair_weights)
    bits = 1 << np.arange(item_count)
    gains = np.empty((1 << item_count, item_count))
    gains[0] = pair_weights.diagonal()
    for item, bit in enumerate(bits):
        np.add(gains[:bit], pair_weights[item], out=gains[bit : 2 * bit])
        gains[bit : 2 * bit, item] = -np.inf
    return find_best_sequence(gains, discounts)


def find_best_sequence(gains: FloatArray, discounts: FloatArray) -> IntArray:
    """Return the lexicographically first order of k items that maximizes Σₚ discounts[p] × gains[prefix, order[p]].

    `gains` (2ᵐ, m) is indexed by the bit mask of the preceding items, and is −∞ for an item in that mask.
    """
    item_count = gains.shape[1]
    bits = 1 << np.arange(item_count)
    subset_sizes = np.bitwise_count(np.arange(1 << item_count))
    suffix_values = np.zeros(1 << item_count)
    for position in reversed(range(len(discounts))):
        subsets = np.flatnonzero(subset_sizes == position)
        candidates = discounts[position] * gains[subsets] + suffix_values[subsets[:, None] | bits]
        suffix_values[subsets] = candidates.max(axis=1)

    order = np.empty(len(discounts), dtype=np.intp)
    prefix = 0
    for position, discount in enumerate(discounts):
        order[position] = argmax_with_tolerance(discount * gains[prefix] + suffix_values[prefix | bits])
        prefix |= bits[order[position]]
    return order
