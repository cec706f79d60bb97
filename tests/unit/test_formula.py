"""The formula parser, its derivative and its convexity rules."""

import math

import numpy as np
import pytest

from evalcli import InputError
from evalcli.core.formula import parse_formula
from evalcli.core.formula_evaluation import differentiate_expression
from evalcli.solvers.scalar.curvature import is_convex

UNBOUNDED = (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 ** 2 / 6 - -1", 5),
        ("-2 ** 2", -4),
        ("1_000 * 2.5e-3 + .5", 3),
        ("max(1, a, 2) + min(a, 0)", 3),
        ("(1 < a <= 3) + (1 < a < 3) + (a == 3) + (a != 3)", 2),
        ("where(a > 0, sqrt(a * 3), log(-1))", 3),
        ("`unit price` * yield\n + exp(0)", 11),
        ("9 ** 9 ** 9", math.inf),
        ("log(-a) < 0", math.nan),
        ("where(log(-a), 1, 2)", math.nan),
    ],
)
def test_formula_value(text, expected):
    variables = {"a": np.array(3.0), "unit price": np.array(5.0), "yield": np.array(2.0)}
    assert parse_formula(text).evaluate(variables) == pytest.approx(expected, nan_ok=True)


def test_column_names_exclude_target_and_prediction():
    assert parse_formula("b * abs(y_true - y_pred) + ﬁ / b").column_names == ("b", "ﬁ")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open('x')", 'unknown function "open"'),
        ("a.real", "not a valid formula"),
        ("a if a else 1", "not a valid formula"),
        ("1j", "not a valid formula"),
        ("a // 2", "not a valid formula"),
        ("max(a, b=1)", "not a valid formula"),
        ("max(*a, 1)", "not a valid formula"),
        ("a[0]", 'cannot contain "["'),
        ("a # comment", 'cannot contain "#"'),
        ("a ^ 2", "Write a power as **"),
        ("abs(a, 1)", "abs with 2 arguments"),
        ("1e999", "has a number above"),
        ("-" * 1900 + "a", "levels of nesting"),
        ("max(" + "a," * 400 + "a)", "more than 300 terms"),
        ("a + " * 1000 + "a", "at most 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_formula_is_rejected(text, expected):
    with pytest.raises(InputError) as error:
        parse_formula(text)
    assert expected in str(error.value)


def generate_formula(rng, depth):
    if depth == 0:
        return rng.choice(["y_pred", "(y_true - y_pred)", "(y_pred - y_true)", "y_true", "2", "0.5", "(-1)"])
    templates = [
        "({} + {})",
        "({} - {})",
        "({} * {})",
        "({} / {})",
        "max({}, {})",
        "min({}, {})",
        "abs({})",
        "sqrt({})",
    ]
    templates += [
        "exp({})",
        "log({})",
        "({} ** 2)",
        "({} ** 3)",
        "({} ** 1.5)",
        "({} ** -1)",
        "(2 ** {})",
        "(0.5 ** {})",
    ]
    templates += ["where(y_true > 0, {}, {})"]
    return rng.choice(templates).format(*(generate_formula(rng, rng.integers(depth)) for _ in range(2)))


@pytest.mark.parametrize("bounds", [UNBOUNDED, (0, 3)])
@np.errstate(all="ignore")
def test_formulas_proven_convex_have_nonnegative_second_differences(bounds):
    rng = np.random.default_rng(0)
    variables = {"y_true": np.array([[-1.3], [0.7]])}
    grid = np.linspace(max(bounds[0], -3) + 0.013, 3, 41)
    convex_count = 0
    for _ in range(800):
        formula = parse_formula(generate_formula(rng, 4))
        if "y_pred" in formula.text and is_convex(formula.root, variables, bounds):
            convex_count += 1
            values = np.broadcast_to(formula.evaluate(variables | {"y_pred": grid}), (2, len(grid)))
            values = np.where(np.isfinite(values), values, np.inf)
            chords = values[:, :-2] / 2 + values[:, 2:] / 2
            assert (values[:, 1:-1] <= chords + 1e-9 * (1 + np.abs(chords))).all(), formula.text
    assert convex_count > 100


@np.errstate(all="ignore")
def test_derivative_matches_forward_difference():
    rng = np.random.default_rng(1)
    y_true, y_pred = np.array([-1.3, 0.7, 0.7]), np.array([0.4, 1.1, 0.3])
    for _ in range(300):
        formula = parse_formula(generate_formula(rng, 3))
        values, slopes = differentiate_expression(formula.root, {"y_true": y_true, "y_pred": y_pred})
        expected = (formula.evaluate({"y_true": y_true, "y_pred": y_pred + 1e-7}) - values) / 1e-7
        assert not (np.abs(slopes - expected) > 1e-4 * (1 + np.abs(expected) + np.abs(values))).any(), formula.text
