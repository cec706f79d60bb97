"""Texts of up to 8 bytes as 64-bit integers, which are faster to extract, concatenate and hash than strings.

A key has the inverted bytes of its text in its highest bytes. UTF-8 has no byte 255, so none of those is 0.
"""

import numpy as np
import pyarrow as pa

from evalcli._utils.arrays import Array, IntArray, compute_offsets
from evalcli.io import arrow, bits
from evalcli.io.arrow import ArrowArray

PACKED_TYPE = pa.opaque(pa.uint64(), "packed_text", "evalcli")
_KEY_BYTES = 8
_MIN_PACKED_COUNT = 2000
_CHUNK_SIZE = 32_768


def extract_packed_ranges(data: Array, starts: IntArray, ends: IntArray) -> ArrowArray:
    """Like `arrow.extract_ranges`, but return an array of `PACKED_TYPE` if there are many ranges and all are short."""
    keys = _pack_ranges(data, starts, ends) if len(starts) >= _MIN_PACKED_COUNT else None
    if keys is None:
        return arrow.extract_ranges(data, starts, ends)
    return pa.ExtensionArray.from_storage(PACKED_TYPE, arrow.from_numpy(keys))


def compute_keys(cells: ArrowArray) -> Array | None:
    """Return the key of each cell of a text array, or None if one is too long."""
    offsets, data = arrow.get_buffers(cells)
    keys = np.empty(len(cells), np.uint64)
    for start in range(0, len(cells), _CHUNK_SIZE):
        chunk_offsets = offsets[start : start + _CHUNK_SIZE + 1]
        chunk_keys = _pack_ranges(data, chunk_offsets[:-1], chunk_offsets[1:])
        if chunk_keys is None:
            return None
        keys[start : start + _CHUNK_SIZE] = chunk_keys
    return keys


def _pack_ranges(data: Array, starts: IntArray, ends: IntArray) -> Array | None:
    shifts = starts - ends
    word_count = len(data) // _KEY_BYTES
    if word_count < 2 or shifts.min() < -_KEY_BYTES:
        return None
    keys = bits.get_windows(data[: _KEY_BYTES * word_count].view("<u8"), starts << 3)
    # The last ranges may reach past the last whole word, so they are read from a padded copy.
    tail_offset = _KEY_BYTES * (word_count - 1)
    tail = np.frombuffer(data[tail_offset:].tobytes().ljust(2 * _KEY_BYTES), "<u8")
    first_tail_index = starts.searchsorted(tail_offset)
    keys[first_tail_index:] = bits.get_windows(tail, (starts[first_tail_index:] - tail_offset) << 3)
    shifts += _KEY_BYTES
    shifts <<= 3
    np.invert(keys, out=keys)
    keys <<= shifts.view(np.uint64)
    return keys


def is_packed(cells: ArrowArray) -> bool:
    """Return whether `cells` have `PACKED_TYPE`."""
    return bool(cells.type == PACKED_TYPE)


def unpack_texts(cells: ArrowArray) -> ArrowArray:
    """Return packed `cells` as a text array, and any other array as it is."""
    if not is_packed(cells):
        return cells
    data = arrow.to_numpy(cells.storage).astype("<u8", copy=False).view(np.uint8)
    is_text = data != 0
    return arrow.from_buffers(compute_offsets(np.bitwise_count(is_text.view(np.uint64))), ~data.compress(is_text))


def encode_packed_dictionary(cells: ArrowArray) -> tuple[IntArray, ArrowArray]:
    """Like `arrow.encode_dictionary`, for `cells` that may be packed. If they are, so is the dictionary."""
    if not is_packed(cells):
        return arrow.encode_dictionary(cells)
    codes, keys = arrow.encode_dictionary(cells.storage)
    return codes, pa.ExtensionArray.from_storage(PACKED_TYPE, keys)
