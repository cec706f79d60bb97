"""The keys that control comparisons and gates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value, suggest_choice
from evalcli._utils.text import normalize_keyword
from evalcli.config.metrics import MetricName
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key
from evalcli.evaluation.gate_rules import BASELINE, DEFAULT_MIN_SLICE_ROWS, Gate, GateRule

GATE_KEYS = ("model", "metric", *GateRule, "margin", "slices", "min_rows")


class GateConfig(NamedTuple):
    """A gate with the name of its metric."""

    gate: Gate
    metric: MetricName
    location: str


def _parse_confidence(node: Node) -> float:
    value = node.parse_number()
    if not 0.5 <= value < 1:
        raise node.make_error(f"must be at least 0.5 and below 1, not {node.parse_text()}", "Write 95% as 0.95.")
    return value


@dataclass(frozen=True, kw_only=True)
class ComparisonConfig(StageConfig):
    """docs/models.md describes each key."""

    confidence: float = declare_key(_parse_confidence, 0.95)
    reference: str | None = declare_key(Node.parse_name)
    independent_rows: bool = declare_key(Node.parse_boolean, False)


def parse_gates(node: Node, model_names: Sequence[str]) -> list[GateConfig]:
    """Return one gate per rule and slice column in the mapping `node`."""
    fields = node.parse_fields(GATE_KEYS)
    rules = [rule for rule in GateRule if rule in fields]
    if "metric" not in fields or not rules:
        message = f"a gate needs a metric and one of {', '.join(GateRule)}"
        raise InputError(node.location, message, "For example: {metric: mae, max: 100}.")
    if "margin" in fields and not any(rule.has_margin for rule in rules):
        raise fields["margin"].make_error("requires no_worse_than or non_inferior_to")
    if "min_rows" in fields and "slices" not in fields:
        raise fields["min_rows"].make_error("requires slices", "For example: slices: region.")
    model = _parse_model_name(fields["model"], model_names) if "model" in fields else None
    gates = [_parse_rule(rule, model, fields, model_names, node.location) for rule in rules]
    if "slices" in fields:
        min_rows = fields["min_rows"].parse_integer(1) if "min_rows" in fields else DEFAULT_MIN_SLICE_ROWS
        columns = fields["slices"].parse_column_names()
        gates = [gate._replace(slice_column=column, min_slice_rows=min_rows) for gate in gates for column in columns]
    return [GateConfig(gate, MetricName.from_node(fields["metric"]), node.location) for gate in gates]


def _parse_rule(
    rule: GateRule, model: str | None, fields: dict[str, Node], model_names: Sequence[str], location: str
) -> Gate:
    if model is None and not rule.is_absolute:
        raise InputError(location, f"a gate with {rule} needs a model", "Add model: NAME.")
    if not rule.has_named_reference:
        limit = fields[rule].parse_number()
        if rule is GateRule.MIN_SKILL and limit > 1:
            raise fields[rule].make_error("is a fraction, so it is at most 1", "Write 20% as 0.2.")
        return Gate(rule, model, limit)
    reference = _parse_model_name(fields[rule], [BASELINE, *model_names])
    if reference == model:
        message = f"gates.model and gates.{rule} are both {quote_value(reference)}"
        raise InputError(location, message, f'Set {rule} to "baseline" or to another key of models.')
    if rule.has_margin and "margin" in fields:
        margin, is_relative = _parse_margin(fields["margin"])
        return Gate(rule, model, margin, reference, is_relative)
    if rule is GateRule.NON_INFERIOR_TO:
        hint = "Add the largest acceptable loss, in the metric's units or relative: margin: 0.01 or margin: 2%."
        raise InputError(location, "a gate with non_inferior_to needs a margin", hint)
    return Gate(rule, model, 0.0, reference)


def _parse_margin(node: Node) -> tuple[float, bool]:
    """Return the margin, and whether it is a fraction that was written as a percentage."""
    text = node.parse_name()
    if text.endswith("%"):
        return node._replace(value=text[:-1]).parse_number(minimum=0) / 100, True
    return node.parse_number(minimum=0), False


def _parse_model_name(node: Node, model_names: Sequence[str]) -> str:
    name = BASELINE if normalize_keyword(node.parse_name()) == BASELINE else node.parse_name()
    if name not in model_names:
        hint = suggest_choice(name, model_names, "models")
        raise node.make_error(f"names the unknown model {quote_value(name)}", hint)
    return name
