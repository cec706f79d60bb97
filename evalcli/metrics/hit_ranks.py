"""The ranks at which an order retrieves the true labels, and expectations over the permutations of tied labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, mark_run_starts
from evalcli.core.predictions import RaggedPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import FilteredListPrediction, RankedListPrediction

Discount = Callable[[FloatArray], FloatArray]  # of ranks, which start at 1


def accumulate_discounts(discount: Discount, depth: int) -> FloatArray:
    """Return the sums of `discount(rank)` over the first 0, 1, ..., `depth` ranks."""
    return np.append(0, np.cumsum(discount(np.arange(1.0, depth + 1))))


class _TiedHits(NamedTuple):
    """One element per tie with a hit, sorted by row and rank. `previous_counts` are the row's hits before the tie."""

    rows: IntArray
    starts: IntArray
    sizes: IntArray
    hit_counts: IntArray
    previous_counts: IntArray


class HitRanks(NamedTuple):
    """Item i of `y_true` is in the tie `indices[i]`. Tie t has the positions `starts[t]` to `starts[t] + sizes[t]`.

    Positions start at 0. Those from `depth` on are not retrieved. The methods return one value per row, shape (n,).
    """

    y_true: RaggedArray
    indices: IntArray
    starts: IntArray
    sizes: IntArray
    depth: int

    @staticmethod
    def from_prediction(
        y_true: RaggedArray, prediction: RaggedPrediction, label_count: int, k: int | None
    ) -> "HitRanks":
        """Locate the labels of `y_true` in the top `k` of `prediction`, or in all of it if `k` is None."""
        if k and not isinstance(prediction, FilteredListPrediction):
            prediction = prediction.with_entries(prediction.entries.truncate_rows(k), prediction.entry_indices)
        entries = prediction.entries
        # The ties of the listed items are followed by one tie per entry for its unlisted labels.
        if k or isinstance(prediction, RankedListPrediction):
            depth = min(int(entries.sizes.max(initial=1)), k or entries.item_count + 1)
            unlisted_starts, unlisted_sizes = np.full(len(entries), depth), np.ones(len(entries), dtype=np.int64)
        else:
            unlisted_starts = entries.sizes
            unlisted_sizes = np.maximum(label_count - entries.sum_by_row(entries.codes < label_count), 1)
            depth = int((unlisted_starts + unlisted_sizes).max())
        starts, sizes = entries.find_ties()
        indices = _look_up_ties(y_true, prediction)
        return HitRanks(y_true, indices, np.append(starts, unlisted_starts), np.append(sizes, unlisted_sizes), depth)

    def sum_discounts(self, discount: Discount, gains: FloatArray | None = None) -> FloatArray:
        """Return the expected sum of gain × discount(rank) over the hits. `gains` (item_count,) defaults to 1."""
        sums = accumulate_discounts(discount, self.depth)
        tie_sums = sums.take(self.starts + self.sizes, mode="clip") - sums.take(self.starts, mode="clip")
        discounts = (tie_sums / self.sizes).take(self.indices)
        return self.y_true.sum_by_row(discounts if gains is None else discounts * gains)

    def sum_precisions(self) -> FloatArray:
        """Return the expected sum of the precision at each hit.

        A hit at rank j within a tie of t labels with h hits follows (j − 1)(h − 1)/(t − 1) of them on average.
        """
        rows, starts, sizes, hit_counts, previous_counts = self._group_hits_by_tie()
        rank_counts = np.minimum(sizes, self.depth - starts)
        harmonic_numbers = accumulate_discounts(np.reciprocal, self.depth)
        reciprocal_sums = harmonic_numbers[starts + rank_counts] - harmonic_numbers[starts]
        tie_terms = (hit_counts - 1) / np.maximum(sizes - 1, 1) * (rank_counts - (starts + 1) * reciprocal_sums)
        precisions = hit_counts / sizes * ((previous_counts + 1) * reciprocal_sums + tie_terms)
        return np.bincount(rows, precisions, len(self.y_true)).astype(np.float64, copy=False)

    def compute_first_discounts(self, discount: Discount) -> FloatArray:
        """Return the expected discount(rank) of the first hit, which is 0 without a hit."""
        ties = self._group_hits_by_tie()
        rows, starts, sizes, hit_counts = (array[ties.previous_counts == 0] for array in ties[:4])
        discounts = discount(np.arange(1.0, self.depth + 1))
        values = np.zeros(len(self.y_true))
        values[rows] = discounts[starts]
        has_miss = hit_counts < sizes
        if has_miss.any():
            cases = np.column_stack([starts, sizes, hit_counts])[has_miss]
            distinct_cases, case_indices = np.unique(cases, axis=0, return_inverse=True)
            means = [_average_first_hit(discounts[start:], size, count) for start, size, count in distinct_cases]
            values[rows[has_miss]] = np.take(means, case_indices.ravel())
        return values

    def _group_hits_by_tie(self) -> _TiedHits:
        is_hit = (self.starts < self.depth).take(self.indices)
        hits = RaggedArray(self.y_true.offsets, self.indices).filter_items(is_hit)
        keys = hits.get_row_indices() * self.depth + self.starts[hits.codes]
        order = np.argsort(keys, kind="stable")
        first_hits = np.flatnonzero(mark_run_starts(keys[order]))
        rows, starts = np.divmod(keys[order[first_hits]], self.depth)
        sizes = self.sizes[hits.codes[order[first_hits]]]
        return _TiedHits(rows, starts, sizes, np.diff(first_hits, append=len(keys)), first_hits - hits.offsets[rows])


def _average_first_hit(discounts: FloatArray, size: int, hit_count: int) -> float:
    """Return the mean of `discounts` at the first of `hit_count` random positions below `size`; 0 beyond its end."""
    hazards = hit_count / (size - np.arange(min(size - hit_count + 1, len(discounts))))
    survivals = np.append(1, np.cumprod(1 - hazards[:-1]))
    return float((survivals * hazards) @ discounts[: len(hazards)])


def _look_up_ties(y_true: RaggedArray, prediction: RaggedPrediction) -> IntArray:
    """Return the index of each true label among the listed items, or item_count + its entry if it is unlisted."""
    item_count = prediction.entries.item_count
    if not (prediction.is_constant or isinstance(prediction, FilteredListPrediction)):
        indices = prediction.look_up_items(y_true, np.arange(item_count), -1)
        unlisted_indices = y_true.repeat_per_item(item_count + prediction.get_entry_indices(len(y_true)))
        return np.where(indices < 0, unlisted_indices, indices)
    positions = prediction.look_up_items(y_true, np.arange(item_count), item_count)
    if not isinstance(prediction, FilteredListPrediction):
        return positions
    excluded, width = prediction.excluded, item_count + 1
    excluded_positions = prediction.look_up_items(excluded, np.arange(item_count), item_count)
    excluded_keys = np.append(np.sort(excluded.get_row_indices() * width + excluded_positions), len(y_true) * width)
    rows = y_true.get_row_indices()
    keys = rows * width + positions
    insertion_points = np.searchsorted(excluded_keys, keys)
    is_retrieved = (positions < item_count) & (excluded_keys[insertion_points] != keys)
    return np.where(is_retrieved, positions - (insertion_points - excluded.offsets[rows]), item_count)
