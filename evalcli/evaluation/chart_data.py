"""The charts of a report, and the numbers behind them."""

from collections.abc import Sequence
from typing import NamedTuple


class TargetDistribution(NamedTuple):
    """A histogram of the target: by `edges` for numbers, else by `labels`."""

    unit: str
    fractions: dict[str, list[float]]  # by "train" and "test"
    edges: list[float]
    labels: list[str]
    omitted_label_count: int = 0


class RiskCurve(NamedTuple):
    """A loss on the fitted rows, for the best constant and for its neighbours."""

    axis: str
    constants: Sequence[float] | Sequence[str]
    values: list[float]
    best_index: int


class Curve(NamedTuple):
    """The vertices of a polyline in the unit square."""

    x: list[float]
    y: list[float]


class ModelCurves(NamedTuple):
    """A classifier's diagnostic curves. One that is undefined for its prediction type or labels is None."""

    reliability: Curve | None = None
    roc: Curve | None = None
    precision_recall: Curve | None = None


class ChartData(NamedTuple):
    """`risks` is by loss, and `models` by model name."""

    distribution: TargetDistribution
    risks: dict[str, RiskCurve]
    models: dict[str, ModelCurves]


class Plot(NamedTuple):
    """A chart as an `<svg>` element, and its caption as plain text."""

    caption: str
    svg: str


class TaskPlots(NamedTuple):
    """The drawn charts of a task, by section of the HTML report."""

    skills: list[Plot]
    curves: list[Plot]
    distributions: list[Plot]
    risks: list[Plot]
    slices: list[Plot]
