"""Charts of the models: skill with confidence intervals, and the curves of classifiers."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from evalcli.core.target_type import TargetType
from evalcli.evaluation.chart_data import Curve, Plot
from evalcli.evaluation.results import Comparison, TaskResult, Verdict
from evalcli.reporting.plots.canvas import GRAY, PALETTE, Canvas
from evalcli.reporting.slices import select_slices
from evalcli.reporting.verdicts import get_primary_metric, list_model_names

_MIN_SKILL = -1.0  # the axis ends here, so that one bad model does not compress the others
_MAX_PLOTTED_SLICES = 12

_ComparisonsByRow = Mapping[str, Mapping[str, Comparison]]  # by row label, then by model


def assign_colors(result: TaskResult) -> dict[str, str]:
    """Return the color of each plotted model: the reference, and the best of the others."""
    names = list_model_names(result)
    plotted_names = sorted(names, key=lambda name: name != result.reference)[: len(PALETTE)]
    return dict(zip((name for name in names if name in plotted_names), PALETTE, strict=False))


def iter_skill_plots(canvas: Canvas, result: TaskResult) -> Iterator[Plot]:
    """Yield the skill over the reference and over the baseline. A metric without skill gets a chart of its gain."""
    colors, models = assign_colors(result), result.overall.models
    comparisons_by_opponent = {
        result.reference or "": {name: models[name].versus_reference or {} for name in colors},
        "the baseline": {name: models[name].versus_baseline for name in colors},
    }
    for opponent, comparisons_by_model in comparisons_by_opponent.items():
        rows = {
            metric.title: {name: items[key] for name, items in comparisons_by_model.items() if key in items}
            for key, metric in result.metrics.items()
        }
        skill_rows = {title: row for title, row in rows.items() if _has_skill(row)}
        yield from _iter_forest_plot(canvas, f"Skill over {opponent}", skill_rows, colors)
        for title, row in rows.items():
            if title not in skill_rows:
                yield from _iter_forest_plot(canvas, f"Gain over {opponent} on {title}", {title: row}, colors)


def iter_slice_plots(canvas: Canvas, result: TaskResult) -> Iterator[Plot]:
    """Yield, for each slice column, the comparison on the primary metric with the reference or else the baseline."""
    colors, key = assign_colors(result), get_primary_metric(result)
    if key is None:
        return
    for column, subsets in result.slices.items():
        rows: dict[str, dict[str, Comparison]] = {}
        for slice_value, subset in select_slices(subsets, _MAX_PLOTTED_SLICES).items():
            for name in colors:
                model = subset.models[name]
                comparisons = (model.versus_reference or {}) if result.reference else model.versus_baseline
                if key in comparisons:
                    rows.setdefault(slice_value, {})[name] = comparisons[key]
        caption = f"{result.metrics[key].title} against {result.reference or 'the baseline'}, by {column}"
        yield from _iter_forest_plot(canvas, caption, rows, colors)


def iter_curve_plots(canvas: Canvas, result: TaskResult) -> Iterator[Plot]:
    """Yield the reliability, ROC and precision-recall charts, each with a line per model."""
    if result.charts is None:
        return
    colors = assign_colors(result)
    event, average = "the most probable label", "one-vs-rest macro average"
    if result.positive is not None:
        event = average = f"label {result.positive}"
    elif result.target_space == TargetType.SET:
        event = "all labels"
    charts = [
        (f"Reliability (isotonic fit), {event}", ("Predicted probability", "Observed frequency"), True),
        (f"ROC curve, {average}", ("False positive rate", "True positive rate"), True),
        (f"Precision-recall curve, {average}", ("Recall", "Precision"), False),
    ]
    for index, (caption, axis_labels, has_diagonal) in enumerate(charts):
        curves = {name: curve for name in colors if (curve := result.charts.models[name][index])}
        if curves:
            yield canvas.render_plot(caption, partial(_draw_curves, curves, colors, axis_labels, has_diagonal))


def _has_skill(comparisons: Mapping[str, Comparison]) -> bool:
    return any(item.skill is not None and math.isfinite(item.skill) for item in comparisons.values())


def _iter_forest_plot(canvas: Canvas, caption: str, rows: _ComparisonsByRow, colors: dict[str, str]) -> Iterator[Plot]:
    """Yield one chart, or none if no gain is finite."""
    gains = [comparison.gain for row in rows.values() for comparison in row.values()]
    if any(gain is not None and math.isfinite(gain) for gain in gains):
        row_inches = 0.16 + 0.1 * max(map(len, rows.values()))
        yield canvas.render_plot(caption, partial(_draw_forest, rows, colors), list(rows), row_inches)


def _draw_forest(rows: _ComparisonsByRow, colors: dict[str, str], axes: Axes) -> None:
    """A hollow marker is an unclear verdict. A triangle is a skill below `_MIN_SKILL`."""
    shows_skill = any(map(_has_skill, rows.values()))
    lower_limit = _MIN_SKILL if shows_skill else -math.inf
    axes.axvline(0, color=GRAY, linewidth=0.8)
    for row_index, row in enumerate(rows.values()):
        for model_index, (name, comparison) in enumerate(row.items()):
            y, color = row_index + 0.7 * ((model_index + 0.5) / len(row) - 0.5), colors[name]
            value = comparison.skill if shows_skill else comparison.gain
            interval = comparison.skill_interval if shows_skill else comparison.gain_interval
            if interval:
                axes.plot([max(bound, lower_limit) for bound in interval], [y, y], color=color)
            if value is not None:
                face_color = "white" if comparison.verdict is Verdict.UNCLEAR else color
                marker = "<" if value < lower_limit else "o"
                axes.plot([max(value, lower_limit)], [y], marker, color=color, markerfacecolor=face_color)
    axes.set_xlabel("Skill (right is better)" if shows_skill else "Gain (right is better)")
    if shows_skill:
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_curves(
    curves: dict[str, Curve], colors: dict[str, str], axis_labels: tuple[str, str], has_diagonal: bool, axes: Axes
) -> None:
    if has_diagonal:
        axes.plot([0, 1], [0, 1], "--", color=GRAY, linewidth=0.8)
    for name, curve in reversed(curves.items()):  # the best model is on top
        axes.plot(curve.x, curve.y, color=colors[name], linewidth=1.4)
    axes.set(xlabel=axis_labels[0], ylabel=axis_labels[1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
