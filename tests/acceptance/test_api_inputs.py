"""`evaluate` on arrays, DataFrames and estimators, and the formats of its report."""

import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

from evalcli import InputError, evaluate, get_metric, make_metric
from evalcli.config.task import ALL_KEYS

GENERATOR = np.random.default_rng(0)
ROWS = pd.DataFrame({"a": GENERATOR.normal(size=200), "b": GENERATOR.normal(size=200)})
ROWS["price"] = 3 * ROWS["a"] + GENERATOR.normal(size=200)
ROWS["size"] = np.array(["small", "medium", "large"])[np.digitize(ROWS["price"], [-1, 2])]
ROWS["sold"] = ROWS["price"] > -1
ROWS["code"] = ROWS["size"].map({"small": "2", "medium": "10", "large": "33"})
TRAIN, TEST = ROWS[:120], ROWS[120:]
FEATURES = ["b", "a"]


def get_model_score(report, metric):
    return report.to_dict()["models"]["m"]["test"][metric]


def test_keywords_equal_spec_keys_and_are_documented():
    parameters = inspect.signature(evaluate).parameters.values()
    keywords = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    assert set(keywords) == set(ALL_KEYS)
    headings = re.findall(r"(?m)^([a-z_, ]+)$", inspect.getdoc(evaluate))
    assert {name for heading in headings for name in heading.split(", ")} == {"spec", *keywords}


def test_unknown_keyword_gets_suggestion():
    with pytest.raises(InputError, match="weight"):
        evaluate(train=[1.5], wieght="w")


def test_import_does_not_load_numpy():
    program = "import sys, evalcli; print({'numpy', 'pyarrow', 'yaml', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "convert", [np.array, list, pd.Series, pl.Series, pa.array, lambda values: values.reshape(-1, 1)]
)
def test_arrays_give_scores_of_scikit_learn(convert):
    y_train, y_test, y_pred = (column.to_numpy() for column in (TRAIN["price"], TEST["price"], 3 * TEST["a"]))
    models = {"m": {"prediction": convert(y_pred)}}
    report = evaluate(train=convert(y_train), test=convert(y_test), loss="mae", models=models)
    assert report.to_dict()["baselines"]["mae"]["prediction"] == pytest.approx(np.median(y_train))
    assert get_model_score(report, "mae") == pytest.approx(metrics.mean_absolute_error(y_test, y_pred))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_regressor_takes_its_features_by_name(convert):
    estimator = LinearRegression().fit(TRAIN[FEATURES], TRAIN["price"])
    keys = {"target": "price", "loss": "mse", "models": {"m": {"estimator": estimator}}}
    report = evaluate(train=convert(TRAIN), test=convert(TEST), **keys)
    expected = metrics.mean_squared_error(TEST["price"], estimator.predict(TEST[FEATURES]))
    assert get_model_score(report, "mse") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("target", "keys"),
    [("size", {}), ("size", {"labels": ["small", "medium", "large"]}), ("sold", {}), ("sold", {"positive": False})],
)
def test_classifier_probabilities_are_matched_by_class_name(target, keys):
    estimator = LogisticRegression().fit(TRAIN[FEATURES], TRAIN[target])
    report = evaluate(train=TRAIN, test=TEST, target=target, loss="nll", models={"m": {"estimator": estimator}}, **keys)
    expected = metrics.log_loss(TEST[target], estimator.predict_proba(TEST[FEATURES]))
    assert get_model_score(report, "nll") == pytest.approx(expected)


@pytest.mark.parametrize("target", ["size", "sold", "code"])
def test_probability_matrix_is_in_sorted_label_order(target):
    estimator = LogisticRegression().fit(TRAIN[FEATURES], TRAIN[target])
    matrix = estimator.predict_proba(TEST[FEATURES])
    named = pd.DataFrame(matrix, columns=estimator.classes_).iloc[:, ::-1]
    for probabilities in matrix, matrix.tolist(), pd.DataFrame(matrix), named:
        models = {"m": {"probabilities": probabilities}}
        report = evaluate(train=TRAIN[target], test=TEST[target], loss="nll", models=models)
        assert get_model_score(report, "nll") == pytest.approx(metrics.log_loss(TEST[target], matrix))


