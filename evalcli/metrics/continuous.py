"""What the metrics of a continuous target share: their domains, and the definition of a point metric."""

from functools import partial

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PointPrediction, PredictionType
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import Domain, Metric, MetricDefinition

# Sums over any number of rows stay finite: of values up to the first limit, and of squares up to the second.
MAX_LINEAR_MAGNITUDE = 1e280
MAX_QUADRATIC_MAGNITUDE = 1e140


def fit_mean(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's weighted mean."""
    return FitResult(PointPrediction(dataset.group_means))


LINEAR_DOMAIN = Domain(MAX_LINEAR_MAGNITUDE)
QUADRATIC_DOMAIN = Domain(MAX_QUADRATIC_MAGNITUDE)

define_point_metric = partial(
    MetricDefinition,
    target_types=(TargetType.CONTINUOUS,),
    prediction_types=(PredictionType.NUMBER,),
    domain=LINEAR_DOMAIN,
)
define_mean_loss = partial(
    define_point_metric, optimum_description="the mean", fit_constant=fit_mean, caption="mean", functional="mean"
)
# A predictive distribution is scored by its median instead of its mean.
define_median_loss = partial(define_point_metric, get_quantile_levels=lambda _: (0.5,))
