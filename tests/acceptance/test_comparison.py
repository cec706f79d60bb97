"""A candidate against a reference model: comparisons, gates, the leaderboard and the diagnosis."""

import numpy as np
import pandas as pd
import pytest
from model_diagnostics import scoring
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import KFold

from evalcli import InputError, evaluate


@pytest.fixture
def regression_rows():
    """`new` is better than `old`, except in region c. `twin` is as good as `new`."""
    rng = np.random.default_rng(0)
    y_true, region = rng.normal(size=600), rng.choice(list("abc"), 600, p=[0.5, 0.4, 0.1])
    new = y_true + rng.normal(size=600) * np.where(region == "c", 1.5, 0.3)
    twin, old = new + 0.01 * rng.normal(size=600), y_true + 0.7 * rng.normal(size=600)
    return pd.DataFrame({"y": y_true, "region": region, "new": new, "twin": twin, "old": old})


@pytest.fixture
def binary_rows():
    rng = np.random.default_rng(1)
    probability = rng.beta(1, 4, 300)
    y_true = (rng.random(300) < probability).astype(int)
    return pd.DataFrame({"y": y_true, "p": (probability**1.5).round(2).clip(0.01), "w": rng.uniform(0.5, 2, 300)})


def evaluate_models(rows, **keys):
    models = {name: {"prediction": name} for name in ("old", "new", "twin")}
    return evaluate(test=rows, target="y", loss="mae", metrics="mae", models=models, **keys).to_dict()


def test_models_are_compared_with_reference(regression_rows):
    report = evaluate_models(regression_rows, reference="old", slices="region")
    errors = regression_rows[["old", "new"]].sub(regression_rows["y"], axis=0).abs()
    comparison = report["models"]["new"]["versus_reference"]["mae"]
    expected_interval = stats.ttest_rel(errors["old"], errors["new"]).confidence_interval()
    assert comparison["gain"] == pytest.approx((errors["old"] - errors["new"]).mean())
    assert comparison["gain_interval"] == pytest.approx(tuple(expected_interval), abs=0.01)
    assert "versus_reference" not in report["models"]["old"]
    slices = report["slices"]["region"]
    verdicts = [result["models"]["new"]["versus_reference"]["mae"]["verdict"] for result in slices.values()]
    assert verdicts == ["better", "better", "worse"]


def test_unknown_reference_is_rejected(regression_rows):
    with pytest.raises(InputError, match='Did you mean "old"'):
        evaluate_models(regression_rows, reference="olde")


def test_leaderboard_marks_ties_with_best(regression_rows):
    leaderboard = evaluate_models(regression_rows)["leaderboard"]
    values = [entry["value"] for entry in leaderboard["models"]]
    assert (leaderboard["metric"], values) == ("mae", sorted(values))
    ties = {entry["model"]: entry["tied_with_best"] for entry in leaderboard["models"]}
    assert ties == {"new": True, "twin": True, "old": False}


def test_value_interval_approximates_t_interval(regression_rows):
    errors = (regression_rows["old"] - regression_rows["y"]).abs()
    interval = evaluate_models(regression_rows)["models"]["old"]["test_intervals"]["mae"]
    assert interval == pytest.approx(tuple(stats.ttest_1samp(errors, 0).confidence_interval()), abs=0.01)


@pytest.mark.parametrize(("tiny_margin", "suffix", "scale"), [("0.002", "", 1), ("0.6%", "%", 100)])
def test_non_inferiority_names_confirmable_margin(regression_rows, tiny_margin, suffix, scale):
    def check_margin(margin):
        gate = {"model": "twin", "metric": "mae", "non_inferior_to": "new", "margin": margin}
        return evaluate_models(regression_rows[:100], gates=[gate])["gates"][0]

    result = check_margin(tiny_margin)
    assert not result["passed"] and "would confirm" in result["found"]
    assert check_margin(f"{result['confirmable_margin'] * scale * 1.001}{suffix}")["passed"]
    assert not check_margin(f"{result['confirmable_margin'] * scale * 0.999}{suffix}")["passed"]


