"""Parsing of a stored JSON report. Keys that a comparison does not need are ignored."""

import json
import math
import sys
from typing import Any, NamedTuple

from evalcli._utils.errors import InputError
from evalcli.evaluation.results import MetricValues
from evalcli.reporting.json_report import REPORT_FORMAT_VERSION

_HINT = "Write a report with: evalcli fit-eval SPEC -o report.json"
_BASELINE_NAMES = {"baselines": "{}", "group_baselines": "{} by group", "auxiliary_baselines": "{}"}


class StoredBaseline(NamedTuple):
    """A baseline's constant in JSON form, if it has one, and its values on the scored rows."""

    prediction: object
    values: MetricValues


class StoredTask(NamedTuple):
    """One task of a report. If it could not run, it has an `error` and no values."""

    name: str
    spec: str | None
    error: str | None
    target: object
    target_space: str | None
    row_count: float | None
    baselines: dict[str, StoredBaseline]
    models: dict[str, MetricValues]


def parse_report(content: bytes, path: str) -> list[StoredTask]:
    """Return the tasks of the single or batch report `content`, or raise InputError at the location `path`."""
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}", f"this is not JSON ({error.msg})", _HINT) from None
    except (ValueError, RecursionError):
        raise InputError(path, "this is not a JSON report", _HINT) from None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(path, 'this is not an evalcli report: it has no "format" number', _HINT)
    if document["format"] != REPORT_FORMAT_VERSION:
        message = f"this report has format {document['format']}, but this version reads {REPORT_FORMAT_VERSION}"
        raise InputError(path, message, "Compare it with the version of evalcli that wrote it.")
    try:
        if "tasks" not in document:
            return [_parse_task(document, "")]
        tasks = _require_type(document["tasks"], list, "tasks")
        return [_parse_task(task, f"tasks.{index}.") for index, task in enumerate(tasks)]
    except _SchemaError as error:
        raise InputError(path, f"this is not an evalcli report: {error}", _HINT) from None


class _SchemaError(Exception):
    """A value of the report is missing or has the wrong type."""


def _require_type(value: object, expected_type: type, key_path: str) -> Any:
    if not isinstance(value, expected_type):
        type_name = {"dict": "an object", "list": "an array", "str": "a string"}[expected_type.__name__]
        raise _SchemaError(f'"{key_path}" must be {type_name}')
    return value


def _parse_task(value: object, prefix: str) -> StoredTask:
    task = _require_type(value, dict, prefix.removesuffix("."))
    name = _require_type(task.get("task"), str, f"{prefix}task")
    spec, error, target_space = (
        _require_type(task[key], str, prefix + key) if key in task else None
        for key in ("spec", "error", "target_space")
    )
    if error is not None:
        return StoredTask(name, spec, error, None, None, None, {}, {})
    row_counts = _parse_values(task.get("rows"), f"{prefix}rows")
    split_name = "test" if "test" in row_counts else "train"

    def parse_predictors(key: str, default: object = None) -> dict[str, StoredBaseline]:
        predictors = {}
        for predictor_name, fields in _require_type(task.get(key, default), dict, prefix + key).items():
            key_path = f"{prefix}{key}.{predictor_name}"
            values = _parse_values(_require_type(fields, dict, key_path).get(split_name), f"{key_path}.{split_name}")
            predictors[predictor_name] = StoredBaseline(fields.get("prediction"), values)
        return predictors

    baselines = {
        template.format(baseline_name): baseline
        for key, template in _BASELINE_NAMES.items()
        for baseline_name, baseline in parse_predictors(key, default={}).items()
    }
    models = {model_name: model.values for model_name, model in parse_predictors("models").items()}
    return StoredTask(name, spec, None, task.get("target"), target_space, row_counts.get(split_name), baselines, models)


def _parse_values(value: object, key_path: str) -> MetricValues:
    return {key: _parse_value(item, f"{key_path}.{key}") for key, item in _require_type(value, dict, key_path).items()}


def _parse_value(value: object, key_path: str) -> float | None:
    if value is None:
        return None
    if value == "inf" or value == "-inf":
        return math.inf if value == "inf" else -math.inf
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
        raise _SchemaError(f'"{key_path}" must be a number, null, "inf" or "-inf"')
    return float(value)
