"""YAML nulls, `--set` values and the flags of `fit-eval` and `init`."""

import shlex
from pathlib import Path

import pytest

ROWS = "y,w\n1.5,1\n4.5,2\n"


def get_mean(run):
    return run.json["baselines"]["rmse"]["prediction"]


@pytest.mark.parametrize("null", ["null", "~", "NULL"])
def test_null_leaves_key_unset(shell, null):
    spec = f"target: y\nloss: rmse\ntest: {null}\nweight: {null}\ncsv: {{decimal: {null}}}\nmodels: {{old: {null}}}"
    assert get_mean(shell.run(spec, "--format json", train=ROWS)) == 3


def test_null_override_removes_key_of_spec(shell):
    spec = "target: y\nloss: rmse\nweight: w"
    assert get_mean(shell.run(spec, "--format json", train=ROWS)) == 3.5
    assert get_mean(shell.run(spec, "--format json --set weight=null --set data=~", train=ROWS)) == 3


def test_null_is_text_when_quoted_or_in_list(shell):
    spec = "target: 'null'\nlabels: [null, a, b]\nna_values: []\nloss: mr"
    assert shell.report(spec, train="null,x\nnull,1\nnull,1\na,1\n")["baselines"]["mr"]["prediction"] == "null"


def test_unknown_key_is_rejected_even_if_null(shell):
    assert 'unknown key "wieght"' in shell.error("wieght: null", train=ROWS)


@pytest.mark.parametrize(
    ("value", "expected"),
    [('"a: b"', "a: b"), ("'it''s'", "it's"), ('"null"', "null"), ('5"', '5"'), ("'", "'"), ("a # b", "a # b")],
)
def test_quoted_set_value_is_unquoted(shell, value, expected):
    flags = shlex.join(["--format", "json", "--set", f"name={value}"])
    assert shell.run("target: y", flags, train=ROWS).json["task"] == expected


def test_ranked_flag_adds_model(shell):
    spec = "target: y\ntarget_space: set\nloss: ndcg@2"
    run = shell.run(spec, "--ranked m=top --format json", train="y\na|b\n", test="y,top\na,a|b\nb,b|a\n")
    assert run.json["models"]["m"]["test"]["ndcg@2"] == 1


def test_repeated_id_and_reference_flags(shell):
    files = {"test": "a,b,y\n1,1,1.5\n1,2,2.5\n2,1,4.5\n", "new": "a,b,p\n2,1,4.5\n1,2,2.5\n1,1,1.5\n"}
    flags = "--id a --id b --model new=new.csv:p --model old=b --reference old --format json"
    model = shell.run("target: y\nloss: mae", flags, **files).json["models"]["new"]
    assert (model["test"]["mae"], model["versus_reference"]["mae"]["gain"]) == (0, 1.5)


def test_show_flag_applies_to_table_and_files(shell):
    rows = {"train": "y\n1.5\n", "test": "y\n1234.5\n7\n"}
    assert "1,234.5" not in shell.run("loss: mae", **rows).out
    assert "1,234.5" in shell.run("loss: mae", "--show rows -o report.md", **rows).out
    assert "1,234" in Path("report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("stores", "expected_lines"),
    [("a", ["time: day"]), ("ab", ["time: day", "series: [store]"]), ("aa", ["# time: day"])],
)
def test_init_proposes_time_for_dated_file(shell, stores, expected_lines):
    rows = [f"2024-01-{day:02},{store},{day}.5\n" for store in stores for day in range(1, 21)]
    shell.write({"sales.csv": "day,store,y\n" + "".join(rows)})
    spec = shell("init sales.csv --target y").out
    assert all(f"\n{line} " in spec for line in expected_lines)
    assert ("naive" in shell.report(spec).get("auxiliary_baselines", {})) == (stores != "aa")
