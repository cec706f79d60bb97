"""Agreement, averaged and ordinal classification metrics against scikit-learn or their definitions."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from evalcli import evaluate


def score_model(frame, target_space, model, names, **keys):
    report = evaluate(
        test=frame, target="y", target_space=target_space, metrics=list(names), models={"m": model}, **keys
    )
    return report.to_dict()["models"]["m"]["test"]


@pytest.mark.parametrize("seed", range(3))
def test_multiclass_label_metrics_match_sklearn(seed):
    rng = np.random.default_rng(seed)
    y, w = rng.choice([0, 1, 2, 4], 80), rng.gamma(2, 1, 80)  # 3 is only predicted, 4 is only true, 5 is neither
    p = np.where((rng.random(80) < 0.5) & (y < 4), y, rng.integers(4, size=80))
    macro = {"average": "macro", "sample_weight": w, "zero_division": 0}
    expected = {
        "kappa": sk.cohen_kappa_score(y, p, sample_weight=w),
        "qwk": sk.cohen_kappa_score(y, p, weights="quadratic", sample_weight=w),
        "f1_weighted": sk.f1_score(y, p, average="weighted", sample_weight=w),
        "precision": sk.precision_score(y, p, **macro),
        "recall": sk.recall_score(y, p, **macro),
    }
    frame = pd.DataFrame({"y": y, "p": p, "w": w})
    values = score_model(frame, "ordinal", {"prediction": "p"}, expected, weight="w", labels="0..5")
    assert values == pytest.approx(expected)


def test_binary_averages_and_aliases_match_sklearn():
    rng = np.random.default_rng(0)
    p = rng.random(80)
    y, predicted = (rng.random(80) < p).astype(int), p > 0.5
    names = ["fbeta_score@0.5", "f1_macro", "f1_weighted", "cohen_kappa_score", "roc_auc", "pr_auc", "brier_score"]
    assert score_model(pd.DataFrame({"y": y, "p": p}), "binary", {"probability": "p"}, names) == pytest.approx(
        {
            "fbeta@0.5": sk.fbeta_score(y, predicted, beta=0.5),
            "f1_macro": sk.f1_score(y, predicted, average="macro"),
            "f1_weighted": sk.f1_score(y, predicted, average="weighted"),
            "kappa": sk.cohen_kappa_score(y, predicted),
            "auc": sk.roc_auc_score(y, p),
            "average_precision": sk.average_precision_score(y, p),
            "brier": sk.brier_score_loss(y, p),
        }
    )


def compute_reference_ece(is_event, confidences):
    observed, predicted = calibration_curve(is_event, confidences, n_bins=10)
    counts = np.histogram(confidences, np.linspace(0, 1, 11))[0]
    return np.average(np.abs(observed - predicted), weights=counts[counts > 0])


def test_binary_ece_matches_calibration_curve():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(2, size=200), "p": [0, 1, *rng.random(198)]})
    expected = compute_reference_ece(frame["y"], frame["p"])
    assert score_model(frame, "binary", {"probability": "p"}, ["ece"]) == pytest.approx({"ece": expected})


def test_rps_and_top_label_ece_match_definitions():
    rng = np.random.default_rng(0)
    y, p = rng.integers(4, size=200), rng.dirichlet([1] * 4, 200)
    expected = {
        "rps": sum(sk.brier_score_loss(y <= label, p[:, : label + 1].sum(axis=1)) for label in range(3)),
        "ece": compute_reference_ece(y == p.argmax(axis=1), p.max(axis=1)),
    }
    frame = pd.DataFrame({"y": y} | {f"p{label}": p[:, label] for label in range(4)})
    assert score_model(frame, "ordinal", {"probabilities": "p{label}"}, expected) == pytest.approx(expected)


def test_kappa_is_undefined_for_one_label():
    frame = pd.DataFrame({"y": [1, 1], "p": [1, 1]})
    values = score_model(frame, "ordinal", {"prediction": "p"}, ["kappa", "qwk"], labels="0..2")
    assert values == {"kappa": None, "qwk": None}
