"""Long-format and TREC files, against trec_eval and against the same data as one list per row."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

from evalcli import evaluate

TREC_NAMES = {
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "map": "map",
    "mrr": "recip_rank",
    "hit_rate@5": "success_5",
    "precision@5": "P_5",
    "recall@5": "recall_5",
}
RUN = {"file": "run.csv", "item": "item", "score": "score"}
SMALL_SPEC = "train: train.csv\ntest: test.csv\nquery: user\ntarget: item\nloss: mrr\n"
SMALL_RUN = "models: {m: {file: run.csv, item: item, rank: rank}}\n"
SMALL_FILES = {
    "train.csv": "user,item,grade,g\n1,a,1,x\n2,a,1,y\n2,b,1,y\n",
    "test.csv": "user,item,grade,g\n1,b,1,x\n1,c,2,x\n2,c,1,y\n",
    "run.csv": "user,item,rank\n1,a,1\n1,c,2\n2,c,1\n",
}


@pytest.fixture(autouse=True)
def enter_directory(shell):
    """Run every test in the temporary directory of `shell`."""


def generate_frames():
    """Return shuffled train, test and run rows. Every user has a test item of grade 3."""
    rng, train, test, run = np.random.default_rng(0), [], [], []
    popularity = 1 / np.arange(1, 31)
    for user in range(40):
        items = [f"i{item}" for item in rng.choice(30, 12, replace=False, p=popularity / popularity.sum())]
        grades = [*rng.integers(0, 4, 11), 3]
        rows = [(f"u{user}", item, grade, user % 3, 1 + user % 4) for item, grade in zip(items, grades, strict=True)]
        train += rows[::2]
        test += rows[1::2]
        run += [(f"u{user}", f"i{item}", rng.random()) for item in rng.permutation(35)[: rng.integers(1, 20)]]
    columns = ["user", "item", "grade", "region", "w"]
    frames = pd.DataFrame(train, columns=columns), pd.DataFrame(test, columns=columns)
    return [
        frame.sample(frac=1, random_state=0)
        for frame in (*frames, pd.DataFrame(run, columns=["user", "item", "score"]))
    ]


def compute_trec_means(test, run):
    qrels = {user: dict(zip(rows["item"], rows["grade"].tolist(), strict=True)) for user, rows in test.groupby("user")}
    scores = {user: dict(zip(rows["item"], rows["score"].tolist(), strict=True)) for user, rows in run.groupby("user")}
    results = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate(scores).values()
    return {name: sum(result[key] for result in results) / len(qrels) for name, key in TREC_NAMES.items()}


def evaluate_queries(**keys):
    spec = {"query": "user", "target": "item", "loss": "ndcg@5", "metrics": list(TREC_NAMES)}
    return evaluate(**spec | keys).to_dict()


def write_files(files):
    for name, text in files.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("order_key", ["score", "rank"])
@pytest.mark.parametrize("min_relevance", [None, 1, 3])
def test_long_run_matches_trec_eval(order_key, min_relevance):
    _, test, run = generate_frames()
    run = run[run["user"] != "u7"]
    run.assign(rank=run.groupby("user")["score"].rank(ascending=False)).to_csv("run.csv", index=False)
    keys = {"relevance": "grade", "min_relevance": min_relevance} if min_relevance else {}
    report = evaluate_queries(
        test=test, models={"m": {"file": "run.csv", "item": "item", order_key: order_key}}, **keys
    )
    grades = test["grade"].where(test["grade"] >= min_relevance, 0) if min_relevance else 1
    assert report["models"]["m"]["test"] == pytest.approx(compute_trec_means(test.assign(grade=grades), run))
    assert report["rows"]["test"] == 40
    assert any("no predictions for 1 query" in note for note in report["notes"])


def test_trec_files_with_tied_scores_match_trec_eval():
    _, test, run = generate_frames()
    run["score"] = run["score"].round(1)
    qrels = "".join(f"{row.user} 0\t{row.item}   {row.grade} \r\n\r\n" for row in test.itertuples())
    Path("qrels").write_text(f"\ufeff{qrels}", encoding="utf-8", newline="")
    lines = "\n".join(f' {row.user}\tQ0 {row.item} 0 {row.score} "tag' for row in run.itertuples())
    Path("run.gz").write_bytes(gzip.compress(lines.encode()))
    report = evaluate(
        layout="trec", test="qrels", loss="map", metrics=list(TREC_NAMES), models={"m": {"file": "run.gz"}}
    )
    assert report.to_dict()["models"]["m"]["test"] == pytest.approx(compute_trec_means(test, run))


@pytest.mark.parametrize("exclude_seen", [None, False])
def test_popularity_matches_trec_eval(exclude_seen):
    train, test, _ = generate_frames()
    counts = train[train["grade"] > 0]["item"].value_counts()
    order = sorted(counts.index, key=lambda item: (-counts[item], item))
    seen = set() if exclude_seen is False else set(zip(train["user"], train["item"], strict=True))
    rows = [(user, item, -float(rank)) for user in set(test["user"]) for rank, item in enumerate(order)]
    run = pd.DataFrame([row for row in rows if row[:2] not in seen], columns=["user", "item", "score"])
    report = evaluate_queries(train=train, test=test, relevance="grade", exclude_seen=exclude_seen)
    assert report["auxiliary_baselines"]["popularity"]["test"] == pytest.approx(compute_trec_means(test, run))


@pytest.mark.parametrize(
    "keys",
    [
        {"weight": "w", "by": "region", "slices": "region", "cluster": "w"},
        {"folds": "region", "by": "w", "bins": {"w": 2}},
        {"test_size": 9},
    ],
)
def test_query_columns_and_splits_match_one_row_per_query(keys):
    train, test, _ = generate_frames()
    frames = {"train": train, "test": test} if "weight" in keys else {"data": test}
    aggregations = {"item": "|".join, "region": "first", "w": "first"}
    wide_frames = {key: frame.groupby("user", sort=False).agg(aggregations) for key, frame in frames.items()}
    report = evaluate_queries(**frames, **keys)
    expected = evaluate_queries(**wide_frames, **keys, query=None)
    assert report["rows"] == expected["rows"]
    for section in {"baselines", "group_baselines"} & set(expected):
        for loss, baseline in expected[section].items():
            assert report[section][loss]["test"] == pytest.approx(baseline["test"])


@pytest.mark.parametrize(
    ("run", "model", "expected"),
    [
        ("user,item,rank\n1,c,3\n1,a,2\n1,c,1\n2,a,1\n2,a,2\n2,c,3\n", "item: item, rank: rank", (1 + 1 / 2) / 2),
        ("user,item,rank\n1,a,1\n1,c,1\n3,c,1\n", "item: item, rank: rank", (1 + 1 / 2) / 4),
        ("user,items\n2.0,a|z|c\n", "ranked: items", 1 / 6),
    ],
    ids=["repeated_items", "tied_ranks", "list_per_query"],
)
def test_run_variants_give_expected_mrr(shell, run, model, expected):
    write_files(SMALL_FILES | {"run.csv": run})
    report = shell.report(f"{SMALL_SPEC}models: {{m: {{file: run.csv, {model}}}}}")
    assert report["models"]["m"]["test"]["mrr"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("extra_row", "keys", "expected"),
    [
        ("", "", 1 / 2),
        ("1,a,1,x\n", "", 1 / 2),
        ("2,b,1,y\n", "", 1 / 2),
        ("2,a,1,y\n", "", 3 / 4),
        ("2,a,1,y\n", "exclude_seen: true", 1 / 2),
    ],
)
def test_shared_pair_disables_exclude_seen_by_default(shell, extra_row, keys, expected):
    write_files(SMALL_FILES | {"test.csv": SMALL_FILES["test.csv"] + extra_row})
    report = shell.report(SMALL_SPEC + keys)
    assert report["auxiliary_baselines"]["popularity"]["test"]["mrr"] == expected
    assert any("does not skip" in note for note in report["notes"]) == bool(extra_row and not keys)


def test_ranked_column_without_hits_scores_zero(shell):
    write_files({"test.csv": "y,run\na|b,c|x\nc|d,a\n"})
    report = shell.report(
        "test: test.csv\ntarget: y\nloss: [map, ndcg, mrr]\nmetrics: [map, ndcg, mrr]\nmodels: {m: {ranked: run}}"
    )
    assert report["models"]["m"]["test"] == {"map": 0, "ndcg": 0, "mrr": 0}


def test_predictions_file_has_one_row_per_query(shell):
    write_files(SMALL_FILES | {"spec.yaml": SMALL_SPEC})
    assert shell("fit-eval spec.yaml --predictions out.csv").status == 0
    assert pd.read_csv("out.csv")[["user", "item"]].to_numpy().tolist() == [[1, "b|c"], [2, "c"]]


@pytest.mark.parametrize(
    ("keys", "files", "message"),
    [
        ("slices: grade", {}, 'test.csv, line 3: column "grade" differs'),
        ("weight: grade", {}, "weight needs one value per query"),
        ("exposure: grade", {}, "exposure does not apply to queries"),
        ("id: user", {}, "id does not apply to queries"),
        ("min_relevance: 2", {}, "min_relevance needs relevance"),
        ("relevance: grade\nmin_relevance: 0", {}, "must be above 0"),
        ("layout: trec", {}, "query does not apply to layout: trec"),
        ("target_space: nominal", {}, "queries cannot have a nominal target"),
        ("missing: error", {"test.csv": "user,item\n1,b\n2,\n"}, "test.csv, line 3: the item is missing"),
        ("", {"test.csv": "user,item\n1,b\n,a\n"}, 'test.csv, line 3: column "user" is empty'),
        ("models: {m: {prediction: item}}", {}, "does not apply to queries"),
        ("models: {m: {file: run.csv}}", {}, "names no columns"),
        ("models: {m: {file: run.csv, ranked: item}}", {}, "run.csv, line 3: this query already has a row"),
        (SMALL_RUN, {"run.csv": "user,item,rank\nu1,a,1\n"}, "run.csv: none of its queries"),
        (SMALL_RUN, {"run.csv": "user,item,rank\n"}, "run.csv: there are no rows"),
        (
            SMALL_RUN,
            {"run.csv": "user,item,rank\n1,a,1\n1,b,\n"},
            'line 3: model "m" has no prediction in column "rank"',
        ),
    ],
)
def test_invalid_input_is_reported(shell, keys, files, message):
    write_files(SMALL_FILES | files | {"spec.yaml": SMALL_SPEC + keys})
    result = shell("fit-eval spec.yaml")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("qrels", "message"),
    [
        ("q 0 a 1\n\nq 0 b\n", "line 3: this line has 3 fields, not 4"),
        ("\nq 0 a 1\nq 0 b x\n", "line 3"),
        (" \n", "empty"),
    ],
)
def test_invalid_qrels_are_reported(shell, qrels, message):
    write_files({"qrels": qrels, "spec.yaml": "layout: trec\ntest: qrels"})
    result = shell("fit-eval spec.yaml")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(("knows_test_items", "verdict"), [(False, "unclear"), (True, "better")])
def test_popularity_of_test_items_without_seen_items_is_not_better(knows_test_items, verdict):
    rng = np.random.default_rng(0)
    train, test, run = [], [], []
    for user in range(400):
        seen = rng.choice(20, 12, replace=False).tolist() + list(range(20, 40))[user % 2 :: 2]
        unseen = [item for item in range(20) if item not in seen]
        relevant = rng.choice(unseen, 2, replace=False).tolist()
        # Items 40 to 49 lead the train order, and are never relevant in test.
        train += [(user, item) for item in seen] + [(f"other{user}", item) for item in range(40, 50)]
        test += [(user, item) for item in relevant]
        run += [(user, item, rank) for rank, item in enumerate(relevant if knows_test_items else unseen, 1)]
    report = evaluate(
        train=pd.DataFrame(train, columns=["user", "item"]),
        test=pd.DataFrame(test, columns=["user", "item"]),
        query="user",
        target="item",
        loss="ndcg@5",
        metrics="ndcg@5",
        models={"m": {"file": pd.DataFrame(run, columns=["user", "item", "rank"]), "item": "item", "rank": "rank"}},
    ).to_dict()
    comparison = report["models"]["m"]["versus_baseline"]["ndcg@5"]
    assert comparison["gain_interval"][0] > 0
    assert comparison["verdict"] == verdict
    # Two of eight unseen items are relevant, so any order of them has this expected value.
    expected = (1 / np.log2(np.arange(2, 7))).sum() / 4 / (1 + 1 / np.log2(3))
    assert report["auxiliary_baselines"]["test_constant"]["test"]["ndcg@5"] == pytest.approx(expected, abs=0.04)
