"""The parsers on generated input: a correct result or an InputError. HYPOTHESIS_PROFILE=long runs more."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from evalcli import InputError, evaluate
from evalcli._utils.text import normalize_label
from evalcli.config.task import ALL_KEYS
from evalcli.io import arrow
from evalcli.io.cells import normalize_labels
from evalcli.io.csv.source import CsvSource
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import ReadHints
from evalcli.io.streams import Stream
from evalcli.io.table import Column

block_sizes = st.sampled_from([1, 2, 3, 7, 16, 1000])
# Long items make a quoted range span several words of the quote bitmap.
cell_texts = st.lists(st.sampled_from([*'a é,;"\n\t', "b" * 29, "c" * 130]), max_size=5).map("".join)


def read_table(text, columns, block_bytes=1000):
    options = ReadOptions(block_bytes=block_bytes)
    source = CsvSource(Stream("f", text.encode()), CsvDialect(), ReadHints((columns[0].name,)), options)
    return TableReader(None, options).read([ReadRequest([source], columns)])[0]


def read_rows(text, block_bytes):
    table = read_table(text, [Column(name, "text") for name in "xyz"], block_bytes)
    return table, [
        [cell.strip() for cell in row] for row in zip(*(c.to_pylist() for c in table.columns.values()), strict=True)
    ]


@given(
    st.lists(st.lists(cell_texts, min_size=3, max_size=3), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_sizes,
    st.booleans(),
)
@example([["", "", '"']], ",", "\n", csv.QUOTE_MINIMAL, 1000, False)
@example([["", '\n"', ";"]], "\t", "\n", csv.QUOTE_MINIMAL, 1000, False)
def test_csv_module_output_round_trips_with_line_numbers(rows, delimiter, line_end, quoting, block_bytes, cut):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    for row in [list("xyz"), *rows]:
        lines += [text.getvalue().count("\n") + 1] if "".join(row).strip() else []
        writer.writerow(row)
    table, actual = read_rows(text.getvalue()[: -1 if cut else None].replace("\n", line_end), block_bytes)
    filled = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    assert [[cell.replace("\r\n", "\n") for cell in row] for row in actual] == filled
    assert [table.locate_row(row) for row in range(table.row_count)] == [f"f, line {line}" for line in lines[1:]]


@given(st.lists(st.lists(st.text('a "', max_size=4), min_size=2, max_size=4).map(",".join), max_size=5), block_sizes)
def test_arbitrary_text_matches_csv_module_or_is_rejected(lines, block_bytes):
    text = "\n".join(["x,y,z", *lines, ""])
    with suppress(InputError):
        _, actual = read_rows(text, block_bytes)
        rows = [row for row in csv.reader(io.StringIO(text), skipinitialspace=True) if "".join(row).strip()][1:]

        def count_letters(rows):
            return [[cell.count("a") for cell in row[:3]] for row in rows if "a" in "".join(row)]

        assert count_letters(actual) == count_letters(rows)
        assert not any("a" in cell for row in rows for cell in row[3:])


@pytest.mark.parametrize("width", [1, 2, 5, 9, 70, 140])
@pytest.mark.parametrize("sizes", [[0, 1], [1, 2, 3], [5, 6, 7], [15, 16], [31, 62, 63, 64, 65], [0, 2, 127, 128, 300]])
def test_fields_of_any_length_are_extracted_and_counted(width, sizes):
    rng, names = np.random.default_rng(width), [f"c{column}" for column in range(width)]
    rows = [["".join(rng.choice(list("ab"), size)) for size in rng.choice(sizes, width)] for _ in range(40)]
    rows = [row for row in rows if any(row)]
    column_indices = rng.permutation(width)[:6]
    columns = [Column(names[column], "text") for column in column_indices]
    for blanks in [], [[], [""] * width]:
        lines = [",".join(row) + "\n" for row in [names, *rows[:7], *blanks, *rows[7:]]]
        table = read_table("".join(lines), columns, 1 << 20)
        assert [table.get_text(column).to_pylist() for column in columns] == [
            [row[n] for row in rows] for n in column_indices
        ]
    # The two faults leave the total number of fields as it was.
    for short, long in [(2, 5), (5, 2), (len(lines) - 1, 1), (3, len(lines) - 1)] if width > 1 else []:
        invalid_lines = dict(enumerate(lines)) | {short: "a," * (width - 2) + "a\n", long: "a," * width + "a\n"}
        with pytest.raises(
            InputError, match=f"line {min(short, long) + 1}: this row has {width + (long < short) * 2 - 1} "
        ):
            read_table("".join(invalid_lines.values()), columns, 1 << 20)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"a"', "a"),
        ('""', ""),
        ('"a,b"', "a,b"),
        ('"a""b"', 'a"b'),
        ('""""', '"'),
        ('5" nail', '5" nail'),
        (' "a,b"', "a,b"),
    ],
)
def test_quoting_is_independent_of_byte_offset(written, expected):
    for padding in range(130):
        text = f'x,y,z\n"{"p" * padding}",{written},1\n"q",{written},"2"\n'
        table = read_table(text, [Column("y", "label"), Column("z", "number")])
        labels, numbers = table.columns.values()
        assert (labels.to_array().to_pylist(), numbers.tolist()) == ([expected, expected], [1, 2])


