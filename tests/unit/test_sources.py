"""Block splitting, row lookup, pickling and caching of sources."""

import gzip
import os
import pickle
from unittest.mock import Mock

import pandas as pd
import pytest

from evalcli import InputError
from evalcli.io.cache import Cache
from evalcli.io.csv import source as csv_source
from evalcli.io.csv.blocks import iter_row_blocks
from evalcli.io.options import CsvDialect, FileSet, ReadOptions
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.scanning import Job, scan
from evalcli.io.source import ReadHints
from evalcli.io.source_factory import SourceFactory
from evalcli.io.streams import Stream
from evalcli.io.table import Column


def open_source(name, options, **dialect):
    [source] = SourceFactory(CsvDialect(**dialect), options).open(FileSet((name,), "", "", "train"), ReadHints(("y",)))
    return source


@pytest.mark.parametrize("block_bytes", [1, 30, 10_000])
@pytest.mark.parametrize("name", ["d.csv", "d.csv.gz"])
@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_rows_are_located_in_any_order(shell, block_bytes, name, encoding):
    rows = [[str(index), "é\n" * (index % 3)] for index in range(10)]
    text = "x,y\r\n" + "".join(f'{x},"{y}"\r\n\r\n' for x, y in rows)
    shell.write({name: (gzip.compress if name.endswith("gz") else bytes)(text.encode(encoding or "utf-8"))})
    source = open_source(name, ReadOptions(block_bytes=block_bytes), encoding=encoding)
    for index in (*range(0, 10, 3), *reversed(range(10))):
        assert list(source.iter_rows(index)) == rows[index:]
        line = 2 + text[: text.index(f'\n{index},"')].count("\n")
        assert source.locate_row(index) == f"{name}, line {line}"


@pytest.mark.parametrize(("row_count", "block_count"), [(10, 1), (110, 1), (140, 1), (160, 2), (200, 2), (1010, 10)])
def test_blocks_have_similar_sizes(row_count, block_count):
    sizes = [block.size for block in iter_row_blocks(Stream("f", b"12345,789\n" * row_count), 1000)]
    assert (len(sizes), sum(sizes)) == (block_count, 10 * row_count)
    assert max(sizes) - min(sizes) <= 20


@pytest.mark.parametrize(
    ("row", "expected"),
    [("2," + "x" * 300, "line 3: this row is longer"), ('2,"x\n' + "3,b\n" * 99, "line 3: a quote opens")],
)
def test_row_above_size_limit_is_rejected(row, expected):
    with pytest.raises(InputError, match=expected):
        list(iter_row_blocks(Stream("f", f"y,x\n1,a\n{row}".encode()), 10, delimiter=ord(","), max_row_bytes=50))


def test_job_is_pickled_without_cache_and_callback(shell):
    shell.write({"d.csv": "y\n1.5\n2.5\n"})
    column = Column("y", "number")
    source = open_source("d.csv", ReadOptions(report_progress=lambda *_: None, cache=Cache(1000)))
    result = pickle.loads(pickle.dumps(scan(pickle.loads(pickle.dumps(Job(source, (column,)))))))
    assert result.table.get_numbers(column).tolist() == [1.5, 2.5]


def test_scan_is_cached_until_file_changes(shell):
    options, column = ReadOptions(cache=Cache(1000)), Column("y", "number")

    def read_values():
        return scan(Job(open_source("d.csv", options), (column,))).table.get_numbers(column)

    shell.write({"d.csv": "y\n1.5\n"})
    assert read_values() is read_values()
    shell.write({"d.csv": "y\n1.5\n2.5\n"})
    assert read_values().tolist() == [1.5, 2.5]


def test_cache_evicts_least_recently_used_entry():
    cache = Cache(limit=10)
    for key, size in ("a", 4), ("b", 4), ("huge", 11):
        cache.put(key, key, size)
    cache.get("a")
    cache.put("c", "c", 4)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == ["a", None, "c", None]


def test_replaced_cache_entry_counts_once():
    cache = Cache(limit=10)
    for key, size in ("a", 4), ("b", 5), ("b", 6), ("b", 2), ("c", 4):
        cache.put(key, size, size)
    assert [cache.size, *map(cache.get, "abc")] == [10, 4, 2, 4]


@pytest.mark.parametrize("new_content", ["y\n1.5\n2.5\n", "y\n1,2,x\n", None])
def test_file_that_changes_after_opening_is_rejected(shell, new_content):
    shell.write({"d.csv": "y\n1.5\n"})
    source = open_source("d.csv", ReadOptions())
    shell.write({"d.csv": new_content}) if new_content else os.remove("d.csv")
    with pytest.raises(InputError, match="changed while it was read"):
        TableReader(None, ReadOptions()).read([ReadRequest([source], [Column("y", "number")])])


def test_ordered_categories_are_read_from_parquet(shell):
    values = pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True)
    pd.DataFrame({"y": values, "x": values.as_unordered()}).to_parquet("d.parquet")
    source = open_source("d.parquet", ReadOptions())
    assert [source.get_ordered_categories(name) for name in "yx"] == [["low", "mid", "high"], None]


@pytest.mark.parametrize(("block_bytes", "call_count"), [(1000, 1), (5, 4)])
def test_file_of_one_block_is_tokenized_once_for_all_columns(shell, monkeypatch, block_bytes, call_count):
    tokenize_block = Mock(wraps=csv_source.tokenize_block)
    monkeypatch.setattr(csv_source, "tokenize_block", tokenize_block)
    shell.write({"d.csv": "x,y\n1.5,3\n2.5,4\n"})
    options = ReadOptions(block_bytes=block_bytes, cache=Cache(10_000))
    for column, expected in (Column("y", "number"), [3, 4]), (Column("x", "number"), [1.5, 2.5]):
        assert scan(Job(open_source("d.csv", options), (column,))).table.get_numbers(column).tolist() == expected
    assert tokenize_block.call_count == call_count
