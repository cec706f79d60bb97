"""Models against their baselines, gates, decisions, and the Python call."""

import numpy as np
import pandas as pd
import pytest

from evalcli import InputError, evaluate


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.5, 1.5, 400)
    y = (rng.random(400) < probability).astype(int)
    return pd.DataFrame(
        {"y": y, "good": probability, "noise": rng.beta(1, 3, 400), "part": rng.choice(["a", "b"], 400)}
    )


def compare_with_baseline(metric, train, test, model, **keys):
    report = evaluate(
        train=pd.DataFrame(train), test=pd.DataFrame(test), target="y", metrics=metric, models={"m": model}, **keys
    )
    return report.to_dict()["models"]["m"]["versus_baseline"][metric]


def test_model_is_compared_with_optimal_constant_of_each_metric():
    comparison = compare_with_baseline(
        "mae", {"y": [1, 2, 30]}, {"y": [1, 5], "p": [1, 4]}, {"prediction": "p"}, loss="rmse"
    )
    assert (comparison["against"], comparison["baseline"], comparison["gain"], comparison["skill"]) == (
        "constant",
        2,
        1.5,
        0.75,
    )


@pytest.mark.parametrize(("test_values", "against", "baseline"), [([2, 20], "group", 0), ([20, 2], "constant", 9)])
def test_stronger_of_constant_and_group_baseline_is_the_reference(test_values, against, baseline):
    train, test = {"y": [1, 3, 20], "g": list("aab")}, {"y": test_values, "g": list("ab")}
    comparison = compare_with_baseline("mae", train, test, {"constant": 0}, loss="mae", by="g")
    assert (comparison["against"], comparison["baseline"]) == (against, baseline)


@pytest.mark.parametrize(
    ("costs", "skill"), [([[0, 1], [4, 0]], 1), ([[0.5, 1], [4, 2]], 1), ([[0, 1], [4, -2]], None)]
)
def test_skill_is_1_for_the_least_possible_cost(costs, skill):
    assert (
        compare_with_baseline(
            "cost", {"y": [0, 1]}, {"y": [0, 1], "p": [0, 1]}, {"prediction": "p"}, cost_matrix=costs
        )["skill"]
        == skill
    )


def test_skill_is_undefined_for_perfect_baseline():
    comparison = compare_with_baseline("mr", {"y": [0, 0, 1]}, {"y": [0, 0]}, {"constant": 1})
    assert (comparison["gain"], comparison["skill"], comparison["skill_interval"]) == (-1, None, None)


def test_infinite_values(shell):
    comparison = compare_with_baseline("nll", {"y": [0, 1]}, {"y": [0, 1], "p": [0, 0]}, {"probability": "p"})
    assert (comparison["gain"], comparison["skill"], comparison["gain_interval"], comparison["verdict"]) == (
        "-inf",
        "-inf",
        None,
        "worse",
    )
    report = shell.report(
        "target: y\nloss: nll\nmodels: {m: {probability: p}}", train="y\n0\n", test="y,p\n0,.1\n1,.9\n1,.9\n"
    )
    comparison = report["models"]["m"]["versus_baseline"]["nll"]
    assert (report["baselines"]["nll"]["test"]["nll"], comparison["against"]) == ("inf", "test_constant")
    assert any("2 rows" in note and "smoothing" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("gate", "passed"),
    [
        ({"model": "good", "metric": "nll", "beats": "baseline"}, True),
        ({"model": "noise", "metric": "nll", "beats": "baseline"}, False),
        ({"model": "good", "metric": "auc", "beats": "noise"}, True),
        ({"model": "good", "metric": "recall", "beats": "copy"}, False),
        ({"model": "good", "metric": "nll", "no_worse_than": "copy"}, True),
        ({"model": "noise", "metric": "auc", "no_worse_than": "good", "margin": 0.05}, False),
        ({"model": "noise", "metric": "auc", "no_worse_than": "good", "margin": 0.5}, True),
        ({"model": "noise", "metric": "brier", "no_worse_than": "baseline"}, False),
        ({"model": "good", "metric": "brier", "min_skill": 0.1}, True),
        ({"model": "good", "metric": "brier", "min_skill": 0.5}, False),
        ({"model": "good", "metric": "auc", "min": 0.7}, True),
        ({"model": "good", "metric": "auc", "max": 0.7}, False),
        ({"metric": "auc", "max": 0.5}, True),
        ({"metric": "mr", "min": 0.4}, False),
    ],
    ids=str,
)
def test_gates(rows, gate, passed):
    models = {"good": {"probability": "good"}, "copy": {"probability": "good"}, "noise": {"probability": "noise"}}
    report = evaluate(test=rows, target="y", loss="nll", models=models, gates=[gate])
    assert report.passed == passed


def test_gate_ignores_rounding_and_fails_on_undefined_value(shell):
    gates = "[{model: m, metric: mae, max: 0.3}, {model: m, metric: r2, max: 9}]"
    spec = f"target: y\nloss: mae\nmodels: {{m: {{constant: 0.1}}}}\ngates: {gates}"
    run = shell.run(spec, "--format json", test="y\n0.4\n")
    assert (run.status, [(gate["value"], gate["passed"]) for gate in run.json["gates"]]) == (
        1,
        [(0.4 - 0.1, True), (None, False)],
    )


