"""Reading of one source into a table, with its blocks parsed in threads."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcli._utils.arrays import FloatArray, GrowingArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.parallel import map_in_threads
from evalcli._utils.text import format_number
from evalcli.core.diagnostic import Diagnostic
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import DictionaryColumn, convert_to_text, convert_to_vectors, is_list_type
from evalcli.io.number_matrix import read_number_matrix
from evalcli.io.numbers import MISSING_TARGET_HINT, NumberFormatError, NumberParser
from evalcli.io.packed_text import unpack_texts
from evalcli.io.second_header import check_row_of_names, check_second_header
from evalcli.io.source import Block, CellParseError, Source
from evalcli.io.summary_rows.detection import find_summary_rows, has_summary_candidates
from evalcli.io.table import Column, ColumnValues, Table

MIXED_SEPARATORS_HINT = "Write every number the same way; csv.decimal names the mark."

_CHUNKS_PER_MERGE = 8
_MIN_RELEASED_BYTES = 100 << 20  # less freed memory is cheaper to keep than to fault in again
_LABEL_EXAMPLE_COUNT = 2000
_MAX_WEIGHT = 1e100
_MAX_NOTED_ROWS = 3


class Job(NamedTuple):
    """The `columns` to read from `source`. Those in `comma_columns` have a decimal comma."""

    source: Source
    columns: tuple[Column, ...]
    collapse: bool = False
    comma_columns: frozenset[Column] = frozenset()


class Scan(NamedTuple):
    """The result of a job: the table, the parser of each numeric column, and notes that lack the file's name."""

    table: Table
    parsers: dict[Column, NumberParser]
    diagnostics: tuple[Diagnostic, ...] = ()


class TooManyLabelsError(InputError):
    """A column exceeds its `max_label_count`. `examples` is a sample of its labels."""

    examples: Sequence[str] = ()


class _BlockError(Exception):
    """The first invalid cell of each column of a block that has one."""

    def __init__(self, errors: dict[Column, CellParseError]) -> None:
        self.errors = errors


def scan(job: Job) -> Scan:
    """Run `job`, or return its cached result. Jobs and results are picklable."""
    source = job.source
    cache = source.options.cache if source.identity else None
    key = source.identity, *job[1:]
    result: Scan | None = cache.get(key) if cache else None
    if result is None:
        result = _check_target_rows(job, _scan_columns(job))
        if cache:
            cache.put(key, result, result.table.nbytes)
    return result._replace(table=result.table._replace(sources=((0, source),)))


def _scan_columns(job: Job) -> Scan:
    matrix_columns = read_number_matrix(job.source, job.columns)
    if not matrix_columns:
        return _scan_with_either_decimal(job)
    other_columns = tuple(column for column in job.columns if column not in matrix_columns)
    if other_columns:
        result = _scan_with_either_decimal(job._replace(columns=other_columns))
    else:
        row_count = len(next(iter(matrix_columns.values())))
        result = Scan(Table({}, row_count, row_count), {})
    return result._replace(table=result.table._replace(columns=result.table.columns | matrix_columns))


def _check_target_rows(job: Job, result: Scan) -> Scan:
    """Reject a second header, and apply the `summary_rows` policy, if `job` reads a target."""
    source, table = job.source, result.table
    targets = [column for column in job.columns if column.is_target]
    if not targets or table.source_row_count < 2:
        return result
    for column in targets:
        if column.kind == "label":
            check_second_header(source, table, column)
            check_row_of_names(source, table, column)
    if source.dialect.summary_rows == "keep" or not has_summary_candidates(source, table):
        return result
    if table.multiplicities is not None:
        table = _scan_with_either_decimal(job._replace(collapse=False)).table
    summary_rows = find_summary_rows(source, table)
    if not summary_rows:
        return result
    if source.dialect.summary_rows == "error":
        hint = "Set summary_rows: drop to leave such rows out or, if it is data, summary_rows: keep."
        raise InputError(source.locate_row(summary_rows[0].row), summary_rows[0].message, hint)
    rows = sorted(summary.row for summary in summary_rows)
    table = table.take(np.delete(np.arange(table.row_count), rows))._replace(summary_rows=tuple(rows))
    locations = [source.locate_row(row).removeprefix(f"{source.name}, ") for row in rows[:_MAX_NOTED_ROWS]]
    note = Diagnostic("summary_rows", row_count=len(rows), locations=locations)
    return Scan(table, result.parsers, (*result.diagnostics, note))


