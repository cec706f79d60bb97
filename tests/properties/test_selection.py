"""Quantile selection must give exactly the result of a full sort with integer weights."""

from fractions import Fraction

import numpy as np
import pytest

from evalcli._utils.parallel import ParallelOptions
from evalcli.core.dataset import Dataset
from evalcli.metrics.regression import fit_quantile
from evalcli.solvers.selection import select_quantile_range

ROW_COUNT = 40_000
PARALLEL = ParallelOptions(chunk_size=16_000)  # the subsample has every tenth row
GENERATORS = {
    "lognormal": lambda rng: rng.lognormal(3, 1, ROW_COUNT),
    "sorted": lambda rng: np.sort(rng.normal(0, 20, ROW_COUNT)),
    "ties": lambda rng: rng.integers(-100, 100, ROW_COUNT).astype(float),
    "two clusters": lambda rng: rng.random(ROW_COUNT) + 1000 * (rng.permutation(ROW_COUNT) % 2),
}


def compute_exact_range(values, weights, level, shifts):
    points = np.concatenate([values + shift for shift in shifts])
    order, level = np.argsort(points), Fraction(str(level))
    cumulative_weights = np.cumsum(np.tile(weights, len(shifts))[order])
    scaled_weights, threshold = cumulative_weights * level.denominator, cumulative_weights[-1] * level.numerator
    return [points[order[(scaled_weights >= threshold).argmax()]], points[order[(scaled_weights > threshold).argmax()]]]


@pytest.mark.parametrize("distribution", GENERATORS)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("level", "shifts"), [(0.5, [0]), (0.9, [0]), (1e-6, [0]), (0.99999, [0]), (0.5, [-2.5, 2.5])])
def test_selection_matches_integer_arithmetic(distribution, is_weighted, level, shifts):
    rng = np.random.default_rng(0)
    values, weights = GENERATORS[distribution](rng), rng.integers(1, 4 if is_weighted else 2, ROW_COUNT)
    result = select_quantile_range(
        Dataset(values, weights / 10 if is_weighted else None, parallel=PARALLEL), level, shifts
    )
    assert result.tolist() == [compute_exact_range(values, weights, level, shifts)]


@pytest.mark.parametrize("size", [1, 2, 3, 10, 1000, 1001])
@pytest.mark.parametrize("level", [0.5, 0.9, 0.3, 1e-6, 0.99999])
def test_partition_matches_integer_arithmetic(size, level):
    values = np.random.default_rng(size).integers(0, 4 * size, size) / 2
    assert select_quantile_range(Dataset(values), level, [0]).tolist() == [
        compute_exact_range(values, np.ones(size, int), level, [0])
    ]


@pytest.mark.parametrize("pattern", ["periodic", "one heavy row", "mostly zeros"])
def test_median_falls_back_to_sort_if_bracket_fails(pattern):
    values, weights = np.random.default_rng(1).random(ROW_COUNT), np.ones(ROW_COUNT, dtype=int)
    if pattern == "periodic":
        values[::10] += 5
    elif pattern == "one heavy row":
        values[1], weights[1] = 7, 2 * ROW_COUNT
    else:
        values[values < 0.8] = 0
    dataset = Dataset(values, weights.astype(float), parallel=PARALLEL)
    assert select_quantile_range(dataset, 0.5, [0]) is None
    assert fit_quantile(dataset, 0.5).optimal_ranges.tolist() == [compute_exact_range(values, weights, 0.5, [0])]
