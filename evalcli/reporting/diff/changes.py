"""The change of each model's values from an old report to a new one."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.text import parse_number
from evalcli._utils.tolerance import RELATIVE_TOLERANCE
from evalcli.metrics.registry import find_definitions
from evalcli.reporting.diff.stored_report import StoredBaseline, StoredTask
from evalcli.reporting.precision import format_column

_ROUNDING_TOLERANCE = 1e-9  # values that agree this closely are equal, also between machines


class Status(StrEnum):
    """What happened to a value. A metric without a better direction, such as bias, is only `CHANGED`."""

    BETTER = "better"
    WORSE = "worse"
    SAME = "same"
    CHANGED = "changed"
    NEW = "new"
    GONE = "gone"


class Tolerance(NamedTuple):
    """By how much a value may get worse: `amount` in the metric's units, or as a fraction of the old value."""

    amount: float
    is_relative: bool
    text: str

    @classmethod
    def from_text(cls, text: str) -> "Tolerance":
        """Parse "0.01" or "1%", or raise InputError."""
        text = text.strip()
        amount = parse_number(text.removesuffix("%").strip())
        if amount is None or amount < 0:
            message = f"{quote_value(text)} is not a number or a percentage of at least 0"
            raise InputError("--tolerance", message, "Write 0.01 for the metric's units, or 1% of the old value.")
        return cls(amount / 100 if text.endswith("%") else amount, text.endswith("%"), text)

    def is_exceeded(self, old: float | None, new: float | None) -> bool:
        """Return whether `new`, which is worse than `old`, is worse by more than this tolerance."""
        if old is None or new is None or math.isinf(old) or math.isinf(new):
            return True
        limit = self.amount * abs(old) if self.is_relative else self.amount
        return abs(new - old) > limit + RELATIVE_TOLERANCE * max(abs(old), abs(new))


class Change(NamedTuple):
    """One metric of one model. `change` is `new − old`, if both are finite. None is an undefined or absent value."""

    task: str
    model: str
    metric: str
    old: float | None
    new: float | None
    change: float | None
    status: Status
    passed: bool


class ReportDiff(NamedTuple):
    """All changes, and warnings about tasks whose values are not comparable."""

    changes: list[Change]
    notes: list[str]
    tolerance: Tolerance | None

    @property
    def passed(self) -> bool:
        """Whether no model is gone or worse by more than the tolerance. True if there is no tolerance."""
        return all(change.passed for change in self.changes)


def compare_reports(
    old_tasks: Sequence[StoredTask], new_tasks: Sequence[StoredTask], tolerance: Tolerance | None
) -> ReportDiff:
    """Return the change of each task, model and metric that either report has."""
    pairs = _match_tasks(old_tasks, new_tasks)
    tasks = [task for old, new in pairs if (task := new or old)]
    name_counts = Counter(task.name for task in tasks)
    diff = ReportDiff([], [], tolerance)
    for task, (old, new) in zip(tasks, pairs, strict=True):
        name = task.spec or task.name if name_counts[task.name] > 1 else task.name
        diff.changes.extend(_iter_changes(name, old, new, tolerance))
        diff.notes.extend(f"{name}: {note}" for note in _iter_notes(old, new))
    return diff


def _match_tasks(
    old_tasks: Sequence[StoredTask], new_tasks: Sequence[StoredTask]
) -> list[tuple[StoredTask | None, StoredTask | None]]:
    """Pair tasks by spec path, then by name. Two single reports are paired whatever their names."""
    if len(old_tasks) == len(new_tasks) == 1 and old_tasks[0].spec is None and new_tasks[0].spec is None:
        return [(old_tasks[0], new_tasks[0])]
    unmatched_new = dict(enumerate(new_tasks))
    matches: dict[int, StoredTask] = {}
    key_getters: list[Callable[[StoredTask], str | None]] = [lambda task: task.spec, lambda task: task.name]
    for get_key in key_getters:
        indices_by_key: dict[str | None, list[int]] = {}
        for new_index, task in unmatched_new.items():
            indices_by_key.setdefault(get_key(task), []).append(new_index)
        for old_index, task in enumerate(old_tasks):
            candidates = indices_by_key.get(get_key(task))
            if old_index not in matches and get_key(task) is not None and candidates:
                matches[old_index] = unmatched_new.pop(candidates.pop(0))
    old_pairs = [(task, matches.get(index)) for index, task in enumerate(old_tasks)]
    return [*old_pairs, *((None, task) for task in unmatched_new.values())]


