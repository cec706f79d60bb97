"""A .json file: an array of records, an object of columns, or JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_count, quote_value
from evalcli._utils.limits import MAX_ROW_BYTES
from evalcli.io.cells import convert_objects
from evalcli.io.json_lines import JsonLinesSource, parse_record
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.source import HIDDEN_INDEX, Block, EmptyFileError, Source, normalize_column_name
from evalcli.io.streams import NOT_UTF8_ERROR, Stream

_LAYOUT_HINT = 'Write an array of records, [{"y": 1}, {"y": 2}], or an object of arrays, {"y": [1, 2]}.'
_FIRST_READ_BYTES = 1 << 16

Columns = list[tuple[str, list[Any]]]


class JsonDocumentSource(Source):
    """Columns of Python values, and optionally the values of a pandas index."""

    def __init__(
        self, name: str, columns: Columns, index: list[Any] | None, dialect: CsvDialect, options: ReadOptions
    ) -> None:
        super().__init__(name, dialect, options)
        self.columns = [normalize_column_name(column) for column, _ in columns]
        self._values = [values for _, values in columns]
        if index is not None:
            self._values.append(index)
            self.index_column = HIDDEN_INDEX

    @property
    def identity(self) -> None:
        return None

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        yield partial(list, map(convert_objects, [self._values[index] for index in column_indices]))


def open_json(stream: Stream, dialect: CsvDialect, options: ReadOptions) -> Source:
    """Return the source of `stream`. It is JSON Lines if a complete object on its first line is followed by more."""
    content, size = b"", _FIRST_READ_BYTES
    with stream.open_reader(report_progress=options.report_progress) as reader:
        while chunk := reader.read(size):
            content += chunk
            size *= 2
            if len(content) <= 4 * MAX_ROW_BYTES:
                first_line, _, remainder = content.lstrip().partition(b"\n")
                if remainder.strip() and parse_record(first_line) is not None:
                    return JsonLinesSource(stream, dialect, options)
    columns, index = _extract_columns(stream.name, _parse_document(stream.name, content))
    if not columns:
        raise EmptyFileError(stream.name)
    first_name, first_values = columns[0]
    for name, values in [*columns, ("index", first_values if index is None else index)]:
        if len(values) != len(first_values):
            message = f"{quote_value(name)} has {format_count(len(values), 'value')}"
            hint = "Give each column one value per row."
            raise InputError(stream.name, f"{message}, but {quote_value(first_name)} has {len(first_values):,}", hint)
    return JsonDocumentSource(stream.name, columns, index, dialect, options)


def _parse_document(name: str, content: bytes) -> Any:
    try:
        text = content.decode("utf-8-sig")
        return json.loads(text) if text.strip() else []
    except UnicodeDecodeError:
        raise InputError(name, *NOT_UTF8_ERROR) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}", f"this is not valid JSON ({error.msg})", _LAYOUT_HINT
        ) from None
    except (RecursionError, ValueError):
        raise InputError(name, "this JSON is nested too deeply, or has too long a number", _LAYOUT_HINT) from None


def _extract_columns(name: str, document: Any) -> tuple[Columns, list[Any] | None]:
    """Return the columns of `document`, and its index if pandas wrote one."""
    match document:
        case list() as records if all(isinstance(record, dict) for record in records):
            keys = dict.fromkeys(key for record in records for key in record)
            return [(key, [record.get(key) for record in records]) for key in keys], None
        case {"schema": {"fields": _}, "data": list() as records}:  # pandas' orient="table"
            return _extract_columns(name, records)
        case {"columns": list() as keys, "data": list() as rows} if all(  # pandas' orient="split"
            isinstance(row, list) and len(row) == len(keys) for row in rows
        ):
            index = document["index"] if isinstance(document.get("index"), list) else None
            return [(str(key), [row[position] for row in rows]) for position, key in enumerate(keys)], index
        case dict() if all(isinstance(values, list) for values in document.values()):
            return list(document.items()), None
        case dict() if all(isinstance(values, dict) for values in document.values()):  # pandas' orient="columns"
            index = list(dict.fromkeys(key for values in document.values() for key in values))
            if document and all(map(str.isdecimal, document)) and not any(map(str.isdecimal, index)):  # orient="index"
                return _extract_columns(name, list(document.values()))[0], list(document)
            return [(key, list(map(values.get, index))) for key, values in document.items()], index
        case dict():  # JSON Lines with one line
            return _extract_columns(name, [document])
    raise InputError(name, "this JSON is not a table", _LAYOUT_HINT)
