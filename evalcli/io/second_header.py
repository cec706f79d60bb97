"""Detection of names, questions or units among the rows, which would be read as one more class."""

from itertools import islice

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.missing_values import MISSING_NUMBER_TEXTS
from evalcli.io import arrow
from evalcli.io.numbers import filter_numeric_texts
from evalcli.io.source import Source, get_column_key
from evalcli.io.table import Column, Table

_SAMPLE_ROW_COUNT = 8
_MAX_EXTRA_HEADER_ROWS = 2


def check_row_of_names(source: Source, table: Table, column: Column) -> None:
    """Raise InputError if the first row whose label is the name of `column` has all the column names.

    This is for typed formats, into which concatenated files were converted. Text files are checked as they are split.
    """
    if source.has_header or len(source.named_columns) < 2 or filter_numeric_texts([column.name]):
        return
    codes, dictionary = table.get_labels(column)
    is_name = arrow.is_in(dictionary, [source.get_column_name(column.name)])
    if is_name.any() and (is_candidate := is_name.take(codes)).any():
        rows = np.flatnonzero(is_candidate) if table.source_rows is None else table.source_rows[is_candidate]
        row = int(rows.min())
        if set(map(get_column_key, source.named_columns)) <= set(map(get_column_key, source.get_row(row))):
            raise InputError(source.locate_row(row), "this row repeats the header", "Remove it.")


def check_second_header(source: Source, table: Table, column: Column) -> None:
    """Raise InputError if the first row has a unique label in `column` and different texts in two numeric columns."""
    if not source.has_header or table.source_row_count < _SAMPLE_ROW_COUNT:
        return
    codes, dictionary = table.get_labels(column)
    first_code = codes[0 if table.source_rows is None else table.source_rows.argmin()]
    missing_keys = {*MISSING_NUMBER_TEXTS, *map(str.casefold, column.na_values)}
    if table.count_rows(codes == first_code) > 1 or get_column_key(dictionary[first_code].as_py()) in missing_keys:
        return
    captions = {}
    for raw_cells in zip(*islice(source.iter_rows(0), _SAMPLE_ROW_COUNT), strict=True):
        cells = [cell.strip() for cell in raw_cells]
        values = [cell for cell in cells[_MAX_EXTRA_HEADER_ROWS:] if cell]
        is_numeric = values and len(filter_numeric_texts(values)) == len(values)
        if is_numeric and cells[0].casefold() not in MISSING_NUMBER_TEXTS:
            captions[cells[0].casefold()] = cells[0]
    if len(captions) > 1 and not filter_numeric_texts(list(captions.values())):
        example = quote_value(captions[min(captions)])
        message = f"this looks like a second header: it has text, such as {example}, in columns of numbers"
        hint = "Remove it, and any others like it. If it is data, move it down."
        raise InputError(source.locate_row(0), message, hint)
