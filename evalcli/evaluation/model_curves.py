"""The reliability, ROC and precision-recall curves of a classifier."""

from typing import Any

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, argsort_floats, mark_run_starts
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import (
    BinaryScorePrediction,
    ClassScorePrediction,
    LabelProbabilityPrediction,
    Prediction,
    ProbabilityPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.evaluation.calibration import fit_isotonic
from evalcli.evaluation.chart_data import Curve, ModelCurves

_RESOLUTION = 200  # steps per unit of length

_Vertices = tuple[FloatArray, FloatArray]


def compute_model_curves(dataset: Dataset[Any], prediction: Prediction) -> ModelCurves:
    """Return the curves of `prediction` on the ungrouped `dataset`, pooled over its folds.

    With two classes, all are of the positive label. With more, reliability is of the most probable label, and the
    others are one-vs-rest macro averages. A multilabel model has only a reliability curve, over all its labels.
    """
    if prediction.is_constant:
        return ModelCurves()
    if isinstance(prediction, LabelProbabilityPrediction):
        return ModelCurves(reliability=_compute_multilabel_reliability(dataset, prediction))
    if not isinstance(prediction, ProbabilityPrediction | ClassScorePrediction | BinaryScorePrediction):
        return ModelCurves()
    y_true, scores, weights = dataset.y_true, prediction.y_pred, dataset.get_row_weights()
    has_probabilities = isinstance(prediction, ProbabilityPrediction)
    if scores.ndim == 1 or scores.shape[1] == 2:
        top_scores = scores if scores.ndim == 1 else scores[:, 1]
        is_event = y_true == 1
    else:
        top_scores = scores.max(axis=1)
        is_event = y_true == scores.argmax(axis=1)
    curves = ModelCurves(compute_reliability_curve(is_event, top_scores, weights) if has_probabilities else None)
    if (y_true == y_true[0]).all():
        return curves
    if scores.ndim == 1 or scores.shape[1] == 2:
        roc, precision_recall = _sweep_thresholds(is_event, top_scores, weights)
    else:
        roc, precision_recall = _average_one_vs_rest(y_true, scores, weights)
    return curves._replace(roc=_simplify_curve(*roc), precision_recall=_simplify_curve(*precision_recall))


def compute_reliability_curve(is_event: BoolArray, probabilities: FloatArray, weights: FloatArray) -> Curve:
    """Return the isotonic regression of `is_event` on `probabilities` (the CORP diagram). All have shape (n,)."""
    fit = fit_isotonic(probabilities, is_event.astype(np.float64), weights)
    return _simplify_curve(np.column_stack([fit.x_low, fit.x_high]).ravel(), np.repeat(fit.y_mean, 2))


def _compute_multilabel_reliability(
    dataset: Dataset[RaggedArray], prediction: LabelProbabilityPrediction
) -> Curve | None:
    rows = prediction.entries if prediction.entry_indices is None else prediction.entries[prediction.entry_indices]
    if not rows.item_count:
        return None
    row_indices, y_true = rows.get_row_indices(), dataset.y_true
    is_event = y_true.look_up_values(np.ones(y_true.item_count, dtype=bool), False, row_indices, rows.codes)
    return compute_reliability_curve(is_event, rows.values, dataset.get_row_weights()[row_indices])


def _sweep_thresholds(is_positive: BoolArray, scores: FloatArray, weights: FloatArray) -> tuple[_Vertices, _Vertices]:
    """Return (FPR, TPR) and (recall, precision) at each distinct score, from the highest. Inputs have shape (n,).

    The precision-recall curve is the step function whose area is the average precision.
    """
    order = argsort_floats(scores)[::-1]
    last_indices = np.append(np.flatnonzero(mark_run_starts(scores[order]))[1:], len(order)) - 1
    true_positives = np.cumsum((weights * is_positive)[order])[last_indices]
    false_positives = np.cumsum((weights * ~is_positive)[order])[last_indices]
    recall = np.append(0.0, true_positives / true_positives[-1])
    false_positive_rate = np.append(0.0, false_positives / false_positives[-1])
    precision = true_positives / (true_positives + false_positives)
    return (false_positive_rate, recall), (np.repeat(recall, 2)[1:-1], np.repeat(precision, 2))


def _average_one_vs_rest(y_true: IntArray, scores: FloatArray, weights: FloatArray) -> tuple[_Vertices, _Vertices]:
    """Return the mean curves of the labels in `y_true` (n,) on a grid, given `scores` (n, label_count)."""
    labels = np.flatnonzero(np.bincount(y_true))
    grid = np.linspace(0, 1, _RESOLUTION + 1)
    true_positive_rate, precision = np.zeros(len(grid)), np.zeros(len(grid))
    for label in labels:
        roc, (recalls, precisions) = _sweep_thresholds(y_true == label, np.ascontiguousarray(scores[:, label]), weights)
        true_positive_rate += np.interp(grid, *roc) / len(labels)
        precision += precisions[np.searchsorted(recalls, grid)] / len(labels)
    return (np.append(0.0, grid), np.append(0.0, true_positive_rate)), (grid, precision)


def _simplify_curve(x: FloatArray, y: FloatArray) -> Curve:
    """Keep the vertices at which the polyline enters or leaves a cell of a grid with `_RESOLUTION` steps per axis."""
    is_entry = mark_run_starts(np.floor(x * _RESOLUTION) * (_RESOLUTION + 1) + np.floor(y * _RESOLUTION))
    keep_mask = is_entry | np.append(is_entry[1:], True)
    return Curve(x[keep_mask].tolist(), y[keep_mask].tolist())
