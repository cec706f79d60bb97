"""The deviances of the Tweedie family. Each is a Bregman divergence, so the mean is its optimal constant."""

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PointPrediction
from evalcli.metrics.continuous import MAX_LINEAR_MAGNITUDE, define_mean_loss
from evalcli.metrics.definition import Domain, Metric, Parameter, UndefinedMetricError
from evalcli.metrics.scorers import PointwiseScorer

_NONNEGATIVE_DOMAIN = Domain(MAX_LINEAR_MAGNITUDE, lambda y_true: y_true >= 0, "needs values from 0")
_POSITIVE_DOMAIN = Domain(MAX_LINEAR_MAGNITUDE, lambda y_true: y_true > 0, "needs values above 0")


def _compute_deviances(y_true: FloatArray, y_pred: FloatArray, power: float) -> FloatArray:
    """Return 2(y^(2−p) / ((1 − p)(2 − p)) − y ŷ^(1−p) / (1 − p) + ŷ^(2−p) / (2 − p)), or its limit for p = 1 or 2."""
    residuals = y_true - y_pred
    if power == 0:
        return np.square(residuals)
    if power >= 2 and y_pred.min() <= 0:
        raise UndefinedMetricError("nonpositive_prediction")
    if y_pred.min() < 0:
        raise UndefinedMetricError("negative_prediction")
    if power == 1:
        return 2 * (y_true * _compute_log_ratios(y_true, y_pred) - residuals)
    if power == 2:
        return 2 * (residuals / y_pred - _compute_log_ratios(y_true, y_pred))
    with np.errstate(invalid="ignore"):
        # Relative to ŷ^(2−p), the terms do not cancel where y is close to ŷ.
        power_terms = np.expm1((2 - power) * _compute_log_ratios(y_true, y_pred))
        power_terms[y_true <= 0] = -1
        deviances: FloatArray = (
            2 * y_pred ** (2 - power) * (power_terms / (2 - power) - residuals / y_pred) / (1 - power)
        )
    if y_pred.all():
        return deviances
    if power > 1:
        return np.where(y_pred == 0, np.where(y_true > 0, np.inf, 0), deviances)
    return np.where(y_pred == 0, 2 * np.maximum(y_true, 0) ** (2 - power) / ((1 - power) * (2 - power)), deviances)


def _compute_log_ratios(y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
    """Return log(y/ŷ), or 0 where y is not positive."""
    relative_residuals = np.divide(y_true - y_pred, y_pred, out=np.zeros_like(y_true), where=y_true > 0)
    # log1p is accurate where y is close to ŷ, and a difference of logarithms where y is far below it.
    log_ratios: FloatArray = np.log1p(relative_residuals)
    rows = np.flatnonzero(relative_residuals < -0.999)
    log_ratios[rows] = np.log(y_true[rows]) - np.log(np.broadcast_to(y_pred, len(y_true))[rows])
    return log_ratios


def _make_scorer(power: float | None = None) -> PointwiseScorer:
    """Without `power`, the scorer uses the parameter of the metric."""

    def compute_row_deviances(y_true: FloatArray, prediction: PointPrediction, metric: Metric) -> FloatArray:
        return _compute_deviances(y_true, prediction.y_pred, metric.parameter if power is None else power)

    return PointwiseScorer(compute_row_deviances)


def _fit_nonnegative_mean(dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
    """For p < 0, a prediction cannot be negative, and the deviance increases with the distance from the mean."""
    return FitResult(PointPrediction(np.maximum(dataset.group_means, 0) if metric.parameter else dataset.group_means))


_TWEEDIE = define_mean_loss(
    "tweedie",
    "Tweedie",
    formula="mean of the Tweedie deviance of power p, for 1 ≤ p < 2 and y from 0",
    scorer=_make_scorer(),
    aliases=("mean_tweedie_deviance", "tweedie_deviance"),
    parameter=Parameter("p", "from 1 to 10, or from −10 to 0", lambda power: 1 <= power < 2, example=1.5),
    domain=_NONNEGATIVE_DOMAIN,
)
assert _TWEEDIE.parameter is not None

DEFINITIONS = [
    define_mean_loss(
        "poisson",
        "Poisson",
        formula="mean of the deviance 2(y log(y/ŷ) − y + ŷ), for y from 0",
        scorer=_make_scorer(1),
        aliases=("mean_poisson_deviance", "poisson_deviance"),
        domain=_NONNEGATIVE_DOMAIN,
    ),
    define_mean_loss(
        "gamma",
        "Gamma",
        formula="mean of the deviance 2(y/ŷ − 1 − log(y/ŷ)), for y above 0",
        scorer=_make_scorer(2),
        aliases=("mean_gamma_deviance", "gamma_deviance"),
        domain=_POSITIVE_DOMAIN,
    ),
    _TWEEDIE,
    _TWEEDIE._replace(
        formula="the same for 2 ≤ p ≤ 10 and y above 0",
        parameter=_TWEEDIE.parameter._replace(is_valid=lambda power: 2 <= power <= 10, example=3),
        domain=_POSITIVE_DOMAIN,
    ),
    _TWEEDIE._replace(
        formula="the same for −10 ≤ p ≤ 0 and any y",
        optimum_description="the mean; for p < 0, at least 0",
        fit_constant=_fit_nonnegative_mean,
        parameter=_TWEEDIE.parameter._replace(is_valid=lambda power: -10 <= power <= 0, example=-1),
        domain=Domain(1e23),  # the deviance has terms up to the twelfth power
    ),
]
