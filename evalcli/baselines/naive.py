"""Naive and seasonal naive forecasts: the last value that was known at each row's forecast origin."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, IntArray
from evalcli.baselines.constant import ConstantBaseline
from evalcli.baselines.lagged_fits import predict_from_lagged_values, shift_lagged_values
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import DensePrediction, LabelPrediction, PointPrediction, Prediction, PredictionType
from evalcli.core.series_history import NOT_FOUND, ORIGIN, SeriesHistory, get_row_indices, get_series_and_steps
from evalcli.core.target_type import TargetType
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import DEFINITIONS

_ASYMMETRIC_FUNCTIONALS = ("quantile", "expectile")


class LastValues(NamedTuple):
    """What is known about each of n rows at its origin.

    Attributes
    ----------
    values
        The target of the row that the forecast repeats. Arbitrary where `lags` is 0.
    lags
        The number of steps back to that row, or 0 if the series has no known value.
    is_fallback
        Whether the value of the last season is missing or, without a season, every value is.
    """

    values: Array
    lags: IntArray
    is_fallback: BoolArray


def is_point_metric(metric: Metric) -> bool:
    """Return whether the last value is scored as it is under `metric`, rather than through a fit."""
    definition = metric.definition
    is_point = definition.prediction_types[0] in (PredictionType.NUMBER, PredictionType.LABEL)
    return is_point and definition.functional not in _ASYMMETRIC_FUNCTIONALS


def _is_custom_loss(metric: Metric) -> bool:
    is_builtin = any(metric.definition.scorer is definition.scorer for definition in DEFINITIONS)
    return metric.space.target_type == TargetType.CONTINUOUS and not is_builtin


class NaiveBaseline(NamedTuple):
    """Repeats the last known value of each series that is a multiple of `period` steps before the row.

    If there is none, it repeats the last known value, and otherwise predicts the optimal constant of `loss`.

    Attributes
    ----------
    has_fixed_origin
        Whether all forecasts are made at the end of their series' train rows. Otherwise each row has an ORIGIN,
        and the test rows before it are known too.
    """

    loss: Metric
    period: int = 1
    has_fixed_origin: bool = True

    def fit(self, train: Dataset[Any]) -> "FittedNaive":
        """Keep `train` as history. Which lags need a fit is known only from the test rows."""
        return FittedNaive(self, train)


class FittedNaive(NamedTuple):
    """A naive baseline with its train rows."""

    baseline: NaiveBaseline
    train: Dataset[Any]

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return the forecast of each row of `test`."""
        loss, (values, lags, _) = self.baseline.loss, self._get_last_values(test)
        if not is_point_metric(loss):
            return predict_from_lagged_values(loss, self.train, test, values, lags, self.baseline.period)
        if _is_custom_loss(loss):
            values = shift_lagged_values(loss, self.train, test, values, lags, self.baseline.period)
        if not lags.all():
            constant = convert_prediction(ConstantBaseline(loss).fit(self.train).predict(test), loss)
            assert isinstance(constant, DensePrediction)
            values = np.where(lags > 0, values, constant.y_pred)
        return LabelPrediction(values) if loss.space.target_type.is_classification else PointPrediction(values)

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return the number of rows that fall back to an earlier season, the last value or the constant."""
        return test.count_rows(self._get_last_values(test).is_fallback)

    def _get_last_values(self, test: Dataset[Any]) -> LastValues:
        _, period, has_fixed_origin = self.baseline
        key = "last_values", self.train, period, has_fixed_origin  # shared by all losses
        return test.get_cached(key, lambda: find_last_values(self.train, test, period, has_fixed_origin))


def find_last_values(train: Dataset[Any], test: Dataset[Any], period: int, has_fixed_origin: bool) -> LastValues:
    """Return, for each row of `test`, the value that `NaiveBaseline` repeats."""
    series, steps = get_series_and_steps(test)
    if has_fixed_origin:
        history = SeriesHistory.from_dataset(train)
        indices = history.find_latest(series, steps - 1)
        last_known_steps = np.where(indices == NOT_FOUND, -1, history.steps.take(indices))
    else:
        last_known_steps = get_row_indices(test, ORIGIN) - 1
    if unscored := _get_unscored_values(test, 1):
        last_known_steps = np.maximum(last_known_steps, np.where(unscored[1] > 0, steps - unscored[1], -1))
    expected_lags = _compute_min_lags(steps, last_known_steps, period)
    values, lags = np.zeros(len(test), test.y_true.dtype), np.zeros(len(test), np.int64)

    def fill_unknown_rows(max_steps: IntArray, step_multiple: int) -> None:
        is_unknown = lags == 0
        for dataset in [train] if has_fixed_origin else [test, train]:  # a series' test rows are its latest
            rows = np.flatnonzero(lags == 0)
            history = SeriesHistory.from_dataset(dataset)
            indices = history.find_latest_in_phase(series[rows], max_steps[rows], step_multiple)
            rows, indices = rows[indices != NOT_FOUND], indices[indices != NOT_FOUND]
            values[rows] = dataset.y_true[history.rows[indices]]
            lags[rows] = steps[rows] - history.steps[indices]
        if unscored := _get_unscored_values(test, step_multiple):
            unscored_values, unscored_lags = unscored
            is_later = is_unknown & (unscored_lags > 0) & ((lags == 0) | (unscored_lags < lags))
            values[is_later], lags[is_later] = unscored_values[is_later], unscored_lags[is_later]

    fill_unknown_rows(steps - expected_lags, period)
    if period == 1:
        return LastValues(values, lags, lags == 0)
    is_fallback = lags != expected_lags
    fill_unknown_rows(last_known_steps, 1)
    return LastValues(values, lags, is_fallback)


def add_unscored_history(
    dataset: Dataset[Any], unscored: Dataset[Any], last_known_steps: IntArray, period: int
) -> Dataset[Any]:
    """Return `dataset` with two row arrays: the value that each row would repeat from `unscored`, and its lag or 0.

    `last_known_steps` (n,) is the last step of `unscored` that each row may use.
    """
    history, (series, steps) = SeriesHistory.from_dataset(unscored), get_series_and_steps(dataset)
    indices = history.find_latest_in_phase(series, steps - _compute_min_lags(steps, last_known_steps, period), period)
    lags = np.where(indices == NOT_FOUND, 0, steps - history.steps.take(indices))
    arrays = zip(_get_unscored_keys(period), (unscored.y_true[history.rows.take(indices)], lags), strict=True)
    return replace(dataset, row_arrays={**dataset.row_arrays, **dict(arrays)})


def _get_unscored_keys(period: int) -> tuple[str, str]:
    return f"unscored_value@{period}", f"unscored_lag@{period}"


def _get_unscored_values(dataset: Dataset[Any], period: int) -> tuple[Array, IntArray] | None:
    value_key, lag_key = _get_unscored_keys(period)
    if lag_key not in dataset.row_arrays:
        return None
    return np.asarray(dataset.row_arrays[value_key]), get_row_indices(dataset, lag_key)


def _compute_min_lags(steps: IntArray, last_known_steps: IntArray, period: int) -> IntArray:
    """Return the smallest multiple of `period` that reaches a known step from each of `steps`."""
    lags: IntArray = -((last_known_steps - steps.astype(np.int64)) // period) * period
    return lags
