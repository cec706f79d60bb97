"""Targets and predictions as data frame and model libraries write them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from evalcli import InputError, evaluate

PATTERN_SPEC = 'target: y\nloss: nll\nmodels: {m: {probabilities: "p_{label}"}}\n'


def get_model_value(report, metric):
    return report["models"]["m"]["test"][metric]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("0\n1", "0,False\n1,True\n1,false\n0,FALSE"),
        ("False\nTrue", "False,0\nTrue,1.0\nTrue,0\nFalse,0"),
        ("0\n1", "False,0\nTrue,True\nTrue,0\nFalse,False"),
        ("TRUE\nFALSE", "0,0\n1,1\n1,0\n0,FALSE"),
    ],
)
def test_booleans_equal_zero_and_one(shell, train, test):
    report = shell.report(
        "target: y\nloss: mr\nmodels: {m: {prediction: p}}", train=f"y\n{train}\n", test=f"y,p\n{test}\n"
    )
    assert (report["target_space"], get_model_value(report, "mr")) == ("binary", 0.25)


@pytest.mark.parametrize(
    ("row", "is_valid"),
    [([0.17] * 6, True), ([0.16] * 5 + [0.17], True), ([0.171] * 6, False), ([0.1] * 5 + [0.4], False)],
)
def test_probability_sum_tolerance_follows_printed_decimals(row, is_valid):
    rows = pd.DataFrame([row] * 6).add_prefix("p_").assign(y=range(6))
    keys = {"test": rows, "target": "y", "loss": "nll", "target_space": "nominal"}
    keys["models"] = {"m": {"probabilities": "p_{label}"}}
    if is_valid:
        assert get_model_value(evaluate(**keys).to_dict(), "nll") == pytest.approx(-np.log(row / np.sum(row)).mean())
    else:
        with pytest.raises(InputError, match="sum to"):
            evaluate(**keys)


def test_absent_class_equals_declared_labels(shell):
    test = "y,p_a,p_b,p_c,p_label\na,0.6,0.3,0.1,a\nc,0.2,0.1,0.7,c\n"
    report = shell.report(PATTERN_SPEC, test=test)
    assert report == shell.report(PATTERN_SPEC + "labels: [a, b, c]", test=test)
    assert get_model_value(report, "nll") == pytest.approx(-np.log([0.6, 0.7]).mean())


def test_unrelated_pattern_column_is_not_a_class(shell):
    assert (
        shell.report(PATTERN_SPEC, test="y,p_a,p_b,p_max\na,0.6,0.4,0.6\nb,0.2,0.8,0.8\n")["target_space"] == "binary"
    )
    assert "sum to 0.9" in shell.error(PATTERN_SPEC, test="y,p_a,p_b,p_max\na,0.6,0.3,0.6\nb,0.2,0.8,0.8\n")


@pytest.mark.parametrize(
    "format_vector", [list, np.array, str, lambda row: str(np.array(row)), lambda row: str(tuple(row))]
)
@pytest.mark.parametrize("labels", [None, ["b", "a"]])
def test_vector_cells_follow_label_order(format_vector, labels):
    y_true, vectors = ["a", "b", "b"], [[0.7, 0.3], [0.4, 0.6], [1e-05, 0.99999]]
    rows = pd.DataFrame({"y": y_true, "p": [format_vector(row[::-1] if labels else row) for row in vectors]})
    report = evaluate(test=rows, target="y", labels=labels, loss="nll", models={"m": {"probabilities": "p"}})
    assert get_model_value(report.to_dict(), "nll") == pytest.approx(log_loss(y_true, vectors))


@pytest.mark.parametrize(
    ("cell", "expected"), [("[0.5 0.2 0.3]", "3 elements"), ("[0.5 x]", '"x"'), ("[1.5 -0.5]", "1.5"), ("", "no pred")]
)
def test_invalid_vector_is_located(shell, cell, expected):
    error = shell.error("target: y\nmodels: {m: {probabilities: p}}", test=f"y,p\n0,[0.5 0.5]\n1,{cell}\n")
    assert "line 3" in error and expected in error


@pytest.mark.parametrize(
    "cells", [("[1 0]", "[0 1]"), ("[1. 0. 0.]", "[0. 1. 0.]"), ("Y|N", "N|Y"), ("T;T;F", "F;T;F")]
)
def test_indicator_vectors_are_rejected(shell, cells):
    assert "flag for each label" in shell.error("target_space: set", train="y\n{}\n{}\n".format(*cells))


def test_orders_of_two_classes_are_not_indicator_vectors(shell):
    spec = "target: y\ntarget_space: set\nloss: precision@1\nmodels: {m: {ranked: p}}"
    assert get_model_value(shell.report(spec, test="y,p\n0,0|1\n1,0|1\n0|1,1|0\n1,1|0\n"), "precision@1") == 0.75


def test_padded_abbreviated_list_is_rejected(shell):
    assert "shortened" in shell.error("target_space: set", train="y\n[  1   2   3 ... 998 999]\n")


def test_rankings_without_pairs_are_rejected(shell):
    assert "separator" in shell.error("target_space: ranking", train="y\nA B\nB A\n")


def test_pair_sets_equal_chains():
    pair_sets = pd.DataFrame({"y": ["{(A,B),(C,D)}", "{('B', 'C'), ('C', 'A')}", "{(A, D)}", "{}"]})
    chains = pd.DataFrame({"y": ["A>B; C>D", "B>C>A", "A>D", ""]})
    assert evaluate(train=pair_sets).to_dict() == evaluate(train=chains).to_dict()


def test_real_target_spaces(shell):
    assert shell.report("target_space: R", train="y\n-1\n1\n")["target_space"] == "continuous"
    assert "outside the bounds [0, inf]" in shell.error("target_space: R+0", train="y\n-1\n1\n")


@pytest.mark.parametrize(("cells", "expected"), [("0\n1\n1", "binary"), ("a\na|b\nb", "set")])
def test_fbeta_infers_target_type(shell, cells, expected):
    assert shell.report("loss: fbeta@2", train=f"y\n{cells}\n")["target_space"] == expected


@pytest.mark.parametrize("keys", [{}, {"target_space": "ordinal"}, {"loss": "mae"}])
def test_ordered_categorical_gives_ordinal_order(keys):
    y_true = pd.Categorical(["low", "low", "mid", "high", "high"], ["low", "mid", "high"], ordered=True)
    report = evaluate(train=pd.DataFrame({"y": y_true}), **keys).to_dict()
    assert (report["target_space"], report["baselines"]["mae"]["prediction"]) == ("ordinal", "mid")


def test_clip_bounds_and_rescales_probabilities(shell):
    spec = PATTERN_SPEC.replace('"}}', '", clip: 0.1}}')
    report = shell.report(spec, test="y,p_a,p_b,p_c\na,0,1,0\nb,0.2,0.6,0.2\nc,0,0,1\n")
    assert get_model_value(report, "nll") == pytest.approx(-np.log([0.1 / 1.1, 0.6, 0.9 / 1.1]).mean())


def test_model_has_separate_dialect(shell):
    spec = "target: y\nloss: mae\nmodels: {m: {file: m.csv, prediction: 2, csv: {header: false, decimal: ','}}}"
    assert get_model_value(shell.report(spec, test="y\n1.5\n2.5\n", m="7;1,000\n8;2,000\n"), "mae") == 0.5


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("{probability: p, clip: 0.5}", "below 0.5"),
        ("{prediction: y2, clip: 0.1}", "no probabilities"),
        ("{prediction: y2, threshold: best}", "has a threshold"),
        ("{probability: p, align: position}", "has none"),
        ("{quantiles: {90: p}}", "quantile level"),
        ("{file: test.csv, item: p}", "rank or score"),
    ],
)
def test_invalid_model_keys_are_rejected(shell, model, expected):
    assert expected in shell.error(f"target: y\nmodels: {{m: {model}}}", test="y,p,y2\n0,0.2,0\n1,0.7,1\n")
