"""The result of a task, as plain records. This module does not import numpy."""

from enum import StrEnum
from typing import Any, NamedTuple

from evalcli.core.diagnostic import Diagnostic
from evalcli.evaluation.chart_data import ChartData, TaskPlots
from evalcli.evaluation.gate_rules import Gate
from evalcli.evaluation.predictors import PredictorKey

MetricValues = dict[str, float | None]  # by metric key; None is undefined
Interval = tuple[float, float]


class Verdict(StrEnum):
    """The outcome of a comparison."""

    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"


class MetricInfo(NamedTuple):
    """How a metric is displayed."""

    title: str
    greater_is_better: bool
    shows_complement: bool = False
    has_direction: bool = True


class GroupResult(NamedTuple):
    """A group's values of the `by` columns, its train row count, and its constant in JSON form."""

    group: dict[str, str]
    rows: int
    prediction: Any


class BaselineResult(NamedTuple):
    """A constant or, with `groups`, one constant per group. In a slice, only the first three fields are set.

    Attributes
    ----------
    metric
        The key under which `values` has the baseline's own loss.
    values
        By split name, "train" or "test".
    prediction
        The constant in JSON form.
    range
        Every value in it is optimal.
    bound
        A train value that no constant can improve on, if `optimal` could not be proven.
    """

    metric: str
    values: dict[str, MetricValues]
    prediction_type: str = ""
    prediction: Any = None
    caption: str = ""
    range: Interval | None = None
    optimal: bool | None = None
    bound: float | None = None
    decomposition: MetricValues | None = None
    group_count: int | None = None
    groups: list[GroupResult] | None = None


class Comparison(NamedTuple):
    """A model against a predictor of the `PredictorKind` `against`, whose value is `baseline`.

    Attributes
    ----------
    blocked_by
        "test_constant" if the model beats `against`, but the verdict is unclear since it does not also beat the best
        constant of the scored rows.
    p_value
        Two-sided, for a gain of 0, without a multiplicity correction. It is not part of the JSON report.
    """

    against: str
    baseline: float | None
    gain: float | None = None
    skill: float | None = None
    gain_interval: Interval | None = None
    skill_interval: Interval | None = None
    verdict: Verdict = Verdict.UNCLEAR
    blocked_by: str | None = None
    p_value: float | None = None


class ScoreDecomposition(NamedTuple):
    """value = miscalibration − discrimination + uncertainty. Recalibration would gain `miscalibration`."""

    miscalibration: float
    discrimination: float
    uncertainty: float


class ClassResult(NamedTuple):
    """One label against all others. `support` is its total weight. An undefined ratio is None."""

    precision: float | None
    recall: float | None
    f1: float | None
    support: float


class ModelResult(NamedTuple):
    """A model's results. The fields after `versus_reference` are not set in a slice.

    Attributes
    ----------
    values
        By split name.
    versus_baseline, thresholds, versus_reference, value_intervals, decomposition
        By metric key.
    per_class, confusion
        By true label. `confusion` has the non-zero weight of each predicted label.
    """

    values: dict[str, MetricValues]
    versus_baseline: dict[str, Comparison]
    thresholds: dict[str, float]
    versus_reference: dict[str, Comparison] | None = None
    value_intervals: dict[str, Interval | None] | None = None
    decomposition: dict[str, ScoreDecomposition] | None = None
    per_class: dict[str, ClassResult] | None = None
    confusion: dict[str, dict[str, float]] | None = None


class SubsetResult(NamedTuple):
    """The results on all rows, or on one slice. `rows` has the row count of each split.

    `auxiliary_baselines` has the values on the scored split by `PredictorKind`. Each is of a prediction that is
    tuned to its metric.
    """

    rows: dict[str, int]
    baselines: dict[str, BaselineResult]
    group_baselines: dict[str, BaselineResult]
    models: dict[str, ModelResult]
    auxiliary_baselines: dict[str, MetricValues]


class GateResult(NamedTuple):
    """`value` is the quantity that the rule tests, and `score` is the predictor's value of `metric`.

    These describe all scored rows, also if the gate is on slices. `failed_slices` is None if it is not, and
    `tested_slice_count` counts the slices that were large enough. `confirmable_margin` is the smallest margin with
    which a non-inferiority gate would pass, if it failed only because its interval is too wide.
    """

    gate: Gate
    metric: str
    value: float | None
    passed: bool
    score: float | None
    comparison: Comparison | None = None
    failed_slices: list[str] | None = None
    tested_slice_count: int = 0
    confirmable_margin: float | None = None


class LeaderboardEntry(NamedTuple):
    """`tied_with_best` is true unless the model is significantly worse than the first, after Holm's correction."""

    model: str
    value: float | None
    tied_with_best: bool


class Leaderboard(NamedTuple):
    """All models by `metric`, best first."""

    metric: str
    models: list[LeaderboardEntry]


class RowPreview(NamedTuple):
    """The first scored rows. True values and predictions are in the JSON form of a constant, one per row."""

    y_true: list[Any]
    predictions: dict[PredictorKey, list[Any]]


class CostMatrix(NamedTuple):
    """`costs[i][j]` is the cost of the action `predicted[j]` under the label `true[i]`, or its formula.

    A large table with a `default` is truncated. It is then given in full by `default` and `cells`, which are the
    (label, action, cost) that override it, except for a diagonal of 0.
    """

    true: list[str]
    predicted: list[str]
    costs: list[list[float | str]]
    default: float | None = None
    cells: list[tuple[str, str, float | str]] | None = None


class TaskResult(NamedTuple):
    """Everything that a report shows.

    Attributes
    ----------
    scored_split
        The split that models and gates refer to: "test", or "train" if there is no other.
    dropped
        The number of rows without a target, by split name.
    metrics
        In the order of the table's columns.
    losses
        The title of each baseline's loss.
    spec
        The path of the spec, in a batch.
    reference
        The name of the model that `versus_reference` refers to.
    row_unit
        What the row counts count: "row" or "query".
    """

    task: str
    target: list[str]
    target_space: str
    scored_split: str
    overall: SubsetResult
    dropped: dict[str, int]
    metrics: dict[str, MetricInfo]
    losses: dict[str, str]
    confidence: float
    by: list[str]
    slices: dict[str, dict[str, SubsetResult]]
    gates: list[GateResult]
    diagnostics: list[Diagnostic]
    positive: str | None = None
    folds: int | None = None
    cost_matrix: CostMatrix | None = None
    charts: ChartData | None = None
    plots: TaskPlots | None = None  # if a worker of a batch has already drawn them
    spec: str | None = None
    reference: str | None = None
    row_unit: str = "row"
    leaderboard: Leaderboard | None = None
    preview: RowPreview | None = None

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return all(gate.passed for gate in self.gates)

    @property
    def exit_status(self) -> int:
        """0, or 1 if a gate failed."""
        return 0 if self.passed else 1


class TaskFailure(NamedTuple):
    """A task of a batch that raised an error."""

    task: str
    spec: str
    error: str
    exit_status: int


BatchResults = list[TaskResult | TaskFailure]
