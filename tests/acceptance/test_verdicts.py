"""Which baseline a model meets, the test-constant condition, dependence through ids, and leakage."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from evalcli import InputError, evaluate


def evaluate_model(test, metric, model=None, train=None, **keys):
    return evaluate(
        train=None if train is None else pd.DataFrame(train),
        test=pd.DataFrame(test),
        target="y",
        loss=metric,
        metrics=metric,
        models={"m": model or {"prediction": "p"}},
        **keys,
    ).to_dict()


def get_comparison(report):
    [comparison] = report["models"]["m"]["versus_baseline"].values()
    return comparison


def test_macro_f1_is_compared_with_random_guess():
    rng = np.random.default_rng(0)
    test = {"y": rng.choice(list("abcde"), 500), "p": rng.choice(list("abcde"), 500)}
    report = evaluate_model(test, "f1")
    comparison = get_comparison(report)
    assert (comparison["against"], comparison["baseline"], comparison["verdict"]) == ("random", 0.2, "unclear")
    assert report["auxiliary_baselines"]["random"]["test"]["f1"] == 0.2
    assert get_comparison(evaluate_model(test | {"p": test["y"]}, "f1"))["verdict"] == "better"


@pytest.mark.parametrize(("signal", "verdict"), [(0, "unclear"), (0.7, "better")])
def test_shifted_mean_requires_win_over_test_constant(signal, verdict):
    rng = np.random.default_rng(1)
    feature = rng.normal(size=300)
    test = {"y": 2 + 0.7 * feature + rng.normal(size=300), "p": 2 + signal * feature}
    report = evaluate_model(test, "mse", train={"y": rng.normal(size=100)})
    comparison = get_comparison(report)
    assert (comparison["against"], comparison["verdict"]) == ("constant", verdict)
    assert comparison["gain_interval"][0] > 0
    assert comparison.get("blocked_by") == (None if signal else "test_constant")
    assert report["auxiliary_baselines"]["test_constant"]["test"]["mse"] == pytest.approx(np.var(test["y"]))


@pytest.mark.parametrize(("signal", "verdict"), [(0, "unclear"), (1, "better")])
def test_function_of_group_columns_is_not_better(signal, verdict):
    rng = np.random.default_rng(2)
    groups, feature = rng.integers(10, size=400), rng.normal(size=400)
    train = {"y": np.arange(10) + 2 * rng.normal(size=10), "g": np.arange(10)}
    test = {"y": groups + feature + rng.normal(size=400), "g": groups, "p": groups + signal * feature}
    comparison = get_comparison(evaluate_model(test, "mse", train=train, by="g"))
    assert comparison["gain_interval"][0] > 0
    assert comparison["verdict"] == verdict


@pytest.mark.parametrize(("sharpness", "verdict"), [(0, "unclear"), (0.8, "better")])
def test_refit_on_many_labels_keeps_size_and_power(sharpness, verdict):
    rng = np.random.default_rng(3)
    labels = [f"c{index}" for index in range(300)]
    probabilities = np.exp(sharpness * rng.normal(size=(600, 300)))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    y_true = (probabilities.cumsum(axis=1) < rng.random((600, 1))).sum(axis=1)
    test = pd.DataFrame(probabilities, columns=labels).add_prefix("p_").assign(y=np.take(labels, y_true))
    train = {"y": rng.choice(labels, 300)}
    report = evaluate_model(test, "nll", {"probabilities": "p_{label}"}, train, labels=labels, smoothing=0.5)
    assert get_comparison(report)["gain_interval"][0] > 0
    assert get_comparison(report)["verdict"] == verdict


@pytest.mark.parametrize(("positive_probability", "verdict"), [(0.9, "better"), (0.01, "unclear")])
def test_test_constant_replaces_infinite_baseline(positive_probability, verdict):
    test = {"y": [0, 1] * 50, "p": [1 - positive_probability, positive_probability] * 50}
    comparison = get_comparison(evaluate_model(test, "nll", {"probability": "p"}, {"y": [0]}, labels=[0, 1]))
    assert (comparison["against"], comparison["verdict"]) == ("test_constant", verdict)
    assert comparison["baseline"] == pytest.approx(np.log(2))


def test_repeated_ids_equal_explicit_clusters():
    rng = np.random.default_rng(4)
    items = pd.DataFrame({"item": range(30), "y": rng.normal(size=30), "p": rng.normal(size=30)})
    test = pd.concat([items] * 6).sample(frac=1, random_state=0)
    by_id, by_cluster, independent = (
        get_comparison(evaluate_model(test, "mae", **keys))["gain_interval"]
        for keys in ({"id": "item"}, {"cluster": "item"}, {})
    )
    assert by_id == pytest.approx(by_cluster)
    assert np.ptp(by_id) > 2 * np.ptp(independent)


def test_slice_verdicts_are_corrected_for_multiplicity():
    rng = np.random.default_rng(5)
    y_true, slices = rng.choice([-1.0, 1.0], 20_000), np.arange(20_000) % 200
    predictions = np.where(slices == 7, y_true, rng.choice([-0.01, 0.01], 20_000))
    test = {"y": y_true, "p": predictions, "s": slices}
    report = evaluate_model(test, "mse", train={"y": [-1.0, 1.0]}, slices="s", target_space="continuous")
    comparisons = {value: get_comparison(result) for value, result in report["slices"]["s"].items()}
    assert sum(comparison["gain_interval"][0] > 0 for comparison in comparisons.values()) > 1
    assert [value for value, comparison in comparisons.items() if comparison["verdict"] != "unclear"] == ["7"]


def test_slices_pool_folds():
    rng = np.random.default_rng(6)
    data = pd.DataFrame({"y": rng.integers(2, size=60), "p": rng.random(60), "s": rng.choice(["a", "b"], 60)})
    report = evaluate(data=data, target="y", loss="auc", folds=10, slices="s", models={"m": {"probability": "p"}})
    result, rows = report.to_dict()["slices"]["s"]["a"], data[data["s"] == "a"]
    assert result["models"]["m"]["test"]["auc"] == pytest.approx(roc_auc_score(rows["y"], rows["p"]))
    assert result["baselines"]["auc"]["test"]["auc"] == 0.5


def test_slices_of_target_have_only_pointwise_values(shell):
    spec = "target: y\nloss: [f1, mr]\nmetrics: [f1, mr]\nslices: y\nmodels: {m: {prediction: p}}"
    test = "y,p\na,a\na,b\nb,b\nc,c\n"
    assert shell.report(spec, test=test)["slices"]["y"]["a"]["models"]["m"] == {
        "test": {"mr": 0.5},
        "versus_baseline": {},
    }
    for flags in "--show slices", "--format markdown", "--format csv":
        assert shell.run(spec, flags, test=test).status == 0
    gate = "\ngates: [{model: m, metric: mr, beats: baseline, slices: y}]"
    assert "slices of the target" in shell.error(spec + gate, test=test)


@pytest.mark.parametrize(("limit", "passed"), [(0.05, False), (0, True)])
def test_positive_min_skill_requires_better_verdict(limit, passed):
    test = {"y": [0, 1, 0, 1, 1, 0], "p": [0.1, 0.8, 0.6, 0.5, 0.7, 0.2]}
    gates = [{"model": "m", "metric": "auc", "min_skill": limit}]
    [gate] = evaluate_model(test, "auc", {"probability": "p"}, gates=gates)["gates"]
    assert gate["value"] > 0.5
    assert gate["passed"] == passed


@pytest.mark.parametrize(
    "rule", [{"beats": "old"}, {"no_worse_than": "old"}, {"non_inferior_to": "old", "margin": "1%"}]
)
def test_finite_model_beats_infinite_model(rule):
    test = pd.DataFrame({"y": [0, 1, 1], "new": 0.5, "old": [0, 0, 1]})
    models = {name: {"probability": name} for name in ("new", "old")}
    report = evaluate(
        test=test, target="y", loss="nll", models=models, gates=[{"model": "new", "metric": "nll"} | rule]
    )
    assert report.passed
    assert any("clip" in note for note in report.to_dict()["notes"])


def test_target_column_as_prediction_is_rejected():
    with pytest.raises(InputError, match='reads the target column "Y"'):
        evaluate_model({"y": [1.5, 2.5]}, "mae", {"prediction": "Y"})


@pytest.mark.parametrize(
    ("metric", "values"), [("mae", np.arange(40) / 7), ("mr", list("abcd")), ("f1", ["a|b", "b", "c"])]
)
def test_rows_shared_with_train_are_rejected(metric, values):
    rng = np.random.default_rng(7)
    rows = pd.DataFrame({"id": range(200), "y": rng.choice(values, 200), "p": values[0]})
    with pytest.raises(InputError, match=r'id "90" .* 10 test rows(?s:.*)allow_overlap'):
        evaluate_model(rows[90:], metric, train=rows[:100], id="id")
    assert evaluate_model(rows[90:], metric, train=rows[:100], id="id", allow_overlap=True)["rows"]["test"] == 110


@pytest.mark.parametrize(
    ("train_targets", "test_targets"),
    [([0] * 99 + [1], [0] * 30), ([0] * 50 + [1] * 50, [0] * 50 + [1] * 50), ([0, 1] * 50, [0, 1] * 20 + [1])],
    ids=["rare label", "sorted files", "one disagreement"],
)
def test_ids_that_restart_in_each_file_are_accepted(train_targets, test_targets):
    train = {"id": range(len(train_targets)), "y": train_targets}
    test = {"id": range(len(test_targets)), "y": test_targets, "p": 0}
    assert evaluate_model(test, "mr", train=train, id="id")["rows"]["test"] == len(test_targets)
