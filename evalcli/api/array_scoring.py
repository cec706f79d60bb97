"""The implementation of `Metric`. Arrays are decoded and validated by the code that reads a spec's tables."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, FloatArray
from evalcli._utils.errors import InputError
from evalcli._utils.text import normalize_label
from evalcli.api import arrays
from evalcli.api.arrays import ArrayColumn
from evalcli.api.inputs import build_target_table
from evalcli.api.metric_arguments import describe_model, infer_target_keys, is_classifier_metric, list_target_types
from evalcli.api.metrics import ConstantFit
from evalcli.api.metrics import Metric as ArrayMetric
from evalcli.api.model_inputs import ScoredRows, convert_model
from evalcli.config.loading import load_config
from evalcli.config.models import parse_model
from evalcli.config.nodes import convert_to_node
from evalcli.config.task import TaskConfig
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import PointPrediction, Prediction, PredictionType
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.io.options import ReadOptions
from evalcli.io.source_factory import SourceFactory
from evalcli.metrics.conversion import convert_prediction, supports_prediction, supports_prediction_type
from evalcli.metrics.definition import Metric, UndefinedMetricError
from evalcli.metrics.registry import find_metric, get_candidate_definitions
from evalcli.pipeline.loading import LoadedData, load_data
from evalcli.pipeline.metric_names import MetricResolver
from evalcli.pipeline.models import read_models
from evalcli.pipeline.prediction_checks import locate_loss_errors
from evalcli.pipeline.splits import DataSplit, split_rows
from evalcli.pipeline.validation import check_domains
from evalcli.targets.decoder import TargetDecoder

_Vectors = tuple[Array, Array, FloatArray | None]  # y_true, y_pred and sample_weight


class _ArrayTask(NamedTuple):
    config: TaskConfig
    data: LoadedData
    split: DataSplit
    metric: Metric

    @property
    def dataset(self) -> Dataset[Any]:
        return self.split.test.dataset


def check_metric_name(name: str) -> None:
    """Raise InputError unless `name`, with its parameter, is a metric of some target type."""
    try:
        definition = get_candidate_definitions(name)[0]
        if definition.required_key == "time":
            raise InputError("", f"{name} needs the history of each series", "Use evaluate with time and series.")
        if definition.required_key != "cost_matrix":  # which is checked against the labels of each call
            find_metric(name, TargetSpace(definition.target_types[0]))
    except InputError as error:
        raise InputError("get_metric()", f"name {error.message}", error.hint) from None


def score_arrays(array_metric: ArrayMetric, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """Return the value of `array_metric`; see `Metric.__call__`."""
    vectors = (
        None
        if array_metric.options or array_metric.definition
        else _convert_plain_vectors(y_true, y_pred, sample_weight)
    )
    if vectors is not None:
        value = _score_plain_numbers(array_metric, *vectors)
        if value is not None:
            return value
        if is_classifier_metric(array_metric):
            y_true, y_pred, sample_weight = _merge_equal_rows(*vectors)
    location = f"{array_metric.name}()"
    true_column = arrays.convert_to_column(y_true, "y_true", location)
    if not true_column.has_lists:
        y_pred = arrays.convert_nested_lists(y_pred)
    predicted_column = None
    if arrays.is_array(y_pred) or arrays.is_table(y_pred):
        predicted_column = arrays.convert_to_column(y_pred, "y_pred", location)
    is_density = isinstance(y_pred, Mapping) and bool({"mean", "low"} & y_pred.keys())
    with _create_source_factory() as factory:
        task = _load_task(array_metric, true_column, predicted_column, sample_weight, factory, is_density)
        model = describe_model(task.metric, true_column, y_pred, predicted_column, location)
        rows = ScoredRows("y_true", y_true if hasattr(y_true, "shape") else true_column, task.config.target.target)
        metric, prediction = _decode_model(task, convert_model("y_pred", model, rows, location), factory, location)
    with locate_loss_errors(task.split, {"y_pred": prediction}):
        return _score_prediction(metric, task.dataset, prediction)


def fit_arrays(array_metric: ArrayMetric, y_true: Any, sample_weight: Any) -> ConstantFit:
    """Return the optimal constant of `array_metric`; see `Metric.fit_constant`."""
    true_column = arrays.convert_to_column(y_true, "y_true", f"{array_metric.name}.fit_constant()")
    with _create_source_factory() as factory:
        task = _load_task(array_metric, true_column, None, sample_weight, factory)
    decoder = task.data.decoder
    loss = MetricResolver(task.config.metrics, decoder.space).get_loss(task.config.metrics.loss[0])
    with locate_loss_errors(task.split, {}):
        fit = loss.fit_constant(task.dataset)
    prediction = decoder.serialize_prediction(fit.prediction, 0)
    if decoder.space.labels:
        labels = range(true_column.shape[1]) if true_column.is_matrix else true_column.values.unique().to_pylist()
        prediction = _restore_labels(prediction, [*labels, *array_metric.options.get("labels", ())], decoder)
    low, high = (0.0, 0.0) if fit.optimal_ranges is None else fit.optimal_ranges[0].tolist()
    return ConstantFit(prediction, (low, high) if low < high else None, fit.is_optimal)


def _score_plain_numbers(
    array_metric: ArrayMetric, y_true: Array, y_pred: Array, sample_weight: FloatArray | None
) -> float | None:
    """Score valid numeric vectors on a regression metric without copying them. Return None for any other input."""
    metric = find_metric(array_metric.name, TargetSpace(TargetType.CONTINUOUS))
    if (
        metric is None
        or not supports_prediction_type(metric, PredictionType.NUMBER)
        or is_classifier_metric(array_metric)
    ):
        return None
    y_true, y_pred = y_true.astype(np.float64, copy=False), y_pred.astype(np.float64, copy=False)
    domain = metric.definition.domain
    if not (_has_finite_norm(y_true) and _has_finite_norm(y_pred)) or (domain and not domain.contains(y_true).all()):
        return None
    return _score_prediction(metric, Dataset(y_true, sample_weight), PointPrediction(y_pred))


def _merge_equal_rows(y_true: Array, y_pred: Array, sample_weight: FloatArray | None) -> _Vectors:
    """Return the distinct pairs of small integer labels with their total weights, or else the arguments."""
    if not (np.can_cast(y_true.dtype, np.int64) and np.can_cast(y_pred.dtype, np.int64)):
        return y_true, y_pred, sample_weight
    lowest = int(min(y_true.min(), y_pred.min()))
    label_count = int(max(y_true.max(), y_pred.max())) - lowest + 1
    if label_count**2 > len(y_true):
        return y_true, y_pred, sample_weight
    pair_codes = np.subtract(y_true, lowest, dtype=np.int64) * label_count + np.subtract(y_pred, lowest, dtype=np.int64)
    pair_weights = np.bincount(pair_codes, sample_weight).astype(np.float64)
    pairs = np.flatnonzero(pair_weights)
    true_codes, predicted_codes = np.divmod(pairs, label_count)
    return (
        (true_codes + lowest).astype(y_true.dtype),
        (predicted_codes + lowest).astype(y_pred.dtype),
        pair_weights[pairs],
    )


def _convert_plain_vectors(y_true: Any, y_pred: Any, sample_weight: Any) -> _Vectors | None:
    """Return the arguments as numpy arrays, if they are aligned numeric vectors and the weights are positive."""
    inputs = [y_true, y_pred] if sample_weight is None else [y_true, y_pred, sample_weight]
    if not all(_is_numeric_vector(value) and len(value) == len(y_true) for value in inputs):
        return None
    indexes = [value.index for value in inputs if hasattr(value, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        return None
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights is not None and not (_has_finite_norm(weights) and weights.min() > 0):
        return None
    return np.asarray(y_true), np.asarray(y_pred), weights


def _is_numeric_vector(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not np.ma.isMaskedArray(value)
    return is_numeric and value.ndim == 1 and len(value) > 0


def _has_finite_norm(values: FloatArray) -> bool:
    """Return False if a value is NaN, infinite or huge, in one pass."""
    with np.errstate(all="ignore"):
        return math.isfinite(values @ values)


def _score_prediction(metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> float:
    try:
        return float(metric.score(dataset, convert_prediction(prediction, metric)))
    except UndefinedMetricError:
        return math.nan


def _create_source_factory() -> SourceFactory:
    """Return a factory whose sources skip summary row detection, since every element of an array is data."""
    return SourceFactory(load_config({"summary_rows": "keep"}).data.dialect, ReadOptions())


def _load_task(
    array_metric: ArrayMetric,
    y_true: ArrayColumn,
    y_pred: ArrayColumn | None,
    sample_weight: Any,
    factory: SourceFactory,
    is_density: bool = False,
) -> _ArrayTask:
    location = f"{array_metric.name}()"
    if not y_true.shape[0]:
        raise InputError(location, "y_true has no rows")
    for name, column in ("y_true", y_true), ("y_pred", y_pred):
        if column and (index := column.find_first_missing()) >= 0:
            raise InputError(location, f"{name} has a missing value at index {index}", "Drop or fill such rows.")
    target_columns = ["y_true"]
    if y_true.is_matrix:
        if TargetType.SET not in list_target_types(array_metric) and "target_space" not in array_metric.options:
            raise InputError(location, f"y_true has shape {y_true.shape}, but must have shape {y_true.shape[:1]}")
        target_columns = [str(label) for label in array_metric.options.get("labels", range(y_true.shape[1]))]
    table = build_target_table(y_true, target_columns, "y_true", location)
    keys: dict[str, Any] = {"target": target_columns, "loss": array_metric.to_spec_value(), "missing": "error"}
    if sample_weight is not None:
        weights = arrays.convert_to_column(sample_weight, "sample_weight", location)
        arrays.check_shape(weights.shape, y_true.shape[:1], "sample_weight", "y_true", location)
        table = table.append_column("sample_weight", weights.cells)
        keys["weight"] = "sample_weight"
    keys |= infer_target_keys(array_metric, y_true, y_pred, is_density) | array_metric.options
    overrides = [([key], convert_to_node(value, location, key)) for key, value in keys.items()]
    config = load_config(None, [*overrides, (["test"], convert_to_node(table, location, "y_true"))])
    data = load_data(config, factory, keep_rows=True)
    metric = MetricResolver(config.metrics, data.decoder.space).get_metric(config.metrics.loss[0])
    split = split_rows(config.split, data.rows, config.target.ignore_case)
    check_domains(split, [metric])
    return _ArrayTask(config, data, split, metric)


def _decode_model(
    task: _ArrayTask, model: Mapping[str, Any], factory: SourceFactory, location: str
) -> tuple[Metric, Prediction]:
    """Return the metric, with any quantile levels of `model`, and the prediction."""
    config = parse_model("y_pred", convert_to_node(model, location, "y_pred"))
    task.data.decoder.check_model(config)
    predictions = read_models([config], (), task.data, task.split.test.table, factory)
    resolver = MetricResolver(task.config.metrics, task.metric.space)
    resolver.add_model_defaults([config], predictions)
    metric, prediction = resolver.get_metric(task.config.metrics.loss[0]), predictions["y_pred"]
    if not supports_prediction(metric, prediction):
        message = f"y_pred is of the type {prediction.prediction_type}, which {task.metric.key} cannot score"
        raise InputError(location, message, f"It needs the type {task.metric.definition.prediction_types[0]}.")
    return metric, prediction


def _restore_labels(prediction: Any, values: list[Any], decoder: TargetDecoder) -> Any:
    """Replace the label texts in the JSON form of a prediction by the caller's `values`, such as integers."""
    codes = (decoder.label_encoder.encode_label(normalize_label(str(value))) for value in values)
    originals = {decoder.space.labels[code]: value for code, value in zip(codes, values, strict=True) if code >= 0}
    if isinstance(prediction, dict):
        return {originals.get(label, label): value for label, value in prediction.items()}
    if isinstance(prediction, list):
        return [originals.get(label, label) for label in prediction]
    return originals.get(prediction, prediction)
