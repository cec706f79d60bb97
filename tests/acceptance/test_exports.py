"""Files as pandas, R, Spark and databases write them."""

import bz2
import csv
import gzip
import json
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcli import InputError, evaluate

NUMBERS = "target: y\ntarget_space: continuous\nloss: rmse\n"


def get_mean(report):
    return report["baselines"]["rmse"]["prediction"]


def get_frequencies(train, **keys):
    return evaluate(train=train, target="y", loss="nll", **keys).to_dict()["baselines"]["nll"]["prediction"]


@pytest.mark.parametrize("title", ["Churn,,\n,,", "churn", "Target,churn", "Target,churn,\nDate,May,", "a;churn\n"])
@pytest.mark.parametrize("ids", ["0123", "abcd"])
def test_header_is_line_that_fits_rows(shell, title, ids):
    rows = [f"north,{row_id},{label}" for row_id, label in zip(ids, ["yes", "no", "no", "no"], strict=True)]
    report = shell.report("target: churn\nloss: nll", train="\n".join([title, "region,id,churn", *rows]))
    assert report["baselines"]["nll"]["prediction"] == {"no": 0.75, "yes": 0.25}


@pytest.mark.parametrize("train", ["x,y\na,y\nb,n\nc,n\n", "x,,y\n1,a,y\n2,b,n\n3,c,n\n", "Y\ny\nn\nn\n"])
def test_row_with_target_name_as_label_is_not_header(shell, train):
    assert shell.report("target: y", train=train)["rows"]["train"] == 3


@pytest.mark.parametrize("targets", [["1.5", "2.5", "NA", "4"], ["a", "b", "a", "b"]])
def test_stray_quotes_are_rejected_until_quoting_is_declared(shell, targets):
    titles = ["pen", "cup", '"Live at home', "mug", "hat", 'vinyl 12"']
    rows = zip(titles, targets[:2] + targets, strict=True)
    train = "title\ty\n" + "".join(f"{title}\t{target}\n" for title, target in rows)
    message = shell.error("target: y", train=train)
    assert "line 4" in message and "csv.quote: none" in message
    assert shell.report("target: y\ncsv: {quote: none}", train=train)["rows"]["train"] == 6 - targets.count("NA")
    assert shell.report("target: y\ncsv: {quote: double}", train=train)["rows"]["train"] == 3


@pytest.mark.parametrize("text", ["Dear Bob,\nhello", "well, then\nbye", "a,1\nb,2,3\nc"])
def test_multiline_field_with_delimiters_is_one_row(shell, text):
    assert shell.report(NUMBERS, train=f'x,y\n"{text}",1.5\nb,2.5\n')["rows"]["train"] == 2


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONE])
def test_backslash_escapes_round_trip(shell, quoting):
    labels = ['a 12" pan, steel', "C:\\", 'end"', "two\nlines"]
    frame = pd.DataFrame({"y": labels, "x": 1})
    frame.to_csv("a.csv", index=False, quoting=quoting, escapechar="\\", doublequote=False)
    assert "csv.escape: backslash" in shell.error("train: a.csv\ntarget: y")
    assert set(get_frequencies("a.csv", target_space="nominal", csv={"escape": "backslash"})) == set(labels)


@pytest.mark.parametrize("delimiter", " \t,")
@pytest.mark.parametrize("train", ['"x"_"y"\n"1"_"a b"_1.5\n"2"_"c"_2.5\n', '"y"\n"1"_1.5\n"2"_2.5\n'])
def test_r_row_names_have_no_header(shell, train, delimiter):
    assert get_mean(shell.report(NUMBERS, train=train.replace("_", delimiter))) == 2


def test_extra_unquoted_field_in_every_row_is_rejected(shell):
    assert "line 2: this row has 3 fields" in shell.error(NUMBERS, train='"x","y"\n1,1,500\n2,2,500\n')


def test_row_equal_to_numeric_names_is_data(shell):
    assert shell.report("target: 1\ntarget_space: continuous", train="0,1\n0.5,0.5\n0,1\n")["rows"]["train"] == 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "8.1 %", "-0.1%", "0"], 0.05),
        (["12,5%", "7,5%"], 0.1),
        (["CHF 1'425.70", "CHF -25.70"], 700),
        (["1,50 EUR", "2,50 €", "- €", "4"], 2),
        ([" $12.00 ", " $-   ", " $(3.00)"], 3),
    ],
)
def test_percentages_and_currencies_are_quantities(shell, cells, expected):
    report = shell.report("target: y", train="x;y\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert get_mean(report) == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second"), [("$1.5", "€2.5"), ("USD 1.5", "2.5 CHF"), ("12%", "13"), ("1%", "$2")])
