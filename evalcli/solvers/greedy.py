"""Greedy orders of labels for all groups at once."""

from collections.abc import Callable

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes, renumber_codes, sum_by_group
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.label_totals import argsort_rows_descending, split_keys_by_group
from evalcli.solvers.ordering import CALL_WORK


class GroupLabels:
    """The distinct pairs of a group and a label in `dataset`, numbered by group and then by label.

    Attributes
    ----------
    labels
        The labels of each group. Item i is pair i.
    pairs_by_row, rows_by_pair
        The sparse incidence matrix of rows and pairs, and its transpose.
    """

    def __init__(self, dataset: Dataset[RaggedArray], label_count: int) -> None:
        y_true = dataset.y_true
        self._item_rows = y_true.get_row_indices()
        keys = (dataset.get_group_indices() * np.int64(label_count)).take(self._item_rows) + y_true.codes
        pairs, distinct_keys = renumber_codes(keys, dataset.group_count * label_count)
        self.labels = split_keys_by_group(distinct_keys, dataset.group_count, label_count)
        self.pairs_by_row = RaggedArray(y_true.offsets, pairs)
        row_counts = np.bincount(pairs, minlength=len(distinct_keys))
        self.rows_by_pair = RaggedArray.from_sizes(row_counts, self._item_rows[argsort_codes(pairs)])

    def sum_by_pair(self, row_values: FloatArray) -> FloatArray:
        """Return the sum of `row_values` (n,) over the rows of each pair, shape (pair_count,)."""
        return sum_by_group(self.pairs_by_row.codes, row_values.take(self._item_rows), self.labels.item_count)

    def accumulate_top_values(self, pair_values: FloatArray) -> FloatArray:
        """Return, at position j of each group, the sum of its j + 1 greatest `pair_values`; shape (pair_count,)."""
        order = np.argsort(-pair_values)
        order = order[argsort_codes(self.labels.get_row_indices()[order])]
        # Extended precision keeps the rounding error of the earlier groups' totals below a tie.
        sums = np.append(0, np.cumsum(pair_values[order], dtype=np.longdouble))
        return np.asarray(sums[1:] - self.labels.repeat_per_item(sums[self.labels.offsets[:-1]]), dtype=np.float64)

    def sum_discounted_prefixes(self, prefix_values: FloatArray, discounts: FloatArray) -> FloatArray:
        """Return each group's Σⱼ discounts[j] × (prefix_values[j] − prefix_values[j − 1]), shape (group_count,).

        The result increases with each of `prefix_values` (pair_count,) if `discounts` do not increase.
        """
        positions = self.labels.get_positions()
        steps = prefix_values - np.where(positions > 0, np.roll(prefix_values, 1), 0)
        return self.labels.sum_by_row(steps * np.append(discounts, 0).take(positions, mode="clip"))


class GreedySearch:
    """Appends to each group's order the label with the greatest Σ weight × compute_factors(hits) over its rows.

    `weights` has shape (n,), and hits is the number of the row's labels that are already in the order.
    """

    def __init__(self, index: GroupLabels, weights: FloatArray, compute_factors: Callable[[IntArray], FloatArray]):
        self._index, self._weights, self._compute_factors = index, weights, compute_factors
        self._pair_groups = index.labels.get_row_indices()
        self._positions = np.full(index.labels.item_count, -1)
        self.step_count = 0
        self.hit_counts = np.zeros(len(weights), dtype=np.int64)
        self._initial_gains = index.sum_by_pair(weights * compute_factors(self.hit_counts))
        self._gains = self._initial_gains.copy()

    def count_affordable_steps(self, depth: int, work: float) -> int:
        """Return the number of steps, at most `depth`, that `work` allows."""
        return min(depth, int(work // (self._index.labels.item_count + 20 * CALL_WORK)))

    def advance_to(self, step_count: int) -> None:
        """Extend each group's order to `step_count` labels, or to all of its labels."""
        labels = self._index.labels
        starts, sizes = labels.offsets[:-1][labels.sizes > 0], labels.sizes[labels.sizes > 0]
        # Updates cancel terms, so ties are relative to the initial gains.
        tolerances = RELATIVE_TOLERANCE * np.maximum.reduceat(self._initial_gains, starts)
        while self.step_count < step_count:
            maxima = np.maximum.reduceat(self._gains, starts)
            thresholds = np.where(maxima > tolerances, maxima - tolerances, np.inf)
            candidates = np.flatnonzero(self._gains >= np.repeat(thresholds, sizes))
            if not len(candidates):
                return
            self._append_pairs(candidates[np.diff(self._pair_groups[candidates], prepend=-1) > 0])

    def build_orders(self, k: int | None) -> RaggedArray:
        """Return each group's order, completed to `k` labels by current gain and then by initial gain."""
        labels = self._index.labels
        gains = self._index.sum_by_pair(self._weights * self._compute_factors(self.hit_counts))
        order = argsort_rows_descending(labels.with_values(self._initial_gains))
        order = order[argsort_rows_descending(labels.with_values(gains[order]))]
        steps = np.where(self._positions < 0, self.step_count, self._positions)[order]
        order = order[argsort_codes(self._pair_groups * (self.step_count + 1) + steps)]
        orders = RaggedArray(labels.offsets, labels.codes[order])
        return orders if k is None else orders.truncate_rows(k)

    def _append_pairs(self, pairs: IntArray) -> None:
        rows = self._index.rows_by_pair[pairs].codes
        hit_counts = self.hit_counts[rows]
        changes = self._weights[rows] * (self._compute_factors(hit_counts + 1) - self._compute_factors(hit_counts))
        changed_rows = self._index.pairs_by_row[rows[changes != 0]]
        np.add.at(self._gains, changed_rows.codes, changed_rows.repeat_per_item(changes[changes != 0]))
        self.hit_counts[rows] += 1
        self._gains[pairs], self._positions[pairs] = -np.inf, self.step_count
        self.step_count += 1
