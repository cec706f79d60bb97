"""The scripts that a user could write instead. `python peers.py NAME ARGUMENT...` calls `run_NAME`.

Each imports only what it needs, reads only the columns that it needs, and prints scores under their paths in
evalcli's JSON report, so that the two can be compared. Those named sklearn read with pandas.
"""

import json
import sys

SPLIT_NAMES = ("train", "test")
EPSILON = 5000


def build_score_paths(loss, scores, kind="baselines"):
    return {f"{kind}/{loss}/{split}/{loss}": float(score) for split, score in zip(SPLIT_NAMES, scores, strict=True)}


def read_with_pandas(stem, columns, **options):
    import pandas as pd

    if stem == "parquet":
        return [pd.read_parquet(f"{stem}_{split}.parquet", columns=columns) for split in SPLIT_NAMES]
    return [pd.read_csv(f"{stem}_{split}.csv", usecols=columns, **options) for split in SPLIT_NAMES]


def scan_with_polars(stem):
    import polars as pl

    scans = {
        "german": lambda path: pl.scan_csv(f"{path}.csv", separator=";", decimal_comma=True),
        "gzip": lambda path: pl.scan_csv(f"{path}.csv.gz"),
        "parquet": lambda path: pl.scan_parquet(f"{path}.parquet"),
        "jsonl": lambda path: pl.scan_ndjson(f"{path}.jsonl"),
    }
    return [scans.get(stem, lambda path: pl.scan_csv(f"{path}.csv"))(f"{stem}_{split}") for split in SPLIT_NAMES]


def read_with_polars(stem, *columns):
    import polars as pl

    return pl.collect_all([scan.select(columns) for scan in scan_with_polars(stem)])


def run_sklearn_regression(stem):
    import numpy as np
    from sklearn.metrics import mean_absolute_error, root_mean_squared_error

    splits = [frame["y"].to_numpy() for frame in read_with_pandas(stem, ["y"])]
    train = splits[0]
    scores = {}
    for loss, constant in (
        ("rmse", train.mean()),
        ("mae", np.median(train)),
        ("mae_eps", np.median(np.concatenate([train - EPSILON, train + EPSILON]))),
    ):
        for split, y in zip(SPLIT_NAMES, splits, strict=True):
            y_pred = np.full(len(y), constant)
            scores[f"baselines/{loss}/{split}/rmse"] = root_mean_squared_error(y, y_pred)
            scores[f"baselines/{loss}/{split}/mae"] = mean_absolute_error(y, y_pred)
            scores[f"baselines/{loss}/{split}/mae_eps"] = np.maximum(np.abs(y - constant) - EPSILON, 0).mean()
    return scores


def run_polars_regression(stem):
    import polars as pl

    frames, y = read_with_polars(stem, "y"), pl.col("y")
    constants = frames[0].select(rmse=y.mean(), mae=y.median(), mae_eps=(y - EPSILON).append(y + EPSILON).median())
    queries = [
        frame.lazy().select(
            score.alias(f"baselines/{loss}/{split}/{metric}")
            for loss, constant in constants.row(0, named=True).items()
            for metric, score in (
                ("rmse", ((y - constant) ** 2).mean().sqrt()),
                ("mae", (y - constant).abs().mean()),
                ("mae_eps", ((y - constant).abs() - EPSILON).clip(0).mean()),
            )
        )
        for split, frame in zip(SPLIT_NAMES, frames, strict=True)
    ]
    return {path: value for result in pl.collect_all(queries) for path, value in result.row(0, named=True).items()}


def score_label_counts(counts):
    from math import log

    best, total = max(sorted(counts[0]), key=counts[0].get), sum(counts[0].values())
    errors = [1 - split[best] / sum(split.values()) for split in counts]
    log_losses = [
        -sum(n * log(counts[0][label] / total) for label, n in split.items()) / sum(split.values()) for split in counts
    ]
    return build_score_paths("mr", errors) | build_score_paths("nll", log_losses)


def run_pandas_classification(stem):
    return score_label_counts(
        [frame["label"].value_counts().to_dict() for frame in read_with_pandas(stem, ["label"], dtype="category")]
    )