STYLES = [
    (",", ".", "${}"),
    (".", ",", "{} €"),
    (" ", ",", "{}"),
    ("\u202f", ",", "{}\xa0€"),
    ("'", ".", "{}"),
    ("", ",", "R$ {}"),
]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from(STYLES),
    st.sampled_from(["-{}", "−{}", "({})"]),
    block_sizes,
)
def test_formatted_numbers_round_trip(cents, style, negative, block_bytes):
    thousands, decimal, currency = style
    amounts = (f"{abs(value) / 100:,.2f}".translate({ord(","): thousands, ord("."): decimal}) for value in cents)
    cells = [
        (negative if value < 0 else "{}").format(currency.format(text))
        for value, text in zip(cents, amounts, strict=True)
    ]
    table = read_table(
        "y;x\n" + "".join(f"{cell};a\n" for cell in cells), [column := Column("y", "number")], block_bytes
    )
    assert table.get_numbers(column).tolist() == [value / 100 for value in cents]


@given(st.lists(st.text("0123.,- e$", min_size=1, max_size=7), min_size=1, max_size=4), block_sizes)
def test_column_uses_one_decimal_separator_or_is_rejected(cells, block_bytes):
    assume(all(cell.strip() for cell in cells))
    with suppress(InputError):
        table = read_table(
            "y;x\n" + "".join(f"{cell};a\n" for cell in cells), [column := Column("y", "number")], block_bytes
        )
        readings = []
        for decimal, thousands in ".,", ",.":
            with suppress(ValueError):
                readings.append(
                    [
                        float(cell.translate({ord(decimal): ".", **dict.fromkeys(map(ord, f"{thousands} $"))}))
                        for cell in cells
                    ]
                )
        assert table.get_numbers(column).tolist() in readings


@given(st.lists(st.text(" \t\xa00.1+-e\u0301é", max_size=6), max_size=6))
def test_vectorized_label_normalization_matches_scalar(texts):
    assert normalize_labels(arrow.from_strings(texts)).to_pylist() == [normalize_label(text) for text in texts]


items = st.text("ab,|;'\"\\[é😀 ", min_size=1, max_size=4).map(str.strip).filter(lambda item: item != "")


@given(
    st.lists(st.lists(items, max_size=3), min_size=1, max_size=5),
    st.sampled_from([list, repr, json.dumps, lambda row: repr(tuple(row)), lambda row: str(np.array(row))]),
)
@example([["['"]], list)
def test_list_literals_round_trip(sets, write):
    report = evaluate(train=pd.DataFrame({"y": [write(row) for row in sets]}), target_space="set", loss="nll").to_dict()
    fractions = {label: np.mean([label in row for row in sets]) for row in sets for label in row}
    assert report["baselines"]["nll"]["prediction"] == pytest.approx(fractions)


@given(
    st.lists(st.text("ab>=;, |[]'\"(\\?", max_size=8), min_size=1, max_size=4),
    st.sampled_from(["set", "ranking", None]),
)
def test_arbitrary_cells_give_values_in_range_or_are_rejected(cells, space):
    with suppress(InputError):
        frame = pd.DataFrame({"y": cells, "p": cells[::-1]})
        report = evaluate(test=frame, target="y", target_space=space, models={"m": {"prediction": "p"}})
        assert all(
            value is None or 0 <= value <= 1 + 1e-12 for value in report.to_dict()["models"]["m"]["test"].values()
        )
        assert " target " in repr(report)


words = st.sampled_from(
    [
        *ALL_KEYS,
        "y",
        "g",
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e400",
        "",
        "true",
        "mr",
        "nll",
        "mae",
        "cost",
        "auc@2",
        "set",
        "binary",
        "1..3",
        "constant",
        "prediction",
        "metric",
        "max",
        "model",
        "skip",
        "d.csv",
        "*",
    ]
)
values = st.recursive(
    words, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2), max_leaves=5
)


@given(
    st.dictionaries(st.sampled_from(ALL_KEYS), values, max_size=3),
    st.text(":-[]{}&*!a \n\"'?|\0", max_size=8) | st.just(""),
)
def test_arbitrary_spec_runs_or_is_rejected(shell, keys, junk):
    spec = "".join(f"{key}: {json.dumps(value)}\n" for key, value in ({"data": "d.csv", "target": "y"} | keys).items())
    shell.write({"s.yaml": spec + junk, "d.csv": "y,g\n0,1\n1,2\n1,1\n0,2\n1,1\n"})
    run = shell("fit-eval s.yaml --plot")
    assert (run.status, bool(run.out), run.err[:6]) in [(0, True, ""), (1, True, ""), (2, False, "Error:")]


@pytest.mark.parametrize("currency", ["$", "€", "R$", "US$"])
@pytest.mark.parametrize("form", ["{c}{n}", "{n} {c}", "-{c} {n}", "− {c}  {n}", "({c} {n})", "{c} ({n})", "{c} -{n}"])
def test_currency_amounts_are_inferred_as_continuous(form, currency):
    frame = pd.DataFrame({"y": [form.format(c=currency, n=number) for number in ("1,200.50", "3.25", ".5")]})
    assert evaluate(train=frame).to_dict() == evaluate(train=frame, target_space="continuous").to_dict()


@pytest.mark.parametrize(("width", "blank"), [(2, ""), (2, "\n"), (8, ""), (60, ""), (140, "\n")])
def test_last_cell_of_any_length_is_complete(width, blank):
    header, column = "x," * (width - 1) + "y\n", Column("y", "text")
    for length in range(70):
        cells = ["a" * length, "", "b", "c" * length]
        text = header + blank.join("1" + "," * (width - 1) + f"{cell}\n" for cell in cells)
        assert read_table(text, [column]).get_text(column).to_pylist() == cells
