"""Holdout splits, cross-validation, group baselines and the error decomposition, against scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, train_test_split

from evalcli import evaluate


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    group = rng.zipf(1.6, 103).clip(max=15)
    return pd.DataFrame({"y": group + rng.normal(0, 2, 103), "g": group, "h": rng.choice(["a", "b"], 103)})


def predict_group_medians(train, test, min_rows=1, columns=("g",)):
    groups = train.groupby(list(columns))["y"].agg(["median", "size"]).query("size >= @min_rows")
    return test.join(groups, on=list(columns))["median"].fillna(train["y"].median())


@pytest.mark.parametrize(
    ("test_size", "shuffle", "seed"), [(0.25, True, 0), (0.1, True, 7), (0.33, False, 0), (20, True, 1)]
)
def test_holdout_matches_train_test_split(rows, test_size, shuffle, seed):
    train, test = train_test_split(rows, test_size=test_size, shuffle=shuffle, random_state=seed)
    report = evaluate(
        data=rows, target="y", loss="mae", by="g", test_size=test_size, shuffle=shuffle, seed=seed
    ).to_dict()
    assert report["rows"] == {"train": len(train), "test": len(test)}
    assert report["baselines"]["mae"]["test"]["mae"] == pytest.approx((test["y"] - train["y"].median()).abs().mean())
    assert report["group_baselines"]["mae"]["test"]["mae"] == pytest.approx(
        (test["y"] - predict_group_medians(train, test)).abs().mean()
    )


@pytest.mark.parametrize("folds", [5, 103, "h"])
def test_pointwise_metrics_are_pooled_over_folds(rows, folds):
    test_folds = (
        [rows.query("h == 'a'"), rows.query("h == 'b'")]
        if folds == "h"
        else [rows.iloc[test] for _, test in KFold(folds, shuffle=True, random_state=0).split(rows)]
    )
    constant = pd.concat(test["y"] - rows.drop(test.index)["y"].median() for test in test_folds)
    grouped = pd.concat(
        test["y"] - predict_group_medians(rows.drop(test.index), test, min_rows=2) for test in test_folds
    )
    report = evaluate(data=rows, target="y", loss="mae", by="g", min_group_rows=2, folds=folds).to_dict()
    assert report["baselines"]["mae"]["prediction"] == rows["y"].median()
    assert report["baselines"]["mae"]["test"]["rmse"] == pytest.approx(np.sqrt((constant**2).mean()))
    assert report["group_baselines"]["mae"]["test"]["mae"] == pytest.approx(grouped.abs().mean())


def test_non_decomposable_metrics_are_averaged_over_folds(rows):
    rows["y"] = (rows["y"] > 3).astype(int)
    report = evaluate(data=rows, target="y", loss="auc", folds=4, shuffle=False, models={"m": {"score": "g"}}).to_dict()
    fold_aucs = [roc_auc_score(rows["y"][test], rows["g"][test]) for _, test in KFold(4).split(rows)]
    assert report["models"]["m"]["test"]["auc"] == pytest.approx(np.mean(fold_aucs))
    assert report["baselines"]["auc"]["test"]["auc"] == 0.5


def test_group_baseline_of_auc_predicts_frequencies(rows):
    rows["y"] = (rows["y"] > 3).astype(int)
    baseline = evaluate(train=rows, target="y", loss="auc", by="g", decompose=True).to_dict()["group_baselines"]["auc"]
    assert baseline["train"]["auc"] == pytest.approx(roc_auc_score(rows["y"], rows.groupby("g")["y"].transform("mean")))
    assert baseline["optimal"] and "irreducible" not in baseline


def test_small_groups_get_the_overall_constant(rows):
    train, test = rows[:70], rows[70:]
    baseline = evaluate(train=train, test=test, target="y", loss="mae", by=["g", "h"], min_group_rows=3).to_dict()[
        "group_baselines"
    ]["mae"]
    sizes = train.groupby(["g", "h"]).size().loc[lambda sizes: sizes >= 3].sort_values(ascending=False)
    assert baseline["test"]["mae"] == pytest.approx(
        (test["y"] - predict_group_medians(train, test, 3, "gh")).abs().mean()
    )
    assert ([group["rows"] for group in baseline["groups"]], baseline["group_count"], baseline["optimal"]) == (
        sizes.tolist(),
        len(sizes),
        False,
    )


@pytest.mark.parametrize(("ignore_case", "sizes"), [(True, [3, 2]), (False, [2, 2, 1])])
def test_groups_are_normalized_like_labels(ignore_case, sizes):
    frame = pd.DataFrame({"y": 1.5, "g": ["North", " North ", "north", None, "?"]})
    baseline = evaluate(train=frame, target="y", loss="rmse", by="g", ignore_case=ignore_case).to_dict()
    assert [group["rows"] for group in baseline["group_baselines"]["rmse"]["groups"]] == sizes


def test_only_the_largest_groups_are_listed():
    frame = pd.DataFrame({"y": 1.5, "g": [*range(1500), 1400, 1400, 7]})
    baseline = evaluate(train=frame, target="y", loss="rmse", by="g").to_dict()["group_baselines"]["rmse"]
    assert (baseline["group_count"], len(baseline["groups"])) == (1500, 1000)
    assert [group["group"]["g"] for group in baseline["groups"][:2]] == ["1400", "7"]


@pytest.mark.parametrize("by", ["g", None])
def test_irreducible_error_is_optimal_loss_on_test_rows(rows, by):
    train, test = rows[:70], rows[70:]
    report = evaluate(train=train, test=test, target="y", loss="mae", by=by, decompose=True).to_dict()
    oracle_loss = (test["y"] - (predict_group_medians(test, test) if by else test["y"].median())).abs().mean()
    for entry in (report[kind]["mae"] for kind in ("baselines", "group_baselines")[: 1 + bool(by)]):
        assert (entry["irreducible"], entry["reducible"]) == pytest.approx(
            (oracle_loss, entry["test"]["mae"] - oracle_loss)
        )


def test_unproven_order_has_upper_bound():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": [list(rng.choice(60, 6, replace=False)) for _ in range(200)], "g": "all"})
    report = evaluate(train=frame, target="y", loss="map", by="g")
    for kind in "baselines", "group_baselines":
        baseline = report.to_dict()[kind]["map"]
        assert not baseline["optimal"] and baseline["train"]["map"] < baseline["bound"] <= 1
    assert "not proven optimal" in repr(report)


@pytest.mark.parametrize(
    ("space", "keys", "baselines", "metrics"),
    [
        ("binary", {}, "mr nll f1 auc", "mr nll f1 auc"),
        ("binary", {"loss": "mr"}, "mr", "mr f1"),
        ("binary", {"loss": "mr", "metrics": ["nll", "rmse"]}, "mr nll", "nll mr"),
        ("continuous", {"epsilon": 1}, "rmse mae mae_eps nll", "rmse mae mae_eps nll"),
        ("continuous", {"loss": "nll@uniform"}, "nll@uniform", "nll rmse mae"),
        ("set", {"loss": "NDCG@3", "metrics": "jaccard"}, "ndcg@3 f1", "jaccard ndcg@3 f1"),
    ],
)
def test_reported_baselines_and_metrics(space, keys, baselines, metrics):
    report = evaluate(train=pd.DataFrame({"y": [0, 1, 1]}), target_space=space, **keys).to_dict()
    assert list(report["baselines"]) == baselines.split()
    assert {metric for entry in report["baselines"].values() for metric in entry["train"]} == set(metrics.split())
