"""A task whose rows stay on the workers has the report of a local run, and never gathers those rows."""

import os
import pickle
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tasks import LABELS, list_metric_names

from evalcli import InputError, Report
from evalcli.config.loading import load_config
from evalcli.core.partitioned_array import PartitionedArray
from evalcli.execution.dask_cluster import connect_cluster
from evalcli.io.options import ReadOptions
from evalcli.io.source_factory import SourceFactory
from evalcli.metrics.registry import list_definitions
from evalcli.pipeline import time_series
from evalcli.pipeline.run import run_task, score_task
from evalcli.pipeline.task import prepare_task
from evalcli.solvers.radix_selection import select_by_weight

MAX_GATHERED_ROWS = 100
GATHERING_METRICS = {"huber", "expectile", "smape", "crps", "mase", "auc", "average_precision", "ece"}


class InProcessExecutor:
    """Calls and results are pickled, as on a cluster."""

    max_gathered_rows = MAX_GATHERED_ROWS

    def submit(self, function, *handles):
        return pickle.loads(pickle.dumps(function))(*handles)

    def fetch(self, handles):
        return (pickle.loads(pickle.dumps(handle)) for handle in handles)


@pytest.fixture
def forbid_gathering(monkeypatch):
    gather = PartitionedArray.__array__

    def gather_small_array(array, *arguments, **options):
        assert len(array) <= MAX_GATHERED_ROWS
        return gather(array, *arguments, **options)

    monkeypatch.setattr(time_series, "_MAX_AUTOCORRELATION_ROWS", MAX_GATHERED_ROWS)
    monkeypatch.setattr(PartitionedArray, "__array__", gather_small_array)


def generate_frame(target_type, row_count=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"w": rng.integers(0, 4, row_count) / 10})
    frame["g"] = rng.choice(["north", "south", "rare"], row_count, p=[0.6, 0.37, 0.03])
    if target_type == "continuous":
        y = rng.gamma(2, 4, row_count).round() + 1
        drift = np.sin(np.arange(row_count) / 30)  # makes the errors autocorrelated
        p = y * np.exp(drift / 2 + rng.normal(0, 0.1, row_count))
        frame = frame.assign(
            y=y, p=p, s=3, **{f"q{k / 10}": p + k - 5 + rng.random(row_count) * 1.1 for k in range(1, 10)}
        )
    else:
        labels = LABELS[:2] if target_type == "binary" else LABELS
        probabilities = rng.dirichlet(np.arange(len(labels)) + 1, row_count)
        codes = (probabilities.cumsum(axis=1) < rng.random((row_count, 1))).sum(axis=1)
        frame = frame.assign(y=np.take(labels, codes), p=np.take(labels, probabilities.argmax(axis=1)))
        frame = frame.assign(**dict(zip((f"p_{label}" for label in labels), probabilities.T, strict=True)))
    frame.loc[rng.random(row_count) < 0.02, "y"] = None
    return frame


def write_files(directory, frame, **keys):
    """The files have unequal sizes, among them a single row and none."""
    bounds = {"train": [0, 300, 600], "test": [600, 600, 900, 901, len(frame)]}
    for name, offsets in bounds.items():
        for index in range(len(offsets) - 1):
            frame[offsets[index] : offsets[index + 1]].to_csv(directory / f"{name}{index}.csv", index=False)
    return {name: str(directory / f"{name}*.csv") for name in bounds} | {"target": "y", "missing": "drop"} | keys


def run_spec(spec, executor=None):
    return Report(run_task(load_config(spec, []), ReadOptions(executor=executor))).to_dict()


def assert_reports_close(actual, expected, path=""):
    if isinstance(expected, dict | list):
        assert len(actual) == len(expected), path
        assert not isinstance(expected, dict) or list(actual) == list(expected), path
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_reports_close(actual[key], expected[key], f"{path}/{key}")
    else:
        assert actual == (pytest.approx(expected, rel=1e-8, abs=1e-12) if isinstance(expected, float) else expected), (
            path
        )


