"""Weighted sums over label sets, computed in chunks of rows to bound memory."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.ragged import RaggedArray


class LabelSets(NamedTuple):
    """n sets of the codes below `label_count`. All `weights` have shape (n,).

    Attributes
    ----------
    chunk_size
        The number of items that are processed at once.
    dense_fraction
        The fraction of the labels in a row above which a matrix product is faster than enumerating its pairs.
    """

    rows: RaggedArray
    label_count: int
    chunk_size: int = 1 << 17
    dense_fraction: float = 0.1

    def sum_by_label(self, weights: FloatArray) -> FloatArray:
        """Return the weight of the rows that contain each label, shape (label_count,)."""
        totals = np.zeros(self.label_count)
        for rows, codes in self._iter_chunks():
            totals += np.bincount(codes, weights[rows], self.label_count)
        return totals

    def count_hits(self, labels: IntArray) -> IntArray:
        """Return the number of `labels` in each row, shape (n,)."""
        hit_counts = np.zeros(len(self.rows), dtype=np.intp)
        for rows, _ in self._iter_matches(labels):
            np.add.at(hit_counts, rows, 1)
        return hit_counts

    def sum_by_pair(self, weights: FloatArray, labels: IntArray) -> FloatArray:
        """Return the weight of the rows that contain both `labels[i]` and `labels[j]`, shape (m, m)."""
        width = len(labels)
        totals = np.zeros((width, width))
        for rows, columns in self._iter_matches(labels):
            sizes = np.bincount(rows - rows[0])
            is_dense = sizes[rows - rows[0]] > self.dense_fraction * width
            if is_dense.any():
                totals += _sum_dense_pairs(rows[is_dense], columns[is_dense], weights, width)
            if not is_dense.all():
                totals += _sum_sparse_pairs(rows[~is_dense], columns[~is_dense], weights, width)
        return totals

    def sum_precisions(self, weights: FloatArray, order: IntArray) -> float:
        """Return Σ weight × (precision of `order` at the hit), over all hits in all rows."""
        total = 0.0
        for rows, positions in self._iter_matches(order):
            positions = np.sort(rows * len(order) + positions) % len(order)
            previous_hits = np.arange(len(rows)) - np.searchsorted(rows, rows)
            total += float((weights[rows] * (previous_hits + 1) / (positions + 1)).sum())
        return total

    def _iter_chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the row and the code of each item, in chunks of whole rows."""
        starts = np.searchsorted(self.rows.offsets, np.arange(0, self.rows.item_count, self.chunk_size))
        for start, stop in pairwise([*starts, len(self.rows)]):
            offsets = self.rows.offsets[start : stop + 1]
            yield np.repeat(np.arange(start, stop), np.diff(offsets)), self.rows.codes[offsets[0] : offsets[-1]]

    def _iter_matches(self, labels: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the row and the index in `labels` of each item that is among them, in non-empty chunks."""
        index_by_code = np.full(self.label_count, -1)
        index_by_code[labels] = np.arange(len(labels))
        for rows, codes in self._iter_chunks():
            indices = index_by_code.take(codes)
            matches = np.flatnonzero(indices >= 0)
            if len(matches):
                yield rows[matches], indices[matches]


def _sum_dense_pairs(rows: IntArray, columns: IntArray, weights: FloatArray, width: int) -> FloatArray:
    matrix_rows = np.cumsum(np.diff(rows, prepend=rows[0]) > 0)
    matrix = np.zeros((matrix_rows[-1] + 1, width))
    matrix[matrix_rows, columns] = np.sqrt(weights[rows])
    return matrix.T @ matrix


def _sum_sparse_pairs(rows: IntArray, columns: IntArray, weights: FloatArray, width: int) -> FloatArray:
    totals = np.zeros(width * width)
    item_weights = weights[rows]
    totals[:: width + 1] = np.bincount(columns, item_weights, width)
    padded_rows = np.append(rows, -1)
    items, distance = np.arange(len(rows)), 1
    while len(items := items[padded_rows[items + distance] == rows[items]]):
        first, second, pair_weights = columns[items], columns[items + distance], item_weights[items]
        np.add.at(totals, first * width + second, pair_weights)
        np.add.at(totals, second * width + first, pair_weights)
        distance += 1
    return totals.reshape(width, width)
