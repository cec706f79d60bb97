"""The summary of a batch: a table with a row per task and loss, and the findings of each task."""

from collections import Counter
from collections.abc import Iterator

from evalcli._utils.formatting import format_count
from evalcli.evaluation.results import BatchResults, TaskFailure, TaskResult
from evalcli.reporting import verdicts
from evalcli.reporting.blocks import NOT_APPLICABLE, Block, Cell, Line, Style, Table
from evalcli.reporting.precision import format_column
from evalcli.reporting.predictions import build_prediction_cell
from evalcli.reporting.slices import build_regression_lines
from evalcli.reporting.value_tables import list_auxiliary_baselines


def build_outcome_line(results: BatchResults) -> Line:
    """Return the numbers of tasks, of errors and of failed gates."""
    gates = [gate for result in results if isinstance(result, TaskResult) for gate in result.gates]
    parts = [format_count(len(results), "task")]
    if error_count := sum(isinstance(result, TaskFailure) for result in results):
        parts.append(f"{error_count:,} could not run")
    if gates:
        parts.append(verdicts.summarize_gates(gates))
    return Line(" · ".join(parts), Style.BAD if any(result.exit_status for result in results) else Style.GOOD)


def get_task_names(results: BatchResults) -> list[str]:
    """Return the name of each task or, if that is not unique, the path of its spec."""
    counts = Counter(result.task for result in results)
    return [result.spec or result.task if counts[result.task] > 1 else result.task for result in results]


def build_summary_blocks(results: BatchResults) -> list[Block]:
    """Return the table of baselines, then the findings."""
    return [build_summary_table(results), *build_finding_lines(results)]


def build_summary_table(results: BatchResults) -> Table:
    """Return each baseline of each task, with the value of its own loss."""
    rows = []
    for name, result in zip(get_task_names(results), results, strict=True):
        if isinstance(result, TaskFailure):
            rows.append([Cell(name), Cell("error", Style.BAD), Cell(""), Cell(""), Cell("")])
        else:
            rows += [[Cell("" if index else name), *row] for index, row in enumerate(_iter_baseline_rows(result))]
    return Table(["Task", "Loss", "Baseline", "Train", "Test"], rows, text_column_count=3, is_splittable=False)


def build_finding_lines(results: BatchResults) -> list[Line]:
    """Return the errors and failed gates of all tasks, then their verdicts; each line after its task's name."""
    failures, findings = [], []
    for name, result in zip(get_task_names(results), results, strict=True):
        if isinstance(result, TaskFailure):
            failures.append((name, Line(result.error.splitlines()[0], Style.BAD)))
            continue
        failures += [(name, line) for line in verdicts.build_gate_lines(result.gates) if line.style is Style.BAD]
        for build_lines in verdicts.build_reference_lines, verdicts.build_baseline_lines, build_regression_lines:
            findings += [(name, line) for line in build_lines(result)]
    return [Line(f"{name}: {line.text}", line.style) for name, line in (*failures, *findings)]


def _iter_baseline_rows(result: TaskResult) -> Iterator[list[Cell]]:
    for loss, baseline in (*result.overall.baselines.items(), *result.overall.group_baselines.items()):
        if baseline.groups is None:
            label = build_prediction_cell(baseline, result.positive)
        else:
            label = Cell(f"by {', '.join(result.by)}")
        values = {split_name: values[baseline.metric] for split_name, values in baseline.values.items()}
        yield [Cell(result.losses[loss]), label, *_build_value_cells(values)]
    for name, values in list_auxiliary_baselines(result):
        for key, value in values.items():
            yield [Cell(result.metrics[key].title), Cell(name), *_build_value_cells({result.scored_split: value})]


def _build_value_cells(values_by_split: dict[str, float | None]) -> list[Cell]:
    texts = dict(zip(values_by_split, format_column(list(values_by_split.values())), strict=True))
    return [Cell(texts[split_name]) if split_name in texts else NOT_APPLICABLE for split_name in ("train", "test")]
