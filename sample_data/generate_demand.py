"""Writes demand_train.csv and demand_test.csv. The data is generated: no shop or forecast is real."""

import numpy as np
from generate import write_split

DAY_COUNT, TRAIN_DAY_COUNT = 600, 400
SAMPLE_COUNT = 2000


def generate_demand(rng):
    """Daily demand is negative binomial. The forecaster knows each day's mean only approximately."""
    is_weekend = np.arange(DAY_COUNT) % 7 >= 5
    means = np.where(is_weekend, 130, 80) * rng.lognormal(0, 0.3, DAY_COUNT)
    forecast_means = means * rng.lognormal(0, 0.1, DAY_COUNT)
    margins = rng.uniform(0.6, 1.4, DAY_COUNT).round(2)
    samples = np.sort(rng.poisson(forecast_means[:, None] * rng.gamma(20, 1 / 20, (DAY_COUNT, SAMPLE_COUNT))))

    def get_quantiles(levels):
        return samples[np.arange(DAY_COUNT), np.multiply(levels, SAMPLE_COUNT).astype(int)]

    write_split(
        "demand",
        TRAIN_DAY_COUNT,
        day_type=np.where(is_weekend, "weekend", "weekday"),
        margin=margins,
        demand=rng.poisson(means * rng.gamma(25, 1 / 25, DAY_COUNT)),
        p10=get_quantiles(0.1),
        p50=get_quantiles(0.5),
        p90=get_quantiles(0.9),
        order=get_quantiles(margins / (margins + 0.2)),
    )


if __name__ == "__main__":
    generate_demand(np.random.RandomState(0))