def test_gates_from_flags(shell, rows):
    shell.write({"test.csv": rows.to_csv(index=False), "m.csv": rows[["good"]].to_csv(index=False)})
    command = "fit-eval --test test.csv --target y --must-beat-baseline"
    assert shell(f"{command} --loss nll --probability m=m.csv:good").status == 0
    assert shell(f"{command} --loss nll --probability m=noise").status == 1
    assert shell(f"{command} --probability m=good").status == shell(f"{command} --loss nll").status == 2


@pytest.mark.parametrize(
    ("keys", "file"),
    [("", "p\n1\n99\n3\n99\n"), ("", "id,p\n1.0,1\n2,\n3,3\n4,\n"), ("id: id", "id,p\n7,0\n3,3\n 1.0,1\n")],
    ids=["by position", "by position with ids", "by id"],
)
def test_rows_that_are_left_out_keep_the_others_aligned(shell, keys, file):
    spec = f"target: y\nloss: mae\nweight: w\nmodels: {{m: {{file: m.csv, prediction: p}}}}\n{keys}"
    assert shell.report(spec, test="id,y,w\n1,1,1\n2,,1\n3,3,1\n4,4,0\n", m=file)["models"]["m"]["test"]["mae"] == 0


def test_probabilities_near_a_sum_of_1_are_rescaled(shell):
    report = shell.report(
        "target: y\nloss: nll\nmodels: {m: {probabilities: 'p{label}'}}", test="y,pb,pa\na,.5005,.5005\nb,.4995,.4995\n"
    )
    assert report["models"]["m"]["test"]["nll"] == pytest.approx(np.log(2))


def test_an_extra_action_has_its_cost_and_is_wrong_under_mr(shell):
    spec = "target: y\nmetrics: [cost, mr]\ncost_matrix: costs.csv\ncost_rows: predicted\nmodels: {m: {prediction: p}}"
    report = shell.report(
        spec, test="y,p\nno,review\nyes,YES\n", costs="Costs;;\n;yes;no\nno;9;0\nyes;;4\nreview;1,5;0,5\n"
    )
    assert report["models"]["m"]["test"] == {"cost": 0.25, "mr": 0.5}
    assert report["cost_matrix"] == {
        "true": ["no", "yes"],
        "predicted": ["no", "yes", "review"],
        "costs": [[0, 4, 0.5], [9, 0, 1.5]],
    }


def test_the_threshold_that_was_used_is_reported(rows):
    keys = {"test": rows, "target": "y", "metrics": ["cost", "f1", "nll"], "cost_matrix": [[0, 1], [3, 0]]}
    models = evaluate(
        models={"m": {"probability": "good"}, "t": {"probability": "good", "threshold": 0.4}}, **keys
    ).to_dict()["models"]
    assert (models["m"]["thresholds"], models["t"]["thresholds"]) == (
        {"cost": 0.25, "f1": 0.5},
        {"cost": 0.4, "f1": 0.4},
    )


def test_slice_values_equal_those_of_its_rows(rows):
    keys = {"train": rows[:100], "target": "y", "models": {"m": {"probability": "good"}}, "weight": "noise"}
    slices = evaluate(test=rows[100:], slices="part", **keys).to_dict()["slices"]["part"]
    assert list(slices) == ["a", "b"]
    for value, result in slices.items():
        alone = evaluate(test=rows[100:].query(f"part == '{value}'"), **keys).to_dict()
        assert result["rows"]["test"] == alone["rows"]["test"]
        assert result["models"]["m"]["test"] == pytest.approx(alone["models"]["m"]["test"], rel=1e-14)
        for key, comparison in result["models"]["m"]["versus_baseline"].items():
            expected = alone["models"]["m"]["versus_baseline"][key]["gain_interval"]
            assert comparison["gain_interval"] == pytest.approx(expected, rel=1e-12)
        assert result["baselines"]["nll"]["test"] == pytest.approx(alone["baselines"]["nll"]["test"], rel=1e-14)


def test_clusters_and_confidence_reach_the_intervals(rows):
    def get_interval_width(frame, **keys):
        low, high = compare_with_baseline("brier", rows, frame, {"probability": "good"}, **keys)["gain_interval"]
        return high - low

    repeated = pd.concat([rows] * 9).reset_index()
    assert get_interval_width(repeated, cluster="index") > 2.5 * get_interval_width(repeated)
    assert get_interval_width(rows, confidence=0.99) > 1.2 * get_interval_width(rows)