def test_mixed_units_are_rejected_within_and_across_files(shell, first, second):
    assert "line 3" in shell.error(NUMBERS, train=f"y\n{first}\n{second}\n")
    assert "test.csv, line 2" in shell.error(NUMBERS, train=f"y\n{first}\n", test=f"y\n{second}\n")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "list", "lines"])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_layouts_give_same_rows(shell, orient, indent):
    frame = pd.DataFrame({"x": list("abc"), "y": [1.5, None, 2.5]})
    if orient == "list":
        text = json.dumps(frame.to_dict("list"), indent=indent)
    elif orient == "lines":
        text = frame.to_json(orient="records", lines=True)
    else:
        text = frame.to_json(orient=orient, indent=indent)
    shell.write({"a.json": text})
    report = shell.report(NUMBERS + "train: a.json")
    assert (get_mean(report), report["dropped"]["train"]) == (2, 1)


def test_json_lines_key_may_first_appear_late(shell):
    shell.write({"a.jsonl": '{"x": 1}\n' * 1500 + '{"Y": 2.5}\n'})
    assert get_mean(shell.report(NUMBERS + "train: a.jsonl")) == 2.5


@pytest.mark.parametrize("train", ["t", "t/*/*/*.csv*"])
def test_directory_has_partition_columns(shell, train):
    shell.write({"t/_SUCCESS": "", "t/.part.crc": "x", "t/README.md": "x", "t/_temporary/0.csv": "y\n99\n"})
    shell.write({"t/g=a%2Fb/k=1/0.csv": "y\n1.5\n2.5\n", "t/g=__HIVE_DEFAULT_PARTITION__/k=1/0.csv": "y\n8\n"})
    shell.write({"t/g=c/k=1/0.csv": "", "t/g=c/k=1/1.csv.gz": gzip.compress(b"")})
    report = shell.report(f"{NUMBERS}train: {train}\nslices: g")
    assert (get_mean(report), set(report["slices"]["g"])) == (4, {"a/b", "(missing)"})


def test_partition_column_may_be_target(shell):
    pd.DataFrame({"y": list("aaab"), "x": 1.5}).to_parquet("t", partition_cols="y")
    assert get_frequencies("t") == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize("train", ["t", "t/g=a", "t/*/*.csv"])
def test_delta_table_is_rejected(shell, train):
    shell.write({"t/_delta_log/0.json": "{}", "t/g=a/0.csv": "y\n1.5\n"})
    assert "Delta table" in shell.error(f"{NUMBERS}train: {train}")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", gzip.compress(b"y\n1\n"), "gzip-compressed"),
        ("a.json", bz2.compress(b"[]"), "bzip2-compressed"),
        ("a.csv.bz2", bz2.compress(b""), "is empty"),
        ("a.arff", b"% iris\n@RELATION a\n@ATTRIBUTE y REAL\n@DATA\n1\n", "ARFF"),
        ("a.json", b'[{"y": 1},\n{"y": }]', "line 2"),
        ("a.json", b'{"x": [1], "y": [1, 2]}', '"y" has 2 values'),
        ("a.json", b"[1, 2]", "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_message_names_cause(shell, name, content, expected):
    shell.write({name: content})
    assert expected in shell.error(f"{NUMBERS}train: {name}")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_narrow_floats_match_keys_as_printed(dtype):
    frame = pd.DataFrame({"y": np.array([0.1, 0.3, -9.9], dtype)})
    report = evaluate(train=frame, target_space="continuous", na_values=[-9.9], bounds=[0.1, 0.3]).to_dict()
    assert get_mean(report) == 0.2


@pytest.mark.parametrize("make_type", [pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256])
def test_decimals_are_labels_and_numbers(make_type):
    table = pa.table({"y": pa.array([Decimal(0), Decimal(1), Decimal(1), Decimal(1), None], make_type(9, 8))})
    assert get_frequencies(table) == {"0": 0.25, "1": 0.75}
    assert get_mean(evaluate(train=table, target_space="continuous").to_dict()) == 0.75


@pytest.mark.parametrize(
    "cell_type", [pa.binary(), pa.large_binary(), pa.binary(1), pa.binary_view(), pa.string_view()]
)
def test_binary_and_view_columns_are_text(cell_type):
    table = pa.table({"y": pa.array([b"a", b"b"], cell_type)})
    assert get_frequencies(table.to_reader()) == {"a": 0.5, "b": 0.5}


def test_parquet_checksum_is_verified(shell):
    pq.write_table(pa.table({"y": np.arange(999) / 7}), "a.parquet", compression="none", write_page_checksum=True)
    content = bytearray(Path("a.parquet").read_bytes())
    content[1000] ^= 1
    shell.write({"a.parquet": bytes(content)})
    assert "CRC" in shell.error(NUMBERS + "train: a.parquet")


def test_null_lists_are_counted(shell):
    pq.write_table(pa.table({"y": [["a"], None, [], None]}), "a.parquet")
    assert any("2 rows of a.parquet" in note for note in shell.report("train: a.parquet")["notes"])


@pytest.mark.parametrize("index", [pd.RangeIndex(2, 0, -1), pd.Index([2, 1]), pd.Index([2, 1], name="key")])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "json", None])
def test_index_is_column(shell, index, suffix):
    test = pd.DataFrame({"y": [1.5, 2.5]}, index)
    if suffix:
        getattr(test, f"to_{suffix}")(f"a.{suffix}")
    predictions = pd.DataFrame({"index": [1, 2], "p": [2.5, 1.5]})
    keys = {"test": f"a.{suffix}" if suffix else test, "models": {"m": {"file": predictions, "prediction": "p"}}}
    id_name = "key" if index.name and suffix == "csv" else "index"
    predictions.columns = id_name, "p"
    assert evaluate(target="y", id=id_name, loss="mae", **keys).to_dict()["models"]["m"]["test"]["mae"] == 0


