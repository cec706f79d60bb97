"""The mergeable scorer of metrics that are functions of the diagonal and the margins of the confusion matrix."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray, sum_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import compute_row_array
from evalcli.core.predictions import Prediction
from evalcli.core.sparse_probabilities import RandomLabelPrediction
from evalcli.metrics.definition import Metric, Scores
from evalcli.metrics.scorers import NonDecomposableScorer, ScoreWithInfluence, accumulate_chunks


class ConfusionTotals(NamedTuple):
    """The diagonal, row sums and column sums of a weighted confusion matrix, each of shape (..., action_count)."""

    correct: FloatArray
    true: FloatArray
    predicted: FloatArray


class ConfusionScores(NamedTuple):
    """`values` (...), their partial derivatives with respect to each of the totals, and `Scores.undefined`."""

    values: FloatArray
    gradient: ConfusionTotals
    undefined: Mapping[str, BoolArray] = MappingProxyType({})


class ConfusionScorer(NamedTuple):
    """`function(totals, metric)` of the `ConfusionTotals` of each segment. With folds, the mean of each fold's value.

    Any partition of the rows of a fold gives the same value through `accumulate`, `merge` and `finalize`.
    `compute_agreement(y_true, y_pred)` is each row's contribution to `correct`, per unit of weight.
    """

    function: Callable[[ConfusionTotals, Metric], ConfusionScores]
    compute_agreement: Callable[[IntArray, IntArray], Array] = np.equal

    @property
    def is_decomposable(self) -> bool:
        return False

    def accumulate(self, metric: Metric, chunk: Dataset[IntArray], prediction: Prediction) -> ConfusionTotals:
        """Return the state of the rows of `chunk`."""
        action_count = len(metric.space.actions)
        if isinstance(prediction, RandomLabelPrediction):
            return _accumulate_expected_totals(chunk, prediction, action_count)
        y_true, y_pred = chunk.y_true, _get_predicted_actions(prediction, len(chunk))
        sum_by_code = chunk.segments.sum_by_code
        if chunk.segments.count * action_count**2 <= len(chunk):  # one pass over the rows instead of three
            cell_indices = y_true * np.int64(action_count) + y_pred
            matrices = sum_by_code(cell_indices, chunk.sample_weight, action_count**2)
            matrices = matrices.reshape(-1, action_count, action_count)
            codes = np.arange(action_count)
            correct = (matrices * self.compute_agreement(codes[:, None], codes)).sum(axis=2)
            return ConfusionTotals(correct, matrices.sum(axis=2), matrices.sum(axis=1))
        return ConfusionTotals(
            sum_by_code(y_true, chunk.get_row_weights() * self.compute_agreement(y_true, y_pred), action_count),
            sum_by_code(y_true, chunk.sample_weight, action_count),
            sum_by_code(y_pred, chunk.sample_weight, action_count),
        )

    def merge(self, first: ConfusionTotals, second: ConfusionTotals) -> ConfusionTotals:
        """Return the state of the union of two disjoint sets of rows."""
        return ConfusionTotals(*map(np.add, first, second))

    def finalize(self, metric: Metric, state: ConfusionTotals) -> Scores:
        """Return the values of `state`."""
        values, _, undefined = self.function(state, metric)
        return Scores(values, undefined)

    def score(self, metric: Metric, dataset: Dataset[IntArray], prediction: Prediction) -> Scores:
        """Return the values, computed in chunks."""
        return NonDecomposableScorer(self._score_fold).score(metric, dataset, prediction)

    def compute_influence(
        self, metric: Metric, dataset: Dataset[IntArray], prediction: Prediction
    ) -> tuple[Scores, FloatArray]:
        """Return the values and their derivative with respect to each row's weight, shape (n,)."""
        return NonDecomposableScorer(self._score_fold).compute_influence(metric, dataset, prediction)

    def _score_fold(self, dataset: Dataset[IntArray], prediction: Prediction, metric: Metric) -> ScoreWithInfluence:
        action_count = len(metric.space.actions)
        states = accumulate_chunks(partial(self.accumulate, metric), dataset, prediction, action_count)
        totals = reduce(self.merge, states)

        def compute_influence() -> FloatArray:
            gradient = self.function(totals, metric).gradient
            true_cells = dataset.segments.combine_codes(dataset.y_true, action_count)
            if isinstance(prediction, RandomLabelPrediction):
                agreement = _get_hit_rates(dataset.y_true, prediction)
                influence = _compute_expected_gradient(dataset, prediction, gradient.predicted)
            else:
                y_pred = _get_predicted_actions(prediction, len(dataset))
                agreement = self.compute_agreement(dataset.y_true, y_pred)
                influence = gradient.predicted.take(dataset.segments.combine_codes(y_pred, action_count))
            return gradient.correct.take(true_cells) * agreement + gradient.true.take(true_cells) + influence

        return self.finalize(metric, totals), partial(compute_row_array, dataset.y_true, compute_influence)


def _get_predicted_actions(prediction: Prediction, row_count: int) -> IntArray:
    assert isinstance(prediction.entries, np.ndarray)
    return np.broadcast_to(prediction.expand_to_rows(prediction.entries), row_count)


def _get_hit_rates(y_true: IntArray, prediction: RandomLabelPrediction) -> FloatArray:
    rates = prediction.entries
    return rates.look_up_values(rates.values, 0.0, prediction.get_entry_indices(len(y_true)), y_true)


def _accumulate_expected_totals(
    chunk: Dataset[IntArray], prediction: RandomLabelPrediction, action_count: int
) -> ConfusionTotals:
    """Return the expected totals of a random guess, where agreement is equality."""
    y_true, segments = chunk.y_true, chunk.segments
    prediction, entry_segments = prediction.split_entries(segments)
    rates = prediction.entries
    entry_weights = sum_by_group(prediction.get_entry_indices(len(chunk)), chunk.sample_weight, len(rates))
    item_cells = rates.repeat_per_item(entry_segments.indices) * action_count + rates.codes
    item_weights = rates.values * rates.repeat_per_item(entry_weights)
    return ConfusionTotals(
        segments.sum_by_code(y_true, chunk.get_row_weights() * _get_hit_rates(y_true, prediction), action_count),
        segments.sum_by_code(y_true, chunk.sample_weight, action_count),
        sum_by_group(item_cells, item_weights, segments.count * action_count).reshape(-1, action_count),
    )


def _compute_expected_gradient(
    dataset: Dataset[IntArray], prediction: RandomLabelPrediction, action_gradient: FloatArray
) -> FloatArray:
    """Return the expected element of `action_gradient` (G, action_count) under each row's random guess."""
    prediction, entry_segments = prediction.split_entries(dataset.segments)
    rates = prediction.entries
    item_gradient = action_gradient[rates.repeat_per_item(entry_segments.indices), rates.codes]
    return prediction.expand_to_rows(rates.sum_by_row(rates.values * item_gradient))
