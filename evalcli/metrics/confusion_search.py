"""Searches over the groups' predictions for confusion-matrix metrics that have no exact joint fit."""

from itertools import islice, product

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_floats, sum_by_group
from evalcli._utils.tolerance import is_greater
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, LabelPrediction
from evalcli.core.sparse_probabilities import RandomLabelPrediction
from evalcli.metrics.class_fits import compute_sparse_class_weights
from evalcli.metrics.confusion_scorer import ConfusionScorer, ConfusionTotals
from evalcli.metrics.definition import Metric
from evalcli.solvers.group_labels import argmax_by_row

_MAX_ENUMERATED_ASSIGNMENTS = 1024
_MAX_SINGLE_MOVES = 1024
_MAX_GRADIENT_STEPS = 60


class _GroupObjective:
    """A metric's value as a function of the groups' predictions. An item is a label that occurs in a group."""

    def __init__(self, dataset: Dataset[IntArray], metric: Metric) -> None:
        assert isinstance(metric.definition.scorer, ConfusionScorer)
        self._function, self._metric = metric.definition.scorer.function, metric
        self.action_count = len(metric.space.actions)
        self.weights = compute_sparse_class_weights(dataset, metric)
        self.group_weights = dataset.group_weights
        self.item_group_weights = self.weights.repeat_per_item(self.group_weights)
        self.label_weights = sum_by_group(self.weights.codes, self.weights.values, self.action_count)
        self._item_groups = self.weights.get_row_indices()

    def evaluate_labels(self, labels: IntArray) -> tuple[float, ConfusionTotals]:
        """Return the value of predicting `labels` (group_count,)."""
        is_predicted = self.weights.codes == labels[self._item_groups]
        correct = sum_by_group(self.weights.codes, self.weights.values * is_predicted, self.action_count)
        predicted = sum_by_group(labels, self.group_weights, self.action_count)
        return self._evaluate_totals(correct, predicted)

    def evaluate_rates(self, rates: FloatArray) -> tuple[float, ConfusionTotals]:
        """Return the value of the expected totals if each item is predicted with its probability in `rates`."""
        correct = sum_by_group(self.weights.codes, self.weights.values * rates, self.action_count)
        predicted = sum_by_group(self.weights.codes, self.item_group_weights * rates, self.action_count)
        return self._evaluate_totals(correct, predicted)

    def _evaluate_totals(self, correct: FloatArray, predicted: FloatArray) -> tuple[float, ConfusionTotals]:
        scores = self._function(ConfusionTotals(correct, self.label_weights, predicted), self._metric)
        return float(scores.values), scores.gradient

    def compute_item_slopes(self, gradient: ConfusionTotals) -> FloatArray:
        """Return the derivative of the value with respect to each item's rate, per unit of its group's weight."""
        codes = self.weights.codes
        return gradient.correct[codes] * self.weights.values / self.item_group_weights + gradient.predicted[codes]


def search_group_labels(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return a label per group that is at least as good as the best constant; optimal if all were enumerated."""
    objective = _GroupObjective(dataset, metric)
    weights, group_count = objective.weights, dataset.group_count
    if group_count * np.log2(max(objective.action_count, 2)) <= np.log2(_MAX_ENUMERATED_ASSIGNMENTS):
        assignments = np.array(list(product(range(objective.action_count), repeat=group_count)))
        most_frequent = weights.codes[argmax_by_row(weights, weights.values)]
        return FitResult(LabelPrediction(_select_best_labels(objective, [most_frequent, *assignments])))
    starts = [
        argmax_by_row(weights, weights.values),
        argmax_by_row(weights, weights.values / objective.label_weights[weights.codes]),
    ]
    candidates = [weights.codes[_ascend_by_gradient(objective, items)] for items in starts]
    candidates.append(np.full(group_count, objective.label_weights.argmax()))
    labels = _move_single_groups(objective, _select_best_labels(objective, candidates))
    return FitResult(LabelPrediction(labels), is_optimal=False)


def search_guess_rates(dataset: Dataset[IntArray], metric: Metric) -> RandomLabelPrediction:
    """Return, for each group, the label probabilities of a random guess with a high expected value.

    The Frank-Wolfe iteration starts from the groups' label frequencies, and keeps the best rates that it visits.
    """
    objective = _GroupObjective(dataset, metric)
    rates = objective.weights.values / objective.item_group_weights
    best_rates, best_value = rates, -np.inf
    for step in range(_MAX_GRADIENT_STEPS):
        value, gradient = objective.evaluate_rates(rates)
        if value > best_value:
            best_rates, best_value = rates, value
        step_size = 2 / (step + 4)
        rates = rates * (1 - step_size)
        rates[argmax_by_row(objective.weights, objective.compute_item_slopes(gradient))] += step_size
    return RandomLabelPrediction(objective.weights.with_values(best_rates))


def _select_best_labels(objective: _GroupObjective, candidates: list[IntArray]) -> IntArray:
    values = np.array([objective.evaluate_labels(labels)[0] for labels in candidates])
    return candidates[int(np.argmin(is_greater(values.max(), values)))]


def _ascend_by_gradient(objective: _GroupObjective, items: IntArray) -> IntArray:
    """Improve `items` (group_count,) by moving the groups of steepest slope together; half as many after a failure."""
    codes = objective.weights.codes
    value, gradient = objective.evaluate_labels(codes[items])
    max_move_count = len(items)
    for _ in range(_MAX_GRADIENT_STEPS):
        slopes = objective.compute_item_slopes(gradient)
        best_items = argmax_by_row(objective.weights, slopes)
        groups = np.flatnonzero(is_greater(slopes[best_items], slopes[items]))
        groups = groups[argsort_floats(slopes[items[groups]] - slopes[best_items[groups]])][:max_move_count]
        if not len(groups):
            break
        moved_items = items.copy()
        moved_items[groups] = best_items[groups]
        moved_value, moved_gradient = objective.evaluate_labels(codes[moved_items])
        if is_greater(moved_value, value):
            items, value, gradient = moved_items, moved_value, moved_gradient
        else:
            max_move_count = len(groups) // 2
    return items


def _move_single_groups(objective: _GroupObjective, labels: IntArray) -> IntArray:
    """Improve `labels` one group at a time. The gradient misjudges large groups, so this is for tasks with few."""
    moves = list(islice(product(range(len(labels)), range(objective.action_count)), _MAX_SINGLE_MOVES + 1))
    value = objective.evaluate_labels(labels)[0]
    for _ in range(_MAX_SINGLE_MOVES // len(moves)):
        initial_value = value
        for group, label in moves:
            moved_labels = labels.copy()
            moved_labels[group] = label
            moved_value = objective.evaluate_labels(moved_labels)[0]
            if is_greater(moved_value, value):
                labels, value = moved_labels, moved_value
        if value == initial_value:
            break
    return labels
