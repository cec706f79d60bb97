"""Columns with a vector of numbers in each cell: a list column, or text such as [0.7, 0.2, 0.1]."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import FloatArray, IntArray, compute_offsets
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import parse_number
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import ITEM_TERMINATOR
from evalcli.io.table import Column, Table

_DELIMITERS = f"[](){{}},;|\t\r\n\x1e{ITEM_TERMINATOR}".encode()
_TO_SPACES = bytes.maketrans(_DELIMITERS, b" " * len(_DELIMITERS))
_HINT = "Write a finite number for each element, like [0.7, 0.2, 0.1]."


def parse_vector_column(table: Table, column: Column) -> tuple[IntArray, FloatArray]:
    """Return the offsets (n + 1,) and the finite values of the vectors in `column`. An empty cell has no values."""
    cells = table.get_text(column)
    if cells.type == arrow.TEXT_TYPE:
        offsets, texts = _split_vectors(cells)
        values = _parse_numbers(texts)
    else:
        offsets = compute_offsets(arrow.to_numpy(pc.list_value_length(cells)))
        texts = pc.list_flatten(cells)
        values = arrow.to_numpy(pc.cast(texts, pa.float64()), null=np.nan)
    is_invalid = ~np.isfinite(values)
    if is_invalid.any():
        index = int(is_invalid.argmax())
        row = int(np.searchsorted(offsets, index, side="right")) - 1
        message = f"column {quote_value(column.name)} has the element {quote_value(str(texts[index].as_py()))}"
        raise table.make_error(row, message, _HINT)
    return offsets, values


def _split_vectors(cells: ArrowArray) -> tuple[IntArray, ArrowArray]:
    if arrow.contains_any(cells, "np.", "array(", "tensor("):
        cells = pc.replace_substring_regex(cells, r"np\.\w+\(|^\s*(?:array|tensor)\(|,\s*dtype=[\w.]+", "")
    cell_offsets, content = arrow.copy_buffers(cells)
    offsets, texts = arrow.split_text(arrow.from_buffers(cell_offsets, content.translate(_TO_SPACES)), " ")
    is_element = arrow.get_byte_lengths(texts) > 0
    return compute_offsets(is_element).take(offsets), arrow.take(texts, np.flatnonzero(is_element))


def _parse_numbers(texts: ArrowArray) -> FloatArray:
    """Return NaN for a text that is not a number."""
    try:
        return arrow.to_numpy(pc.cast(texts, pa.float64()))
    except pa.ArrowInvalid:
        return np.array([parse_number(text) for text in texts.to_pylist()], dtype=np.float64)
