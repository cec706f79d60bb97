"""What the reports of a task with models show, and in which order."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

MODEL_NAMES = ["production", "candidate", "twin", "noise"]


@pytest.fixture
def comparison(shell):
    """Generated data: the candidate beats production overall, but is worse in the region "west"."""
    generator = np.random.default_rng(0)
    row_count = 1500
    logits = generator.normal(0, 2.5, row_count)
    regions = generator.choice(["north", "south", "west"], row_count, p=[0.45, 0.45, 0.1])
    candidate = np.where(regions == "west", 0.1 * logits, logits)
    scores = [0.4 * logits + np.where(regions == "west", logits, generator.normal(0, 1, row_count)), candidate]
    scores += [candidate + generator.normal(0, 0.01, row_count), generator.normal(0, 1, row_count)]
    frame = pd.DataFrame({name: 1 / (1 + np.exp(-score)) for name, score in zip(MODEL_NAMES, scores, strict=True)})
    frame["y"] = (generator.random(row_count) < 1 / (1 + np.exp(-logits))).astype(int)
    frame["region"], frame["plan"] = regions, generator.choice(list("abcd"), row_count)
    spec = {
        "test": "test.csv",
        "target": "y",
        "loss": ["nll", "brier", "mr", "auc"],
        "models": {name: {"probability": name} for name in MODEL_NAMES},
        "reference": "production",
        "slices": ["region", "plan"],
        "gates": [
            {"model": "candidate", "metric": "nll", "beats": "production"},
            {
                "model": "candidate",
                "metric": "nll",
                "non_inferior_to": "production",
                "margin": 0.05,
                "slices": "region",
            },
        ],
    }
    shell.write({"test.csv": frame.to_csv(index=False), "s.yaml": yaml.safe_dump(spec, sort_keys=False)})
    return shell


def remove_details(markdown):
    return re.sub(r"(?s)<details>.*?</details>\n*", "", markdown)


def test_terminal_report_fits_a_screen_and_leads_with_the_verdict(comparison):
    text = comparison("fit-eval s.yaml").out
    lines = text.splitlines()
    assert len(lines) <= 60 and max(map(len, lines)) <= 80
    landmarks = ["FAIL", "PASS", "candidate beats production", "candidate beats the baseline", "Predictor", "Slices"]
    assert sorted(landmarks, key=text.index) == landmarks
    assert re.search(r"region = west +candidate +production ", text)
    assert not re.search(r"region = north +candidate", text)


def test_baselines_with_one_prediction_share_a_row(comparison):
    assert comparison("fit-eval s.yaml").out.count("baseline: p(1)=") == 1


def test_show_adds_each_section(comparison):
    default, report = comparison("fit-eval s.yaml -o r.json").out, json.loads(Path("r.json").read_text("utf-8"))
    model = report["models"]["candidate"]
    precision, false_negative_count = model["per_class"]["1"]["precision"], model["confusion"]["1"]["0"]
    expected_patterns = {
        "slices": r"(?s)By plan.*\n d +",
        "classes": rf"(?s)\n 1 +{precision:.3f} .*\n 1 +{false_negative_count:.0f} ",
        "rows": rf"p\(1\)={pd.read_csv('test.csv')['production'][0]:.3g}",
        "train": "Nothing to show",
    }
    extended = comparison("fit-eval s.yaml " + " ".join(f"--show {choice}" for choice in expected_patterns)).out
    for pattern in expected_patterns.values():
        assert re.search(pattern, extended) and not re.search(pattern, default)


def test_decomposition_states_the_gain_of_recalibration(comparison):
    text = comparison("fit-eval s.yaml --set decompose=true -o r.json").out
    terms = json.loads(Path("r.json").read_text("utf-8"))["models"]["noise"]["decomposition"]["nll"]
    stated_gain = re.search(r"Recalibrating noise would lower its NLL by up to (\S+)", text)[1]
    assert float(stated_gain) == pytest.approx(terms["miscalibration"], rel=0.01)


def test_markdown_shows_the_verdict_in_25_lines(comparison):
    visible = remove_details(comparison("fit-eval s.yaml --format markdown").out)
    assert len(visible.strip().splitlines()) <= 25
    assert "candidate beats production" in visible
    assert "candidate is worse than production where region = west" in visible


def test_markdown_of_a_large_batch_stays_within_the_comment_limit(shell):
    name = "<&>" * 150
    specs = {f"specs/{index:03}.yaml": f"name: '{index} {name}'\ntrain: ../d.csv\ntarget: y" for index in range(40)}
    shell.write({**specs, "d.csv": "y\n1.5\n2.5\n", "specs/999.yaml": "name: broken\ntrain: missing.csv"})
    text = shell("batch specs -j 1 --format markdown").out
    assert len(text) <= 60_000 and len(remove_details(text).strip().splitlines()) <= 27
    assert "Left out" in text.splitlines()[-1] and "<summary>broken</summary>" in text
    assert text.count("<details>") == text.count("</details>")


def test_html_leads_with_the_verdict_and_collapses_the_rest(comparison):
    comparison("fit-eval s.yaml -o r.html")
    page = Path("r.html").read_text("utf-8")
    landmarks = ["FAIL", "Skill over production", "Reliability", "ROC curve", "Precision-recall", "confusion matrix"]
    assert sorted(landmarks, key=page.index) == landmarks
    open_panels = re.findall(r'(?s)<details class="panel" open>.*?</details>', page)
    assert sum(panel.count("<svg") for panel in open_panels) == 5
    assert "NLL on test" in page and "AUC on test" not in page  # every constant has the same AUC


def test_csv_has_the_comparison_values_of_the_json(comparison):
    report = comparison("fit-eval s.yaml --set decompose=true --format json -o r.csv").json
    rows = pd.read_csv("r.csv", dtype={"text": str}).query("slice_column.isna()").fillna({"text": "", "metric": ""})
    values = rows.set_index(["kind", "name", "metric", "statistic", "text"])["value"].to_dict()
    model = report["models"]["candidate"]
    expected_values = {
        ("versus_reference", "candidate", "nll", "gain", "better"): model["versus_reference"]["nll"]["gain"],
        ("model", "candidate", "nll", "value_low", ""): model["test_intervals"]["nll"][0],
        ("model", "candidate", "nll", "uncertainty", ""): model["decomposition"]["nll"]["uncertainty"],
        ("class", "candidate", "recall", "value", "1"): model["per_class"]["1"]["recall"],
        ("confusion", "candidate", "", "value", '["1", "0"]'): model["confusion"]["1"]["0"],
        ("leaderboard", "noise", "nll", "rank", ""): 4,
    }
    assert {key: values[key] for key in expected_values} == pytest.approx(expected_values)
    assert rows.query("kind == 'failed_slice'")["text"].tolist() == report["gates"][1]["failed_slices"] == ["west"]


def test_shifted_constant_is_explained(shell):
    noise = np.random.default_rng(0).normal(0, 1, (2, 300))
    train = pd.DataFrame({"y": noise[0]}).to_csv(index=False)
    test = pd.DataFrame({"y": noise[1] + 3, "p": 3 + noise[0] / 100}).to_csv(index=False)
    text = " ".join(shell.run("target: y\nloss: mse\nmodels: {m: {prediction: p}}", train=train, test=test).out.split())
    assert "a constant that knew the test distribution does as well" in text and "constant fitted on test" in text


def test_notes_on_hidden_undefined_values_stay_in_json(shell):
    test = "y,p\n" + "0,0\n0,1\n0,0\n1,1\n" * 5
    spec = "target: y\nloss: mr\nmetrics: [mr, precision]\nmodels: {m: {prediction: p}}"
    assert any("undefined" in note for note in shell.report(spec, test=test)["notes"])
    assert "undefined" not in shell.run(spec, test=test).out


def test_baselines_with_similar_predictions_are_named_by_loss(samples):
    text = samples("fit-eval configs/recommender.yaml").out
    labels = re.findall(r"(?m)^ (baseline\b.*?)  ", text)
    assert len(set(labels)) == len(labels) > 1 and "baseline for NDCG@10" in labels
