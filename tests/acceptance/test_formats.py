"""The same table gives the same report in every file format and dialect."""

import bz2
import csv
import gzip
import io
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from read_options import flatten_report, run_in_blocks
from tasks import generate_task

from evalcli import evaluate


def format_csv(frame, **options):
    flat = frame.assign(y=frame["y"].map(lambda cell: "|".join(cell) if isinstance(cell, list) else cell))
    return flat.to_csv(index=False, **{"lineterminator": "\n"} | options)


def write_sheet(frame, path):
    pd.read_csv(io.StringIO(format_csv(frame))).to_excel(path, index=False, startrow=2, startcol=1)


def write_shards(frame, path):
    frame[:5].to_parquet(path.replace("*", "1.parquet"))
    Path(path.replace("*", "2.csv")).write_text(format_csv(frame[5:][frame.columns[::-1]], sep=";"))
    Path(path.replace("*", "3.csv")).write_text(format_csv(frame[:0]))


def make_binary_writer(encode):
    return lambda frame, path: Path(path).write_bytes(encode(format_csv(frame).encode()))


def make_text_writer(change=str, **options):
    return lambda frame, path: Path(path).write_bytes(change(format_csv(frame, **options)).encode())


WRITERS = {
    "plain.csv": make_text_writer(),
    "tabs.tsv": make_text_writer(sep="\t"),
    "german.csv": make_text_writer(lambda text: f"sep=;\r\n{text}", sep=";", decimal=",", lineterminator="\r\n"),
    "quoted.csv": make_text_writer(lambda text: f"\ufeff{text}", quoting=csv.QUOTE_ALL),
    "mac.csv": make_text_writer(lineterminator="\r"),
    "doubled.csv": make_text_writer(lineterminator="\r\r\n"),
    "titled.csv": make_text_writer(lambda text: f'Report\n"Made in May, 2020",,\n\n{text},,\n \n\x1a'),
    "padded.csv": make_text_writer(
        lambda text: text.replace(",", " , ").replace("y ,", "Y ,"), quoting=csv.QUOTE_NONNUMERIC
    ),
    "trailing.csv": make_text_writer(lambda text: text.replace("\n", ",,\n").replace("g,,", "g").rstrip()),
    "a.csv.gz": make_binary_writer(gzip.compress),
    "a.csv.bz2": make_binary_writer(bz2.compress),
    "a.csv.zst": make_binary_writer(lambda content: pa.compress(content, "zstd", asbytes=True)),
    "a.parquet": lambda frame, path: frame.astype({"g": "category"}).to_parquet(path, row_group_size=4),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.xlsx": write_sheet,
    "a.ods": write_sheet,
    "part-*": write_shards,
}


def get_metric_values(report):
    frame = report.to_frame().query("kind != 'note'")
    return frame.set_index(["kind", "name", "split", "metric"])["value"].to_dict()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("target_type", ["continuous", "binary", "nominal", "set", "ranking"])
def test_file_format_gives_same_report_as_dataframe(shell, name, target_type):
    spec, frame = generate_task(target_type, seed=len(name), row_count=30)
    frame["w"] /= 4
    if target_type != "set":
        frame.loc[3, "y"] = None
    spec |= {"weight": "w", "by": "g"}
    expected = get_metric_values(evaluate(spec, train=frame))
    WRITERS[name](frame, name)
    assert get_metric_values(evaluate(spec, train=name)) == pytest.approx(expected, nan_ok=True)
    in_one_block, in_many_blocks = (run_in_blocks(spec | {"train": name}, size) for size in (1 << 20, 40))
    assert flatten_report(in_many_blocks) == pytest.approx(flatten_report(in_one_block))


def format_survey(*top, row_count=12):
    rows = [f"{number},{20 + number},{['no', 'yes'][number % 2]},Ann" for number in range(row_count)]
    return "\n".join(["id,age,y,name", *top, *rows]) + "\n"