def _scan_with_either_decimal(job: Job) -> Scan:
    """Scan with a decimal point, and again with a decimal comma for each column in which that fails."""
    source = job.source
    point_errors: dict[Column, NumberFormatError] = {}
    while True:
        try:
            return _scan_blocks(job._replace(comma_columns=job.comma_columns.union(point_errors)))
        except _BlockError as block_error:
            errors = block_error.errors
        for column, error in errors.items():
            if isinstance(error, NumberFormatError) and not source.dialect.decimal and column not in job.comma_columns:
                if column not in point_errors:
                    point_errors[column] = error
                    continue
                error = _combine_format_errors(source, point_errors[column], error)
            hint = error.hint or (MISSING_TARGET_HINT if column.is_target else "Correct it.")
            raise InputError(source.locate_row(error.row), f"column {quote_value(column.name)} {error.message}", hint)


def _combine_format_errors(source: Source, *errors: NumberFormatError) -> CellParseError:
    """Return the error for a column that fails with both decimal separators, at the later of the two rows."""
    earlier, later = sorted(errors, key=lambda error: error.row)
    if earlier.row == later.row or not any(_can_parse(source, decimal, later.text) for decimal in ".,"):
        return later
    message = f"has {quote_value(later.text)} here, but {quote_value(earlier.text)} above"
    return CellParseError(later.row, f"{message}: no one decimal mark fits both", MIXED_SEPARATORS_HINT)


def _can_parse(source: Source, decimal: str, text: str) -> bool:
    try:
        NumberParser(source, decimal, (), {}).parse_cells(arrow.from_strings([text]))
    except CellParseError:
        return False
    return True


def _scan_blocks(job: Job) -> Scan:
    source = job.source
    parsers = {}
    for column in job.columns:
        if column.kind in ("number", "weight"):
            decimal = source.dialect.decimal or ("," if column in job.comma_columns else ".")
            parsers[column] = NumberParser(source, decimal, column.na_values, dict(column.relabel))

    null_list_counts: list[tuple[str, int]] = []

    def parse_block(block: Block) -> Table:
        arrays = block()
        columns, errors = {}, {}
        for column, cells in zip(job.columns, arrays, strict=True):
            if cells.null_count and is_list_type(cells.type):
                null_list_counts.append((column.name, cells.null_count))
            try:
                columns[column] = _parse_column(column, cells, parsers.get(column))
            except CellParseError as error:
                errors[column] = error
        if errors:
            raise _BlockError(errors)
        table = Table(columns, len(arrays[0]), len(arrays[0]))
        return table.collapse_rows() if job.collapse and 2 * table.count_combinations() < table.row_count else table

    column_indices = [source.find_column(column.name) for column in job.columns]
    blocks = source.iter_packed_blocks(column_indices, [column.kind == "label" for column in job.columns])
    first_block = next(blocks, lambda: [arrow.from_strings([])] * len(job.columns))
    parts = map_in_threads(parse_block, chain([first_block], blocks), source.options.parallel.thread_count)
    table = _unpack_dictionaries(_merge_parts(job, parts))
    if table.nbytes > _MIN_RELEASED_BYTES:
        pa.default_memory_pool().release_unused()  # numpy cannot use the memory that Arrow has freed
    notes = (
        Diagnostic("null_lists", column=name, row_count=sum(count for key, count in null_list_counts if key == name))
        for name in sorted(dict(null_list_counts))
    )
    return Scan(table, parsers, tuple(notes))


