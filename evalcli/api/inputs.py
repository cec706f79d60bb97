"""The Python objects in a spec to tables and column names, which is all that the pipeline reads."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from evalcli._utils.errors import InputError
from evalcli.api import arrays
from evalcli.api.arrays import ArrayColumn
from evalcli.api.metrics import Metric
from evalcli.api.model_inputs import ScoredRows, convert_model
from evalcli.config.loading import list_conflicting_keys, read_spec_root
from evalcli.config.task import ALL_KEYS
from evalcli.io.paths import STDIN_PATH

_DATA_KEYS = ("train", "test", "data")
_SINGLE_COLUMN_KEYS = ("weight", "exposure", "cluster", "folds", "time")
_COLUMN_KEYS = (*_SINGLE_COLUMN_KEYS, "by", "slices", "id", "series")
_DEFAULT_TARGET = "y"


def convert_spec(
    source: str | Mapping[str, Any] | None, keywords: Mapping[str, Any], location: str
) -> tuple[str | Mapping[str, Any] | None, dict[str, Any]]:
    """Return the spec `source` and its overriding `keywords` with tables for arrays and estimators."""
    spec_keys = {}
    if isinstance(source, Mapping):
        source = spec_keys = {
            key: _convert_metrics(value, location) for key, value in source.items() if value is not None
        }
    elif source and source != STDIN_PATH and not keywords.keys().isdisjoint((*_DATA_KEYS, "models")):
        nodes = read_spec_root(source).parse_fields(ALL_KEYS)
        spec_keys = {
            key: nodes[key].to_plain() for key in (*_DATA_KEYS, "target", "labels", "summary_rows") if key in nodes
        }
    keywords = {key: _convert_metrics(value, location) for key, value in keywords.items()}
    replaced_keys = list_conflicting_keys(keywords)
    merged_keys = {key: value for key, value in spec_keys.items() if key not in replaced_keys} | keywords
    for key, value in _convert_arrays(merged_keys, location).items():
        is_from_spec = key in spec_keys and key not in keywords
        (spec_keys if is_from_spec else keywords)[key] = value
    return source, keywords


def _convert_metrics(value: Any, location: str) -> Any:
    """Replace each built-in `Metric` by its name, in a value of `loss`, `metrics` or `gates`."""
    if isinstance(value, Metric):
        if value.options:
            message = f"the metric {value.name} has the option {next(iter(value.options))}"
            raise InputError(location, message, "Give that option to evaluate instead of get_metric.")
        return value.to_spec_value()
    if callable(value):
        raise InputError(location, "a function is not a value of a spec", "Wrap a per-row loss with make_metric.")
    if isinstance(value, Mapping) and "metric" in value:
        return {**value, "metric": _convert_metrics(value["metric"], location)}
    if isinstance(value, list | tuple) and value and (callable(value[0]) or isinstance(value[0], str | Mapping)):
        return [_convert_metrics(item, location) for item in value]
    return value


def _convert_arrays(keys: Mapping[str, Any], location: str) -> dict[str, Any]:
    """Return those of a spec's `keys` that change when arrays and estimators are replaced by tables."""
    for key in _COLUMN_KEYS:
        if arrays.has_pandas_index(keys.get(key)) or (key in _SINGLE_COLUMN_KEYS and arrays.is_array(keys.get(key))):
            hint = "Put the values in a column of the DataFrames."
            raise InputError(location, f"{key} must be a column name, not an array", hint)
    for key in _DATA_KEYS:
        _check_rows(key, keys.get(key), location)
    target: Any = keys.get("target")
    if arrays.is_array(target) and len(set(map(str, target))) < len(target):
        raise InputError(
            location, "target must be distinct column names", "Give an array of true values as train, test or data."
        )
    target_columns = [str(name) for name in target] if arrays.is_array(target) else [str(target)]
    data_arrays = {key: keys[key] for key in _DATA_KEYS if arrays.is_data_array(keys.get(key))}
    columns = {key: arrays.convert_to_column(value, key, location) for key, value in data_arrays.items()}
    converted: dict[str, Any] = {}
    has_only_arrays = data_arrays and all(key in data_arrays or keys.get(key) is None for key in _DATA_KEYS)
    if has_only_arrays and keys.get("summary_rows") is None:
        converted["summary_rows"] = "keep"  # every element of an array is data
    if target is None:
        target_columns = _choose_target_columns(keys, columns)
        if columns:
            converted["target"] = target_columns
    for key, column in columns.items():
        converted[key] = build_target_table(column, target_columns, key, location)
        if arrays.has_pandas_index(data_arrays[key]) and len(target_columns) == 1:
            converted[key] = data_arrays[key].to_frame(target_columns[0])  # the index may be the id
    if isinstance(keys.get("models"), Mapping):
        scored_key = "test" if "test" in keys else "data"
        tables = [converted.get(key, keys.get(key)) for key in _DATA_KEYS]
        rows = ScoredRows(
            scored_key, keys.get(scored_key), target_columns, [*filter(arrays.is_table, tables)], keys.get("labels")
        )
        models = {
            name: convert_model(f"models.{name}", model, rows, location) for name, model in keys["models"].items()
        }
        if any(models[name] is not model for name, model in keys["models"].items()):
            converted["models"] = models
    return converted


def _check_rows(key: str, value: Any, location: str) -> None:
    """Reject the values that would otherwise be mistaken for paths."""
    if hasattr(type(value), "collect"):
        raise InputError(location, f"{key} is a {type(value).__name__}", "Call .collect() on it.")
    is_text_list = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    if (
        is_text_list
        and value
        and not any("." in item or "*" in item or item == STDIN_PATH or os.path.exists(item) for item in value)
    ):
        message = f"{key} is a list of strings, which are read as paths, and there is no file {value[0]}"
        raise InputError(location, message, "If they are the target's labels, give np.array(labels).")


def build_target_table(column: ArrayColumn, names: Sequence[str], name: str, location: str) -> pa.Table:
    """Return the argument `name` as the target columns `names`. A matrix has a column per label."""
    expected_shape = column.shape[:1] if len(names) == 1 else (column.shape[0], len(names))
    if column.shape != expected_shape:
        message = f"{name} has shape {column.shape}, but the target's columns need the shape {expected_shape}"
        raise InputError(location, message)
    return pa.table(list(column.to_matrix().T) if column.is_matrix else [column.cells], names=list(names))


def _choose_target_columns(keys: Mapping[str, Any], columns: Mapping[str, ArrayColumn]) -> list[str]:
    """Return the labels of a matrix, or the name of the first named Series or single-column table."""
    for column in columns.values():
        if column.is_matrix:
            labels: Any = keys.get("labels")
            return [str(label) for label in (labels if arrays.is_array(labels) else range(column.shape[1]))]
    for value in map(keys.get, _DATA_KEYS):
        if arrays.is_table(value) and len(names := arrays.list_column_names(value)) == 1:
            return [str(names[0])]
    names = [getattr(keys[key], "name", None) for key in columns]
    return [next((name for name in names if name and isinstance(name, str)), _DEFAULT_TARGET)]
