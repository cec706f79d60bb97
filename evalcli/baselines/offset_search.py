"""The offset to a naive forecast that minimizes a custom loss, which need not be a function of the residual."""

from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray, sum_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import PointPrediction
from evalcli.metrics.custom import InvalidLossError
from evalcli.metrics.definition import Metric
from evalcli.metrics.scorers import PointwiseScorer

_GRID = np.linspace(-1, 1, 9)
_REFINEMENT_COUNT = 8  # each divides the search interval by 4


def add_offsets(loss: Metric, values: FloatArray, offsets: FloatArray, is_nonnegative: bool) -> FloatArray:
    """Return `values + offsets` within the target's bounds. If `is_nonnegative`, a sum ≤ 0 keeps its value."""
    sums = values + offsets
    y_pred: FloatArray = np.clip(np.where(sums > 0, sums, values) if is_nonnegative else sums, *loss.space.bounds)
    return y_pred


def fit_offsets(loss: Metric, pairs: Dataset[Any], values: FloatArray, is_nonnegative: bool) -> FloatArray:
    """Return each group's c that minimizes Σ w · loss(y_true, `values` + c), shape (group_count,).

    A grid over the range of the residuals is refined around its best point. c is 0 unless another has a lower loss.
    """
    scorer, groups = loss.definition.scorer, pairs.get_group_indices()
    assert isinstance(scorer, PointwiseScorer) and isinstance(scorer.row_array_names, tuple)
    columns = [pairs.row_arrays[name] for name in scorer.row_array_names]
    weights = pairs.get_row_weights()

    def compute_totals(offsets: FloatArray) -> FloatArray:
        prediction = PointPrediction(add_offsets(loss, values, offsets.take(groups), is_nonnegative))
        try:
            losses = scorer.function(pairs.y_true, prediction, loss, *columns)
        except InvalidLossError:
            return np.full(pairs.group_count, np.inf)
        return sum_by_group(groups, losses * weights, pairs.group_count)

    best_offsets, radii = np.zeros(pairs.group_count), np.zeros(pairs.group_count)
    np.maximum.at(radii, groups, np.abs(pairs.y_true - values))
    best_totals = compute_totals(best_offsets)
    for _ in range(_REFINEMENT_COUNT):
        for offsets in best_offsets + np.outer(_GRID[_GRID != 0], radii):
            totals = compute_totals(offsets)
            best_offsets = np.where(totals < best_totals, offsets, best_offsets)
            best_totals = np.minimum(totals, best_totals)
        radii /= 4
    return best_offsets