def score_labels_with_sklearn(columns):
    """On the counts of the labels, since rows × labels would not fit in memory."""
    import numpy as np
    from sklearn.metrics import log_loss, zero_one_loss

    counts = [column.value_counts().sort_index() for column in columns]
    labels, best, frequencies = counts[0].index.tolist(), counts[0].idxmax(), counts[0] / counts[0].sum()
    splits = [(split.index.tolist(), split.to_numpy()) for split in counts]
    errors = [zero_one_loss(y, [best] * len(y), sample_weight=n) for y, n in splits]
    log_losses = [log_loss(y, np.tile(frequencies, (len(y), 1)), sample_weight=n, labels=labels) for y, n in splits]
    return build_score_paths("mr", errors) | build_score_paths("nll", log_losses)


def run_sklearn_classification(stem):
    return score_labels_with_sklearn([frame["label"] for frame in read_with_pandas(stem, ["label"], dtype="category")])


def run_polars_classification(stem):
    import polars as pl

    counts = pl.collect_all([scan.group_by("label").len() for scan in scan_with_polars(stem)], engine="streaming")
    return score_label_counts([dict(frame.iter_rows()) for frame in counts])


def run_pandas_groups(stem):
    frames, scores = read_with_pandas(stem, ["y", "group"]), {}
    for loss, statistic, power in ("rmse", "mean", 2), ("mae", "median", 1):
        overall, by_group = frames[0]["y"].agg(statistic), frames[0].groupby("group")["y"].agg(statistic)
        scores |= build_score_paths(loss, [((f["y"] - overall).abs() ** power).mean() ** (1 / power) for f in frames])
        residuals = [f["y"] - f["group"].map(by_group).fillna(overall) for f in frames]
        scores |= build_score_paths(
            loss, [(residual.abs() ** power).mean() ** (1 / power) for residual in residuals], "group_baselines"
        )
    return scores


def run_polars_groups(stem):
    import polars as pl

    frames, y = read_with_polars(stem, "y", "group"), pl.col("y")
    mean, median = frames[0].select(mean=y.mean(), median=y.median()).row(0)
    by_group = frames[0].group_by("group").agg(mean=y.mean(), median=y.median()).lazy()
    result = pl.collect_all(
        frame.lazy()
        .join(by_group, "group", how="left")
        .select(
            a=((y - mean) ** 2).mean().sqrt(),
            b=(y - median).abs().mean(),
            c=((y - pl.col("mean").fill_null(mean)) ** 2).mean().sqrt(),
            d=(y - pl.col("median").fill_null(median)).abs().mean(),
        )
        for frame in frames
    )
    a, b, c, d = zip(*(frame.row(0) for frame in result), strict=True)
    return (
        build_score_paths("rmse", a)
        | build_score_paths("mae", b)
        | build_score_paths("rmse", c, "group_baselines")
        | build_score_paths("mae", d, "group_baselines")
    )


def score_set_counts(tables):
    """`tables` has, per split, the (labels, set sizes) counts, the set sizes and the row count."""
    import numpy as np

    (weights, sizes, _), discounts = tables[0], 1 / np.log2(np.arange(2, 12))

    def compute_f_scores(weights, sizes, k):
        return weights @ (2 / (sizes + k))

    def compute_gains(weights, sizes):
        return weights @ (1 / np.cumsum(discounts)[np.minimum(sizes, 10) - 1])

    size = max(range(1, 60), key=lambda k: np.sort(compute_f_scores(weights, sizes, k))[-k:].sum())
    chosen, order = (
        np.argsort(-compute_f_scores(weights, sizes, size))[:size],
        np.argsort(-compute_gains(weights, sizes))[:10],
    )
    f1 = [compute_f_scores(weights, sizes, size)[chosen].sum() / rows for weights, sizes, rows in tables]
    return build_score_paths("f1", f1) | build_score_paths(
        "ndcg@10", [compute_gains(weights, sizes)[order] @ discounts / rows for weights, sizes, rows in tables]
    )


