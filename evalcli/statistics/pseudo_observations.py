"""Pseudo-observations for a classification target: outcomes that a small sample may have missed.

They do not depend on the order of the rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import compute_row_array, is_partitioned, take_values
from evalcli.core.predictions import DensePrediction, LabelPrediction, Prediction, PredictionType
from evalcli.core.ragged import RaggedArray
from evalcli.core.segments import Segments
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.metrics.definition import Metric
from evalcli.solvers.radix_selection import select_by_weight
from evalcli.statistics.sampling_units import SamplingUnits

_MAX_LABEL_COUNT = 8
_PSEUDO_COUNT_PER_LABEL = 2
_MAX_TOTAL_PSEUDO_COUNT = 6
# The quantiles of model score − reference score at which donor rows are taken, and each one's fraction of the count.
_DONOR_QUANTILES = np.array([0, 0.25, 0.5, 0.75, 1])
_DONOR_FRACTIONS = np.array([0.1, 0.2, 0.2, 0.2, 0.3])
# A label with a frequency of 5% is rarely absent from this many units.
_MIN_UNITS_TO_OBSERVE_LABELS = 100
_MAX_HASH = np.iinfo(np.int64).max
_HASH_MULTIPLIER = 0x5851F42D4C957F2D  # any large odd number


class PseudoObservations(NamedTuple):
    """m synthetic rows, in as many `segments` as the dataset has. Every array has shape (m,).

    Attributes
    ----------
    counts
        The number of observations that each represents, often a fraction.
    weights
        The sample weight of one such observation.
    sources
        For each prediction: the predicted labels if it predicts labels, otherwise the indices of the donor rows
        whose predictions are reused.
    """

    segments: Segments
    y_true: IntArray
    counts: FloatArray
    weights: FloatArray
    sources: tuple[IntArray, ...]

    def repeat_rows(self, copy_count: int) -> "PseudoObservations":
        """Return `copy_count` consecutive copies of a single segment, with the same total count."""
        rows = np.tile(np.arange(len(self.y_true)), copy_count)
        sources = tuple(source[rows] for source in self.sources)
        segments, counts = Segments.from_row_count(len(rows)), self.counts[rows] / copy_count
        return PseudoObservations(segments, self.y_true[rows], counts, self.weights[rows], sources)

    def get_predictions(self, predictions: Sequence[Prediction]) -> list[Prediction]:
        """Return each of `predictions` for the m pseudo-observations."""
        return [
            LabelPrediction(source) if isinstance(prediction, LabelPrediction) else prediction.take(source)
            for prediction, source in zip(predictions, self.sources, strict=True)
        ]

    def extend_predictions(self, predictions: Sequence[Prediction], dataset: Dataset[IntArray]) -> list[Prediction]:
        """Return each of `predictions` for the rows of `dataset` followed by the m pseudo-observations."""
        return [
            _extend_prediction(prediction, source, dataset)
            for prediction, source in zip(predictions, self.sources, strict=True)
        ]


class _SelectedLabels(NamedTuple):
    """The `labels` (G, L) of each segment, of which those in `is_selected` (G, L) get pseudo-observations."""

    labels: IntArray
    is_selected: BoolArray


class _Cells(NamedTuple):
    """m combinations of a segment, in ascending order, and a true label, with the `sources` of predictions."""

    segment_indices: IntArray
    y_true: IntArray
    fractions: FloatArray  # sums to 1 for each segment and label
    sources: tuple[IntArray, ...]


def build_pseudo_observations(
    metric: Metric,
    dataset: Dataset[IntArray],
    predictions: Sequence[Prediction],
    units: SamplingUnits,
    design_effect: FloatArray,
) -> PseudoObservations:
    """Return the pseudo-observations of a 95% interval.

    Parameters
    ----------
    predictions
        The model, followed by the reference unless that is a fixed value.
    design_effect
        For each segment, the number of rows that carry the information of one independent row.
    """
    label_counts = dataset.count_labels(len(metric.space.labels))
    selection = _select_labels(metric, label_counts, units)
    predicts_labels = isinstance(predictions[0], LabelPrediction)
    indices, y_true, fractions, sources = (_enumerate_cells if predicts_labels else _select_donors)(
        selection, predictions, dataset
    )
    effective_counts = label_counts[indices, y_true] / design_effect[indices]
    counts_per_label = np.minimum(_PSEUDO_COUNT_PER_LABEL, _MAX_TOTAL_PSEUDO_COUNT / selection.is_selected.sum(axis=1))
    counts = fractions * counts_per_label[indices]
    if metric.is_decomposable and not predicts_labels:
        # A donor's loss can be very large, and the rows of a frequent label already sample its loss distribution.
        counts /= 1 + (effective_counts / 20) ** 2
    # The weight of a rare label is poorly estimated, and it may occur as whole clusters: shrink to a unit's weight.
    credibility = effective_counts / (effective_counts + 4)
    label_weights = _estimate_label_weights(dataset, label_counts)[indices, y_true] * design_effect[indices]
    weights = label_weights**credibility * units.mean_unit_weight[indices] ** (1 - credibility)
    return PseudoObservations(Segments.from_indices(indices), y_true, counts, weights, sources)


def append_codes(codes: IntArray, extra_codes: IntArray) -> IntArray:
    """Return `codes` followed by `extra_codes`, in the narrowest dtype that holds both."""
    return np.append(codes, extra_codes.astype(np.min_scalar_type(-1 - int(extra_codes.max()))))


def _extend_prediction(prediction: Prediction, source: IntArray, dataset: Dataset[IntArray]) -> Prediction:
    """A matrix of scores is shared through `entry_indices`, not copied."""
    if isinstance(prediction, LabelPrediction):
        labels = dataset.repeat_value(prediction.entries[0]) if prediction.is_constant else prediction.y_pred
        return LabelPrediction(append_codes(labels, source))
    if prediction.is_constant:
        return prediction.with_entries(prediction.entries)
    entry_indices = prediction.get_entry_indices(len(dataset))
    return prediction.with_entries(prediction.entries, np.append(entry_indices, entry_indices[source]))


def _select_labels(metric: Metric, label_counts: FloatArray, units: SamplingUnits) -> _SelectedLabels:
    """Return at most `_MAX_LABEL_COUNT` labels per segment, evenly spaced from the rarest to the most frequent.

    An absent label changes a macro average however small its weight, so it is included only if it may be absent by
    chance.
    """
    label_count = label_counts.shape[1]
    is_small_sample = (label_count <= _MAX_LABEL_COUNT) & (units.count < _MIN_UNITS_TO_OBSERVE_LABELS)
    includes_absent = is_small_sample | (label_count == 2 or metric.is_decomposable)
    candidate_counts = np.where(includes_absent, label_count, np.count_nonzero(label_counts, axis=1))[:, None]
    slots = np.arange(min(candidate_counts.max(), _MAX_LABEL_COUNT))
    ranks = np.maximum(slots, slots * (candidate_counts - 1) // (_MAX_LABEL_COUNT - 1))
    positions = np.minimum(label_count - candidate_counts + ranks, label_count - 1)
    labels = np.take_along_axis(np.argsort(label_counts, axis=1, kind="stable"), positions, axis=1)
    return _SelectedLabels(labels, slots < candidate_counts)


def _estimate_label_weights(dataset: Dataset[IntArray], label_counts: FloatArray) -> FloatArray:
    """Return a high row weight for each segment and label, since missing a heavy row causes the largest error.

    It is the label's mean weight × √mean(ratio³), where ratio = weight / its label's mean weight, over the segment.
    """
    if dataset.sample_weight is None:
        return np.ones(label_counts.shape)
    segments, label_count = dataset.segments, label_counts.shape[1]
    means = segments.sum_by_code(dataset.y_true, dataset.sample_weight, label_count) / np.maximum(label_counts, 1)
    ratios = dataset.sample_weight / take_values(means, segments.combine_codes(dataset.y_true, label_count))
    mean_cubes = segments.sum_products(np.square(ratios), ratios) / segments.sizes
    label_weights: FloatArray = means * np.sqrt(mean_cubes)[:, None]
    return label_weights


def _enumerate_cells(
    selection: _SelectedLabels, predictions: Sequence[Prediction], dataset: Dataset[IntArray]
) -> _Cells:
    """Return each true label with each combination of predicted labels, which are taken as independent."""
    actions = []
    fractions = selection.is_selected.astype(np.float64)
    for prediction in predictions:
        candidates, probabilities = _get_action_distribution(selection, prediction, dataset.segments)
        actions.append(candidates)
        fractions = np.einsum("gl...,gla->gl...a", fractions, probabilities)
    indices, label_slots, *action_slots = np.nonzero(fractions)
    sources = tuple(candidates[indices, slots] for candidates, slots in zip(actions, action_slots, strict=True))
    return _Cells(indices, selection.labels[indices, label_slots], fractions[fractions != 0], sources)


def _get_action_distribution(
    selection: _SelectedLabels, prediction: Prediction, segments: Segments
) -> tuple[IntArray, FloatArray]:
    """Return the actions (G, A) that may be predicted, and their probabilities given each label, (G, L or 1, A).

    A baseline keeps the frequencies of its actions. A model is correct with probability ½.
    """
    assert isinstance(prediction, LabelPrediction)
    if prediction.is_constant:
        return np.full((segments.count, 1), prediction.entries[0]), np.ones((segments.count, 1, 1))
    if prediction.entry_indices is not None:
        action_counts = segments.sum_by_code(prediction.y_pred, None, int(prediction.entries.max()) + 1)
        actions = np.argsort(-action_counts, axis=1, kind="stable")[:, :_MAX_LABEL_COUNT]
        action_counts = np.take_along_axis(action_counts, actions, axis=1)
        return actions, (action_counts / action_counts.sum(axis=1, keepdims=True))[:, None]
    labels, is_selected = selection
    error_probabilities = 0.5 / np.maximum(is_selected.sum(axis=1) - 1, 1)
    probabilities = np.where(np.eye(labels.shape[1], dtype=bool), 0.5, error_probabilities[:, None, None])
    return labels, probabilities * is_selected[:, None]


def _select_donors(selection: _SelectedLabels, predictions: Sequence[Prediction], dataset: Dataset[IntArray]) -> _Cells:
    """Return each true label with the rows at `_DONOR_QUANTILES` of model score − reference score for that label."""
    labels, is_selected = selection
    donors = np.zeros((*labels.shape, len(_DONOR_QUANTILES)), np.int64)
    if not all(prediction.is_constant for prediction in predictions):  # or else any row is as good as the first
        model, *references = predictions
        segments, chunk_size = dataset.segments, dataset.parallel.chunk_size
        hashes = _hash_rows(model, chunk_size)
        for reference in references:
            hashes = hashes + _HASH_MULTIPLIER * _hash_rows(reference, chunk_size)
        for slot, slot_labels in enumerate(labels.T):
            row_labels = segments.expand_to_rows(slot_labels)
            reference_scores = sum(_get_label_scores(reference, row_labels) for reference in references)
            donors[:, slot] = _find_quantile_rows(
                _get_label_scores(model, row_labels) - reference_scores, hashes, segments
            )
    indices, slots, quantiles = np.nonzero(np.broadcast_to(is_selected[:, :, None], donors.shape))
    sources = (donors[indices, slots, quantiles],) * len(predictions)
    return _Cells(indices, labels[indices, slots], _DONOR_FRACTIONS[quantiles], sources)


def _find_quantile_rows(values: FloatArray, hashes: IntArray, segments: Segments) -> IntArray:
    """Return the row of each of `_DONOR_QUANTILES` of each segment. Of equal `values` (n,), the least hash wins."""
    sizes = segments.sizes[:, None]
    ranks = np.minimum(_DONOR_QUANTILES * sizes, sizes - 1).astype(np.int64)
    if is_partitioned(values):
        quantiles = np.array([select_by_weight(values, None, (ranks[0] + 1).tolist())])
    else:
        quantiles = segments.sort(values)[segments.starts[:, None] + ranks]
    is_quantile = (values == segments.expand_to_rows(quantile) for quantile in quantiles.T)
    return np.column_stack([segments.argmin(np.where(mask, hashes, _MAX_HASH)) for mask in is_quantile])


def _get_label_scores(prediction: Prediction, labels: IntArray) -> Array:
    """Return each row's score or probability of its element of `labels`, a scalar or (n,). It broadcasts to (n,)."""
    if isinstance(prediction, SparseProbabilityPrediction):
        if labels.ndim:
            return prediction.look_up_probabilities(labels)
        return prediction.expand_to_rows(prediction.get_label_column(int(labels)))
    assert isinstance(prediction, DensePrediction)
    if prediction.prediction_type == PredictionType.SCORE:
        return prediction.y_pred * (2 * labels - 1)
    if labels.ndim:
        return prediction.entries[prediction.get_entry_indices(len(labels)), labels]
    return prediction.expand_to_rows(prediction.entries[:, int(labels)])


def _hash_rows(prediction: Prediction, chunk_size: int) -> Array:
    """Return a hash of all bits of each row's prediction, in an array that broadcasts to (n,)."""
    entries = prediction.entries
    if is_partitioned(entries):
        hashes: Array = compute_row_array(entries, partial(_hash_rows, prediction, chunk_size))
        return hashes
    if isinstance(entries, RaggedArray):
        entries = entries.sum_by_row(entries.values * np.sqrt(entries.codes + 2))
    bits = entries.astype(np.float64, copy=False).reshape(len(entries), -1).view(np.int64)
    multipliers = np.cumprod(np.full(bits.shape[1], _HASH_MULTIPLIER))
    chunks = np.array_split(bits, 1 + bits.size // chunk_size)
    # Round numbers differ only in their high bits, which the multiplication would discard.
    return prediction.expand_to_rows(np.concatenate([(chunk ^ (chunk >> 32)) @ multipliers for chunk in chunks]))
