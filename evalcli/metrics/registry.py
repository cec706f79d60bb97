"""All metric definitions, and their lookup by name.

An invalid name raises InputError without a location. Its message continues a sentence whose subject is the spec key.
"""

import re
from collections.abc import Iterable

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value, suggest_choice
from evalcli._utils.text import format_number, normalize_keyword, parse_number
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics import (
    classification,
    confusion,
    curves,
    deviances,
    distributions,
    forecasting,
    multilabel,
    ranking,
    regression,
    relative_errors,
    retrieval,
)
from evalcli.metrics.definition import Metric, MetricDefinition

_FAMILIES = (
    regression,
    relative_errors,
    deviances,
    distributions,
    forecasting,
    classification,
    confusion,
    curves,
    multilabel,
    retrieval,
    ranking,
)
DEFINITIONS: list[MetricDefinition] = [definition for family in _FAMILIES for definition in family.DEFINITIONS]


def _index_definitions() -> dict[str, list[MetricDefinition]]:
    index: dict[str, list[MetricDefinition]] = {}
    for definition in DEFINITIONS:
        for name in definition.name, *definition.aliases:
            index.setdefault(normalize_keyword(name), []).append(definition)
    return index


_DEFINITIONS_BY_NAME = _index_definitions()


def find_definitions(name: str) -> list[MetricDefinition]:
    """Return the definitions, of any target type, that have `name` as their name or alias, ignoring a parameter.

    "1-auc", the loss that is the complement of a score, means that score.
    """
    if complement := re.fullmatch(r"\s*1\s*[-−–]\s*(.+)", name):
        return [item for item in _look_up_name(complement[1]) if item.greater_is_better and item.has_direction]
    return _look_up_name(name)


def _look_up_name(name: str) -> list[MetricDefinition]:
    exact_matches = _DEFINITIONS_BY_NAME.get(normalize_keyword(name))
    return exact_matches or _DEFINITIONS_BY_NAME.get(normalize_keyword(name.partition("@")[0]), [])


def suggest_metric(name: str, definitions: Iterable[MetricDefinition] = DEFINITIONS) -> str:
    """Return the hint for an unknown `name`."""
    names = dict.fromkeys(known for definition in definitions for known in (definition.name, *definition.aliases))
    return suggest_choice(name.partition("@")[0], names, "metrics", max_items=40)


def list_definitions(target_type: TargetType) -> list[MetricDefinition]:
    """Return the definitions that apply to `target_type`."""
    return [definition for definition in DEFINITIONS if target_type in definition.target_types]


def get_candidate_definitions(name: str, target_type: TargetType | None = None) -> list[MetricDefinition]:
    """Return the definitions that `name` can mean, given whether it has a parameter. `target_type` limits the hint."""
    definitions = find_definitions(name)
    if not definitions:
        hint = suggest_metric(name, list_definitions(target_type) if target_type else DEFINITIONS)
        raise InputError("", f"names the unknown metric {quote_value(name)}", hint)
    if _get_parameter_text(name) is not None:
        return [definition for definition in definitions if definition.parameter] or definitions
    return [item for item in definitions if not item.parameter or item.parameter.is_optional] or definitions


def find_metric(name: str, space: TargetSpace, epsilon: float | None = None) -> Metric | None:
    """Return the metric `name`, such as "pinball@0.9", or None if it only exists for other target types."""
    candidates = get_candidate_definitions(name, space.target_type)
    definitions = [definition for definition in candidates if space.target_type in definition.target_types]
    if not definitions:
        return None
    # Definitions of one name may divide the range of their parameter.
    value = parse_number(_get_parameter_text(name) or "")
    matches = [item for item in definitions if item.parameter and value is not None and item.parameter.is_valid(value)]
    return bind_definition((matches or definitions)[0], name, space, epsilon)


def get_metric(name: str, space: TargetSpace, epsilon: float | None = None) -> Metric:
    """Like `find_metric`, but raise InputError if the metric does not apply to `space`."""
    metric = find_metric(name, space, epsilon)
    if metric is None:
        raise make_target_type_error(name, space.target_type)
    return metric


def make_target_type_error(name: str, target_type: TargetType) -> InputError:
    """Return the error for the metric `name`, which does not apply to `target_type`."""
    names = format_list(dict.fromkeys(definition.usage for definition in list_definitions(target_type)), max_items=40)
    return InputError("", f"{name} is not a metric of a {target_type} target", f"Check target_space, or use: {names}.")


def get_default_metrics(space: TargetSpace, epsilon: float | None) -> list[Metric]:
    """Return the metrics of a spec that names none."""
    is_available = {"": True, "epsilon": epsilon is not None, "cost_matrix": space.costs is not None}
    metrics = []
    for definition in list_definitions(space.target_type):
        if definition.is_default and is_available[definition.required_key]:
            parameter = None if definition.required_key else definition.parameter
            name = f"{definition.name}@{parameter.example}" if parameter else definition.name
            metrics.append(get_metric(name, space, epsilon))
    return metrics


def get_reported_metric(loss: Metric) -> Metric:
    """Return the metric under which the values of `loss` are reported."""
    return get_metric(loss.definition.reported_as, loss.space) if loss.definition.reported_as else loss


def _get_parameter_text(name: str) -> str | None:
    if "@" not in name or normalize_keyword(name) in _DEFINITIONS_BY_NAME:
        return None
    return name.partition("@")[2].strip()


def bind_definition(
    definition: MetricDefinition, name: str, space: TargetSpace, epsilon: float | None = None
) -> Metric:
    """Return the metric of `definition` with the parameter that follows "@" in `name`."""
    parameter = definition.parameter
    parameter_text = _get_parameter_text(name)
    if definition.required_key == "cost_matrix" and space.costs is None:
        raise InputError("", f"{name} needs a cost_matrix", "For example: cost_matrix: {no: {yes: 1}, yes: {no: 20}}")
    if parameter is None:
        if parameter_text is not None:
            hint = f"For a {space.target_type} target, write {definition.name}."
            raise InputError("", f"cannot be {quote_value(name)}", hint)
        return Metric(definition, space, definition.name)
    example = f"{definition.name}@{format_number(parameter.example)}"
    if parameter_text is None and definition.required_key == "epsilon":
        if epsilon is None:
            raise InputError("", f"{name} needs epsilon", f"Set the key epsilon or --epsilon, or write {example}.")
        return Metric(definition, space, definition.name, epsilon)
    if parameter_text is None and parameter.is_optional:
        return Metric(definition, space, definition.name)
    value = parse_number(parameter_text or "")
    if value is None or not parameter.is_valid(value):
        hint = f"Write {example}: {parameter.symbol} is {parameter.constraint}."
        raise InputError("", f"cannot be {quote_value(name)}", hint)
    return Metric(definition, space, f"{definition.name}@{format_number(value)}", value)
