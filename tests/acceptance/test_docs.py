"""The manual's examples run, its tables are current, and it covers every key and flag."""

import doctest
import json
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from conftest import ROOT

from evalcli import evaluate, get_metric
from evalcli._utils import limits
from evalcli.cli import evalcli
from evalcli.config.comparison import GATE_KEYS
from evalcli.config.data import CSV_KEYS
from evalcli.config.models import MODEL_KEYS
from evalcli.config.task import ALL_KEYS
from evalcli.metrics.registry import DEFINITIONS
from evalcli.reporting.catalogue import build_catalogue_blocks
from evalcli.reporting.markdown_blocks import iter_paragraphs

PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def list_code_blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)]


@pytest.mark.parametrize("block", list_code_blocks("sh"), ids=lambda block: block.splitlines()[0])
def test_commands_run(samples, block):
    for command in block.replace("\\\n", "").splitlines():
        run = samples(command.removeprefix("evalcli "))
        assert run.status == 0, (command, run.err)


@pytest.mark.parametrize(
    "spec",
    [block for block in list_code_blocks("yaml") if block.startswith(("train: sample_data", "data: sample_data"))],
)
def test_specs_run(samples, spec):
    assert samples.run(spec).status == 0


def list_pages(marker):
    return [str(path.relative_to(ROOT)) for path, text in PAGES.items() if marker in text]


@pytest.mark.parametrize("page", list_pages("```pycon"))
def test_python_examples_run(samples, page):
    failed_count, attempted_count = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert attempted_count and not failed_count


@pytest.mark.parametrize("function", [evaluate, get_metric])
def test_docstring_examples_run(function):
    [examples] = doctest.DocTestFinder().find(function, globs={function.__name__: function})
    failed_count, attempted_count = doctest.DocTestRunner().run(examples)
    assert attempted_count and not failed_count


@pytest.mark.parametrize("page", list_pages("```console\n$ evalcli"))
def test_console_blocks_show_actual_output(samples, snapshot, page):
    """Python blocks run, and YAML blocks that start with their file name are saved, in the order of the page."""

    def run_block(match):
        language, content = match.groups()
        if language == "python":
            exec(content, {})
        elif language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", content)):
            samples.write({name[1]: content})
        elif language == "console" and (command := re.match(r"(?s)\$ evalcli (.*?[^\\])\n", content)):
            run = samples(command[1].replace("\\\n", ""))
            assert run.status < 2, run.err
            content = command[0] + run.out
        return f"```{language}\n{content}```"

    snapshot(ROOT / page, re.sub(r"(?ms)^```(\w+)\n(.*?)^```", run_block, PAGES[ROOT / page]))


def generate_scikit_learn_inputs(target):
    generator = np.random.default_rng(0)
    labels = generator.integers(0, 2 if target.startswith("binary") else 4, (2, 40))
    indicators = generator.integers(0, 2, (2, 40, 4)) | [1, 0, 0, 0]
    probabilities = generator.dirichlet(np.ones(4), 40)
    return {
        "regression": generator.lognormal(size=(2, 40)),
        "binary probability": (labels[0], probabilities[:, 0]),
        "multiclass probabilities": (labels[0], probabilities),
        "multilabel": indicators,
        "multilabel scores": (indicators[0], probabilities),
    }.get(target, labels)


@pytest.mark.parametrize(
    ("function", "arguments", "name", "target"),
    re.findall(r"(?m)^\| `(\w+)(?:\((.*)\))?` \| `(\S+)` \| ([a-z ]+) \|$", PAGES[ROOT / "docs" / "python.md"]),
)
def test_table_of_scikit_learn_names_is_correct(function, arguments, name, target):
    keyword, _, value = arguments.partition("=")
    y_true, y_pred = generate_scikit_learn_inputs(target)
    expected = getattr(sklearn.metrics, function)(y_true, y_pred, **({keyword: json.loads(value)} if keyword else {}))
    assert get_metric(name)(y_true, y_pred) == pytest.approx(expected)


def test_catalogue_matches_registry(snapshot):
    path, catalogue = ROOT / "docs" / "metrics.md", "\n\n".join(iter_paragraphs(build_catalogue_blocks(DEFINITIONS)))
    snapshot(
        path, re.sub(r"(?s)(?<=<!-- catalogue -->).*(?=<!-- end -->)", lambda _: f"\n\n{catalogue}\n\n", PAGES[path])
    )


def test_every_key_command_flag_and_limit_is_documented():
    text = "\n".join(PAGES.values())
    flags = [
        flag
        for command in evalcli.commands.values()
        for option in command.params
        for flag in option.opts
        if flag[0] == "-"
    ]
    names = [*ALL_KEYS, *CSV_KEYS, *MODEL_KEYS, *GATE_KEYS, *flags]
    assert [name for name in names if not re.search(rf"`(csv\.)?{name}[` :]", text)] == []
    assert [name for name in evalcli.commands if f"evalcli {name}" not in text] == []
    values = {f"{value:,}" for name, value in vars(limits).items() if name.isupper()}
    data_page = PAGES[ROOT / "docs" / "data.md"]
    assert set(re.findall(r"(?m)\| ([\d,]+) \|$", data_page)) <= values <= set(re.findall(r"\d[\d,]*\d", data_page))


def test_links_resolve():
    for path, text in PAGES.items():
        for file, heading in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", text):
            target = path.parent / file if file else path
            assert target.exists()
            assert not heading or re.search(rf"(?mi)^#+ {heading.replace('-', '[- ]')}$", PAGES[target])


@pytest.mark.parametrize(
    ("space", "loss", "rows", "shortcut", "expected_scores"),
    [
        ("continuous", "mae_eps@1", [0, 1, 10], 5, (3.667, 2.667)),
        ("continuous", "pinball@0.9", [0, 0, 0, 100], 70, (12, 7.5)),
        ("continuous", "nll", [0, 2], {"mean": 1, "std": 2**0.5}, (1.516, 1.419)),
        ("set", "f1", [["a"]] * 2 + [["b", *(f"{row}{n}" for n in range(7))] for row in "uvw"], ["b"], (0.133, 0.4)),
        ("set", "ndcg", [["a"]] * 2 + [list("bcd")] * 3, list("bcda"), (0.772, 0.840)),
    ],
)
def test_documented_counterexamples(space, loss, rows, shortcut, expected_scores):
    report = evaluate(
        train=pd.DataFrame({"y": rows}), target_space=space, loss=loss, models={"m": {"constant": shortcut}}
    ).to_dict()
    assert (report["models"]["m"]["train"][loss], report["baselines"][loss]["train"][loss]) == pytest.approx(
        expected_scores, abs=5e-4
    )
