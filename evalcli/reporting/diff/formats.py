"""A ReportDiff as blocks for a terminal, and as Markdown, JSON, CSV and JUnit XML."""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement

from evalcli._utils.formatting import format_count
from evalcli._utils.text import escape_control_characters
from evalcli.reporting.blocks import NOT_APPLICABLE, Block, Cell, Line, Style, Table
from evalcli.reporting.diff.changes import Change, ReportDiff, Status
from evalcli.reporting.junit import add_test_case, serialize_suites
from evalcli.reporting.markdown_blocks import render_comment, split_overview
from evalcli.reporting.precision import choose_decimals, format_fixed

_STATUS_STYLES = {Status.BETTER: Style.GOOD, Status.WORSE: Style.BAD, Status.GONE: Style.BAD, Status.SAME: Style.NOTE}


def build_diff_blocks(diff: ReportDiff) -> list[Block]:
    """Return the outcome, the table of changes and the notes."""
    outcome = _build_outcome_line(diff)
    tables = [_build_table(diff.changes)] if diff.changes else []
    return [Line(outcome.text, outcome.style | Style.TITLE), *tables, *map(Line, diff.notes)]


def _render_markdown(diff: ReportDiff) -> str:
    notes = [Line(note) for note in diff.notes]
    if not diff.changes:
        return render_comment(_build_outcome_line(diff), notes, [])
    changes = sorted(diff.changes, key=lambda change: (change.passed, change.status is Status.SAME))
    visible_blocks, sections = split_overview(notes, _build_table(changes))
    return render_comment(_build_outcome_line(diff), visible_blocks, sections)


def _render_json(diff: ReportDiff) -> str:
    changes = [
        {key: str(value) if value in (math.inf, -math.inf) else value for key, value in change._asdict().items()}
        for change in diff.changes
    ]
    tolerance = diff.tolerance.text if diff.tolerance else None
    return (
        json.dumps({"passed": diff.passed, "tolerance": tolerance, "changes": changes, "notes": diff.notes}, indent=2)
        + "\n"
    )


def _render_csv(diff: ReportDiff) -> str:
    from evalcli.reporting.csv_writer import render_rows  # it imports Arrow

    rows: list[Sequence[object]] = [(*change[:-1], str(change.passed).lower(), "") for change in diff.changes]
    rows += [(*[""] * len(Change._fields), note) for note in diff.notes]
    return render_rows([*Change._fields, "note"], rows)


def _render_junit(diff: ReportDiff) -> str:
    root = Element("testsuites", name="evalcli compare")
    for task, changes in groupby(diff.changes, lambda change: change.task):
        suite = SubElement(root, "testsuite", name=escape_control_characters(task))
        for change in changes:
            old, new, _, _ = (cell.text for cell in _build_value_cells(change))
            message = "" if change.passed else f"{change.status}: {old} before, {new} now"
            add_test_case(suite, f"{change.model} {change.metric}", message)
    if diff.notes:
        notes = "\n".join(map(escape_control_characters, diff.notes))
        SubElement(SubElement(root, "testsuite", name="notes"), "system-out").text = notes
    return serialize_suites(root)


RENDERERS: dict[str, Callable[[ReportDiff], str]] = {
    "json": _render_json,
    "csv": _render_csv,
    "markdown": _render_markdown,
    "junit": _render_junit,
}


def _build_outcome_line(diff: ReportDiff) -> Line:
    if not diff.changes:
        return Line("Neither report has a model")
    counts = Counter(change.status for change in diff.changes)
    statuses = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
    text = f"{format_count(len(diff.changes), 'value')}: {statuses}"
    if diff.tolerance is None:
        return Line(text)
    if diff.passed:
        return Line(f"Passed with a tolerance of {diff.tolerance.text} · {text}", Style.GOOD)
    return Line(f"Failed with a tolerance of {diff.tolerance.text} · {text}", Style.BAD)


def _build_table(changes: Sequence[Change]) -> Table:
    """The task column is omitted if there is one task."""
    first_column = 0 if len({change.task for change in changes}) > 1 else 1
    rows = []
    for change in changes:
        status = Cell(
            change.status if change.passed else f"FAIL: {change.status}", _STATUS_STYLES.get(change.status, Style.PLAIN)
        )
        row = [Cell(change.task), Cell(change.model), Cell(change.metric), *_build_value_cells(change), status]
        rows.append(row[first_column:])
    header = ["Task", "Model", "Metric", "Old", "New", "Change", "%", "Status"]
    return Table(header[first_column:], rows, text_column_count=3 - first_column)


def _build_value_cells(change: Change) -> list[Cell]:
    """Return the old and the new value, and the absolute and the relative change."""
    decimals = choose_decimals([change.old, change.new])
    old, new, difference = (format_fixed(value, decimals) for value in (change.old, change.new, change.change))
    cells = [
        NOT_APPLICABLE if change.status is Status.NEW else Cell(old),
        NOT_APPLICABLE if change.status is Status.GONE else Cell(new),
    ]
    if change.change is None or change.status is Status.SAME:
        return [*cells, Cell(""), Cell("")]
    percentage = f"{change.change / abs(change.old):+,.1%}" if change.old else ""
    return [*cells, Cell(f"+{difference}" if change.change > 0 else difference), Cell(percentage)]