def run_sklearn_multilabel(stem):
    import numpy as np
    from scipy.sparse import csr_array
    from sklearn.preprocessing import MultiLabelBinarizer

    lists, tables = [frame["y"].str.split("|") for frame in read_with_pandas(stem, ["y"])], []
    binarizer = MultiLabelBinarizer(sparse_output=True)
    for matrix in binarizer.fit_transform(lists[0]), binarizer.transform(lists[1]):
        sizes, codes = np.unique(np.diff(matrix.indptr), return_inverse=True)
        by_size = csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        tables.append(((matrix.T @ by_size).toarray(), sizes, len(codes)))
    return score_set_counts(tables)


def run_polars_multilabel(stem):
    import numpy as np
    import polars as pl

    labels = pl.col("y").str.split("|").cast(pl.List(pl.Categorical)).list.unique()
    queries = [scan.select(labels).with_columns(size=pl.col("y").list.len()) for scan in scan_with_polars(stem)]
    counts = pl.collect_all([query.explode("y").group_by("y", "size").len() for query in queries], engine="streaming")
    label_count, tables = max(frame["y"].to_physical().max() for frame in counts) + 1, []
    for frame in counts:
        weights = np.zeros((label_count, frame["size"].max()))
        weights[frame["y"].to_physical().to_numpy(), frame["size"].to_numpy() - 1] = frame["len"].to_numpy()
        sizes = np.arange(1, weights.shape[1] + 1)
        tables.append((weights, sizes, (weights / sizes).sum()))
    return score_set_counts(tables)


def run_rapidstats_model(stem):
    import polars as pl
    import rapidstats

    test, bootstrap = pl.read_csv(f"{stem}_test.csv", columns=["y", "p"]), rapidstats.Bootstrap(1000, seed=0)
    y, p = test["y"].cast(bool), test["p"]
    assert bootstrap.brier_loss(y, p) and bootstrap.roc_auc(y, p)
    return {
        "models/m/test/brier": rapidstats.metrics.brier_loss(y, p),
        "models/m/test/auc": rapidstats.metrics.roc_auc(y, p),
    }


def run_specs(read, score_numbers, score_labels, share_reads=True):
    """Run the specs in specs/. With `share_reads`, each pair of files is read once for all specs that name it."""
    from pathlib import Path

    import yaml

    by_files, scores = {}, {}
    for number, path in enumerate(sorted(Path("specs").glob("*.yaml"))):
        spec = yaml.load(path.read_text(), yaml.CSafeLoader)
        paths = tuple(path.with_name(spec[split]) for split in SPLIT_NAMES)
        by_files.setdefault((paths, None if share_reads else number), {})[number] = spec
    for (paths, _), specs in by_files.items():
        frames = read(paths, {spec["target"]: "mr" in spec["loss"] for spec in specs.values()})
        for number, spec in specs.items():
            result = (score_labels if "mr" in spec["loss"] else score_numbers)([f[spec["target"]] for f in frames])
            scores |= {f"tasks/{number}/{path}": score for path, score in result.items()}
    return scores


def read_pair_with_pandas(paths, is_label_column):
    import pandas as pd

    dtypes = {column: "category" if labels else "float64" for column, labels in is_label_column.items()}
    return [pd.read_csv(path, usecols=list(dtypes), dtype=dtypes) for path in paths]


def score_mean_and_median(columns, compute_errors):
    """Return RMSE and MAE for both constants. On so few rows, numpy is faster than pandas or polars."""
    import numpy as np

    splits = [column.to_numpy() for column in columns]
    return {
        f"baselines/{loss}/{split}/{metric}": float(score)
        for loss, constant in (("rmse", splits[0].mean()), ("mae", np.median(splits[0])))
        for split, y in zip(SPLIT_NAMES, splits, strict=True)
        for metric, score in zip(("rmse", "mae"), compute_errors(y, constant), strict=True)
    }


def compute_errors_with_numpy(y, constant):
    residuals = y - constant
    return (residuals * residuals).mean() ** 0.5, abs(residuals).mean()


def run_sklearn_batch():
    import numpy as np
    from sklearn.metrics import mean_absolute_error, root_mean_squared_error

    def compute_errors(y, constant):
        y_pred = np.full(len(y), constant)
        return root_mean_squared_error(y, y_pred), mean_absolute_error(y, y_pred)

    return run_specs(
        read_pair_with_pandas, lambda columns: score_mean_and_median(columns, compute_errors), score_labels_with_sklearn
    )


