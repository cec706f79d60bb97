"""Scoring rules and the calibration error of class probabilities."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.parallel import ParallelOptions
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import LabelPrediction, ProbabilityPrediction
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.core.target_type import TargetType
from evalcli.metrics.class_decisions import choose_most_probable
from evalcli.metrics.definition import Metric, Scores
from evalcli.metrics.scorers import ScoreWithInfluence

ClassProbabilities = ProbabilityPrediction | SparseProbabilityPrediction

_CALIBRATION_BIN_EDGES = np.arange(1, 10) / 10


def _look_up_probabilities(labels: IntArray, prediction: ClassProbabilities) -> FloatArray:
    """Return each row's probability of its element of `labels` (n,)."""
    if isinstance(prediction, SparseProbabilityPrediction):
        return prediction.look_up_probabilities(labels)
    if prediction.is_constant:
        probabilities: FloatArray = prediction.entries[0].take(labels)
        return probabilities
    entries = prediction.entries
    if not entries.flags.c_contiguous:
        return entries[prediction.get_entry_indices(len(labels)), labels]
    entry_starts = prediction.expand_to_rows(np.arange(0, entries.size, entries.shape[1]))
    return entries.take(entry_starts + labels)  # twice as fast as a pair of indices


def compute_nll(y_true: IntArray, prediction: ClassProbabilities, _: Metric) -> FloatArray:
    """Return −log p(y_true), shape (n,)."""
    if isinstance(prediction, ProbabilityPrediction) and prediction.value_count < len(y_true):
        entry_losses = prediction.with_entries(0 - np.log(prediction.entries), prediction.entry_indices)
        return _look_up_probabilities(y_true, entry_losses)
    return 0 - np.log(_look_up_probabilities(y_true, prediction))  # unary minus would give −0.0


def compute_brier(y_true: IntArray, prediction: ClassProbabilities, metric: Metric) -> FloatArray:
    """Return (y_true − p₁)² for a binary target, otherwise Σₖ ([y_true = k] − pₖ)²; shape (n,)."""
    if isinstance(prediction, SparseProbabilityPrediction):
        entries = prediction.entries
        squared_norms = entries.sum_by_row(np.square(entries.values))
        squared_norms += (prediction.label_count - entries.sizes) * np.square(entries.fill_values)
    elif metric.space.target_type == TargetType.BINARY:
        residual = y_true.astype(np.float64)
        residual -= prediction.expand_to_rows(prediction.entries[:, 1])
        return np.square(residual, out=residual)
    else:
        squared_norms = np.einsum("ij,ij->i", prediction.entries, prediction.entries)
    true_probability = _look_up_probabilities(y_true, prediction)
    other_terms: FloatArray = np.maximum(prediction.expand_to_rows(squared_norms) - np.square(true_probability), 0)
    return np.square(1 - true_probability) + other_terms


def compute_rps(y_true: IntArray, prediction: ClassProbabilities, metric: Metric) -> FloatArray:
    """Return the ranked probability score Σₖ (P(label ≤ k) − [y_true ≤ k])², shape (n,)."""
    if prediction.is_constant:
        scores: FloatArray = _tabulate_rps(prediction.take(slice(0, 1)).y_pred)[0].take(y_true)
        return scores
    chunk_size = 1 + ParallelOptions.chunk_size // len(metric.space.labels)
    scores = np.empty(len(y_true))
    for start in range(0, len(y_true), chunk_size):
        rows = slice(start, start + chunk_size)
        table = _tabulate_rps(prediction.take(rows).y_pred)
        scores[rows] = table[np.arange(len(table)), y_true[rows]]
    return scores


def _tabulate_rps(probabilities: FloatArray) -> FloatArray:
    """Return the score of each row of `probabilities` (m, label_count) under each true label, in the same shape."""
    cumulative = np.cumsum(probabilities[:, :-1], axis=1)
    table = np.zeros(probabilities.shape)
    table[:, 1:] += np.cumsum(np.square(cumulative), axis=1)
    table[:, :-1] += np.cumsum(np.square(1 - cumulative[:, ::-1]), axis=1)[:, ::-1]
    return table


def compute_ece(dataset: Dataset[IntArray], prediction: ClassProbabilities, metric: Metric) -> ScoreWithInfluence:
    """Return Σ_b |Σ_{rows in b} weight × ([y_true = label] − p(label))| / Σ weight.

    The label is the positive one of a binary target, otherwise each row's most probable one. The bins b of p(label)
    are [0, 0.1], (0.1, 0.2], ..., (0.9, 1].
    """
    if metric.space.target_type == TargetType.BINARY:
        labels: IntArray = np.ones(len(dataset), dtype=np.int8)
    else:
        decisions = choose_most_probable(prediction, metric)
        assert isinstance(decisions, LabelPrediction)
        labels = np.broadcast_to(decisions.y_pred, len(dataset))
    confidences = _look_up_probabilities(labels, prediction)
    bin_indices = np.searchsorted(_CALIBRATION_BIN_EDGES, confidences)
    residuals = (dataset.y_true == labels) - confidences
    segments, weights, bin_count = dataset.segments, dataset.get_row_weights(), len(_CALIBRATION_BIN_EDGES) + 1
    bin_residuals = segments.sum_by_code(bin_indices, weights * residuals, bin_count)
    total_weights = segments.sum(weights)
    values = np.abs(bin_residuals).sum(axis=1) / total_weights

    def compute_influence() -> FloatArray:
        signs = np.sign(bin_residuals).take(segments.combine_codes(bin_indices, bin_count))
        influence: FloatArray = signs * residuals - segments.expand_to_rows(values)
        influence /= segments.expand_to_rows(total_weights)
        return influence

    return Scores(values), compute_influence
