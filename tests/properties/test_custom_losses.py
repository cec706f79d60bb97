"""The fit of a user-defined loss, against closed forms and brute force."""

import math
import re

import numpy as np
import pytest
from groups import iter_groups

from evalcli import InputError
from evalcli._utils.parallel import ParallelOptions
from evalcli.core.dataset import Dataset
from evalcli.core.formula import parse_formula
from evalcli.core.predictions import PointPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.custom import make_custom_definition, make_formula_definition
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import get_metric
from evalcli.statistics.intervals import compute_paired_intervals

SPACE = TargetSpace(TargetType.CONTINUOUS)
PINBALL = "max(0.75 * r, -0.25 * r)"


def make_metric(text, bounds=(-math.inf, math.inf)):
    """In `text`, r is the residual."""
    formula = parse_formula(re.sub(r"\br\b", "(y_true - y_pred)", text))
    return Metric(make_formula_definition("mine", formula), SPACE._replace(bounds=bounds), "mine")


def generate_dataset(seed, row_count=60, group_count=7, chunk_size=131_072):
    rng = np.random.default_rng(seed)
    groups = np.append(np.arange(group_count), rng.binomial(group_count - 1, 0.3, row_count - group_count))
    return Dataset(
        rng.gamma(2, 4, row_count).round(1 + row_count // 100) + 0.5,
        rng.integers(1, 4, row_count) / 10 if seed % 2 else None,
        groups if group_count > 1 else None,
        group_count,
        row_arrays={"margin": rng.uniform(0.5, 3, row_count)},
        parallel=ParallelOptions(2, chunk_size),
    )


def compute_mean_losses(metric, dataset, constants):
    formula = parse_formula(metric.definition.formula.removeprefix("mean of "))
    losses = formula.evaluate({"y_true": dataset.y_true, "y_pred": np.c_[constants], **dataset.row_arrays})
    return np.average(losses, axis=1, weights=dataset.sample_weight)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("r ** 2", "mse"),
        ("r * r", "mse"),
        ("abs(r)", "mae"),
        (PINBALL, "pinball@0.75"),
        ("where(y_true > y_pred, 3 * r, -r)", "pinball@0.75"),
        ("max(abs(r) - 1.5, 0)", "mae_eps@1.5"),
        ("abs(r) / y_true", "mape"),
        ("0.8 * max(r, 0) ** 2 + 0.2 * min(r, 0) ** 2", "expectile@0.8"),
        ("where(abs(r) < 2, r ** 2 / 2, 2 * abs(r) - 2)", "huber@2"),
        ("y_pred - y_true * log(y_pred)", "poisson"),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_formula_matches_builtin_fit(text, name, seed):
    dataset = generate_dataset(seed, chunk_size=131_072 if seed else 500)
    result, expected = make_metric(text).fit_constant(dataset), get_metric(name, SPACE).fit_constant(dataset)
    assert result.is_optimal
    assert result.prediction.entries == pytest.approx(expected.prediction.entries, rel=1e-9)
    if expected.optimal_ranges is not None:
        assert result.optimal_ranges == pytest.approx(expected.optimal_ranges, rel=1e-6)


@pytest.mark.parametrize("group_count", [1, 3])
@pytest.mark.parametrize("seed", range(2))
def test_piecewise_linear_fit_is_exact_in_chunks(group_count, seed):
    dataset = generate_dataset(seed, 1000, group_count, chunk_size=300)
    expected = get_metric("pinball@0.75", SPACE).fit_constant(dataset).optimal_ranges
    assert make_metric(PINBALL).fit_constant(dataset).optimal_ranges == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "is_proven"),
    [
        ("margin * max(r, 0) + 0.2 * max(-r, 0)", True),
        ("sqrt(1 + r ** 2)", True),
        ("log(exp(r) + exp(-r))", True),
        ("exp(-0.3 * r) + 0.3 * r - 1", True),
        ("(r + 100) ** 2", True),
        ("min(abs(r), 2)", True),
        ("abs(r) > margin", True),
        ("1 - (-0.5 <= r + 40 <= 0.3)", True),
        ("y_pred != y_true + 1", True),
        ("where(r > 0, 5 + r, -margin * r)", True),
        ("min(r ** 2, 4)", False),
        ("abs(log(y_pred / y_true)) > 0.1", False),
        ("log(1 + r ** 2)", False),
        ("sqrt(abs(r))", False),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_fit_is_no_worse_than_grid_search(text, is_proven, seed):
    dataset, metric = generate_dataset(seed), make_metric(text)
    result = metric.fit_constant(dataset)
    assert result.is_optimal == is_proven
    for group, constant in zip(iter_groups(dataset), result.prediction.entries, strict=True):
        grid = np.concatenate([np.linspace(-10, 150, 16_001), group.y_true, group.y_true + 1])
        [value] = compute_mean_losses(metric, group, [constant])
        assert value <= np.nanmin(compute_mean_losses(metric, group, grid)) + 1e-11


def test_search_on_many_rows_is_close_to_optimum_and_not_proven():
    dataset, metric = generate_dataset(0, 2500, group_count=1), make_metric("min(abs(r), 2)")
    result = metric.fit_constant(dataset)
    assert not result.is_optimal
    expected = compute_mean_losses(metric, dataset, dataset.y_true).min()
    assert metric.score(dataset, result.prediction) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "bounds", "expected"),
    [
        ("-r", (0, 9), 0),
        ("r", (0, 9), 9),
        ("(r + 100) ** 2", (0, 9), 9),
        ("-(r ** 2)", (0, 9), 9),
        ("max(r, 0)", (-math.inf, math.inf), 3),
        ("max(-r, 0) ** 2", (-math.inf, math.inf), 1),
        ("r > 0", (-math.inf, math.inf), 3),
        ("r ** 2", (-math.inf, math.inf), 2),
        ("(r + 1e30) ** 2", (-math.inf, math.inf), 1e30),
    ],
)
def test_optimum_respects_bounds_and_flat_tails(text, bounds, expected):
    result = make_metric(text, bounds).fit_constant(Dataset(np.array([1.0, 2, 3])))
    assert result.prediction.entries.tolist() == [expected]
    assert result.is_optimal


