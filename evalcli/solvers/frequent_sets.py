"""Each group's most frequent set."""

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, sum_by_group
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray


def find_most_frequent_sets(dataset: Dataset[RaggedArray]) -> RaggedArray:
    """Return each group's set with the greatest total weight. The lexicographically first set wins a tie."""
    groups = dataset.get_group_indices()
    keys = hash_sets(dataset) + groups.astype(np.uint64)
    _, first_rows, set_indices = np.unique(keys, return_index=True, return_inverse=True)
    set_weights = sum_by_group(set_indices, dataset.sample_weight, len(first_rows))
    rows = first_rows[_mark_group_maxima(set_weights, groups[first_rows], dataset.group_count)]
    return _select_lexicographic_minima(dataset.y_true[rows].deduplicate_rows(), groups[rows], dataset.group_count)


def hash_sets(dataset: Dataset[RaggedArray]) -> IntArray:
    """Return a 64-bit hash of each row that ignores the order of its codes: the sum of their SplitMix64 hashes."""
    code_count = int(dataset.y_true.codes.max(initial=0)) + 1
    hashes = np.arange(1, code_count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)

    def hash_chunk(rows: slice) -> IntArray:
        sets = dataset.y_true[rows]
        return sets.sum_by_row(hashes.take(sets.codes))

    return np.concatenate(list(dataset.map_chunks(hash_chunk)))


def _mark_group_maxima(values: FloatArray, groups: IntArray, group_count: int) -> BoolArray:
    maxima = np.full(group_count, -np.inf)
    np.maximum.at(maxima, groups, values)
    return ~is_greater(maxima.take(groups), values)


def _select_lexicographic_minima(sets: RaggedArray, groups: IntArray, group_count: int) -> RaggedArray:
    """Return each group's lexicographically first row of `sets`, which are sorted and distinct within a group."""
    first_rows, rows, position = np.empty(group_count, np.int64), np.arange(len(sets)), 0
    while len(rows):
        codes, has_item = np.full(len(rows), -1.0), sets.sizes[rows] > position
        codes[has_item] = sets.codes[sets.offsets[rows[has_item]] + position]
        is_minimum = _mark_group_maxima(-codes, groups, group_count)
        first_rows[groups[is_minimum]] = rows[is_minimum]
        is_tied = is_minimum & has_item & (sum_by_group(groups, is_minimum, group_count) > 1).take(groups)
        rows, groups, position = rows[is_tied], groups[is_tied], position + 1
    return sets[first_rows]
