"""Isotonic recalibration, and the CORP decomposition of a score (Dimitriadis, Gneiting and Jordan, 2021)."""

from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, argsort_floats, mark_run_starts
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import DensePrediction, PointPrediction, ProbabilityPrediction
from evalcli.core.target_type import TargetType
from evalcli.evaluation.results import ScoreDecomposition
from evalcli.metrics.definition import Metric


class IsotonicFit(NamedTuple):
    """A non-decreasing step function with one element per step, in ascending order.

    Attributes
    ----------
    x_low, x_high
        The smallest and largest prediction in each step.
    y_mean, weight
        The weighted mean of its true values, and their total weight.
    """

    x_low: FloatArray
    x_high: FloatArray
    y_mean: FloatArray
    weight: FloatArray


def fit_isotonic(y_pred: FloatArray, y_true: Array, sample_weight: FloatArray | None) -> IsotonicFit:
    """Return the non-decreasing function of `y_pred` (n,) with the least weighted squared error on `y_true` (n,)."""
    from scipy.optimize import isotonic_regression

    order = argsort_floats(np.ascontiguousarray(y_pred, np.float64))
    sorted_predictions = y_pred.take(order)
    means = y_true.take(order).astype(np.float64, copy=False)
    weights = np.ones(len(order)) if sample_weight is None else sample_weight.take(order)
    tie_starts = np.flatnonzero(mark_run_starts(sorted_predictions))
    if len(tie_starts) < len(order):  # equal predictions must get one value
        sums, weights = np.add.reduceat(means * weights, tie_starts), np.add.reduceat(weights, tie_starts)
        sorted_predictions, means = sorted_predictions[tie_starts], sums / weights
    result = isotonic_regression(means, weights=weights)
    starts, ends = result.blocks[:-1], result.blocks[1:] - 1
    return IsotonicFit(sorted_predictions[starts], sorted_predictions[ends], result.x[starts], result.weights)


def supports_decomposition(metric: Metric) -> bool:
    """Return whether isotonic regression is the optimal recalibration under `metric`."""
    is_scalar = metric.space.target_type in (TargetType.CONTINUOUS, TargetType.BINARY)
    return is_scalar and metric.definition.functional == "mean"


def get_predicted_means(prediction: DensePrediction, row_count: int) -> FloatArray:
    """Return the predicted number, or probability of the positive label, of each row; shape (row_count,)."""
    values = prediction.y_pred[:, 1] if isinstance(prediction, ProbabilityPrediction) else prediction.y_pred
    return np.broadcast_to(values, row_count)


def decompose_score(
    metric: Metric, dataset: Dataset[Any], prediction: DensePrediction, score: float
) -> ScoreDecomposition:
    """Split `score`, the value of `prediction`. With S the metric, f its isotonic recalibration and ȳ the mean:

    miscalibration = S(prediction) − S(f), discrimination = S(ȳ) − S(f), uncertainty = S(ȳ).
    """
    y_pred = get_predicted_means(prediction, len(dataset))

    def recalibrate_rows() -> tuple[IsotonicFit, Array]:
        fit = fit_isotonic(y_pred, dataset.y_true, dataset.sample_weight)
        return fit, fit.x_high.searchsorted(y_pred).astype(np.int32)

    fit, steps = dataset.get_cached(("isotonic", prediction), recalibrate_rows)
    mean = np.average(fit.y_mean, weights=fit.weight, keepdims=True)
    recalibrated = metric.score(dataset, _make_prediction(prediction, fit.y_mean, steps))
    uncertainty = metric.score(dataset, _make_prediction(prediction, mean, None))
    return ScoreDecomposition(max(score - recalibrated, 0.0), max(uncertainty - recalibrated, 0.0), uncertainty)


def _make_prediction(template: DensePrediction, means: FloatArray, entry_indices: Array | None) -> DensePrediction:
    if not isinstance(template, ProbabilityPrediction):
        return PointPrediction(means, entry_indices)
    probabilities = means.clip(0, 1)
    return ProbabilityPrediction(np.column_stack([1 - probabilities, probabilities]), entry_indices)
