"""Short descriptions of predictions, from their JSON form."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalcli._utils.formatting import format_constant, format_count, format_metric_value
from evalcli.core.predictions import PredictionType
from evalcli.evaluation.results import BaselineResult
from evalcli.reporting.blocks import Cell
from evalcli.reporting.precision import format_column

_MAX_CELL_LENGTH = 48
_MAX_ITEM_COUNT = 12


def truncate_text(text: str, max_length: int = 36) -> str:
    """Return `text`, ending in an ellipsis if it is longer than `max_length`."""
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def build_prediction_cell(baseline: BaselineResult, positive: str | None) -> Cell:
    """Return the constant of `baseline` with its short forms. `positive` is the positive label of a binary target."""
    forms = list_prediction_forms(baseline.prediction, baseline.prediction_type, positive)
    if baseline.caption and baseline.prediction_type in (PredictionType.NUMBER, PredictionType.LABEL):
        forms.insert(0, f"{forms[0]} ({baseline.caption})")
    return Cell(forms[0], short_forms=tuple(forms[1:]))


def list_prediction_forms(value: Any, prediction_type: str, positive: str | None) -> list[str]:
    """Return descriptions of the prediction whose JSON form is `value`, longest first."""
    match prediction_type, value:
        case _, None:
            return ["–"]
        case PredictionType.NORMAL, _:
            return [f"N({format_constant(value['mean'])}, {format_constant(value['std'])}²)"]
        case PredictionType.UNIFORM, _:
            return [f"U({format_constant(value['low'])}, {format_constant(value['high'])})"]
        case PredictionType.SCORE, _:
            text = f"{format_constant(value)} ({format_constant((value + 1) / 2)} on 0/1)"
            return [f"score {text}", text]
        case PredictionType.SCORES, _:
            return _list_abbreviations(format_column(value[:_MAX_ITEM_COUNT]), ", ", len(value))
        case PredictionType.ORDER, _:
            return _list_abbreviations(value, " > ", len(value)) if value else ["no label"]
        case _, {"quantiles": dict(quantiles)}:
            return _list_quantile_forms(quantiles)
        case _, [float() | int(), *_]:
            return [f"{format_count(len(value), 'sample')}, mean {format_constant(sum(value) / len(value))}"]
        case _, list():
            return [f"{{{text}}}" for text in _list_abbreviations(value, ", ", len(value))]
        case _, dict():
            return _list_probability_forms(value, positive)
        case _, str():
            return [truncate_text(value) or "no pair"]
    return [format_constant(value)]


def _list_quantile_forms(quantiles: Mapping[str, float]) -> list[str]:
    """Describe the lowest, middle and highest level, then only the range of the values."""
    levels = list(quantiles)
    shown_levels = list(dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]]))
    items = [f"q{level}={format_constant(quantiles[level])}" for level in shown_levels]
    if len(items) == 1:
        return items
    low, high = (format_constant(quantiles[level]) for level in (levels[0], levels[-1]))
    return [(", " if shown_levels == levels else " … ").join(items), f"quantiles {low} to {high}"]


def _list_probability_forms(probabilities: Mapping[str, float], positive: str | None) -> list[str]:
    labels = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    if positive is not None and positive in probabilities:
        labels = [positive]
    items = [
        f"p({truncate_text(label, 24)})={format_metric_value(probabilities[label])}"
        for label in labels[:_MAX_ITEM_COUNT]
    ]
    return _list_abbreviations(items, ", ", len(labels))


def _list_abbreviations(items: Sequence[str], separator: str, total_count: int) -> list[str]:
    """Join ever shorter prefixes of `items`. One with fewer than `total_count` items ends in that count."""
    items = [truncate_text(item) for item in items[:_MAX_ITEM_COUNT]]
    texts = [
        separator.join(items[:size] if size == total_count else [*items[:size], f"… ({total_count:,})"])
        for size in range(len(items), 0, -1)
    ]
    return [text for text in texts if len(text) <= _MAX_CELL_LENGTH] or texts[-1:] or [""]
