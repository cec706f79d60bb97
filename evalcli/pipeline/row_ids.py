"""Row ids, which may span several columns, as integer codes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, IntArray, renumber_codes
from evalcli._utils.formatting import quote_value
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import normalize_labels
from evalcli.io.ids import encode_ids
from evalcli.io.source import Source
from evalcli.io.table import Column, Table, combine_codes

_R_INTEGER_PATTERN = r"^-?[1-9](\.[0-9]+)?e\+(0[0-9]|1[0-4])$"  # R writes 100000 as 1e+05


class IdCodes(NamedTuple):
    """`codes` has an array per table. Equal ids have equal codes, all below `code_count`."""

    codes: list[IntArray]
    code_count: int


def list_id_columns(names: Sequence[str], sources: Sequence[Source] | None = None) -> list[Column]:
    """Return the columns `names` or, if one of `sources` lacks one of them, none."""
    if not all(source.has_column(name) for source in sources or () for name in names):
        return []
    return [Column(name, "text") for name in names]


def has_id_columns(table: Table, columns: Sequence[Column]) -> bool:
    """Return whether there are id `columns`, and `table` has them."""
    return bool(columns) and all(column in table.columns for column in columns)


def normalize_ids(cells: ArrowArray) -> ArrowArray:
    """Normalize `cells` like labels, and also expand integers in scientific notation."""
    ids = normalize_labels(cells)
    if not arrow.contains_any(ids, "e+"):
        return ids
    rows = np.flatnonzero(arrow.match_regex(ids, _R_INTEGER_PATTERN))
    expanded = arrow.from_strings(f"{float(text):.15g}" for text in arrow.take(ids, rows).to_pylist())
    indices = np.arange(len(ids))
    indices[rows] = len(ids) + np.arange(len(rows))
    return arrow.take(arrow.concatenate_arrays([ids, expanded]), indices)


def mark_missing_ids(table: Table, columns: Sequence[Column]) -> BoolArray:
    """Return a mask of the rows in which every one of `columns` is blank."""
    is_missing: BoolArray = np.logical_and.reduce(
        [arrow.get_byte_lengths(arrow.trim_text(table.get_text(column))) == 0 for column in columns]
    )
    return is_missing


def encode_row_ids(tables: Sequence[Table], columns: Sequence[Column], thread_count: int) -> IdCodes:
    """Number the combinations of `columns` in all `tables` together."""
    encoded_columns = []
    for column in columns:
        ids = [_replace_blanks(normalize_ids(table.get_text(column))) for table in tables]
        if all(other.equals(ids[0]) for other in ids[1:]):
            codes, code_count = encode_ids(ids[:1], thread_count)
            encoded_columns.append((np.tile(codes, len(ids)), code_count))
        else:
            encoded_columns.append(encode_ids(ids, thread_count))
    codes, code_count = combine_codes(encoded_columns)
    return IdCodes(np.split(codes, np.cumsum([table.row_count for table in tables])[:-1]), code_count)


def find_id_clusters(table: Table, columns: Sequence[Column], thread_count: int) -> IntArray | None:
    """Return a sampling cluster per id, or None if no id is repeated. A row without an id is its own cluster."""
    [codes], code_count = encode_row_ids([table], columns, thread_count)
    missing_rows = np.flatnonzero(mark_missing_ids(table, columns))
    codes = codes.astype(np.int64)
    codes[missing_rows] = code_count + np.arange(len(missing_rows))
    clusters, distinct_codes = renumber_codes(codes, code_count + len(missing_rows))
    return clusters if len(distinct_codes) < table.row_count else None


def format_row_id(table: Table, columns: Sequence[Column], row: int) -> str:
    """Return the quoted id of one row."""
    return quote_value(", ".join(table.get_text(column)[row].as_py().strip() for column in columns))


def _replace_blanks(ids: ArrowArray) -> ArrowArray:
    """`encode_ids` requires non-empty cells. No trimmed id is a space."""
    is_blank = arrow.get_byte_lengths(ids) == 0
    return arrow.select_where(is_blank, arrow.from_strings([" "])[0], ids) if is_blank.any() else ids