def _parse_column(column: Column, cells: ArrowArray, parser: NumberParser | None) -> ColumnValues:
    if column.kind == "vector":
        return convert_to_vectors(cells)
    if parser is None:
        return DictionaryColumn.from_cells(cells) if column.kind == "label" else convert_to_text(cells)
    values = parser.parse_cells(cells)
    if column.kind == "weight":
        _check_weights(values)
    return values


def _check_weights(weights: FloatArray) -> None:
    is_invalid = (weights < 0) | (weights > _MAX_WEIGHT)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        hint = "A weight cannot be negative." if weights[row] < 0 else "Scale the weights down."
        raise CellParseError(row, f"has the weight {format_number(weights[row])}", hint)


def _merge_parts(job: Job, parts: Iterator[Table]) -> Table:
    """Concatenate `parts`. Dictionaries are merged on the way, so that the text of every row is never in memory."""
    chunk_size = job.source.options.parallel.chunk_size
    label_columns = [column for column in job.columns if column.kind == "label"]
    number_columns = [column for column in job.columns if column.kind in ("number", "weight") and not job.collapse]
    numbers = {column: GrowingArray() for column in number_columns}
    merged: list[Table] = []
    pending: list[Table] = []
    pending_row_count = pending_label_count = 0
    try:
        for part in parts:
            expected_row_count = job.source.estimate_row_count()
            for column, values in numbers.items():
                values.append(part.get_numbers(column), expected_row_count)
                del part.columns[column]  # the next block reuses its memory
            pending.append(part)
            pending_row_count += part.row_count
            pending_label_count += max((len(part.get_labels(column).dictionary) for column in label_columns), default=0)
            if job.collapse and pending_row_count > chunk_size + 2 * sum(table.row_count for table in merged):
                merged = [_concatenate_parts(job, merged + pending).collapse_rows()]
            elif not job.collapse and pending_label_count > _CHUNKS_PER_MERGE * chunk_size:
                merged.append(_concatenate_parts(job, pending))
            else:
                continue
            pending, pending_row_count, pending_label_count = [], 0, 0
    except _BlockError as block_error:
        row_offset = sum(part.source_row_count for part in merged + pending)
        for error in block_error.errors.values():
            error.row += row_offset
        raise
    table = _concatenate_parts(job, merged + pending)
    columns = table.columns | {column: values.get_values() for column, values in numbers.items()}
    table = table._replace(columns={column: columns[column] for column in job.columns})
    # If rows stayed partly collapsed, the rounding of sums would depend on the block boundaries.
    return table.collapse_rows() if table.multiplicities is not None and len(merged + pending) > 1 else table


def _unpack_dictionaries(table: Table) -> Table:
    label_columns = {
        column: values._replace(dictionary=unpack_texts(values.dictionary))
        for column, values in table.columns.items()
        if isinstance(values, DictionaryColumn)
    }
    return table._replace(columns=table.columns | label_columns)


def _concatenate_parts(job: Job, parts: Sequence[Table]) -> Table:
    table = Table.concatenate(parts)
    for column in job.columns:
        if not column.max_label_count or len(table.get_labels(column).dictionary) <= column.max_label_count:
            continue
        labels = unpack_texts(table.get_labels(column).drop_unused().dictionary)
        if len(labels) > column.max_label_count:
            message = f"column {quote_value(column.name)} has more than {column.max_label_count:,} different labels"
            error = TooManyLabelsError(
                job.source.name, message, "If they are quantities, set target_space: continuous."
            )
            step = 1 + len(labels) // _LABEL_EXAMPLE_COUNT
            error.examples = arrow.take(labels, np.arange(0, len(labels), step)).to_pylist()
            raise error
    return table
