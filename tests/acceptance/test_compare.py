"""The `compare` command."""

import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest


def make_report(models, name="t", row_count=4, baseline=2.0, target_space="continuous", **fields):
    return {
        "format": 1,
        "task": name,
        "target": ["y"],
        "target_space": target_space,
        "rows": {"test": row_count},
        "baselines": {"mae": {"prediction": 3.0, "test": {"mae": baseline}}},
        "models": {model: {"test": values} for model, values in models.items()},
        **fields,
    }


def run_compare(shell, old, new, flags=""):
    shell.write({"old.json": json.dumps(old), "new.json": json.dumps(new)})
    return shell(f"compare old.json new.json {flags}")


@pytest.mark.parametrize(
    ("metric", "old", "new", "tolerance", "expected_status", "expected_exit_status"),
    [
        ("mae", 1.0, 1.25, "0.2", "worse", 1),
        ("mae", 1.0, 1.1, "0.1", "worse", 0),
        ("mae", 200, 201, "1%", "worse", 0),
        ("mae", 200, 203, "1%", "worse", 1),
        ("mae", 1.0, 0.5, "0", "better", 0),
        ("mae", 0.3, 0.1 + 0.2, "0", "same", 0),
        ("nll", -2.0, -1.99, "1%", "worse", 0),
        ("nll", 1.0, "inf", "100%", "worse", 1),
        ("nll", "inf", 1.0, "0", "better", 0),
        ("nll", "inf", "inf", "0", "same", 0),
        ("r2", 0.9, 0.8, "0.01", "worse", 1),
        ("r2", 0.8, 0.9, "0.01", "better", 0),
        ("r2", 0.9, None, "1", "worse", 1),
        ("bias", 0.0, 5.0, "0", "changed", 0),
        ("my_custom_loss", 1.0, 2.0, "0", "worse", 1),
    ],
)
def test_tolerance_follows_metric_direction(shell, metric, old, new, tolerance, expected_status, expected_exit_status):
    reports = make_report({"m": {metric: old}}), make_report({"m": {metric: new}})
    run = run_compare(shell, *reports, f"--tolerance {tolerance} --format json")
    assert (run.json["changes"][0]["status"], run.status) == (expected_status, expected_exit_status)
    assert run_compare(shell, *reports).status == 0


@pytest.mark.parametrize(
    ("new_models", "expected_exit_status"),
    [({}, 1), ({"m": {"rmse": 1}}, 1), ({"m": {"mae": 1}}, 0), ({"m": {"mae": 1, "mse": 1}, "n": {"mae": 9}}, 0)],
)
def test_model_without_any_old_metric_fails(shell, new_models, expected_exit_status):
    run = run_compare(shell, make_report({"m": {"mae": 1, "mse": 1}}), make_report(new_models), "--tolerance 1%")
    assert run.status == expected_exit_status


def test_different_rows_and_baselines_are_reported(shell):
    models = {"m": {"mae": 1.0}}
    assert run_compare(shell, make_report(models), make_report(models), "--format json").json["notes"] == []
    run = run_compare(shell, make_report(models), make_report(models, row_count=5, baseline=2.5), "--format json")
    row_note, baseline_note = run.json["notes"]
    assert "test rows differ (4 before, 5 now)" in row_note and "mae from 2.000 to 2.500" in baseline_note


def test_batch_tasks_match_by_spec_then_by_name(shell):
    def make_task(name, spec, value):
        return make_report({"m": {"mae": value}}, name, spec=spec)

    old = [make_task("x", "a.yaml", 1), make_task("x", "b.yaml", 2), make_task("moved", "c.yaml", 3)]
    new = [
        make_task("x", "b.yaml", 2),
        make_task("moved", "d/c.yaml", 3),
        {"task": "x", "spec": "a.yaml", "error": "e"},
    ]
    run = run_compare(shell, {"format": 1, "tasks": old}, {"format": 1, "tasks": new}, "--tolerance 0 --format json")
    statuses = {change["task"]: change["status"] for change in run.json["changes"]}
    assert (run.status, statuses) == (1, {"a.yaml": "gone", "b.yaml": "same", "moved": "same"})


def test_real_reports_compare_in_every_format(samples):
    samples("fit-eval configs/bank_model.yaml -o old.json")
    report = json.loads(Path("old.json").read_text("utf-8"))
    report["models"]["logit"]["test"]["auc"] -= 0.1
    Path("new.json").write_text(json.dumps({"format": 1, "tasks": [report]}), "utf-16")
    run = samples("compare old.json new.json --tolerance 1% -o d.md -o d.xml -o d.csv")
    assert run.status == 1 and {"0.759", "0.659", "-0.100"} <= set(run.out.split())
    assert pd.read_csv("d.csv").set_index("metric")["passed"].to_dict() == {"nll": True, "cost": True, "auc": False}
    assert ElementTree.parse("d.xml").getroot().get("failures") == "1"
    assert Path("d.md").read_text("utf-8").startswith("## ❌ Failed")


def test_report_is_read_from_standard_input(shell, monkeypatch):
    shell.write({"new.json": json.dumps(make_report({"m": {"mae": 2}}))})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(make_report({"m": {"mae": 1}})).encode())))
    assert shell("compare - new.json --tolerance 0").status == 1


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("y\n1\n", "line 1: this is not JSON"),
        (b"\x89PNG\xff", "not a JSON report"),
        ("[" * 100_000, "not a JSON report"),
        ("[]", 'no "format"'),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1, "tasks": [3]}', '"tasks.0" must be an object'),
        (json.dumps(make_report({"m": {"mae": "low"}})), '"models.m.test.mae" must be a number'),
        (json.dumps(make_report({"m": {"mae": float("nan")}})), '"models.m.test.mae" must be a number'),
    ],
    ids=range(8),
)
def test_invalid_report_is_an_input_error(shell, content, expected_message):
    shell.write({"old.json": content, "new.json": json.dumps(make_report({}))})
    run = shell("compare old.json new.json")
    assert (run.status, run.out) == (2, "") and "old.json" in run.err and expected_message in run.err


@pytest.mark.parametrize("flags", ["--tolerance -1", "--tolerance much", "-o old.json", "-o page.html"])
def test_invalid_flag_is_an_input_error(shell, flags):
    run = run_compare(shell, make_report({}), make_report({}), flags)
    assert (run.status, run.out) == (2, "")
