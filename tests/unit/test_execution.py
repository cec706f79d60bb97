"""The planning of a batch, the process pool and the progress bar."""

import os
import signal
import sys
import threading

import pytest

from evalcli._utils.cpu_count import count_cpus
from evalcli.cli.progress import show_progress
from evalcli.execution.batch import run_batch
from evalcli.execution.planning import plan_batch, split_units
from evalcli.execution.process_pool import build_chunks, run_in_processes


def plan_files(shell, names):
    shell.write({f"{index}.yaml": f"train: {name}.csv" for index, name in enumerate(names)})
    return plan_batch([f"{index}.yaml" for index in range(len(names))])


@pytest.mark.parametrize(("worker_count", "expected"), [(1, [[0, 2, 3], [1], [4]]), (3, [[0, 3], [1], [2], [4]])])
def test_specs_with_shared_files_form_one_unit_unless_workers_would_idle(shell, worker_count, expected):
    shell.write({f"{name}.csv": "y\n1\n" for name in "abcde"})
    pairs = ["ab", "ee", "cd", "bc", "xx"]
    shell.write({f"{index}.yaml": f"train: {a}.csv\ntest: {b}.csv" for index, (a, b) in enumerate(pairs)})
    units = split_units(plan_batch([f"{index}.yaml" for index in range(5)]).units, worker_count)
    assert sorted(sorted(int(task.config.name) for task in unit.tasks) for unit in units) == expected


def test_large_files_are_scheduled_first_and_read_once(shell):
    names = [f"small{index}" for index in range(40)] + ["large"] * 50 + ["larger"]
    shell.write({f"{name}.csv": "y\n" + "1\n" * {"large": 60, "larger": 70}.get(name, 1) for name in names})
    units = split_units(plan_files(shell, names).units, 2, small_file_bytes=100)
    counts = [sum(len(unit.tasks) for unit in chunk) for chunk in build_chunks(units, 2, max_bytes=100)]
    assert (counts[:2], counts[2] > 1, counts[-2:], sum(counts)) == ([1, 50], True, [1, 1], len(names))


def return_large_result_or_kill(unit, thread_count):
    if unit.tasks[0].spec_path == "0.yaml":
        threading.Timer(0.002, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return [bytes(20_000_000)]


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit this module by fork")
def test_worker_killed_while_returning_large_result_does_not_hang_pool(shell):
    units = plan_files(shell, "abc").units
    assert len(list(run_in_processes(return_large_result_or_kill, units, 2))) == 3


def test_batch_reports_progress_per_unit(shell):
    shell.write({"a.csv": "y\n1.5\n", "b.csv": "y\n2.5\n"})
    calls = []
    run_batch(plan_files(shell, "ab"), 1, report_progress=lambda *arguments: calls.append(arguments))
    assert calls == [("1 of 2 tasks", 1, 2), ("2 of 2 tasks", 2, 2)]


def test_progress_bar_is_shown_only_on_terminal(monkeypatch, capsys):
    with show_progress(delay_seconds=0) as report_progress:
        assert report_progress is None
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with show_progress(delay_seconds=0) as report_progress:
        report_progress("a.csv", 2, 2)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "150000 100000"}, 2),
        ({"jobs/cpu.max": "50000 100000", "jobs/one/cpu.max": "max 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cpu_count_respects_cgroup_quota(shell, tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    shell.write(
        {"proc/self/cgroup": "0::/jobs/one\n"} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    )
    assert count_cpus(tmp_path) == expected
