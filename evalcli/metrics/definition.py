"""The declaration of a metric, and a metric bound to its parameter and target space."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli._utils.text import format_number
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.costs import RowArrays
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import ROW_ARRAY_TYPES, compute_row_array, is_partitioned
from evalcli.core.predictions import FitResult, Prediction, PredictionType
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType


class UndefinedMetricError(Exception):
    """The metric has no value on these rows. `reason` is a code of `evalcli.reporting.diagnostics`."""

    def __init__(self, reason: str, is_in_fold: bool = False) -> None:
        super().__init__(reason, is_in_fold)
        self.reason = reason
        self.is_in_fold = is_in_fold


class Scores(NamedTuple):
    """A metric's value in each segment of a dataset.

    Attributes
    ----------
    values
        Shape (G,). Arbitrary where the metric is undefined.
    undefined
        For each reason of an UndefinedMetricError, a mask (G,) of the segments to which it applies.
    """

    values: FloatArray
    undefined: Mapping[str, BoolArray] = MappingProxyType({})
    is_in_fold: bool = False

    @staticmethod
    def concatenate(parts: Sequence["Scores"]) -> "Scores":
        """Return the segments of all `parts`."""
        undefined = {
            reason: np.concatenate([part.undefined.get(reason, np.zeros(len(part.values), bool)) for part in parts])
            for reason in dict.fromkeys(reason for part in parts for reason in part.undefined)
        }
        return Scores(np.concatenate([part.values for part in parts]), undefined)

    def get_value(self, segment: int = 0) -> float:
        """Return the value of `segment`, or raise UndefinedMetricError."""
        for reason, is_undefined in self.undefined.items():
            if is_undefined[segment]:
                raise UndefinedMetricError(reason, self.is_in_fold)
        return float(self.values[segment])


class Scorer(Protocol):
    """Reduces an ungrouped dataset and a prediction of a type that the metric scores to one value per segment."""

    @property
    def is_decomposable(self) -> bool:
        """Whether the value is a monotone function of a weighted sum over rows."""

    def score(self, metric: "Metric", dataset: Dataset[Any], prediction: Prediction) -> Scores:
        """Return the values."""

    def compute_influence(
        self, metric: "Metric", dataset: Dataset[Any], prediction: Prediction
    ) -> tuple[Scores, FloatArray]:
        """Return the values, and the derivative of each row's segment's value with respect to its weight, (n,)."""


class Parameter(NamedTuple):
    """The number after "@" in a metric's name. `constraint` describes `is_valid` in words."""

    symbol: str
    constraint: str
    is_valid: Callable[[float], bool]
    example: float
    is_optional: bool = False


CUTOFF_PARAMETER = Parameter("k", "an integer from 1", lambda k: k >= 1 and k.is_integer(), example=10)


class Domain(NamedTuple):
    """The true values on which a metric is defined: those up to `max_magnitude` that satisfy any `is_valid`.

    `requirement` describes `is_valid`, and continues a sentence about the metric.
    """

    max_magnitude: float
    is_valid: Callable[[FloatArray], BoolArray] | None = None
    requirement: str = ""

    def contains(self, values: FloatArray) -> BoolArray:
        """Return a mask of the `values` that are in the domain."""
        is_in_range = (values >= -self.max_magnitude) & (values <= self.max_magnitude)
        return is_in_range if self.is_valid is None else is_in_range & self.is_valid(values)

    def describe_violation(self, value: float) -> str:
        """Return why `value` is outside the domain, as the continuation of a sentence about the metric."""
        return self.requirement if abs(value) <= self.max_magnitude else f"overflows beyond ±{self.max_magnitude:g}"


