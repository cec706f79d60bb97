"""The text of a gate's requirement and of its outcome."""

import math

from evalcli._utils.formatting import format_count, format_list, format_metric_value
from evalcli._utils.text import format_number
from evalcli.evaluation.gate_rules import BASELINE, Gate, GateRule
from evalcli.evaluation.results import Comparison, GateResult
from evalcli.reporting.precision import format_estimate


def format_requirement(result: GateResult) -> str:
    """Return the gate's name, such as "logit nll beats baseline"."""
    gate = result.gate
    limit = _format_limit(gate, gate.limit)
    requirements = {
        GateRule.MAX: f"<= {limit}",
        GateRule.MIN: f">= {limit}",
        GateRule.MIN_SKILL: f"skill >= {limit}",
        GateRule.BEATS: f"beats {gate.reference}",
        GateRule.NO_WORSE_THAN: f"no worse than {gate.reference}" + (f" by more than {limit}" if gate.limit else ""),
        GateRule.NON_INFERIOR_TO: f"non-inferior to {gate.reference} within {limit}",
    }
    text = f"{gate.model or BASELINE} {result.metric} {requirements[gate.rule]}"
    return f"{text} in each {gate.slice_column}" if gate.slice_column else text


def format_outcome(result: GateResult) -> str:
    """Return the values that the gate tested, with the reason for a failure that they do not show."""
    gate, comparison = result.gate, result.comparison
    if result.failed_slices is not None:
        text = _format_slices(result, result.failed_slices)
    elif comparison is None:
        text = format_metric_value(result.score)
        if result.score != gate.limit and text == format_metric_value(gate.limit):
            text = f"{result.score:.12g}"
    else:
        text = f"{format_metric_value(result.score)} against {_format_comparison(result, comparison)}"
    if result.confirmable_margin is not None:
        margin = _format_limit(gate, _round_up(result.confirmable_margin))
        text += f"; too few rows for this margin, but they would confirm {margin}"
    return text


def _format_limit(gate: Gate, limit: float) -> str:
    return f"{limit * 100:.12g}%" if gate.is_relative else format_number(limit)


def _round_up(value: float) -> float:
    """Round a positive `value` up to two significant digits."""
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.ceil(value / 10**exponent)}e{exponent}")


def _format_slices(result: GateResult, failed_slices: list[str]) -> str:
    if not result.tested_slice_count:
        return f"no slice with at least {format_count(result.gate.min_slice_rows, 'row')} (min_rows)"
    tested = format_count(result.tested_slice_count, "slice")
    if not failed_slices:
        return f"no failure in {tested}"
    return f"a failure in {len(failed_slices):,} of {tested}: {format_list(failed_slices, 6)}"


def _format_comparison(result: GateResult, comparison: Comparison) -> str:
    text = format_metric_value(comparison.baseline)
    is_skill_gate = result.gate.rule is GateRule.MIN_SKILL
    if is_skill_gate:
        text += f", skill {format_estimate(comparison.skill, comparison.skill_interval, as_percent=True)}"
    if not is_skill_gate or comparison.skill_interval is None:
        gain = result.value if result.gate.rule.has_margin else comparison.gain
        text += f", gain {format_estimate(gain, comparison.gain_interval)}"
    if comparison.blocked_by and not result.passed:
        text += "; a constant that knew the test distribution does as well"
    return text
