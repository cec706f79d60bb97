"""Variance estimators for rows that are correlated in file order, over time or within a series.

All of them estimate the variance of Σ weight × influence. See "Dependent rows" in docs/intervals.md.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray, mark_run_starts, renumber_codes, sum_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import ROW_ARRAY_TYPES, get_partitioning, is_partitioned, map_partitions
from evalcli.core.partitioning import LocalValues
from evalcli.core.predictions import DensePrediction, Prediction
from evalcli.core.segments import Segments
from evalcli.core.series_history import ORIGIN, SERIES, TIME_STEP
from evalcli.statistics.sampling_units import SamplingUnits

_MAX_AUTOCORRELATION = 0.98
_BLOCKS_PER_COSINE = 16
_MAX_UNBLOCKED_TERMS = 50_000
_MIN_SERIES_COUNT = 4
_MIN_DETRENDED_COSINE_COUNT = 4


class VarianceEstimate(NamedTuple):
    variance: float
    degrees_of_freedom: int


def iter_serial_variances(
    dataset: Dataset[Any], predictions: Sequence[Prediction], influence: FloatArray, is_tested: BoolArray
) -> Iterator[tuple[int, list[VarianceEstimate]]]:
    """Yield each segment of `is_tested` (G,) whose rows appear dependent, with the estimates for `influence` (n,).

    The rows are ordered by `row_arrays[TIME_STEP]` if it exists. Otherwise file order is used, unless there are
    clusters or the segment is sorted by the target or by one of `predictions`.
    """
    segments, select = dataset.segments, dataset.segments.select_segment
    terms = influence if dataset.sample_weight is None else influence * dataset.sample_weight
    if TIME_STEP in dataset.row_arrays:
        for segment in np.flatnonzero(is_tested).tolist():
            rows = dataset.select_segment(segment)
            yield segment, _estimate_panel_variances(rows, select(influence, segment), select(terms, segment))
        return
    if dataset.cluster_indices is not None:
        return
    correlations = _compute_autocorrelations(terms, segments)
    if terms is not influence:  # unequal weights attenuate the autocorrelation
        correlations = np.maximum(correlations, _compute_autocorrelations(influence, segments))
    is_dependent = correlations > 2 / np.sqrt(segments.sizes)
    target: list[Any] = [dataset.y_true] if isinstance(dataset.y_true, ROW_ARRAY_TYPES) else []
    columns = [column for prediction in predictions for column in _list_model_columns(prediction)]
    # The autocorrelation of a gain is about the product of those of the target and the prediction, each of which is
    # easier to detect.
    is_possible = is_tested & ~is_dependent & (correlations > 0)
    if target and columns and is_possible.any():
        is_possible &= dataset.get_cached("is_autocorrelated", lambda: _mark_autocorrelated(target[0], segments))
        if is_possible.any():
            is_dependent |= is_possible & _mark_autocorrelated(columns[0], segments)
    for segment in np.flatnonzero(is_tested & is_dependent).tolist():
        if not any(_is_sorted(select(values, segment)) for values in target + columns):
            segment_terms = select(terms, segment)
            cosine_estimate = _estimate_cosine_variance(segment_terms, _count_cosines(len(segment_terms)))
            yield segment, [_estimate_autoregressive_variance(segment_terms), cosine_estimate]


def _estimate_panel_variances(
    dataset: Dataset[Any], influence: FloatArray, terms: FloatArray
) -> list[VarianceEstimate]:
    """Return estimates from the sums per time step, which include shocks common to all series, and per series."""
    step_sums = sum_by_group(_get_dense_indices(dataset, TIME_STEP), terms, 0)
    step_count = len(step_sums)
    cosine_count = _count_cosines(step_count)
    series = SamplingUnits(dataset.segments, dataset.sample_weight, _get_dense_indices(dataset, SERIES))
    has_single_origin = ORIGIN in dataset.row_arrays and not _get_dense_indices(dataset, ORIGIN).any()
    estimates = []
    if series.count[0] >= _MIN_SERIES_COUNT and (has_single_origin or series.count[0] > cosine_count):
        variance = series.estimate_covariance([influence]).item()
        estimates.append(VarianceEstimate(variance, series.degrees_of_freedom.item()))
        if not _has_common_shocks(step_sums, terms):
            return estimates
        if has_single_origin:
            # The gain has a trend in the lead time, which is not sampling error. The first cosine absorbs it.
            cosine_count = min(max(cosine_count, _MIN_DETRENDED_COSINE_COUNT), step_count - 2)
            return [*estimates, _estimate_cosine_variance(step_sums, cosine_count, 2)] if cosine_count else estimates
    if step_count >= 2:
        estimates.append(_estimate_autoregressive_variance(step_sums))
    if _is_autocorrelated(step_sums):
        estimates.append(_estimate_cosine_variance(step_sums, cosine_count))
    return estimates


def _get_dense_indices(dataset: Dataset[Any], name: str) -> IntArray:
    """Return the ranks of the integer row array `name` among its distinct values, or zeros if it is absent."""

    def renumber_indices() -> IntArray:
        indices = np.asarray(dataset.row_arrays.get(name, np.zeros(len(dataset), np.int8)))
        offsets = np.subtract(indices, indices.min(), dtype=np.int64)
        return renumber_codes(offsets, int(offsets.max()) + 1)[0]

    return dataset.get_cached(("dense_indices", name), renumber_indices)


def _has_common_shocks(step_sums: FloatArray, terms: FloatArray) -> bool:
    """Return whether `step_sums` (T,) are autocorrelated, or vary more than sums of independent `terms` (n,) do."""
    if len(step_sums) < 2:
        return False
    expected_sum_of_squares = (terms @ terms) * (1 - 1 / len(step_sums))
    threshold = 1 + math.sqrt(2 / (len(step_sums) - 1))  # the mean of χ²/ν plus one standard deviation
    return bool(step_sums @ step_sums > threshold * expected_sum_of_squares) or _is_autocorrelated(step_sums)


def _compute_autocorrelations(terms: FloatArray, segments: Segments) -> FloatArray:
    """Return the lag-1 autocorrelation in each segment of `terms` (n,), whose means are 0."""
    sums_of_squares = segments.sum_products(terms, terms)
    is_defined = (sums_of_squares > 0) & (sums_of_squares < np.inf)
    return np.where(is_defined, segments.sum_lagged_products(terms) / sums_of_squares, 0.0)


def _compute_autocorrelation(terms: FloatArray) -> float:
    return float(_compute_autocorrelations(terms, Segments.from_row_count(len(terms)))[0])


def _mark_autocorrelated(values: Array, segments: Segments) -> BoolArray:
    residuals = values - segments.expand_to_rows(segments.mean(values))
    return _compute_autocorrelations(residuals, segments) > 2 / np.sqrt(segments.sizes)


def _is_autocorrelated(terms: FloatArray) -> bool:
    return _compute_autocorrelation(terms) > 2 / math.sqrt(len(terms))


def _estimate_autoregressive_variance(terms: FloatArray) -> VarianceEstimate:
    """Return the variance of Σ `terms` (n,) on n(1 − r)/(1 + r) effective rows, for a bias-corrected AR(1) r."""
    term_count = len(terms)
    correlation = _compute_autocorrelation(terms)
    correlation = min(max(correlation + (1 + 3 * correlation) / term_count, 0), _MAX_AUTOCORRELATION)
    effective_count = max(term_count * (1 - correlation) / (1 + correlation), 2)
    variance = float(terms @ terms) / (term_count - 1) * term_count**2 / effective_count
    return VarianceEstimate(variance, max(math.floor(effective_count - 1 + 1e-9), 1))


def _count_cosines(term_count: int) -> int:
    return max(math.floor(0.4 * math.cbrt(term_count) ** 2 + 1e-9), 1)


def _estimate_cosine_variance(terms: FloatArray, cosine_count: int, first_frequency: int = 1) -> VarianceEstimate:
    """Return the equal-weighted cosine estimate: the mean of 2(Σₜ termsₜ cos(πj(t + ½)/n))² over frequencies j.

    A long series is summed in blocks first, which preserves its low frequencies and shortens the transform.
    """
    block_count = 1 << (_BLOCKS_PER_COSINE * cosine_count).bit_length()
    if len(terms) <= max(block_count, _MAX_UNBLOCKED_TERMS):
        block_count = len(terms)
    frequencies = np.arange(first_frequency, first_frequency + cosine_count)
    if partitioning := get_partitioning(terms):
        arguments = terms, LocalValues(partitioning.offsets), len(terms), block_count, first_frequency, cosine_count
        spectrum = reduce(np.add, partitioning.map(_transform_partition, *arguments))
    else:
        if block_count < len(terms):
            terms = np.add.reduceat(terms, np.arange(block_count) * len(terms) // block_count)
        spectrum = np.fft.rfft(terms, 2 * block_count)[frequencies]
    projections = (spectrum * np.exp(-0.5j * np.pi * frequencies / block_count)).real
    return VarianceEstimate(2 * float(np.mean(np.square(projections))), cosine_count)


def _transform_partition(
    terms: FloatArray, offset: int, term_count: int, block_count: int, first_frequency: int, frequency_count: int
) -> Array:
    """Return the contribution of the `terms` from index `offset` to the Fourier transform of the padded block sums."""
    from scipy.signal import zoom_fft

    blocks = ((offset + np.arange(1, len(terms) + 1)) * block_count - 1) // term_count
    band = [first_frequency, first_frequency + frequency_count]
    spectrum = zoom_fft(np.bincount(blocks - blocks[0], terms), band, frequency_count, fs=2 * block_count)
    shifted: Array = spectrum * np.exp(-1j * np.pi * np.arange(*band) * blocks[0] / block_count)
    return shifted


def _list_model_columns(prediction: Prediction) -> list[Array]:
    """Return the columns (n,) of a dense prediction that has an entry per row. A baseline has none."""
    if prediction.entry_indices is not None or prediction.is_constant or not isinstance(prediction, DensePrediction):
        return []
    entries = prediction.entries
    return [entries] if entries.ndim == 1 else [entries[:, index] for index in range(entries.shape[1])]


def _sample_order(values: Array) -> Array:
    """Return a short subsequence that is sorted exactly if `values` (n,) are, also when joined to its neighbours."""
    if values.dtype.kind != "f":
        run_values: Array = values[mark_run_starts(values)]
        return run_values[: len(np.unique(run_values)) + 1]
    steps = np.diff(values, append=values[-1])
    rise, fall = (steps > 0).argmax(), (steps < 0).argmax()
    return values.take(np.sort([0, rise, rise + 1, fall, fall + 1, len(values) - 1]), mode="clip")


def _is_sorted(values: Array) -> bool:
    """Return whether `values` (n,) vary and are monotonic or, for label codes, have one run per label."""
    if is_partitioned(values):
        values = np.concatenate(list(map_partitions(values, partial(_sample_order, values))))
    if values.dtype.kind != "f":
        run_values = values[mark_run_starts(values)]
        return 1 < len(run_values) == len(np.unique(run_values))
    return bool((values[1:] > values[:-1]).any() != (values[1:] < values[:-1]).any())
