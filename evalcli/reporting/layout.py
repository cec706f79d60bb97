"""The order of the sections of one task's report."""

from collections.abc import Collection, Iterator

from evalcli._utils.formatting import format_count, format_list
from evalcli.evaluation.results import TaskResult
from evalcli.reporting import baseline_details, model_details, slices, verdicts
from evalcli.reporting.blocks import Block, Line, Section, Style, flatten_sections
from evalcli.reporting.notes import iter_note_sections
from evalcli.reporting.value_tables import build_baseline_table, build_main_table

_MISSING_SECTION_REASONS = {
    "rows": "this report has no rows to list",
    "train": "the baselines were fitted on the rows above",
    "classes": "it requires a model of a binary, nominal or ordinal target",
    "slices": "the spec has no slices",
}


def build_report_blocks(result: TaskResult, show: Collection[str] = ()) -> list[Block]:
    """Return the report for a terminal. `show` has the optional sections to add, from `SHOW_CHOICES`."""
    sections = [
        *iter_requested_sections(result, show),
        *iter_detail_sections(result, show),
        *iter_note_sections(result, show),
    ]
    title = Line(f"{result.task} · {describe_task(result)}", Style.TITLE)
    return [title, *build_overview_blocks(result), *flatten_sections(sections)]


def describe_task(result: TaskResult) -> str:
    """Return the target and the row counts."""
    target = format_list((f'"{name}"' for name in result.target), max_items=3)
    parts = [f"{result.target_space} target {target}"]
    for split_name, row_count in list(result.overall.rows.items())[: 1 if result.folds else 2]:
        if result.folds:
            text = f"{format_count(row_count, result.row_unit)} in {result.folds} folds"
        else:
            text = format_count(row_count, f"{split_name} {result.row_unit}")
        if result.dropped[split_name]:
            text += f" ({result.dropped[split_name]:,} without a target dropped)"
        parts.append(text)
    return " · ".join(parts)


def build_overview_blocks(result: TaskResult) -> list[Block]:
    """Return the gates, the verdicts, the main table and the slices in which a model is worse."""
    sections = []
    if result.gates:
        sections.append(
            Section(verdicts.summarize_gates(result.gates).capitalize(), [*verdicts.build_gate_lines(result.gates)])
        )
    if lines := verdicts.build_reference_lines(result):
        sections.append(Section(f"Against the reference, {result.reference}", [*lines]))
    if lines := verdicts.build_baseline_lines(result):
        sections.append(Section("Against the baseline", [*lines]))
    values: list[Block] = [
        build_main_table(result),
        *verdicts.build_leaderboard_lines(result),
        *baseline_details.iter_optimality_lines(result),
    ]
    if not result.overall.models:
        return [*values, *flatten_sections(sections)]
    regression_sections = [slices.build_regression_section(result)] if result.slices else []
    return [*flatten_sections(sections), *values, *flatten_sections(regression_sections)]


def iter_requested_sections(result: TaskResult, show: Collection[str]) -> Iterator[Section]:
    """Yield the optional sections in `show`. For one that does not apply to the task, yield the reason."""
    has_train = result.scored_split != "train" and "train" in result.overall.rows
    sections_by_choice = {
        "train": (Section("On train", [build_baseline_table(result, name)]) for name in ["train"] if has_train),
        "rows": model_details.iter_preview_sections(result),
        "classes": model_details.iter_class_sections(result),
        "slices": slices.iter_slice_sections(result, max_count=None),
    }
    for choice, sections in sections_by_choice.items():
        if choice in show:
            reason = Line(f"Nothing to show: {_MISSING_SECTION_REASONS[choice]}.", Style.NOTE)
            yield from list(sections) or [Section(f"--show {choice}", [reason])]


def iter_detail_sections(result: TaskResult, show: Collection[str], is_collapsed: bool = False) -> Iterator[Section]:
    """Yield the sections after the overview. If they are `is_collapsed`, they take no space, so there are more."""
    has_models = bool(result.overall.models)
    if has_models and is_collapsed:
        yield verdicts.build_comparison_section(result)
    yield from model_details.iter_calibration_sections(result)
    yield from baseline_details.iter_irreducible_error_sections(result)
    if is_collapsed or not has_models:
        if "slices" not in show:
            yield from slices.iter_slice_sections(result, slices.MAX_LISTED_SLICES)
        yield from baseline_details.iter_group_sections(result)
    yield from baseline_details.iter_cost_sections(result)
