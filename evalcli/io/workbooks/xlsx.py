"""Formulas, hidden rows and distant cells of an .xlsx or .xlsm workbook, from the XML of the sheet."""

import io
import posixpath
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from xml.etree import ElementTree

from evalcli._utils.errors import InputError
from evalcli._utils.limits import MAX_SHEET_CELLS
from evalcli.io.workbooks.sheet import Cell, SheetDetails

_CELL_REFERENCE = re.compile(rb'(<(?:\w+:)?c\b[^>]*?\sr=")([A-Z]{1,3})(\d+)(?=")')
_FORMULA_CELL = re.compile(
    rb'<(?:\w+:)?c\b(?=[^>]*?\sr="(?P<column>[A-Z]{1,3})(?P<row>\d+)")(?P<attributes>[^>]*)>\s*'
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>(?P<formula>[^<]*)</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v\b[^>/]*>(?P<value>[^<]*))?"
)
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row\b(?=[^>]*\shidden="(?:1|true)")[^>]*?\sr="(\d+)"')
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_MAX_EMPTY_CELLS = 1_000_000


def inspect_sheet(path: str, name: str, sheet_name: str) -> SheetDetails:
    """Return the details of the sheet `sheet_name`. `name` is the file's name in messages."""
    with zipfile.ZipFile(path) as archive:
        workbook = archive.read("xl/workbook.xml")
        part_name = _find_sheet_part(archive, workbook, sheet_name)
        content = archive.read(part_name)
        details = SheetDetails()
        content = _remove_empty_area(content, name, details)
        if details.original_rows is not None:
            details.patched_file = io.BytesIO()
            with zipfile.ZipFile(details.patched_file, "w") as patched:
                for part in archive.namelist():
                    patched.writestr(part, content if part == part_name else archive.read(part))
            details.patched_file.seek(0)
    if b'hidden="' in content:
        details.hidden_rows = [int(row) - 1 for row in _HIDDEN_ROW.findall(content)]
    if details.original_rows is not None:
        hidden_rows = set(details.hidden_rows)
        details.hidden_rows = [row for row, original in enumerate(details.original_rows) if original in hidden_rows]
    if re.search(rb"f[ >]", content) and re.search(rb"<(?:\w+:)?f\b", content):
        formulas = list(_FORMULA_CELL.finditer(content))
        details.subtotal_cells = [
            _get_cell(cell) for cell in formulas if b"SUBTOTAL(" in (cell["formula"] or b"").upper()
        ]
        needs_calculation = bool(re.search(rb'fullCalcOnLoad="(?:1|true)"', workbook))
        details.uncalculated_cells = list(_iter_uncalculated_cells(formulas, needs_calculation))
    return details


def _find_sheet_part(archive: zipfile.ZipFile, workbook: bytes, sheet_name: str) -> str:
    sheets = {sheet.get("name"): sheet for sheet in ElementTree.fromstring(workbook).iterfind(".//{*}sheet")}
    [relation_id] = [value for key, value in sheets[sheet_name].attrib.items() if key.endswith("}id")]
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {relation.get("Id"): relation.attrib["Target"] for relation in relations}[relation_id]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _iter_uncalculated_cells(formulas: list[re.Match[bytes]], needs_calculation: bool) -> Iterator[Cell]:
    """Yield the formulas without a value, and those whose value 0 is a placeholder, as XlsxWriter stores it.

    A 0 is a placeholder if the workbook asks to be calculated on loading, and no formula of its column has another
    value.
    """
    calculated_columns = {cell["column"] for cell in formulas if cell["value"] not in (None, b"", b"0")}
    for cell in formulas:
        is_empty_string = b't="str"' in cell["attributes"] and not needs_calculation
        is_placeholder = cell["value"] == b"0" and needs_calculation and cell["column"] not in calculated_columns
        if is_placeholder or not (cell["value"] or is_empty_string):
            yield _get_cell(cell)


def _remove_empty_area(content: bytes, name: str, details: SheetDetails) -> bytes:
    """If a distant cell makes the sheet sparse, renumber its cells without the empty rows and columns.

    calamine allocates the whole rectangle. Sets `original_rows` and `merged_ranges` of `details`.
    """
    column_names, row_names, cell_count = set(), set(), 0
    for match in _CELL_REFERENCE.finditer(content):
        column_names.add(match[2])
        row_names.add(match[3])
        cell_count += 1
    columns = sorted(map(_parse_column_name, column_names))
    rows = sorted(int(row) - 1 for row in row_names)
    if not cell_count or (rows[-1] + 1) * (columns[-1] + 1) <= 2 * cell_count + _MAX_EMPTY_CELLS:
        return content
    if len(rows) * len(columns) > MAX_SHEET_CELLS:
        message = f"the sheet has {len(rows):,} rows by {len(columns):,} columns, more than {MAX_SHEET_CELLS:,} cells"
        raise InputError(name, message, "Save the table as CSV or Parquet.")
    details.original_rows = rows
    details.merged_ranges = []
    for column_name, top, bottom in _MERGED_RANGE.findall(content):
        if column_name in column_names and top in row_names:
            column = bisect_left(columns, _parse_column_name(column_name))
            last_row = bisect_right(rows, int(bottom) - 1) - 1
            details.merged_ranges.append(((bisect_left(rows, int(top) - 1), column), (last_row, column)))

    def renumber_cell(match: re.Match[bytes]) -> bytes:
        column_name = _format_column_name(bisect_left(columns, _parse_column_name(match[2])))
        return b"%s%s%d" % (match[1], column_name, bisect_left(rows, int(match[3]) - 1) + 1)

    return re.sub(rb"<(?:\w+:)?dimension\b[^>]*/>", b"", _CELL_REFERENCE.sub(renumber_cell, content))


def _get_cell(formula: re.Match[bytes]) -> Cell:
    return int(formula["row"]) - 1, _parse_column_name(formula["column"])


@lru_cache(maxsize=1024)
def _parse_column_name(letters: bytes) -> int:
    """Return 0 for A, 25 for Z and 26 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def _format_column_name(index: int) -> bytes:
    prefix = _format_column_name(index // 26 - 1) if index >= 26 else b""
    return prefix + bytes([ord("A") + index % 26])
