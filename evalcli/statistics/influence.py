"""The first-order expansion of a gain in the row weights, on which the delta method is based."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import ROW_ARRAY_TYPES, store_rows
from evalcli.core.predictions import Prediction
from evalcli.metrics.definition import Metric, Scores
from evalcli.statistics.sampling_units import Strata

# A model is compared with several references in succession, so two entries suffice to compute it once.
_CACHED_PREDICTION_COUNT = 2


class LinearizedScore(NamedTuple):
    """A metric's `scores`, and the derivative of each row's segment's value with respect to its weight, shape (n,)."""

    scores: Scores
    influence: FloatArray


class LinearizedGain(NamedTuple):
    """The gain and the maximum gain as `values` (G, 2), and their two `influences`, each of shape (n,).

    The maximum gain is that of a perfect prediction over the reference, or 0 if no prediction is perfect.
    `max_row_gain` (G,) is the largest magnitude of a row's gain, to first order. Callers must not modify the arrays.
    """

    values: FloatArray
    influences: Sequence[FloatArray]
    max_row_gain: FloatArray


def compute_linearized_score(metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> LinearizedScore:
    """Return the value and influence of `prediction`, which callers must not modify.

    `dataset` caches the most recently used results by the identity of `metric` and `prediction`.
    """
    cache: dict[tuple[int, int], tuple[LinearizedScore, Metric, Prediction]] = dataset.get_cached("influences", dict)
    key = id(metric), id(prediction)
    entry = cache.pop(key, None)
    if entry is None:
        for stale_key in list(cache)[: 1 - _CACHED_PREDICTION_COUNT]:
            cache.pop(stale_key, None)
        score = LinearizedScore(*metric.definition.scorer.compute_influence(metric, dataset, prediction))
        entry = score, metric, prediction  # these references keep the ids in `key` from being reused
    cache[key] = entry
    return entry[0]


def compute_linearized_gain(
    metric: Metric, dataset: Dataset[Any], model: LinearizedScore, reference: LinearizedScore, total_weight: FloatArray
) -> LinearizedGain:
    """Return the expansion of the gain of `model` over `reference`. `total_weight` (G,) is that of the scored rows."""
    segments, perfect_scores = dataset.segments, metric.compute_perfect_scores(dataset)
    model_values, reference_values = model.scores.values, reference.scores.values
    gains = map(metric.compute_gain, model_values.tolist(), reference_values.tolist())
    max_gains = map(metric.compute_max_gain, perfect_scores.tolist(), reference_values.tolist())
    values = np.array(list(zip(gains, max_gains, strict=True)))
    greater, smaller = (model, reference) if metric.sign > 0 else (reference, model)
    gain_influence = store_rows(greater.influence - smaller.influence)
    deviations = np.array([segments.min(gain_influence), segments.max(gain_influence)]) * total_weight
    rounding_errors = RELATIVE_TOLERANCE * np.maximum(np.abs(model_values), np.abs(reference_values))
    is_constant = deviations[1] - deviations[0] < rounding_errors
    if is_constant.any():
        gain_influence *= segments.expand_to_rows(~is_constant)
        deviations *= ~is_constant

    max_gain_influence = -reference.influence if metric.sign > 0 else reference.influence
    is_bounded = ~np.isnan(perfect_scores)
    if not is_bounded.any():
        max_gain_influence = dataset.repeat_value(0.0)
    elif isinstance(perfect_values := metric.compute_perfect_values(dataset), ROW_ARRAY_TYPES):
        residuals = perfect_values - segments.expand_to_rows(perfect_scores)
        max_gain_influence = max_gain_influence + residuals / segments.expand_to_rows(metric.sign * total_weight)
        if not is_bounded.all():
            max_gain_influence[segments.expand_to_rows(~is_bounded)] = 0
    return LinearizedGain(values, [gain_influence, max_gain_influence], np.abs(values[:, 0] + deviations).max(axis=0))


def get_strata(metric: Metric, dataset: Dataset[Any]) -> Strata | None:
    """Return the subsets of each segment within which `metric` takes means, or None if there is only one.

    For a non-decomposable metric these are the folds and, for a classification target, the true labels.
    """
    if metric.is_decomposable:
        return None
    if not metric.space.target_type.is_classification:
        return None if dataset.fold_indices is None else Strata(dataset.fold_indices, dataset.fold_count)
    label_count = len(metric.space.labels)
    if dataset.fold_indices is None:
        return Strata(dataset.y_true, label_count)
    return Strata(dataset.fold_indices * np.int64(label_count) + dataset.y_true, dataset.fold_count * label_count)