@pytest.mark.parametrize(
    "cell",
    [pd.NA, pd.NaT, [pd.NA], np.array(1), {"a": 1}, b"\xff", "\ud800", 10**30, Decimal("sNaN"), 1j, pd.Series([1, 2])],
    ids=lambda cell: type(cell).__name__,
)
@pytest.mark.parametrize("target_type", ["nominal", "continuous", "set"])
def test_unusual_dataframe_cell_is_read_or_rejected(cell, target_type):
    cells = np.array([1, 2, None], dtype=object)
    cells[2] = cell
    try:
        report = evaluate(train=pd.DataFrame({"y": cells}), target_space=target_type).to_dict()
    except InputError as error:
        assert "row 3" in str(error)
    else:
        assert report["rows"]["train"] + report["dropped"]["train"] == 3


def test_reading_leaves_process_settings_unchanged(shell):
    shell.write({"a.csv": f'x,y\n"{"a" * 200_000}",1.5\n'})
    pd.DataFrame({"y": [2.5]}).to_excel("b.xlsx", index=False)
    settings = csv.field_size_limit(), list(warnings.filters)
    assert get_mean(evaluate(train=["a.csv", "b.xlsx"], target="y").to_dict()) == 2
    assert (csv.field_size_limit(), warnings.filters) == settings


@pytest.mark.parametrize(
    "options", [{}, {"sep": "\t", "lineterminator": "\r\n"}, {"sep": ";", "decimal": ","}, {"quoting": csv.QUOTE_ALL}]
)
@pytest.mark.parametrize("file", [None, "a.csv"])
def test_many_probability_columns_are_read(shell, options, file):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(40), 40)
    frame = pd.DataFrame(probabilities).add_prefix("p").iloc[:, ::-1]
    frame.insert(7, "y", range(40))
    frame.to_csv("a.csv", index=False, **options)
    keys = {"test": "a.csv", "target": "y", "target_space": "nominal", "loss": "nll"}
    keys["models"] = {"m": {"probabilities": "p{label}"} | ({"file": file} if file else {})}
    assert evaluate(keys).to_dict()["models"]["m"]["test"]["nll"] == pytest.approx(
        -np.log(probabilities.diagonal()).mean()
    )
    frame.astype(object).mask(frame == frame.iloc[20, 3], "x").to_csv("a.csv", index=False, **options)
    with pytest.raises(InputError, match='line 22: column "p36"'):
        evaluate(keys)


@pytest.mark.parametrize("text", ["y,run\na|b,x|y\na|c,a|b\nb|c,b|c\n", "y\na|b\nx|y\na|c\n"])
def test_set_item_with_the_name_of_the_target_is_not_a_header(tmp_path, text):
    (tmp_path / "test.csv").write_text(text)
    report = evaluate(test=tmp_path / "test.csv", target="y", loss="f1").to_dict()
    assert (report["target_space"], report["rows"]) == ("set", {"test": 3})


@pytest.mark.parametrize("row_count", [3, 300])
def test_repeated_header_in_typed_format_is_input_error(tmp_path, row_count):
    part = pd.DataFrame({"label": ["cat", "dog", "eel"] * row_count, "x": "1"})
    frame = pd.concat([part, pd.DataFrame({"label": ["label"], "x": ["x"]}), part], ignore_index=True)
    frame.to_parquet(tmp_path / "train.parquet")
    for train in frame, tmp_path / "train.parquet":
        with pytest.raises(InputError, match="repeats the header"):
            evaluate(train=train, target="label")
    assert evaluate(train=frame.assign(x="1"), target="label").to_dict()["rows"] == {"train": len(frame)}