@pytest.mark.parametrize(
    ("target_type", "weight"),
    [("continuous", None), ("continuous", "w"), ("binary", "w"), ("ordinal", None)],
)
def test_mergeable_metrics_match_local_run(tmp_path, forbid_gathering, target_type, weight):
    definitions = [item for item in list_definitions(target_type) if item.name not in GATHERING_METRICS]
    definitions = [item for item in definitions if item.prediction_types[0] != "order"]
    if target_type == "continuous":  # half of the metrics with weights, and half without
        definitions = definitions[bool(weight) :: 2]
    names = [list_metric_names(item)[0] for item in definitions]
    losses = [name for name, item in zip(names, definitions, strict=True) if item.fit_constant]
    keys = {"target_space": target_type, "weight": weight, "loss": losses, "metrics": names}
    if target_type == "continuous":
        keys["models"] = {"a": {"mean": "p", "std": "s"}} if weight else {"a": {"quantiles": "q{level}"}}
    else:
        keys["models"] = {"a": {"probabilities": "p_{label}"}}
        keys["cost_matrix"] = {"a": {"b": 3, "a": -1}}
        keys |= {"cost_default": 1, "labels": LABELS if target_type == "ordinal" else None}
    spec = write_files(tmp_path, generate_frame(target_type), **keys)
    assert_reports_close(run_spec(spec, InProcessExecutor()), run_spec(spec))


@pytest.mark.parametrize(
    ("target_type", "metrics", "constant", "sort_column"),
    [("continuous", ["mae"], 9, "w"), ("continuous", ["rmse"], 9, "p"), ("nominal", ["f1"], "d", "y")],
)
def test_slices_and_gates_match_local_run(tmp_path, forbid_gathering, target_type, metrics, constant, sort_column):
    models = {"a": {"prediction": "p"}, "b": {"constant": constant}}
    gates = [{"model": "a", "metric": metrics[0], "beats": "b"}]
    frame = generate_frame(target_type)
    frame = pd.concat([frame[:600], frame[600:].sort_values(sort_column, kind="stable")])
    spec = write_files(tmp_path, frame, loss=metrics, metrics=metrics, models=models, gates=gates, slices="g")
    assert_reports_close(run_spec(spec, InProcessExecutor()), run_spec(spec))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"loss": "auc"}, "auc"), ({"loss": "mr", "metrics": "mr", "by": "g"}, "by")],
)
def test_other_tasks_gather_with_note(tmp_path, keys, reason):
    spec = write_files(
        tmp_path, generate_frame("binary"), models={"a": {"probabilities": "p_{label}"}}, slices="g", **keys
    )
    report = run_spec(spec, InProcessExecutor())
    report["notes"].remove(f"The rows were gathered on this machine, because {reason} needs all of them in one place.")
    assert_reports_close(report, run_spec(spec))


@pytest.mark.parametrize(("column", "value"), [("y", -1), ("y", "x"), ("p", None), ("w", None), ("g", "NORTH")])
def test_errors_match_local_run(tmp_path, forbid_gathering, column, value):
    frame = generate_frame("continuous").astype(object)
    frame.loc[1200, ["y", "w"]] = 1
    frame.loc[1200, column] = value
    models = {"a": {"prediction": "p"}}
    spec = write_files(tmp_path, frame, loss="poisson", metrics="poisson", models=models, weight="w", slices="g")
    messages = []
    for executor in InProcessExecutor(), None:
        with pytest.raises(InputError, match=r"test3\.csv, line 301") as error:
            run_spec(spec, executor)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("values", [[0.0, -0.0, 5e-324, -1e300, 1e300, 2.5, 2.5, -2.5], [7.0] * 9])
def test_radix_selection_matches_sort(values):
    assert select_by_weight(np.array(values), None, range(1, len(values) + 2)).tolist() == [
        *sorted(values),
        max(values),
    ]


def test_worker_can_die_between_passes(tmp_path, forbid_gathering):
    distributed = pytest.importorskip("distributed")
    keys = {"loss": "mae", "metrics": "mae", "weight": "w", "models": {"a": {"prediction": "p"}}}
    spec = write_files(tmp_path, generate_frame("continuous"), **keys)
    config = load_config(spec, [])
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        distributed.Client(local, set_as_default=False) as client,
        connect_cluster(local.scheduler_address) as cluster,
    ):
        cluster.max_gathered_rows = MAX_GATHERED_ROWS
        with SourceFactory(config.data.dialect, replace(ReadOptions(), executor=cluster)) as factory:
            task = prepare_task(config, factory)
            scored_partition = task.split.test.table.partitions.handles[3]
            [address, *_] = client.who_has()[scored_partition.key]
            os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
            report = Report(score_task(task)).to_dict()
    assert_reports_close(report, run_spec(spec))