def test_matrix_for_ordered_categories_must_name_its_columns():
    y_true = pd.Series(pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True))
    matrix = np.eye(3)[[1, 0, 2]]
    with pytest.raises(InputError, match="ordered categories"):
        evaluate(test=y_true, loss="nll", models={"m": {"probabilities": matrix}})
    models = {"m": {"probabilities": pd.DataFrame(matrix, columns=["high", "low", "mid"])}}
    assert get_model_score(evaluate(test=y_true, loss="nll", models=models), "nll") == 0


@pytest.mark.parametrize(("train", "expected"), [(["a", "b"], "np.array"), (pl.LazyFrame({"y": [1]}), "collect")])
def test_rows_that_resemble_paths_get_hint(train, expected):
    with pytest.raises(InputError, match=expected):
        evaluate(train=train)


def test_class_unknown_to_estimator_has_probability_zero():
    train = TRAIN[TRAIN["size"] != "medium"]
    estimator = LogisticRegression().fit(train[FEATURES], train["size"])
    report = evaluate(train=train, test=TEST, target="size", loss="accuracy", models={"m": {"estimator": estimator}})
    assert get_model_score(report, "accuracy") == pytest.approx(estimator.score(TEST[FEATURES], TEST["size"]))


@pytest.mark.parametrize(
    ("estimator", "expected"), [(LogisticRegression(), "nominal"), (LinearRegression(), "continuous")]
)
def test_estimator_determines_type_of_integer_target(estimator, expected):
    rows = ROWS.assign(y=np.digitize(ROWS["price"], [-1, 2]))
    models = {"m": {"estimator": estimator.fit(rows[FEATURES], rows["y"])}}
    report = evaluate(train=rows, test=rows[rows["y"] < 2], target="y", models=models)
    assert report.to_dict()["target_space"] == expected


def test_decision_function_is_used_without_predict_proba():
    estimator = RidgeClassifier().fit(TRAIN[FEATURES].to_numpy(), TRAIN["sold"])
    test = TEST[[*FEATURES, "sold"]]
    report = evaluate(train=TRAIN, test=test, target="sold", loss="auc", models={"m": {"estimator": estimator}})
    expected = metrics.roc_auc_score(TEST["sold"], estimator.decision_function(TEST[FEATURES].to_numpy()))
    assert get_model_score(report, "auc") == pytest.approx(expected)


def test_multilabel_matrices_and_estimator():
    rows = ROWS.assign(p=ROWS["a"] > 0, q=ROWS["b"] > 0.3, r=True).astype({"p": int, "q": int, "r": int})
    train, test, target = rows[:120], rows[120:], ["p", "q", "r"]
    estimator = RandomForestClassifier(3, random_state=0).fit(train[["price", "b"]], train[target])
    y_pred = estimator.predict(test[["price", "b"]])
    expected = pytest.approx(metrics.f1_score(test[target], y_pred, average="samples"))
    report = evaluate(train=train, test=test, target=target, loss="f1", models={"m": {"estimator": estimator}})
    assert get_model_score(report, "f1") == expected
    matrices = {"train": train[target].to_numpy(), "test": test[target].to_numpy()}
    assert get_model_score(evaluate(**matrices, loss="f1", models={"m": {"prediction": y_pred}}), "f1") == expected


def test_arrays_are_positional_with_id_and_dropped_rows():
    test = pd.DataFrame({"id": [3, 1, 2], "y": [1.5, None, 4.5]})
    report = evaluate(test=test, target="y", id="id", loss="mae", models={"m": {"prediction": [1.5, 9, 5.5]}})
    assert get_model_score(report, "mae") == 0.5


def test_arrays_in_dict_spec_and_over_yaml_spec(shell):
    shell.write({"spec.yaml": "train: rows.csv\ntarget: price\nloss: mae", "rows.csv": "x,price\n1,1.5\n"})
    keys = {"test": np.array([1.5, 2.5]), "models": {"m": {"file": np.array([2.5, 2.5])}}}
    assert get_model_score(evaluate("spec.yaml", **keys), "mae") == 0.5
    assert get_model_score(evaluate({"train": [0.5], "loss": get_metric("mae"), **keys}), "mae") == 0.5


