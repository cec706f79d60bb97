"""JSON Lines: one object per line."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from evalcli._utils.limits import MAX_HEADER_LINES
from evalcli.io.arrow import TEXT_TYPE, ArrowArray, ArrowType
from evalcli.io.cells import from_objects
from evalcli.io.csv.blocks import RawBlock, iter_row_blocks
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.source import Block, EmptyFileError, Source, get_column_key, normalize_column_name
from evalcli.io.streams import MalformedFileError, Stream


class JsonLinesSource(Source):
    """The columns are the keys of the first lines, and any other key that a task asks for."""

    def __init__(self, stream: Stream, dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__(stream.name, dialect, options)
        self._stream = stream
        self.columns = []
        self._types: dict[str, ArrowType] = {}
        with stream.locate_errors():
            sample = list(islice(_parse_lines(self._iter_raw_blocks()), MAX_HEADER_LINES))
        if not sample:
            raise EmptyFileError(self.name)
        self._is_sample_complete = len(sample) < MAX_HEADER_LINES
        self._searched_names: set[str] = set()
        self._add_keys(sample)

    def _add_keys(self, records: list[dict[str, Any]]) -> None:
        values_by_key: dict[str, list[Any]] = {}
        for record in records:
            for key, value in record.items():
                values_by_key.setdefault(key, []).append(value)
        for key, values in values_by_key.items():
            self._types.setdefault(key, _infer_type(values))
        self.columns[:] = [normalize_column_name(key) for key in self._types]
        self.clear_column_lookup()

    def discover_column(self, name: str) -> None:
        if self._is_sample_complete or name in self._searched_names:
            return
        self._searched_names.add(name)
        spellings = {json.dumps(name, ensure_ascii=flag)[1:].encode(errors="replace").lower() for flag in (True, False)}
        # A search of the bytes spares parsing the blocks that cannot have the key.
        blocks = (
            block
            for block in self._iter_raw_blocks()
            if any(map(block.content.lower().__contains__, (b'"' + spelling for spelling in spellings)))
        )
        with self._stream.locate_errors():
            for record in _parse_lines(blocks):
                if get_column_key(name) in map(get_column_key, record):
                    self._add_keys([record])
                    return

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        all_keys = list(self._types)
        keys = [all_keys[index] for index in column_indices]
        return (partial(self._parse_block, block, keys) for block in self._iter_raw_blocks())

    def locate_row(self, row: int) -> str:
        offsets = (offset for block in self._iter_raw_blocks() for offset, _ in _iter_lines(block))
        return self._stream.locate_offset(next(islice(offsets, max(row, 0), None)))

    def _iter_raw_blocks(self) -> Iterator[RawBlock]:
        return iter_row_blocks(self._stream, self.options.block_bytes, self.options.report_progress)

    def _parse_block(self, block: RawBlock, keys: list[str]) -> list[ArrowArray]:
        with self._stream.locate_errors():
            block.check_utf8()
            try:
                schema = pa.schema({key: self._types[key] for key in keys})
                table = arrow_json.read_json(
                    pa.BufferReader(block.content[: block.size]),
                    arrow_json.ReadOptions(use_threads=False, block_size=block.size + 1),
                    arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
                )
            except (pa.ArrowInvalid, UnicodeError):  # mixed types, or a syntax error whose line Arrow does not give
                records = list(_parse_lines([block]))
                return [from_objects(record.get(key) for record in records) for key in keys]
        return [table[key].combine_chunks() for key in keys]


def _iter_lines(block: RawBlock) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the content of each line that is not blank."""
    offset = block.offset
    for line in io.BytesIO(block.content[: block.size]):
        if line.strip():
            yield offset, line
        offset += len(line)


def parse_record(line: bytes) -> dict[str, Any] | None:
    """Return the JSON object on `line`, or None if it has anything else."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _parse_lines(blocks: Iterable[RawBlock]) -> Iterator[dict[str, Any]]:
    for block in blocks:
        block.check_utf8()
        for offset, line in _iter_lines(block):
            record = parse_record(line)
            if record is None:
                hint = 'Write one on each line: {"y": 1}. A single JSON document needs the suffix .json.'
                raise MalformedFileError(offset, "this line is not a whole JSON object", hint)
            yield record


def _infer_type(values: list[Any]) -> ArrowType:
    """Return the likely type of a key with the sampled `values`. A block that contradicts it is parsed in Python."""
    types = {type(value) for value in values}
    if list in types:
        items = [item for value in values if isinstance(value, list) for item in value]
        return pa.list_(_infer_type([item for item in items if not isinstance(item, list)]))
    arrow_types = {str: TEXT_TYPE, float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
    return next((arrow_type for python_type, arrow_type in arrow_types.items() if python_type in types), TEXT_TYPE)