class IntervalCorrection(NamedTuple):
    """What the confidence interval of a metric needs beyond the delta method. docs/intervals.md explains each.

    A function of a dataset returns a scalar, or an element for each of its segments.

    Attributes
    ----------
    max_gain
        The largest possible difference between two values.
    tie_margin
        The row gain of the extreme pseudo-observations if both predictions tie on every row.
    confident_error_loss
        For a metric of probabilities: the loss of giving 5% to the true label.
    is_log_loss
        Whether row losses are unbounded logarithms, which pseudo-observations must cap.
    compute_tail_margin
        `(metric, dataset, model, reference)` to a lower bound on the row gain of the extreme pseudo-observations.
    compute_singleton_variance
        `(metric, dataset, [model, reference])` to the variance of a per-label term whose label has one row.
    compute_chance_skill
        Effective fold sizes to the expected skill of random scores over constant scores in each.
    is_biased
        `(metric, dataset)` to whether labels or folds have so few rows that the value is biased.
    prepare_pseudo_observations
        `(metric, dataset, [model, reference])` to the metric and the two predictions from which pseudo-observations
        are built and scored, and to each segment's value of the `row_arrays` that this metric needs.
    """

    max_gain: float = math.inf
    tie_margin: float = 0.0
    confident_error_loss: float = 0.0
    is_log_loss: bool = False
    compute_tail_margin: Callable[["Metric", Dataset[Any], Any, Any], FloatArray] | None = None
    compute_singleton_variance: Callable[["Metric", Dataset[Any], Sequence[Any]], FloatArray | float] | None = None
    compute_chance_skill: Callable[[FloatArray], FloatArray] | None = None
    is_biased: Callable[["Metric", Dataset[Any]], BoolArray | bool] | None = None
    prepare_pseudo_observations: (
        Callable[["Metric", Dataset[Any], Sequence[Prediction]], tuple["Metric", list[Prediction], RowArrays]] | None
    ) = None


UNITLESS = IntervalCorrection(tie_margin=1.0)
UNIT_RANGE = IntervalCorrection(max_gain=1.0, tie_margin=1.0)


class MetricDefinition(NamedTuple):
    """Everything that evalcli knows about a metric.

    Attributes
    ----------
    name, title
        The name in specs and JSON, and the column header in tables.
    formula, optimum_description
        The catalogue's text. Without `fit_constant`, the latter says why there is no optimal constant.
    prediction_types
        The types that `scorer` accepts. Other types are converted to the first.
    fit_constant
        Returns the optimal constant of each group. None if the metric cannot serve as a loss.
    fit_groups
        For a non-decomposable metric: returns one prediction per group, fitted jointly for the value on all rows.
        One more entry may follow, for other groups; by default they get the overall constant.
    compute_chance_value
        For a non-decomposable metric: returns the best expected value of an input-independent random guess on each
        segment, per fold and averaged like the metric, or NaN if no guess beats the best constant.
    caption
        The label of the constant in tables, such as "median".
    functional
        The statistical functional for which the metric is a consistent scoring function, such as "mean". For a
        classification target, that is the functional of the label indicators.
    compute_perfect_values
        Returns the best possible value of each row, or None if that is unbounded. Default: 0, or 1 if
        `greater_is_better`.
    is_default
        Whether it is reported when a spec names no loss.
    required_key
        A spec key without which the metric is unavailable.
    make_decision
        Converts a predictive distribution to its Bayes-optimal point prediction, if that is not the mean or mode.
    alternative_loss
        The loss to fit instead, if `fit_constant` is None.
    shows_complement
        Whether tables also show 1 − value.
    get_quantile_levels
        Returns the levels of the quantiles of a predictive distribution that the metric scores.
    sorts_rows
        Whether `fit_constant` sorts all rows, so that they must be on one machine.
    has_direction
        False if neither a greater nor a smaller value is better.
    reported_as
        Another metric, under whose name the values are reported.
    """

    name: str
    title: str
    target_types: tuple[TargetType, ...]
    formula: str
    optimum_description: str
    prediction_types: tuple[PredictionType, ...]
    scorer: Scorer
    fit_constant: Callable[[Dataset[Any], "Metric"], FitResult] | None = None
    caption: str = ""
    fit_groups: Callable[[Dataset[Any], "Metric"], FitResult] | None = None
    compute_chance_value: Callable[[Dataset[Any], "Metric"], FloatArray] | None = None
    functional: str = ""
    greater_is_better: bool = False
    compute_perfect_values: Callable[[Dataset[Any], "Metric"], FloatArray | None] | None = None
    is_default: bool = False
    aliases: tuple[str, ...] = ()
    parameter: Parameter | None = None
    required_key: str = ""
    domain: Domain | None = None
    make_decision: Callable[[Any, "Metric"], Prediction] | None = None
    alternative_loss: str = ""
    shows_complement: bool = False
    reported_as: str = ""
    get_quantile_levels: Callable[["Metric"], tuple[float, ...]] | None = None
    has_direction: bool = True
    sorts_rows: bool = False
    interval: IntervalCorrection = IntervalCorrection()

    @property
    def usage(self) -> str:
        """The name with its parameter, such as "ndcg[@k]"."""
        if self.parameter is None:
            return self.name
        suffix = f"@{self.parameter.symbol}"
        return self.name + (f"[{suffix}]" if self.parameter.is_optional else suffix)


