"""Detection of quotes that are text, in a file that was written without quoting, and that join several rows."""

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import BoolArray, IntArray
from evalcli._utils.missing_values import POSSIBLY_MISSING_TEXTS
from evalcli.io import arrow, bits
from evalcli.io.csv.header import Layout
from evalcli.io.csv.quoting import Quoting
from evalcli.io.csv.tokenizer import TokenizedBlock
from evalcli.io.streams import LF, MalformedFileError

_NUMBER_PATTERN = r"^[^A-Za-z\d]{0,3}\d[\d.,' ]*(?:[eE][-+]?\d+)?[^A-Za-z\d]{0,3}$"


def check_stray_quotes(tokens: TokenizedBlock, layout: Layout, labels: tuple[str, ...]) -> None:
    """Raise MalformedFileError at a multi-line row whose lines are all complete rows with a valid target.

    A target is valid if it is among `labels` or the targets of the block, or is a number like the row's. Fewer than
    half of the lines may have a missing target instead.
    """
    quoting = tokens.block.quoting
    if not quoting or not layout.delimiter or not len(rows := _find_candidate_rows(tokens, quoting, layout)):
        return
    target_index = len(layout.columns) - 1 if layout.target_index is None else layout.target_index
    row_texts = arrow.extract_ranges(tokens.data, tokens.row_starts[rows], tokens.row_ends[rows])
    line_offsets, lines = arrow.split_text(row_texts, "\n")
    field_offsets, fields = arrow.split_text(lines, layout.delimiter)
    line_targets = arrow.trim_text(arrow.take(fields, np.minimum(field_offsets[:-1] + target_index, len(fields) - 1)))

    targets = arrow.trim_text(tokens.extract_column(target_index))
    known_targets = arrow.concatenate_arrays([targets, arrow.from_strings(labels)])
    is_numeric_row = np.repeat(arrow.match_regex(arrow.take(targets, rows), _NUMBER_PATTERN), np.diff(line_offsets))
    is_missing = arrow.is_in(line_targets, POSSIBLY_MISSING_TEXTS)
    is_valid = arrow.to_numpy(pc.is_in(line_targets, known_targets)) & ~is_missing
    is_valid |= is_numeric_row & arrow.match_regex(line_targets, _NUMBER_PATTERN)
    is_complete = (np.diff(field_offsets) == layout.width) & (is_valid | is_missing)
    is_filled = arrow.get_byte_lengths(arrow.trim_text(lines)) > 0

    def count_lines(mask: BoolArray) -> IntArray:
        return np.add.reduceat((mask & is_filled).astype(np.int64), line_offsets[:-1])

    line_counts = count_lines(is_filled)
    is_joined = (
        (line_counts > 1) & (count_lines(is_complete) == line_counts) & (2 * count_lines(is_valid) > line_counts)
    )
    if is_joined.any():
        index = is_joined.argmax()
        message = f"a quote opens here and joins {line_counts[index]:,} lines that are each a complete row"
        hint = "If quotes in this file are text, set csv.quote: none. If this is one field, set csv.quote: double."
        raise MalformedFileError(tokens.get_stream_offset(rows[index]), message, hint)


def _find_candidate_rows(tokens: TokenizedBlock, quoting: Quoting, layout: Layout) -> IntArray:
    """Return the rows with a quoted line feed and with enough quoted delimiters for a second row."""
    row_count = len(tokens.row_starts)
    is_candidate = np.ones(row_count, dtype=bool)
    for value, unquoted, min_count in (
        (LF, quoting.line_ends, 1),
        (layout.delimiter_byte, quoting.delimiters, layout.width - 1),
    ):
        bitmap = bits.mark_bytes(tokens.data, value)
        bitmap &= ~unquoted[: len(bitmap)]
        if not (row_count and bitmap.any()):
            return tokens.row_starts[:0]
        counts = bits.count_bits_before(bitmap, tokens.row_ends)
        is_candidate &= counts - bits.count_bits_before(bitmap, tokens.row_starts) >= min_count
    return np.flatnonzero(is_candidate)
