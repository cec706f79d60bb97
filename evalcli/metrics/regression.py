"""Metrics of the residual y − ŷ of a point prediction, and their optimal constants.

A row function takes `y_true` (n,) and a prediction for the same rows, and returns the loss of each row, shape (n,).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import (
    FitResult,
    PointPrediction,
)
from evalcli.metrics.continuous import QUADRATIC_DOMAIN, define_mean_loss, define_median_loss, define_point_metric
from evalcli.metrics.definition import (
    IntervalCorrection,
    Metric,
    Parameter,
    Scores,
)
from evalcli.metrics.scorers import NonDecomposableScorer, PointwiseScorer, ScoreWithInfluence
from evalcli.solvers.order_statistics import (
    OptimalRange,
    find_epsilon_insensitive_range,
    find_expectile_range,
    find_huber_range,
    find_quantile_range,
)
from evalcli.solvers.selection import select_quantile_range


def compute_squared_errors(y_true: FloatArray, prediction: PointPrediction, _: Metric) -> FloatArray:
    """Return (y − ŷ)²."""
    residuals: FloatArray = y_true - prediction.y_pred
    return np.square(residuals, out=residuals)


def compute_absolute_errors(y_true: FloatArray, prediction: PointPrediction, _: Metric) -> FloatArray:
    """Return |y − ŷ|."""
    residuals: FloatArray = y_true - prediction.y_pred
    return np.abs(residuals, out=residuals)


def _compute_epsilon_insensitive_errors(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
    """Return max(|y − ŷ| − ε, 0)."""
    errors = compute_absolute_errors(y_true, prediction, metric)
    errors -= metric.parameter
    return errors.clip(0, np.inf, out=errors)


def _compute_pinball_losses(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
    """Return max(q(y − ŷ), (q − 1)(y − ŷ))."""
    residuals: FloatArray = y_true - prediction.y_pred
    return np.maximum(metric.parameter * residuals, (metric.parameter - 1) * residuals)


def _compute_expectile_losses(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
    """Return q(y − ŷ)² where y is above ŷ, and (1 − q)(y − ŷ)² elsewhere."""
    residuals: FloatArray = y_true - prediction.y_pred
    return _compute_pinball_losses(y_true, prediction, metric) * np.abs(residuals)


def _compute_signed_errors(y_true: FloatArray, prediction: PointPrediction, _: Metric) -> FloatArray:
    """Return ŷ − y."""
    errors: FloatArray = prediction.y_pred - y_true
    return errors


def _compute_huber_losses(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
    """Return m(r − m/2), where r = |y − ŷ| and m = min(r, δ)."""
    errors = compute_absolute_errors(y_true, prediction, metric)
    clipped_errors = np.minimum(errors, metric.parameter)
    return clipped_errors * (errors - clipped_errors / 2)


def _score_r2(dataset: Dataset[FloatArray], prediction: PointPrediction, metric: Metric) -> ScoreWithInfluence:
    """Return 1 − MSE / Var(y). Its influence follows from the quotient rule."""
    scorer, segments = PointwiseScorer(compute_squared_errors), dataset.segments
    segment_indices = None if segments.count == 1 else segments.indices
    grouped = dataset if segments.count == 1 else dataset.with_groups(segment_indices, segments.count)
    mean_prediction = PointPrediction(grouped.group_means, segment_indices)
    variances = scorer.score(metric, dataset, mean_prediction).values
    with np.errstate(over="ignore"):
        ratios = scorer.score(metric, dataset, prediction).values / variances

    def compute_influence() -> FloatArray:
        mse_influence = scorer.compute_influence(metric, dataset, prediction)[1]
        variance_influence = scorer.compute_influence(metric, dataset, mean_prediction)[1]
        influence: FloatArray = segments.expand_to_rows(ratios) * variance_influence - mse_influence
        influence /= segments.expand_to_rows(variances)
        return influence

    return Scores(1 - ratios, {"constant_target": variances == 0}), compute_influence


def fit_quantile(dataset: Dataset[FloatArray], level: float) -> FitResult:
    """Return each group's weighted `level` quantile."""
    return _fit_range(dataset, partial(find_quantile_range, level=level), select_quantile_range(dataset, level, [0]))


