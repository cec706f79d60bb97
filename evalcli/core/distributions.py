"""Nonparametric predictive distributions of a continuous target: quantiles, ensembles and empirical distributions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_floats, compute_offsets
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.predictions import ContinuousPrediction, PredictionType
from evalcli.core.sorted_groups import SortedGroups

DECILES = tuple(index / 10 for index in range(1, 10))


@dataclass(frozen=True, eq=False)
class QuantilePrediction(ContinuousPrediction):
    """The quantiles at the ascending `levels`, shape (m, len(levels)). They may cross."""

    prediction_type = PredictionType.QUANTILES
    levels: tuple[float, ...] = field(kw_only=True)


class EnsemblePrediction(ContinuousPrediction):
    """Equally likely samples, shape (m, sample_count). Each entry is sorted."""

    prediction_type = PredictionType.ENSEMBLE


class DistributionTable(NamedTuple):
    """d discrete distributions, with the prefix sums that evaluate one at a point in logarithmic time.

    Attributes
    ----------
    starts, sizes
        Shape (d,). Distribution i has the `sizes[i]` elements from `starts[i]` in each of the next three arrays.
    values
        The ascending support of each distribution X.
    cumulative_probabilities, cumulative_deviations
        Σ p and Σ p × (x − E[X]) up to and including each of `values`.
    means, spreads
        E[X] and ½E|X − X′|, shape (d,).
    """

    starts: IntArray
    sizes: IntArray
    values: FloatArray
    cumulative_probabilities: FloatArray
    cumulative_deviations: FloatArray
    means: FloatArray
    spreads: FloatArray

    @staticmethod
    def from_groups(groups: SortedGroups) -> "DistributionTable":
        """Build the weighted empirical distribution of each of `groups`."""
        tables: list[DistributionTable] = []
        distribution_count = 0

        def add_block(values: FloatArray, weights: FloatArray | None) -> tuple[FloatArray, FloatArray]:
            nonlocal distribution_count
            tables.append(_tabulate_block(values, weights))
            distribution_count += len(values)
            indices = np.arange(distribution_count - len(values), distribution_count, dtype=np.float64)
            return indices, indices

        order = groups.solve_ranges(add_block)[:, 0].astype(np.int64)
        table = DistributionTable.concatenate(tables)
        return table._replace(
            starts=table.starts[order], sizes=table.sizes[order], means=table.means[order], spreads=table.spreads[order]
        )

    @staticmethod
    def concatenate(tables: Sequence["DistributionTable"]) -> "DistributionTable":
        """Return the distributions of all `tables`, in order."""
        if len(tables) == 1:
            return tables[0]
        offsets = compute_offsets(np.array([len(table.values) for table in tables]))
        shifted = [table._replace(starts=table.starts + offset) for table, offset in zip(tables, offsets, strict=False)]
        return DistributionTable(*(np.concatenate(arrays) for arrays in zip(*shifted, strict=True)))

    def compute_quantiles(self, indices: IntArray, level: float) -> FloatArray:
        """Return the midpoint of the range of the `level` quantile of each distribution in `indices` (k,)."""
        ends = []
        for threshold in level * (1 - RELATIVE_TOLERANCE), level * (1 + RELATIVE_TOLERANCE):
            counts = self._count_at_most(self.cumulative_probabilities, indices, np.full(len(indices), threshold))
            ends.append(self.values[self.starts[indices] + np.minimum(counts, self.sizes[indices] - 1)])
        return ends[0] / 2 + ends[1] / 2

    def compute_crps(self, indices: IntArray, y_true: FloatArray) -> FloatArray:
        """Return E|X − y| − ½E|X − X′| for each pair of `indices` and `y_true` (n,)."""
        counts = self._count_at_most(self.values, indices, y_true)
        starts = self.starts[indices]
        last_indices = starts + counts - 1
        probabilities = np.where(counts > 0, self.cumulative_probabilities[last_indices], 0)
        deviations = np.where(counts > 0, self.cumulative_deviations[last_indices], 0)
        rounding_errors = self.cumulative_deviations[starts + self.sizes[indices] - 1]  # of the means
        distances = (y_true - self.means[indices]) * (2 * probabilities - 1) - 2 * deviations + rounding_errors
        scores: FloatArray = distances - self.spreads[indices]
        return scores

    def _count_at_most(self, array: FloatArray, indices: IntArray, limits: FloatArray) -> IntArray:
        """Return the number of elements of `array` up to each of `limits` (n,), within its distribution."""
        counts = np.zeros(len(limits), dtype=np.int64)
        if len(self.starts) == 1:
            order = argsort_floats(limits)  # a search for sorted keys stays in the CPU cache
            counts[order] = np.searchsorted(array, limits[order], side="right")
            return counts
        starts, sizes = self.starts[indices], self.sizes[indices]
        for bit in reversed(range(int(sizes.max(initial=0)).bit_length())):
            candidates = np.minimum(counts + (1 << bit), sizes)
            counts = np.where(array.take(starts + candidates - 1) <= limits, candidates, counts)
        return counts


def _tabulate_block(values: FloatArray, weights: FloatArray | None) -> DistributionTable:
    """Return the distribution of each sorted row of `values` (d, n)."""
    count, size = values.shape
    if weights is None:
        weights = np.broadcast_to(1.0, values.shape)
    cumulative = np.cumsum(weights, axis=1)
    probabilities = weights / cumulative[:, -1:]
    cumulative /= cumulative[:, -1:].copy()
    medians = values[:, size // 2]
    means = medians + ((values - medians[:, None]) * probabilities).sum(axis=1)
    deviations = np.cumsum((values - means[:, None]) * probabilities, axis=1)
    spreads = (np.diff(values, axis=1) * cumulative[:, :-1] * (1 - cumulative[:, :-1])).sum(axis=1)  # ∫ F(1 − F)
    starts, sizes = np.arange(count) * size, np.full(count, size)
    return DistributionTable(starts, sizes, values.ravel(), cumulative.ravel(), deviations.ravel(), means, spreads)


@dataclass(frozen=True, eq=False)
class EmpiricalPrediction(ContinuousPrediction):
    """The distribution of offset + scale × X, shape (m, 3): the index of X in `table`, the offset and the scale."""

    prediction_type = PredictionType.EMPIRICAL
    table: DistributionTable = field(kw_only=True)

    @staticmethod
    def from_groups(groups: SortedGroups) -> "EmpiricalPrediction":
        """Return one entry per group: its weighted empirical distribution."""
        table = DistributionTable.from_groups(groups)
        entries = np.column_stack(np.broadcast_arrays(np.arange(len(table.starts)), 0.0, 1.0))
        return EmpiricalPrediction(entries, table=table)

    @cached_property
    def deciles(self) -> FloatArray:
        """The summary of each entry in reports, shape (m, 9)."""
        return self.compute_quantiles(DECILES)

    def compute_means(self) -> FloatArray:
        """Return the mean of each entry, shape (m,)."""
        indices, offsets, scales = _split_columns(self.entries)
        return offsets + scales * self.table.means[indices]

    def compute_quantiles(self, levels: Sequence[float]) -> FloatArray:
        """Return the quantiles of each entry, shape (m, len(levels))."""
        indices, offsets, scales = _split_columns(self.entries)
        used_indices, codes = np.unique(indices, return_inverse=True)
        quantiles = np.column_stack([self.table.compute_quantiles(used_indices, level) for level in levels])
        return offsets[:, None] + scales[:, None] * quantiles[codes]

    def compute_crps(self, y_true: FloatArray) -> FloatArray:
        """Return the CRPS of each row, shape (n,)."""
        indices, offsets, scales = _split_columns(self.y_pred)
        return scales * self.table.compute_crps(indices, (y_true - offsets) / scales)

    def _transform_entries(self, entries: FloatArray, offsets: FloatArray, scales: FloatArray) -> FloatArray:
        return np.hstack(
            np.broadcast_arrays(entries[:, :1], offsets + scales * entries[:, 1:2], scales * entries[:, 2:])
        )

    def _append_entries(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        first_indices = compute_offsets(np.array([len(part.table.starts) for part in parts]))
        entries = [part.entries + np.array([index, 0, 0]) for part, index in zip(parts, first_indices, strict=False)]
        table = DistributionTable.concatenate([part.table for part in parts])
        return replace(self, entries=np.concatenate(entries), table=table)


def _split_columns(entries: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    return entries[:, 0].astype(np.int64), entries[:, 1], entries[:, 2]
