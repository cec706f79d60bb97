"""Tables, reports and files, for one task and for a batch."""

import io
import json
import os
import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pandas as pd
import pytest
import yaml
from conftest import ROOT
from rich.cells import cell_len

from evalcli import evaluate
from evalcli._utils.formatting import format_metric_value
from evalcli.config.comparison import GATE_KEYS
from evalcli.config.data import CSV_KEYS
from evalcli.config.loading import load_config
from evalcli.config.models import MODEL_KEYS
from evalcli.config.nodes import Node
from evalcli.config.task import ALL_KEYS
from evalcli.io.options import ReadOptions
from evalcli.pipeline.run import run_task

CONFIGS = sorted(path.stem for path in (ROOT / "configs").iterdir())
MARKUP_TEXTS = [
    "[/b]x",
    "<script>a</script>",
    "a|b",
    "=1+1",
    "$\\bad{$",
    "\x1b[31mred",
    "@all",
    "日本語",
    "&amp;\u202e",
]


@pytest.fixture
def markup_task(shell):
    """A task with markup in its name, its column, its labels, its slices and its model."""
    frame = pd.DataFrame({"<i>y": MARKUP_TEXTS * 2, "g": MARKUP_TEXTS * 2})
    gate = {"model": "<b>|m", "metric": "mr", "max": -1}
    spec = {"name": "=<u>\x07|", "test": "d.csv", "target": "<i>y", "target_space": "nominal", "slices": "g", "by": "g"}
    spec |= {"loss": ["mr", "accuracy@9"], "models": {"<b>|m": {"prediction": "g"}}, "gates": [gate]}
    shell.write({"d.csv": frame.to_csv(index=False), "s.yaml": yaml.safe_dump(spec)})
    return shell


@pytest.mark.parametrize("config", CONFIGS)
def test_table_matches_snapshot(samples, snapshot, config):
    snapshot(f"{config}.txt", samples(f"fit-eval configs/{config}.yaml --plot").out)


def test_markdown_matches_snapshot(samples, snapshot):
    snapshot("bank_model.md", samples("fit-eval configs/bank_model.yaml --format markdown").out)


@pytest.mark.parametrize("width", [50, 80, 160])
@pytest.mark.parametrize("config", ["house_prices", "all_films", "bank_marketing"])
def test_table_fits_width_without_cutting_numbers(samples, monkeypatch, config, width):
    monkeypatch.setenv("COLUMNS", str(width))
    table, report = (samples(f"fit-eval configs/{config}.yaml --format {name}") for name in ("table", "json"))
    assert max(map(len, table.out.splitlines())) <= width
    assert {
        format_metric_value(value) for entry in report.json["baselines"].values() for value in entry["test"].values()
    } <= set(table.out.split())


@pytest.mark.parametrize(
    ("value", "text"),
    [(27515.838, "27,515.84"), (2.2114, "2.211"), (0.000123456, "0.000123"), (-0.0, "0.000"), (1e-9, "1.000e-09")],
)
def test_small_values_keep_significant_digits(value, text):
    assert format_metric_value(value) == text


