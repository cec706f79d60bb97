"""The slices of a task: those in which a model is worse, or a table per column."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evalcli._utils.formatting import format_count, format_list
from evalcli.evaluation.results import Comparison, MetricValues, ModelResult, SubsetResult, TaskResult, Verdict
from evalcli.reporting.blocks import NOT_APPLICABLE, Block, Cell, Line, Section, Style, Table
from evalcli.reporting.precision import format_column
from evalcli.reporting.predictions import truncate_text
from evalcli.reporting.verdicts import (
    BASELINE_NAMES,
    VERDICT_STYLES,
    get_opponent_name,
    get_primary_metric,
    list_model_names,
)

MAX_LISTED_SLICES = 20
_MAX_LISTED_REGRESSIONS = 8


class _Regression(NamedTuple):
    """A slice in which `model` is significantly worse on `metric`. The lowest `priority` is listed first."""

    priority: tuple[int, bool, bool]
    column: str
    slice_value: str
    model: str
    metric: str
    comparison: Comparison


def build_regression_section(result: TaskResult) -> Section:
    """Return the slices in which a model is worse than the reference or the baseline, or a line if there is none."""
    regressions = _find_regressions(result)
    if not regressions:
        return Section("Slices", [_describe_tested_slices(result)])
    by_priority = sorted(range(len(regressions)), key=lambda index: regressions[index].priority)
    listed = [regressions[index] for index in sorted(by_priority[:_MAX_LISTED_REGRESSIONS])]
    header = ["Slice", "Model", "Worse than", "Metric", "Rows", "Value", "Against"]
    rows = [_build_regression_row(result, regression) for regression in listed]
    blocks: list[Block] = [Table(header, rows, text_column_count=4, is_splittable=False)]
    if len(listed) < len(regressions):
        blocks.append(Line(f"And {len(regressions) - len(listed):,} more; --show slices lists all.", Style.NOTE))
    return Section("Slices where a model is worse", blocks)


def build_regression_lines(result: TaskResult) -> list[Line]:
    """Return a sentence for each model and opponent, with the slices in which the model is worse."""
    slices_by_pair: dict[tuple[str, str], dict[str, None]] = {}
    for regression in sorted(_find_regressions(result), key=lambda regression: regression.priority):
        is_baseline = regression.comparison.against in BASELINE_NAMES
        opponent = "the baseline" if is_baseline else get_opponent_name(result, regression.comparison)
        slices_by_pair.setdefault((regression.model, opponent), {})[_format_slice(regression)] = None
    return [
        Line(f"{model} is worse than {opponent} where {format_list(slices, 3)}.", Style.BAD)
        for (model, opponent), slices in slices_by_pair.items()
    ]


def iter_slice_sections(result: TaskResult, max_count: int | None) -> Iterator[Section]:
    """Yield a table for each slice column, with at most `max_count` slices."""
    for column, subsets in result.slices.items():
        listed = select_slices(subsets, max_count)
        heading = f"By {column}"
        if len(listed) < len(subsets):
            heading += f", {len(listed)} of {len(subsets):,} slices"
        if result.overall.models:
            yield Section(heading, [_build_model_table(result, column, listed)])
        else:
            yield Section(f"{heading}: each metric for its own baseline", [_build_loss_table(result, column, listed)])


def select_slices(subsets: Mapping[str, SubsetResult], max_count: int | None) -> dict[str, SubsetResult]:
    """Return at most `max_count` of `subsets`, in order: those in which a model is worse, then the largest."""

    def get_priority(slice_value: str) -> tuple[int, int]:
        subset = subsets[slice_value]
        verdicts = [
            comparison.verdict for model in subset.models.values() for _, comparison in _list_comparisons(model)
        ]
        return verdicts.count(Verdict.WORSE), sum(subset.rows.values())

    selected = set(sorted(subsets, key=get_priority, reverse=True)[:max_count])
    return {slice_value: subset for slice_value, subset in subsets.items() if slice_value in selected}


def _list_comparisons(model: ModelResult) -> list[tuple[str, Comparison]]:
    return [*(model.versus_reference or {}).items(), *model.versus_baseline.items()]


def _find_regressions(result: TaskResult) -> list[_Regression]:
    """Each pair of a slice and a model gets one row before any gets two. What the overall verdict hides is first."""
    primary_key = get_primary_metric(result)
    regressions = []
    for name in list_model_names(result):
        overall_failures = {
            (key, comparison.against in BASELINE_NAMES)
            for key, comparison in _list_comparisons(result.overall.models[name])
            if comparison.verdict is Verdict.WORSE
        }
        for column, subsets in result.slices.items():
            for slice_value, subset in subsets.items():
                failures = [pair for pair in _list_comparisons(subset.models[name]) if pair[1].verdict is Verdict.WORSE]
                failures.sort(key=lambda pair: (pair[1].against in BASELINE_NAMES, pair[0] != primary_key))
                for rank, (key, comparison) in enumerate(failures):
                    is_baseline = comparison.against in BASELINE_NAMES
                    priority = rank, (key, is_baseline) in overall_failures, is_baseline
                    regressions.append(_Regression(priority, column, slice_value, name, key, comparison))
    return regressions


def _format_slice(regression: _Regression) -> str:
    return f"{truncate_text(regression.column)} = {truncate_text(regression.slice_value)}"


def _build_regression_row(result: TaskResult, regression: _Regression) -> list[Cell]:
    subset = result.slices[regression.column][regression.slice_value]
    score = subset.models[regression.model].values[result.scored_split][regression.metric]
    value, opponent_value = format_column([score, regression.comparison.baseline])
    return [
        Cell(_format_slice(regression)),
        Cell(regression.model),
        Cell(get_opponent_name(result, regression.comparison)),
        Cell(result.metrics[regression.metric].title),
        Cell(f"{subset.rows[result.scored_split]:,}"),
        Cell(value, Style.BAD),
        Cell(opponent_value),
    ]


def _describe_tested_slices(result: TaskResult) -> Line:
    tested_count = sum(
        any(comparison.gain_interval for model in subset.models.values() for _, comparison in _list_comparisons(model))
        for subsets in result.slices.values()
        for subset in subsets.values()
    )
    columns = format_list(result.slices, 4)
    if not tested_count:
        return Line(f"No slice of {columns} has a verdict; --show slices lists their values.")
    opponents = f"{result.reference} or the baseline" if result.reference else "the baseline"
    return Line(f"No model is clearly worse than {opponents} in {format_count(tested_count, 'slice')} of {columns}.")


def _build_loss_table(result: TaskResult, column: str, subsets: Mapping[str, SubsetResult]) -> Table:
    labels = [
        [Cell(truncate_text(slice_value)), Cell(f"{subset.rows[result.scored_split]:,}")]
        for slice_value, subset in subsets.items()
    ]
    values = [_get_baseline_values(result, subset) for subset in subsets.values()]
    return _append_metric_columns(result, Table([column, "Rows"], labels), values)


def _build_model_table(result: TaskResult, column: str, subsets: Mapping[str, SubsetResult]) -> Table:
    opponents = [*([result.reference] if result.reference else []), "baseline"]
    rows: list[list[Cell]] = []
    values = []
    section_starts = []
    for slice_value, subset in subsets.items():
        first_row = len(rows)
        for name in list_model_names(result):
            model = subset.models[name]
            comparisons = [model.versus_reference or {}, model.versus_baseline][-len(opponents) :]
            rows.append([Cell(""), Cell(name), *(_build_verdict_cell(result, item) for item in comparisons), Cell("")])
            values.append(model.values[result.scored_split])
        rows.append([Cell(""), Cell("baseline"), *(Cell("") for _ in opponents), Cell("")])
        values.append(_get_baseline_values(result, subset))
        rows[first_row][0] = Cell(truncate_text(slice_value))
        rows[first_row][-1] = Cell(f"{subset.rows[result.scored_split]:,}")
        section_starts.append(first_row)
    header = [column, "Predictor", *(f"vs {opponent}" for opponent in opponents), "Rows"]
    table = Table(header, rows, text_column_count=len(header) - 1, section_starts=tuple(section_starts))
    return _append_metric_columns(result, table, values)


def _get_baseline_values(result: TaskResult, subset: SubsetResult) -> MetricValues:
    """Return, for each metric, the value of the baseline that models are compared with, or else of its constant."""
    values: MetricValues = {}
    for loss, baseline in subset.baselines.items():
        if loss in baseline.values[result.scored_split]:
            values[loss] = baseline.values[result.scored_split][loss]
    for model in subset.models.values():
        values |= {key: comparison.baseline for key, comparison in model.versus_baseline.items()}
    return values


def _build_verdict_cell(result: TaskResult, comparisons: Mapping[str, Comparison]) -> Cell:
    """Name the metrics on which the model is worse or, if there are none, those on which it is better."""
    for verdict in Verdict.WORSE, Verdict.BETTER:
        titles = [result.metrics[key].title for key, comparison in comparisons.items() if comparison.verdict is verdict]
        if titles and len(titles) == len(comparisons):
            return Cell(verdict, VERDICT_STYLES[verdict])
        if titles:
            short_form = f"{verdict} {len(titles)}/{len(comparisons)}"
            return Cell(f"{verdict}: {', '.join(titles)}", VERDICT_STYLES[verdict], (short_form,))
    return Cell(Verdict.UNCLEAR) if comparisons else NOT_APPLICABLE


def _append_metric_columns(result: TaskResult, table: Table, values_by_row: list[MetricValues]) -> Table:
    for key, metric in result.metrics.items():
        if any(key in values for values in values_by_row):
            table.header.append(metric.title)
            texts = format_column([values.get(key) for values in values_by_row])
            for row, values, text in zip(table.rows, values_by_row, texts, strict=True):
                row.append(Cell(text) if key in values else NOT_APPLICABLE)
    return table
