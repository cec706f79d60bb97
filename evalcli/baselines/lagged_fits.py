"""Quantiles and distributions from a naive forecast, fitted on the pairs of train rows at the same lag."""

from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, IntArray, concatenate_ranges, split_indices_by_group
from evalcli.baselines.grouped import GroupBaseline
from evalcli.baselines.offset_search import add_offsets, fit_offsets
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import ContinuousPrediction, Prediction
from evalcli.core.series_history import SERIES, SeriesHistory, get_row_indices
from evalcli.metrics.definition import Metric

MIN_GROUP_PAIRS = 10  # a series or label with fewer pairs gets the fit of all pairs
_MIN_RECENT_ROWS = 50
_MAX_SEARCH_PAIRS = 500_000  # the offset search evaluates the loss 65 times on each pair


class LagBudget(NamedTuple):
    """Bounds the work of all fits together.

    Attributes
    ----------
    max_lag_count
        With more distinct lags, each is rounded up to a geometric grid of this size.
    max_pair_count
        With more pairs over all lags, only the most recent rows of each series are used.
    """

    max_lag_count: int = 256
    max_pair_count: int = 10_000_000


_DEFAULT_BUDGET = LagBudget()


def predict_from_lagged_values(
    loss: Metric,
    train: Dataset[Any],
    test: Dataset[Any],
    values: Array,
    lags: IntArray,
    period: int,
    budget: LagBudget = _DEFAULT_BUDGET,
) -> Prediction:
    """Return the optimal prediction under `loss` for each row of `test`, given an earlier value of its series.

    For a number, that is the value plus the optimal constant of the series' train residuals yₜ − yₜ₋ₗ. For a class,
    it is the optimal constant of the train rows whose label l steps earlier was the same.

    Parameters
    ----------
    values, lags
        Shape (n,): the earlier value and its lag l. A row with the lag 0, or with a lag that fewer than two pairs of
        train rows have, gets the optimal constant of all train rows.
    period
        A lag that exceeds the train rows is replaced by the largest multiple of `period` that they have.
    """
    history = SeriesHistory.from_dataset(train)
    is_continuous = not loss.space.target_type.is_classification
    fitted_lags, lag_indices = _select_lags(history, lags, period, budget.max_lag_count)
    recent_indices = _select_recent_indices(history, budget.max_pair_count // len(fitted_lags))
    test_groups = get_row_indices(test, SERIES) if is_continuous else values
    group_count = int(max(test_groups.max(), history.series.max())) + 1 if is_continuous else len(loss.space.labels)
    parts: list[Prediction] = []
    entry_indices, offsets, entry_count = np.empty(len(test), np.int64), np.zeros(len(test)), 0
    for lag, rows in zip(fitted_lags.tolist(), split_indices_by_group(lag_indices, len(fitted_lags)), strict=True):
        current, previous = history.find_lagged_pairs(lag, recent_indices)
        queries = Dataset(test.y_true[rows], None, test_groups[rows], group_count)
        if lag == 0 or len(current) < 2:
            single_group = train.with_groups(np.zeros(len(train), np.int32), 1)
            part = GroupBaseline(loss).fit(single_group).predict(queries.with_groups(np.zeros(len(rows), np.int32), 1))
        elif is_continuous:
            residuals = train.y_true.take(current) - train.y_true.take(previous)
            weights = None if train.sample_weight is None else train.sample_weight.take(current)
            series = get_row_indices(train, SERIES).take(current)
            pairs = Dataset(residuals, weights, series, group_count, parallel=train.parallel)
            residual_loss = loss._replace(space=loss.space._replace(bounds=(-np.inf, np.inf)))
            part = GroupBaseline(residual_loss, MIN_GROUP_PAIRS).fit(pairs).predict(queries)
            offsets[rows] = values[rows]
        else:
            pairs = train[current].with_groups(train.y_true.take(previous), group_count)
            part = GroupBaseline(loss, MIN_GROUP_PAIRS).fit(pairs).predict(queries)
        entry_indices[rows] = entry_count + part.get_entry_indices(len(rows))
        entry_count += len(part.entries)
        parts.append(part)
    prediction = Prediction.concatenate(parts, entry_indices)
    return prediction.shift_and_scale(offsets, 1.0) if isinstance(prediction, ContinuousPrediction) else prediction


def shift_lagged_values(
    loss: Metric, train: Dataset[Any], test: Dataset[Any], values: FloatArray, lags: IntArray, period: int
) -> FloatArray:
    """Return `values` (n,) plus the offset that minimizes the custom `loss` on the train pairs of the series and lag.

    The parameters are those of `predict_from_lagged_values`. A lag with fewer than two pairs has the offset 0.
    """
    history = SeriesHistory.from_dataset(train)
    fitted_lags, lag_indices = _select_lags(history, lags, period, _DEFAULT_BUDGET.max_lag_count)
    recent_indices = _select_recent_indices(history, _MAX_SEARCH_PAIRS // len(fitted_lags))
    test_series = get_row_indices(test, SERIES)
    series_count = int(max(test_series.max(), history.series.max())) + 1
    offsets, is_nonnegative = np.zeros(len(test)), bool(train.y_true.min() >= 0)
    for lag, rows in zip(fitted_lags.tolist(), split_indices_by_group(lag_indices, len(fitted_lags)), strict=True):
        current, previous = history.find_lagged_pairs(lag, recent_indices)
        if lag == 0 or len(current) < 2:
            continue
        pairs, lagged_values = train[current].ungrouped, train.y_true.take(previous)
        series = get_row_indices(pairs, SERIES)
        series_offsets = fit_offsets(loss, pairs.with_groups(series, series_count), lagged_values, is_nonnegative)
        is_small = np.bincount(series, minlength=series_count) < MIN_GROUP_PAIRS
        if is_small.any():
            series_offsets[is_small] = fit_offsets(loss, pairs, lagged_values, is_nonnegative)[0]
        offsets[rows] = series_offsets.take(test_series[rows])
    return add_offsets(loss, values, offsets, is_nonnegative)


def _select_lags(history: SeriesHistory, lags: IntArray, period: int, max_lag_count: int) -> tuple[IntArray, IntArray]:
    """Return the distinct lags to fit, and the index among them for each of `lags` (n,)."""
    offsets = history.series_offsets
    max_lag = int((history.steps[offsets[1:] - 1] - history.steps[offsets[:-1]]).max()) - 1  # it has two pairs
    unit = period if max_lag >= period else 1
    max_lag = max(max_lag - max_lag % unit, 0)
    lags = np.minimum(lags, max_lag)
    distinct_lags, lag_indices = np.unique(lags, return_inverse=True)
    if len(distinct_lags) <= max_lag_count:
        return distinct_lags, lag_indices
    grid = np.append(0, unit * np.geomspace(1, -(-distinct_lags[-1] // unit), max_lag_count).round().astype(np.int64))
    return np.unique(grid[np.searchsorted(grid, lags)], return_inverse=True)


def _select_recent_indices(history: SeriesHistory, max_count: int) -> IntArray | None:
    """Return the last indices of each series of `history`, about `max_count` in all, or None for all indices."""
    if len(history.rows) <= max_count:
        return None
    offsets = history.series_offsets
    sizes = np.minimum(np.diff(offsets), max(max_count // (len(offsets) - 1), _MIN_RECENT_ROWS))
    return concatenate_ranges(offsets[1:] - sizes, sizes)