@pytest.mark.parametrize("row_count", [12, 3000])
@pytest.mark.parametrize(
    "top",
    [
        ["Response ID,How old are you?,Will you return?,Your name"],
        ["Response ID,Age,Will you return?,Name", "{ImportId:0},{ImportId:1},{ImportId:2},{ImportId:3}"],
        ["integer,years,category,"],
    ],
)
def test_second_header_row_is_rejected(shell, top, row_count):
    assert "line 2: this looks like a second header" in shell.error(
        "target: y", train=format_survey(*top, row_count=row_count)
    )


@pytest.mark.parametrize(
    ("first", "keys", "rows"),
    [
        ("99,unknown,maybe,Bob", "", 13),
        ("unknown,unknown,maybe,Bob", "", 13),
        ("NA,?,maybe,Bob", "", 13),
        ("A1,<18,yes,Bob", "", 13),
        ("number,years,,", "", 12),
        ("number,years,Return?,", "na_values: ['Return?']", 12),
    ],
)
def test_first_data_row_is_not_taken_for_second_header(shell, first, keys, rows):
    assert shell.report(f"target: y\n{keys}", train=format_survey(first))["rows"]["train"] == rows


def test_mixed_types_are_read_as_text(shell):
    shell.write({"a.jsonl": '\ufeff{"y": 1}\n\n{"y": "1"}\n{"y": 1.0}\n{"x": 2}\n{"y": true}\n{"y": "b"}'})
    for train in "a.jsonl", pd.DataFrame({"y": [1, "1", 1.0, np.nan, True, "b"]}):
        report = evaluate(train=train, target="y", loss="nll").to_dict()
        assert (report["baselines"]["nll"]["prediction"], report["dropped"]) == (
            {"1": 0.6, "True": 0.2, "b": 0.2},
            {"train": 1},
        )


@pytest.mark.parametrize(
    "kind", ["float16", "float32", "Float64", "Int8", "uint64", "category", "string", "object", "double[pyarrow]"]
)
def test_every_dtype_is_read_as_numbers_and_labels(kind):
    frame = pd.DataFrame({"y": pd.Series([1, 2, 2, 7]).astype(kind)})
    assert evaluate(train=frame, target_space="continuous").to_dict()["baselines"]["rmse"]["prediction"] == 3
    assert evaluate(train=frame, target_space="nominal").to_dict()["baselines"]["mr"]["prediction"] == "2"


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 1, 9], 2),
        pd.arrays.IntervalArray.from_tuples([(0, 1), (0, 1), (1, 2)]),
        pd.PeriodIndex(["2020-01", "2020-01", "2020-02"], freq="M"),
        [uuid.UUID(int=number) for number in (1, 1, 2)],
        pd.to_datetime(["2020-01-01 10:00", "2020-01-01 10:00", "2020-01-02 10:00"]),
        [Decimal("1.5"), Decimal("1.5"), Decimal(2)],
    ],
    ids=["bins", "intervals", "periods", "uuids", "times", "decimals"],
)
def test_object_label_equals_its_string(column):
    report = evaluate(train=pd.Series(column, name="y"), target_space="nominal", loss="mr")
    assert report.to_dict()["baselines"]["mr"]["prediction"] == str(column[0])


