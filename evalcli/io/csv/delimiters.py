"""The offsets of the delimiters in the rows of a block: all of them as a table, or a few found in a bitmap."""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, IntArray, RowSelector
from evalcli.io import bits


class DelimiterTable(NamedTuple):
    """The end of every field, shape (n, width)."""

    field_ends: IntArray

    def find_offsets(self, index: int, rows: RowSelector) -> IntArray:
        """Return the offset of the delimiter after field `index` in each of `rows`."""
        return self.field_ends[rows, index]


class _Cursor(NamedTuple):
    """In each row, `windows` has the 64 bits from `offsets` on. The lowest set bit is the end of `field`."""

    offsets: IntArray
    windows: Array
    field: int
    bit_count: int  # the minimum over the rows

    def skip_bits(self, count: int) -> "_Cursor":
        windows = self.windows
        for _ in range(count):
            windows = windows & (windows - 1)
        return _Cursor(self.offsets, windows, self.field + count, self.bit_count - count)

    def get_first_offsets(self) -> IntArray:
        return self.offsets + bits.count_trailing_zeros(self.windows)


class DelimiterBitmap:
    """Finds delimiters on demand, in all rows at once. Every row must have those that are requested."""

    def __init__(self, bitmap: Array, row_starts: IntArray) -> None:
        self._bitmap = bitmap
        self._row_starts = row_starts
        self._last_cursor: _Cursor | None = None  # of all rows

    def find_offsets(self, index: int, rows: RowSelector) -> IntArray:
        """Like `DelimiterTable.find_offsets`. A call for all rows continues from the last, unless `index` is lower."""
        has_all_rows = isinstance(rows, slice) and rows == slice(None)
        cursor = self._last_cursor if has_all_rows else None
        if cursor is None or cursor.field > index:
            cursor = self._make_cursor(self._row_starts[rows], 0)
        while cursor.field + cursor.bit_count <= index:
            cursor = self._advance_cursor(cursor)
        cursor = cursor.skip_bits(index - cursor.field)
        if has_all_rows:
            self._last_cursor = cursor
        return cursor.get_first_offsets()

    def _make_cursor(self, offsets: IntArray, field: int) -> _Cursor:
        windows = bits.get_windows(self._bitmap, offsets)
        return _Cursor(offsets, windows, field, int(np.bitwise_count(windows).min(initial=bits.WORD_BITS)))

    def _advance_cursor(self, cursor: _Cursor) -> _Cursor:
        """Move past the delimiters that all windows have or, if some have none, move those to their next delimiter."""
        if cursor.bit_count:
            last = cursor.skip_bits(cursor.bit_count - 1)
            return self._make_cursor(last.get_first_offsets() + 1, last.field + 1)
        offsets = cursor.get_first_offsets()
        rows = np.flatnonzero(cursor.windows == 0)
        nonzero_words = np.flatnonzero(self._bitmap != 0)
        next_words = nonzero_words.take(nonzero_words.searchsorted(offsets[rows] // bits.WORD_BITS))
        offsets[rows] = next_words * bits.WORD_BITS
        return self._make_cursor(offsets, cursor.field)