def run_pandas_batch():
    return run_specs(
        read_pair_with_pandas,
        lambda columns: score_mean_and_median(columns, compute_errors_with_numpy),
        lambda columns: score_label_counts([column.value_counts().to_dict() for column in columns]),
    )


def run_polars_batch(share_reads=True):
    import polars as pl

    return run_specs(
        lambda paths, columns: pl.collect_all([pl.scan_csv(path).select(*columns) for path in paths]),
        lambda columns: score_mean_and_median(columns, compute_errors_with_numpy),
        lambda columns: score_label_counts([dict(column.value_counts().iter_rows()) for column in columns]),
        share_reads,
    )


def run_rereading_batch():
    return run_polars_batch(share_reads=False)


def run_polars_weighted(stem):
    import polars as pl

    frames, y, weight = read_with_polars(stem, "y", "weight"), pl.col("y"), pl.col("weight")
    median = frames[0].sort("y").filter(weight.cum_sum() >= weight.sum() / 2)["y"][0]
    return build_score_paths(
        "mae", [f.select(((y - median).abs() * weight).sum() / weight.sum()).item() for f in frames]
    )


def run_polars_folds(stem):
    import polars as pl

    frame, y, total = pl.scan_csv(f"{stem}_train.csv").select("y", "region").collect(), pl.col("y"), 0
    for fold in frame["region"].unique():
        held_out = pl.col("region") == fold
        total += frame.select((y.filter(held_out) - y.filter(~held_out).median()).abs().sum()).item()
    return {"baselines/mae/test/mae": total / len(frame)}


def run_polars_join(stem):
    """Without intervals, and without looking for repeated or missing ids."""
    import polars as pl

    rows = pl.scan_csv(f"{stem}_test.csv").select("id", "y").join(pl.scan_csv(f"{stem}_model.csv"), "id")
    return {"models/m/test/brier": rows.select(((pl.col("y") - pl.col("p")) ** 2).mean()).collect().item()}


def run_pandas_slices(stem):
    """Per slice, the model's losses and the standard errors of its gains over the train frequency."""
    import numpy as np
    import pandas as pd

    prior = pd.read_csv(f"{stem}_train.csv", usecols=["y"])["y"].mean()
    test = pd.read_csv(f"{stem}_test.csv", usecols=["y", "p", "part"])
    errors, prior_errors = (test["y"] - test["p"]).abs(), (test["y"] - prior).abs()
    losses = pd.DataFrame({"nll": -np.log1p(-errors), "brier": errors**2})
    losses["nll_gain"] = -np.log1p(-prior_errors) - losses["nll"]
    losses["brier_gain"] = prior_errors**2 - losses["brier"]
    groups = losses.groupby(test["part"])
    assert groups[["nll_gain", "brier_gain"]].sem().gt(0).all(axis=None)
    return build_slice_paths(groups.mean()[["nll", "brier"]].itertuples())


def run_polars_slices(stem):
    """Like `run_pandas_slices`."""
    import polars as pl

    train, test = scan_with_polars(stem)
    errors = (pl.col("y") - pl.col("p")).abs()
    prior_errors = (pl.col("y") - train.select(pl.col("y").mean()).collect().item()).abs()
    losses = test.with_columns(nll=-(-errors).log1p(), brier=errors**2).with_columns(
        nll_gain=-(-prior_errors).log1p() - pl.col("nll"), brier_gain=prior_errors**2 - pl.col("brier")
    )
    standard_errors = pl.col("nll_gain", "brier_gain").std() / pl.len().sqrt()
    result = losses.group_by("part").agg(pl.col("nll", "brier").mean(), standard_errors).collect(engine="streaming")
    return build_slice_paths(result.select("part", "nll", "brier").iter_rows())


def build_slice_paths(rows):
    return {
        f"slices/part/{value}/models/m/test/{metric}": score
        for value, *scores in rows
        for metric, score in zip(("nll", "brier"), scores, strict=True)
    }


def run_scoringrules_crps(stem):
    """With the O(m log m) estimator that equals the empirical CRPS."""
    import polars as pl
    import scoringrules

    test = pl.read_csv(f"{stem}_test.csv")
    scores = scoringrules.crps_ensemble(
        test["y"].to_numpy(), test.drop("y").to_numpy(), estimator="qd", backend="numpy"
    )
    return {"models/m/test/crps": float(scores.mean())}


