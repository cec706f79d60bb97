"""Tiny blocks and chunks send a few rows through the code paths of large inputs. Results must not change."""

import json

import numpy as np
import pandas as pd
import pytest
from read_options import flatten_report, run_in_blocks
from tasks import generate_targets, generate_task

from evalcli._utils import arrays


def format_cells(values):
    return ["|".join(value) if isinstance(value, list) else value for value in values]


@pytest.mark.parametrize(
    "keys",
    [
        {"train": "a.csv", "test": "b.csv"},
        {"train": ["a.csv", "b.csv"], "test": "b.csv", "weight": "w", "by": "g"},
        {"data": "a.csv", "folds": 3, "weight": "w", "by": "g"},
        {"data": "a.csv", "folds": "g", "models": {"m": {"prediction": "p"}}},
        {"test": "b.csv", "id": "id", "slices": "g", "models": {"m": {"file": "m.csv", "prediction": "p"}}},
    ],
    ids=["plain", "groups", "folds", "model", "join"],
)
@pytest.mark.parametrize("target_type", ["continuous", "binary", "nominal", "ordinal", "set", "ranking"])
def test_report_is_independent_of_block_and_chunk_size(shell, target_type, keys):
    for seed, name in enumerate("ab"):
        spec, frame = generate_task(target_type, seed, row_count=82)
        predictions = generate_targets(target_type, np.random.default_rng(9), 82)
        frame = frame.assign(y=format_cells(frame["y"]), p=format_cells(predictions))
        frame.to_csv(f"{name}.csv", index_label="id")
    frame[::-1].to_csv("m.csv", columns=["p"], index_label="id")
    expected = flatten_report(shell.report(json.dumps(spec | keys)))
    assert flatten_report(run_in_blocks("spec.yaml", 200)) == pytest.approx(expected)


def test_collapsed_rows_keep_counts_weights_and_lines(shell):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.choice(["a", "b", "c", ""], 3000), "w": rng.integers(0, 4, 3000)})
    frame.to_csv("a.csv", index=False)
    spec = {"train": "a.csv", "target": "y", "weight": "w", "loss": "nll"}
    report = run_in_blocks(spec, 500)
    used = frame.query("w > 0 and y != ''")
    assert (report["rows"]["train"], report["dropped"]["train"]) == (len(used), len(frame.query("w > 0 and y == ''")))
    expected = (used.groupby("y")["w"].sum() / used["w"].sum()).to_dict()
    assert report["baselines"]["nll"]["prediction"] == pytest.approx(expected)
    frame.loc[[2500, 2900], ["y", "w"]] = "d", 1
    frame.to_csv("a.csv", index=False)
    assert "line 2502" in run_in_blocks(spec | {"labels": ["a", "b", "c"]}, 500)


@pytest.mark.parametrize("seed", range(3))
def test_class_metrics_are_bitwise_independent_of_block_size(shell, seed):
    shell.write({"a.csv": "y\n" + "".join(f"c{code}\n" for code in np.random.default_rng(seed).geometric(0.2, 20_000))})
    spec = {"train": "a.csv", "target": "y", "loss": ["nll", "brier"]}
    reports = [run_in_blocks(spec, block_bytes, 100_000) for block_bytes in (1 << 20, 9000, 5000, 1300)]
    assert reports[0]["rows"] == {"train": 20_000}
    assert reports == reports[:1] * 4


def test_late_block_determines_decimal_separator_of_all_files(shell):
    shell.write({"a.csv": "x;y\n" + "a;1.000\n" * 30 + "a;0,5\n", "b.csv": "x;y\na;1.004\n"})
    baseline = run_in_blocks({"train": "a.csv", "test": "b.csv", "target": "y", "loss": "mae"}, 20)["baselines"]["mae"]
    assert (baseline["prediction"], baseline["test"]["mae"]) == (1000, 4)


@pytest.mark.parametrize("block_bytes", [1, 3, 1000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n"])
def test_blank_lines_are_empty_sets_except_at_end_of_file(shell, block_bytes, line_end):
    shell.write({"a.csv": "y\na\n\n\na|b\n\n \n".replace("\n", line_end)})
    report = run_in_blocks({"train": "a.csv", "target_space": "set", "loss": "nll"}, block_bytes)
    assert report["baselines"]["nll"]["prediction"] == {"a": 0.5, "b": 0.25}


@pytest.mark.parametrize(
    ("target_type", "cell", "invalid_cell"),
    [("set", "a|b", "a|B"), ("set", "a||b", "#N/A"), ("nominal", "a", "A"), ("continuous", '"1,5"', "x")],
)
def test_error_in_late_block_has_correct_line(shell, target_type, cell, invalid_cell):
    rows = "x,y\n" + f"0,{cell}\n" * 70 + f"0,{invalid_cell}\n" + f"0,{cell}\n" * 5
    labels = "" if target_type == "continuous" else "labels: [a, b]\nignore_case: false"
    assert "line 72" in shell.error(f"target: y\ntarget_space: {target_type}\n{labels}", train=rows)
    assert "line 72" in run_in_blocks("spec.yaml", 200)


@pytest.mark.parametrize(("last_label", "has_note"), [("c", False), ("a", True)])
def test_label_in_last_train_block_is_not_unseen(shell, last_label, has_note):
    shell.write({"a.csv": "y\n" + "a|b\n" * 9 + last_label, "b.csv": "y\na|c"})
    notes = run_in_blocks({"train": "a.csv", "test": "b.csv", "target_space": "set", "loss": "f1"}, 10)["notes"]
    assert any("train" in note and "c" in note for note in notes) == has_note


@pytest.mark.parametrize("code_count", [1, 3, 256, 257])
def test_index_operations_match_python(code_count):
    # The last code occurs only in the last row, and the one before it never.
    rng = np.random.default_rng(code_count)
    codes = np.append(rng.integers(0, max(code_count - 2, 1), 120 * code_count), code_count - 1)
    expected = [np.flatnonzero(codes == code).tolist() for code in range(code_count)]
    assert [rows.tolist() for rows in arrays.split_indices_by_group(codes, code_count)] == expected
    assert arrays.find_first_indices(codes, code_count).tolist() == [min(rows, default=len(codes)) for rows in expected]
    new_codes, used_codes = arrays.renumber_codes(codes, code_count)
    assert (used_codes[new_codes].tolist(), used_codes.tolist()) == (codes.tolist(), sorted(set(codes.tolist())))
