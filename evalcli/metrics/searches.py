"""Fits of NP-hard orders, with one search budget for all groups."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, split_indices_by_group, sum_by_group
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argsort_descending_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, OrderPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.metrics.definition import Metric
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.solvers.ordering import CALL_WORK, DEFAULT_BUDGET, GroupOrderings, Ordering, SearchBudget

_GROUP_OVERHEAD_WORK = 200 * CALL_WORK


class OrderSearch(ABC):
    """Finds the optimal order of each group under `metric`.

    Every group is searched if `budget.group_work` allows it. Otherwise all groups get an approximate order and a
    bound in one vectorized pass, and the groups with the greatest weighted gap per unit of work are searched.

    Attributes
    ----------
    dataset
        The non-empty rows, with weights that sum to 1 in each group.
    full_search_count
        The number of inexact searches that can each have the whole budget. More of them share that total.
    """

    full_search_count: ClassVar[int] = 1

    def __init__(self, dataset: Dataset[RaggedArray], metric: Metric, budget: SearchBudget = DEFAULT_BUDGET) -> None:
        if not dataset.y_true.sizes.all():
            dataset = dataset[np.flatnonzero(dataset.y_true.sizes)]
        self.metric, self.budget, self.label_count = metric, budget, len(metric.space.labels)
        self.group_weights = dataset.group_weights
        weights = dataset.get_row_weights() / self.group_weights.take(dataset.get_group_indices())
        self.dataset: Dataset[RaggedArray] = dataset.with_target(dataset.y_true, weights)

    @abstractmethod
    def count_group_labels(self) -> IntArray:
        """Return the number of distinct labels in each group, shape (group_count,)."""

    @abstractmethod
    def estimate_work(self, label_counts: IntArray) -> FloatArray:
        """Return the fixed work of `search_group` for each of `label_counts`, or infinity if it cannot be used."""

    @abstractmethod
    def approximate_groups(self) -> GroupOrderings:
        """Return an order and an upper bound for every group."""

    @abstractmethod
    def search_group(self, group: Dataset[RaggedArray], budget: SearchBudget) -> Ordering:
        """Return the best order that `budget` allows for the ungrouped rows `group`."""

    def fit_orders(self) -> FitResult:
        """Return the order of each group, and the weighted mean of the optimality gaps."""
        group_count = self.dataset.group_count
        orders = RaggedArray.from_sizes(np.zeros(group_count, dtype=np.int64), np.zeros(0, dtype=np.int32))
        if not len(self.dataset):
            return FitResult(OrderPrediction(orders))
        label_counts = self.count_group_labels()
        work = self.estimate_work(label_counts) + _GROUP_OVERHEAD_WORK
        groups: IntArray = np.flatnonzero(label_counts)
        bounds = np.where(label_counts > 0, 1.0, 0.0)
        if np.isinf(work).any() or (len(groups) > 1 and work[groups].sum() > self.budget.group_work):
            orders, bounds = self.approximate_groups()
            groups = self._select_groups(self._compute_gaps(orders, bounds), work)
        if len(groups):
            inexact_count = np.count_nonzero(label_counts[groups] > self.budget.max_exact_items)
            budget = self.budget.scale_work(self.full_search_count / max(self.full_search_count, int(inexact_count)))
            results = self._search_groups(groups, budget)
            entries = np.arange(group_count)
            entries[groups] = group_count + np.arange(len(groups))
            orders = RaggedArray.concatenate([orders, RaggedArray.from_rows([order for order, _ in results])])[entries]
            # The bound 0 gives a proven order a gap of 0.
            bounds[groups] = np.minimum(bounds[groups], [bound or 0.0 for _, bound in results])
        gap = float(np.average(self._compute_gaps(orders, bounds), weights=self.group_weights))
        return FitResult(OrderPrediction(orders), is_optimal=not gap, optimality_gap=gap or None)

    def _compute_gaps(self, orders: RaggedArray, bounds: FloatArray) -> FloatArray:
        """Return bound − value for each group, or 0 if its order reaches the bound."""
        if not bounds.any():
            return bounds
        scorer, dataset = self.metric.definition.scorer, self.dataset
        assert isinstance(scorer, PointwiseScorer)
        row_values = scorer.compute_row_values(self.metric, dataset, OrderPrediction(orders, dataset.group_indices))
        values = sum_by_group(dataset.get_group_indices(), row_values * dataset.get_row_weights(), len(orders))
        # Both are sums over the rows, at most 1, whose rounding errors grow with the number of terms.
        row_counts = sum_by_group(dataset.get_group_indices(), None, len(orders))
        tolerances = RELATIVE_TOLERANCE + row_counts * np.finfo(np.float64).eps
        return np.where(bounds - values > tolerances * bounds, bounds - values, 0.0)

    def _select_groups(self, gaps: FloatArray, work: FloatArray) -> IntArray:
        """Return the groups with the greatest weighted gap per unit of work whose total work is within the budget."""
        groups = np.flatnonzero((gaps > 0) & (work <= self.budget.refinement_work))
        groups = groups[argsort_descending_with_tolerance((gaps * self.group_weights / work)[groups])]
        return groups[np.cumsum(work[groups]) <= self.budget.refinement_work]

    def _search_groups(self, groups: IntArray, budget: SearchBudget) -> list[Ordering]:
        if self.dataset.group_indices is None:
            return [self.search_group(self.dataset, budget)]
        rows_by_group = split_indices_by_group(self.dataset.group_indices, self.dataset.group_count)
        return [self.search_group(self.dataset.ungrouped[rows_by_group[group]], budget) for group in groups]