@pytest.mark.parametrize(("margin", "passed"), [("10%", True), ("9%", False), (0.2, True), (0.19, False)])
def test_relative_margin_scales_with_reference(margin, passed):
    rows = pd.DataFrame({"y": [0.5, 1.5], "old": [2.5, 3.5], "new": [2.7, 3.7], "twin": 0})
    gate = {"model": "new", "metric": "mae", "no_worse_than": "old", "margin": margin}
    assert evaluate_models(rows, gates=[gate])["gates"][0]["passed"] == passed


@pytest.mark.parametrize(("min_rows", "passed", "failed"), [(30, False, ["c"]), (100, True, []), (1000, False, [])])
def test_gate_on_slices(regression_rows, min_rows, passed, failed):
    gate = {"model": "new", "metric": "mae", "beats": "old", "slices": "region", "min_rows": min_rows}
    [result] = evaluate_models(regression_rows, gates=[gate])["gates"]
    assert (result["passed"], result["failed_slices"]) == (passed, failed)


@pytest.mark.parametrize(
    ("metric", "model_key", "reference"),
    [
        ("brier", "probability", scoring.SquaredError()),
        ("nll", "probability", scoring.LogLoss()),
        ("mse", "prediction", scoring.SquaredError()),
        ("gamma", "prediction", scoring.GammaDeviance()),
    ],
)
def test_decomposition_matches_model_diagnostics(binary_rows, metric, model_key, reference):
    rows = binary_rows.assign(y=binary_rows["y"] + 0.5) if model_key == "prediction" else binary_rows
    report = evaluate(test=rows, target="y", weight="w", loss=metric, decompose=True, models={"m": {model_key: "p"}})
    actual = report.to_dict()["models"]["m"]["decomposition"][metric]
    [expected] = scoring.decompose(rows["y"], rows["p"], rows["w"], scoring_function=reference).to_dicts()
    assert actual == pytest.approx({key: expected[key] for key in ("miscalibration", "discrimination", "uncertainty")})


@pytest.mark.parametrize(("metric", "function"), [("f1", metrics.f1_score), ("mcc", metrics.matthews_corrcoef)])
def test_tuned_threshold_is_optimal_and_cross_fitted(binary_rows, metric, function):
    def tune_rows(rows):
        models = {"m": {"probability": "p", "threshold": "best"}}
        return evaluate(test=rows, target="y", weight="w", loss=metric, metrics=metric, models=models).to_dict()

    def score_decisions(decisions):
        return function(binary_rows["y"], decisions, sample_weight=binary_rows["w"])

    model = tune_rows(binary_rows)["models"]["m"]
    best_value = max(score_decisions(binary_rows["p"] >= value) for value in binary_rows["p"].unique())
    assert score_decisions(binary_rows["p"] > model["thresholds"][metric]) == pytest.approx(best_value)
    decisions = np.empty(len(binary_rows), bool)
    for train, test in KFold(5, shuffle=True, random_state=0).split(binary_rows):
        decisions[test] = (
            binary_rows["p"][test] > tune_rows(binary_rows.iloc[train])["models"]["m"]["thresholds"][metric]
        )
    assert model["test"][metric] == pytest.approx(score_decisions(decisions))


def test_threshold_of_multilabel_probabilities_is_tuned():
    rows = pd.DataFrame(
        {"y": [["a"], ["b"], ["a", "b"]] * 10, "p_a": [0.3, 0.1, 0.3] * 10, "p_b": [0.1, 0.3, 0.3] * 10}
    )
    models = {"m": {"probabilities": "p_{label}", "threshold": "best"}}
    model = evaluate(test=rows, target="y", loss="f1", models=models).to_dict()["models"]["m"]
    assert (model["thresholds"]["f1"], model["test"]["f1"]) == pytest.approx((0.2, 1))


def test_per_class_results_match_scikit_learn():
    rng = np.random.default_rng(2)
    labels = list("abc")
    rows = pd.DataFrame({"y": rng.choice(labels, 80), "p": rng.choice(labels, 80), "w": rng.uniform(1, 2, 80)})
    model = evaluate(test=rows, target="y", weight="w", models={"m": {"prediction": "p"}}).to_dict()["models"]["m"]
    expected = metrics.precision_recall_fscore_support(rows["y"], rows["p"], sample_weight=rows["w"])
    assert pd.DataFrame(model["per_class"]).to_numpy() == pytest.approx(np.array(expected))
    expected_confusion = metrics.confusion_matrix(rows["y"], rows["p"], sample_weight=rows["w"])
    assert pd.DataFrame(model["confusion"]).T.to_numpy() == pytest.approx(expected_confusion)