def fit_median(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's weighted median."""
    return fit_quantile(dataset, 0.5)


def _fit_range(
    dataset: Dataset[FloatArray],
    solve: Callable[[FloatArray, FloatArray | None], OptimalRange],
    ranges: FloatArray | None = None,
) -> FitResult:
    """Return the midpoints of `ranges` (group_count, 2). If that is None, `solve` finds it from the sorted groups."""
    if ranges is None:
        ranges = dataset.sorted_groups.solve_ranges(solve)
    return FitResult(PointPrediction(ranges[:, 0] / 2 + ranges[:, 1] / 2), ranges)


def _fit_epsilon_insensitive(dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
    """Return each group's median of the points y − ε and y + ε."""
    epsilon = metric.parameter
    selected_ranges = select_quantile_range(dataset, 0.5, [-epsilon, epsilon])
    return _fit_range(dataset, partial(find_epsilon_insensitive_range, epsilon=epsilon), selected_ranges)


def _fit_huber(dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
    """Return each group's Huber M-estimate of location."""
    return _fit_range(dataset, partial(find_huber_range, delta=metric.parameter))


def _fit_expectile(dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
    """Return each group's expectile."""
    return _fit_range(dataset, partial(find_expectile_range, level=metric.parameter))


def _compute_asymmetric_tail_margin(
    exponent: int, metric: Metric, dataset: Dataset[FloatArray], model: PointPrediction, reference: PointPrediction
) -> FloatArray:
    """Return max(q, 1 − q) × the RMS of |model − reference|^`exponent`: the gain on a row at the costlier one."""
    mean_squares = dataset.segments.mean(np.square(model.y_pred - reference.y_pred) ** exponent)
    margins: FloatArray = max(metric.parameter, 1 - metric.parameter) * np.sqrt(mean_squares)
    return margins


_LEVEL_PARAMETER = Parameter("q", "between 0 and 1", lambda level: 0 < level < 1, example=0.9)

DEFINITIONS = [
    define_mean_loss(
        "rmse",
        "RMSE",
        formula="root of the mean of (y − ŷ)²",
        scorer=PointwiseScorer(compute_squared_errors, is_root=True),
        is_default=True,
        aliases=("squared", "root_mean_squared_error"),
        domain=QUADRATIC_DOMAIN,
    ),
    define_mean_loss(
        "mse",
        "MSE",
        formula="mean of (y − ŷ)²",
        scorer=PointwiseScorer(compute_squared_errors),
        aliases=("mean_squared_error", "squared_error"),
        domain=QUADRATIC_DOMAIN,
    ),
    define_median_loss(
        "mae",
        "MAE",
        formula="mean of |y − ŷ|",
        optimum_description="the median",
        scorer=PointwiseScorer(compute_absolute_errors),
        fit_constant=fit_median,
        caption="median",
        functional="median",
        is_default=True,
        aliases=("absolute", "mean_absolute_error", "absolute_error"),
    ),
    define_median_loss(
        "mae_eps",
        "MAE_ε",
        formula="mean of max(|y − ŷ| − ε, 0); ε follows @, or is the spec's epsilon",
        optimum_description="the median of the 2n points y − ε and y + ε",
        scorer=PointwiseScorer(_compute_epsilon_insensitive_errors),
        fit_constant=_fit_epsilon_insensitive,
        is_default=True,
        aliases=("epsilon_insensitive",),
        parameter=Parameter("ε", "at least 0", lambda epsilon: epsilon >= 0, example=5, is_optional=True),
        required_key="epsilon",
    ),
    define_point_metric(
        "pinball",
        "Pinball",
        formula="mean of q(y − ŷ) where y is above ŷ, and (1 − q)(ŷ − y) where it is below",
        optimum_description="the q quantile",
        scorer=PointwiseScorer(_compute_pinball_losses),
        fit_constant=lambda dataset, metric: fit_quantile(dataset, metric.parameter),
        caption="quantile",
        functional="quantile",
        aliases=("mean_pinball_loss", "quantile"),
        parameter=_LEVEL_PARAMETER,
        get_quantile_levels=lambda metric: (metric.parameter,),
        interval=IntervalCorrection(compute_tail_margin=partial(_compute_asymmetric_tail_margin, 1)),
    ),
    define_point_metric(
        "expectile",
        "Expectile",
        formula="mean of q(y − ŷ)² where y is above ŷ, and (1 − q)(y − ŷ)² where it is below",
        optimum_description="the q expectile",
        scorer=PointwiseScorer(_compute_expectile_losses),
        fit_constant=_fit_expectile,
        sorts_rows=True,
        caption="expectile",
        functional="expectile",
        parameter=_LEVEL_PARAMETER,
        domain=QUADRATIC_DOMAIN,
        interval=IntervalCorrection(compute_tail_margin=partial(_compute_asymmetric_tail_margin, 2)),
    ),
    define_point_metric(
        "huber",
        "Huber",
        formula="mean of ½r² where r = |y − ŷ| is within δ, and δ(r − ½δ) beyond",
        optimum_description="the zero of its derivative",
        scorer=PointwiseScorer(_compute_huber_losses),
        fit_constant=_fit_huber,
        sorts_rows=True,
        parameter=Parameter("δ", "above 0", lambda delta: delta > 0, example=1),
    ),
    define_point_metric(
        "r2",
        "R²",
        formula="1 − MSE / the variance of the rows scored",
        optimum_description="it compares with the mean of the scored rows",
        scorer=NonDecomposableScorer(_score_r2),
        greater_is_better=True,
        aliases=("r2_score",),
        domain=QUADRATIC_DOMAIN,
        alternative_loss="rmse",
    ),
    define_point_metric(
        "bias",
        "Bias",
        formula="mean of ŷ − y",
        optimum_description="it should be 0, and errors of opposite sign cancel",
        scorer=PointwiseScorer(_compute_signed_errors),
        has_direction=False,
        compute_perfect_values=lambda *_: None,
        alternative_loss="rmse",
    ),
]
