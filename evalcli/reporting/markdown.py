"""The report for a pull-request comment or a job summary: the verdict, then collapsed details."""

from collections.abc import Collection, Iterator

from evalcli.evaluation.results import BatchResults, TaskFailure, TaskResult
from evalcli.reporting import layout, slices, summary, verdicts
from evalcli.reporting.baseline_details import iter_optimality_lines
from evalcli.reporting.blocks import Block, Line, Section, Style, flatten_sections
from evalcli.reporting.markdown_blocks import render_comment, split_overview
from evalcli.reporting.notes import iter_note_sections
from evalcli.reporting.value_tables import build_main_table


def render_markdown(results: BatchResults, is_batch: bool, show: Collection[str] = ()) -> str:
    """Return the Markdown report. `show` has the optional sections to add, from `SHOW_CHOICES`."""
    if not is_batch and isinstance(results[0], TaskResult):
        return _render_task(results[0], show)
    findings = sorted(summary.build_finding_lines(results), key=lambda line: line.style is not Style.BAD)
    visible_blocks, sections = split_overview(findings, summary.build_summary_table(results))
    named_results = zip(summary.get_task_names(results), results, strict=True)
    for name, result in sorted(named_results, key=lambda pair: not pair[1].exit_status):
        sections.append(Section(name, _build_task_blocks(result, show)))
    return render_comment(summary.build_outcome_line(results), visible_blocks, sections)


def _render_task(result: TaskResult, show: Collection[str]) -> str:
    title = Line(result.task)
    if result.gates:
        style = Style.GOOD if result.passed else Style.BAD
        title = Line(f"{result.task}: {verdicts.summarize_gates(result.gates)}", style)
    gate_lines = verdicts.build_gate_lines(result.gates)
    failed_count = sum(not gate.passed for gate in result.gates)
    findings = [
        *gate_lines[:failed_count],
        *verdicts.build_reference_lines(result),
        *slices.build_regression_lines(result),
        *verdicts.build_baseline_lines(result),
        *gate_lines[failed_count:],
        *verdicts.build_leaderboard_lines(result),
        *iter_optimality_lines(result),
        Line(f"Data: {layout.describe_task(result)}."),
    ]
    visible_blocks, sections = split_overview(findings, build_main_table(result))
    if result.overall.models and result.slices:
        sections.append(slices.build_regression_section(result))
    return render_comment(title, visible_blocks, [*sections, *_iter_sections(result, show)])


def _build_task_blocks(result: TaskResult | TaskFailure, show: Collection[str]) -> list[Block]:
    if isinstance(result, TaskFailure):
        return [Line(text) for text in result.error.splitlines()]
    description = Line(f"Data: {layout.describe_task(result)}.")
    return [description, *layout.build_overview_blocks(result), *flatten_sections(_iter_sections(result, show))]


def _iter_sections(result: TaskResult, show: Collection[str]) -> Iterator[Section]:
    yield from iter_note_sections(result, show)
    yield from layout.iter_requested_sections(result, show)
    yield from layout.iter_detail_sections(result, show, is_collapsed=True)
