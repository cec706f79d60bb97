"""The summary rows of a table, from the tests of its values and of its keywords."""

from itertools import islice
from typing import NamedTuple

from evalcli._utils.formatting import quote_value
from evalcli.io.source import Source
from evalcli.io.summary_rows.keywords import find_keyword_columns, find_keyword_groups, match_keyword_groups
from evalcli.io.summary_rows.values import find_unlabelled_total, iter_numeric_columns, screen_candidates
from evalcli.io.table import Table


class SummaryRow(NamedTuple):
    """A row of the source, and why it is a summary."""

    row: int
    message: str


def has_summary_candidates(source: Source, table: Table) -> bool:
    """Return whether `find_summary_rows` may find any. The rows of `table` may be collapsed."""
    if source.declared_summary_rows:
        return True
    for series in iter_numeric_columns(table):
        certain, possible = screen_candidates(series)
        if certain:
            return True
        if possible:
            rows = _read_rows(source, series.candidate_rows)
            if find_keyword_columns(rows) or find_unlabelled_total(series, rows):
                return True
    return False


def find_summary_rows(source: Source, table: Table) -> list[SummaryRow]:
    """Return the summary rows of `table`, which has all rows of `source`. Totals and means come first."""
    messages = dict.fromkeys(source.declared_summary_rows, "this is a summary row: it has a SUBTOTAL formula")
    for series in iter_numeric_columns(table):
        rows = _read_rows(source, series.candidate_rows)
        statistics = screen_candidates(series)[0] | find_unlabelled_total(series, rows)
        groups = [group for index in find_keyword_columns(rows) for group in find_keyword_groups(source, index)]
        statistics |= match_keyword_groups(source, series, groups, [*messages, *statistics])
        for row, statistic in sorted(statistics.items(), key=lambda item: (item[1] == "statistic", item[0])):
            messages.setdefault(
                row, f"this is a summary row: its {quote_value(series.name)} is a {statistic} of other rows"
            )
    return [SummaryRow(*item) for item in messages.items()]


def _read_rows(source: Source, rows: list[int]) -> dict[int, list[str]]:
    cells = {0: source.get_row(0)} if 0 in rows else {}
    footer = [row for row in rows if row]
    if footer:
        cells |= enumerate(islice(source.iter_rows(footer[0]), footer[-1] - footer[0] + 1), footer[0])
    return {row: cells[row] for row in rows}
