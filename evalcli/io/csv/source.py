"""Delimited text files."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import zip_longest

from evalcli._utils.arrays import IntArray
from evalcli.io.arrow import ArrowArray
from evalcli.io.csv.blocks import RawBlock, iter_row_blocks
from evalcli.io.csv.header import HEAD_BYTES, read_layout
from evalcli.io.csv.records import unmask_escapes
from evalcli.io.csv.repeated_header import RepeatedHeaderCheck
from evalcli.io.csv.stray_quotes import check_stray_quotes
from evalcli.io.csv.tokenizer import TokenizedBlock, tokenize_block
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.packed_text import unpack_texts
from evalcli.io.source import Block, ReadHints, Source
from evalcli.io.streams import Stream

_SMALL_FILE_BYTES = 1 << 18
_TYPICAL_COMPRESSION_RATIO = 4
_COLUMNS_PER_BLOCK_SIZE = 200


class CsvSource(Source):
    """The rows of `stream`."""

    def __init__(self, stream: Stream, dialect: CsvDialect, hints: ReadHints, options: ReadOptions) -> None:
        super().__init__(stream.name, dialect, options)
        self.stream = stream
        self.layout = read_layout(stream, dialect, hints.column_names)
        self.columns = self.layout.columns
        self.delimiter = self.layout.delimiter
        self.has_header = dialect.header
        self._labels = hints.labels
        self._blank_is_row = hints.blank_is_row
        self._header_check = RepeatedHeaderCheck(self.layout, hints.labels)
        self._block_extents: dict[int, tuple[int, int]] = {}  # the byte and row counts of tokenized blocks, by offset

    @property
    def identity(self) -> Hashable:
        return self.version and (
            self.version,
            self.dialect,
            self.delimiter,
            self.layout.data_offset,
            self._labels,
            self._blank_is_row,
        )

    @property
    def is_small(self) -> bool:
        return self._estimate_size() < _SMALL_FILE_BYTES

    def estimate_row_count(self) -> int:
        byte_count, row_count = self._block_extents.get(self.layout.data_offset, (1, 0))
        return self._estimate_size() * row_count // byte_count

    def _estimate_size(self) -> int:
        return self.stream.stored_size * (_TYPICAL_COMPRESSION_RATIO if self.stream.compression else 1)

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        return self.iter_packed_blocks(column_indices, ())

    def iter_packed_blocks(self, column_indices: Sequence[int], is_packable: Sequence[bool]) -> Iterator[Block]:
        # Each column has a fixed cost per block, so blocks must not have fewer rows as the file gets wider.
        block_bytes = self.options.block_bytes * (1 + len(column_indices) // _COLUMNS_PER_BLOCK_SIZE)
        cached_tokens = self._get_cached_tokens()
        blocks = [cached_tokens.block] if cached_tokens else self._iter_raw_blocks(self.layout.data_offset, block_bytes)
        return (partial(self._extract_columns, block, column_indices, is_packable) for block in blocks)

    def iter_cell_blocks(self, column_indices: IntArray) -> Iterator[Callable[[], ArrowArray]]:
        """Like `iter_blocks`, but a block is one array: the raw cells of the ascending `column_indices`, row by row."""
        blocks = self._iter_raw_blocks(self.layout.data_offset, self.options.block_bytes)
        return (partial(self._extract_raw_cells, block, column_indices) for block in blocks)

    def iter_first_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        blocks = self._iter_raw_blocks(self.layout.data_offset, HEAD_BYTES)
        return (partial(self._extract_columns, block, column_indices) for block in blocks)

    def locate_row(self, row: int) -> str:
        if row < 0:
            return self.stream.locate_offset(self.layout.header_offset)
        row, blocks = self._seek_raw_blocks(row)
        for tokens in map(self._tokenize_block, blocks):
            if row < len(tokens.row_starts):
                return self.stream.locate_offset(tokens.get_stream_offset(row))
            row -= len(tokens.row_starts)
        return self.name

    def seek_row(self, row: int) -> tuple[int, Iterator[Block]]:
        row, blocks = self._seek_raw_blocks(row)
        return row, (partial(self._extract_columns, block, range(len(self.columns))) for block in blocks)

    def _seek_raw_blocks(self, row: int) -> tuple[int, Iterator[RawBlock]]:
        """Return the blocks from the one that is known to contain `row`, and the index of `row` in them."""
        offset = self.layout.data_offset
        while offset in self._block_extents:
            byte_count, row_count = self._block_extents[offset]
            if row < row_count:
                break
            offset += byte_count
            row -= row_count
        return row, self._iter_raw_blocks(offset, self.options.block_bytes)

    def _iter_raw_blocks(self, offset: int, block_bytes: int) -> Iterator[RawBlock]:
        return iter_row_blocks(
            self.stream,
            block_bytes,
            self.options.report_progress,
            offset=offset,
            delimiter=self.layout.delimiter_byte,
            dialect=self.dialect,
            trim_end=self._blank_is_row and self.layout.delimiter is None,
        )

    def _get_cached_tokens(self) -> TokenizedBlock | None:
        """Return the only block of the file, if another task of the batch has read any of its columns."""
        cache = self.options.cache
        tokens: TokenizedBlock | None = cache.get(("tokens", self.identity)) if cache else None
        return tokens

    def _tokenize_block(self, block: RawBlock, column_count: int | None = 0) -> TokenizedBlock:
        tokens = self._get_cached_tokens()
        if tokens is None or tokens.block is not block:
            with self.stream.locate_errors():
                tokens = tokenize_block(block, self.layout, self._blank_is_row, column_count)
            if block.is_last and block.offset == self.layout.data_offset and self.options.cache and self.identity:
                self.options.cache.put(("tokens", self.identity), tokens, tokens.nbytes)
        self._block_extents[block.offset] = block.size, len(tokens.row_starts)
        return tokens

    def _tokenize_data_rows(self, block: RawBlock, column_count: int | None) -> TokenizedBlock:
        tokens = self._tokenize_block(block, column_count)
        with self.stream.locate_errors():
            self._header_check.check_block(tokens)
            if self.dialect.quote is None:
                check_stray_quotes(tokens, self.layout, self._labels)
        return tokens

    def _extract_raw_cells(self, block: RawBlock, column_indices: IntArray) -> ArrowArray:
        return self._tokenize_data_rows(block, None).extract_raw_cells(column_indices)

    def _extract_columns(
        self, block: RawBlock, column_indices: Sequence[int], is_packable: Sequence[bool] = ()
    ) -> list[ArrowArray]:
        tokens = self._tokenize_data_rows(block, len(column_indices))
        requests = list(zip_longest(column_indices, is_packable, fillvalue=False))
        cells = {(index, pack): tokens.extract_column(index, pack=pack) for index, pack in sorted(set(requests))}
        columns = [cells[request] for request in requests]
        if self.dialect.escape == "backslash":
            return [unmask_escapes(unpack_texts(cells), self.layout.delimiter_byte) for cells in columns]
        return columns
