"""Each group's label set with the greatest mean F-beta.

The best set of size k has the top k labels by Σ weight / (β²|y| + k) over the rows that contain the label.
Evaluating one size also bounds the others, so few sizes are evaluated.
"""

from itertools import pairwise

import numpy as np

from evalcli._utils.arrays import (
    FloatArray,
    IntArray,
    argsort_codes,
    compute_offsets,
    mark_run_starts,
    renumber_codes,
    sum_by_group,
)
from evalcli._utils.parallel import map_in_threads
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argsort_descending_with_tolerance, is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.label_totals import split_keys_by_group, sum_by_set_size


def find_best_fbeta_sets(dataset: Dataset[RaggedArray], label_count: int, beta: float) -> RaggedArray:
    """Return each group's smallest set ŷ that maximizes Σ weight × (1 + β²)|y ∩ ŷ| / (β²|y| + |ŷ|).

    Groups with similar numbers of labels are solved together, as the rows of a matrix.
    """
    group_count = dataset.group_count
    empty_rows = dataset[np.flatnonzero(dataset.y_true.sizes == 0)]
    empty_weights = sum_by_group(empty_rows.get_group_indices(), empty_rows.sample_weight, group_count)

    # A term is one label in the sets of one size in one group. Its code is its index among the group's labels.
    groups, set_sizes, label_weights = sum_by_set_size(dataset, label_count)
    term_groups = label_weights.repeat_per_item(groups)
    scaled_sizes = label_weights.repeat_per_item(beta**2 * set_sizes)
    indices, keys = renumber_codes(term_groups * label_count + label_weights.codes, group_count * label_count)
    labels = split_keys_by_group(keys, group_count, label_count)
    term_counts = np.bincount(term_groups, minlength=group_count)
    terms = RaggedArray.from_sizes(term_counts, indices - labels.offsets.take(term_groups))

    def solve_batch(batch: IntArray) -> IntArray:
        sizes, items = terms.locate_rows(batch)
        batch_terms = RaggedArray.from_sizes(sizes, terms.codes[items], label_weights.values[items])
        rows, columns = _select_labels(batch_terms, scaled_sizes[items], empty_weights[batch], beta)
        selected: IntArray = labels.offsets[batch][rows] + columns
        return selected

    batch_size = dataset.parallel.chunk_size
    thread_count = dataset.parallel.thread_count if len(keys) > batch_size else 1
    keep_mask = np.zeros(len(keys), bool)
    for selected in map_in_threads(solve_batch, _split_into_batches(labels.sizes, batch_size), thread_count):
        keep_mask[selected] = True
    return labels.filter_items(keep_mask)


def _split_into_batches(widths: IntArray, batch_size: int) -> list[IntArray]:
    """Partition the groups with non-zero `widths` into batches whose widths are within a factor of 2."""
    order = argsort_codes(widths)[np.count_nonzero(widths == 0) :]
    widths = widths[order]
    is_start = mark_run_starts(np.log2(widths) // 1) | mark_run_starts(compute_offsets(widths)[:-1] // batch_size)
    return [order[start:stop] for start, stop in pairwise([*np.flatnonzero(is_start).tolist(), len(order)])]


def _select_labels(
    terms: RaggedArray, scaled_sizes: FloatArray, empty_weights: FloatArray, beta: float
) -> tuple[IntArray, IntArray]:
    """Return the group and the code of each label in an optimal set.

    Parameters
    ----------
    terms
        A row per group, with a label code and a weight per term.
    scaled_sizes
        β²|y| of each term, shape (item_count,).
    empty_weights
        The weight of each group's empty sets, which is the value of predicting the empty set.
    """
    group_count, term_groups, starts = len(terms), terms.get_row_indices(), terms.offsets[:-1]
    widths = np.maximum.reduceat(terms.codes, starts) + 1
    candidate_sizes = np.arange(1, widths.max() + 1)
    cells = term_groups * len(candidate_sizes) + terms.codes
    extremes = [function.reduceat(scaled_sizes, starts)[:, None] for function in (np.minimum, np.maximum)]

    def compute_label_scores(sizes: IntArray) -> FloatArray:
        term_values = terms.values / (scaled_sizes + sizes.take(term_groups))
        sums = sum_by_group(cells, term_values, group_count * len(candidate_sizes))
        return (1 + beta**2) * sums.reshape(group_count, -1)

    best_sizes, best_values = np.zeros(group_count, np.int64), empty_weights.copy()
    upper_bounds = np.where(candidate_sizes <= widths[:, None], np.inf, 0)
    while True:
        max_bounds = upper_bounds.max(axis=1)
        rows = np.flatnonzero((max_bounds > 0) & (max_bounds >= best_values * (1 - 10 * RELATIVE_TOLERANCE)))
        if not len(rows):
            break
        next_sizes = upper_bounds.argmax(axis=1) + 1
        top_sums = np.sort(compute_label_scores(next_sizes)[rows])[:, ::-1].cumsum(axis=1)
        sizes, incumbents = next_sizes[rows], best_values[rows]
        values = top_sums[np.arange(len(rows)), sizes - 1]
        is_better = is_greater(values, incumbents) | ((sizes < best_sizes[rows]) & ~is_greater(incumbents, values))
        best_sizes[rows[is_better]], best_values[rows[is_better]] = sizes[is_better], values[is_better]
        ratios = [(extreme[rows] + sizes[:, None]) / (extreme[rows] + candidate_sizes) for extreme in extremes]
        upper_bounds[rows] = np.minimum(upper_bounds[rows], top_sums * np.maximum(*ratios))
        upper_bounds[rows, sizes - 1] = 0
    rows, ranks = np.nonzero(candidate_sizes <= best_sizes[:, None])
    return rows, argsort_descending_with_tolerance(compute_label_scores(best_sizes))[rows, ranks]
