"""The naive baselines against a row-by-row search, on series with gaps."""

from dataclasses import replace

import numpy as np
import pytest

from evalcli.baselines.lagged_fits import LagBudget, predict_from_lagged_values
from evalcli.baselines.naive import NaiveBaseline, find_last_values
from evalcli.core.dataset import Dataset
from evalcli.core.series_history import ORIGIN, SERIES, TIME_STEP
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.forecasting import compute_error_scales
from evalcli.metrics.registry import get_metric

SPACE = TargetSpace(TargetType.CONTINUOUS)


def generate_split(seed, series_count=5, train_steps=20, test_steps=12):
    rng = np.random.default_rng(seed)
    is_present = rng.random((series_count, train_steps + test_steps)) < rng.uniform(0.1, 1.3, (series_count, 1))
    is_present[0] = True
    series, steps = rng.permutation(np.argwhere(is_present)).T
    origins = np.maximum(steps - rng.integers(0, 9, len(steps)), 0)
    rows = Dataset(rng.normal(size=len(steps)), row_arrays={SERIES: series, TIME_STEP: steps, ORIGIN: origins})
    return rows[np.flatnonzero(steps < train_steps)], rows[np.flatnonzero(steps >= train_steps)]


def list_rows(dataset):
    return list(zip(*(dataset.row_arrays[name] for name in (SERIES, TIME_STEP, ORIGIN)), dataset.y_true, strict=True))


@pytest.mark.parametrize("has_fixed_origin", [True, False])
@pytest.mark.parametrize("period", [1, 3, 7, 50])
def test_forecast_matches_row_by_row_search(period, has_fixed_origin):
    for seed in range(15):
        train, test = generate_split(seed)
        history = list_rows(train) + ([] if has_fixed_origin else list_rows(test))
        expected = []
        for series, step, origin, _ in list_rows(test):
            known = [(t, y) for s, t, _, y in history if s == series and (has_fixed_origin or t < origin)]
            in_phase = [(t, y) for t, y in known if (step - t) % period == 0]
            expected.append(max(in_phase or known or [(0, train.y_true.mean())])[1])
        baseline = NaiveBaseline(get_metric("rmse", SPACE), period, has_fixed_origin)
        assert baseline.fit(train).predict(test).y_pred == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["mae", "pinball@0.9", "nll"])
@pytest.mark.parametrize("period", [1, 3])
def test_forecast_ignores_values_after_its_origin(metric, period):
    train, test = generate_split(0)
    fitted = NaiveBaseline(get_metric(metric, SPACE), period, has_fixed_origin=False).fit(train)
    for origin in range(20, 30):
        changed = replace(test, y_true=test.y_true + 100 * (test.row_arrays[TIME_STEP] >= origin))
        is_earlier = test.row_arrays[ORIGIN] <= origin
        before, after = fitted.predict(test).y_pred, fitted.predict(changed).y_pred
        assert np.array_equal(before[is_earlier], after[is_earlier])
        assert origin > 22 or not np.array_equal(before, after)


@pytest.mark.parametrize("has_gaps", [True, False])
@pytest.mark.parametrize("season", [1, 4, 500])
def test_error_scales_match_row_by_row_search(season, has_gaps):
    train, test = generate_split(3)
    if not has_gaps:
        series, steps = np.array([(s, t) for s, size in [(0, 9), (1, 2), (3, 6)] for t in range(s, s + size)]).T
        train = Dataset(np.sin(np.arange(17.0)), row_arrays={SERIES: series, TIME_STEP: steps, ORIGIN: steps})
    values = {(series, step): y for series, step, _, y in list_rows(train)}
    expected = [
        np.mean(
            [
                abs(y - values[s, t - season])
                for (s, t), y in values.items()
                if s == series and (s, t - season) in values
            ]
            or [0]
        )
        for series in range(5)
    ]
    assert compute_error_scales(train, season, test) == pytest.approx(np.take(expected, test.row_arrays[SERIES]))


def test_lag_budget_approximates_exact_fit():
    steps = np.arange(4200)
    y_true = np.random.default_rng(0).normal(size=len(steps)).cumsum()
    rows = Dataset(y_true, row_arrays={SERIES: np.zeros_like(steps), TIME_STEP: steps})
    train, test = rows[:4100], rows[4100:]
    values, lags, _ = find_last_values(train, test, 1, True)
    arguments = get_metric("nll", SPACE), train, test, values, lags, 1
    exact = predict_from_lagged_values(*arguments).y_pred[:, 1]
    approximate = predict_from_lagged_values(*arguments, LagBudget(30, 80_000)).y_pred[:, 1]
    assert len(set(approximate)) <= 30 < len(set(exact))
    assert approximate == pytest.approx(exact, rel=0.2)
