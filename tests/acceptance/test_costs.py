"""Cost formulas, cost_default, and the baselines that use the cost columns."""

import numpy as np
import pandas as pd
import pytest

from evalcli import evaluate

SPEC = {"target": "y", "labels": [0, 1], "loss": "cost", "metrics": ["cost"], "weight": "w"}
FRAUD_COSTS = {0: {1: 5}, 1: {0: "amount"}}
MODELS = {"m": {"probability": "p"}}


def generate_payments(seed, row_count=400):
    rng = np.random.default_rng(seed)
    p = rng.beta(0.4, 3, row_count)
    columns = {"amount": rng.lognormal(3.5, 1, row_count), "w": rng.integers(1, 4, row_count)}
    return pd.DataFrame({"y": (rng.random(row_count) < p).astype(int), "p": p, "g": (p > 0.1).astype(int)} | columns)


def compute_fraud_cost(frame, is_flagged):
    return np.average(np.where(is_flagged, 5 * (1 - frame["y"]), frame["amount"] * frame["y"]), weights=frame["w"])


def compute_bayes_cost(frame, p):
    return compute_fraud_cost(frame, 5 * (1 - p) < p * frame["amount"])


def test_row_costs_match_their_definition():
    train, test = generate_payments(0), generate_payments(1)
    report = evaluate(SPEC, train=train, test=test, cost_matrix=FRAUD_COSTS, models=MODELS, by="g").to_dict()
    groups = [rows for _, rows in train.groupby("g")]
    group_rates = np.array([np.average(rows["y"], weights=rows["w"]) for rows in groups])
    group_costs = [min(compute_fraud_cost(rows, flag) for flag in (0, 1)) for rows in groups]
    assert report["cost_matrix"]["costs"] == [[0, 5], ["amount", 0]]
    assert report["models"]["m"]["test"]["cost"] == pytest.approx(compute_bayes_cost(test, test["p"]))
    assert report["baselines"]["cost"]["train"]["cost"] == pytest.approx(
        min(compute_fraud_cost(train, flag) for flag in (0, 1))
    )
    assert report["group_baselines"]["cost"]["train"]["cost"] == pytest.approx(
        np.average(group_costs, weights=[rows["w"].sum() for rows in groups])
    )
    assert {name: entry["test"]["cost"] for name, entry in report["auxiliary_baselines"].items()} == pytest.approx(
        {
            "prior": compute_bayes_cost(test, np.average(train["y"], weights=train["w"])),
            "group_prior": compute_bayes_cost(test, group_rates[test["g"]]),
            "test_constant": min(compute_bayes_cost(test, p + 1e-9) for p in [0, *5 / (5 + test["amount"])]),
        }
    )


def test_constant_probability_is_not_better_if_amounts_predict_label():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(3, 0.5, 20_000)
    frame = pd.DataFrame({"y": (rng.random(20_000) < np.where(amounts > 40, 0.5, 0.01)).astype(int), "amount": amounts})
    frame = frame.assign(p=0.11, w=1)
    report = evaluate(SPEC, train=frame[::2], test=frame[1::2], cost_matrix=FRAUD_COSTS, models=MODELS).to_dict()
    comparison = report["models"]["m"]["versus_baseline"]["cost"]
    assert comparison["gain_interval"][0] > 0
    assert (comparison["verdict"], comparison["blocked_by"]) == ("unclear", "test_constant")


@pytest.mark.parametrize("label_count", [4, 400])
@pytest.mark.parametrize("default", [2, -2])
def test_cost_default_equals_full_matrix(label_count, default):
    rng = np.random.default_rng(0)
    matrix = np.where(np.eye(label_count), 0.0, default)
    cells = {}
    for label, action in rng.integers(label_count, size=(label_count, 2)).tolist():
        matrix[label, action] = cells.setdefault(label, {})[action] = rng.uniform(0, 9) * np.sign(default)
    y, p = rng.integers(label_count, size=30), rng.dirichlet([0.05] * label_count, 30)
    frame = pd.DataFrame({"y": y, "w": 1} | {f"p{label}": p[:, label] for label in range(label_count)})
    spec = SPEC | {"labels": f"0..{label_count - 1}", "models": {"m": {"probabilities": "p{label}"}}}
    report = evaluate(spec, test=frame, cost_matrix=cells, cost_default=default).to_dict()
    assert report["baselines"]["cost"]["test"]["cost"] == pytest.approx(matrix[y].mean(axis=0).min())
    actions = (p @ matrix).round(11).argmin(axis=1)
    assert report["models"]["m"]["test"]["cost"] == pytest.approx(matrix[y, actions].mean())
    assert len(report["cost_matrix"]["true"]) == min(label_count, 100)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("log(amount - 30)", "is nan in this row"),
        ("2 * y_true", "cannot use y_true or y_pred"),
        ("amout", "amout"),
        ("amount +", "not a valid formula"),
        ("inf", "must be a number"),
    ],
)
def test_invalid_cost_formula_is_input_error(formula, message):
    with pytest.raises(ValueError, match=message):
        evaluate(SPEC, test=generate_payments(0), cost_matrix={0: {1: 5}, 1: {0: formula}})


def test_decide_uses_costs_of_each_row(shell):
    spec = "cost_matrix: {0: {1: 5, hold: 3}, 1: {0: amount, hold: 0.1 * amount}}\nmodels: {m: {probability: p}}"
    shell.write({"s.yaml": spec, "new.csv": "p,amount\n0.5,2\n0.25,100\n0.25,20\n"})
    assert shell("decide s.yaml new.csv").out.split() == ["decision,expected_cost", "0,1", "1,3.75", "hold,2.75"]


def test_group_with_many_labels_lists_only_nonzero_probabilities():
    frame = pd.DataFrame({"y": [f"label{index}" for index in range(202)], "g": np.arange(202) // 2})
    report = evaluate(train=frame, target="y", target_space="nominal", loss="nll", by="g").to_dict()
    assert report["group_baselines"]["nll"]["groups"][0]["prediction"] == {"label0": 0.5, "label1": 0.5}


def test_text_report_names_the_auxiliary_group_baselines():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(2, size=200), "g": rng.integers(2, size=200), "p": rng.random(200)})
    frame["amount"] = rng.uniform(0, 4, 200)
    keys = {"test": frame, "target": "y", "by": "g"}
    assert (
        "group prior baseline" in evaluate(loss="cost", cost_matrix={0: {1: 2}, 1: {0: "amount"}}, **keys).to_markdown()
    )
    keys["test"] = frame.assign(y=rng.integers(5, size=200), p=rng.integers(5, size=200))
    report = evaluate(loss="f1", target_space="nominal", models={"m": {"prediction": "p"}}, **keys)
    assert "random group baseline" in report.to_markdown()
