"""Conversion of a prediction to the simpler type that a metric scores, such as probabilities to labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evalcli._utils.tolerance import argmax_with_tolerance
from evalcli.core.distributions import QuantilePrediction
from evalcli.core.partitioned_array import compute_row_array, is_partitioned
from evalcli.core.predictions import (
    BinaryScorePrediction,
    ClassScorePrediction,
    ContinuousPrediction,
    DensePrediction,
    LabelPrediction,
    OrderPrediction,
    PointPrediction,
    Prediction,
    PredictionType,
    ProbabilityPrediction,
    RaggedPrediction,
    SetPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_type import TargetType
from evalcli.metrics.definition import Metric
from evalcli.metrics.functionals import compute_means, compute_quantiles

_CONTINUOUS_TYPES = (
    PredictionType.NUMBER,
    PredictionType.NORMAL,
    PredictionType.UNIFORM,
    PredictionType.QUANTILES,
    PredictionType.ENSEMBLE,
    PredictionType.EMPIRICAL,
)
_MARGIN_TYPES = (PredictionType.SCORE, PredictionType.LABEL_SCORES)


def supports_prediction_type(metric: Metric, prediction_type: PredictionType) -> bool:
    """Return whether `metric` scores `prediction_type`, directly or after `convert_prediction`."""
    accepted_types = metric.definition.prediction_types
    if prediction_type in _CONTINUOUS_TYPES and accepted_types[0] in (PredictionType.NUMBER, PredictionType.QUANTILES):
        # A number is a distribution without spread, which a loss can score but a metric such as coverage cannot.
        return prediction_type is not PredictionType.NUMBER or prediction_type in accepted_types or metric.has_baseline
    return prediction_type in accepted_types or (prediction_type, accepted_types[0]) in _CONVERTERS


def supports_prediction(metric: Metric, prediction: Prediction) -> bool:
    """Return whether `metric` supports the type of `prediction`, and finds in it all quantiles that it needs."""
    return supports_prediction_type(metric, prediction.prediction_type) and not find_missing_levels(metric, prediction)


def supports_baseline(metric: Metric, loss: Metric) -> bool:
    """Return whether `metric` can score the optimal constant of `loss`."""
    prediction_type = loss.definition.prediction_types[0]
    if prediction_type is PredictionType.QUANTILES and not set(_get_levels(metric)) <= set(_get_levels(loss)):
        return False
    return supports_prediction_type(metric, prediction_type)


def find_missing_levels(metric: Metric, prediction: Prediction) -> list[float]:
    """Return the quantile levels that `metric` needs, and that `prediction` lacks if it consists of quantiles."""
    if not isinstance(prediction, QuantilePrediction) or not supports_prediction_type(metric, PredictionType.QUANTILES):
        return []
    return [level for level in _get_levels(metric) if level not in prediction.levels]


def convert_prediction(prediction: Prediction, metric: Metric) -> Prediction:
    """Return `prediction` in a type that `metric` scores. Requires `supports_prediction`."""
    definition = metric.definition
    if prediction.prediction_type in definition.prediction_types:
        return prediction
    if is_partitioned(prediction.entries):
        entries = compute_row_array(
            prediction.entries, lambda: np.asarray(convert_prediction(prediction, metric).entries)
        )
        return convert_prediction(prediction.take(slice(1)), metric).with_entries(entries)
    if isinstance(prediction, ContinuousPrediction):
        return _convert_continuous(prediction, metric)
    has_probabilities = prediction.prediction_type is PredictionType.PROBABILITIES
    if definition.make_decision and has_probabilities and prediction.threshold is None:
        return definition.make_decision(prediction, metric)
    return _CONVERTERS[prediction.prediction_type, definition.prediction_types[0]](prediction)


def select_quantiles(prediction: ContinuousPrediction, metric: Metric) -> QuantilePrediction:
    """Return the quantiles of `prediction` at exactly the levels that `metric` scores."""
    levels = _get_levels(metric)
    return QuantilePrediction(compute_quantiles(prediction, levels), prediction.entry_indices, levels=levels)


def _convert_continuous(prediction: ContinuousPrediction, metric: Metric) -> Prediction:
    """A point metric scores its own quantile if it has one, or else the mean. Quantiles have only a median."""
    if metric.definition.prediction_types[0] is PredictionType.QUANTILES:
        return select_quantiles(prediction, metric)
    if metric.definition.get_quantile_levels or isinstance(prediction, QuantilePrediction):
        return prediction.convert_to(PointPrediction, compute_quantiles(prediction, _get_levels(metric))[:, 0])
    return prediction.convert_to(PointPrediction, compute_means(prediction))


def _get_levels(metric: Metric) -> tuple[float, ...]:
    get_quantile_levels = metric.definition.get_quantile_levels
    return get_quantile_levels(metric) if get_quantile_levels else (0.5,)


def get_decision_threshold(prediction: Prediction, metric: Metric) -> float | None:
    """Return the probability or score above which `metric` predicts a label, or None if no one number decides."""
    accepted_types = metric.definition.prediction_types
    if prediction.prediction_type in (*accepted_types, PredictionType.LIST):
        return None
    if accepted_types[0] not in (PredictionType.LABEL, PredictionType.SET):
        return None
    is_per_class = isinstance(prediction, ProbabilityPrediction | ClassScorePrediction)
    if is_per_class and metric.space.target_type != TargetType.BINARY:
        return None
    uses_costs = metric.definition.required_key == "cost_matrix" and prediction.prediction_type not in _MARGIN_TYPES
    if uses_costs and prediction.threshold is None:
        assert metric.space.costs is not None
        return metric.space.costs.get_binary_threshold()
    return _get_threshold(prediction)


def _get_threshold(prediction: Prediction) -> float:
    """Return `prediction.threshold`, or by default 0 for scores and ½ for probabilities."""
    if prediction.threshold is not None:
        return prediction.threshold
    return 0.0 if prediction.prediction_type in _MARGIN_TYPES else 0.5


def _choose_most_probable_labels(prediction: ProbabilityPrediction) -> LabelPrediction:
    if prediction.threshold is None:
        return prediction.convert_to(LabelPrediction, argmax_with_tolerance(prediction.entries))
    return prediction.convert_to(LabelPrediction, (prediction.entries[:, 1] > prediction.threshold).astype(np.int8))


def _apply_score_threshold(prediction: BinaryScorePrediction) -> LabelPrediction:
    return prediction.convert_to(LabelPrediction, (prediction.entries > _get_threshold(prediction)).astype(np.int8))


def _choose_top_scored_labels(prediction: ClassScorePrediction) -> LabelPrediction:
    return prediction.convert_to(LabelPrediction, prediction.entries.argmax(axis=1))


def _sort_classes(prediction: DensePrediction) -> OrderPrediction:
    return prediction.convert_to(OrderPrediction, RaggedArray.from_scores(prediction.entries))


def _sort_binary_classes(prediction: BinaryScorePrediction) -> OrderPrediction:
    """The threshold serves as the score of the negative label."""
    scores = np.column_stack([np.full_like(prediction.entries, _get_threshold(prediction)), prediction.entries])
    return prediction.convert_to(OrderPrediction, RaggedArray.from_scores(scores))


def _select_labels_above_threshold(prediction: RaggedPrediction) -> SetPrediction:
    return prediction.convert_to(SetPrediction, prediction.entries.filter_above(_get_threshold(prediction)))


def _cast_to_set(prediction: RaggedPrediction) -> SetPrediction:
    return prediction.convert_to(SetPrediction, prediction.entries)


def _cast_to_order(prediction: RaggedPrediction) -> OrderPrediction:
    return prediction.convert_to(OrderPrediction, prediction.entries)


# The key is (source type, result type). Each function takes the class of its source type.
_CONVERTERS: dict[tuple[PredictionType, PredictionType], Callable[[Any], Prediction]] = {
    (PredictionType.PROBABILITIES, PredictionType.LABEL): _choose_most_probable_labels,
    (PredictionType.SCORE, PredictionType.LABEL): _apply_score_threshold,
    (PredictionType.SCORES, PredictionType.LABEL): _choose_top_scored_labels,
    (PredictionType.PROBABILITIES, PredictionType.ORDER): _sort_classes,
    (PredictionType.SCORES, PredictionType.ORDER): _sort_classes,
    (PredictionType.SCORE, PredictionType.ORDER): _sort_binary_classes,
    (PredictionType.LABEL_PROBABILITIES, PredictionType.SET): _select_labels_above_threshold,
    (PredictionType.LABEL_SCORES, PredictionType.SET): _select_labels_above_threshold,
    (PredictionType.LABEL_PROBABILITIES, PredictionType.ORDER): _cast_to_order,
    (PredictionType.LABEL_SCORES, PredictionType.ORDER): _cast_to_order,
    (PredictionType.LIST, PredictionType.SET): _cast_to_set,
    (PredictionType.LIST, PredictionType.ORDER): _cast_to_order,
}
