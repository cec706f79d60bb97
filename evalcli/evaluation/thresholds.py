"""`threshold: best`: a decision threshold per metric, never tuned on the rows that it is applied to."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, renumber_codes
from evalcli._utils.tolerance import argmax_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import (
    DensePrediction,
    LabelPrediction,
    LabelProbabilityPrediction,
    Prediction,
    ProbabilityPrediction,
    RaggedPrediction,
)
from evalcli.evaluation.calibration import fit_isotonic, get_predicted_means
from evalcli.evaluation.fitting import combine_fold_predictions
from evalcli.metrics.conversion import convert_prediction, get_decision_threshold
from evalcli.metrics.definition import Metric, UndefinedMetricError
from evalcli.metrics.registry import get_metric
from evalcli.splitting.splitters import FoldSplitter

_FOLD_COUNT = 5
_MULTILABEL_CANDIDATES = 50


class TunedDecision(NamedTuple):
    """`threshold` is tuned on all rows. In `prediction`, each row's decision uses that of the other folds."""

    threshold: float
    prediction: Prediction


def uses_threshold(prediction: Prediction, metric: Metric) -> bool:
    """Return whether `metric` scores `prediction` after cutting it at a threshold."""
    return get_decision_threshold(replace(prediction, threshold=0.5), metric) is not None


def tune_threshold(metric: Metric, dataset: Dataset[Any], prediction: Prediction, seed: int) -> TunedDecision | None:
    """Cross-fit the threshold of `prediction`. None if `dataset` has only one row or cluster.

    A metric that a trivial threshold would maximize, such as recall, uses the threshold of its alternative loss.
    """
    splitter = _create_splitter(dataset, seed)
    if splitter is None:
        return None
    loss = metric if metric.has_baseline else get_metric(metric.definition.alternative_loss, metric.space)
    dataset = replace(dataset, group_indices=None, group_count=1, fold_indices=None, fold_count=1)
    decisions = []
    for train_rows, test_rows in splitter.split():
        threshold = _find_best_threshold(loss, dataset[train_rows], prediction.take(train_rows))
        decisions.append(convert_prediction(replace(prediction.take(test_rows), threshold=threshold), metric))
    combined = combine_fold_predictions(decisions, splitter.fold_indices)
    row_entries = combined.entries[combined.get_entry_indices(len(dataset))]
    return TunedDecision(_find_best_threshold(loss, dataset, prediction), combined.with_entries(row_entries))


def _create_splitter(dataset: Dataset[Any], seed: int) -> FoldSplitter | None:
    """Use the dataset's folds, or else random folds that keep each sampling cluster whole."""
    if dataset.fold_indices is not None:
        return FoldSplitter(dataset.fold_indices, dataset.fold_count)
    units = np.arange(len(dataset)) if dataset.cluster_indices is None else dataset.cluster_indices
    units, distinct_units = renumber_codes(units, int(units.max()) + 1)
    if len(distinct_units) < 2:
        return None
    splitter = FoldSplitter.from_fold_count(len(distinct_units), min(_FOLD_COUNT, len(distinct_units)), seed)
    return FoldSplitter(splitter.fold_indices.take(units), splitter.fold_count)


def _find_best_threshold(loss: Metric, dataset: Dataset[Any], prediction: Prediction) -> float:
    if isinstance(prediction, RaggedPrediction):
        values = np.unique(prediction.entries.values)
        midpoints = (values[:-1] + values[1:]) / 2
        midpoints = midpoints[:: 1 + len(midpoints) // _MULTILABEL_CANDIDATES]
        candidates = _add_extremes(midpoints, values, isinstance(prediction, LabelProbabilityPrediction))
        gains = [_compute_gain(loss, dataset, replace(prediction, threshold=value)) for value in candidates]
    else:
        assert isinstance(prediction, DensePrediction)
        candidates, gains = _score_binary_candidates(loss, dataset, prediction)
    return float(candidates[argmax_with_tolerance(np.nan_to_num(gains, neginf=-1e300))])


def _score_binary_candidates(
    loss: Metric, dataset: Dataset[Any], prediction: DensePrediction
) -> tuple[FloatArray, list[float]]:
    """Score the vertices of the ROC convex hull, which are the boundaries between the steps of the isotonic fit."""
    scores = get_predicted_means(prediction, len(dataset))
    fit = fit_isotonic(scores, dataset.y_true, dataset.sample_weight)
    candidates = _add_extremes(
        (fit.x_high[:-1] + fit.x_low[1:]) / 2, scores, isinstance(prediction, ProbabilityPrediction)
    )
    if dataset.row_arrays:  # the loss may differ between rows of one label
        return candidates, [_compute_gain(loss, dataset, replace(prediction, threshold=value)) for value in candidates]
    # Two weighted rows per step have the same confusion matrix as all of its rows.
    weights = np.concatenate([fit.weight * (1 - fit.y_mean), fit.weight * fit.y_mean])
    rows = np.flatnonzero(weights > 0)
    y_true, steps = np.divmod(rows, len(fit.weight))
    collapsed = Dataset(y_true, weights[rows])
    decisions = (LabelPrediction((steps >= first).astype(np.int8)) for first in range(len(candidates)))
    return candidates, [_compute_gain(loss, collapsed, decision) for decision in decisions]


def _add_extremes(midpoints: FloatArray, values: FloatArray, are_probabilities: bool) -> FloatArray:
    """Add a threshold below all `values` and one that none exceeds."""
    low, high = values.min(initial=1), values.max(initial=0)
    if are_probabilities:
        return np.hstack([0.0 if low > 0 else -1.0, midpoints, 1.0])
    return np.hstack([low - 1, midpoints, high + 1])


def _compute_gain(loss: Metric, dataset: Dataset[Any], prediction: Prediction) -> float:
    try:
        return loss.sign * loss.score(dataset, convert_prediction(prediction, loss))
    except UndefinedMetricError:
        return -np.inf
