"""Error cells, formulas, merged cells and hidden rows of an ODS workbook."""

import io
import re
import zipfile
from xml.etree import ElementTree

from evalcli.io.workbooks.sheet import SheetDetails

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ERROR_CELL = re.compile(
    rb'<table:table-cell\b([^>]*\btable:formula="[^"]*"[^>]*)>(?=\s*<text:p>(?:#[A-Z/0]+[!?]?|Err:\d+)</text:p>)'
)
_MANY_EMPTY_ROWS = re.compile(rb'(number-rows-repeated=")\d{4,}("[^>]*(?:/>|>(?:\s*<[^>]*/>)*\s*</table:table-row>))')
_MANY_EMPTY_CELLS = re.compile(rb'(<table:table-cell\b(?![^>]*office:)[^>]*columns-repeated=")\d{3,}("[^>]*/>)')
_HAS_DETAILS = re.compile(rb'number-rows-spanned="(?!1")|table:formula=|table:visibility=')


def patch_workbook(path: str) -> io.BytesIO:
    """Return a copy of the workbook with errors as text and with long empty ranges shortened.

    An error is stored as an empty string or 0, and only its displayed text names it. calamine allocates every cell up
    to the last that has a value.
    """

    def convert_to_string_cell(cell: re.Match[bytes]) -> bytes:
        return b'<table:table-cell office:value-type="string"%s>' % re.sub(rb'office:[\w-]+="[^"]*"', b"", cell[1])

    copy = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as patched:
        for name in "mimetype", "META-INF/manifest.xml", "content.xml":
            content = _ERROR_CELL.sub(convert_to_string_cell, original.read(name))
            patched.writestr(
                name, _MANY_EMPTY_CELLS.sub(rb"\g<1>100\2", _MANY_EMPTY_ROWS.sub(rb"\g<1>1000\2", content))
            )
    copy.seek(0)
    return copy


def inspect_sheet(file: io.BytesIO, sheet_name: str) -> SheetDetails:
    """Return the details of a sheet of the result of `patch_workbook`."""
    with zipfile.ZipFile(file) as archive:
        content = archive.read("content.xml")
    details = SheetDetails()
    details.merged_ranges = []
    if not _HAS_DETAILS.search(content):
        return details
    tables = {table.get(f"{_TABLE}name"): table for table in ElementTree.fromstring(content).iter(f"{_TABLE}table")}
    row_index = 0
    for row in tables[sheet_name].iter(f"{_TABLE}table-row"):
        column_index = 0
        for cell in row:
            position = row_index, column_index
            height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
            if height > 1:
                details.merged_ranges.append((position, (row_index + height - 1, column_index)))
            formula = cell.get(f"{_TABLE}formula", "")
            if formula and not len(cell) and not any(key.startswith(_OFFICE) for key in cell.attrib):
                details.uncalculated_cells.append(position)
            if "SUBTOTAL(" in formula.upper():
                details.subtotal_cells.append(position)
            column_index += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        repeat_count = int(row.get(f"{_TABLE}number-rows-repeated", 1))
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            details.hidden_rows += range(row_index, row_index + repeat_count)
        row_index += repeat_count
    return details
