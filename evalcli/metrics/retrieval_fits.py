"""The optimal constant orders of the retrieval metrics."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, IntArray, renumber_codes
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, OrderPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.metrics.definition import Metric
from evalcli.metrics.hit_ranks import Discount
from evalcli.metrics.searches import OrderSearch
from evalcli.solvers.average_precision.approximation import approximate_precision_orders, estimate_precision_work
from evalcli.solvers.average_precision.solver import maximize_average_precision
from evalcli.solvers.covering import approximate_covers, find_exact_cover
from evalcli.solvers.label_totals import select_top_labels, sum_by_group_and_label, sum_by_set_size
from evalcli.solvers.ordering import DEFAULT_BUDGET, GroupOrderings, Ordering, SearchBudget, estimate_exact_work


def fit_top_labels(
    compute_divisors: Callable[[IntArray, Metric], Array], dataset: Dataset[RaggedArray], metric: Metric
) -> FitResult:
    """Sort the labels by Σ weight / compute_divisors(|y|) over the rows that contain them."""
    sizes, weights, label_count = dataset.y_true.sizes, dataset.sample_weight, len(metric.space.labels)
    factors = 1 / compute_divisors(np.arange(sizes.max() + 1), metric)
    if dataset.group_indices is None and label_count * len(factors) < dataset.y_true.item_count:
        _, set_sizes, totals = sum_by_set_size(dataset, label_count)
        dataset = Dataset(RaggedArray.from_singletons(totals.codes), parallel=dataset.parallel)
        sizes, weights = totals.repeat_per_item(set_sizes), totals.values
    row_values = factors.take(sizes) if weights is None else factors.take(sizes) * weights
    return FitResult(OrderPrediction(select_top_labels(dataset, row_values, label_count, metric.k)))


def fit_graded_labels(dataset: Dataset[RaggedArray], divisors: FloatArray, metric: Metric) -> FitResult:
    """Sort the labels by Σ weight × grade / divisor over the rows that contain them. `divisors` has shape (n,)."""
    y_true, groups = dataset.y_true, dataset.group_indices
    item_groups = None if groups is None else y_true.repeat_per_item(groups)
    items = Dataset(RaggedArray.from_singletons(y_true.codes), None, item_groups, dataset.group_count)
    item_values = y_true.values * y_true.repeat_per_item(dataset.get_row_weights() / divisors)
    orders = select_top_labels(
        replace(items, parallel=dataset.parallel), item_values, len(metric.space.labels), metric.k
    )
    return FitResult(OrderPrediction(orders))


class _SetOrderSearch(OrderSearch):
    """A search whose rows are sets of labels."""

    def count_group_labels(self) -> IntArray:
        return sum_by_group_and_label(self.dataset, None, self.label_count).sizes

    def renumber_labels(self, group: Dataset[RaggedArray]) -> tuple[RaggedArray, IntArray]:
        """Return the sets of `group` with consecutive codes, and the label of each code."""
        codes, labels = renumber_codes(group.y_true.codes, self.label_count)
        return RaggedArray(group.y_true.offsets, codes), labels


class AveragePrecisionSearch(_SetOrderSearch):
    """Maximizes MAP@k."""

    full_search_count = 15

    def estimate_work(self, label_counts: IntArray) -> FloatArray:
        return estimate_precision_work(label_counts, self.metric.k, self.budget)

    def approximate_groups(self) -> GroupOrderings:
        return approximate_precision_orders(self.dataset, self.label_count, self.metric.k, self.budget)

    def search_group(self, group: Dataset[RaggedArray], budget: SearchBudget) -> Ordering:
        sets, labels = self.renumber_labels(group)
        order, bound = maximize_average_precision(sets, group.get_row_weights(), len(labels), self.metric.k, budget)
        return Ordering(labels[order], bound)


class CoveringSearch(_SetOrderSearch):
    """Maximizes the mean `discount` of the first hit in the top k."""

    def __init__(
        self, discount: Discount, dataset: Dataset[RaggedArray], metric: Metric, budget: SearchBudget = DEFAULT_BUDGET
    ) -> None:
        super().__init__(dataset, metric, budget)
        self.discounts = discount(np.arange(1.0, min(metric.k or self.label_count, self.label_count) + 1))

    def estimate_work(self, label_counts: IntArray) -> FloatArray:
        return np.where(label_counts <= self.budget.max_exact_items, estimate_exact_work(label_counts), np.inf)

    def approximate_groups(self) -> GroupOrderings:
        return approximate_covers(self.dataset, self.label_count, self.discounts, self.budget)

    def search_group(self, group: Dataset[RaggedArray], budget: SearchBudget) -> Ordering:
        sets, labels = self.renumber_labels(group)
        return Ordering(labels[find_exact_cover(sets, group.get_row_weights(), len(labels), self.discounts)], None)
