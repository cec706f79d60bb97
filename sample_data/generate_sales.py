"""Writes sales_train.csv and sales_test.csv: the generated daily sales of 12 stores, and two forecasts of them."""

import numpy as np
from generate import write_split

STORE_COUNT = 12
TRAIN_DAYS = 182
TEST_DAYS = 28
WEEKDAY_FACTORS = np.array([0.8, 0.8, 0.9, 1.0, 1.2, 1.5, 0.8])


def generate_sales(rng):
    """Each store has a drifting level and a weekly season. Both models forecast 28 days from the end of train."""
    day_count = TRAIN_DAYS + TEST_DAYS
    levels = rng.uniform(60, 400, STORE_COUNT) * np.exp(rng.normal(0, 0.012, (day_count, STORE_COUNT)).cumsum(axis=0))
    factors = np.resize(WEEKDAY_FACTORS, day_count)[:, None]
    units = rng.poisson(levels * factors * rng.lognormal(0, 0.08, levels.shape))
    recent_level = units[TRAIN_DAYS - 14 : TRAIN_DAYS].mean(axis=0)
    is_test = np.arange(day_count).repeat(STORE_COUNT) >= TRAIN_DAYS

    def format_forecast(values):
        return np.where(is_test, np.broadcast_to(values, units.shape).round(1).ravel().astype(str), "")

    write_split(
        "sales",
        TRAIN_DAYS * STORE_COUNT,
        date=(np.datetime64("2024-01-01") + np.arange(day_count)).repeat(STORE_COUNT),
        store=[f"S{store + 1:02}" for store in range(STORE_COUNT)] * day_count,
        units=units.ravel(),
        moving_average=format_forecast(recent_level),
        weekday_model=format_forecast(recent_level * factors),
    )


if __name__ == "__main__":
    generate_sales(np.random.default_rng(0))
