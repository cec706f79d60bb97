"""The main table of a report: a row per predictor and a column per metric."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcli._utils.formatting import format_count, format_list
from evalcli.evaluation.predictors import PredictorKind
from evalcli.evaluation.results import BaselineResult, Interval, MetricInfo, MetricValues, TaskResult
from evalcli.reporting.blocks import NOT_APPLICABLE, Cell, Style, Table
from evalcli.reporting.precision import choose_decimals, format_column, format_fixed
from evalcli.reporting.predictions import build_prediction_cell
from evalcli.reporting.verdicts import BASELINE_NAMES, get_primary_metric, list_model_names

# The other auxiliary baselines are listed only if a comparison uses them.
_ALWAYS_LISTED_KINDS = (
    PredictorKind.PRIOR,
    PredictorKind.GROUP_PRIOR,
    PredictorKind.NAIVE,
    PredictorKind.SEASONAL_NAIVE,
    PredictorKind.POPULARITY,
)


class _PredictorRow(NamedTuple):
    """`labels` are the text cells. `fitted_keys` are the metrics that the predictor was fitted for."""

    labels: list[Cell]
    values: MetricValues
    fitted_keys: tuple[str, ...] = ()
    interval: Interval | None = None


def build_main_table(result: TaskResult) -> Table:
    """Return the values on the scored rows: by model if there are models, otherwise by loss."""
    return _build_model_table(result) if result.overall.models else build_baseline_table(result, result.scored_split)


def build_baseline_table(result: TaskResult, split_name: str) -> Table:
    """Return a row for each loss, with its constant and that constant's values on `split_name`."""
    overall = result.overall
    rows = [
        _PredictorRow([Cell(result.losses[loss]), _describe_baseline(result, baseline)], values, (baseline.metric,))
        for loss, baseline in (*overall.baselines.items(), *overall.group_baselines.items())
        for values in [baseline.values[split_name]]
    ]
    section_starts = (len(overall.baselines), len(rows))
    if split_name == result.scored_split:
        rows += [_PredictorRow([Cell("each"), Cell(name)], values) for name, values in list_auxiliary_baselines(result)]
    return _build_table(result, ["Best for", "Prediction"], rows)._replace(section_starts=section_starts)


def list_auxiliary_baselines(result: TaskResult) -> list[tuple[str, MetricValues]]:
    """Return the name and the values of each auxiliary baseline that the tables list."""
    used_kinds = {
        kind
        for model in result.overall.models.values()
        for comparison in model.versus_baseline.values()
        for kind in (comparison.against, comparison.blocked_by)
    }
    return [
        (BASELINE_NAMES[kind], values)
        for kind, values in result.overall.auxiliary_baselines.items()
        if kind in used_kinds or kind in _ALWAYS_LISTED_KINDS
    ]


def _build_model_table(result: TaskResult) -> Table:
    primary_key = get_primary_metric(result) or ""
    rows = []
    for name in list_model_names(result):
        model = result.overall.models[name]
        label = Cell(f"{name} (reference)" if name == result.reference else name)
        interval = (model.value_intervals or {}).get(primary_key)
        rows.append(_PredictorRow([label], model.values[result.scored_split], interval=interval))
    model_count = len(rows)
    rows += _merge_baselines(result)
    rows += [_PredictorRow([Cell(name)], values) for name, values in list_auxiliary_baselines(result)]
    table = _build_table(result, ["Predictor"], rows, primary_key)
    interval_title = _format_interval_title(result)
    interval_column = table.header.index(interval_title) if interval_title in table.header else None
    return table._replace(section_starts=(model_count,), optional_column=interval_column)


def _format_interval_title(result: TaskResult) -> str:
    return f"{result.confidence * 100:g}% interval"


def _merge_baselines(result: TaskResult) -> list[_PredictorRow]:
    """Return a row for each distinct prediction. Of undefined and infinite values, only its own losses' are kept."""
    duplicates: list[list[BaselineResult]] = []
    for baseline in (*result.overall.baselines.values(), *result.overall.group_baselines.values()):
        matches = next((group for group in duplicates if _is_same_prediction(group[0], baseline)), None)
        if matches is None:
            duplicates.append([baseline])
        else:
            matches.append(baseline)
    rows = []
    for baselines in duplicates:
        values = {
            key: value
            for baseline in baselines
            for key, value in baseline.values[result.scored_split].items()
            if key == baseline.metric or (value is not None and math.isfinite(value))
        }
        fitted_keys = tuple(baseline.metric for baseline in baselines)
        rows.append(_PredictorRow([_build_baseline_label(result, baselines[0], fitted_keys)], values, fitted_keys))
    return _disambiguate_labels(result, rows)