class Metric(NamedTuple):
    """A definition with its target space and parameter. `key` is its name in reports."""

    definition: MetricDefinition
    space: TargetSpace
    key: str
    parameter: float = 0.0

    @property
    def k(self) -> int | None:
        """The parameter as a rank cutoff, or None if there is none."""
        return min(int(self.parameter), 2**31) or None

    @property
    def title(self) -> str:
        """The column header, with the parameter."""
        if self.definition.required_key == "epsilon":
            return f"{self.definition.title}={format_number(self.parameter)}"
        return self.definition.title + self.key.removeprefix(self.definition.name)

    @property
    def sign(self) -> int:
        """1 if greater is better, otherwise −1."""
        return 1 if self.definition.greater_is_better else -1

    @property
    def has_baseline(self) -> bool:
        """Whether the metric has an optimal constant, and so can serve as a loss."""
        return self.definition.fit_constant is not None

    @property
    def is_decomposable(self) -> bool:
        """Whether the value is a monotone function of a weighted sum over rows."""
        return self.definition.scorer.is_decomposable

    def score(self, dataset: Dataset[Any], prediction: Prediction) -> float:
        """Return the value of `prediction` on a single segment, or raise UndefinedMetricError."""
        return self.score_segments(dataset, prediction).get_value()

    def score_segments(self, dataset: Dataset[Any], prediction: Prediction) -> Scores:
        """Return the values of `prediction`, which has one of the definition's `prediction_types`."""
        return self.definition.scorer.score(self, dataset.ungrouped, prediction)

    def fit_constant(self, dataset: Dataset[Any]) -> FitResult:
        """Return the optimal constant of each group of `dataset`. Requires `has_baseline`."""
        assert self.definition.fit_constant is not None
        return self.definition.fit_constant(dataset, self)

    def compute_gain(self, score: float, reference_score: float) -> float:
        """Return `sign × (score − reference_score)`, or exactly 0 if the two differ only by rounding."""
        if math.isclose(score, reference_score, rel_tol=RELATIVE_TOLERANCE):
            return 0.0
        return self.sign * (score - reference_score)

    def compute_perfect_values(self, dataset: Dataset[Any]) -> FloatArray | float:
        """Return the best possible value of each row, (n,), or of all rows. It is NaN in a segment that has none."""
        compute_values = self.definition.compute_perfect_values
        if compute_values is None:
            return float(self.definition.greater_is_better)
        if is_partitioned(dataset.y_true) and compute_values(dataset[:1], self) is not None:
            stored: FloatArray = compute_row_array(dataset.y_true, lambda: np.asarray(compute_values(dataset, self)))
            return stored
        values = compute_values(dataset, self)
        if values is None and dataset.segments.count > 1:
            parts = (dataset[rows] for rows in dataset.segments.iter_rows())
            return np.concatenate([np.full(len(part), self.compute_perfect_values(part)) for part in parts])
        return math.nan if values is None else values

    def compute_perfect_scores(self, dataset: Dataset[Any]) -> FloatArray:
        """Return the value of a perfect prediction in each segment, or NaN if there is none; shape (G,)."""

        def compute_means() -> FloatArray:
            values = self.compute_perfect_values(dataset)
            if isinstance(values, ROW_ARRAY_TYPES):
                return dataset.compute_segment_means(values)
            return np.full(dataset.segments.count, values)

        if self.definition.compute_perfect_values is None:
            return compute_means()
        return dataset.get_cached(("perfect_scores", self.key, self.space.costs), compute_means)

    def compute_max_gain(self, perfect_score: float, reference_score: float) -> float:
        """Return the gain of `perfect_score` over `reference_score`, or 0 if the former is NaN."""
        return 0.0 if math.isnan(perfect_score) else self.compute_gain(perfect_score, reference_score)
