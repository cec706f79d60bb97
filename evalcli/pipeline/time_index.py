"""The time, series and cutoff columns to the row arrays TIME_STEP, SERIES and ORIGIN, with their validation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalcli._utils.arrays import Array, IntArray, find_first_indices
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.config.time_series import TimeConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.series_history import NOT_FOUND, ORIGIN, SERIES, TIME_STEP, SeriesHistory, get_series_and_steps
from evalcli.io import arrow
from evalcli.io.cells import DictionaryColumn
from evalcli.io.table import Column, Table, combine_codes
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.groups import encode_label_column
from evalcli.pipeline.timestamps import TIME_KINDS, TimeKind, parse_times

_MIN_REGULAR_FRACTION = 0.9  # trading days, with 0.8, and months are irregular
_SERIES_HINT = "If the file has several series, name the columns that identify them with series."


def list_time_columns(config: TimeConfig, is_scored: bool) -> list[Column]:
    """Return the columns to read from the scored files or, unless `is_scored`, from separate train files."""
    names = (config.time, *config.series, config.cutoff if is_scored else None)
    return [Column(name, "label") for name in names if name]


def add_time_arrays(
    config: TimeConfig, rows_by_key: Mapping[str, DecodedRows], ignore_case: bool | None
) -> dict[str, DecodedRows]:
    """Return the rows of each spec key with their time steps and series. The last key has the scored rows.

    The timestamps of dropped rows count as steps, so that a missing value does not shift the season.
    """
    assert config.time is not None
    parts = list(rows_by_key.values())
    tables = [rows.table for rows in parts]
    columns = [(table, config.time) for table in tables] + ([(tables[-1], config.cutoff)] if config.cutoff else [])
    steps = _encode_times(config, columns, len(tables))
    series = _encode_series(config.series, tables, ignore_case)
    arrays = [{TIME_STEP: steps[index], SERIES: series[index]} for index in range(len(tables))]
    scored_steps = arrays[-1][TIME_STEP]
    if config.cutoff:
        arrays[-1][ORIGIN] = steps[-1] + 1
        _check_cutoffs(config.time, config.cutoff, tables[-1], steps[-1] >= scored_steps)
    elif not has_fixed_origin(config):
        horizon = config.horizon if isinstance(config.horizon, int) else 1
        arrays[-1][ORIGIN] = np.maximum(scored_steps - (horizon - 1), 0)
    parts = [
        rows._replace(dataset=replace(rows.dataset, row_arrays={**rows.dataset.row_arrays, **row_arrays}))
        for rows, row_arrays in zip(parts, arrays, strict=True)
    ]
    for rows in parts:
        _check_repeated_times(config.time, config.cutoff if rows is parts[-1] else None, rows)
    if len(parts) == 2:
        _check_test_follows_train(config.time, *parts)
    return dict(zip(rows_by_key, parts, strict=True))


def has_fixed_origin(config: TimeConfig) -> bool:
    """Return whether all forecasts are made at the end of train. Without a split, the default horizon is 1."""
    has_split = config.is_set("data") or (config.is_set("train") and config.is_set("test"))
    if config.horizon == "all" and not has_split:
        hint = "Name both train and test, or one file as data. Or set horizon to a number of steps."
        raise config.make_error("horizon", "horizon: all needs train rows and later test rows", hint)
    return has_split and not config.cutoff and not isinstance(config.horizon, int)


def iter_calendar_diagnostics(config: TimeConfig, train: Table, test: Table) -> Iterator[Diagnostic]:
    """Yield diagnostics for cutoffs that are not steps and, given a season, for gaps in evenly spaced times."""
    has_season = (config.season or 1) > 1
    if not config.time or not (config.cutoff or has_season):
        return
    columns = [(train, config.time), (test, config.time), (test, config.cutoff)]
    cells = [table.get_labels(Column(name, "label")) for table, name in columns if name]
    text_indices, texts = DictionaryColumn.merge_dictionaries(cells)
    values, kinds = parse_times(arrow.trim_text(texts), config.time_format)
    step_indices = np.concatenate(text_indices[:2])
    timestamps = np.unique(values[step_indices[kinds[step_indices] == kinds[text_indices[0][cells[0].codes[0]]]]])
    if config.cutoff:
        is_absent = ~np.isin(values[text_indices[2]], timestamps).take(cells[2].codes)
        if is_absent.any():
            yield Diagnostic("absent_cutoffs", row_count=test.count_rows(is_absent))
    if has_season and len(timestamps) > 1:
        spacings = np.diff(timestamps)
        multiples = spacings / spacings.min()
        missing_counts = multiples.round() - 1
        is_regular = (
            np.allclose(multiples, missing_counts + 1) and np.mean(missing_counts == 0) >= _MIN_REGULAR_FRACTION
        )
        if is_regular and (missing_counts % (config.season or 1)).any():
            yield Diagnostic("missing_timestamps", timestamp_count=int(missing_counts.sum()))


def _get_cell(table: Table, name: str, row: int) -> str:
    codes, dictionary = table.get_labels(Column(name, "label"))
    return quote_value(dictionary[codes[row]].as_py().strip())


def _encode_times(config: TimeConfig, columns: Sequence[tuple[Table, str]], step_column_count: int) -> list[IntArray]:
    """Return, for each row of each of `columns`, the last step at or before its time, or −1.

    The steps are the distinct times in the dictionaries of the first `step_column_count` columns.
    """
    cells = [table.get_labels(Column(name, "label")) for table, name in columns]
    text_indices, texts = DictionaryColumn.merge_dictionaries(cells)
    values, kinds = parse_times(arrow.trim_text(texts), config.time_format)
    expected_kind = kinds[text_indices[0][cells[0].codes[0]]]
    is_valid = (kinds == expected_kind) & (kinds != TIME_KINDS.index(TimeKind.INVALID))
    for (table, name), indices, column in zip(columns, text_indices, cells, strict=True):
        if not is_valid[indices].all() and (is_invalid := ~is_valid[indices].take(column.codes)).any():
            row = table.find_first_row(is_invalid)
            kind = TIME_KINDS[kinds[indices[column.codes[row]]]]
            raise _make_time_error(config, table, name, row, kind, TIME_KINDS[expected_kind])
    step_indices = np.concatenate(text_indices[:step_column_count])
    timestamps = np.unique(values[step_indices[is_valid[step_indices]]])
    step_by_text = (np.searchsorted(timestamps, values, side="right") - 1).astype(np.int32)
    return [step_by_text[indices].take(column.codes) for indices, column in zip(text_indices, cells, strict=True)]


def _make_time_error(
    config: TimeConfig, table: Table, name: str, row: int, kind: TimeKind, expected_kind: TimeKind
) -> InputError:
    cell, subject = _get_cell(table, name, row), f"column {quote_value(name)}"
    if cell == quote_value(""):
        return table.make_error(row, f"{subject} is empty", "Every row with a target needs a time.")
    if kind is not TimeKind.INVALID:
        message = f"{subject} has {cell}, which is {kind}, but the first row has {expected_kind}"
        return table.make_error(row, message, "Write all times in the same way.")
    if config.time_format:
        message = f"{subject} has {cell}, which does not match time_format {quote_value(config.time_format)}"
        return table.make_error(row, message, "Correct one of them. time_format uses the codes of strptime.")
    hint = 'Give its format with time_format, such as "%d/%m/%Y" or "%m/%d/%Y %H:%M".'
    return table.make_error(row, f"{subject} has {cell}, which is neither a number nor an ISO 8601 time", hint)


def _encode_series(names: Sequence[str], tables: Sequence[Table], ignore_case: bool | None) -> list[IntArray]:
    if not names:
        return [np.zeros(table.row_count, np.int32) for table in tables]
    columns = [encode_label_column(name, tables, ignore_case) for name in names]
    codes, _ = combine_codes([(column.codes, len(column.dictionary)) for column in columns])
    return np.split(codes, [tables[0].row_count])[: len(tables)]


def _check_cutoffs(time: str, cutoff: str, table: Table, is_invalid: Array) -> None:
    if is_invalid.any():
        row = table.find_first_row(is_invalid)
        message = f"the cutoff {_get_cell(table, cutoff, row)} is not before the time {_get_cell(table, time, row)}"
        raise table.make_error(row, message, "A cutoff is the last time that was known when the row was predicted.")


def _check_repeated_times(time: str, cutoff: str | None, rows: DecodedRows) -> None:
    """A series may repeat a timestamp only under another cutoff, and with the same target."""
    dataset, table = rows.dataset, rows.table
    history = SeriesHistory.from_dataset(dataset)
    if len(history.rows) == len(dataset):
        return
    indices = history.find_latest(*get_series_and_steps(dataset))
    keys, key_count = indices, len(history.rows)
    if cutoff:
        cutoffs = table.get_labels(Column(cutoff, "label"))
        keys, key_count = combine_codes([(keys, key_count), (cutoffs.codes, len(cutoffs.dictionary))])
    first_rows = find_first_indices(keys, key_count).take(keys)
    is_invalid, description = first_rows != np.arange(len(dataset)), "is repeated from"
    if not is_invalid.any() and isinstance(dataset.y_true, np.ndarray):
        first_rows = history.rows.take(indices)
        is_invalid, description = dataset.y_true != dataset.y_true.take(first_rows), "has another target at"
    if is_invalid.any():
        row = table.find_first_row(is_invalid)
        message = f"the time {_get_cell(table, time, row)} {description} {table.locate_row(first_rows[row])}"
        hint = _SERIES_HINT if cutoff else f"{_SERIES_HINT} If it has several forecast origins, set cutoff."
        raise table.make_error(row, message, hint)


def _check_test_follows_train(time: str, train: DecodedRows, test: DecodedRows) -> None:
    history = SeriesHistory.from_dataset(train.dataset)
    series, steps = get_series_and_steps(test.dataset)
    last_indices = history.find_latest(series, np.full(len(series), history.steps.max()))
    is_invalid = (last_indices != NOT_FOUND) & (history.steps.take(last_indices) >= steps)
    if is_invalid.any():
        row = test.table.find_first_row(is_invalid)
        train_row = int(history.rows[last_indices[row]])
        train_time = f"{_get_cell(train.table, time, train_row)} at {train.table.locate_row(train_row)}"
        message = f"the test time {_get_cell(test.table, time, row)} is not after the train time {train_time}"
        raise test.table.make_error(row, message, f"Train on earlier rows only. {_SERIES_HINT}")
