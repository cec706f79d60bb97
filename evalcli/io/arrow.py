"""Conversion between Arrow and numpy, and `pyarrow.compute` calls with numpy or Python operands.

`pa.array`, `pa.scalar`, `Array.to_numpy` and Python operands of `pyarrow.compute` import pandas, which would double
the time of a small run. These helpers do not. Text arrays always have the type `TEXT_TYPE`.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import Array, BoolArray, IntArray, compute_offsets

ArrowArray: TypeAlias = Any  # pyarrow has no type annotations
ArrowType: TypeAlias = Any

TEXT_TYPE = pa.large_string()
_INDEX_PAST_END = 1 << 40


def from_numpy(values: Array) -> ArrowArray:
    """Return the numeric or boolean `values` (n,) as an Arrow array."""
    if values.dtype == bool:
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(np.packbits(values, None, "little"))])
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(cells: ArrowArray, null: float = 0) -> Array:
    """Return the numeric or boolean `cells` as a read-only numpy array, with `null` in place of nulls."""
    if cells.type == pa.bool_():
        values: Array = _unpack_bitmap(cells, buffer_index=1)
    else:
        dtype = _get_numpy_dtype(cells.type)
        values = np.frombuffer(cells.buffers()[1] or b"", dtype, len(cells), cells.offset * dtype.itemsize)
    if not cells.null_count:
        return values
    return np.where(_unpack_bitmap(cells, buffer_index=0), values, values.dtype.type(null))


@cache
def _get_numpy_dtype(arrow_type: ArrowType) -> np.dtype[Any]:
    return np.dtype(str(arrow_type))


def _unpack_bitmap(cells: ArrowArray, buffer_index: int) -> BoolArray:
    bits = np.unpackbits(np.frombuffer(cells.buffers()[buffer_index] or b"", np.uint8), bitorder="little")
    return bits[cells.offset : cells.offset + len(cells)].view(bool)


def from_buffers(offsets: IntArray, data: Array | bytes, validity: Array | None = None) -> ArrowArray:
    """Return the text array with int64 `offsets` (n + 1,) into the UTF-8 `data`, and an optional `validity` bitmap."""
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT_TYPE, len(offsets) - 1, buffers)


def get_buffers(cells: ArrowArray) -> tuple[IntArray, Array]:
    """Return the offsets (n + 1,), starting at 0, and a uint8 view of the data of the text array `cells`."""
    if not len(cells):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(cells) + 1, cells.offset * 8)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, data


def copy_buffers(cells: ArrowArray) -> tuple[IntArray, bytes]:
    """Return the result of `get_buffers`, with the data as `bytes`."""
    offsets, data = get_buffers(cells)
    return offsets, data.tobytes()


def from_strings(texts: Iterable[str]) -> ArrowArray:
    """Return `texts` as a text array. Lone surrogates become escape sequences."""
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    return from_buffers(compute_offsets(np.fromiter(map(len, encoded), np.int64)), b"".join(encoded))


def extract_ranges(data: Array, starts: IntArray, ends: IntArray) -> ArrowArray:
    """Return the texts `data[starts[i]:ends[i]]`. The ranges must be ascending and must not overlap."""
    offsets = np.empty(2 * len(starts) + 1, dtype=np.int64)
    offsets[:-1:2] = starts
    offsets[1::2] = ends
    offsets[-1] = len(data)
    return take(from_buffers(offsets, data), np.arange(0, 2 * len(starts), 2))


def make_dictionary_array(dictionary: ArrowArray, codes: IntArray) -> ArrowArray:
    """Return the dictionary array with the values of `take(dictionary, codes)`."""
    return pa.DictionaryArray.from_arrays(from_numpy(codes), dictionary, safe=False)


def take(cells: ArrowArray, indices: IntArray) -> ArrowArray:
    """Return `cells` at `indices`, which must be in range."""
    return pc.take(cells, from_numpy(indices), boundscheck=False)


def concatenate_arrays(arrays: Sequence[ArrowArray]) -> ArrowArray:
    """Return the concatenation of `arrays`. A single array is not copied."""
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def select_where(mask: BoolArray, if_true: ArrowArray, if_false: ArrowArray) -> ArrowArray:
    """Return `if_true` where `mask` is true and `if_false` elsewhere. Either may be an Arrow scalar."""
    return pc.if_else(from_numpy(mask), if_true, if_false)


def get_byte_lengths(cells: ArrowArray) -> IntArray:
    """Return the length in bytes of each cell."""
    return to_numpy(pc.binary_length(cells))


def contains_any(cells: ArrowArray, *texts: str, chunk_bytes: int = 1 << 18) -> bool:
    """Return whether the concatenation of `cells` contains any of `texts`. Much faster than a test per cell."""
    data = get_buffers(cells)[1]
    patterns = [text.encode() for text in texts]
    overlap = max(map(len, patterns))
    chunks = (data[start : start + chunk_bytes + overlap].tobytes() for start in range(0, len(data), chunk_bytes))
    return any(pattern[:1] in chunk and pattern in chunk for chunk in chunks for pattern in patterns)


def trim_text(cells: ArrowArray, characters: str | None = None) -> ArrowArray:
    """Strip whitespace, or only the ASCII whitespace `characters`, from each cell. Does not copy trimmed input."""
    offsets, data = get_buffers(cells)
    signed = data.view(np.int8)  # non-ASCII bytes are negative
    if signed.min(initial=127) > ord(" "):
        return cells
    if all(signed.take(indices, mode="clip").min() > ord(" ") for indices in (offsets[:-1], offsets[1:] - 1)):
        return cells
    return pc.utf8_trim_whitespace(cells) if characters is None else pc.ascii_trim(cells, characters)


def match_regex(cells: ArrowArray, pattern: str) -> BoolArray:
    """Return a mask of the cells that contain a match of the RE2 `pattern`."""
    return to_numpy(pc.match_substring_regex(cells, pattern))


def starts_with(cells: ArrowArray, prefix: str) -> BoolArray:
    """Return a mask of the cells that start with `prefix`."""
    return to_numpy(pc.starts_with(cells, prefix))


def ends_with(cells: ArrowArray, suffix: str) -> BoolArray:
    """Return a mask of the cells that end with `suffix`."""
    return to_numpy(pc.ends_with(cells, suffix))


def split_text(cells: ArrowArray, separator: str) -> tuple[IntArray, ArrowArray]:
    """Split each cell at `separator`. Returns the offsets (n + 1,) and the items; an empty cell has one empty item."""
    lists = pc.split_pattern(cells, separator)
    return to_numpy(lists.offsets).astype(np.int64), lists.values


def find_indices(cells: ArrowArray, texts: Iterable[str]) -> IntArray:
    """Return the index of each cell in `texts`, or -1."""
    return to_numpy(pc.index_in(cells, from_strings(texts)), null=-1)


def is_in(cells: ArrowArray, texts: Iterable[str]) -> BoolArray:
    """Return a mask of the cells that are in `texts`."""
    return find_indices(cells, texts) >= 0


def encode_dictionary(cells: ArrowArray) -> tuple[IntArray, ArrowArray]:
    """Return a code for each cell, and the distinct cells, including null, in order of appearance."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return to_numpy(encoded.indices), encoded.dictionary


def append_suffix(cells: ArrowArray, suffix: str) -> ArrowArray:
    """Append `suffix` to each cell. Several times faster than `concatenate_texts`."""
    return pc.binary_replace_slice(cells, _INDEX_PAST_END, _INDEX_PAST_END, suffix)


def concatenate_texts(*operands: ArrowArray | str, separator: str = "") -> ArrowArray:
    """Join `operands` element-wise with `separator`. A `str` operand is broadcast."""
    arrays = (from_strings([operand])[0] if isinstance(operand, str) else operand for operand in (*operands, separator))
    return pc.binary_join_element_wise(*arrays)
