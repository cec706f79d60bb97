"""A sheet as a source. It is converted to delimited text, one line per row, so that the rules for CSV apply."""

import csv
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress
from xml.etree import ElementTree

import numpy as np
import pyarrow.compute as pc
import python_calamine as calamine

from evalcli._utils.arrays import IntArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value, suggest_choice
from evalcli.core.diagnostic import Diagnostic
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import format_object
from evalcli.io.csv.blocks import RawBlock
from evalcli.io.csv.source import CsvSource
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.source import ReadHints, Source, get_column_key
from evalcli.io.streams import LF, Stream
from evalcli.io.workbooks import ods, xlsx
from evalcli.io.workbooks.sheet import Cell, SheetDetails

# XML cannot contain these control characters.
_DELIMITER = "\x01"
_LINE_BREAK = "\x0b"
_READ_ERRORS = (calamine.CalamineError, OSError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError)


def open_workbook(path: str, name: str, dialect: CsvDialect, hints: ReadHints, options: ReadOptions) -> Source:
    """Return the source of the sheet that `dialect` selects."""
    try:
        sheet_name, rows, details = _read_sheet(path, name, dialect.sheet)
    except _READ_ERRORS as error:
        message = f"this is not a readable workbook ({error})"
        raise InputError(name, message, "Save it again, without a password.") from None
    _fill_merged_cells(rows, details.merged_ranges or [], hints)
    return SheetSource(name, sheet_name, rows, details, dialect, hints, options)


class SheetSource(CsvSource):
    """The `rows` of a sheet, as text. Line n of the stream is row n of the sheet."""

    def __init__(
        self,
        name: str,
        sheet_name: str,
        rows: list[list[str]],
        details: SheetDetails,
        dialect: CsvDialect,
        hints: ReadHints,
        options: ReadOptions,
    ) -> None:
        for row, column in details.uncalculated_cells:
            if row < len(rows) and column < len(rows[row]):
                rows[row][column] = ""
        is_used = [any(column) or not dialect.header for column in zip(*rows, strict=True)]
        line_indices = details.original_rows or range(len(rows))
        content = _format_rows((compress(row, is_used) for row in rows), line_indices)
        stream = Stream(name, content, line_noun=f"sheet {quote_value(sheet_name)}, line")
        super().__init__(stream, dialect._replace(delimiter=_DELIMITER, quote="double", escape=None), hints, options)
        self.delimiter = None  # it is not the user's, so it says nothing about the decimal separator
        # Cells cannot shift, so anything to the right of the last name is a remark.
        remark_columns = [""] * (sum(is_used) - len(self.columns))
        self.layout = self.layout._replace(columns=self.columns + remark_columns, width=sum(is_used))
        self._sheet_name = sheet_name
        self._other_sheet_names = details.other_sheet_names
        self._uncalculated_lines: dict[int, int] = {}  # the first of each column
        if details.hidden_rows or details.subtotal_cells or details.uncalculated_cells:
            self._apply_details(details, line_indices, is_used, content)

    @property
    def identity(self) -> None:
        return None

    def _apply_details(
        self, details: SheetDetails, line_indices: Sequence[int], is_used: list[bool], content: bytes
    ) -> None:
        line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == LF)
        data_lines = line_ends.searchsorted(self._list_row_offsets()).tolist()
        data_row_by_line = {line: data_row for data_row, line in enumerate(data_lines)}
        data_rows = {row: data_row_by_line[line] for row, line in enumerate(line_indices) if line in data_row_by_line}
        if hidden_count := sum(row in data_rows for row in details.hidden_rows):
            self.diagnostics.append(Diagnostic("hidden_rows", row_count=hidden_count))
        # In most rows of a column, SUBTOTAL numbers the visible rows.
        counts = Counter(column for _, column in details.subtotal_cells)
        summary_rows = {
            row for row, column in details.subtotal_cells if row in data_rows and 2 * counts[column] <= len(data_rows)
        }
        self.declared_summary_rows = sorted(data_rows[row] for row in summary_rows)
        header_line = int(line_ends.searchsorted(self.layout.header_offset))
        column_indices = list(accumulate(is_used, initial=0))
        for row, column in details.uncalculated_cells:
            line = line_indices[row] if details.original_rows else row
            if line >= header_line and row not in summary_rows and any(is_used[column : column + 1]):
                self._uncalculated_lines.setdefault(column_indices[column], line)

    def _list_row_offsets(self) -> IntArray:
        blocks = self._iter_raw_blocks(self.layout.data_offset, self.options.block_bytes)
        offsets = [block.offset + self._tokenize_block(block).row_starts for block in blocks]
        return np.concatenate([np.zeros(0, np.int64), *offsets])

    def find_column(self, name: str) -> int:
        if self._other_sheet_names and not self.has_column(name):
            hint = f"{suggest_choice(name, self.columns, 'columns')} To read another sheet, set sheet to one of: "
            location = f"{self.name}, sheet {quote_value(self._sheet_name)}"
            raise InputError(
                location, f"there is no column {quote_value(name)}", f"{hint}{format_list(self._other_sheet_names)}."
            )
        index = super().find_column(name)
        if index in self._uncalculated_lines:
            location = f"{self.name}, {self.stream.line_noun} {self._uncalculated_lines[index] + 1}"
            message = f"column {quote_value(name)} has a formula that was never calculated"
            raise InputError(location, message, "Open the workbook in a spreadsheet program, recalculate and save it.")
        return index

    def _extract_columns(
        self, block: RawBlock, column_indices: Sequence[int], is_packable: Sequence[bool] = ()
    ) -> list[ArrowArray]:
        return [
            pc.replace_substring(cells, _LINE_BREAK, "\n") if arrow.contains_any(cells, _LINE_BREAK) else cells
            for cells in super()._extract_columns(block, column_indices)
        ]


