"""Detection of the line ends and delimiters that are outside quoted fields."""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, IntArray
from evalcli.io import bits
from evalcli.io.streams import CR, LF, QUOTE, SPACE


class Quoting(NamedTuple):
    """The quote structure of a block.

    Attributes
    ----------
    line_ends, delimiters
        Bitmaps of those that are outside quotes.
    boundaries
        The result of `find_quote_boundaries` if a quote is irregular, that is, neither at an end of its field nor
        doubled. Otherwise None.
    has_inner_quotes
        Whether a quote may be part of a value.
    is_unclosed
        Whether the block ends inside quotes.
    """

    line_ends: Array
    delimiters: Array
    boundaries: IntArray | None
    has_inner_quotes: bool
    is_unclosed: bool


def find_quoting(data: Array, delimiter: int, has_cr: bool) -> Quoting:
    """Return the quote structure of the bytes `data`, which start at the start of a row."""
    quotes, line_ends, delimiters = (bits.mark_bytes(data, value) for value in (QUOTE, LF, delimiter))
    # If all quotes are regular, each one toggles the state, and their positions are not needed.
    inside = bits.compute_prefix_xor(quotes)
    opening = quotes & inside
    after_closing = bits.shift_forward(quotes ^ opening)
    structural = quotes | line_ends | delimiters
    valid_after_closing = structural | bits.mark_bytes(data, CR) if has_cr else structural
    boundaries = None
    if (opening & ~bits.shift_forward(structural, first_bit=1)).max() or (after_closing & ~valid_after_closing).max():
        boundaries = find_quote_boundaries(data, delimiter)
        is_boundary = np.zeros(len(data), np.uint8)
        is_boundary[boundaries] = 1
        inside = bits.compute_prefix_xor(bits.mark_bytes(is_boundary, 1))
    has_inner_quotes = boundaries is not None or bool((after_closing & quotes).max())
    outside = ~inside
    return Quoting(line_ends & outside, delimiters & outside, boundaries, has_inner_quotes, bool(inside[-1]))


def find_quote_boundaries(data: Array, delimiter: int) -> IntArray:
    """Return the offsets at which quoted ranges open and close, alternately.

    A run of an even number of quotes has no effect. An odd run at the start of a field opens or closes a range.
    Anywhere else it closes a range or, outside one, is literal, as in `5" nail`.
    """
    quotes = np.flatnonzero(data == QUOTE)
    is_run_start = np.diff(quotes, prepend=-2) > 1
    if not is_run_start.all():
        run_starts = np.flatnonzero(is_run_start)
        quotes = quotes[run_starts[np.diff(run_starts, append=len(quotes)) & 1 == 1]]

    def is_field_separator(offsets: IntArray) -> BoolArray:
        values = data.take(offsets)
        is_separator: BoolArray = (values == delimiter) | (values == LF) | (offsets < 0)
        return is_separator

    if is_field_separator(quotes[::2] - 1).all():
        return quotes
    previous = quotes - 1
    padded = np.flatnonzero((data.take(previous) == SPACE) & (previous >= 0))
    if delimiter != SPACE and len(padded):
        word_ends = np.append(-1, np.flatnonzero((data[1:] == SPACE) & (data[:-1] != SPACE)))
        previous[padded] = word_ends[np.searchsorted(word_ends, previous[padded]) - 1]
    is_toggle = is_field_separator(previous)
    toggle_counts = np.cumsum(is_toggle)
    is_inside = (toggle_counts - np.maximum.accumulate(np.where(is_toggle, 0, toggle_counts))) & 1
    return quotes.compress(np.diff(is_inside, prepend=0) != 0)
