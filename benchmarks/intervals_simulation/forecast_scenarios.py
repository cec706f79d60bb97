"""Forecasts whose errors are correlated over time, within a series and across series."""

from functools import partial

import numpy as np

from evalcli._utils.arrays import FloatArray
from intervals_simulation.sampling import Sampler, generate_autoregressive
from intervals_simulation.verdicts import Spec, VerdictScenario

TRAIN_STEP_COUNT = 40


def generate_random_walks(sampler: Sampler, series_count: int, horizon: int | str, common_fraction: float = 0) -> Spec:
    """Random walks, whose steps have `common_fraction` of their variance in common.

    Both models add a forecast of the change to the last known value. One forecast is a persistent guess, and the
    other explains half of the variance of each step.
    """
    step_count = TRAIN_STEP_COUNT + sampler.row_count // series_count

    def generate_steps(autocorrelation: float = 0) -> FloatArray:
        noise = generate_autoregressive(sampler.rng, autocorrelation, step_count, 1 + series_count)
        return np.sqrt(common_fraction) * noise[:, :1] + np.sqrt(1 - common_fraction) * noise[:, 1:]

    steps = generate_steps()
    y_true = steps.cumsum(axis=0)
    test_steps = np.arange(TRAIN_STEP_COUNT, step_count)
    origins = test_steps - horizon if isinstance(horizon, int) else np.full_like(test_steps, TRAIN_STEP_COUNT - 1)
    columns = {"y": y_true[test_steps]}
    for name, forecast_steps in ("unskilled", 0.03 * generate_steps(0.95)), ("skilled", (steps + generate_steps()) / 2):
        path = forecast_steps.cumsum(axis=0)
        columns[name] = y_true[origins] + path[test_steps] - path[origins]
    return _build_forecast_spec(y_true[:TRAIN_STEP_COUNT], columns, horizon)


def generate_trending_series(sampler: Sampler, series_count: int) -> Spec:
    """Noisy linear trends from one origin. One model jitters the last known value, and the other knows the trend."""
    step_count = TRAIN_STEP_COUNT + sampler.row_count // series_count
    trend = np.arange(step_count)[:, None] * sampler.rng.uniform(0.1, 0.5, series_count)
    y_true = trend + sampler.rng.standard_normal(trend.shape)
    history, future = np.split(y_true, [TRAIN_STEP_COUNT])
    unskilled = history[-1] + 0.1 * sampler.rng.standard_normal(future.shape)
    return _build_forecast_spec(
        history, {"y": future, "unskilled": unskilled, "skilled": trend[TRAIN_STEP_COUNT:]}, "all"
    )


def _build_forecast_spec(history: FloatArray, columns: dict[str, FloatArray], horizon: int | str) -> Spec:
    """`history` and `columns` have a row per time step and a column per series."""

    def convert_to_long_format(matrices: dict[str, FloatArray], first_step: int) -> dict[str, FloatArray]:
        steps, series = np.indices(matrices["y"].shape)
        return {name: matrix.ravel() for name, matrix in (matrices | {"t": first_step + steps, "s": series}).items()}

    return {
        "target_space": "continuous",
        "train": convert_to_long_format({"y": history}, 0),
        "test": convert_to_long_format(columns, len(history)),
        "time": "t",
        "series": "s",
        "horizon": horizon,
    }


def _make_walk_scenario(
    series_count: int, step_count: int, horizon: int | str, common_fraction: float = 0
) -> VerdictScenario:
    name = f"random walk, {series_count} series, `horizon: {horizon}`" + (", common shocks" if common_fraction else "")
    generate_spec = partial(
        generate_random_walks, series_count=series_count, horizon=horizon, common_fraction=common_fraction
    )
    return VerdictScenario(name, "mae", series_count * step_count, generate_spec, designs=("plain", "weights"))


SCENARIOS = [
    _make_walk_scenario(1, 200, 1),
    _make_walk_scenario(1, 400, 7),
    _make_walk_scenario(1, 100, "all")._replace(min_power=0),  # one path of a random walk is about one observation
    _make_walk_scenario(50, 12, "all"),
    _make_walk_scenario(20, 100, 1, common_fraction=0.5),
    _make_walk_scenario(20, 100, 4, common_fraction=0.5),
    VerdictScenario(
        "trend, 20 series, `horizon: all`",
        "mae",
        480,
        partial(generate_trending_series, series_count=20),
        designs=("plain", "weights"),
    ),
]
