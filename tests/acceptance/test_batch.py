"""`evalcli batch`: in one process, in a process pool and on a Dask cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

from evalcli import InputError, evaluate
from evalcli.execution import batch
from evalcli.execution.dask_cluster import connect_cluster


@pytest.fixture
def project(shell):
    shell.write(
        {
            "c/b.yaml": "train: ../d.csv\ntarget: x\nloss: mae\ngates: [{metric: mae, max: 0}]",
            "c/a/z.yml": "train: ../../d.csv\ntarget: y\ntarget_space: binary\nloss: mr",
            "c/c.yaml": "train: '../part-*.csv'\ntest: ../d.csv\ntarget: x\nby: y\nloss: rmse",
            "c/.hidden/h.yaml": "not: a spec",
            "d.csv": "x,y\n1.5,a\n2.5,b\n7,b\n",
            "part-1.csv": "x;y\n1.000;a\n",
            "part-2.csv": "x;y\n2,5;a\n7;b\n",
        }
    )
    return shell


def parse_tasks(run):
    return json.loads(run.out)["tasks"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_batch_returns_reports_in_path_order(project, jobs):
    run = project(f"batch c c/b.yaml --jobs {jobs} --format json")
    assert run.status == 1
    assert parse_tasks(run) == [
        evaluate(path).to_dict() | {"spec": path} for path in ("c/a/z.yml", "c/b.yaml", "c/c.yaml")
    ]


def test_invalid_specs_do_not_stop_other_tasks(project, snapshot):
    project.write({"c/a.yaml": "loss: [", "c/bb.yaml": "train: ../d.csv\ntarget: z"})
    run = project("batch c --format json")
    assert (run.status, ["error" in task for task in parse_tasks(run)]) == (2, [False, True, False, True, False])
    assert run.err.count("Error: c/") == 2
    os.remove("c/a.yaml")
    snapshot("batch.txt", project("batch c").out)


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit the patch by fork")
@pytest.mark.parametrize(
    ("fault", "status"), [(lambda: 1 / 0, 3), (lambda: os.kill(os.getpid(), signal.SIGKILL), 2)], ids=["bug", "killed"]
)
def test_crashed_task_does_not_stop_other_tasks(project, monkeypatch, fault, status):
    run_task = batch.run_task
    monkeypatch.setattr(
        batch, "run_task", lambda spec, *arguments: fault() if spec.name == "b" else run_task(spec, *arguments)
    )
    run = project("batch c --jobs 3 --format json")
    assert (run.status, ["error" in task for task in parse_tasks(run)]) == (status, [False, True, False])


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit the patch by fork")
def test_only_invalid_and_killed_tasks_fail_in_chunked_batch(shell, monkeypatch):
    shell.write({f"c/{n:02}.csv": f"y\n{n}.5\n" for n in range(60)})
    shell.write({f"c/{n:02}.yaml": "loss: [" if n == 7 else f"train: {n:02}.csv\nloss: mae" for n in range(60)})
    run_task, killed_names = batch.run_task, ("12", "13", "40", "02")

    def run_or_kill(spec, *arguments):
        return os.kill(os.getpid(), signal.SIGKILL) if spec.name in killed_names else run_task(spec, *arguments)

    monkeypatch.setattr(batch, "run_task", run_or_kill)
    outcomes = [
        task.get("error") or task["baselines"]["mae"]["prediction"]
        for task in parse_tasks(shell("batch c --jobs 2 --format json"))
    ]
    assert "not valid YAML" in outcomes[7] and all("memory" in outcomes[int(name)] for name in killed_names)
    assert [n for n, entry in enumerate(outcomes) if entry != n + 0.5] == [2, 7, 12, 13, 40]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,a\n2.5,b\n",
        "y\nx,y\n1.5,a\n2.5,b\n",
        "x\nx,y\n1.5,a\n2.5,b\n",
        "\ufeffx,y\n1.5,a\n2.5,b\n",
        "x,y,z;y\n1.5,a,c;d\n2.5,b,c;e\n",
        "x,z\n1.5,a\nw,y\n2.5,b\n",
        pytest.param("x,y\n" + "1.5,2.5\n" * 1100 + "2.5,b\n", id="text below the top"),
    ],
)
@pytest.mark.parametrize("targets", ["xy", "yx"])
def test_cached_header_does_not_affect_other_specs(shell, text, targets):
    shell.write({"d.csv": text} | {f"{n}.yaml": f"train: d.csv\ntarget: {name}" for n, name in enumerate(targets)})
    separate_reports = [task for n in range(2) for task in parse_tasks(shell(f"batch {n}.yaml --format json"))]
    assert parse_tasks(shell("batch 0.yaml 1.yaml --jobs 1 --format json")) == separate_reports


def test_directory_without_specs_is_rejected(shell):
    os.mkdir("empty")
    assert shell("batch empty").status == shell("batch gone").status == 2


def find_free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def dask(tmp_path_factory):
    """A scheduler and two workers, as processes on loopback, each in its own directory."""
    address, options = find_free_address(), ["--no-dashboard", "--host", "127.0.0.1"]
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *options],
                cwd=tmp_path_factory.mktemp("dask"),
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", address.rpartition(":")[2], "--dashboard-address", "127.0.0.1:0")
        workers = [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


def test_cluster_matches_local_results_when_worker_dies(project, dask):
    address, client, workers = dask
    for command in "fit-eval c/c.yaml --format json", "batch c --format json", "fit-eval c/c.yaml --target y --loss mr":
        assert project(f"{command} --scheduler {address}") == project(command)
    assert "part-1.csv, line 2" in project(f"fit-eval c/c.yaml --target y --scheduler {address}").err
    command = "batch c/c.yaml --set test=d.csv --format json"
    assert project(f"{command} --scheduler {address}") == project(command)
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def kill_busy_worker():
        while not any(busy := client.processing().values()) or not all(busy):
            time.sleep(0.005)
        workers[0].kill()

    project.write({f"big-{number}.csv": "y\n" + f"{number}.5\n" * 500_000 for number in range(12)})
    command = "fit-eval --train 'big-*.csv' --loss rmse --format json"
    threading.Thread(target=kill_busy_worker, daemon=True).start()
    assert project(f"{command} --scheduler {address}") == project(command)
    assert workers[0].poll() is not None

    client.run(lambda: setattr(sys.modules["evalcli"], "__version__", "0.0.1"))
    run = project(f"batch c --scheduler {address}")
    assert run.status == 2 and "it has evalcli 0.0.1" in run.err

    workers[1].kill()
    with pytest.raises(InputError, match="no workers"), connect_cluster(address, timeout_seconds=1) as cluster:
        list(cluster.map(abs, [1], abs))


def test_tls_address_without_certificates_is_rejected(project):
    run = project(f"batch c --scheduler {find_free_address().replace('tcp', 'tls')}")
    assert run.status == 2 and "distributed.comm.tls" in run.err


def test_unreachable_scheduler_raises_input_error():
    with pytest.raises(InputError, match="no Dask scheduler answers"), connect_cluster(find_free_address(), 0.5):
        pass


@pytest.mark.parametrize("train_value", ["my rows.csv", "[a.csv, 'my rows.csv']", "'*.csv'", "\n  - my rows.csv"])
def test_output_never_overwrites_data_of_invalid_spec(shell, train_value):
    shell.write({"jobs/a.yaml": f"train: {train_value}\nlos: [mae  # to out.csv", "jobs/my rows.csv": "y\n1\n"})
    assert "would be overwritten" in shell("batch jobs -o 'jobs/my rows.csv'").err
    assert Path("jobs/my rows.csv").read_text() == "y\n1\n"
    if "*" not in train_value:
        shell.write({"jobs/out.csv": "old"})
        assert "would be overwritten" not in shell("batch jobs -o jobs/out.csv").err


def test_html_is_the_same_if_workers_draw_the_charts(project):
    for jobs in 1, 3:
        assert project(f"batch c --jobs {jobs} -o {jobs}.html").status == 1
    assert "<svg" in Path("3.html").read_text("utf-8")
    assert Path("3.html").read_bytes() == Path("1.html").read_bytes()
