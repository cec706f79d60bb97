"""Time evalcli and the scripts of peers.py as whole processes, in alternation, and check that their results agree.

Prints a Markdown table. The generated files take about 5 GB in all, and are kept for the next run.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workloads import BENCHMARK_DIRECTORY, WORKLOADS

EVALCLI = Path(sys.executable).with_name("evalcli")
SINGLE_ROUND_SECONDS = 10  # a slower command runs once

# Without cached bytecode, every run would compile its imports again, which would penalize the peers.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # of the largest process


def run_script(name, *arguments, directory):
    """Run in a subprocess, since a child's peak memory starts at that of its parent."""
    subprocess.run([sys.executable, BENCHMARK_DIRECTORY / name, *arguments], cwd=directory, check=True)


def generate_dataset(directory, dataset):
    marker = directory / f"{dataset}.done"
    if marker.exists():
        return
    run_script("datasets.py", ".", dataset, directory=directory)
    if dataset == "large":
        for index in range(10):
            os.link(directory / "large_train.csv", directory / f"copy{index}.csv")
    marker.touch()


def build_commands(workload):
    program, *arguments = shlex.split(workload.command)
    prefix = [sys.executable, BENCHMARK_DIRECTORY / program] if program.endswith(".py") else [EVALCLI, program]
    peers = {peer: [sys.executable, BENCHMARK_DIRECTORY / "peers.py", *peer.split()] for peer in workload.peers}
    return {"evalcli": [*prefix, *arguments]} | peers


def measure_command(command, directory, name):
    """Standard output goes to NAME.out. In this process's memory, it would count toward later peaks."""
    with open(directory / f"{name}.out", "wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdout=output, env=ENVIRONMENT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"failed: {shlex.join(map(str, command))}")
    return Measurement(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def check_scores(directory, peer):
    report, scores = (json.loads((directory / f"{name}.out").read_text() or "{}") for name in ("evalcli", peer))
    for path, expected in scores.items():
        actual = report
        for key in path.split("/"):
            actual = actual[int(key) if isinstance(actual, list) else key]
        if not math.isclose(actual, expected, rel_tol=1e-6):
            sys.exit(f"{peer} has {expected} for {path}, but evalcli has {actual}")


def measure_workload(workload, directory, round_count):
    """Return the measurements of evalcli and of each peer, by name."""
    for name in "evalcli.csv", "peer.csv":
        (directory / name).unlink(missing_ok=True)
    commands = build_commands(workload)
    measurements = {name: [] for name in commands}
    for _ in range(round_count):
        for name, command in commands.items():
            if not measurements[name] or measurements[name][0].seconds < SINGLE_ROUND_SECONDS:
                measurements[name].append(measure_command(command, directory, name))
    for peer in workload.peers:
        check_scores(directory, peer)
    if (directory / "peer.csv").exists():
        run_script("compare_csv.py", "evalcli.csv", "peer.csv", directory=directory)
    return measurements


def format_row(workload, measurements):
    seconds = {name: statistics.median(run.seconds for run in runs) for name, runs in measurements.items()}
    peak_megabytes = max(run.peak_megabytes for run in measurements["evalcli"])
    speedups = "; ".join(f"{peer.split('_')[0]} {seconds[peer] / seconds['evalcli']:.2f}×" for peer in workload.peers)
    return f"| {workload.name} | {seconds['evalcli']:.2f} s | {peak_megabytes:,.0f} MB | {speedups or '–'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="run only the workloads whose names contain one")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each command; the median is reported")
    parser.add_argument("--list", action="store_true", help="print the names of the workloads")
    parser.add_argument(
        "--directory", type=Path, default=Path(tempfile.gettempdir()) / "evalcli-benchmark", help="for generated files"
    )
    options = parser.parse_args()
    workloads = [workload for workload in WORKLOADS if any(word in workload.name for word in options.words)]
    if options.list:
        print(*(workload.name for workload in workloads), sep="\n")
        return
    options.directory.mkdir(parents=True, exist_ok=True)
    for workload in workloads:
        generate_dataset(options.directory, workload.dataset)
    print("| Workload | evalcli | Peak memory | Peer time ÷ evalcli time |\n|:--|--:|--:|:--|")
    for workload in workloads:
        print(format_row(workload, measure_workload(workload, options.directory, options.rounds)), flush=True)


if __name__ == "__main__":
    main()
