"""Alignment of a prediction file with the test rows, by id or by position."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import IntArray, find_first_indices
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_count, format_list, quote_value
from evalcli.core.diagnostic import Diagnostic
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.reading import ReadRequest
from evalcli.io.source import Source
from evalcli.io.table import Column, Table
from evalcli.pipeline.loading import LoadedData
from evalcli.pipeline.row_ids import encode_row_ids, format_row_id, list_id_columns, mark_missing_ids, normalize_ids

_COLUMNS_PER_PASS = 16  # bounds the memory that comparing two wide files takes


def select_scored_rows(table: Table, test: Table) -> Table:
    """Return the rows of `table`, which has a row per row of the test files, that `test` retains."""
    return table if test.source_rows is None else table.take(test.source_rows)


def read_aligned_table(
    id_names: Sequence[str],
    data: LoadedData,
    sources: Sequence[Source],
    columns: list[Column],
    test: Table,
    is_positional: bool = False,
) -> Table:
    """Read `columns` from the prediction files `sources`, in the order of the rows of `test`.

    With `id_names`, the files are joined on these columns. Otherwise rows match by position, unless a column that
    both files have shows another order. `is_positional` matches by position without any such check.
    """
    id_columns = [] if is_positional else list_id_columns(id_names)
    [table] = data.reader.read([ReadRequest(sources, [*columns, *id_columns])])
    if id_columns:
        rows = _match_ids(table, test, id_columns, data.reader.options.parallel.thread_count)
        if table.row_count > test.source_row_count:
            data.diagnostics.append(Diagnostic("unused_ids", file=table.name, count=table.row_count - test.row_count))
        return table._replace(columns={column: table.columns[column] for column in columns}).take(rows)
    if test.summary_rows and table.row_count == test.source_row_count - len(test.summary_rows):
        if not is_positional:
            _check_row_order(data, sources, columns, test.summary_rows)
        return table.take(test.get_data_rows())
    if table.row_count != test.source_row_count:
        prediction_count = format_count(table.row_count, "prediction")
        message = f"it has {prediction_count} for the {format_count(test.source_row_count, 'row')} of {test.name}"
        hint = "Give one for each row, in the same order, or name an id column to join on."
        raise InputError(table.name, message, hint)
    if not is_positional:
        _check_row_order(data, sources, columns)
    return select_scored_rows(table, test)


def _check_row_order(
    data: LoadedData, sources: Sequence[Source], prediction_columns: Sequence[Column], skipped_rows: Sequence[int] = ()
) -> None:
    """Raise InputError if a column of both files has the same values in another order, or if their "id" differs.

    `skipped_rows` are the rows of the test files that the prediction files do not have.
    """
    prediction_names = {column.name.casefold() for column in prediction_columns}
    all_sources = [*sources, *data.scored_sources]
    columns = [
        Column(name, "text")
        for name in dict.fromkeys(["index", *sources[0].columns])
        if name and name.casefold() not in prediction_names and all(source.has_column(name) for source in all_sources)
    ]
    needs_index_check = (
        "index" not in prediction_names
        and all(source.has_column("index") for source in sources)
        and not any(source.has_column("index") for source in data.scored_sources)
    )
    for column, table, test in _iter_column_pairs(data, sources, columns):
        if skipped_rows:
            test = test.take(np.delete(np.arange(test.row_count), skipped_rows))
        values, test_values = _convert_to_comparable(table.get_text(column), test.get_text(column))
        if values.equals(test_values):
            # A matching column of distinct values proves the order, whatever the index is.
            needs_index_check = needs_index_check and len(values.unique()) < len(values)
            continue
        if len(values) != len(test_values):
            continue
        if column.name.casefold() == "id" or values.sort().equals(test_values.sort()):
            row = int(arrow.to_numpy(pc.not_equal(values, test_values)).argmax())
            actual, expected = format_row_id(table, [column], row), format_row_id(test, [column], row)
            message = f"column {quote_value(column.name)} has {actual}, but {test.locate_row(row)} has {expected}"
            target_names = {target.name.casefold() for target in data.decoder.columns}
            keys = [other.name for other in columns if other.name.casefold() not in target_names]
            example = f", such as id: [{format_list(keys, 3)}] (--id)" if keys else ""
            hint = (
                f"The rows are not in the order of the test file. Name the columns that identify a row{example}. "
                "If the order is right, give the model align: position."
            )
            raise table.make_error(row, message, hint)
    if needs_index_check:
        _check_index_order(data, sources)


def _check_index_order(data: LoadedData, sources: Sequence[Source]) -> None:
    """Raise InputError if the index of `sources` permutes 0..n-1, the implicit index of a test file without one."""
    column = Column("index", "text")
    try:
        [table] = data.reader.read([ReadRequest(sources, [column])])
        indices = arrow.to_numpy(pc.cast(normalize_ids(table.get_text(column)), pa.int64()))
    except (InputError, pa.ArrowInvalid):  # not a single column of integers
        return
    expected_indices = np.arange(table.row_count)
    is_displaced = indices != expected_indices
    if is_displaced.any() and np.array_equal(np.sort(indices), expected_indices):
        row = int(is_displaced.argmax())
        message = f'column "index" has {format_row_id(table, [column], row)}, but the test row has the index {row}'
        hint = (
            "The rows are not in the order of the test file. Sort the predictions by their index. "
            "If the order is right, give the model align: position."
        )
        raise table.make_error(row, message, hint)


def _iter_column_pairs(
    data: LoadedData, sources: Sequence[Source], columns: Sequence[Column], batch_size: int = _COLUMNS_PER_PASS
) -> Iterator[tuple[Column, Table, Table]]:
    """Yield each of `columns` that can be read as text, with its prediction table and its test table."""
    for start in range(0, len(columns), batch_size):
        batch = columns[start : start + batch_size]
        try:
            table, test = data.reader.read([ReadRequest(sources, batch), ReadRequest(data.scored_sources, batch)])
        except InputError:  # a column that the task does not use may be nested, or named twice
            yield from _iter_column_pairs(data, sources, batch, 1) if len(batch) > 1 else ()
        else:
            yield from ((column, table, test) for column in batch)


def _convert_to_comparable(first: ArrowArray, second: ArrowArray) -> tuple[ArrowArray, ArrowArray]:
    """Normalize two text columns. Decimal numbers are compared in single precision, since writers round them."""
    if first.equals(second):
        return first, second
    first, second = _normalize_booleans(normalize_ids(first)), _normalize_booleans(normalize_ids(second))
    if first.equals(second) or not arrow.contains_any(first, ".") or not arrow.contains_any(second, "."):
        return first, second
    try:
        return _round_numbers(first), _round_numbers(second)
    except pa.ArrowInvalid:
        return first, second


def _normalize_booleans(cells: ArrowArray) -> ArrowArray:
    """Replace false and true, in any case, by 0 and 1."""
    if not arrow.contains_any(cells, "e", "E"):
        return cells
    digits = arrow.find_indices(pc.ascii_lower(cells), ["false", "true"])
    is_boolean = digits >= 0
    if not is_boolean.any():
        return cells
    return arrow.select_where(is_boolean, arrow.take(arrow.from_strings(["0", "1"]), np.maximum(digits, 0)), cells)


def _round_numbers(cells: ArrowArray) -> ArrowArray:
    is_blank = arrow.get_byte_lengths(cells) == 0
    numbers = pc.cast(arrow.select_where(is_blank, arrow.from_strings(["nan"])[0], cells), pa.float64())
    with np.errstate(over="ignore"):
        return arrow.from_numpy(np.nan_to_num(arrow.to_numpy(numbers).astype(np.float32), nan=np.inf))


def _match_ids(table: Table, test: Table, columns: Sequence[Column], thread_count: int) -> IntArray:
    """Return, for each row of `test`, the row of `table` that has its id."""
    for side in table, test:
        is_missing = mark_missing_ids(side, columns)
        if is_missing.any():
            message = f"column {quote_value(columns[0].name)} has no id"
            raise side.make_error(side.find_first_row(is_missing), message, "Give each row one.")
    (codes, test_codes), code_count = encode_row_ids([table, test], columns, thread_count)
    if table.row_count == test.source_row_count and np.array_equal(codes[test.get_source_rows()], test_codes):
        return test.get_source_rows()  # the files are in one order, so repeated ids are not ambiguous
    first_rows = find_first_indices(codes, code_count)
    if np.count_nonzero(first_rows < table.row_count) < table.row_count:
        row = int(np.argmax(first_rows[codes] != np.arange(table.row_count)))
        earlier_location = table.locate_row(first_rows[codes[row]])
        message = f"the id {format_row_id(table, columns, row)} is repeated from {earlier_location}"
        raise table.make_error(row, message, "Give each prediction its own id. id may list several columns.")
    rows = first_rows.take(test_codes)
    is_unmatched = rows >= table.row_count
    if is_unmatched.any():
        row = test.find_first_row(is_unmatched)
        message = f"there is no prediction for the id {format_row_id(test, columns, row)} of {test.locate_row(row)}"
        hint = f"Give one for every test row; it lacks {np.count_nonzero(is_unmatched):,}."
        raise InputError(table.name, message, hint)
    return rows
