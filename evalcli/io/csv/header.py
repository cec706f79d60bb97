"""Detection of the header and the delimiter of a text file."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.limits import MAX_HEADER_LINES, MAX_ROW_BYTES
from evalcli._utils.missing_values import MISSING_NUMBER_TEXTS
from evalcli.io.csv.records import Record, iter_records
from evalcli.io.options import CsvDialect
from evalcli.io.source import EmptyFileError, get_column_key, normalize_column_name
from evalcli.io.streams import LF, NOT_UTF8_ERROR, MalformedFileError, Stream

HEAD_BYTES = 8192
_DELIMITERS = "\t;|,"
_SAMPLE_ROW_COUNT = 20
_EXCEL_DECLARATION = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*\r*\n', re.IGNORECASE)
_ARFF_DECLARATION = re.compile(rb"(?:%.*\n|[ \t\r]*\n)*+[ \t]*@relation\s", re.IGNORECASE)
_SPACE_SEPARATED_NAMES = re.compile(rb'"[^"\n]*"(?: "[^"\n]*")+\r?\n')  # the default of R's write.table
_NUMERIC_CELL = re.compile(r"\s*[-+(]?[$€£]?\d[\d.,]*(?:[eE][-+]?\d+)?[%)]?\s*")


class Layout(NamedTuple):
    """The structure of a delimited file.

    Attributes
    ----------
    delimiter
        None in a one-column file.
    header
        The names as written, or empty if the file has no header.
    width
        The number of fields per row, including empty ones after the last of `columns`.
    target_index
        The first column that has one of the expected names, or None.
    """

    delimiter: str | None
    columns: list[str]
    header: list[str]
    width: int
    header_offset: int
    data_offset: int
    target_index: int | None

    @property
    def delimiter_byte(self) -> int:
        """The byte that ends a field other than the last."""
        return ord(self.delimiter) if self.delimiter else LF


def read_layout(stream: Stream, dialect: CsvDialect, names: Sequence[str]) -> Layout:
    """Return the layout of `stream`, whose header should have one of `names`. Reads as few bytes as possible."""
    size = HEAD_BYTES
    while True:
        head, is_complete = stream.read_head(size)
        with stream.locate_errors():
            layout = _HeaderFinder(head, dialect, names).find_layout()
        if layout:
            is_found = layout.target_index is not None or not (names and dialect.header)
            has_sample = head.count(b"\n", layout.data_offset) > (_SAMPLE_ROW_COUNT if is_found else MAX_HEADER_LINES)
            if has_sample or is_complete or size > MAX_ROW_BYTES:
                return layout
        if is_complete and dialect.skip and head.strip():
            raise InputError(stream.name, "csv.skip leaves no line to read")
        if is_complete:
            raise EmptyFileError(stream.name)
        if size > MAX_ROW_BYTES:
            raise InputError(stream.name, f"no row ends within the first {MAX_ROW_BYTES:,} bytes", "Is this a table?")
        size = min(16 * size, MAX_ROW_BYTES + 1)


class _HeaderFinder:
    """Finds the layout in `head`, the first complete lines of a file."""

    def __init__(self, head: bytes, dialect: CsvDialect, names: Sequence[str]) -> None:
        if b"\0" in head[:4]:  # UTF-16 or UTF-32 without a BOM
            raise MalformedFileError(0, *NOT_UTF8_ERROR)
        self._head = head
        self._dialect = dialect
        self._names = names
        self._keys = set(map(get_column_key, names))
        self._start = 3 if head.startswith(b"\xef\xbb\xbf") else 0
        self._start += sum(map(len, islice(io.BytesIO(head[self._start :]), dialect.skip)))
        if arff := _ARFF_DECLARATION.match(head, self._start):
            hint = "Convert it to CSV, or set csv.header: false and csv.skip to the line number of @data."
            raise MalformedFileError(arff.end() - 1, "this is an ARFF file, which evalcli does not read", hint)
        self._delimiters = "".join(delimiter for delimiter in _DELIMITERS if delimiter.encode() in head)
        if declaration := _EXCEL_DECLARATION.match(head, self._start):
            self._start, self._delimiters = declaration.end(), declaration[1].decode()
        elif _SPACE_SEPARATED_NAMES.match(head, self._start):
            self._delimiters = " "
        self._delimiters = dialect.delimiter or self._delimiters

    def find_layout(self) -> Layout | None:
        """Return the layout, or None if the head has no record."""
        searches_names = self._dialect.header and bool(self._keys)
        first = (searches_names and self._find_header()) or self._find_first_record(skips_titles=searches_names)
        if not first:
            return None
        if not self._dialect.header:
            numbers = [str(index + 1) for index in range(len(first.fields))]
            target_index = self._find_expected_name(numbers)
            return Layout(first.delimiter, numbers, [], len(numbers), first.start, first.start, target_index)
        header = self._add_row_name_column(first)
        records = self._sample_records(header)
        data_offset = records.pop(0).end if records and _is_separator_line(records[0].fields) else header.end
        rows = [record.fields for record in records]
        column_count = max(_count_filled_width(row[: len(header.fields)]) for row in (header.fields, *rows[:1]))
        columns = [normalize_column_name(field) for field in header.fields[:column_count]]
        widths = Counter(len(row) for row in rows if len(row) >= column_count >= _count_filled_width(row))
        width = max(widths, key=lambda width: (widths[width], width == len(header.fields)), default=column_count)
        target_index = self._find_expected_name(columns)
        return Layout(header.delimiter, columns, header.fields, width, header.start, data_offset, target_index)

    def _iter_records(self, start: int, delimiter: str | None) -> Iterator[Record]:
        return iter_records(self._head, start, delimiter, self._dialect)

    def _sample_records(self, header: Record) -> list[Record]:
        return list(islice(self._iter_records(header.end, header.delimiter), _SAMPLE_ROW_COUNT))

    def _find_expected_name(self, fields: list[str]) -> int | None:
        return next((index for index, field in enumerate(fields) if get_column_key(field) in self._keys), None)

    def _find_header(self) -> Record | None:
        """Return the first record with an expected name, unless a later one shows it to be a title or metadata."""
        readings = [self._iter_records(self._start, delimiter) for delimiter in (None, *self._delimiters)]
        candidates = (
            record
            for record in merge(*readings, key=lambda record: record.start)
            if (record.delimiter is None or len(record.fields) > 1)
            and self._find_expected_name(record.fields) is not None
        )
        header = next(candidates, None)
        if header is None or self._is_above_numbers(header):
            return header
        for candidate in islice(candidates, _SAMPLE_ROW_COUNT):
            if candidate.start >= header.end and self._is_better_header(candidate, header):
                header = candidate
                if self._is_above_numbers(header):
                    break
        return header

    def _is_above_numbers(self, header: Record) -> bool:
        """Return whether the two rows below `header` fit it and have a numeric column, which makes it certain."""
        rows = [record.fields for record in islice(self._iter_records(header.end, header.delimiter), 2)]
        return len(rows) == 2 and _matches_rows(header.fields, rows) and any(_mark_numeric_columns(rows))

    def _is_better_header(self, later: Record, earlier: Record) -> bool:
        """Return whether `later` fits the rows below it, and cannot be a data row below `earlier`."""
        if earlier.delimiter != later.delimiter and self._is_data_row(later, earlier):
            return False
        rows = [record.fields for record in self._sample_records(later)]
        later_keys, earlier_keys = ({*map(get_column_key, record.fields)} - {""} for record in (later, earlier))
        is_label = any(self._find_expected_name(row) is not None for row in rows)
        if not rows or is_label or not _matches_rows(later.fields, rows):
            return False
        if later_keys == earlier_keys:  # a repeated header, unless a title is directly above the only column's name
            is_adjacent = next(self._iter_records(earlier.end, later.delimiter), None) == later
            is_exact = [record.fields[0].strip() in self._names for record in (earlier, later)]
            return is_adjacent and len(later_keys) == 1 < len(min(later_keys)) and is_exact == [False, True]
        numeric_columns = zip(later.fields, _mark_numeric_columns(rows), strict=False)
        if any(is_numeric and _is_text(field) for field, is_numeric in numeric_columns):
            return True
        if len(earlier_keys) > 1 and any(map(_NUMERIC_CELL.fullmatch, later.fields)):
            return False
        gap = self._head[earlier.end : later.start]
        is_below_blank_line = bool(gap) and not gap.strip(f" \r\n{later.delimiter or ''}".encode())
        return is_below_blank_line or earlier.delimiter != later.delimiter or not _matches_rows(earlier.fields, rows)

    def _is_data_row(self, later: Record, earlier: Record) -> bool:
        """Return whether the delimiter of `later` only separates items within the cells of the table of `earlier`."""
        if earlier.delimiter:
            return all(len(record.fields) == len(earlier.fields) for record in self._sample_records(earlier))
        first_row = next(self._iter_records(earlier.end, later.delimiter))
        return first_row.start < later.start and earlier.fields[0].strip() in self._names and len(first_row.fields) > 1

    def _find_first_record(self, skips_titles: bool) -> Record | None:
        """Return the first record, split at the first delimiter in it.

        With `skips_titles`, return the first that has the usual field count, whose names an error can suggest.
        """
        best_record, best_count = next(self._iter_records(self._start, None), None), 0
        for delimiter in self._delimiters:
            records = list(islice(self._iter_records(self._start, delimiter), _SAMPLE_ROW_COUNT if skips_titles else 1))
            widths = [len(record.fields) for record in records]
            for width, count in Counter(widths).most_common(1):
                if width > 1 and count > best_count:
                    best_record, best_count = records[widths.index(width)], count
        return best_record

    def _add_row_name_column(self, header: Record) -> Record:
        """Prepend an empty name if each row starts with a quoted row name that has no header, as R writes it."""
        if not self._head.startswith(b'"', header.start):
            return header
        for delimiter in header.delimiter or self._dialect.delimiter or self._delimiters + " ":
            records = self._sample_records(header._replace(delimiter=delimiter))
            if (
                all(len(record.fields) == len(header.fields) + 1 for record in records)
                and all(self._head.startswith(b'"', record.start) for record in records)
                and len({record.fields[0] for record in records}) == len(records)
                and any(record.fields[-1].strip() for record in records)
            ):
                return header._replace(delimiter=delimiter, fields=["", *header.fields])
        return header


def _count_filled_width(fields: list[str]) -> int:
    """Return the number of `fields` up to the last that is not blank."""
    return next((index + 1 for index in reversed(range(len(fields))) if fields[index].strip()), 0)


def _matches_rows(names: list[str], rows: list[list[str]]) -> bool:
    """Return whether most `rows` have a field for each of `names`, and a name for each value but the first."""
    named_indices = {0, *(index for index, name in enumerate(names) if name.strip())}
    min_width = max(named_indices) + 1
    match_count = sum(
        len(row) >= min_width and all(index in named_indices for index, cell in enumerate(row) if cell.strip())
        for row in rows
    )
    return 2 * match_count > len(rows)


def _is_text(cell: str) -> bool:
    return not _NUMERIC_CELL.fullmatch(cell) and cell.strip().lower() not in MISSING_NUMBER_TEXTS


def _mark_numeric_columns(rows: list[list[str]]) -> Iterator[bool]:
    for cells in zip(*rows, strict=False):
        yield any(map(_NUMERIC_CELL.fullmatch, cells)) and not any(map(_is_text, cells))


def _is_separator_line(fields: list[str]) -> bool:
    """Return whether `fields` are dashes below the names, as in Markdown and SQL consoles."""
    texts = [field for field in map(str.strip, fields) if field]
    return len(texts) > 1 and all(re.fullmatch(":?-+:?", text) for text in texts) and max(map(len, texts)) > 2
