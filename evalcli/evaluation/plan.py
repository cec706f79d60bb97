"""Which baselines to fit, and which metrics to report for each predictor."""

from collections.abc import Iterable
from typing import NamedTuple

from evalcli.core.predictions import Prediction
from evalcli.evaluation.gate_rules import Gate
from evalcli.metrics.conversion import supports_prediction
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import get_reported_metric

MetricsByKey = dict[str, Metric]


def index_metrics(metrics: Iterable[Metric]) -> MetricsByKey:
    """Return `metrics` by key, in order and without duplicates."""
    return {metric.key: metric for metric in metrics}


class EvaluationPlan(NamedTuple):
    """The metrics of a task.

    Attributes
    ----------
    losses
        Each gets a baseline.
    metrics
        Reported for every baseline that they apply to, in addition to its own loss.
    model_metrics
        The metrics of each model.
    is_conditioned_on_target
        Whether the rows are selected by their true value, as in a slice of the target column. Only means over rows
        are meaningful there, and no comparison is: the constant that equals that value would always win.
    """

    losses: MetricsByKey
    metrics: MetricsByKey
    model_metrics: dict[str, MetricsByKey]
    gates: list[tuple[Gate, Metric]]
    is_conditioned_on_target: bool = False

    def filter_metrics(self, metrics: Iterable[Metric]) -> list[Metric]:
        """Return those of `metrics` that are meaningful on the rows."""
        return [metric for metric in metrics if metric.is_decomposable or not self.is_conditioned_on_target]

    def collect_metrics(self) -> MetricsByKey:
        """Return every reported metric, in the order of the table's columns."""
        model_metrics = (metric for metrics in self.model_metrics.values() for metric in metrics.values())
        return index_metrics([*self.metrics.values(), *map(get_reported_metric, self.losses.values()), *model_metrics])

    def select_baseline_metrics(self, loss: Metric, prediction: Prediction) -> list[Metric]:
        """Return the metrics of the baseline of `loss`, which predicts `prediction`."""
        metrics = index_metrics([*self.metrics.values(), get_reported_metric(loss)])
        return [metric for metric in metrics.values() if supports_prediction(metric, prediction)]
