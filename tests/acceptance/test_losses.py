"""Custom losses and predictive distributions through the CLI and the public API."""

import numpy as np
import pandas as pd
import pytest

from evalcli import evaluate

TRAIN = "y,margin\n1,1\n2,1\n4,1\n8,4\n"
TEST = "y,margin,p,q_0.1,q_0.5,q_0.9,draws\n3,2,2,1,2,4,[4 2]\n5,1,-1,6,5,7,[1 5 6]\n"


def make_spec(formula, extra=""):
    return f"target: y\nloss: mine\ncustom_losses: {{mine: '{formula}'}}\nmodels: {{m: {{prediction: p}}}}\n{extra}"


def test_formula_with_column_and_nonzero_perfect_loss(shell):
    report = shell.report(make_spec("1 + margin * abs(y_true - y_pred)"), train=TRAIN, test=TEST)
    assert report["baselines"]["mine"]["prediction"] == 8
    assert report["baselines"]["mine"]["optimal"]
    assert report["models"]["m"]["test"]["mine"] == 5
    assert report["models"]["m"]["versus_baseline"]["mine"]["skill"] == pytest.approx((7.5 - 5) / (7.5 - 1))


@pytest.mark.parametrize(
    ("formula", "extra", "expected"),
    [
        ("y_pred - y_true", "", ["spec.yaml, line 3", '"mine" has no minimum', "-inf"]),
        ("log(7 - y_true) * abs(y_pred)", "", ["train.csv, line 5", '"mine" is NaN', "y_true = 8"]),
        ("abs(y_true - y_pred) / (y_true - 2) ** 2 + 1 / (4 - y_true)", "", ["train.csv, line", '"mine" is']),
        ("y_pred - y_true * log(y_pred)", "", ["test.csv, line 3", 'model "m"', "y_pred = -1"]),
        ("margn * y_pred", "", ["margn", "margin"]),
        ("y_true", "", ["does not use y_pred"]),
        ("abs(y_pred", "", ["spec.yaml, line 3", "custom_losses.mine is not a valid formula"]),
        ("abs(y_pred)", "metrics: mien", ['Did you mean "mine"?']),
        ("abs(y_pred)", "gates: [{model: m, metric: bias, beats: baseline}]", ["bias cannot be gated with beats"]),
    ],
)
def test_invalid_custom_loss_is_located(shell, formula, extra, expected):
    error = shell.error(make_spec(formula, extra), train=TRAIN, test=TEST)
    assert [text for text in expected if text not in error] == [], error


def test_custom_loss_cannot_replace_builtin(shell):
    assert "already the name" in shell.error("target: y\ncustom_losses: {MAE: abs(y_pred)}", train="y\n1.5\n")


def test_custom_loss_requires_continuous_target(shell):
    spec = "target: y\ntarget_space: nominal\nloss: mine\ncustom_losses: {mine: abs(y_pred)}"
    assert "mine is not a metric of a nominal target" in shell.error(spec, train=TRAIN)


def test_bounds_limit_custom_constant(shell):
    report = shell.report(make_spec("y_true - y_pred", "bounds: [0, 10]"), train=TRAIN, test=TEST)
    assert report["baselines"]["mine"]["prediction"] == 10


@pytest.mark.parametrize(
    ("loss", "model", "reference_loss"),
    [("mine", {"prediction": "p"}, "mae"), ("interval_score@0.5", {"mean": "p", "std": "w"}, "wis")],
)
def test_equivalent_losses_agree_with_weights_groups_folds_and_slices(loss, model, reference_loss):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.normal(size=90), "w": rng.integers(1, 4, 90), "g": rng.integers(0, 3, 90), "one": 1})
    spec = {"target": "y", "weight": "w", "by": "g", "slices": "g", "folds": 3, "quantile_levels": [0.25, 0.75]}
    spec |= {"custom_losses": {"mine": "4 * one * abs(y_true - y_pred)"}, "models": {"m": model}}
    report = evaluate(spec, data=frame.assign(p=frame["y"] / 2), loss=[loss, reference_loss]).to_dict()
    for subset in report, *report["slices"]["g"].values():
        comparison, expected = (subset["models"]["m"]["versus_baseline"][key] for key in (loss, reference_loss))
        assert comparison["gain"] == pytest.approx(4 * expected["gain"])
        assert comparison["skill"] == pytest.approx(expected["skill"])


def test_quantile_model_defaults_and_notes(shell):
    spec = "target: y\nloss: wis\nmetrics: [wis, pinball@0.95, coverage@0.8]\nmodels: {m: {quantiles: 'q_{level}'}}"
    report = shell.report(spec, train=TRAIN, test=TEST)
    assert report["baselines"]["wis"]["prediction"] == {"quantiles": {"0.1": 1, "0.5": 3, "0.9": 8}}
    assert report["models"]["m"]["test"] == pytest.approx({"wis": (0.8 + 1.1) / 3, "coverage@0.8": 0.5})
    notes = " ".join(report["notes"])
    assert "cross on 1 row" in notes
    assert "no pinball@0.95" in notes


def test_sample_lists_may_differ_in_length(shell):
    report = shell.report("target: y\ntarget_space: continuous\nmodels: {m: {samples: draws}}", train=TRAIN, test=TEST)
    expected = {"crps": (1 - 1 / 2 + 5 / 3 - 10 / 9) / 2, "mae": 0, "rmse": 0.5**0.5}
    assert report["models"]["m"]["test"] == pytest.approx(expected)
    assert report["baselines"]["crps"]["prediction"]["quantiles"]["0.5"] == 3


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("models: {m: {quantiles: 'q_0.{level}'}}", "not between 0 and 1"),
        ("models: {m: {samples: 'draw_{index}'}}", "no column that matches"),
        ("models: {m: {quantiles: {0.1: p}}, n: {quantiles: {0.9: p}}}", "no quantile level in common"),
        ("models: {m: {quantiles: {0.1: p}}}\ngates: [{model: m, metric: mae, max: 1}]", "mae needs: 0.5"),
        ("quantile_levels: [10, 90]", "write 90% as 0.9"),
    ],
)
def test_invalid_distribution_is_rejected(shell, keys, expected):
    assert expected in shell.error(f"target: y\nloss: wis\n{keys}", train=TRAIN, test=TEST)


def test_huge_values_are_rejected_only_by_metrics_that_overflow(shell):
    huge = {"train": "y\n1e200\n3e200\n"}
    assert shell.report("target: y\nloss: mae\nmetrics: crps", **huge)["baselines"]["mae"]["train"]["crps"] == 1e200
    assert "train.csv, line 2" in shell.error("target: y\nloss: rmse", **huge)
    spec, files = "target: y\nmodels: {m: {prediction: p}}\n", {"test": "y,p\n1,1\n2,2e200\n"}
    assert shell.report(spec + "loss: mae\nmetrics: mae", **files)["models"]["m"]["test"]["mae"] == 1e200
    assert "test.csv, line 3" in shell.error(spec + "loss: rmse", **files)
