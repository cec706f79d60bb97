"""Retrieval metrics of a predicted order against a true set. Tied labels are averaged over their permutations."""

from functools import partial

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import FitResult, PredictionType, RaggedPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import CUTOFF_PARAMETER, UNIT_RANGE, Metric, MetricDefinition
from evalcli.metrics.hit_ranks import Discount, HitRanks, accumulate_discounts
from evalcli.metrics.retrieval_fits import AveragePrecisionSearch, CoveringSearch, fit_graded_labels, fit_top_labels
from evalcli.metrics.scorers import PointwiseScorer


def _locate_hits(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> HitRanks:
    return HitRanks.from_prediction(y_true, prediction, len(metric.space.labels), metric.k)


def _compute_log_discounts(ranks: FloatArray) -> FloatArray:
    """Return 1 / log₂(1 + rank)."""
    return 1 / np.log2(ranks + 1)


def count_top_k_hits(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return the expected number of true labels in the top k, shape (n,)."""
    return _locate_hits(y_true, prediction, metric).sum_discounts(np.ones_like)


def _count_max_hits(set_sizes: IntArray, metric: Metric) -> IntArray:
    """Return min(k, |y|), or 1 for an empty set."""
    return np.clip(set_sizes, 1, np.int64(metric.k or 2**31))


def _compute_ideal_dcg(set_sizes: IntArray, metric: Metric) -> FloatArray:
    """Return Σ 1 / log₂(1 + rank) over the first min(k, |y|) ranks."""
    max_hits = _count_max_hits(set_sizes, metric)
    return accumulate_discounts(_compute_log_discounts, int(max_hits.max())).take(max_hits)


def _compute_graded_ideal_dcg(y_true: RaggedArray, metric: Metric) -> FloatArray:
    """Return Σ grade / log₂(1 + rank) over each row's k greatest grades, or 1 for an empty set; shape (n,)."""
    depth = int(_count_max_hits(y_true.sizes, metric).max())
    discounts = np.append(_compute_log_discounts(np.arange(1.0, depth + 1)), 0)
    ideal_dcg = y_true.sum_by_row(y_true.values * discounts.take(y_true.get_positions(), mode="clip"))
    return np.where(y_true.sizes > 0, ideal_dcg, 1)


def _compute_precision(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return hits / k, shape (n,)."""
    return count_top_k_hits(y_true, prediction, metric) / metric.parameter


def _compute_recall(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return hits / |y|, shape (n,)."""
    return count_top_k_hits(y_true, prediction, metric) / np.maximum(y_true.sizes, 1)


def _compute_ndcg(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return DCG / ideal DCG, shape (n,). The gain of a hit is its value in `y_true`, by default 1."""
    hits = _locate_hits(y_true, prediction, metric)
    if y_true.has_values:
        return hits.sum_discounts(_compute_log_discounts, y_true.values) / _compute_graded_ideal_dcg(y_true, metric)
    return hits.sum_discounts(_compute_log_discounts) / _compute_ideal_dcg(y_true.sizes, metric)


def _compute_average_precision(y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric) -> FloatArray:
    """Return the sum of the precision at each hit, divided by min(k, |y|); shape (n,)."""
    return _locate_hits(y_true, prediction, metric).sum_precisions() / _count_max_hits(y_true.sizes, metric)


def _score_first_hits(
    discount: Discount, y_true: RaggedArray, prediction: RaggedPrediction, metric: Metric
) -> FloatArray:
    """Return discount(rank of the first hit), or 0 without a hit in the top k; shape (n,)."""
    return _locate_hits(y_true, prediction, metric).compute_first_discounts(discount)


def _fit_ndcg(dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    if dataset.y_true.has_values:
        return fit_graded_labels(dataset, _compute_graded_ideal_dcg(dataset.y_true, metric), metric)
    return fit_top_labels(_compute_ideal_dcg, dataset, metric)


def _fit_cover(discount: Discount, dataset: Dataset[RaggedArray], metric: Metric) -> FitResult:
    return CoveringSearch(discount, dataset, metric).fit_orders()


_define_metric = partial(
    MetricDefinition,
    target_types=(TargetType.SET,),
    prediction_types=(PredictionType.ORDER,),
    greater_is_better=True,
    is_default=True,
    parameter=CUTOFF_PARAMETER,
    interval=UNIT_RANGE,
)

DEFINITIONS = [
    _define_metric(
        "precision",
        "Precision",
        formula="mean of the hits among the first k, divided by k",
        optimum_description="the k most frequent labels",
        scorer=PointwiseScorer(_compute_precision),
        fit_constant=partial(fit_top_labels, lambda sizes, _: np.ones(len(sizes))),
    ),
    _define_metric(
        "recall",
        "Recall",
        formula="mean of the hits among the first k, divided by |y|",
        optimum_description="the top k labels by Σ 1/|y|",
        scorer=PointwiseScorer(_compute_recall, skips_empty_rows=True),
        fit_constant=partial(fit_top_labels, lambda sizes, _: np.maximum(sizes, 1)),
    ),
    _define_metric(
        "ndcg",
        "NDCG",
        formula="mean of Σ gain/log₂(1 + rank) over the hits, divided by its ideal value",
        optimum_description="the labels by Σ gain/(the row's ideal value)",
        scorer=PointwiseScorer(_compute_ndcg, skips_empty_rows=True),
        fit_constant=_fit_ndcg,
        parameter=CUTOFF_PARAMETER._replace(is_optional=True),
        shows_complement=True,
    ),
    _define_metric(
        "map",
        "MAP",
        formula="mean of the sum of the precision at each hit, divided by min(k, |y|)",
        optimum_description="found by search: proven within a search budget, else with a bound",
        scorer=PointwiseScorer(_compute_average_precision, skips_empty_rows=True),
        fit_constant=lambda dataset, metric: AveragePrecisionSearch(dataset, metric).fit_orders(),
        parameter=CUTOFF_PARAMETER._replace(is_optional=True),
    ),
    _define_metric(
        "mrr",
        "MRR",
        formula="mean of 1/(the rank of the first hit), or 0 without a hit",
        optimum_description="a covering order: exact for up to 16 labels, else greedy with a bound",
        scorer=PointwiseScorer(partial(_score_first_hits, np.reciprocal), skips_empty_rows=True),
        fit_constant=partial(_fit_cover, np.reciprocal),
        parameter=CUTOFF_PARAMETER._replace(is_optional=True),
        is_default=False,
    ),
    _define_metric(
        "hit_rate",
        "Hit rate",
        formula="the fraction of rows with a hit among the first k",
        optimum_description="the k labels that cover most rows: exact for up to 16 labels, else greedy with a bound",
        scorer=PointwiseScorer(partial(_score_first_hits, np.ones_like), skips_empty_rows=True),
        fit_constant=partial(_fit_cover, np.ones_like),
        is_default=False,
    ),
]