@pytest.mark.parametrize(
    "text",
    [
        "r",
        "-r",
        "-abs(r)",
        "-(r ** 2)",
        "r ** 3",
        "exp(r)",
        "1 / (1 + r ** 2)",
        "log(abs(r))",
        "-log(y_pred)",
        "log(y_pred)",
        "1 / r",
        "(r + 0.1) ** -3",
    ],
)
def test_loss_without_minimum_is_rejected(text):
    with pytest.raises(InputError, match='"mine" has no minimum'):
        make_metric(text).fit_constant(Dataset(np.array([1.0, 2, 4])))


@pytest.mark.parametrize("convex", [False, True])
def test_python_function_matches_builtin_fit(convex):
    dataset = generate_dataset(1)
    for name, function in {"mse": lambda y, c: (y - c) ** 2, "mae": lambda y, c: abs(y - c)}.items():
        result = Metric(make_custom_definition("mine", function, convex), SPACE, "mine").fit_constant(dataset)
        assert result.is_optimal == convex
        expected = get_metric(name, SPACE).fit_constant(dataset).prediction.entries
        assert result.prediction.entries == pytest.approx(expected, rel=1e-6)


def test_formula_has_intervals_of_equivalent_builtin():
    y_true = np.random.default_rng(0).normal(size=40)
    arguments = Dataset(y_true), PointPrediction(y_true / 2 + 4), PointPrediction(np.array([5.0])), 0.95
    [intervals] = compute_paired_intervals(make_metric("max(0.99 * r, -0.01 * r)"), *arguments)
    [expected] = compute_paired_intervals(get_metric("pinball@0.99", SPACE), *arguments)
    assert intervals.gain == pytest.approx(expected.gain)
    assert intervals.skill == pytest.approx(expected.skill)
