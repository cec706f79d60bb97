"""Text files without a header or quotes, whose fields are separated by runs of whitespace, as in TREC's formats."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import IntArray, compute_offsets
from evalcli._utils.formatting import format_count
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.csv.blocks import RawBlock, iter_row_blocks
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.source import Block, EmptyFileError, Source
from evalcli.io.streams import LF, MalformedFileError, Stream


class WhitespaceSource(Source):
    """Every line that is not blank has one field for each of `columns`."""

    def __init__(self, stream: Stream, columns: Sequence[str], dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__(stream.name, dialect._replace(decimal="."), options)
        self.stream, self.columns = stream, list(columns)
        with stream.locate_errors():
            if not any(re.search(rb"\S", block.content) for block in self._iter_raw_blocks()):
                raise EmptyFileError(self.name)

    @property
    def identity(self) -> Hashable:
        return self.version and (self.version, self.dialect, *self.columns)

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        return (partial(self._parse_block, block, column_indices) for block in self._iter_raw_blocks())

    def locate_row(self, row: int) -> str:
        offsets = (offset for block in self._iter_raw_blocks() for offset in _split_lines(block)[0].tolist())
        return self.stream.locate_offset(next(islice(offsets, max(row, 0), None)))

    def _iter_raw_blocks(self) -> Iterator[RawBlock]:
        return iter_row_blocks(self.stream, self.options.block_bytes, self.options.report_progress)

    def _parse_block(self, block: RawBlock, column_indices: Sequence[int]) -> list[ArrowArray]:
        with self.stream.locate_errors():
            block.check_utf8()
            line_offsets, lines = _split_lines(block)
            fields = pc.ascii_split_whitespace(lines)
            field_counts = arrow.to_numpy(pc.list_value_length(fields))
            is_invalid = field_counts != len(self.columns)
            if is_invalid.any():
                line = is_invalid.argmax()
                message = f"this line has {format_count(int(field_counts[line]), 'field')}, not {len(self.columns)}"
                hint = f"Separate these fields with spaces or tabs: {' '.join(self.columns)}."
                raise MalformedFileError(int(line_offsets[line]), message, hint)
        line_starts = compute_offsets(field_counts)[:-1]
        return [arrow.take(fields.values, line_starts + index) for index in column_indices]


def _split_lines(block: RawBlock) -> tuple[IntArray, ArrowArray]:
    """Return the stream offset and the trimmed text of each line of `block` that is not blank."""
    data = np.frombuffer(block.content, np.uint8, block.size)
    offsets = np.concatenate([[0], np.flatnonzero(data == LF) + 1, [block.size]])
    lines = pc.utf8_trim(arrow.from_buffers(offsets, data), " \t\r\n\v\f\ufeff")
    rows = np.flatnonzero(arrow.get_byte_lengths(lines))
    return block.offset + offsets[rows], arrow.take(lines, rows)
