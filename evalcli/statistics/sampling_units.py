"""The independent units of a dataset, which are its rows or its clusters, and the variance of sums over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, renumber_codes, sum_by_group
from evalcli.core.partitioned_array import take_values
from evalcli.core.segments import Segments

# A unit that is its whole stratum has leverage 1 and residual 0, so the correction needs an upper bound.
_MAX_LEVERAGE = 0.75


class Strata(NamedTuple):
    """The subsets of each segment within which a statistic takes means, as `codes` (n,) below `code_count`."""

    codes: IntArray
    code_count: int


class SamplingUnits:
    """The rows of `segments`, with optional `sample_weight` (n,) and `cluster_indices` (n,).

    Rows of weight 0 are ignored. Every attribute and result has an element for each segment.

    Attributes
    ----------
    count
        The number of units with a positive weight.
    total_weight, squared_weight_sum
        The sum of the units' weights, and of their squares.
    degrees_of_freedom
        Kish's effective number of units, (Σw)² / Σw², minus 1.
    mean_unit_weight, mean_row_weight
        The size-biased means Σw² / Σw of the weights of the units and of the rows.
    """

    @np.errstate(invalid="ignore")  # all rows of a segment may have the weight 0
    def __init__(self, segments: Segments, sample_weight: FloatArray | None, cluster_indices: IntArray | None) -> None:
        self.segments = self._unit_segments = segments
        self.sample_weight = sample_weight
        self.cluster_indices = cluster_indices
        unit_weights = sample_weight
        if cluster_indices is not None:
            cluster_count = int(cluster_indices.max()) + 1
            keys = segments.combine_codes(cluster_indices, cluster_count)
            self.cluster_indices, keys = renumber_codes(keys, segments.count * cluster_count)
            self._unit_segments = Segments.from_indices(keys // cluster_count)
            unit_weights = sum_by_group(self.cluster_indices, sample_weight, 0)
        self.count = segments.sizes
        self.total_weight = self.squared_weight_sum = segments.sizes.astype(np.float64)
        if unit_weights is not None:
            self.count = self._unit_segments.sum(unit_weights != 0)
            self.total_weight = self._unit_segments.sum(unit_weights)
            self.squared_weight_sum = self._unit_segments.sum_products(unit_weights, unit_weights)
        effective_counts = np.rint(self.total_weight**2 / self.squared_weight_sum)
        self.degrees_of_freedom: IntArray = np.fmax(effective_counts - 1, 1).astype(np.int64)
        self.mean_unit_weight = self.mean_row_weight = self.squared_weight_sum / self.total_weight
        if cluster_indices is not None:
            row_squares = (
                segments.sizes if sample_weight is None else segments.sum_products(sample_weight, sample_weight)
            )
            self.mean_row_weight = row_squares / self.total_weight

    def estimate_design_effect(self, residuals: FloatArray) -> FloatArray:
        """Return the ratio of the clustered to the i.i.d. variance of the weighted sum of `residuals` (n,), at least 1.

        Where all `residuals` are 0, assume an intra-cluster correlation of 1.
        """
        if self.cluster_indices is None:
            return np.ones(self.segments.count)
        terms = residuals if self.sample_weight is None else residuals * self.sample_weight
        independent_variances = self.segments.sum_products(terms, terms)
        cluster_sums = sum_by_group(self.cluster_indices, terms, 0)
        ratios = self._unit_segments.sum_products(cluster_sums, cluster_sums) / independent_variances
        return np.where(independent_variances == 0, self.mean_unit_weight / self.mean_row_weight, np.maximum(ratios, 1))

    def estimate_covariance(
        self, influences: Sequence[FloatArray], strata: Strata | None = None, extra_weights: FloatArray | float = 0.0
    ) -> FloatArray:
        """Return the sandwich covariance of k statistics, shape (G, k, k).

        It is Σ u uᵀ over the units, where u sums weight × influence / √(1 − leverage) over the rows of a unit, and
        the leverage is the unit's fraction of the weight of the row's stratum.

        Parameters
        ----------
        influences
            For each statistic, its derivative with respect to each row's weight, shape (n,).
        strata
            Default: one stratum per segment.
        extra_weights
            The weight that each stratum has in addition to these rows, shape (G, strata.code_count).
        """
        if strata is None and self.sample_weight is None and self.cluster_indices is None:  # one leverage per segment
            factors: FloatArray = 1 / (1 - np.minimum(1 / self.total_weight, _MAX_LEVERAGE))
            return self.segments.compute_gram_matrices(influences) * factors[:, None, None]
        scales = 1 / np.sqrt(1 - np.minimum(self._compute_leverages(strata, extra_weights), _MAX_LEVERAGE))
        if self.sample_weight is not None:
            scales *= self.sample_weight
        terms = [influence * scales for influence in influences]
        if self.cluster_indices is not None:
            terms = [sum_by_group(self.cluster_indices, row_terms, 0) for row_terms in terms]
        return self._unit_segments.compute_gram_matrices(terms)

    def count_singleton_strata(self, strata: Strata) -> tuple[IntArray, IntArray]:
        """Return the number of `strata` that lie within a single unit, and the number of non-empty strata."""
        sizes = self.segments.sum_by_code(strata.codes, None, strata.code_count)
        is_singleton = sizes == 1
        if self.cluster_indices is not None:
            is_whole_stratum = self._compute_leverages(strata) > 1 - 1e-9
            is_singleton = self.segments.sum_by_code(strata.codes, is_whole_stratum, strata.code_count) > 0
        return np.count_nonzero(is_singleton, axis=1), np.count_nonzero(sizes, axis=1)

    def _compute_leverages(self, strata: Strata | None, extra_weights: FloatArray | float = 0.0) -> FloatArray:
        """Return, for each row, the weight of its unit within its stratum divided by the weight of that stratum."""
        cell_weights: FloatArray | float = 1.0 if self.sample_weight is None else self.sample_weight
        if self.cluster_indices is not None:
            cells = self.cluster_indices
            if strata is not None:
                keys = cells * np.int64(strata.code_count) + strata.codes
                cells, _ = renumber_codes(keys, len(cells) * strata.code_count)
            cell_weights = sum_by_group(cells, self.sample_weight, 0).take(cells)
        if strata is None:
            leverages: FloatArray = cell_weights / self.segments.expand_to_rows(self.total_weight)
            return leverages
        stratum_weights = self.segments.sum_by_code(strata.codes, self.sample_weight, strata.code_count) + extra_weights
        return cell_weights / take_values(stratum_weights, self.segments.combine_codes(*strata))
