"""The baseline of recommenders: the most popular items that a query has not seen."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction, PredictionType
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import FilteredListPrediction, RankedListPrediction
from evalcli.metrics.definition import Metric
from evalcli.solvers.label_totals import select_top_labels

SEEN_ITEMS = "seen_items"  # the key in `Dataset.row_arrays` of the distinct items that each row must skip


class FittedPopularity(NamedTuple):
    """`order` has one row: the train items by descending popularity."""

    order: RaggedArray

    def predict(self, test: Dataset[Any]) -> Prediction:
        """Return `order`, without each row's seen items if `test` has them."""
        seen_items = test.row_arrays.get(SEEN_ITEMS)
        if isinstance(seen_items, RaggedArray):
            return FilteredListPrediction(self.order, excluded=seen_items)
        return RankedListPrediction(self.order)

    def count_fallbacks(self, test: Dataset[Any]) -> int:
        """Return 0."""
        return 0


class PopularityBaseline(NamedTuple):
    """Orders `label_count` items by the weight of the train rows that contain them, with ties in label order."""

    label_count: int

    def fit(self, train: Dataset[Any]) -> FittedPopularity:
        """Fit on all rows of `train`. The result is cached, since it is the same for every metric."""
        dataset = train.ungrouped

        def sort_items() -> RaggedArray:
            return select_top_labels(dataset, dataset.get_row_weights(), self.label_count, None)

        return FittedPopularity(dataset.get_cached("popularity", sort_items))


def create_popularity_baselines(metrics: Iterable[Metric]) -> dict[str, PopularityBaseline]:
    """Return a baseline for each of `metrics` that scores an order, by its key."""
    return {
        metric.key: PopularityBaseline(len(metric.space.labels))
        for metric in metrics
        if PredictionType.ORDER in metric.definition.prediction_types
    }