def test_distribution_arrays():
    y_true = TEST["price"].to_numpy()
    models = {"m": {"quantiles": {0.1: y_true - 1, 0.9: y_true + 2}}}
    assert get_model_score(evaluate(test=y_true, loss="pinball@0.9", models=models), "pinball@0.9") == pytest.approx(
        0.2
    )
    models = {"m": {"samples": np.column_stack([y_true - 1, y_true + 1])}}
    assert get_model_score(evaluate(test=y_true, loss="crps", models=models), "crps") == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("target", "model", "expected"),
    [
        ("price", {"prediction": np.zeros(79)}, r"shape \(79,\), but test has shape \(80, 6\)"),
        ("price", {"prediction": np.zeros((80, 2))}, r"\(80, 2\), but must have shape \(80,\)"),
        ("price", {"prediction": np.zeros((80, 2, 2))}, r"\(80, 2, 2\)"),
        ("size", {"probabilities": np.full((80, 2), 0.5)}, r"\(80, 2\).*\(80, 3\)"),
        ("price", {"prediction": np.full(80, np.nan)}, "no prediction"),
        ("price", {"prediction": TEST["a"].sort_values()}, "index of test in another order"),
        ("price", {"mean": np.zeros(80), "std": "b"}, "only arrays"),
        ("price", np.zeros(80), "must be a mapping"),
        ("price", {"estimator": LinearRegression().fit(TRAIN[["a", "price"]], TRAIN["price"])}, "among its features"),
        ("price", {"estimator": LinearRegression().fit(pd.DataFrame({"c": [1]}), [1])}, 'lacks: "c"'),
        ("price", {"estimator": LinearRegression().fit([[1]], [1])}, r"\(80, 1\).*\(80, 5\)"),
        ("price", {"estimator": "model.pkl"}, "no predict method"),
    ],
)
def test_invalid_model_raises_input_error(target, model, expected):
    with pytest.raises(InputError, match=expected):
        evaluate(train=TRAIN, test=TEST, target=target, models={"m": model})


def test_yaml_spec_cannot_name_estimator(shell):
    assert 'unknown key "estimator"' in shell.error("models: {m: {estimator: model.pkl}}", test="y\n1.5\n")


def test_custom_metric_serves_as_loss_and_gate():
    metric = make_metric(lambda y_true, y_pred: np.abs(y_true - y_pred), name="distance", convex=True)
    report = evaluate(train=[1.0, 2.0, 9.0], loss=["mse", metric], gates=[{"metric": metric, "max": 1}])
    baseline = report.to_dict()["baselines"]["distance"]
    assert (baseline["prediction"], baseline["optimal"], report.passed) == (pytest.approx(2), True, False)


def test_report_formats_equal_those_of_command(samples):
    report = evaluate("configs/bank_model.yaml")
    names = [f"report.{suffix}" for suffix in ("json", "csv", "md", "xml")]
    samples("fit-eval configs/bank_model.yaml " + " ".join(f"-o command/{name}" for name in names))
    for name in names:
        report.save(Path(name))
        assert Path(name).read_bytes() == Path("command", name).read_bytes()
    assert report.to_markdown() == Path("report.md").read_text("utf-8")
    assert pickle.loads(pickle.dumps(report)).to_dict() == json.loads(Path("report.json").read_text("utf-8"))


def test_html_page_has_charts_and_notebook_view_needs_no_extra(monkeypatch):
    report = evaluate(name="<b>", train=TRAIN["price"], loss="mae")
    assert re.search("<svg|<img", report.to_html())
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "<table" in report._repr_html_() and "&lt;b&gt;" in report._repr_html_()
    with pytest.raises(InputError, match="report extra"):
        report.to_html()


def test_save_does_not_overwrite_input(shell):
    shell.write({"rows.csv": "y\n1.5\n"})
    with pytest.raises(InputError, match="would be overwritten"):
        evaluate(train="rows.csv").save("rows.csv")
