"""What the arguments of a `Metric` mean: the target type and labels of `y_true`, and the model key of `y_pred`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalcli._utils.text import normalize_label
from evalcli.api import arrays
from evalcli.api.arrays import ArrayColumn
from evalcli.api.metrics import Metric as ArrayMetric
from evalcli.core.predictions import PredictionType
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics.definition import Metric, MetricDefinition
from evalcli.metrics.registry import get_candidate_definitions


def _list_definitions(array_metric: ArrayMetric) -> list[MetricDefinition]:
    return [array_metric.definition] if array_metric.definition else get_candidate_definitions(array_metric.name)


def list_target_types(array_metric: ArrayMetric) -> set[TargetType]:
    """Return the target types for which the metric's name is defined."""
    return {target_type for definition in _list_definitions(array_metric) for target_type in definition.target_types}


def is_classifier_metric(array_metric: ArrayMetric) -> bool:
    """Return whether the name means a classification metric, and no metric of point predictions."""
    definitions = _list_definitions(array_metric)
    if any(PredictionType.NUMBER in definition.prediction_types for definition in definitions):
        return False
    return any(set(CLASSIFICATION_TYPES) & set(definition.target_types) for definition in definitions)


def infer_target_keys(
    array_metric: ArrayMetric, y_true: ArrayColumn, y_pred: ArrayColumn | None, is_density: bool
) -> dict[str, Any]:
    """Return the target type or the labels. Unlike the cells of a file, array values are labels exactly as given."""
    options, definitions = array_metric.options, _list_definitions(array_metric)
    target_types = list_target_types(array_metric)
    label_keys = {"ignore_case": False, "na_values": []}
    if y_true.has_lists:
        return label_keys | ({"target_space": TargetType.SET} if TargetType.SET in target_types else {})
    may_be_continuous = TargetType.CONTINUOUS in target_types and not {"target_space", "labels"} & options.keys()
    if may_be_continuous and (is_density or not is_classifier_metric(array_metric) or _has_fractions(y_true)):
        return {"target_space": TargetType.CONTINUOUS}
    target_type = options.get("target_space", TargetType.ORDINAL if target_types == {TargetType.ORDINAL} else None)
    if target_type in (TargetType.CONTINUOUS, "regression"):
        return {}
    has_classes = target_type in (*CLASSIFICATION_TYPES, "multiclass") or (
        target_type is None and is_classifier_metric(array_metric)
    )
    if not has_classes or {"labels", "cost_matrix"} & options.keys():
        return label_keys
    values = y_true.cells.unique().to_pylist()
    takes_labels = any(definition.prediction_types[0] is PredictionType.LABEL for definition in definitions)
    if takes_labels and y_pred and not y_pred.has_lists and not _has_fractions(y_pred):
        values += y_pred.cells.unique().to_pylist()
    distinct_values = [value for value in dict.fromkeys(values) if value is not None and value == value]
    if len(distinct_values) < 2 or (target_type == TargetType.ORDINAL and isinstance(distinct_values[0], str)):
        return label_keys
    # In the order of scikit-learn's `classes_`, which sorts strings as text.
    distinct_values.sort(key=lambda value: (isinstance(value, str), value))
    return label_keys | {"labels": list(dict.fromkeys(normalize_label(str(value)) for value in distinct_values))}


def _has_fractions(column: ArrayColumn) -> bool:
    return column.has_floats and bool((np.abs(np.modf(column.values.to_numpy(zero_copy_only=False))[0]) > 0).any())


def describe_model(
    metric: Metric, y_true: ArrayColumn, y_pred: Any, column: ArrayColumn | None, location: str
) -> Mapping[str, Any]:
    """Return `y_pred` as an entry of `models`, under the key that its shape and the metric imply."""
    if column is None:
        has_arrays = isinstance(y_pred, Mapping) and any(map(_contains_array, y_pred.values()))
        return y_pred if has_arrays else {"constant": y_pred}
    types, target_type = metric.definition.prediction_types, metric.space.target_type
    if isinstance(y_pred, list) and not column.has_lists and (y_true.has_lists or types[0] is PredictionType.ORDER):
        return {"constant": y_pred}
    arrays.check_length(column.shape, y_true.shape, "y_pred", "y_true", location)
    if target_type == TargetType.CONTINUOUS:
        if column.has_lists and types[0] is PredictionType.NUMBER and len(types) == 1:
            arrays.check_shape(column.shape, y_true.shape, "y_pred", "y_true", location)
        return {"samples" if column.has_lists else "prediction": y_pred}
    takes_scores = bool({PredictionType.SCORE, PredictionType.SCORES, PredictionType.ORDER} & set(types))
    if types[0] is PredictionType.SET or target_type == TargetType.RANKING:
        return {"prediction": y_pred}
    if column.has_lists and (column.has_floats or y_true.is_matrix or types[0] is not PredictionType.ORDER):
        return {"scores" if takes_scores else "probabilities": y_pred}
    if types[0] is PredictionType.ORDER and not column.has_floats:
        return {"ranked": y_pred}
    if types[0] is PredictionType.LABEL:
        return {"prediction": y_pred}
    return {"score" if takes_scores else "probability": y_pred}


def _contains_array(value: Any) -> bool:
    return any(map(arrays.is_array, value.values())) if isinstance(value, Mapping) else arrays.is_array(value)
