"""Detection of row losses whose mean is dominated by a few rows."""

import math
from typing import Any

import numpy as np

from evalcli._utils.arrays import BoolArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import PointPrediction, Prediction
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import Metric
from evalcli.statistics.influence import compute_linearized_score

_MAX_EFFECTIVE_ROW_COUNT = 100


def mark_heavy_tails(metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> BoolArray:
    """Return, for each segment, whether the effective number of rows in a loss is below min(√n, n / 7, 100).

    That number is n × mean(x)² / mean(x²) for x = loss − min(loss), so it is invariant to shift and scale. A
    non-decomposable metric is judged by its squared errors, and only an unbounded regression metric has a heavy tail.
    """
    if metric.space.target_type != TargetType.CONTINUOUS or math.isfinite(metric.definition.interval.max_gain):
        return np.zeros(dataset.segments.count, bool)
    if not metric.is_decomposable and isinstance(prediction, PointPrediction):
        losses = np.square(dataset.y_true - prediction.y_pred)
    else:
        losses = compute_linearized_score(metric, dataset, prediction).influence
    segments, sample_weight = dataset.segments, dataset.sample_weight
    excess = losses - segments.expand_to_rows(segments.min(losses))
    weighted_excess = excess if sample_weight is None else excess * sample_weight
    total_weights = segments.sizes if sample_weight is None else segments.sum(sample_weight)
    thresholds = np.minimum(np.minimum(np.sqrt(segments.sizes), segments.sizes / 7), _MAX_EFFECTIVE_ROW_COUNT)
    sums_of_squares = total_weights * segments.sum_products(weighted_excess, excess)
    is_heavy: BoolArray = segments.sizes * segments.sum(weighted_excess) ** 2 < thresholds * sums_of_squares
    return is_heavy
