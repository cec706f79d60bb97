"""Charts of the target's distribution and of each loss as a function of the constant."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evalcli._utils.formatting import format_metric_value
from evalcli.core.predictions import PredictionType
from evalcli.evaluation.chart_data import Plot, RiskCurve, TargetDistribution
from evalcli.evaluation.results import TaskResult
from evalcli.reporting.histogram import describe_distribution, locate_constants
from evalcli.reporting.plots.canvas import GRAY, PALETTE, Canvas, format_label
from evalcli.reporting.predictions import build_prediction_cell

_HEADROOM = 1.6  # the limit of the fraction axis relative to the largest fraction, which leaves space for labels


def iter_distribution_plots(canvas: Canvas, result: TaskResult) -> Iterator[Plot]:
    """Yield a histogram of each split, with the constants marked."""
    if result.charts is None:
        return
    distribution = result.charts.distribution
    draw = _draw_numeric_histogram if distribution.edges else _draw_label_histogram
    limit = _HEADROOM * (max(max(values, default=0) for values in distribution.fractions.values()) or 1)
    for split_name, fractions in distribution.fractions.items():
        caption = f"{split_name.title()}: {describe_distribution(distribution)}, and the best constants"
        yield canvas.render_plot(caption, partial(draw, result, distribution, fractions, limit), distribution.labels)


def iter_risk_plots(canvas: Canvas, result: TaskResult) -> Iterator[Plot]:
    """Yield the risk curve of each loss that has one."""
    split_name = next(iter(result.overall.rows))
    for loss, curve in (result.charts.risks if result.charts else {}).items():
        title, best_value = result.losses[loss], format_metric_value(curve.values[curve.best_index])
        constant = build_prediction_cell(result.overall.baselines[loss], result.positive).text
        labels = [label for label in curve.constants if isinstance(label, str)]
        draw = partial(_draw_risk_bars if labels else _draw_risk_line, title, curve)
        yield canvas.render_plot(f"{title} on {split_name}: {best_value} at {constant}", draw, labels)


def _draw_numeric_histogram(
    result: TaskResult, distribution: TargetDistribution, fractions: list[float], limit: float, axes: Axes
) -> None:
    """A density is scaled to the fraction of rows that it expects in a bin."""
    edges = distribution.edges
    axes.stairs(fractions, edges, fill=True, color=GRAY, alpha=0.4)
    grid, bin_width = np.linspace(edges[0], edges[-1], 200), edges[1] - edges[0]
    handles, labels = [], []
    for index, (loss, baseline) in enumerate(result.overall.baselines.items()):
        value, color = baseline.prediction, PALETTE[index % len(PALETTE)]
        match baseline.prediction_type:
            case PredictionType.NUMBER:
                handles.append(axes.axvline(value, 0, 0.75, linewidth=1.2, color=color))
            case PredictionType.NORMAL if value["std"] > 0:
                density = np.exp(-(((grid - value["mean"]) / value["std"]) ** 2) / 2) / math.sqrt(2 * math.pi)
                handles += axes.plot(grid, density * bin_width / value["std"], color=color)
            case PredictionType.UNIFORM if value["high"] > value["low"]:
                height = bin_width / (value["high"] - value["low"])
                handles += axes.plot(np.repeat([value["low"], value["high"]], 2), [0, height, height, 0], color=color)
            case _:
                continue
        labels.append(format_label(result.losses[loss]))
    if handles:
        axes.legend(handles, labels, ncols=3, loc="upper center", columnspacing=1, handlelength=1.2)
    axes.set(xlabel=format_label(result.target[0], 40), ylim=(0, limit))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_label_histogram(
    result: TaskResult, distribution: TargetDistribution, fractions: list[float], limit: float, axes: Axes
) -> None:
    axes.barh(range(len(fractions)), fractions, color=GRAY, alpha=0.6)
    for index, losses in locate_constants(result, distribution).items():
        text = f" ◀ {format_label(', '.join(losses), 18)}"
        axes.text(fractions[index], index, text, va="center", color=PALETTE[1], size=9)
    axes.set_xlim(0, limit)
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(1, limit)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_risk_bars(title: str, curve: RiskCurve, axes: Axes) -> None:
    colors = [PALETTE[index == curve.best_index] for index in range(len(curve.values))]
    axes.barh(range(len(curve.values)), np.where(np.isfinite(curve.values), curve.values, np.nan), color=colors)
    axes.set_xlabel(format_label(title, 40))


def _draw_risk_line(title: str, curve: RiskCurve, axes: Axes) -> None:
    axes.plot(curve.constants, np.where(np.isfinite(curve.values), curve.values, np.nan), color=PALETTE[0])
    axes.plot([curve.constants[curve.best_index]], [curve.values[curve.best_index]], "o", color=PALETTE[1])
    axes.set_xlabel(format_label(curve.axis, 50))
    if isinstance(curve.constants[0], int):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
