"""Evaluation of gates. Their intervals are never adjusted for multiplicity: every gate must hold."""

import math
from collections.abc import Mapping

from evalcli._utils.arrays import IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.evaluation.comparison import Comparator
from evalcli.evaluation.gate_rules import BASELINE, Gate, GateRule
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import Comparison, GateResult, Verdict
from evalcli.evaluation.slice_batches import map_slices
from evalcli.metrics.definition import Metric


def check_gate(gate: Gate, metric: Metric, comparator: Comparator) -> GateResult:
    """Return whether `gate` holds for `metric` on all rows of `comparator`. A gate on an undefined value fails."""
    if gate.model is None:
        predictor = PredictorKey(PredictorKind.CONSTANT, metric.key)
    else:
        predictor = PredictorKey(PredictorKind.MODEL, gate.model)
    score = comparator.scores.get_score(predictor, metric)
    if gate.rule.is_absolute:
        passed = _is_at_most(score, gate.limit) if gate.rule is GateRule.MAX else _is_at_most(gate.limit, score)
        return GateResult(gate, metric.key, score, passed, score)
    if gate.reference != BASELINE:
        comparison = comparator.compare_predictors(predictor, PredictorKey(PredictorKind.MODEL, gate.reference), metric)
    elif gate.rule.has_margin:
        comparison = comparator.compare_predictors(predictor, comparator.find_strongest_baseline(metric), metric)
    else:
        comparison = comparator.compare_with_baseline(predictor, metric)
    result = GateResult(gate, metric.key, comparison.gain, comparison.verdict is Verdict.BETTER, score, comparison)
    if gate.rule is GateRule.MIN_SKILL:
        passed = _is_at_most(gate.limit, comparison.skill) and (gate.limit <= 0 or result.passed)
        return result._replace(value=comparison.skill, passed=passed)
    return _check_margin(result, comparison, metric) if gate.rule.has_margin else result


def check_slice_gate(
    gate: Gate, metric: Metric, comparator: Comparator, rows_by_value: Mapping[str, IntArray]
) -> GateResult:
    """Return whether `gate` holds in every slice that is large enough. It fails if there is no such slice."""

    def check_slice(slice_comparator: Comparator) -> GateResult | None:
        is_tested = slice_comparator.scores.count_rows() >= gate.min_slice_rows
        return check_gate(gate, metric, slice_comparator) if is_tested else None

    outcomes = map_slices(check_slice, comparator, list(rows_by_value.values()), len(metric.space.actions))
    results = {value: result for value, result in zip(rows_by_value, outcomes, strict=True) if result}
    failures = {value: result for value, result in results.items() if not result.passed}
    margins = [result.confirmable_margin for result in failures.values() if result.confirmable_margin is not None]
    return check_gate(gate, metric, comparator)._replace(
        passed=bool(results) and not failures,
        failed_slices=list(failures),
        tested_slice_count=len(results),
        confirmable_margin=max(margins) if margins and len(margins) == len(failures) else None,
    )


def _check_margin(result: GateResult, comparison: Comparison, metric: Metric) -> GateResult:
    """Test the gain, or for non-inferiority its lower confidence limit, against the margin."""
    gate, score, reference_score = result.gate, result.score, comparison.baseline
    if score is None or reference_score is None or math.isinf(score):
        return result._replace(passed=False)
    gain = metric.compute_gain(score, reference_score)
    if math.isinf(gain):
        return result._replace(value=gain, passed=gain > 0)
    scale = abs(reference_score) if gate.is_relative else 1.0
    margin = gate.limit * scale
    is_within_margin = _is_at_most(-metric.sign * score, margin - metric.sign * reference_score)
    if gate.rule is GateRule.NO_WORSE_THAN:
        return result._replace(passed=is_within_margin)
    if comparison.gain_interval is None:
        return result._replace(passed=False)
    required_margin = -comparison.gain_interval[0]
    if _is_at_most(required_margin, margin):
        return result._replace(passed=True)
    is_underpowered = is_within_margin and scale > 0
    return result._replace(passed=False, confirmable_margin=required_margin / scale if is_underpowered else None)


def _is_at_most(value: float | None, limit: float | None) -> bool:
    if value is None or limit is None or value == math.inf:
        return False
    return value <= limit or math.isclose(value, limit, rel_tol=RELATIVE_TOLERANCE)
