"""Splitting of a block into fields. The field count of every row is checked, but only requested cells are copied."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import Array, BoolArray, IntArray, RowSelector
from evalcli._utils.formatting import format_count
from evalcli.io import arrow, bits
from evalcli.io.arrow import ArrowArray
from evalcli.io.csv.blocks import UNCLOSED_QUOTE_ERROR, RawBlock
from evalcli.io.csv.delimiters import DelimiterBitmap, DelimiterTable
from evalcli.io.csv.header import Layout
from evalcli.io.packed_text import extract_packed_ranges
from evalcli.io.streams import CR, LF, QUOTE, SPACE, MalformedFileError

_ALL_ROWS = slice(None)
_SAMPLE_BYTES = 2048
_MIN_BITMAP_ROWS = 2000
# The cost of a bitmap, as the number of bytes that a table covers in the same time.
_BITMAP_BYTES_PER_ROW = 16
_BITMAP_BYTES_PER_COLUMN = 8


class TokenizedBlock(NamedTuple):
    """The rows of `block`, whose bytes are `data`. `row_starts` (n,) and `row_ends` (n,) are offsets in it."""

    block: RawBlock
    data: Array
    row_starts: IntArray
    row_ends: IntArray
    width: int
    delimiters: DelimiterTable | DelimiterBitmap

    @property
    def nbytes(self) -> int:
        """An upper bound on the size of the block and all arrays."""
        return 2 * self.block.size + self.row_starts.nbytes * (self.width + 3)

    def get_stream_offset(self, row: int) -> int:
        """Return the offset of `row` in the stream."""
        return self.block.offset + int(self.row_starts[row])

    def extract_raw_cells(self, column_indices: IntArray) -> ArrowArray:
        """Return the cells of the ascending `column_indices` in row-major order, with any quotes."""
        assert isinstance(self.delimiters, DelimiterTable)
        starts = self.delimiters.field_ends.take(column_indices - 1, axis=1) + 1
        ends = self.delimiters.field_ends.take(column_indices, axis=1)
        if column_indices[0] == 0:
            starts[:, 0] = self.row_starts
        if self.block.has_cr and column_indices[-1] == self.width - 1:
            ends[:, -1] -= self.data.take(ends[:, -1] - 1) == CR
        return arrow.extract_ranges(self.data, starts.ravel(), ends.ravel())

    def extract_column(self, index: int, rows: RowSelector = _ALL_ROWS, pack: bool = False) -> ArrowArray:
        """Return the unquoted cells of column `index` in the ascending `rows`. With `pack`, they may be packed."""
        extract_ranges = extract_packed_ranges if pack else arrow.extract_ranges
        data, quoting = self.data, self.block.quoting
        is_last = index == self.width - 1
        starts = self.delimiters.find_offsets(index - 1, rows) + 1 if index else self.row_starts[rows]
        ends = self.row_ends[rows] if is_last else self.delimiters.find_offsets(index, rows)
        if self.block.has_cr and is_last:
            ends = ends - (data.take(ends - 1) == CR)
        if not quoting:
            return extract_ranges(data, starts, ends)
        first_bytes = data.take(starts)
        if ((first_bytes > QUOTE) | (starts == ends)).all():  # no cell starts with a quote, even after spaces
            return extract_ranges(data, starts, ends)
        is_quoted = (first_bytes == QUOTE) & (data.take(ends - 1) == QUOTE) & (ends - starts > 1)
        if not quoting.has_inner_quotes and np.array_equal(is_quoted, first_bytes == QUOTE):
            return extract_ranges(data, starts + is_quoted, ends - is_quoted)
        cells = arrow.extract_ranges(data, starts + is_quoted, ends - is_quoted)
        if not arrow.contains_any(cells, '"'):
            return cells
        cells = arrow.trim_text(arrow.extract_ranges(data, starts, ends), " \t\r")
        is_quoted = arrow.starts_with(cells, '"') & arrow.ends_with(cells, '"')
        unquoted = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
        return arrow.select_where(is_quoted, unquoted, cells)


def tokenize_block(
    block: RawBlock, layout: Layout, blank_is_row: bool = False, column_count: int | None = None
) -> TokenizedBlock:
    """Return the field boundaries of `block`, without blank rows unless `blank_is_row` and there is one column.

    `column_count` is the number of columns that `extract_column` will return, if only that will be called.
    Raises MalformedFileError for invalid UTF-8, an unclosed quote, or a row whose field count differs from `layout`.
    """
    block.check_utf8()
    data = np.frombuffer(block.content, np.uint8, block.size)
    if block.quoting and block.quoting.boundaries is not None:
        _check_closing_quotes(block, data, block.quoting.boundaries, layout.delimiter_byte)
    tokens = None
    if column_count is not None and _is_bitmap_faster(block, layout.width, column_count):
        tokens = _tokenize_with_bitmap(block, data, layout)
    tokens = tokens or _tokenize_with_table(block, data, layout, blank_is_row)
    for index in range(len(layout.columns), layout.width):
        is_filled = arrow.get_byte_lengths(arrow.trim_text(tokens.extract_column(index))) > 0
        if is_filled.any():
            row = is_filled.argmax()
            raise _make_count_error(
                block, tokens.row_starts[row], tokens.row_ends[row], index + 1, len(layout.columns), layout
            )
    return tokens


def _is_bitmap_faster(block: RawBlock, width: int, column_count: int) -> bool:
    """A table has a cost per byte, and a bitmap has one per row, requested column and numpy call."""
    row_bytes = _SAMPLE_BYTES / max(block.content.count(b"\n", 0, _SAMPLE_BYTES), 1)
    min_row_bytes = _BITMAP_BYTES_PER_ROW + _BITMAP_BYTES_PER_COLUMN * column_count + width
    return width > 1 and min_row_bytes <= row_bytes <= block.size / _MIN_BITMAP_ROWS


def _tokenize_with_bitmap(block: RawBlock, data: Array, layout: Layout) -> TokenizedBlock | None:
    """Return None unless every line has `layout.width` fields."""
    quoting = block.quoting
    row_ends = bits.find_set_bits(quoting.line_ends if quoting else bits.mark_bytes(data, LF))
    bitmap = quoting.delimiters if quoting else bits.mark_bytes(data, layout.delimiter_byte)
    step = layout.width - 1
    if not np.array_equal(bits.count_bits_before(bitmap, row_ends), np.arange(step, step * len(row_ends) + 1, step)):
        return None
    row_starts = _compute_row_starts(row_ends)
    if len(blank_rows := _find_blank_rows(data, row_starts, row_ends, layout)):
        row_starts, row_ends = np.delete(row_starts, blank_rows), np.delete(row_ends, blank_rows)
    return TokenizedBlock(block, data, row_starts, row_ends, layout.width, DelimiterBitmap(bitmap, row_starts))


def _tokenize_with_table(block: RawBlock, data: Array, layout: Layout, blank_is_row: bool) -> TokenizedBlock:
    field_ends, row_ends, field_counts = _find_field_ends(block, data, layout)
    row_starts = _compute_row_starts(row_ends)
    keeps_blank_rows = blank_is_row and layout.delimiter is None
    blank_rows = row_starts[:0] if keeps_blank_rows else _find_blank_rows(data, row_starts, row_ends, layout)
    if len(blank_rows) or field_counts is not None:
        keep_mask = np.ones(len(row_starts), dtype=bool)
        keep_mask[blank_rows] = False
        if field_counts is not None and (is_invalid := keep_mask & (field_counts != layout.width)).any():
            row = is_invalid.argmax()
            raise _make_count_error(block, row_starts[row], row_ends[row], int(field_counts[row]), layout.width, layout)
        field_ends = field_ends[np.repeat(keep_mask, layout.width if field_counts is None else field_counts)]
        row_starts, row_ends = row_starts[keep_mask], row_ends[keep_mask]
    table = DelimiterTable(field_ends.reshape(-1, layout.width))
    return TokenizedBlock(block, data, row_starts, row_ends, layout.width, table)


def _compute_row_starts(row_ends: IntArray) -> IntArray:
    row_starts = np.empty_like(row_ends)
    row_starts[0] = 0
    np.add(row_ends[:-1], 1, out=row_starts[1:])
    return row_starts


def _find_field_ends(block: RawBlock, data: Array, layout: Layout) -> tuple[IntArray, IntArray, IntArray | None]:
    """Return the ends of all fields, the ends of the rows, and each row's field count unless all are `layout.width`."""
    if block.quoting:
        is_row_end = bits.unpack_bitmap(block.quoting.line_ends, len(data))
        is_field_end = bits.unpack_bitmap(block.quoting.delimiters, len(data))
    else:
        is_row_end, is_field_end = data == LF, data == layout.delimiter_byte
    is_field_end |= is_row_end
    row_count = np.count_nonzero(is_row_end)
    del is_row_end  # its memory is in the CPU cache, and serves the next array
    field_ends = is_field_end.nonzero()[0]
    row_ends = field_ends[layout.width - 1 :: layout.width].copy()
    if len(field_ends) == layout.width * row_count and (data.take(row_ends) == LF).all():
        return field_ends, row_ends, None
    last_fields = np.flatnonzero(data.take(field_ends) == LF)
    return field_ends, field_ends[last_fields], np.diff(last_fields, prepend=-1)