def test_no_color_disables_terminal_styles(samples, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    styled = samples("fit-eval configs/house_prices.yaml").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[1;4m" in styled
    assert re.sub(r"\x1b\[[\d;]*m", "", styled) == samples("fit-eval configs/house_prices.yaml").out


def test_ascii_stream_gets_fallback_characters(samples, monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert samples("fit-eval configs/house_prices.yaml --plot").status == samples("measures").status == 0
    text = stream.buffer.getvalue().decode()
    assert "MAE_eps=5000" in text and "\\" not in text


def test_terminal_escapes_markup(markup_task, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    out = re.sub(r"\x1b\[[\d;]*m", "", markup_task("fit-eval s.yaml --plot").out)
    assert "[/b]x" in out and "\\x1b[31mred" in out
    assert all(line.isprintable() and cell_len(line) <= 80 for line in out.splitlines())


def test_markdown_escapes_markup(markup_task):
    out = markup_task("batch s.yaml --format markdown").out
    assert set(re.findall(r"</?\w+", out)) == {"<details", "<summary", "</summary", "</details"}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", out):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1


def test_csv_escapes_formulas(markup_task):
    markup_task("fit-eval s.yaml -o r.csv --predictions p.csv")
    cells = {cell for name in ("r.csv", "p.csv") for cell in pd.read_csv(name, dtype=str).fillna("").to_numpy().ravel()}
    assert {"'=1+1", "'@all"} <= cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D|'-\d", cell)]


def test_html_escapes_markup_and_is_self_contained(markup_task):
    markup_task("batch s.yaml -o r.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(Path("r.html").read_text("utf-8"))
    assert "svg" in dict(tags) and not {"script", "i", "b", "u"} & set(dict(tags))
    assert {"<script>a</script>", "$\\bad{$"} <= set(texts)
    assert all(
        value.startswith("#") for _, attributes in tags for name, value in attributes if name.endswith(("href", "src"))
    )


def test_notebook_fragment_escapes_markup_and_needs_no_extra(markup_task, monkeypatch):
    for module in "jinja2", "matplotlib":
        monkeypatch.setitem(sys.modules, module, None)
    fragment = evaluate("s.yaml")._repr_html_()
    assert "&lt;script&gt;a" in fragment and not re.search(r"<(script|i|b|u)>|[\x07\x1b\u202e]", fragment)


@pytest.mark.parametrize("config", CONFIGS)
def test_risk_curve_is_optimal_at_the_constant(samples, config):
    spec = load_config(f"configs/{config}.yaml", [(["smoothing"], Node("0", "test"))])
    report = run_task(spec, ReadOptions(), "all")
    assert report.charts.risks and report.charts.risks.keys() <= report.overall.baselines.keys()
    for loss, curve in report.charts.risks.items():
        baseline = report.overall.baselines[loss]
        best = (max if report.metrics[baseline.metric].greater_is_better else min)(curve.values)
        assert curve.values[curve.best_index] == pytest.approx(best) == baseline.values["train"][baseline.metric]


def test_html_has_a_section_per_config(samples):
    assert samples("batch configs -j 1 -o out/all.html").status == 0
    page = Path("out/all.html").read_text("utf-8")
    assert page.count('<details class="task"') == len(CONFIGS) and "Reliability" in page and "by job" in page


def test_html_requires_report_extra(samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    run = samples("fit-eval configs/house_prices.yaml -o r.html")
    assert run.status == 2 and 'pip install ".[report]"' in run.err


def test_junit_has_a_case_per_gate_and_failed_task(markup_task):
    markup_task.write(
        {"broken.yaml": "train: gone.csv", "plain.yaml": "train: d.csv\ntarget: g\ntarget_space: nominal"}
    )
    run = markup_task("batch . -j 1 --format junit")
    root = ElementTree.fromstring(run.out)
    assert (run.status, root.get("tests"), root.get("failures"), root.get("errors")) == (2, "3", "1", "1")
    assert [[child.tag for child in case] for case in root.iter("testcase")] == [["error"], [], ["failure"]]


def test_csv_values_match_json(samples):
    report = samples("fit-eval configs/bank_model.yaml --format json -o r.csv").json
    values = pd.read_csv("r.csv", converters={"value": lambda text: float(text or "nan")}).fillna({"slice_value": ""})
    values = values.set_index(["kind", "name", "split", "slice_value", "metric", "statistic"])["value"].to_dict()
    student = report["slices"]["job"]["student"]["models"]["logit"]["versus_baseline"]["auc"]
    assert values["baseline", "nll", "train", "", "nll", "value"] == report["baselines"]["nll"]["train"]["nll"]
    assert values["model", "logit", "test", "student", "auc", "gain_low"] == student["gain_interval"][0] < 0


def test_schemas_validate_specs_and_reports(samples):
    spec_schema, report_schema = (samples(f"schema {kind}").json for kind in ("spec", "report"))
    keys = spec_schema["properties"]
    assert keys.keys() == set(ALL_KEYS) and keys["csv"]["properties"].keys() == CSV_KEYS.keys()
    assert keys["models"]["additionalProperties"]["properties"].keys() == set(MODEL_KEYS)
    assert keys["gates"]["items"]["properties"].keys() == set(GATE_KEYS)
    for path in Path("configs").iterdir():
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()))), spec_schema)
    samples.write({"broken.yaml": "train: gone.csv"})
    jsonschema.validate(json.loads(samples("batch configs broken.yaml -j 1 --format json").out), report_schema)
    report = samples("fit-eval configs/first_film.yaml --set smoothing=0 --format json").json
    jsonschema.validate(report, report_schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report | {"rows": "many"}, report_schema)


@pytest.mark.parametrize(
    ("space", "loss", "cells", "expected"),
    [
        ("continuous", "mae", ["-1.5", "", "3"], "1,a,-1.5,0.75,-1.5\n3,c,3,0.75,3\n"),
        ("nominal", "mr", ["-x", "", "z"], "1,a,'-x,'-x,'-x\n3,c,z,'-x,z\n"),
        ("set", "f1", ["u", "?", "u"], '1,a,u,"[""u""]","[""u""]"\n3,c,u,"[""u""]","[""u""]"\n'),
    ],
)
def test_predictions_file_has_target_and_baselines(shell, space, loss, cells, expected):
    test = "id,y\n" + "".join(f"{name},{cell}\n" for name, cell in zip("abc", cells, strict=True))
    shell.run(f"target: y\ntarget_space: {space}\nloss: {loss}\nid: id\nby: id", "--predictions p.csv", test=test)
    assert Path("p.csv").read_text() == f"row,id,y,baseline_{loss},group_baseline_{loss}\n{expected}"


@pytest.mark.parametrize(
    "flags",
    [
        "-o train.csv",
        "-o link.csv",
        "-o ./costs.csv",
        "--predictions spec.yaml",
        "-o a.csv --predictions a.csv",
        "-o a.txt",
    ],
)
def test_no_input_is_overwritten(shell, flags):
    os.symlink("train.csv", "link.csv")
    assert shell.run("cost_matrix: costs.csv", flags, train="y\n0\n1\n", costs=",0,1\n0,0,1\n1,1,0\n").status == 2
    assert sorted(os.listdir()) == ["costs.csv", "link.csv", "spec.yaml", "train.csv"]
    assert Path("train.csv").read_text() == "y\n0\n1\n"


def test_files_are_written_atomically_even_if_a_gate_fails(markup_task):
    markup_task.write({"old.json": "old"})
    assert markup_task("fit-eval s.yaml -o old.json -o d.csv/r.md").status == 2
    assert (Path("old.json").read_text(), sorted(os.listdir())) == ("old", ["d.csv", "old.json", "s.yaml"])
    assert markup_task("fit-eval s.yaml -o old.json -o new/deep/r.md").status == 1
    assert json.loads(Path("old.json").read_text("utf-8"))["gates"] and Path("new/deep/r.md").exists()


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("houses", "price"),
        ("bank", "subscribed"),
        ("films", "five_star"),
        ("preferences", "preference"),
        ("houses", "district"),
    ],
)
def test_starter_spec_runs_unchanged(samples, file, target):
    starter = samples(f"init sample_data/{file}_train.csv --target {target}").out
    samples.write({"s.yaml": starter, "more.yaml": re.sub(r"# (epsilon|labels|cost_matrix|by):", r"\1:", starter)})
    assert samples("fit-eval s.yaml").status == samples("fit-eval more.yaml").status == 0


def test_starter_spec_quotes_text_and_marks_inferred_type(shell):
    shell.write({"my data.csv": "#é: y\n1\n2\n3\n4\n".encode("cp1252")})
    starter = shell("init 'my data.csv' --set csv.encoding=cp1252").out
    shell.write({"s.yaml": starter})
    assert "CHECK" in starter and shell("fit-eval s.yaml --format json").json["target"] == ["#é: y"]
