"""The exact minimizer of Σ w × 2|y − c| / (|y| + |c|), by branch and bound over the sorted values.

A row's loss is 2 if y and c differ in sign, and otherwise 2 tanh(|log|y| − log|c|| / 2), which is concave in log|c| on
each side of y. So some value y is optimal. Also, on an interval of one sign, the total of the rows outside it is
concave, and its smaller value at the two ends is a lower bound of the loss.
"""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.solvers.order_statistics import OptimalRange


def compute_symmetric_errors(y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
    """Return 2|y − ŷ| / (|y| + |ŷ|), with 0/0 = 0."""
    magnitudes = np.abs(y_true) + np.abs(y_pred)
    errors: FloatArray = 2 * np.abs(y_true - y_pred)
    np.divide(errors, magnitudes, out=errors, where=magnitudes > 0)
    return errors


def find_symmetric_percentage_range(values: FloatArray, weights: FloatArray | None, chunk_size: int) -> OptimalRange:
    """Return each group's smallest optimal value, twice. `values` and `weights` are sorted, shape (group_count, n)."""
    group_count, size = values.shape
    row_weights = np.broadcast_to(1.0, values.shape) if weights is None else weights
    totals = np.full(values.shape, np.inf)  # the loss at each value that has been evaluated

    def sum_errors(groups: IntArray, columns: IntArray, starts: IntArray, width: int) -> FloatArray:
        """Return the loss at `values[groups, columns]` of the `width` rows from each of `starts`."""
        windows = [np.lib.stride_tricks.sliding_window_view(array, width, axis=1) for array in (values, row_weights)]
        sums = np.zeros(len(groups))
        batch_size = max(chunk_size // width, 1)
        for first in range(0, len(groups), batch_size):
            batch = slice(first, first + batch_size)
            centers = values[groups[batch], columns[batch], None]
            for offset in range(0, width, chunk_size):
                rows = groups[batch], starts[batch], slice(offset, offset + chunk_size)
                sums[batch] += (compute_symmetric_errors(windows[0][rows], centers) * windows[1][rows]).sum(axis=1)
        return sums

    groups = np.arange(group_count)
    starts = np.zeros(group_count, dtype=np.int64)
    for column in 0, size - 1:
        totals[:, column] = sum_errors(groups, starts + column, starts, size)
    minima = np.minimum(totals[:, 0], totals[:, -1])
    width = size - 1
    while width > 1 and len(groups):
        # Each interval [start, start + width] is covered by two halves of equal width, which may overlap.
        half_width = (width + 1) // 2
        groups, starts = np.tile(groups, 2), np.concatenate([starts, starts + width - half_width])
        groups, starts = np.divmod(np.unique(groups * size + starts), size)
        width = half_width
        for columns in starts, starts + width:
            is_new = np.isinf(totals[groups, columns])
            new_totals = sum_errors(groups[is_new], columns[is_new], np.zeros_like(starts[is_new]), size)
            totals[groups[is_new], columns[is_new]] = new_totals
            np.minimum.at(minima, groups[is_new], new_totals)
        lower_bounds = np.minimum(
            *(totals[groups, ends] - sum_errors(groups, ends, starts, width + 1) for ends in (starts, starts + width))
        )
        first_values, last_values = values[groups, starts], values[groups, starts + width]
        contains_zero = (first_values <= 0) & (last_values >= 0)
        may_improve = contains_zero | (lower_bounds <= minima[groups] * (1 + RELATIVE_TOLERANCE))
        keep_mask = may_improve & (first_values < last_values)
        groups, starts = groups[keep_mask], starts[keep_mask]
    best_columns = (totals <= minima[:, None] * (1 + RELATIVE_TOLERANCE)).argmax(axis=1)
    best_values = values[np.arange(group_count), best_columns]
    return best_values, best_values
