"""Confidence intervals for rows that are correlated in file order, over time or within series."""

import numpy as np
import pytest
from scipy import fft, signal, stats

from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import PointPrediction
from evalcli.core.series_history import ORIGIN, SERIES, TIME_STEP
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.forecasting import ERROR_SCALE, MASE
from evalcli.metrics.registry import get_metric
from evalcli.statistics.intervals import compute_paired_intervals
from evalcli.statistics.serial_dependence import _estimate_autoregressive_variance

MAE = get_metric("mae", TargetSpace(TargetType.CONTINUOUS))


def compare_gains(gains, assume_independent=False, metric=MAE, **row_arrays):
    """Return the intervals of a task whose row gains in absolute error are `gains`."""
    y_true = np.random.default_rng(0).normal(size=len(gains))
    model, reference = PointPrediction(y_true + 100 - gains), PointPrediction(y_true + 100)
    dataset = Dataset(y_true, row_arrays=row_arrays)
    return compute_paired_intervals(metric, dataset, model, reference, 0.95, assume_independent)[0]


def get_half_width(intervals):
    return (intervals.gain[1] - intervals.gain[0]) / 2


def generate_autoregressive(row_count, coefficient, seed=1):
    return signal.lfilter([1], [1, -coefficient], np.random.default_rng(seed).normal(size=row_count))


def compute_expected_half_width(gains):
    """Return the larger of the half-widths of the cosine interval and of the AR(1) interval."""
    row_count, residuals = len(gains), gains - gains.mean()
    cosine_count = int(0.4 * row_count ** (2 / 3))
    cosine_variance = np.mean(fft.dct(residuals, norm="ortho")[1 : cosine_count + 1] ** 2) / row_count
    correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    correlation = min(correlation + (1 + 3 * correlation) / row_count, 0.98)
    effective_count = row_count * (1 - correlation) / (1 + correlation)
    return max(
        stats.t.ppf(0.975, cosine_count) * np.sqrt(cosine_variance),
        stats.t.ppf(0.975, int(effective_count) - 1) * gains.std(ddof=1) / np.sqrt(effective_count),
    )


@pytest.mark.parametrize("row_count", [500, 5000, 50_021, 1_000_000])
@pytest.mark.parametrize("drift_amplitude", [0, 2])
def test_autocorrelated_interval_matches_the_formula(row_count, drift_amplitude):
    gains = generate_autoregressive(row_count, 0.6) + drift_amplitude * np.sin(np.linspace(0, 20, row_count))
    intervals = compare_gains(gains)
    assert get_half_width(intervals) == pytest.approx(compute_expected_half_width(gains), rel=0.01)
    assert intervals.diagnostics == (Diagnostic("interval_autocorrelated"),)


def test_assume_independent_gives_the_interval_of_shuffled_rows():
    gains = generate_autoregressive(500, 0.8)
    shuffled = compare_gains(np.random.default_rng(2).permutation(gains))
    assert not shuffled.diagnostics
    assert compare_gains(gains, assume_independent=True).gain == pytest.approx(shuffled.gain)


@pytest.mark.parametrize("sort_column", [0, 1])
@pytest.mark.parametrize("direction", [1, -1])
def test_sorting_by_target_or_prediction_does_not_widen_the_interval(sort_column, direction):
    rows = np.random.default_rng(3).multivariate_normal([0, 0], [[1, 0.8], [0.8, 0.8]], 500)
    y_true, y_pred = rows[np.argsort(direction * rows[:, sort_column])].T
    arguments = MAE, Dataset(y_true), PointPrediction(y_pred), PointPrediction(np.zeros(1)), 0.95
    assert compute_paired_intervals(*arguments) == compute_paired_intervals(*arguments, assume_independent=True)


def test_time_steps_replace_file_order():
    gains = generate_autoregressive(500, 0.8)
    steps = np.random.default_rng(4).permutation(500)
    intervals = compare_gains(gains[steps], **{TIME_STEP: 1000 + steps})
    assert intervals.gain == pytest.approx(compare_gains(gains).gain)


@pytest.mark.parametrize("shape", [(30, 1), (1, 30)], ids=["common shocks", "series effects"])
def test_panel_interval_covers_effects_shared_by_a_step_or_a_series(shape):
    effects = np.random.default_rng(5).normal(size=shape)
    steps, series = np.indices((30, 30)).reshape(2, -1)
    intervals = compare_gains(np.broadcast_to(effects, (30, 30)).ravel(), **{TIME_STEP: steps, SERIES: series})
    low, high = stats.ttest_1samp(effects.ravel(), 0).confidence_interval()
    assert 0.99 <= get_half_width(intervals) / ((high - low) / 2) < 1.5


def test_trend_in_lead_time_is_not_sampling_error_with_one_origin():
    steps, series = np.indices((12, 30)).reshape(2, -1)
    gains = steps + np.random.default_rng(6).normal(size=len(steps))
    panel = {TIME_STEP: steps, SERIES: series}
    assert compare_gains(gains, **panel, **{ORIGIN: np.zeros_like(steps)}).gain[0] > 0
    assert compare_gains(gains, **panel, **{ORIGIN: steps}).gain[0] < 0


def test_mase_interval_is_the_scaled_mae_interval():
    gains = generate_autoregressive(200, 0.5)
    row_arrays = {TIME_STEP: np.arange(200), ERROR_SCALE: np.full(200, 4.0)}
    scaled = compare_gains(gains, metric=MAE._replace(definition=MASE, key="mase"), **row_arrays)
    assert np.multiply(scaled.gain, 4) == pytest.approx(compare_gains(gains, **row_arrays).gain)


def test_degrees_of_freedom_are_not_lost_to_rounding():
    """These terms have r = −1/6, whose corrected value is exactly 0, so all three are effective."""
    for scale in np.linspace(0.1, 3, 100):
        assert _estimate_autoregressive_variance(scale * np.array([-2.0, 1, 1])).degrees_of_freedom == 2