def _iter_changes(
    task_name: str, old: StoredTask | None, new: StoredTask | None, tolerance: Tolerance | None
) -> Iterator[Change]:
    """A metric that is gone fails only if the model has none of its old metrics left."""
    old_models, new_models = old.models if old else {}, new.models if new else {}
    for model in old_models | new_models:
        old_values, new_values = old_models.get(model, {}), new_models.get(model, {})
        for metric in old_values | new_values:
            old_value, new_value = old_values.get(metric), new_values.get(metric)
            if metric not in new_values:
                status, is_failure = Status.GONE, old_values.keys().isdisjoint(new_values)
            elif metric not in old_values or new is None:
                status, is_failure = Status.NEW, False
            else:
                status = _classify_change(old_value, new_value, _get_sign(metric, new.target_space))
                is_failure = status is Status.WORSE and bool(tolerance and tolerance.is_exceeded(old_value, new_value))
            difference = math.nan if old_value is None or new_value is None else new_value - old_value
            change = difference if math.isfinite(difference) else None
            passed = tolerance is None or not is_failure
            yield Change(task_name, model, metric, old_value, new_value, change, status, passed)


def _get_sign(metric: str, target_space: str | None) -> int:
    """Return 1 if greater is better, −1 if less is, and 0 if neither. A name that is not built in is a custom loss."""
    for definition in find_definitions(metric):
        if target_space is None or target_space in definition.target_types:
            if not definition.has_direction:
                return 0
            return 1 if definition.greater_is_better else -1
    return -1


def _classify_change(old: float | None, new: float | None, sign: int) -> Status:
    if _is_close(old, new):
        return Status.SAME
    if new is None:
        return Status.WORSE
    if old is None or not sign:
        return Status.CHANGED
    return Status.BETTER if sign * new > sign * old else Status.WORSE


def _is_close(old: object, new: object) -> bool:
    """Compare two JSON values, with a tolerance for the rounding of numbers."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=_ROUNDING_TOLERANCE)
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_is_close(value, new[key]) for key, value in old.items())
    return old == new


def _iter_notes(old: StoredTask | None, new: StoredTask | None) -> Iterator[str]:
    for side, task in ("old", old), ("new", new):
        if task is None:
            yield f"the {side} report does not have this task."
        elif task.error is not None:
            first_line = task.error.partition("\n")[0]
            yield f"it could not run for the {side} report: {first_line}"
    if old is None or new is None or old.error is not None or new.error is not None:
        return
    if old.spec is None and old.name != new.name:
        yield f"the old report is of the task {quote_value(old.name)}."
    if (old.target, old.target_space) != (new.target, new.target_space):
        yield "the targets differ, so the values are not comparable."
    if old.row_count != new.row_count:
        counts = f"{old.row_count or 0:,.0f} before, {new.row_count or 0:,.0f} now"
        yield f"the test rows differ ({counts}), so a change may be due to the data."
    shared_names = [name for name in old.baselines if name in new.baselines]
    differences = [_describe_difference(name, old.baselines[name], new.baselines[name]) for name in shared_names]
    if any(differences):
        names = format_list(filter(None, differences), 3)
        yield f"the baselines differ, so the train rows, test rows or settings changed: {names}."


def _describe_difference(name: str, old: StoredBaseline, new: StoredBaseline) -> str:
    """Return how the baseline `name` changed, or an empty string if it did not."""
    for metric in sorted(old.values, key=lambda metric: not name.startswith(metric)):
        if metric in new.values and not _is_close(old.values[metric], new.values[metric]):
            old_text, new_text = format_column([old.values[metric], new.values[metric]])
            return f"{name} from {old_text} to {new_text}"
    return "" if _is_close(old.prediction, new.prediction) else f"the constant of {name}"
