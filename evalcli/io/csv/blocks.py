"""Splitting of a text stream into blocks of complete rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalcli._utils.limits import MAX_ROW_BYTES
from evalcli.io import bits
from evalcli.io.csv.quoting import Quoting, find_quote_boundaries, find_quoting
from evalcli.io.csv.records import mask_escapes
from evalcli.io.options import CsvDialect, ProgressCallback
from evalcli.io.streams import NOT_UTF8_ERROR, MalformedFileError, Stream, normalize_line_ends

UNCLOSED_QUOTE_ERROR = (
    "a quote opens here and is never closed",
    'Close it, or write a quote within a quoted field as "". If quotes are text, set csv.quote: none.',
)
_ESCAPE_SEQUENCE = re.compile(rb'\\[",;|\t\n]')
_DEFAULT_DIALECT = CsvDialect()


class RawBlock(NamedTuple):
    """The first `size` bytes of `content` are complete rows, from `offset` in the stream on.

    `quoting` is None if the block has no quote. `is_last` is true if no text follows.
    """

    offset: int
    content: bytes
    size: int
    quoting: Quoting | None
    has_cr: bool
    is_last: bool = False

    def make_error(self, offset: int, message: str, hint: str) -> MalformedFileError:
        """Return a syntax error at `offset` in this block. If that line has a backslash escape, the hint says so."""
        if _ESCAPE_SEQUENCE.search(self.content, offset, self.content.find(b"\n", offset) + 1):
            hint = "If a backslash escapes quotes or delimiters in this file, set csv.escape: backslash."
        return MalformedFileError(self.offset + int(offset), message, hint)

    def check_utf8(self) -> None:
        """Raise MalformedFileError unless the rows are valid UTF-8."""
        try:
            if np.frombuffer(self.content, np.uint8).max() > 127:  # unlike bytes.isascii, this releases the GIL
                str(memoryview(self.content)[: self.size], "utf-8")
        except UnicodeDecodeError as error:
            raise MalformedFileError(self.offset + error.start, *NOT_UTF8_ERROR) from None


def iter_row_blocks(
    stream: Stream,
    block_bytes: int,
    report_progress: ProgressCallback | None = None,
    *,
    offset: int = 0,
    delimiter: int | None = None,
    dialect: CsvDialect = _DEFAULT_DIALECT,
    trim_end: bool = False,
    max_row_bytes: int = MAX_ROW_BYTES,
) -> Iterator[RawBlock]:
    """Yield the rows of `stream` in blocks of about `block_bytes`.

    Parameters
    ----------
    offset
        The start of the first row.
    delimiter
        The byte that separates fields. If it is None, quotes are literal and each line is a row.
    dialect
        Its `quote` and `escape` apply.
    trim_end
        Whether to omit blank lines at the end of the stream.
    """
    block_count = round(stream.stored_size / block_bytes)
    if block_count:  # avoids a small last block, which would have the fixed cost of a full one
        block_bytes = stream.stored_size // block_count + 1
    remainder, is_last = b"", False
    with stream.locate_errors(), stream.open_reader(offset, report_progress) as reader:
        while not is_last:
            read_size = max(block_bytes, len(remainder))
            content = reader.read(read_size, remainder)
            is_last = len(content) < len(remainder) + read_size
            if is_last and content and not content.endswith(b"\n"):
                content += b"\n"
            if delimiter is not None and dialect.escape == "backslash":
                content = mask_escapes(content, delimiter)
            block = _make_block(offset, content, None if dialect.quote == "none" else delimiter, trim_end)
            if block.size:
                yield block._replace(is_last=is_last and not block.content[block.size :].strip())
            offset += block.size
            remainder = block.content[block.size :]
            is_too_long = len(remainder) > max_row_bytes
            if delimiter is not None and block.quoting and block.quoting.is_unclosed and (is_too_long or is_last):
                opening_offset = find_quote_boundaries(np.frombuffer(block.content, np.uint8), delimiter)[-1]
                raise block.make_error(opening_offset, *UNCLOSED_QUOTE_ERROR)
            if is_too_long:
                raise MalformedFileError(offset, f"this row is longer than {max_row_bytes:,} bytes", "Is this a table?")


def _make_block(offset: int, content: bytes, delimiter: int | None, trim_end: bool) -> RawBlock:
    has_cr = b"\r" in content
    if has_cr:
        content = normalize_line_ends(content)
    size = content.rfind(b"\n") + 1
    if trim_end and size:
        text_size = len(content[:size].rstrip())
        size = content.index(b"\n", text_size) + 1 if text_size else 0
    quoting = None
    if delimiter is not None and b'"' in content:
        quoting = find_quoting(np.frombuffer(content, np.uint8), delimiter, has_cr)
        size = bits.get_bit_length(quoting.line_ends, size)
    return RawBlock(offset, content, size, quoting, has_cr)
