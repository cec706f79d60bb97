"""Every metric against an independent library, or against its definition on Python sets."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import special, stats
from sklearn import metrics as sk
from tasks import LABELS, generate_ranking, generate_targets

from evalcli import evaluate

ROW_COUNT = 120


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def assert_metric_values(frame, space, model, expected, **keys):
    report = evaluate(test=frame, target="y", target_space=space, metrics=list(expected), models={"m": model}, **keys)
    assert report.to_dict()["models"]["m"]["test"] == pytest.approx(expected, rel=1e-9)


def test_regression_metrics_match_sklearn(rng):
    y, p, w = rng.gamma(2, 3, (3, ROW_COUNT))
    weighted = {"sample_weight": w}
    expected = {
        "rmse": sk.root_mean_squared_error(y, p, **weighted),
        "mse": sk.mean_squared_error(y, p, **weighted),
        "mae": sk.mean_absolute_error(y, p, **weighted),
        "mae_eps@2": sk.mean_absolute_error(y, np.clip(y, p - 2, p + 2), **weighted),
        "pinball@0.8": sk.mean_pinball_loss(y, p, alpha=0.8, **weighted),
        "huber@2": np.average(special.huber(2, y - p), weights=w),
        "mape": sk.mean_absolute_percentage_error(y, p, **weighted),
        "rmsle": sk.root_mean_squared_log_error(y, p, **weighted),
        "poisson": sk.mean_poisson_deviance(y, p, **weighted),
        "r2": sk.r2_score(y, p, **weighted),
    }
    assert_metric_values(
        pd.DataFrame({"y": y, "p": p, "w": w}), "continuous", {"prediction": "p"}, expected, weight="w"
    )


def test_poisson_deviance_accepts_zero_counts(rng):
    y, p = rng.poisson(1, ROW_COUNT), rng.gamma(2, 1, ROW_COUNT)
    frame = pd.DataFrame({"y": [*y, 0], "p": [*p, 0]})
    assert_metric_values(
        frame,
        "continuous",
        {"prediction": "p"},
        {"poisson": sk.mean_poisson_deviance(y, p) * ROW_COUNT / (ROW_COUNT + 1)},
    )


def test_density_metrics_match_scipy(rng):
    y, mean, std = rng.gamma(2, 3, (3, ROW_COUNT))
    frame, normal, uniform = (
        pd.DataFrame({"y": y, "mean": mean, "std": std}),
        stats.norm(mean, std),
        stats.uniform(-1, 91),
    )
    for model, distribution in (
        ({"mean": "mean", "std": "std"}, normal),
        ({"constant": {"low": -1, "high": 90}}, uniform),
    ):
        expected = {
            "nll": -distribution.logpdf(y).mean(),
            "mae": np.abs(y - distribution.mean()).mean(),
            "pinball@0.9": sk.mean_pinball_loss(y, np.broadcast_to(distribution.ppf(0.9), ROW_COUNT), alpha=0.9),
        }
        assert_metric_values(frame, "continuous", model, expected)


def compute_label_metrics(y, predicted, w):
    return {
        "mr": sk.zero_one_loss(y, predicted, sample_weight=w),
        "accuracy": sk.accuracy_score(y, predicted, sample_weight=w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, sample_weight=w),
        "mcc": sk.matthews_corrcoef(y, predicted, sample_weight=w),
    }


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_binary_probability_metrics_match_sklearn(rng, threshold):
    p, w = rng.integers(1, 20, ROW_COUNT) / 20, rng.gamma(2, 1, ROW_COUNT)
    y, predicted = (rng.random(ROW_COUNT) < p).astype(int), (p > (threshold or 0.5)).astype(int)
    costs = np.array([[0, 1], [6, 0.5]])
    min_cost_actions = predicted if threshold else (np.column_stack([1 - p, p]) @ costs).argmin(axis=1)
    expected = compute_label_metrics(y, predicted, w) | {
        "f1": sk.f1_score(y, predicted, sample_weight=w),
        "precision": sk.precision_score(y, predicted, sample_weight=w),
        "recall": sk.recall_score(y, predicted, sample_weight=w),
        "cost": (sk.confusion_matrix(y, min_cost_actions, sample_weight=w, normalize="all") * costs).sum(),
        "nll": sk.log_loss(y, p, sample_weight=w),
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "auc": sk.roc_auc_score(y, p, sample_weight=w),
        "average_precision": sk.average_precision_score(y, p, sample_weight=w),
    }
    model = {"probability": "p", "threshold": threshold}
    assert_metric_values(
        pd.DataFrame({"y": y, "p": p, "w": w}), "binary", model, expected, weight="w", cost_matrix=costs
    )


def test_binary_score_metrics_match_sklearn(rng):
    y = rng.choice([-1, 1], ROW_COUNT)
    s = (y + rng.normal(0, 2, ROW_COUNT)).round(1)
    expected = compute_label_metrics(y, np.where(s > 0, 1, -1), None) | {
        "hinge": sk.hinge_loss(y, s),
        "squared_hinge": sk.mean_squared_error(s, np.where(y > 0, np.maximum(s, 1), np.minimum(s, -1))),
        "auc": sk.roc_auc_score(y, s),
    }
    frame = pd.DataFrame({"y": y, "s": s, "s1": s + 4, "s-1": 4})
    assert_metric_values(frame, "binary", {"score": "s"}, expected)
    assert_metric_values(frame, "binary", {"scores": "s{label}"}, expected)


def test_multiclass_metrics_match_sklearn(rng):
    p, w = rng.dirichlet([1] * 4, ROW_COUNT), rng.gamma(2, 1, ROW_COUNT)
    y = np.array([rng.choice(4, p=row) for row in p])
    frame = pd.DataFrame({"y": y, "w": w} | {f"p{label}": p[:, label] for label in (2, 0, 3, 1)})
    median = (p @ np.abs(np.subtract.outer(range(4), range(4)))).argmin(axis=1)
    expected = compute_label_metrics(y, p.argmax(axis=1), w) | {
        "f1": sk.f1_score(y, p.argmax(axis=1), average="macro", sample_weight=w),
        "accuracy@2": sk.top_k_accuracy_score(y, p, k=2, sample_weight=w),
        "mae": sk.mean_absolute_error(y, median, sample_weight=w),
        "nll": sk.log_loss(y, p, sample_weight=w),
        "brier": 4 * sk.mean_squared_error(np.eye(4)[y], p, sample_weight=w),
        "auc": sk.roc_auc_score(y, p, multi_class="ovr", sample_weight=w),
    }
    assert_metric_values(frame, "ordinal", {"probabilities": "p{label}"}, expected, weight="w")


def test_macro_f1_counts_labels_true_or_predicted():
    frame = pd.DataFrame({"y": list("aabb"), "p": list("acbb")})
    expected = {"f1": sk.f1_score(frame["y"], frame["p"], average="macro")}
    assert_metric_values(frame, "nominal", {"prediction": "p"}, expected, labels=LABELS)


def test_multilabel_metrics_match_sklearn(rng):
    p, w = rng.random((ROW_COUNT, 4)), rng.gamma(2, 1, ROW_COUNT)
    y, predicted = rng.random((ROW_COUNT, 4)) < p, p > 0.5
    both_empty, has_true_labels = ~(y | predicted).any(axis=1), y.any(axis=1)
    sample_average = {"average": "samples", "sample_weight": w}
    expected = {
        "f1": sk.f1_score(y, predicted, zero_division=1, **sample_average),
        "fbeta@2": sk.fbeta_score(y, predicted, beta=2, zero_division=1, **sample_average),
        "jaccard": sk.jaccard_score(y, predicted, zero_division=1, **sample_average),
        "precision": sk.precision_score(y, predicted, zero_division=0, **sample_average)
        + np.average(both_empty, weights=w),
        "recall": sk.recall_score(
            y[has_true_labels], predicted[has_true_labels], average="samples", sample_weight=w[has_true_labels]
        ),
        "hamming": sk.hamming_loss(y, predicted, sample_weight=w),
        "mr": sk.zero_one_loss(y, predicted, sample_weight=w),
    }
    as_sets = {
        name: [[LABELS[n] for n in np.flatnonzero(row)] for row in rows] for name, rows in (("y", y), ("s", predicted))
    }
    frame = pd.DataFrame(as_sets | {"w": w} | dict(zip(LABELS, p.T, strict=True)))
    assert_metric_values(frame, "set", {"prediction": "s"}, expected, weight="w")
    expected["nll"] = sum(sk.log_loss(y[:, n], p[:, n], sample_weight=w) for n in range(4))
    assert_metric_values(frame, "set", {"probabilities": "{label}"}, expected, weight="w")


def compute_trec_metrics(true_sets, orders, k):
    """trec_eval divides a cut MAP by |y|, where evalcli divides by min(k, |y|)."""
    qrels = {str(row): dict.fromkeys(y_true, 1) for row, y_true in enumerate(true_sets) if y_true}
    run = {str(row): {item: -float(index) for index, item in enumerate(order)} for row, order in enumerate(orders)}
    results = pytrec_eval.RelevanceEvaluator(
        qrels, {f"P.{k}", f"recall.{k}", f"ndcg_cut.{k}", f"map_cut.{k}", "ndcg", "map"}
    ).evaluate(run)
    table, sizes = pd.DataFrame(results).T, pd.Series({row: len(y_true) for row, y_true in qrels.items()})
    return {
        f"precision@{k}": table[f"P_{k}"].sum() / len(true_sets),
        f"recall@{k}": table[f"recall_{k}"].mean(),
        f"ndcg@{k}": table[f"ndcg_cut_{k}"].mean(),
        f"map@{k}": (table[f"map_cut_{k}"] * sizes / sizes.clip(upper=k)).mean(),
        "ndcg": table["ndcg"].mean(),
        "map": table["map"].mean(),
    }


@pytest.mark.parametrize("k", [1, 3, 50])
def test_retrieval_metrics_match_trec_eval(rng, k):
    items = [f"d{index}" for index in range(12)]
    true_sets = [
        [str(item) for item in rng.choice(items[:9], rng.integers(0, 6), replace=False)] for _ in range(ROW_COUNT)
    ]
    orders = [[str(item) for item in rng.permutation(items)] for _ in range(ROW_COUNT)]
    assert_metric_values(
        pd.DataFrame({"y": true_sets, "r": orders}), "set", {"ranked": "r"}, compute_trec_metrics(true_sets, orders, k)
    )


def test_tied_scores_are_averaged_over_their_orders(rng):
    true_sets, scores = generate_targets("set", rng, 12), rng.integers(0, 3, (12, 4))
    tie_broken_orders = (
        [[LABELS[n] for n in np.lexsort((tiebreak, -row))] for row in scores] for tiebreak in permutations(range(4))
    )
    expected = (
        pd.DataFrame([compute_trec_metrics(true_sets, orders, 2) for orders in tie_broken_orders]).mean().to_dict()
    )
    frame = pd.DataFrame({"y": true_sets} | dict(zip(LABELS, scores.T, strict=True)))
    assert_metric_values(frame, "set", {"scores": "{label}"}, expected, labels=LABELS)


def test_omitted_labels_rank_last_only_in_a_constant(rng):
    true_sets = generate_targets("set", rng, 30)
    frame = pd.DataFrame({"y": true_sets, "r": "c|unknown|c"})
    completed_values = pd.DataFrame(
        [compute_trec_metrics(true_sets, [["c", "unknown", *suffix]] * 30, 3) for suffix in permutations("abd")]
    ).mean()
    expected = compute_trec_metrics(true_sets, [["c", "unknown"]] * 30, 3)
    assert_metric_values(frame, "set", {"ranked": "r"}, expected, labels=LABELS)
    expected |= completed_values[["ndcg", "map"]].to_dict()
    assert_metric_values(frame, "set", {"constant": ["c", "unknown"]}, expected, labels=LABELS)


def parse_relation(cell):
    """Return the transitive closure of the ordered pairs of `cell`, and its tied pairs."""
    chains = [[level.split("=") for level in chain.strip().split(">")] for chain in cell.split(";")]
    pairs = {
        (a, b)
        for chain in chains
        for n, level in enumerate(chain)
        for lower in chain[n + 1 :]
        for a in level
        for b in lower
    }
    for _ in LABELS:
        pairs |= {(a, d) for a, b in pairs for c, d in pairs if b == c}
    tied = {(a, b) for chain in chains for level in chain for a in level for b in level}
    return pairs, tied - pairs - {(b, a) for a, b in pairs}


def test_partial_order_metrics_match_set_definitions(rng):
    frame = pd.DataFrame({name: [generate_ranking(rng) for _ in range(ROW_COUNT)] for name in "yp"})
    frame.loc[::5, "p"] = frame["y"]
    rows = [(parse_relation(y)[0], *parse_relation(p)) for y, p in frame.itertuples(index=False)]
    expected = {
        "auc": np.mean(
            [(len(true & predicted) + len(true & tied) / 2) / len(true) for true, predicted, tied in rows if true]
        ),
        "mr": np.mean([true != predicted for true, predicted, _ in rows]),
    }
    assert_metric_values(frame, "ranking", {"prediction": "p"}, expected)


def test_total_order_auc_matches_kendall_tau(rng):
    positions, scores = np.argsort(rng.random((40, 4)), axis=1) + 1, rng.random((40, 4))
    frame = pd.DataFrame(
        dict(zip(LABELS, positions.T, strict=True)) | {f"s{label}": scores[:, n] for n, label in enumerate(LABELS)}
    )
    frame["r"] = [">".join(LABELS[n] for n in np.argsort(-row)) for row in scores]
    taus = np.array(
        [stats.kendalltau(-y_true, score).statistic for y_true, score in zip(positions, scores, strict=True)]
    )
    models = {"s": {"scores": "s{label}"}, "r": {"ranked": "r"}, "p": {"prediction": "r"}}
    for model in evaluate(test=frame, target=LABELS, loss=["auc", "mr"], models=models).to_dict()["models"].values():
        assert model["test"] == pytest.approx({"auc": (taus.mean() + 1) / 2, "mr": (taus < 0.999).mean()})
