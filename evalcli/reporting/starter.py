"""The commented spec that `evalcli init` prints."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalcli._utils.text import escape_control_characters
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType

_MAX_LISTED_LABELS = 20
_MAX_COST_MATRIX_LABELS = 4
_COMMENT_COLUMN = 30
_MODEL_KINDS = {TargetType.BINARY: "probability", TargetType.SET: "ranked"}


class DataSummary(NamedTuple):
    """What a starter spec says about a data file.

    Attributes
    ----------
    is_type_ambiguous
        Whether the target has integers that were read as classes, but may be quantities.
    time, series, is_time_unique
        A column of dates, the columns that name a series, and whether together they identify each row.
    """

    name: str
    path: str
    target_columns: Sequence[str]
    other_columns: Sequence[str]
    target_type: TargetType
    is_type_ambiguous: bool
    labels: Sequence[str]
    losses: Sequence[str]
    time: str | None = None
    series: Sequence[str] = ()
    is_time_unique: bool = False


class _Entry(NamedTuple):
    key: str
    value: object
    comment: str = ""


def render_starter_spec(summary: DataSummary, settings: Mapping[str, object]) -> str:
    """Return the YAML text. `settings` has the user's keys, as strings, lists and dicts; they replace the proposals."""
    entries = [entry for entry in _iter_active_entries(summary) if entry.key not in settings]
    entries += [_Entry(key, value) for key, value in settings.items()]
    entries.sort(key=lambda entry: entry.key != "name")
    lines = ["# Run with: evalcli fit-eval THIS_FILE. Paths are relative to this file."]
    lines += [_format_entry(entry) for entry in entries]
    lines += [_format_entry(entry, "# ") for entry in _iter_suggestions(summary) if entry.key not in settings]
    return "\n".join(lines) + "\n"


def _iter_active_entries(summary: DataSummary) -> Iterator[_Entry]:
    yield _Entry("name", summary.name)
    split = "a split at a timestamp" if summary.is_time_unique else "a random 75/25 split"
    yield _Entry("data", summary.path, f"{split}; or name two files as train and test")
    yield _Entry("target", summary.target_columns[0] if len(summary.target_columns) == 1 else summary.target_columns)
    type_comment = "continuous, binary, nominal, ordinal, set or ranking"
    if summary.is_type_ambiguous:
        type_comment = "CHECK: these integers may instead be ordinal or continuous"
    yield _Entry("target_space", summary.target_type, type_comment)
    yield _Entry("loss", summary.losses, "each gets its optimal constant; `evalcli measures` lists others")
    if summary.target_type == TargetType.BINARY:
        yield _Entry("positive", summary.labels[1], "the class that a probability or score refers to")
    if summary.is_time_unique:
        yield from _iter_time_entries(summary)


def _iter_time_entries(summary: DataSummary) -> Iterator[_Entry]:
    yield _Entry("time", summary.time, "for forecasting: adds the naive baseline")
    if summary.series or not summary.is_time_unique:
        yield _Entry("series", summary.series or ["COLUMN"], "the columns that identify a time series")


def _iter_suggestions(summary: DataSummary) -> Iterator[_Entry]:
    labels = summary.labels
    if summary.time:
        if not summary.is_time_unique:
            yield from _iter_time_entries(summary)
        yield _Entry("season", "7", "the seasonal period in steps: adds the seasonal naive baseline")
        yield _Entry("horizon", "1", "how many steps ahead the models forecast, or all")
    if summary.target_type == TargetType.CONTINUOUS:
        yield _Entry("epsilon", "1", "the tolerance of the loss mae_eps")
    if summary.target_type in CLASSIFICATION_TYPES and len(labels) <= _MAX_LISTED_LABELS:
        yield _Entry("labels", labels, "any other value is then an error")
        if len(labels) <= _MAX_COST_MATRIX_LABELS:
            costs = {true: {predicted: "1" for predicted in labels if predicted != true} for true in labels}
            yield _Entry("cost_matrix", costs, "true: {predicted: cost}, for the loss cost")
    if group_columns := [name for name in summary.other_columns if name != summary.time]:
        yield _Entry("by", group_columns[:1], "also fit one constant per group")
    model = {"file": "mine.csv", _MODEL_KINDS.get(summary.target_type, "prediction"): "COLUMN"}
    yield _Entry("models", {"mine": model}, "needs test or folds")
    yield _Entry("gates", [{"model": "mine", "metric": summary.losses[0], "beats": "baseline"}], "exit status 1 if not")


def _format_entry(entry: _Entry, prefix: str = "") -> str:
    line = f"{prefix}{entry.key}: {_format_yaml(entry.value)}"
    return f"{line:<{_COMMENT_COLUMN}}  # {entry.comment}" if entry.comment else line


def _format_yaml(value: object) -> str:
    """Return `value` in YAML's flow style, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_format_yaml(key)}: {_format_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_yaml, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"-?[\w./][\w./@-]*", value) and value.lower() != "null":
        return value
    return escape_control_characters(json.dumps(value, ensure_ascii=False))
