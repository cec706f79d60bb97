"""The interface of every baseline."""

from typing import Any, Protocol

from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction


class FittedBaseline(Protocol):
    """A baseline after `fit`."""

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return the prediction for the rows of `test`."""

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return the number of rows of `test` for which a simpler baseline is substituted."""


class Baseline(Protocol):
    """A predictor that uses no features, tuned to one metric."""

    def fit(self, train: Dataset[Any]) -> FittedBaseline:
        """Return a new fitted baseline. `self` is unchanged, so it can be fitted again on another fold."""
