"""Behavior of the real process: imports, signals and pipes."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from evalcli import __version__

EVALCLI = [sys.executable, "-m", "evalcli"]


def list_imported_modules(*arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *EVALCLI[1:], *arguments], capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["fit-eval", "--help"]])
def test_help_does_not_import_numpy(arguments):
    modules = list_imported_modules(*arguments)
    assert "click" in modules and not modules & {"numpy", "pyarrow", "yaml", "rich"}


@pytest.mark.parametrize(
    "command",
    [
        "batch configs -j 1 -o r.csv -o r.xml",
        "fit-eval configs/bank_model.yaml --predictions p.csv --plot",
        "decide configs/bank_model.yaml sample_data/bank_predictions.csv",
    ],
)
def test_csv_run_does_not_import_pandas(samples, command):
    modules = list_imported_modules(*command.split())
    assert "pyarrow" in modules and not modules & {"pandas", "scipy", "highspy", "matplotlib"}


def test_broken_pipe_is_silent_and_keeps_exit_status(samples):
    reader, writer = os.pipe()
    os.close(reader)
    gate = "gates=[{metric: mae, max: 0}]"
    run = subprocess.run(
        [*EVALCLI, "fit-eval", "configs/house_prices.yaml", "--set", gate], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("command", "expected_status"),
    [
        ("fit-eval configs/house_prices.yaml >&-", 2),
        ("fit-eval configs/house_prices.yaml --format json >/dev/full 2>/dev/full", 2),
        ("fit-eval configs/house_prices.yaml --format json --plot 2>/dev/full", 0),
        ("fit-eval configs/house_prices.yaml <&- 2>&-", 0),
        ("fit-eval --train - <&-", 2),
        ("--help >/dev/full", 2),
        ("--unknown 2>&-", 2),
    ],
)
def test_closed_or_full_stream_is_not_a_failed_gate_or_a_bug(samples, command, expected_status):
    run = subprocess.run(f"{shlex.join(EVALCLI)} {command}", shell=True, capture_output=True, text=True)
    assert run.returncode == expected_status and "Traceback" not in run.stderr


def test_sigterm_removes_temporary_copy_of_pipe(shell, tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    os.mkfifo("pipe.csv")
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    process = subprocess.Popen([*EVALCLI, "fit-eval", "--train", "pipe.csv"], env=environment)
    with open("pipe.csv", "wb") as pipe:
        pipe.write(b"1\n" * 100_000)  # more than the pipe's buffer, so evalcli is copying
        pipe.flush()
        assert list(temporary_directory.iterdir())
        process.terminate()
    assert (process.wait(20), list(temporary_directory.iterdir())) == (-signal.SIGTERM, [])


def test_sigint_exits_silently(shell):
    os.mkfifo("pipe.csv")
    process = subprocess.Popen(
        [*EVALCLI, "fit-eval", "--train", "pipe.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("pipe.csv", "w"):  # returns once evalcli is reading
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1].strip(), process.returncode) == (b"", 130)


def test_internal_error_exits_3_without_traceback(samples, monkeypatch):
    monkeypatch.delenv("EVALCLI_DEBUG")
    monkeypatch.setattr("evalcli.pipeline.task.load_data", lambda *_: 1 / 0)
    run = samples("fit-eval configs/house_prices.yaml")
    assert run.status == 3 and "a bug in evalcli" in run.err and "Traceback" not in run.err


def test_usage_errors_exit_2(shell):
    assert __version__ in shell("--version").out
    assert (
        shell("fit-eval --nonsense").status
        == shell("fit-eval --set novalue").status
        == shell("measures rsme").status
        == 2
    )


def test_shell_completion():
    words = {"_EVALCLI_COMPLETE": "bash_complete", "COMP_WORDS": "evalcli fit-eval --format j", "COMP_CWORD": "3"}
    assert subprocess.check_output(EVALCLI, env=os.environ | words, text=True).split() == ["plain,json", "plain,junit"]


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit the patch by fork")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_batch_leaves_no_worker_or_temporary_file(shell, tmp_path_factory, signal_number):
    """An orphan would keep its caller's pipe open, and so hang a CI job."""
    shell.write({"d.csv": "y\n1.5\n"} | {f"c/{n}.yaml": "train: ../d.csv" for n in range(24)})
    program = """
import os, signal, time, evalcli.cli
from evalcli.execution import batch
signal.signal(signal.SIGINT, signal.default_int_handler)
batch.run_task = lambda *arguments: (os.write(1, b"."), time.sleep(600))
evalcli.cli.run()
"""
    temporary_directory = tmp_path_factory.mktemp("temporary")
    process = subprocess.Popen(
        [sys.executable, "-c", program, "batch", "c", "-j", "3"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    )
    try:
        assert process.stdout.read(3) == b"..."
        process.send_signal(signal_number)
        assert process.communicate(timeout=20)[1].strip() == b""
        assert process.returncode == (130 if signal_number == signal.SIGINT else -signal_number)
        assert list(temporary_directory.iterdir()) == []
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
