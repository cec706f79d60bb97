"""Rows with a keyword such as Total or Average, and whether their values confirm it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.io import arrow
from evalcli.io.cells import DictionaryColumn
from evalcli.io.source import CellParseError, Source
from evalcli.io.summary_rows.values import MIN_ROW_COUNT, NumericColumn, is_mean, is_sum

_SUM_WORDS = (
    r"(?:grand |sub-?|grand)?tota(?:l|ls|le|al|ux)|sum(?:m[ea]|a)?|somm[ea]|zwischensumme|(?:ins)?gesamt\w*"
    r"|(?:over)?all|итого|всего|σ|[合总][计計]"
)
_MEAN_WORDS = r"averages?|avg|mean|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde|среднее|平均[值値]?"
_OTHER_WORDS = r"count|n|anzahl|min(?:imum)?|max(?:imum)?|median|range|variance|st(?:andar)?d\w*|sd"
_KEYWORD = re.compile(
    rf"(?i)\W*(?P<before>(?:[\w.&-]+ ){{0,2}}?)(?:(?P<match>{_SUM_WORDS}|{_MEAN_WORDS})|{_OTHER_WORDS})"
    r"(?P<after> \w+)?\W*"
)
_KEYWORD_FILTER = "(?i)" + "|".join([_SUM_WORDS, _MEAN_WORDS, _OTHER_WORDS]).replace("|n|", r"|\bn\b|")  # for RE2
_MAX_KEYWORD_LENGTH = 80
_MAX_NESTED_SUBTOTALS = 100


def _match_keyword(cell: str) -> re.Match[str] | None:
    return _KEYWORD.fullmatch(cell) if len(cell) < _MAX_KEYWORD_LENGTH else None


def find_keyword_columns(rows: dict[int, list[str]]) -> list[int]:
    """Return the indices of the columns in which any of `rows` has a keyword."""
    return sorted({index for cells in rows.values() for index, cell in enumerate(cells) if _match_keyword(cell)})


class _KeywordGroup(NamedTuple):
    """The `rows` that have the same cell, which matches `keyword`."""

    keyword: re.Match[str]
    rows: IntArray

    @property
    def is_phrase(self) -> bool:
        """Whether the cell has other words too."""
        return bool(self.keyword["before"] or self.keyword["after"])


def find_keyword_groups(source: Source, column_index: int) -> Iterator[_KeywordGroup]:
    """Read a column again, and yield the rows of each of its distinct keyword cells."""
    with suppress(CellParseError):
        parts = [DictionaryColumn.from_cells(block()[0]) for block in source.iter_blocks([column_index])]
        codes, dictionary = DictionaryColumn.concatenate(parts)
        is_keyword = arrow.match_regex(dictionary, _KEYWORD_FILTER) & (
            arrow.to_numpy(pc.utf8_length(dictionary)) < _MAX_KEYWORD_LENGTH
        )
        rows = np.flatnonzero(is_keyword[codes])
        rows = rows[np.argsort(codes[rows], kind="stable")]
        for group_rows in np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1):
            if len(group_rows) and (keyword := _match_keyword(dictionary[codes[group_rows[0]]].as_py())):
                yield _KeywordGroup(keyword, group_rows)


def match_keyword_groups(
    source: Source, series: NumericColumn, groups: list[_KeywordGroup], known_rows: list[int]
) -> dict[int, str]:
    """Return the statistic of each summary row of `groups`. A group with a row that is no summary is a category."""
    has_value = np.ones(len(series.sums), dtype=bool) if series.counts is None else series.counts > 0
    groups = [group._replace(rows=group.rows[has_value[group.rows]]) for group in groups]
    # A count or a maximum cannot be verified. It is a summary if it is unique and next to verified ones.
    first_known_row = min(known_rows, default=0)
    unverified = sorted(
        int(group.rows[0])
        for group in groups
        if len(group.rows) == 1
        and group.rows[0] in series.candidates
        and group.rows[0] > first_known_row
        and not (group.keyword["match"] and group.is_phrase)
    )
    groups = [group for group in groups if group.keyword["match"] and len(group.rows)]
    for start in range(len(unverified) + 1):  # the first of them may be data, such as a person named Max
        statistics, footer_rows = _eliminate_categories(series, groups, has_value, known_rows, set(unverified[start:]))
        for row in (row for row, statistic in statistics.items() if statistic == "half"):
            message = f"this is a summary row: its {quote_value(series.name)} is the sum of subtotals without a keyword"
            hint = "Remove these rows or, if they are data, set summary_rows: keep."
            raise InputError(source.locate_row(row), message, hint)
        if known_rows or set(statistics.values()) - {"copy"}:
            statistics = {row: "sum" if statistic == "copy" else statistic for row, statistic in statistics.items()}
            return dict.fromkeys(footer_rows, "statistic") | statistics
    return {}


def _eliminate_categories(
    series: NumericColumn,
    groups: list[_KeywordGroup],
    has_value: BoolArray,
    known_rows: list[int],
    unverified: set[int],
) -> tuple[dict[int, str], list[int]]:
    """Treat groups as data until all others are summaries. Returns their statistics, and the unverified summaries."""
    while True:
        is_data = has_value.copy()
        is_data[known_rows] = False
        for group in groups:
            is_data[group.rows] = False
        footer_rows = _find_footer_rows(series, is_data, unverified)
        is_data[footer_rows] = False
        matcher = _RowMatcher(series.sums, is_data, has_value)
        results = [matcher.match_group(group) for group in groups]
        if all(results):
            return {row: statistic for result in results for row, statistic in result.items()}, footer_rows
        # Each group that becomes data changes the sums. Repeated cells are the likeliest categories, so they go first.
        failures = [index for index, result in enumerate(results) if not result]
        categories = {index for index in failures if len(groups[index].rows) > 1} or set(failures)
        groups = [group for index, group in enumerate(groups) if index not in categories]


def _find_footer_rows(series: NumericColumn, is_data: BoolArray, unverified: set[int]) -> list[int]:
    """Return those of `unverified` below the last row that is certainly data."""
    last_data_row = max((row for row in series.candidates if is_data[row] and row not in unverified), default=0)
    return [row for row in unverified if row > last_data_row]


class _RowMatcher:
    """Tests rows against the sums and means of the rows in `is_data`."""

    def __init__(self, values: FloatArray, is_data: BoolArray, has_value: BoolArray) -> None:
        self._values = values
        self._totals = np.cumsum(np.where(is_data, values, 0))
        self._counts = np.cumsum(is_data)
        self._boundaries = np.flatnonzero(has_value & ~is_data)

    def match_group(self, group: _KeywordGroup) -> dict[int, str]:
        """Return the statistic of each row of `group`, or nothing unless all are summaries."""
        statistics = {}
        for row in group.rows.tolist():
            statistic = self._match_row(row, group.is_phrase)
            if not statistic:
                return {}
            statistics[row] = statistic
        return statistics

    def _match_row(self, row: int, is_phrase: bool) -> str | None:
        """Return "sum", "mean", "copy" (the subtotal of one row), "half" (of the rows above) or None."""
        value = float(self._values[row])
        total, count = self._totals[row], int(self._counts[row])
        has_data_below = count < int(self._counts[-1])
        if value == 0 and has_data_below:
            return None
        position = self._boundaries.searchsorted(row)
        starts = self._boundaries[max(position - _MAX_NESTED_SUBTOTALS, 0) : position][::-1]
        scopes = [(self._totals[-1], int(self._counts[-1])), (total, count)]
        scopes += zip(total - self._totals[starts], (count - self._counts[starts]).tolist(), strict=True)
        # A phrase such as "Mean Girls" or "Sum 41" may be a title, and needs more evidence than a plain keyword.
        is_among_subtotals = position > 0 or self._boundaries[-1] > row
        for scope_total, scope_count in scopes:
            if is_sum(value, scope_total, scope_count):
                if not is_phrase or is_among_subtotals or scope_count >= MIN_ROW_COUNT or not has_data_below:
                    return "sum" if scope_count > 1 else "copy"
            elif is_mean(value, scope_total, scope_count):
                is_unique = int(np.count_nonzero(self._values == value)) == 1
                if is_unique + (not is_phrase) + (not has_data_below) >= 2:
                    return "mean"
        is_half = not is_phrase and not has_data_below and count >= MIN_ROW_COUNT and is_sum(value, total / 2, count)
        return "half" if is_half else None