def _read_sheet(path: str, name: str, selector: str | None) -> tuple[str, list[list[str]], SheetDetails]:
    suffix = name.lower().rpartition(".")[2]
    ods_file = ods.patch_workbook(path) if suffix == "ods" else None
    with calamine.load_workbook(ods_file or path) as workbook:
        sheet_name = _select_sheet(workbook, selector, name)
        if ods_file:
            details = ods.inspect_sheet(ods_file, sheet_name)
        elif suffix in ("xlsx", "xlsm"):
            details = xlsx.inspect_sheet(path, name, sheet_name)
        else:
            details = SheetDetails()
        readable = calamine.load_workbook(details.patched_file) if details.patched_file else workbook
        sheet = readable.get_sheet_by_name(sheet_name, load_merged_cells=details.merged_ranges is None)
        rows = [[*map(_format_cell, row)] for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
        if details.merged_ranges is None:
            details.merged_ranges = sheet.merged_cell_ranges
        details.other_sheet_names = [other for other in workbook.sheet_names if other != sheet_name]
    return sheet_name, rows, details


def _select_sheet(workbook: calamine.CalamineWorkbook, selector: str | None, name: str) -> str:
    """Return the name of the sheet with the name or number `selector`, or of the first visible worksheet."""
    names = workbook.sheet_names
    if selector is None:
        visible = (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
        return next(
            (sheet.name for sheet in workbook.sheets_metadata if (sheet.visible, sheet.typ) == visible), names[0]
        )
    for sheet_name in names:
        if sheet_name.strip().casefold() == selector.casefold():
            return sheet_name
    if selector.isdecimal() and 1 <= int(selector) <= len(names):
        return names[int(selector) - 1]
    raise InputError(name, f"there is no sheet {quote_value(selector)}", suggest_choice(selector, names, "sheets"))


def _fill_merged_cells(rows: list[list[str]], ranges: Iterable[tuple[Cell, Cell]], hints: ReadHints) -> None:
    """Copy a value that is merged down into each of its rows, unless it is in the header."""
    header_keys = set(map(get_column_key, hints.column_names))
    for (top, column), (bottom, _) in ranges:
        if top < len(rows) and column < len(rows[top]) and header_keys.isdisjoint(map(get_column_key, rows[top])):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]


def _format_cell(cell: object) -> str:
    if isinstance(cell, str):
        return _LINE_BREAK.join(cell.splitlines())
    return format_object(getattr(cell, "value", cell))


def _format_rows(rows: Iterable[Iterable[str]], line_indices: Sequence[int]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=_DELIMITER, lineterminator="\n")
    line_count = 0
    for row, line_index in zip(rows, line_indices, strict=False):
        text.write("\n" * (line_index - line_count))
        writer.writerow(row)
        line_count = line_index + 1
    return text.getvalue().encode(errors="replace")