def run_diagnostics_decomposition(stem):
    import polars as pl
    from model_diagnostics.scoring import SquaredError, decompose

    test = pl.read_csv(f"{stem}_test.csv", columns=["y", "p"])
    result = decompose(test["y"].to_numpy(), test["p"].to_numpy(), scoring_function=SquaredError())
    terms = "miscalibration", "discrimination", "uncertainty"
    return {f"models/m/decomposition/brier/{term}": result[term].item() for term in terms}


def score_mase(train, test):
    from utilsforecast.losses import mase

    return {"models/m/test/mase": float(mase(test, ["forecast"], seasonality=7, train_df=train)["forecast"].mean())}


def run_pandas_mase(stem):
    """utilsforecast on pandas. The files are sorted by series and time, which it requires."""
    import pandas as pd

    return score_mase(*(pd.read_csv(f"{stem}_{split}.csv", engine="pyarrow") for split in SPLIT_NAMES))


def run_polars_mase(stem):
    """utilsforecast on polars."""
    import polars as pl

    return score_mase(*pl.collect_all(scan_with_polars(stem)))


def run_pytrec_ndcg(stem):
    """Only the top ten items of each user are converted to dicts."""
    import polars as pl
    import pytrec_eval

    def build_dicts(scan, value):
        rows = scan.with_columns(value=value).group_by("user").agg("item", "value").collect().iter_rows()
        return {user: dict(zip(items, values, strict=True)) for user, items, values in rows}

    qrels = build_dicts(pl.scan_csv(f"{stem}_test.csv"), pl.lit(1))
    run = build_dicts(pl.scan_csv(f"{stem}_run.csv").filter(pl.col("rank") <= 10), -pl.col("rank").cast(float))
    results = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(run)
    return {"models/m/test/ndcg@10": sum(result["ndcg_cut_10"] for result in results.values()) / len(qrels)}


def run_polars_decide(stem):
    import polars as pl

    cost_of_negative, cost_of_positive = 20 * pl.col("p"), 1 - pl.col("p")
    decision = (cost_of_positive < cost_of_negative).cast(pl.Int8)
    pl.scan_csv(f"{stem}_model.csv").select(
        "id", decision=decision, expected_cost=pl.min_horizontal(cost_of_negative, cost_of_positive)
    ).sink_csv("peer.csv")
    return {}


def run_polars_predictions(stem):
    train, test = read_with_polars(stem, "y")
    mean = train["y"].mean()
    test.with_row_index("row", 1).with_columns(baseline_rmse=mean).write_csv("peer.csv")
    return build_score_paths("rmse", [((frame["y"] - mean) ** 2).mean() ** 0.5 for frame in (train, test)])


def run_milp_ranking(path, column="y"):
    """The linear ordering integer program with all of its triangle constraints."""
    from itertools import combinations

    import numpy as np
    import pandas as pd
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array

    ballots = pd.read_csv(path)[column].str.split(">")
    items = {item: code for code, item in enumerate(ballots.explode().unique())}
    wins = np.zeros((len(items), len(items)))
    for ballot in ballots:
        codes = [items[item] for item in ballot]
        wins[np.ix_(codes, codes)] += np.tri(len(codes), k=-1).T / (len(codes) * (len(codes) - 1) / 2 * len(ballots))
    above, below = np.triu_indices(len(items), 1)
    variable = np.zeros(wins.shape, dtype=int)
    variable[above, below] = np.arange(len(above))
    a, b, c = np.array(list(combinations(range(len(items)), 3))).T
    columns = np.column_stack([variable[a, b], variable[b, c], variable[a, c]]).ravel()
    triangles = csr_array((np.tile([1.0, 1.0, -1.0], len(a)), columns, np.arange(len(a) + 1) * 3))
    margins = (wins[above, below] - wins[below, above]) / wins.max()
    result = milp(
        -margins,
        constraints=LinearConstraint(triangles, 0, 1),
        integrality=1,
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return {"baselines/auc/train/auc": wins[below, above].sum() - result.fun * wins.max()}


if __name__ == "__main__":
    print(json.dumps(globals()[f"run_{sys.argv[1]}"](*sys.argv[2:])))
