"""The report in long format, with one value per row, for CSV and for DataFrames."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evalcli.evaluation.results import (
    BaselineResult,
    BatchResults,
    Comparison,
    Interval,
    MetricValues,
    ModelResult,
    SubsetResult,
    TaskFailure,
    TaskResult,
)
from evalcli.reporting.csv_writer import render_rows
from evalcli.reporting.diagnostics import format_diagnostics
from evalcli.reporting.gates import format_requirement


class ReportRow(NamedTuple):
    """A row of the CSV report. docs/output.md describes the columns."""

    task: str
    kind: str
    name: str = ""
    split: str = ""
    slice_column: str = ""
    slice_value: str = ""
    metric: str = ""
    statistic: str = ""
    value: float | None = None
    text: str = ""


def render_csv(results: BatchResults, is_batch: bool, show: Collection[str] = ()) -> str:
    """Return the rows of all `results` as CSV. It has every value, whatever `is_batch` and `show` are."""
    return render_rows(ReportRow._fields, [row for result in results for row in iter_report_rows(result)])


def iter_report_rows(result: TaskResult | TaskFailure) -> Iterator[ReportRow]:
    """Yield the overall values of `result`, then those of its slices, its gates and its notes."""
    if isinstance(result, TaskFailure):
        yield ReportRow(result.task, "error", text=result.error)
        return
    template = ReportRow(result.task, "", split=result.scored_split, statistic="value")
    yield from _iter_subset_rows(result.overall, template)
    for split_name, row_count in result.dropped.items():
        yield template._replace(kind="dropped", split=split_name, value=row_count)
    for column, subsets in result.slices.items():
        for slice_value, subset in subsets.items():
            yield from _iter_subset_rows(subset, template._replace(slice_column=column, slice_value=slice_value))
    if result.leaderboard:
        for rank, entry in enumerate(result.leaderboard.models, 1):
            row = template._replace(kind="leaderboard", name=entry.model, metric=result.leaderboard.metric)
            yield row._replace(statistic="rank", value=rank, text="tied_with_best" if entry.tied_with_best else "")
    for gate in result.gates:
        row = template._replace(kind="gate", name=format_requirement(gate), metric=gate.metric)
        yield row._replace(value=gate.value, text="passed" if gate.passed else "failed")
        for slice_value in gate.failed_slices or ():
            yield row._replace(kind="failed_slice", statistic="", text=slice_value)
    for note in format_diagnostics(result.diagnostics):
        yield ReportRow(result.task, "note", text=note)


def _iter_subset_rows(subset: SubsetResult, template: ReportRow) -> Iterator[ReportRow]:
    for kind, baselines in ("baseline", subset.baselines), ("group_baseline", subset.group_baselines):
        for loss, baseline in baselines.items():
            yield from _iter_baseline_rows(baseline, template._replace(kind=kind, name=loss))
    for kind, values in subset.auxiliary_baselines.items():
        for metric, value in values.items():
            yield template._replace(kind="auxiliary_baseline", name=str(kind), metric=metric, value=value)
    for name, model in subset.models.items():
        yield from _iter_model_rows(model, template._replace(kind="model", name=name))
        yield from _iter_class_rows(model, template._replace(name=name))
    for split_name, row_count in subset.rows.items():
        yield template._replace(kind="rows", split=split_name, value=row_count)


def _iter_baseline_rows(baseline: BaselineResult, template: ReportRow) -> Iterator[ReportRow]:
    if isinstance(baseline.prediction, str):
        template = template._replace(text=baseline.prediction)
    elif baseline.prediction is not None:
        template = template._replace(text=json.dumps(baseline.prediction, ensure_ascii=False))
    for split_name, values in baseline.values.items():
        for metric, value in values.items():
            yield template._replace(split=split_name, metric=metric, value=value)
    for statistic, value in (baseline.decomposition or {}).items():
        yield template._replace(metric=baseline.metric, statistic=statistic, value=value)
    if baseline.bound is not None:
        fitted_split = next(iter(baseline.values))
        yield template._replace(split=fitted_split, metric=baseline.metric, statistic="bound", value=baseline.bound)


def _iter_model_rows(model: ModelResult, template: ReportRow) -> Iterator[ReportRow]:
    for metric, value in model.values[template.split].items():
        statistics = {"value": value, **_get_bound_statistics("value", (model.value_intervals or {}).get(metric))}
        if model.decomposition and metric in model.decomposition:
            statistics |= model.decomposition[metric]._asdict()
        yield from _iter_statistic_rows(statistics, template._replace(metric=metric))
    for metric, comparison in model.versus_baseline.items():
        yield from _iter_comparison_rows(comparison, "baseline", template._replace(metric=metric))
    for metric, comparison in (model.versus_reference or {}).items():
        row = template._replace(kind="versus_reference", metric=metric)
        yield from _iter_comparison_rows(comparison, "reference", row)


def _iter_class_rows(model: ModelResult, template: ReportRow) -> Iterator[ReportRow]:
    for label, values in (model.per_class or {}).items():
        for metric, value in values._asdict().items():
            yield template._replace(kind="class", metric=metric, value=value, text=label)
    for label, weights in (model.confusion or {}).items():
        for predicted_label, weight in weights.items():
            yield template._replace(
                kind="confusion", value=weight, text=json.dumps([label, predicted_label], ensure_ascii=False)
            )


def _iter_comparison_rows(comparison: Comparison, opponent: str, template: ReportRow) -> Iterator[ReportRow]:
    statistics = {opponent: comparison.baseline, "gain": comparison.gain, "skill": comparison.skill}
    statistics |= _get_bound_statistics("gain", comparison.gain_interval) | _get_bound_statistics(
        "skill", comparison.skill_interval
    )
    yield from _iter_statistic_rows(statistics, template._replace(text=str(comparison.verdict)))
    if opponent == "baseline":
        yield template._replace(statistic="against", text=str(comparison.against))
    if comparison.blocked_by:
        yield template._replace(statistic="blocked_by", text=str(comparison.blocked_by))


def _iter_statistic_rows(statistics: MetricValues, template: ReportRow) -> Iterator[ReportRow]:
    return (template._replace(statistic=statistic, value=value) for statistic, value in statistics.items())


def _get_bound_statistics(statistic: str, interval: Interval | None) -> MetricValues:
    return {f"{statistic}_low": interval[0], f"{statistic}_high": interval[1]} if interval else {}
