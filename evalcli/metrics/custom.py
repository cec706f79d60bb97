"""Losses of a point prediction that a user defines, as a formula or as a Python function."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalcli._utils.arrays import FloatArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number
from evalcli.core.dataset import Dataset
from evalcli.core.formula import Y_PRED, Y_TRUE, Formula
from evalcli.core.formula_evaluation import Variables
from evalcli.core.predictions import FitResult, PointPrediction
from evalcli.metrics.continuous import QUADRATIC_DOMAIN, define_point_metric
from evalcli.metrics.definition import IntervalCorrection, Metric, MetricDefinition
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.solvers.scalar.objective import NoMinimumError
from evalcli.solvers.scalar.solver import ScalarLoss, minimize_loss


class InvalidLossError(InputError):
    """A custom loss is NaN or −∞ on a row, or is infinite on a train row for every constant.

    Attributes
    ----------
    metric, variables
        The loss, and the values of `y_true`, `y_pred` and its columns on that row.
    is_in_fit
        Whether the row is a train row, on which no constant has a finite loss.
    """

    def __init__(self, metric: Metric, variables: dict[str, float], value: float, is_in_fit: bool) -> None:
        arguments = ", ".join(f"{name} = {format_number(number)}" for name, number in variables.items())
        problem = "has no minimum: it is -inf" if value == -math.inf else f"is {'NaN' if math.isnan(value) else 'inf'}"
        hint = "Guard the operation with where(...) or max(...), or correct the row."
        super().__init__("", f"the loss {quote_value(metric.key)} {problem} for {arguments}", hint)
        self.metric, self.variables, self.is_in_fit = metric, variables, is_in_fit

    def __reduce__(self) -> tuple[type[InputError], tuple[str, str, str]]:
        return InputError, (self.location, self.message, self.hint)  # a metric has closures, which cannot be pickled


def make_formula_definition(name: str, formula: Formula, location: str = "") -> MetricDefinition:
    """Return the definition of the mean of `formula`, which the spec defines at `location`."""
    return _CustomLoss(ScalarLoss(formula.evaluate, formula), location).make_definition(name, formula.text)


def make_custom_definition(
    name: str, function: Callable[[FloatArray, FloatArray], ArrayLike], is_convex: bool = False
) -> MetricDefinition:
    """Return the definition of the mean of `function(y_true, y_pred)`, which maps two arrays (n,) to n losses.

    The fit counts as optimal only if `is_convex` declares that each row's loss is convex in `y_pred`.
    """

    def compute_losses(variables: Variables) -> FloatArray:
        y_true, y_pred = np.broadcast_arrays(variables[Y_TRUE], variables[Y_PRED])
        with np.errstate(all="ignore"):
            losses = np.asarray(function(y_true.flatten(), y_pred.flatten()), dtype=np.float64)
        if losses.shape != (y_true.size,):
            message = f"the loss {quote_value(name)} returned the shape {losses.shape} for {y_true.size:,} rows"
            raise InputError("", message, "Return the loss of each row, not their mean.")
        return losses.reshape(y_true.shape)

    loss = ScalarLoss(compute_losses, is_declared_convex=is_convex)
    return _CustomLoss(loss, "").make_definition(name, "a Python function")


class _CustomLoss(NamedTuple):
    loss: ScalarLoss
    location: str

    def make_definition(self, name: str, description: str) -> MetricDefinition:
        return define_point_metric(
            name,
            name,
            formula=f"mean of {description}",
            optimum_description="found numerically",
            scorer=PointwiseScorer(self.compute_row_losses, row_array_names=self.loss.column_names),
            fit_constant=self.fit_constant,
            sorts_rows=True,
            compute_perfect_values=self.compute_perfect_values,
            domain=QUADRATIC_DOMAIN,
            interval=IntervalCorrection(compute_tail_margin=self.compute_tail_margin),
        )

    def compute_row_losses(
        self, y_true: FloatArray, prediction: PointPrediction, metric: Metric, *columns: FloatArray
    ) -> FloatArray:
        """Return the loss of each row, shape (n,). +∞ is a valid loss."""
        variables = {
            Y_TRUE: y_true,
            Y_PRED: prediction.y_pred,
            **dict(zip(self.loss.column_names, columns, strict=True)),
        }
        losses = np.broadcast_to(self.loss.compute(variables), y_true.shape)
        if not losses.min(initial=0) > -np.inf:
            raise _make_row_error(metric, variables, losses, int((losses > -np.inf).argmin()), is_in_fit=False)
        return losses

    def fit_constant(self, dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
        """Return each group's best constant within the bounds of the target."""
        try:
            result = minimize_loss(self.loss, dataset, metric.space.bounds)
        except NoMinimumError as error:
            rows = "" if dataset.group_indices is None else " in some group"
            message = f"the loss {quote_value(metric.key)} has no minimum{rows}: it keeps decreasing as y_pred goes to "
            hint = "Check its sign, since lower is better, or limit y_pred with bounds: [LOW, HIGH]."
            raise InputError(self.location, f"{message}{error.limit:g}", hint) from None
        assert isinstance(result.prediction, PointPrediction)
        y_pred = result.prediction.with_entries(result.prediction.entries, dataset.group_indices).y_pred
        variables = self._get_variables(dataset, dataset.y_true, y_pred)
        losses = np.broadcast_to(self.loss.compute(variables), len(dataset))
        if not (is_finite := np.isfinite(losses)).all():
            raise _make_row_error(metric, variables, losses, int(is_finite.argmin()), is_in_fit=True)
        return result

    def compute_perfect_values(self, dataset: Dataset[FloatArray], _: Metric) -> FloatArray | None:
        """Return the loss at y_pred = y_true, or its limit from above where it is NaN; None unless all are finite."""
        losses = self._compute_losses(dataset, dataset.y_true, dataset.y_true)
        if np.isnan(losses).any():
            limits = self._compute_losses(dataset, dataset.y_true, np.nextafter(dataset.y_true, np.inf))
            losses = np.where(np.isnan(losses), limits, losses)
        return losses if np.isfinite(losses).all() else None

    @np.errstate(all="ignore")
    def compute_tail_margin(
        self, _: Metric, dataset: Dataset[FloatArray], model: PointPrediction, reference: PointPrediction
    ) -> FloatArray:
        """Return the RMS gain on a row whose true value equals one of the predictions, in the costlier direction."""
        gains = [
            np.abs(self._compute_losses(dataset, y_true, y_pred) - self._compute_losses(dataset, y_true, y_true))
            for y_true, y_pred in [(model.y_pred, reference.y_pred), (reference.y_pred, model.y_pred)]
        ]
        margins: FloatArray = np.sqrt(dataset.segments.mean(np.square(np.nan_to_num(np.fmax(*gains), posinf=0))))
        return margins

    def _get_variables(self, dataset: Dataset[FloatArray], y_true: FloatArray, y_pred: FloatArray) -> Variables:
        columns = {name: np.asarray(dataset.row_arrays[name]) for name in self.loss.column_names}
        return {Y_TRUE: y_true, Y_PRED: y_pred, **columns}

    def _compute_losses(self, dataset: Dataset[FloatArray], y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return np.broadcast_to(self.loss.compute(self._get_variables(dataset, y_true, y_pred)), len(dataset))


def _make_row_error(
    metric: Metric, variables: Variables, losses: FloatArray, row: int, is_in_fit: bool
) -> InvalidLossError:
    row_values = {name: float(np.broadcast_to(array, losses.shape)[row]) for name, array in variables.items()}
    return InvalidLossError(metric, row_values, float(losses[row]), is_in_fit)
