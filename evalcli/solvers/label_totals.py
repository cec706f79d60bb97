"""Sparse totals per group and label, and the orders of labels by those totals."""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import (
    Array,
    FloatArray,
    IntArray,
    is_dense,
    renumber_codes,
    sum_by_group,
)
from evalcli._utils.tolerance import merge_near_ties
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray


class SetSizeTotals(NamedTuple):
    """One row per set size that occurs in a group, sorted by group, with the weight of each label in those sets."""

    groups: IntArray
    set_sizes: IntArray
    label_weights: RaggedArray


def sum_by_group_and_label(dataset: Dataset[RaggedArray], row_values: Array | None, label_count: int) -> RaggedArray:
    """Return each group's labels in ascending order, with the sum of `row_values` (n,) over their rows as values.

    `row_values` must be positive. None counts the rows.
    """

    def get_keys_and_values(rows: slice) -> tuple[IntArray, Array | None]:
        sets = dataset.y_true[rows]
        if dataset.group_indices is None:
            return sets.codes, None if row_values is None else sets.repeat_per_item(row_values[rows])
        row_indices = sets.get_row_indices()
        keys = (dataset.group_indices[rows] * np.int64(label_count)).take(row_indices) + sets.codes
        return keys, None if row_values is None else row_values[rows].take(row_indices)

    key_count = dataset.group_count * label_count
    if is_dense(key_count, dataset.y_true.item_count):
        chunk_sums = dataset.map_chunks(lambda rows: sum_by_group(*get_keys_and_values(rows), key_count), key_count)
        sums = sum(chunk_sums, np.zeros(key_count))
        distinct_keys: IntArray = np.flatnonzero(sums)
        sums = sums[distinct_keys]
    else:
        keys, item_values = get_keys_and_values(slice(None))
        codes, distinct_keys = renumber_codes(keys, key_count)
        sums = sum_by_group(codes, item_values, len(distinct_keys))
    return split_keys_by_group(distinct_keys, dataset.group_count, label_count).with_values(sums)


def split_keys_by_group(keys: IntArray, group_count: int, label_count: int) -> RaggedArray:
    """Return the labels of each group, from ascending `keys` of the form group × label_count + label."""
    groups, labels = np.divmod(keys, max(label_count, 1))
    return RaggedArray.from_sizes(np.bincount(groups, minlength=group_count), labels)


def sum_by_set_size(dataset: Dataset[RaggedArray], label_count: int) -> SetSizeTotals:
    """Return the label weights per group and set size: a sufficient statistic for several fits, so it is cached."""

    def compute_totals() -> SetSizeTotals:
        sizes = dataset.y_true.sizes
        width = int(sizes.max()) + 1
        keys = sizes if dataset.group_indices is None else dataset.group_indices * np.int64(width) + sizes
        codes, distinct_keys = renumber_codes(keys, dataset.group_count * width)
        grouped = dataset.with_groups(codes, len(distinct_keys))
        label_weights = sum_by_group_and_label(grouped, dataset.sample_weight, label_count)
        return SetSizeTotals(distinct_keys // width, distinct_keys % width, label_weights)

    return dataset.get_cached(("set_size_totals", label_count), compute_totals)


def argsort_rows_descending(rows: RaggedArray) -> IntArray:
    """Return the item indices that sort each row by descending value. Values within the tolerance keep their order."""
    return rows.with_values(merge_near_ties(rows.values)).argsort_rows()


def sort_by_descending_value(rows: RaggedArray) -> RaggedArray:
    """Return `rows`, each stably sorted by descending value. Values within the tolerance become equal."""
    return rows.with_values(merge_near_ties(rows.values), rows.fill_values).sort_rows()


def select_top_labels(
    dataset: Dataset[RaggedArray], row_values: FloatArray, label_count: int, k: int | None
) -> RaggedArray:
    """Return each group's `k` labels with the greatest sum of `row_values` (n,), best first; all if `k` is None."""
    labels = sort_by_descending_value(sum_by_group_and_label(dataset, row_values, label_count)).drop_values()
    return labels if k is None else labels.truncate_rows(k)