@pytest.mark.parametrize(
    ("bins", "train_values", "expected"),
    [
        ([30, 100], None, {"(-inf, 30)": 1, "[30, 100)": 2, "[100, inf)": 1}),
        (2, [10, 20, 30, 50], {"(-inf, 25)": 1, "[25, inf)": 3}),
        (2, None, {"(-inf, 40)": 2, "[40, inf)": 2}),
        (4, [0, 0, 0, 0, 0, 0, 0, 45], {"(-inf, 45)": 2, "[45, inf)": 2}),
    ],
    ids=["edges", "train quantiles", "test quantiles", "tied quantiles"],
)
def test_bins_define_slices(bins, train_values, expected):
    train = pd.DataFrame({"y": "a", "age": train_values} if train_values else {"y": ["a"]})
    test = pd.DataFrame({"y": list("ababa"), "age": [20, 30, 50, 120, None]})
    slices = evaluate(train=train, test=test, target="y", slices="age", bins={"age": bins}).to_dict()["slices"]["age"]
    assert [(name, result["rows"]["test"]) for name, result in slices.items()] == [*expected.items(), ("(missing)", 1)]


def test_bins_define_groups():
    train = pd.DataFrame({"y": list("aabbb"), "age": [20, 25, 30, 40, 50]})
    report = evaluate(train=train, target="y", loss="mr", by="age", bins={"age": [30]}).to_dict()
    groups = {group["group"]["age"]: group["prediction"] for group in report["group_baselines"]["mr"]["groups"]}
    assert groups == {"(-inf, 30)": "a", "[30, inf)": "b"}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"max": 0.3}, "metric: auc, min: 0.7}"),
        ({"min": 0.1}, "metric: auc, max: 0.9}"),
        ({"no_worse_than": "baseline", "margin": "2%"}, "relative margin"),
    ],
)
def test_limit_on_a_complement_name_is_rejected(binary_rows, rule, expected):
    gate = {"model": "m", "metric": "1-auc", **rule}
    with pytest.raises(InputError, match=expected):
        evaluate(train=binary_rows, test=binary_rows, target="y", models={"m": {"probability": "p"}}, gates=gate)


@pytest.mark.parametrize("metric", ["nll", "f1", "mr", "auc"])
def test_unchanged_model_is_non_inferior(binary_rows, metric):
    rows = binary_rows.assign(half=np.arange(300) % 2)
    gate = {"model": "new", "metric": metric, "non_inferior_to": "old", "margin": 0}
    models = {"new": {"probability": "p"}, "old": {"probability": "p"}}
    gates = [gate, gate | {"slices": "half"}]
    report = evaluate(train=rows, test=rows, target="y", loss=metric, models=models, reference="old", gates=gates)
    assert [result["passed"] for result in report.to_dict()["gates"]] == [True, True]
    comparison = report.to_dict()["models"]["new"]["versus_reference"][metric]
    assert comparison["gain_interval"] == comparison["skill_interval"] == [0, 0]


def test_tied_models_with_different_predictions_have_a_nonzero_interval():
    rows = pd.DataFrame({"y": [0.5, 1.5] * 20, "new": 0.5, "old": 1.5})
    models = {name: {"prediction": name} for name in ("new", "old")}
    report = evaluate(train=rows, test=rows, target="y", loss="mae", models=models, reference="old")
    low, high = report.to_dict()["models"]["new"]["versus_reference"]["mae"]["gain_interval"]
    assert low < 0 < high


def test_infinite_bin_edges_are_dropped(binary_rows):
    keys = {"train": binary_rows, "test": binary_rows, "target": "y", "loss": "nll", "slices": "w"}
    report = evaluate(**keys, bins={"w": [-np.inf, 1, np.inf]})
    assert set(report.to_dict()["slices"]["w"]) == {"(-inf, 1)", "[1, inf)"}
    with pytest.raises(InputError, match="finite edge"):
        evaluate(**keys, bins={"w": [np.inf]})
