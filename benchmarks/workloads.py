"""The workloads of the speed benchmark."""

from pathlib import Path
from typing import NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent


class Workload(NamedTuple):
    name: str
    dataset: str  # a generator of datasets.py
    command: str  # evalcli's arguments, or a script of this directory and its arguments
    peers: tuple[str, ...] = ()  # the arguments of peers.py


def build_workload(name, dataset, flags, *peers, suffix="csv"):
    """Return a `fit-eval` run on the train and test files of `dataset`."""
    command = f"fit-eval --train {dataset}_train.{suffix} --test {dataset}_test.{suffix} {flags} --format json"
    return Workload(name, dataset, command, tuple(f"{peer} {dataset}" for peer in peers))


def build_ranking_workload(name, dataset, *peers):
    command = f"fit-eval --train {dataset}.csv --target y --target-space ranking --format json"
    return Workload(name, dataset, command, tuple(f"{peer} {dataset}.csv" for peer in peers))


REGRESSION = "--target y --loss rmse,mae,mae_eps --epsilon 5000"
BRIER = "--target y --loss brier --metric brier"
FORECAST = "--set time=ds --set series=unique_id --set season=7 --set horizon=all"
RUN = "--set query=user --set 'models.m={file: queries_run.csv, item: item, rank: rank}'"
TEN_LOSSES = "rmse,mae,mae_eps@5000,pinball@0.9,huber@5000,mape,rmsle,poisson,nll,nll@uniform"

WORKLOADS = [
    build_workload("regression, 128 rows", "small", REGRESSION, "sklearn_regression", "polars_regression"),
    build_workload("regression, 10M rows", "large", REGRESSION, "sklearn_regression", "polars_regression"),
    build_workload(
        "classification, 10M rows, 1,000 classes",
        "large",
        "--target label --loss mr,nll --metric mr,nll",
        "sklearn_classification",
        "pandas_classification",
        "polars_classification",
    ),
    build_workload(
        "10M rows by 100,000 text keys",
        "large",
        "--target y --loss rmse,mae --by group",
        "pandas_groups",
        "polars_groups",
    ),
    build_workload(
        "multilabel, 1M rows, 5,000 labels",
        "sets",
        "--target y --loss f1,ndcg@10 --metric f1,ndcg@10",
        "sklearn_multilabel",
        "polars_multilabel",
    ),
    build_workload(
        "a model on 200,000 rows, with confidence intervals",
        "scored",
        "--target y --loss brier,auc --metric brier,auc --probability m=p",
        "rapidstats_model",
    ),
    Workload(
        "batch of 200 specs",
        "many",
        "batch specs --format json",
        ("sklearn_batch", "pandas_batch", "polars_batch", "rereading_batch"),
    ),
    build_workload("regression, 1M rows", "tenth", REGRESSION, "polars_regression"),
    build_workload("3M rows with quoted line breaks", "quoted", REGRESSION, "polars_regression"),
    build_workload("3M rows with decimal commas", "german", REGRESSION, "polars_regression"),
    build_workload("2M rows, gzip", "gzip", REGRESSION, "polars_regression", suffix="csv.gz"),
    build_workload("10M rows, Parquet", "parquet", REGRESSION, "polars_regression", suffix="parquet"),
    build_workload("2M rows, JSON Lines", "jsonl", REGRESSION, "polars_regression", suffix="jsonl"),
    build_workload("100,000 rows, 500 columns", "wide", REGRESSION, "polars_regression"),
    build_workload("10M weighted rows", "large", "--target y --loss mae --weight weight", "polars_weighted"),
    Workload(
        "8M rows in 5 folds",
        "large",
        "fit-eval --data large_train.csv --target y --loss mae --set folds=region --format json",
        ("polars_folds large",),
    ),
    build_workload(
        "5M rows joined on id", "joined", f"{BRIER} --id id --probability m=joined_model.csv:p", "polars_join"
    ),
    build_workload(
        "5M rows in 100 slices, with standard errors",
        "joined",
        "--target y --loss nll,brier --metric nll,brier --probability m=p --set slices=part",
        "pandas_slices",
        "polars_slices",
    ),
    build_workload(
        "10M rows by 100,000 integer keys",
        "keys",
        "--target y --loss rmse,mae --by group",
        "pandas_groups",
        "polars_groups",
    ),
    build_workload(
        "crps, 200,000 rows × 50 samples",
        "ensemble",
        "--target y --loss crps --metric crps --set 'models.m.samples=draw_{index}'",
        "scoringrules_crps",
    ),
    build_workload(
        "Brier decomposition, 5M rows",
        "joined",
        f"{BRIER} --probability m=p --set decompose=true",
        "diagnostics_decomposition",
    ),
    build_workload(
        "mase, 10,000 series × 528 days",
        "series",
        f"--target y --loss mase --metric mase --model m=forecast {FORECAST}",
        "pandas_mase",
        "polars_mase",
    ),
    build_workload(
        "ndcg@10, 100,000 users × 50 items, long format",
        "queries",
        f"--target item --loss ndcg@10 --metric ndcg@10 {RUN}",
        "pytrec_ndcg",
    ),
    Workload(
        "decide on 5M rows",
        "joined",
        f"decide {BENCHMARK_DIRECTORY / 'decide.yaml'} joined_model.csv -o evalcli.csv",
        ("polars_decide joined",),
    ),
    build_workload(
        "--predictions of 2M rows", "large", "--target y --loss rmse --predictions evalcli.csv", "polars_predictions"
    ),
    Workload("Python call on 10M rows", "parquet", "call.py parquet", ("sklearn_regression parquet",)),
    build_ranking_workload("an election of 240 items", "election", "milp_ranking"),
    build_ranking_workload("100,000 ballots of 20 items", "ballots"),
    build_ranking_workload("random pairs of 100 items", "pairs"),
    build_workload("multilabel, 500 rows, 1,700 labels, default metrics", "films", "--target y"),
    build_workload("regression, 10M rows, ten losses", "large", f"--target y --loss {TEN_LOSSES}"),
    build_workload("classification, 10M rows by 100,000 groups", "large", "--target region --loss mr,nll --by group"),
    build_workload(
        "multilabel, 1M rows by 50,000 groups", "baskets", "--target y --loss f1,mr --metric f1,mr --by group"
    ),
    Workload("3,000 files of 200 rows", "shards", "fit-eval --train 'shards/*.csv' --target y --format json"),
    Workload("3,000 specs that share a file", "shards", "batch shards --format json"),
    Workload(
        "classification, 80M rows, 1,000 classes",
        "large",
        "fit-eval --train 'copy*.csv' --target label --loss mr,nll --format json",
    ),
    Workload("exact median of 80M rows", "large", "fit-eval --train 'copy*.csv' --target y --loss mae --format json"),
    build_workload("HTML report of 1M rows", "tenth", "--target y -o evalcli.html"),
]