@lru_cache
def _get_blank_byte_mask(delimiter: int) -> BoolArray:
    is_blank = np.arange(256) <= SPACE
    is_blank[[delimiter, QUOTE]] = True
    return is_blank


def _find_blank_rows(data: Array, row_starts: IntArray, row_ends: IntArray, layout: Layout) -> IntArray:
    """Return the rows that have only whitespace, delimiters and empty quotes. In one column, `""` is an empty cell."""
    is_blank_byte = _get_blank_byte_mask(layout.delimiter_byte)
    rows = np.flatnonzero(is_blank_byte.take(data.take(row_starts)))
    rows = rows[is_blank_byte.take(data.take(np.minimum(row_starts[rows] + 1, row_ends[rows])))]
    if not len(rows):
        return rows
    field = r'[\s\x1a]*(?:"\s*"\s*)?'
    pattern = rf"^{field}(?:\x{layout.delimiter_byte:02x}{field})*$" if layout.delimiter else r"^[\s\x1a]*$"
    return rows[arrow.match_regex(arrow.extract_ranges(data, row_starts[rows], row_ends[rows]), pattern)]


def _check_closing_quotes(block: RawBlock, data: Array, boundaries: IntArray, delimiter: int) -> None:
    """Raise if a quoted range spans lines and closes within a field: it was left open, and has absorbed rows."""
    boundaries = boundaries[: boundaries.searchsorted(block.size)]
    next_bytes = data.take(boundaries[1::2] + 1)
    openings = 2 * np.flatnonzero((next_bytes != delimiter) & (next_bytes != LF) & (next_bytes != CR))
    if not len(openings):
        return
    texts = arrow.extract_ranges(data, boundaries[openings], np.append(boundaries, block.size)[openings + 2])
    quoted_lines = r'^"+(?:[^"\n]|"")*\n(?:[^"]|"")*"'
    is_unclosed = arrow.match_regex(texts, rf'{quoted_lines}[^\S\r\n\x{delimiter:02x}]*[^"\s\x{delimiter:02x}]')
    if is_unclosed.any():
        raise block.make_error(boundaries[openings[is_unclosed.argmax()]], *UNCLOSED_QUOTE_ERROR)


def _make_count_error(
    block: RawBlock, start: int, end: int, field_count: int, expected_count: int, layout: Layout
) -> MalformedFileError:
    reference = "the header has" if layout.header and expected_count == len(layout.columns) else "other rows have"
    message = f"this row has {format_count(field_count, 'field')}, but {reference} {expected_count}"
    if block.content.find(b"\n", start, end) >= 0:
        hint = "A quoted field continues on the next line. If quotes are text, set csv.quote: none."
    elif field_count > expected_count:
        hint = f"A value that holds {layout.delimiter!r} must be in double quotes."
    else:
        hint = "Complete the row, or remove it if it is a title, a footer or cut off."
    return block.make_error(start, message, hint)