def test_decide_matches_brute_force(shell):
    rng = np.random.default_rng(0)
    labels, costs, p = (
        ["a", "b", "c"],
        np.column_stack([rng.uniform(2, 9, (3, 3)) * (1 - np.eye(3)), [2.5] * 3]),
        rng.dirichlet([1] * 3, 200),
    )
    shell.write({"s.yaml": "cost_matrix: c.csv\nmodels: {m: {probabilities: '{label}'}, other: {probability: x}}"})
    pd.DataFrame(costs, labels, [*labels, "wait"]).to_csv("c.csv")
    pd.DataFrame(p, columns=labels).to_csv("new.csv", index_label="id")
    assert shell("decide s.yaml new.csv").status == 2
    assert shell("decide s.yaml new.csv --model m -o out.csv").status == 0
    decisions = pd.read_csv("out.csv", index_col="id")
    assert decisions["decision"].tolist() == [[*labels, "wait"][action] for action in (p @ costs).argmin(axis=1)]
    assert decisions["expected_cost"].to_numpy() == pytest.approx((p @ costs).min(axis=1))
    assert decisions["decision"].nunique() == 4


def test_the_python_call_takes_paths_dicts_and_frames(samples):
    from_file = evaluate("configs/bank_model.yaml")
    predictions = pd.read_csv("sample_data/bank_predictions.csv", index_col="client")
    test = pd.read_csv("sample_data/bank_test.csv")
    from_frames = evaluate(
        "configs/bank_model.yaml", test=test, models={"logit": {"file": predictions, "probability": "p_yes"}}
    )
    assert (
        from_frames.to_dict() == from_file.to_dict() == samples("fit-eval configs/bank_model.yaml --format json").json
    )
    with pytest.raises(InputError, match=r"the train DataFrame, row 2 \(index b\)"):
        evaluate({"train": pd.DataFrame({"y": [1, "x"]}, index=["a", "b"])}, loss="rmse")


@pytest.mark.parametrize(
    ("names", "other", "f1"),
    [
        (["p_a", "p_b"], "p_c", 2 / 3),
        (["p1", "p2"], "p3", 2 / 3),
        (["p_1.0", "p_2.0"], "p_3.0", 2 / 3),
        (["p_a", "p_b"], "p_svm_a", 1),
        (["pa", "pb"], "price", 1),
        (["p_1", "p_2"], "p_value", 1),
    ],
)
def test_a_column_for_a_label_that_no_set_has_is_a_miss(names, other, f1):
    prefix = "p_" if "_" in names[0] else "p"
    rows = {"y": [[name.removeprefix(prefix)] for name in names], names[0]: [0.9, 0], names[1]: [0, 0.9], other: 0.8}
    report = evaluate(test=pd.DataFrame(rows), target="y", models={"m": {"probabilities": prefix + "{label}"}})
    assert report.to_dict()["models"]["m"]["test"]["f1"] == pytest.approx(f1)


@pytest.mark.parametrize("kind", ["scores", "probabilities"])
def test_a_class_target_with_a_single_label_takes_any_model(kind):
    rows = {"y": ["a", "a"], "p_a": [1 + 1e-7, 1]}
    comparison = compare_with_baseline(
        "cost", rows, rows, {kind: "p_{label}"}, target_space="nominal", cost_matrix={"a": {"a": 1}}
    )
    assert comparison["gain"] == 0


def test_a_ranked_list_of_classes_counts_its_top():
    rows = {"y": list("abc"), "top": ["a|b", "z|b|a", "a|b|c"]}
    comparison = compare_with_baseline("accuracy@2", rows, rows, {"ranked": "top"})
    assert comparison["baseline"] + comparison["gain"] == pytest.approx(2 / 3)


def test_smoothing_gives_probability_to_unseen_set_label():
    train, test = pd.DataFrame({"y": [["a"], []]}), pd.DataFrame({"y": [["b"]]})
    report = evaluate(train=train, test=test, loss="nll", smoothing=1, labels=["a", "b"]).to_dict()
    assert report["baselines"]["nll"]["test"]["nll"] == pytest.approx(-np.log(2 / 4 * 1 / 4))


@pytest.mark.parametrize(
    ("space", "metric", "rule"),
    [
        ("continuous", "rmsle", {"no_worse_than": "baseline"}),
        ("continuous", "poisson", {"max": 9}),
        ("binary", "average_precision", {"min": 0}),
    ],
)
def test_gate_on_undefined_value_fails(space, metric, rule):
    model = {"score" if space == "binary" else "prediction": "p"}
    gate = {"model": "m", "metric": metric} | rule
    rows = pd.DataFrame({"y": [0, 0], "p": [-2, 1]})
    report = evaluate(test=rows, target="y", target_space=space, metrics=metric, models={"m": model}, gates=[gate])
    assert not report.passed and report.to_dict()["models"]["m"]["test"][metric] is None


@pytest.mark.parametrize("corner", ["predicted", "Pred\\true", "prediction / actual"])
def test_a_cost_file_headed_by_predictions_needs_its_rows_named(shell, corner):
    files = {"train": "y\nno\nno\nyes\n", "costs": f"{corner},no,yes\nno,0,20\nyes,1,0\n"}
    spec = "loss: cost\ncost_matrix: costs.csv\n"
    assert "cost_rows: predicted" in shell.error(spec, **files)
    for rows, best in ("predicted", "yes"), ("true", "no"):
        assert shell.report(f"{spec}cost_rows: {rows}", **files)["baselines"]["cost"]["prediction"] == best
