"""Metrics of a ranking target, whose rows are sets of pairs with the codes `above × label_count + below`."""

from functools import partial

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PartialOrderPrediction, PredictionType, RaggedPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import UNIT_RANGE, Metric, MetricDefinition
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.metrics.searches import OrderSearch
from evalcli.solvers.frequent_sets import find_most_frequent_sets
from evalcli.solvers.label_totals import sum_by_group_and_label
from evalcli.solvers.linear_ordering.approximation import approximate_linear_orders, estimate_ordering_work
from evalcli.solvers.linear_ordering.solver import solve_linear_ordering
from evalcli.solvers.ordering import GroupOrderings, Ordering, SearchBudget
from evalcli.solvers.relations import index_pair_items


def _compute_concordances(
    y_true: RaggedArray, prediction: RaggedPrediction, label_count: int, listed_only: bool = False
) -> FloatArray:
    """Return 1 for each true pair that `prediction` orders correctly, ½ for a tie, else 0; shape (item_count,).

    Unlisted labels tie below the listed ones. With `listed_only`, a pair whose lower label is unlisted gives 0.
    """
    if isinstance(prediction, PartialOrderPrediction):
        return prediction.look_up_items(y_true, prediction.entries.values, 0.0)
    if prediction.is_constant and y_true.item_count > label_count**2:
        all_pairs = RaggedArray.from_rows([np.arange(label_count**2)])
        return _compute_concordances(all_pairs, prediction, label_count, listed_only).take(y_true.codes)
    above, below = (
        prediction.look_up_items(RaggedArray(y_true.offsets, labels), prediction.entries.values, -np.inf)
        for labels in np.divmod(y_true.codes, label_count)
    )
    concordances: FloatArray = (above > below) + (above == below) / 2
    return concordances * np.isfinite(below) if listed_only else concordances


def _compute_auc(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return the mean concordance of each row's pairs, shape (n,)."""
    concordances = _compute_concordances(y_true, prediction, len(metric.space.labels))
    return y_true.sum_by_row(concordances) / np.maximum(y_true.sizes, 1)


def _mark_mismatches(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> BoolArray:
    """Return whether each row's pairs differ from the strictly ordered pairs of `prediction`, shape (n,)."""
    entries = prediction.entries
    if isinstance(prediction, PartialOrderPrediction):
        pair_counts = entries.sum_by_row(entries.values == 1)
    else:
        tie_starts, _ = entries.find_ties()
        pair_counts = entries.sum_by_row(tie_starts)
    concordances = _compute_concordances(y_true, prediction, len(metric.space.labels), listed_only=True)
    shared_counts = y_true.sum_by_row(concordances == 1)
    is_mismatch: BoolArray = y_true.sizes + prediction.expand_to_rows(pair_counts) != 2 * shared_counts
    return is_mismatch


class LinearOrderSearch(OrderSearch):
    """Maximizes AUC: the linear ordering problem in which a pair has the weight Σ weight / |y| over its rows."""

    full_search_count = 2

    def count_group_labels(self) -> IntArray:
        return index_pair_items(self._sum_pair_weights(self.dataset), self.label_count)[0].sizes

    def estimate_work(self, label_counts: IntArray) -> FloatArray:
        return estimate_ordering_work(label_counts, self.budget)

    def approximate_groups(self) -> GroupOrderings:
        return approximate_linear_orders(self._sum_pair_weights(self.dataset), self.label_count)

    def search_group(self, group: Dataset[RaggedArray], budget: SearchBudget) -> Ordering:
        pairs = self._sum_pair_weights(group)
        labels, (above, below) = index_pair_items(pairs, self.label_count)
        pair_weights = np.zeros((labels.item_count, labels.item_count))
        pair_weights[above, below] = pairs.values
        order, bound = solve_linear_ordering(pair_weights, budget)
        return Ordering(labels.codes[order], bound)

    def _sum_pair_weights(self, dataset: Dataset[RaggedArray]) -> RaggedArray:
        def compute_weights() -> RaggedArray:
            row_values = dataset.get_row_weights() / dataset.y_true.sizes
            return sum_by_group_and_label(dataset, row_values, self.label_count**2)

        return dataset.get_cached("pair_weights", compute_weights)


def _fit_most_frequent(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    pairs = find_most_frequent_sets(dataset)
    return FitResult(PartialOrderPrediction(pairs.with_values(np.ones(pairs.item_count))))


_define_metric = partial(
    MetricDefinition,
    target_types=(TargetType.RANKING,),
    prediction_types=(PredictionType.ORDER, PredictionType.RELATION),
    interval=UNIT_RANGE,
)

DEFINITIONS = [
    _define_metric(
        "auc",
        "AUC",
        formula="mean fraction of a row's pairs that are ordered correctly; a tie counts ½",
        optimum_description="the order of greatest pair weight: proven within a search budget, else with a bound",
        scorer=PointwiseScorer(_compute_auc, skips_empty_rows=True),
        fit_constant=lambda dataset, metric: LinearOrderSearch(dataset, metric).fit_orders(),
        greater_is_better=True,
        is_default=True,
        shows_complement=True,
    ),
    _define_metric(
        "mr",
        "MR",
        formula="the fraction of rows whose pairs are not exactly those predicted",
        optimum_description="the most frequent ranking",
        scorer=PointwiseScorer(_mark_mismatches),
        fit_constant=_fit_most_frequent,
        caption="most frequent",
        aliases=("zero_one", "0/1"),
    ),
]
