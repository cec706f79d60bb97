"""The JSON report: strict JSON at full precision. `schemas/report.json` describes it."""

import json
import math
import re
from typing import Any

from evalcli._utils.text import CONTROL_CHARACTER_PATTERN
from evalcli.evaluation.results import (
    BaselineResult,
    BatchResults,
    Comparison,
    GateResult,
    ModelResult,
    SubsetResult,
    TaskFailure,
    TaskResult,
)
from evalcli.reporting.diagnostics import format_diagnostics
from evalcli.reporting.gates import format_outcome, format_requirement

REPORT_FORMAT_VERSION = 1


def render_json(results: BatchResults, is_batch: bool) -> str:
    """Return the report as text. A batch has one task per line."""
    indent = None if is_batch else 2
    tasks = ",\n".join(
        json.dumps(build_document(result), indent=indent, ensure_ascii=False, allow_nan=False) for result in results
    )
    text = f'{{"format": {REPORT_FORMAT_VERSION}, "tasks": [\n{tasks}\n]}}\n' if is_batch else f"{tasks}\n"
    if text.isascii():
        return text
    return re.sub(rf"(?!\n){CONTROL_CHARACTER_PATTERN}", lambda match: f"\\u{ord(match[0]):04x}", text)


def build_document(result: TaskResult | TaskFailure) -> dict[str, Any]:
    """Return the JSON object of one task, made of built-in types."""
    if isinstance(result, TaskFailure):
        return {"task": result.task, "spec": result.spec, "error": result.error}
    subset = _serialize_subset(result.overall, result.scored_split)
    slices = {
        column: {value: _serialize_subset(subset, result.scored_split) for value, subset in subsets.items()}
        for column, subsets in result.slices.items()
    }
    document = {
        "format": REPORT_FORMAT_VERSION,
        "task": result.task,
        "spec": result.spec,
        "target": result.target,
        "target_space": result.target_space,
        "positive": result.positive,
        "folds": result.folds,
        "rows": subset.pop("rows"),
        "dropped": result.dropped,
        "cost_matrix": result.cost_matrix and _drop_none(result.cost_matrix._asdict()),
        **subset,
        "confidence": result.confidence if result.overall.models else None,
        "reference": result.reference,
        "leaderboard": result.leaderboard,
        "slices": slices or None,
        "gates": [_serialize_gate(gate) for gate in result.gates],
        "notes": format_diagnostics(result.diagnostics),
    }
    converted: dict[str, Any] = _convert_to_json_types(_drop_none(document))
    return converted


def _drop_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _serialize_subset(subset: SubsetResult, scored_split: str) -> dict[str, Any]:
    group_baselines = {loss: _serialize_baseline(baseline) for loss, baseline in subset.group_baselines.items()}
    auxiliary_baselines = {kind: {scored_split: values} for kind, values in subset.auxiliary_baselines.items()}
    fields = {
        "rows": subset.rows,
        "baselines": {loss: _serialize_baseline(baseline) for loss, baseline in subset.baselines.items()},
        "group_baselines": group_baselines or None,
        "auxiliary_baselines": auxiliary_baselines or None,
        "models": {name: _serialize_model(model) for name, model in subset.models.items()},
    }
    return _drop_none(fields)


def _serialize_baseline(baseline: BaselineResult) -> dict[str, Any]:
    fit = _drop_none({key: getattr(baseline, key) for key in ("prediction", "range", "optimal", "bound")})
    groups = _drop_none({"group_count": baseline.group_count, "groups": baseline.groups})
    return fit | baseline.values | (baseline.decomposition or {}) | groups


def _serialize_model(model: ModelResult) -> dict[str, Any]:
    fields = {
        "test_intervals": model.value_intervals,
        "thresholds": model.thresholds or None,
        "versus_baseline": _serialize_comparisons(model.versus_baseline),
        "versus_reference": None if model.versus_reference is None else _serialize_comparisons(model.versus_reference),
        "decomposition": model.decomposition,
        "per_class": model.per_class,
        "confusion": model.confusion,
    }
    return model.values | _drop_none(fields)


def _serialize_comparisons(comparisons: dict[str, Comparison]) -> dict[str, Any]:
    documents = {}
    for key, comparison in comparisons.items():
        documents[key] = fields = comparison._asdict()
        del fields["p_value"]
        if comparison.blocked_by is None:
            del fields["blocked_by"]
    return documents


def _serialize_gate(result: GateResult) -> dict[str, Any]:
    fields = {
        "gate": format_requirement(result),
        "model": result.gate.model,
        "metric": result.metric,
        "value": result.value,
        "passed": result.passed,
        "found": format_outcome(result),
    }
    return fields | _drop_none({"failed_slices": result.failed_slices, "confirmable_margin": result.confirmable_margin})


def _convert_to_json_types(value: Any) -> Any:
    """Convert records to dicts, tuples to lists, enums to strings, and infinities to "inf" and "-inf"."""
    if isinstance(value, float):
        return float(value) + 0.0 if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict):
        return {str(key): _convert_to_json_types(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return _convert_to_json_types(value._asdict())
    return [_convert_to_json_types(item) for item in value] if isinstance(value, list | tuple) else value
