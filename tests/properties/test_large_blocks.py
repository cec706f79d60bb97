"""The reader's algorithms for blocks of many rows, against Python's `csv` module."""

import csv
import io
import random
from unittest.mock import Mock

import numpy as np
import pytest

from evalcli import InputError
from evalcli._utils.parallel import ParallelOptions
from evalcli.io import bits
from evalcli.io.csv import tokenizer
from evalcli.io.csv.source import CsvSource
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.packed_text import extract_packed_ranges, is_packed, unpack_texts
from evalcli.io.scanning import Job, scan
from evalcli.io.source import ReadHints
from evalcli.io.streams import Stream
from evalcli.io.table import Column

ROW_COUNT = 7000
HEADER = [f"c{index}" for index in range(7)]
SHORT_TEXTS = ["", "0", "007", "a b", "é€", "12345678", "a\0", "a"]


def generate_rows(rng, texts, max_filler_length):
    """Columns 1 and 4 are fillers, which move the other cells across the words of a bitmap."""
    return [
        [
            "x" * rng.randint(20, max_filler_length) if index in (1, 4) else rng.choice(texts)
            for index in range(len(HEADER))
        ]
        for _ in range(ROW_COUNT)
    ]


def format_rows(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([HEADER, *rows])
    return text.getvalue()


def read_labels(text, indices):
    """Read `text` in two blocks."""
    options = ReadOptions(ParallelOptions(thread_count=2), block_bytes=len(text) // 2)
    source = CsvSource(Stream("d.csv", text.encode()), CsvDialect(), ReadHints(), options)
    columns = tuple(Column(HEADER[index], "label") for index in indices)
    table = scan(Job(source, columns)).table
    return [table.get_labels(column).to_array().to_pylist() for column in columns]


@pytest.mark.parametrize("indices", [(0,), (6,), (5, 2), (3, 4)])
@pytest.mark.parametrize(
    ("extra_texts", "max_filler_length", "dialect"),
    [
        ([], 25, {"lineterminator": "\n"}),
        ([], 200, {"lineterminator": "\r\n"}),
        ([], 70, {"quoting": csv.QUOTE_ALL}),
        (["a,b", "a\nb", 'a"b', "123456789"], 70, {}),
    ],
)
def test_cells_equal_those_written(monkeypatch, indices, extra_texts, max_filler_length, dialect):
    bitmap = Mock(wraps=tokenizer.DelimiterBitmap)
    monkeypatch.setattr(tokenizer, "DelimiterBitmap", bitmap)
    rows = generate_rows(random.Random(0), SHORT_TEXTS + extra_texts, max_filler_length)
    assert read_labels(format_rows(rows, **dialect), indices) == [[row[index] for row in rows] for index in indices]
    assert bitmap.call_count == 2


def test_long_label_in_one_block_is_merged_with_packed_labels():
    rows = generate_rows(random.Random(1), SHORT_TEXTS, 30)
    rows[-1][2] = "longer than a key"
    assert read_labels(format_rows(rows), [2]) == [[row[2] for row in rows]]


@pytest.mark.parametrize("blank_row", [[], [""] * len(HEADER)])
def test_blank_rows_are_skipped(blank_row):
    rows = generate_rows(random.Random(2), SHORT_TEXTS, 30)
    assert read_labels(format_rows([*rows[:99], blank_row, *rows[99:]]), [3]) == [[row[3] for row in rows]]


def test_missing_and_extra_field_do_not_cancel():
    rows = generate_rows(random.Random(3), SHORT_TEXTS, 30)
    rows[5001].append(rows[5000].pop())
    with pytest.raises(InputError, match="line 5002: this row has 6 fields, but the header has 7"):
        read_labels(format_rows(rows), [0])


@pytest.mark.parametrize("max_gap", [2, 12, 24, 200])
def test_set_bits_are_found_at_any_spacing(max_gap):
    indices = np.cumsum(np.random.default_rng(0).integers(max_gap * 2 // 3, max_gap, 500, endpoint=True))
    data = np.zeros(indices[-1] + 1, np.uint8)
    data[indices] = 1
    assert bits.find_set_bits(bits.mark_bytes(data, 1)).tolist() == indices.tolist()


@pytest.mark.parametrize("trailing_bytes", range(9))
def test_packed_texts_round_trip_at_end_of_buffer(trailing_bytes):
    texts = [*random.Random(trailing_bytes).choices(SHORT_TEXTS, k=3000), "12345678"]
    ends = np.cumsum([len(text.encode()) for text in texts])
    data = np.frombuffer("".join(texts).encode() + b"," * trailing_bytes, np.uint8)
    cells = extract_packed_ranges(data, np.append(0, ends[:-1]), ends)
    assert is_packed(cells)
    assert unpack_texts(cells).to_pylist() == texts
