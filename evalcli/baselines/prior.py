"""The Bayes action of each row under its own costs and the train class frequencies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evalcli.baselines.base import Baseline, FittedBaseline
from evalcli.baselines.constant import ConstantBaseline, FittedConstant
from evalcli.baselines.grouped import GroupBaseline
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, Prediction, ProbabilityPrediction
from evalcli.metrics.costs import choose_row_actions, find_best_probability, get_cost_table
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import get_metric


class FittedPrior(NamedTuple):
    """`frequencies` predicts class probabilities, and `loss` has the costs."""

    frequencies: FittedBaseline
    loss: Metric

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return the action of minimum expected cost for each row."""
        return choose_row_actions(self.frequencies.predict(test), self.loss, test.row_arrays, len(test))

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return 0: the group baseline already reports the rows whose group has no fit."""
        return 0


class PriorBaseline(NamedTuple):
    """Uses the cost columns but no model. Unless `min_group_rows` is None, the frequencies are those of each group."""

    loss: Metric
    min_group_rows: int | None = None

    def fit(self, train: Dataset[Any]) -> FittedPrior:
        """Fit the unsmoothed class frequencies of `train`."""
        nll = get_metric("nll", self.loss.space._replace(smoothing=0.0))
        baseline = ConstantBaseline(nll) if self.min_group_rows is None else GroupBaseline(nll, self.min_group_rows)
        return FittedPrior(baseline.fit(train), self.loss)


class BestPriorBaseline(NamedTuple):
    """The constant action or constant probabilities of lowest cost on the fitted rows.

    If costs are correlated with the label, other probabilities than the class frequencies are best. They are found
    exactly for two labels and two actions.
    """

    loss: Metric

    def fit(self, train: Dataset[Any]) -> FittedBaseline:
        """Return the best candidate on `train`. Of equals, the constant action."""
        candidates: list[FittedBaseline] = [ConstantBaseline(self.loss).fit(train), PriorBaseline(self.loss).fit(train)]
        if len(self.loss.space.actions) == len(self.loss.space.labels) == 2:
            probability = find_best_probability(train, get_cost_table(self.loss))
            prediction = ProbabilityPrediction(np.array([[1 - probability, probability]]))
            candidates.append(FittedPrior(FittedConstant(FitResult(prediction)), self.loss))
        return min(candidates, key=lambda candidate: self.loss.score(train, candidate.predict(train)))


def has_row_costs(loss: Metric) -> bool:
    """Return whether `loss` is a cost that depends on the row."""
    return loss.definition.required_key == "cost_matrix" and bool(get_cost_table(loss).formulas)


def create_prior_baselines(losses: Mapping[str, Metric], min_group_rows: int | None = None) -> dict[str, Baseline]:
    """Return a `PriorBaseline` for each of `losses` whose costs depend on the row."""
    return {key: PriorBaseline(loss, min_group_rows) for key, loss in losses.items() if has_row_costs(loss)}
