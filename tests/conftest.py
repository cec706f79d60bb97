import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from evalcli.cli import main

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick", max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status < 2, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


class Shell:
    """Runs evalcli within this process, in an empty folder."""

    def __init__(self, capture):
        self.capture = capture

    def write(self, files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def __call__(self, command):
        status = main(shlex.split(command))
        return Run(status, *self.capture.readouterr())

    def run(self, spec, flags="", **files):
        """Files are named NAME.csv. Those called train, test or data are added to the spec."""
        named = "".join(f"\n{key}: {key}.csv" for key in ("train", "test", "data") if key in files)
        self.write({"spec.yaml": spec + named} | {f"{name}.csv": content for name, content in files.items()})
        return self(f"fit-eval spec.yaml {flags}")

    def report(self, spec, **files):
        return self.run(spec, "--format json", **files).json

    def error(self, spec, **files):
        run = self.run(spec, **files)
        assert (run.status, run.out) == (2, ""), run
        return run.err


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("EVALCLI_DEBUG", "1")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return Shell(capsys)


@pytest.fixture
def samples(shell):
    """A shell whose folder has the shipped configs and data."""
    for name in "configs", "sample_data":
        Path(name).symlink_to(ROOT / name)
    return shell


@pytest.fixture
def snapshot():
    """Compares with a file, by default in tests/snapshots. UPDATE_SNAPSHOTS=1 rewrites it."""

    def check(name, text):
        path = ROOT / "tests" / "snapshots" / name
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text, "utf-8")
        assert text == path.read_text("utf-8")

    return check
