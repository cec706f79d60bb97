"""The optimal constant of a loss."""

from typing import Any, NamedTuple

from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, Prediction
from evalcli.metrics.definition import Metric


class FittedConstant(NamedTuple):
    """One prediction for all rows."""

    result: FitResult

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return the constant."""
        return self.result.prediction

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return 0."""
        return 0


class ConstantBaseline(NamedTuple):
    """The constant that optimizes `loss` on the train rows."""

    loss: Metric

    def fit(self, train: Dataset[Any]) -> FittedConstant:
        """Fit on all rows of `train`. The result is cached, since other baselines fall back to it."""
        dataset = train.ungrouped
        key = "constant", self.loss.key, self.loss.space.smoothing
        return FittedConstant(dataset.get_cached(key, lambda: self.loss.fit_constant(dataset)))


def fit_oracle_baseline(loss: Metric, dataset: Dataset[Any]) -> FitResult:
    """Return the optimal unsmoothed constant of each group of `dataset`, as a prediction for the same rows."""
    result = loss._replace(space=loss.space._replace(smoothing=0.0)).fit_constant(dataset)
    prediction = result.prediction
    return result._replace(prediction=prediction.with_entries(prediction.entries, dataset.group_indices))
