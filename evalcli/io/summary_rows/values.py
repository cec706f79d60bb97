"""Tests of the first and the last values of a column against the sums and means of the others."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli._utils.text import format_number, parse_number
from evalcli.io.table import Column, Table

_FOOTER_SIZE = 8  # a total, a mean, a count, a minimum and so on
_FOOTER_SEARCH_ROWS = 100  # rows without a value may follow
_MIN_DIGITS = 4
MIN_ROW_COUNT = 5
_LARGE_ROW_COUNT = 20_000  # above this, a value that 0.1% of the rows share does not justify a second read
_SHORT_RUN_ROWS = 2000
_MAX_SUBTOTAL_ROWS = 100_000
_MAX_ROUNDING_ERROR = 0.01


class NumericColumn(NamedTuple):
    """A column as numbers, with 0 and a count of 0 for a cell that is not one.

    `sums` and `counts` cover the source rows that each entry represents. `counts` is None if all are 1.
    `candidates` are the entries that are screened, in order, and `candidate_rows` their source rows.
    """

    name: str
    sums: FloatArray
    counts: IntArray | BoolArray | None
    candidates: list[int]
    candidate_rows: list[int]

    def count_values(self, entries: slice) -> int:
        """Return the number of values in `entries`."""
        return len(self.sums[entries]) if self.counts is None else int(self.counts[entries].sum())


def iter_numeric_columns(table: Table) -> Iterator[NumericColumn]:
    """Yield the target and weight columns of `table` that have a candidate."""
    if table.multiplicities is not None:
        table = table.take(np.argsort(table.get_source_rows()))
    for column in table.columns:
        if column.kind == "weight" or (column.is_target and column.kind in ("number", "label")):
            series = _convert_column(table, column)
            if series:
                yield series


def _convert_column(table: Table, column: Column) -> NumericColumn | None:
    entries = np.arange(max(table.row_count - _FOOTER_SEARCH_ROWS - 1, 0), table.row_count)
    entries[:1] = 0
    rows = entries if table.source_rows is None else table.source_rows[entries]
    is_candidate = (rows == 0) | (rows >= table.source_row_count - _FOOTER_SEARCH_ROWS)
    if table.multiplicities is not None:
        is_candidate &= table.multiplicities[entries] == 1
    if column.kind == "label":
        codes, dictionary = table.get_labels(column)
        # Only a number that occurs once can be a summary, and most label columns have none.
        candidate_codes = codes[entries[is_candidate]].tolist()
        numeric_codes = [code for code in candidate_codes if parse_number(dictionary[code].as_py().strip())]
        numeric_codes = numeric_codes[:1] + numeric_codes[-_FOOTER_SIZE:]
        if not any(table.count_rows(codes == code) == 1 for code in set(numeric_codes)):
            return None
        values = np.array([parse_number(label.strip()) for label in dictionary.to_pylist()], dtype=float)[codes]
    else:
        values = table.get_numbers(column)
    is_candidate &= ~np.isnan(values[entries])
    is_candidate[1:] &= np.cumsum(is_candidate[:0:-1])[::-1] <= _FOOTER_SIZE
    counts: IntArray | BoolArray | None = None
    with np.errstate(over="ignore", invalid="ignore"):
        total = values.sum()
    if np.isnan(total) or table.multiplicities is not None:
        counts = ~np.isnan(values)
        values = np.where(counts, values, 0)
        if table.multiplicities is not None:
            counts = np.where(counts, table.multiplicities, 0)
            values = values * table.multiplicities if column.kind == "label" else values
    if np.isinf(total) or not is_candidate.any():
        return None
    return NumericColumn(column.name, values, counts, entries[is_candidate].tolist(), rows[is_candidate].tolist())


def _get_precision(value: float) -> tuple[int, float]:
    """Return the number of significant digits of `value`, and the unit of its last printed digit."""
    _, digits, exponent = Decimal(format_number(value)).as_tuple()
    return len("".join(map(str, digits)).strip("0")), 10.0 ** int(exponent)


def is_sum(value: float, total: float, count: int) -> bool:
    """Return whether `value` is the `total` of `count` values, all of which may have been rounded for display."""
    error = abs(value - total)
    if count < 1 or error > _MAX_ROUNDING_ERROR * abs(value):
        return False
    return error <= 1e-6 * abs(value) + _get_precision(value)[1] * math.sqrt(count)


def is_mean(value: float, total: float, count: int) -> bool:
    """Return whether `value` is `total / count`, rounded for display. An integer may be a grade, and must be close."""
    if count < MIN_ROW_COUNT and (count < 2 or _get_precision(value)[0] < _MIN_DIGITS):
        return False
    error = abs(value - total / count)
    if error > _MAX_ROUNDING_ERROR * abs(value) + (0 if value.is_integer() else 0.075):
        return False
    return error <= 1e-6 * abs(value) + 0.75 * _get_precision(value)[1]


def screen_candidates(series: NumericColumn) -> tuple[dict[int, str], bool]:
    """Return the candidates that are summaries without a keyword, and whether any other could be one with a keyword."""
    sums = series.sums
    footer = [entry for entry in series.candidates if entry]
    values = dict(zip(series.candidates, sums[series.candidates].tolist(), strict=True))
    start = footer[0] if footer else len(sums)
    total, count = float(sums[:start].sum()), series.count_values(slice(start))
    grand_total, grand_count = total + float(sums[start:].sum()), count + series.count_values(slice(start, None))
    # Each scope is a set of rows that some candidates could summarize: all but one, or those above a footer row.
    scopes = [([entry], grand_total - value, grand_count - 1) for entry, value in values.items()]
    for index, entry in enumerate(footer):
        scopes.append((footer[index:], total, count))
        total, count = total + values[entry], count + 1

    certain: dict[int, str] = {}
    possible: set[int] = set()
    for entries, total, count in scopes:
        matches = {entry: "mean" for entry in entries if is_mean(values[entry], total, count)}
        matches |= {entry: "sum" for entry in entries if count > 1 and is_sum(values[entry], total, count)}
        possible.update(matches, (entry for entry in entries if is_sum(values[entry], total / 2, count)))
        if entries[0] in matches and any(_is_exact_sum(series, values[entry], total) for entry in entries):
            certain |= matches | {entry: "sum" for entry in entries if _is_exact_sum(series, values[entry], total)}
    possible.update(entry for entry in footer if _is_sum_of_run(sums, entry))
    if grand_count > _LARGE_ROW_COUNT:
        possible = {entry for entry in possible if 1000 * np.count_nonzero(sums == values[entry]) < grand_count}
    return certain, bool(possible)


def _is_exact_sum(series: NumericColumn, value: float, total: float) -> bool:
    if abs(value - total) > 10.0**-_MIN_DIGITS * abs(value) or _get_precision(value)[0] < _MIN_DIGITS:
        return False
    return bool(np.count_nonzero(series.sums == value) == 1 and np.count_nonzero(series.sums) > 2) or (
        series.count_values(slice(None)) > len(series.sums)  # collapsed labels: all ones are one entry
    )


def _is_sum_of_run(sums: FloatArray, entry: int) -> bool:
    run = sums[max(entry - _SHORT_RUN_ROWS, 0) : entry]
    if abs(sums[entry]) > np.abs(run).max():  # only a value that stands out can be the sum of a long run
        run = sums[max(entry - _MAX_SUBTOTAL_ROWS, 0) : entry]
    totals = np.cumsum(run[::-1])
    index = int(np.abs(totals - sums[entry]).argmin())
    return bool(sums[entry]) and is_sum(float(sums[entry]), totals[index], index + 1)


def find_unlabelled_total(series: NumericColumn, rows: dict[int, list[str]]) -> dict[int, str]:
    """Find a last row that has only the exact sum, below rows that have other cells too."""
    entry = series.candidates[-1]
    *other_counts, last_count = (sum(bool(cell.strip()) for cell in cells) for cells in rows.values())
    value = series.sums[entry]
    if last_count == 1 < min(other_counts, default=0) and series.count_values(slice(entry)) >= MIN_ROW_COUNT - 1:
        return {entry: "sum"} if value and np.isclose(value, series.sums[:entry].sum(), 1e-9, 0) else {}
    return {}
