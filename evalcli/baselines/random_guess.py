"""A random guess whose label probabilities depend on the group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evalcli.baselines.base import Baseline
from evalcli.baselines.grouped import FittedGroupConstants, get_group_partition
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, Prediction
from evalcli.metrics.confusion_search import search_guess_rates
from evalcli.metrics.definition import Metric


class FittedGroupGuess(FittedGroupConstants):
    """`result` has the label probabilities of each group's guess."""

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return 0: the group baseline already reports the rows whose group has no fit."""
        return 0


class GroupGuessBaseline(NamedTuple):
    """Draws each row's label with probabilities tuned to `loss` in its group, and is scored in expectation.

    Where guessing beats every constant, it can also beat one label per group, most of all with few groups.
    """

    loss: Metric
    min_group_rows: int = 1

    def fit(self, train: Dataset[Any]) -> FittedGroupGuess:
        """Fit all groups of `train` jointly. Smaller or unseen groups get the overall guess."""
        partition = get_group_partition(train, self.min_group_rows)
        datasets = [partition.dataset, train.ungrouped] if len(partition.fitted_groups) else [train.ungrouped]
        guess = Prediction.concatenate([search_guess_rates(dataset, self.loss) for dataset in datasets], None)
        return FittedGroupGuess(FitResult(guess, is_optimal=False), partition)


def create_group_guess_baselines(losses: Mapping[str, Metric], min_group_rows: int) -> dict[str, Baseline]:
    """Return a `GroupGuessBaseline` for each of `losses` on which a random guess can beat the best constant."""
    return {
        key: GroupGuessBaseline(loss, min_group_rows)
        for key, loss in losses.items()
        if loss.definition.compute_chance_value and loss.space.target_type.is_classification
    }
