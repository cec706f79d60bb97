"""Errors of a point prediction relative to the size of the true value."""

from functools import partial
from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PointPrediction, Prediction
from evalcli.metrics.continuous import MAX_LINEAR_MAGNITUDE, define_median_loss, define_point_metric
from evalcli.metrics.definition import Domain, IntervalCorrection, Metric, Scores, UndefinedMetricError
from evalcli.metrics.regression import compute_absolute_errors, fit_median, fit_quantile
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.solvers.symmetric_percentage import compute_symmetric_errors, find_symmetric_percentage_range

_ABSOLUTE_ERROR = PointwiseScorer(compute_absolute_errors)
_ZERO = PointPrediction(np.zeros(1))


class WapeScorer:
    """Σ w|y − ŷ| / Σ w|y|: the MAE of the prediction over the MAE of 0. Folds are pooled."""

    @property
    def is_decomposable(self) -> bool:
        return True

    def score(self, metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> Scores:
        """Return the values."""
        return _divide_errors(*(_ABSOLUTE_ERROR.score(metric, dataset, each) for each in (prediction, _ZERO)))

    def compute_influence(
        self, metric: Metric, dataset: Dataset[Any], prediction: Prediction
    ) -> tuple[Scores, FloatArray]:
        """Return the values and (|y − ŷ| − value × |y|) / Σ w|y|, shape (n,)."""
        errors, error_influence = _ABSOLUTE_ERROR.compute_influence(metric, dataset, prediction)
        magnitudes, magnitude_influence = _ABSOLUTE_ERROR.compute_influence(metric, dataset, _ZERO)
        scores, expand = _divide_errors(errors, magnitudes), dataset.segments.expand_to_rows
        return scores, (error_influence - expand(scores.values) * magnitude_influence) / expand(magnitudes.values)


@np.errstate(over="ignore")
def _divide_errors(mean_errors: Scores, mean_magnitudes: Scores) -> Scores:
    is_zero = mean_magnitudes.values == 0
    return Scores(mean_errors.values / (mean_magnitudes.values + is_zero), {"zero_target": is_zero})


def _compute_relative_errors(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
    """Return |y − ŷ| / |y|."""
    return compute_absolute_errors(y_true, prediction, metric) / np.abs(y_true)


def _compute_squared_log_errors(y_true: FloatArray, prediction: PointPrediction, _: Metric) -> FloatArray:
    """Return (log(1 + y) − log(1 + ŷ))²."""
    y_pred = prediction.y_pred
    if y_pred.min() <= -1:
        raise UndefinedMetricError("prediction_not_above_minus_one")
    errors: FloatArray = np.square(np.log1p(y_true) - np.log1p(y_pred))
    return errors


def _fit_relative_median(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's median under the weights w / |y|."""
    weights = dataset.get_row_weights() / np.abs(dataset.y_true)
    return fit_quantile(dataset.with_target(dataset.y_true, weights), 0.5)


def _fit_symmetric_percentage(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's value with the lowest sMAPE."""
    solve = partial(find_symmetric_percentage_range, chunk_size=dataset.parallel.chunk_size)
    return FitResult(PointPrediction(dataset.sorted_groups.solve_ranges(solve)[:, 0]))


def _fit_log_mean(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's exp(mean of log(1 + y)) − 1."""
    log_dataset = dataset.with_target(np.log1p(dataset.y_true), dataset.sample_weight)
    return FitResult(PointPrediction(np.expm1(log_dataset.group_means)))


_define_log_loss = partial(
    define_point_metric,
    optimum_description="exp(mean of log(1 + y)) − 1",
    fit_constant=_fit_log_mean,
    domain=Domain(MAX_LINEAR_MAGNITUDE, lambda y_true: y_true > -1, "needs values above −1"),
)

DEFINITIONS = [
    define_median_loss(
        "mape",
        "MAPE",
        formula="mean of |y − ŷ| / |y|, as a fraction; no y may be 0",
        optimum_description="the median weighted by 1/|y|",
        scorer=PointwiseScorer(_compute_relative_errors),
        fit_constant=_fit_relative_median,
        aliases=("mean_absolute_percentage_error",),
        domain=Domain(MAX_LINEAR_MAGNITUDE, lambda y_true: y_true != 0, "divides by the true value, which cannot be 0"),
    ),
    define_median_loss(
        "smape",
        "sMAPE",
        formula="mean of 2|y − ŷ| / (|y| + |ŷ|), from 0 to 2; 0/0 is 0",
        optimum_description="the best of the true values, by branch and bound",
        scorer=PointwiseScorer(lambda y_true, prediction, _: compute_symmetric_errors(y_true, prediction.y_pred)),
        fit_constant=_fit_symmetric_percentage,
        sorts_rows=True,
        interval=IntervalCorrection(max_gain=2.0, tie_margin=2.0),
    ),
    define_median_loss(
        "wape",
        "WAPE",
        formula="Σ|y − ŷ| / Σ|y|, as a fraction",
        optimum_description="the median",
        scorer=WapeScorer(),
        fit_constant=fit_median,
        caption="median",
        functional="median",
        aliases=("wmape",),
    ),
    _define_log_loss(
        "rmsle",
        "RMSLE",
        formula="root of the mean of (log(1 + y) − log(1 + ŷ))², for y above −1",
        scorer=PointwiseScorer(_compute_squared_log_errors, is_root=True),
        aliases=("root_mean_squared_log_error",),
    ),
    _define_log_loss(
        "msle",
        "MSLE",
        formula="mean of (log(1 + y) − log(1 + ŷ))², for y above −1",
        scorer=PointwiseScorer(_compute_squared_log_errors),
        aliases=("mean_squared_log_error",),
    ),
]