@pytest.mark.parametrize("keys", [{}, {"csv": {"decimal": ","}}, {"relabel": {"x": 0}}])
@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.jsonl", None])
def test_typed_number_is_unaffected_by_decimal_comma(shell, name, keys):
    frame = pd.DataFrame({"y": [1.125, "2,5", "1.000,25", 3]})
    if name:
        frame.to_json(name, orient="records", lines=True) if "json" in name else frame.to_excel(name, index=False)
    report = evaluate(keys, train=name or frame, loss="rmse").to_dict()
    assert report["baselines"]["rmse"]["prediction"] == (1.125 + 2.5 + 1000.25 + 3) / 4


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.zst", "a.parquet", "a.xlsx", "a.jsonl"])
def test_truncated_file_is_rejected(shell, name):
    WRITERS[name](pd.DataFrame({"y": np.arange(3000) / 7, "g": "p"}), name)
    shell.write({name: Path(name).read_bytes()[:-9]})
    assert name in shell.error(f"train: {name}\ntarget: y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzip_members_are_concatenated_and_verified(shell, encoding):
    text = ("y\n" + "".join(f"{n}.5\n" for n in range(9000))).encode(encoding)
    content = bytearray(gzip.compress(text[:1001]) + gzip.compress(text[1001:]))
    shell.write({"a.csv.gz": bytes(content)})
    spec = f"train: a.csv.gz\nloss: rmse\ncsv: {{encoding: {encoding}}}"
    assert shell.report(spec)["baselines"]["rmse"]["prediction"] == 4500
    for offset in 0, 12, len(content) // 2, -6:
        content[offset] ^= 4
        shell.write({"a.csv.gz": bytes(content)})
        assert "a.csv.gz" in shell.error(spec)
        content[offset] ^= 4


def test_standard_input_serves_as_train_and_test(shell, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("y\n1,5\n2,5\n".encode("utf-16"))))
    report = shell("fit-eval --train - --test - --set csv.encoding=utf-16 --format json").json
    assert (report["rows"], report["baselines"]["rmse"]["prediction"]) == ({"train": 2, "test": 2}, 2)


@pytest.mark.parametrize(
    ("train", "rows"),
    [
        ("| x | y |\n|:--|--:|\n| a | cat |\n| b | dog |\n", 2),
        ("x,y\n-,-----\na,cat\nb,dog\n", 2),
        ("x,y\n-,--\na,+\nb,-\n", 3),
        ("y\n---\n+\n-\n", 3),
        ("x,y\na,x\nb,z\n", 2),
        ("y\n" + "1.5\n" * 6 + "9\n", 7),
        ("x,y\n" + "a,1.5\n" * 6 + "d,9\n", 7),
        ("x,y\n" + ",1.5\n" * 6 + ",9\n", 7),
        ("x,y\n" + "a,1.5\n" * 6 + ",9.01\n", 7),
        ("x,y\n" + "a,1.5\nb,-1.5\n" * 3 + ",0\n", 7),
        ("x,y\na,1.5\nb,2.5\nc,5\n,9\n", 4),
        ("x,y\nTotal,7\na,1.5\nb,2.5\nc,5\n", 4),
        ("x,y\n" + "a,1.5\n" * 6 + "Total Recall,4.5\n", 7),
    ],
)
def test_separator_line_is_skipped_and_similar_data_is_read(shell, train, rows):
    assert shell.report("target: y", train=train)["rows"]["train"] == rows


@pytest.mark.parametrize("headers", [["X,Y"], ["y,x"], [" Y ,X"], ["\ufeffY,x"], ["X,Y", "y,x"]])
@pytest.mark.parametrize(("target_type", "cell"), [("nominal", "a"), ("set", "a|b"), ("ranking", "a>b")])
def test_repeated_header_in_other_case_or_order_is_rejected(shell, target_type, cell, headers):
    rows = "".join(f"{header}\n{cell},{cell}\n" for header in ["x,y", *headers])
    message = shell.error(f"target: y\ntarget_space: {target_type}", train=rows)
    assert "line 3" in message and "repeats the header" in message


@pytest.mark.parametrize(("target_type", "cell"), [("nominal", "a"), ("set", "a|b"), ("ranking", "a>b")])
def test_label_may_equal_column_name(shell, target_type, cell):
    report = shell.report(f"target: y\ntarget_space: {target_type}", train=f"x,y\n1,{cell}\n2,x\n3,{cell}\n")
    assert (report["rows"], report["dropped"]) == ({"train": 3}, {"train": 0})