def _disambiguate_labels(result: TaskResult, rows: list[_PredictorRow]) -> list[_PredictorRow]:
    """Name a baseline by its losses if the shortest form of its prediction is also that of another baseline."""
    shortest_forms = [(row.labels[0].text, *row.labels[0].short_forms)[-1] for row in rows]
    return [
        row._replace(labels=[Cell(f"baseline for {_format_titles(result, row.fitted_keys)}")])
        if shortest_forms.count(form) > 1
        else row
        for row, form in zip(rows, shortest_forms, strict=True)
    ]


def _format_titles(result: TaskResult, keys: Sequence[str]) -> str:
    return format_list((result.metrics[key].title for key in keys), 2)


def _is_same_prediction(first: BaselineResult, second: BaselineResult) -> bool:
    """Equal constants can have different values: under cross-validation, each fold has its own fit."""
    if (first.prediction_type, first.prediction, first.groups) != (
        second.prediction_type,
        second.prediction,
        second.groups,
    ):
        return False
    return all(
        second.values[split_name].get(key, value) == value
        for split_name, values in first.values.items()
        for key, value in values.items()
    )


def _build_baseline_label(result: TaskResult, baseline: BaselineResult, fitted_keys: Sequence[str]) -> Cell:
    if baseline.groups is not None:
        titles = _format_titles(result, fitted_keys)
        return Cell(f"baseline by {format_list(result.by, 3)}, for {titles}", short_forms=(f"by group, for {titles}",))
    cell = build_prediction_cell(baseline, result.positive)
    forms = [f"baseline: {form}" for form in (cell.text, *cell.short_forms)]
    return Cell(forms[0], short_forms=tuple(forms[1:]))


def _describe_baseline(result: TaskResult, baseline: BaselineResult) -> Cell:
    if baseline.groups is None:
        return build_prediction_cell(baseline, result.positive)
    text = f"by {format_list(result.by, 3)}"
    return Cell(f"{text} ({format_count(baseline.group_count or 0, 'group')})", short_forms=(text, "by group"))


def _build_table(result: TaskResult, header: list[str], rows: list[_PredictorRow], interval_key: str = "") -> Table:
    """Append the metric columns to the label columns that `header` names."""
    columns = list(_iter_columns(result, rows, interval_key))
    cells = [[*row.labels, *(column[index] for _, column in columns)] for index, row in enumerate(rows)]
    return Table([*header, *(title for title, _ in columns)], cells, text_column_count=len(header))


def _iter_columns(result: TaskResult, rows: list[_PredictorRow], interval_key: str) -> Iterator[tuple[str, list[Cell]]]:
    for key, metric in result.metrics.items():
        if not any(key in row.values for row in rows):
            continue
        values = [row.values.get(key) for row in rows]
        styles = _select_styles(key, metric, rows)
        yield metric.title, _build_cells(key, rows, format_column(values), styles)
        if key == interval_key and any(row.interval for row in rows):
            decimals = choose_decimals(values)
            texts = [" to ".join(format_fixed(bound, decimals) for bound in row.interval or ()) for row in rows]
            yield _format_interval_title(result), [Cell(text, Style.NOTE) for text in texts]
        if metric.shows_complement and key in result.overall.baselines and not result.overall.models:
            complements = format_column([None if value is None else 1 - value for value in values])
            yield f"1−{metric.title}", _build_cells(key, rows, complements, styles)


def _build_cells(key: str, rows: list[_PredictorRow], texts: list[str], styles: list[Style]) -> list[Cell]:
    return [
        Cell(text, style) if key in row.values else NOT_APPLICABLE
        for row, text, style in zip(rows, texts, styles, strict=True)
    ]


def _select_styles(key: str, metric: MetricInfo, rows: list[_PredictorRow]) -> list[Style]:
    values = [row.values.get(key) for row in rows]
    finite_values = [value for value in values if value is not None and math.isfinite(value)]
    best_value = math.nan
    if len(finite_values) > 1 and metric.has_direction:
        best_value = max(finite_values) if metric.greater_is_better else min(finite_values)
    styles = []
    for row, value in zip(rows, values, strict=True):
        style = Style.FITTED if key in row.fitted_keys else Style.PLAIN
        is_best = value is not None and math.isclose(value, best_value, rel_tol=1e-12)
        styles.append(style | Style.BEST if is_best else style)
    return styles
