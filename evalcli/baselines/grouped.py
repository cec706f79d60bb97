"""One optimal constant per group: the best predictor given the `by` columns."""

from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import IntArray, sum_by_group
from evalcli.baselines.constant import ConstantBaseline
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, Prediction, ProbabilityPrediction
from evalcli.metrics.class_fits import MAX_DENSE_LABELS
from evalcli.metrics.definition import Metric


class GroupPartition(NamedTuple):
    """The train groups that are large enough for a constant of their own.

    Attributes
    ----------
    fitted_groups, row_counts
        The index and train row count of each such group, shape (m,).
    entry_by_group
        Each group's index in `fitted_groups`, or m, the entry of the overall constant; shape (group_count,).
    dataset
        The rows of the fitted groups, with those groups renumbered from 0 to m − 1.
    """

    fitted_groups: IntArray
    row_counts: IntArray
    entry_by_group: IntArray
    dataset: Dataset[Any]

    @staticmethod
    def from_dataset(train: Dataset[Any], min_group_rows: int) -> "GroupPartition":
        """Select the groups of `train` that have at least `min_group_rows` rows."""
        row_counts = sum_by_group(train.get_group_indices(), train.multiplicities, train.group_count).astype(np.int64)
        fitted_groups = np.flatnonzero(row_counts >= min_group_rows)
        entry_by_group = np.full(train.group_count, len(fitted_groups), dtype=np.int32)
        entry_by_group[fitted_groups] = np.arange(len(fitted_groups))
        dataset = train.with_groups(_look_up_entries(train, entry_by_group, len(fitted_groups)), len(fitted_groups))
        if ((row_counts > 0) & (row_counts < min_group_rows)).any():
            dataset = dataset[np.flatnonzero(dataset.get_group_indices() < len(fitted_groups))]
        return GroupPartition(fitted_groups, row_counts[fitted_groups], entry_by_group, dataset)

    def get_entry_indices(self, dataset: Dataset[Any]) -> IntArray:
        """Return the entry of each row of `dataset`, whose groups are numbered like the train groups."""
        return _look_up_entries(dataset, self.entry_by_group, len(self.fitted_groups))


def _look_up_entries(dataset: Dataset[Any], entry_by_group: IntArray, fitted_count: int) -> IntArray:
    group_indices = dataset.get_group_indices()
    return group_indices if fitted_count == len(entry_by_group) else entry_by_group.take(group_indices)


class FittedGroupConstants(NamedTuple):
    """`result` has an entry per fitted group of `partition`, then one for all other groups."""

    result: FitResult
    partition: GroupPartition

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return the constant of each row's group."""
        key = "group_entries", self.partition.dataset  # one array serves all losses
        entry_indices = test.get_cached(key, lambda: self.partition.get_entry_indices(test))
        return self.result.prediction.with_entries(self.result.prediction.entries, entry_indices)

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return the number of rows that get the overall constant."""
        return test.count_rows(self.predict(test).get_entry_indices(len(test)) == len(self.partition.fitted_groups))


class GroupBaseline(NamedTuple):
    """The optimal constant of `loss` in each group. Smaller or unseen groups get the overall constant."""

    loss: Metric
    min_group_rows: int = 1

    def fit(self, train: Dataset[Any]) -> FittedGroupConstants:
        """Fit all groups of `train` at once; jointly, if the loss is not decomposable."""
        partition = get_group_partition(train, self.min_group_rows)
        if not len(partition.fitted_groups):
            return FittedGroupConstants(FitResult(self._fit_fallback(train), is_optimal=False), partition)
        fit_groups = self.loss.definition.fit_groups
        result = fit_groups(partition.dataset, self.loss) if fit_groups else self.loss.fit_constant(partition.dataset)
        prediction = result.prediction
        if len(prediction.entries) == len(partition.fitted_groups):
            prediction = Prediction.concatenate([prediction, self._fit_fallback(train)], None)
        if len(partition.dataset) < len(train):
            return FittedGroupConstants(FitResult(prediction, is_optimal=False), partition)
        return FittedGroupConstants(result._replace(prediction=prediction, optimal_ranges=None), partition)

    def _fit_fallback(self, train: Dataset[Any]) -> Prediction:
        """Return the overall constant, in the representation that the groups have."""
        constant = ConstantBaseline(self.loss).fit(train).result.prediction
        if isinstance(constant, ProbabilityPrediction) and len(self.loss.space.labels) > MAX_DENSE_LABELS:
            return self.loss.fit_constant(train.with_groups(np.zeros(len(train), np.int32), 1)).prediction
        return constant


def get_group_partition(train: Dataset[Any], min_group_rows: int) -> GroupPartition:
    """Return the partition of `train`, which all group baselines share."""
    key = "group_partition", min_group_rows
    return train.get_cached(key, lambda: GroupPartition.from_dataset(train, min_group_rows))
