"""The mean absolute scaled error (Hyndman and Koehler, 2006)."""

from dataclasses import replace
from typing import Any

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, concatenate_ranges, sum_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PointPrediction
from evalcli.core.series_history import SERIES, SeriesHistory, get_row_indices
from evalcli.metrics.continuous import define_median_loss
from evalcli.metrics.definition import Metric
from evalcli.metrics.regression import fit_quantile
from evalcli.metrics.scorers import PointwiseScorer

ERROR_SCALE = "error_scale"  # the key of `Dataset.row_arrays`; a row with 0 is excluded


def compute_error_scales(train: Dataset[FloatArray], season: int, rows: Dataset[Any]) -> FloatArray:
    """Return, for each of `rows`, the mean of |yₜ − yₜ₋ₘ| over its series in `train`, with m = `season`.

    It is 0 for a series without two train rows that are m steps apart. Row weights are not used.
    """
    scales = train.get_cached(("error_scales", season), lambda: _compute_series_scales(train, season))
    return scales.take(get_row_indices(rows, SERIES), mode="clip")


def _compute_series_scales(train: Dataset[FloatArray], season: int) -> FloatArray:
    """Return the scale of each series up to the last of `train`, followed by a 0 for all later series."""
    history = SeriesHistory.from_dataset(train)
    scales = np.zeros(history.series[-1] + 2)
    starts, sizes = history.series_offsets[:-1], np.diff(history.series_offsets)
    if (history.steps[starts + sizes - 1] - history.steps[starts] == sizes - 1).all():  # no gaps: subtract two slices
        values = train.y_true.take(history.rows)
        changes = np.zeros(len(values))
        np.subtract(values[season:], values[:-season], out=changes[season:])
        changes[concatenate_ranges(starts, np.minimum(sizes, season))] = 0
        totals = np.add.reduceat(np.abs(changes, out=changes), starts)
        scales[history.series[starts]] = totals / np.maximum(sizes - season, 1)
        return scales
    current, previous = history.find_lagged_pairs(season)
    series = get_row_indices(train, SERIES).take(current).astype(np.intp)
    totals = sum_by_group(series, np.abs(train.y_true.take(current) - train.y_true.take(previous)), len(scales))
    return totals / np.maximum(sum_by_group(series, None, len(scales)), 1)


def add_error_scales(dataset: Dataset[Any], scales: FloatArray) -> Dataset[Any]:
    """Return `dataset` with `scales` (n,) as its ERROR_SCALE."""
    return replace(dataset, row_arrays={**dataset.row_arrays, ERROR_SCALE: scales})


def _get_error_scales(dataset: Dataset[Any]) -> FloatArray:
    return np.asarray(dataset.row_arrays[ERROR_SCALE])


def _compute_scaled_errors(
    y_true: FloatArray, prediction: PointPrediction, _: Metric, scales: FloatArray
) -> FloatArray:
    scaled_errors: FloatArray = np.abs(y_true - prediction.y_pred) / np.where(scales > 0, scales, np.inf)
    return scaled_errors


class _ScaledErrorScorer(PointwiseScorer):
    """Gives no weight to the rows whose scale is 0."""

    def mark_excluded_rows(self, dataset: Dataset[Any]) -> BoolArray | None:
        scales = _get_error_scales(dataset)
        return None if scales.all() else scales == 0


def _fit_scaled_median(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's median under the weights w / scale. A group of excluded rows gets its plain median."""
    scales = _get_error_scales(dataset)
    if not scales.all():
        groups = dataset.get_group_indices()
        is_in_excluded_group = (sum_by_group(groups, scales, dataset.group_count) == 0).take(groups)
        rows = np.flatnonzero((scales > 0) | is_in_excluded_group)
        dataset, scales = dataset[rows], np.where(is_in_excluded_group, 1, scales)[rows]
    if _is_constant_within_groups(scales, dataset):  # one series per group: the scale cancels
        return fit_quantile(dataset, 0.5)
    weights = (1 if dataset.sample_weight is None else dataset.sample_weight) / scales
    return fit_quantile(dataset.with_target(dataset.y_true, weights), 0.5)


def _is_constant_within_groups(values: FloatArray, dataset: Dataset[Any]) -> bool:
    if dataset.group_indices is None:
        return bool(values.min() == values.max())
    group_values = np.empty(dataset.group_count)
    group_values[dataset.group_indices] = values
    return np.array_equal(group_values.take(dataset.group_indices), values)


MASE = define_median_loss(
    "mase",
    "MASE",
    formula="mean of |y − ŷ| / s, where s is the series' mean of |yₜ − yₜ₋ₘ| on train, m = season or 1; needs time",
    optimum_description="the median weighted by 1/s",
    scorer=_ScaledErrorScorer(
        _compute_scaled_errors, row_array_names=(ERROR_SCALE,), undefined_reason="no_error_scale"
    ),
    fit_constant=_fit_scaled_median,
    caption="weighted median",
    functional="median",
    required_key="time",
)

DEFINITIONS = [MASE]
