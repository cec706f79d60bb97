"""The empirical risk along a one-dimensional family of constants that contains the optimal one."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argsort_descending_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import DensePrediction, Prediction, PredictionType, RaggedPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.evaluation.chart_data import RiskCurve
from evalcli.metrics.definition import Metric, UndefinedMetricError

_GRID_SIZE = 40
_MAX_CHOICE_COUNT = 12
_DENSITY_PARAMETERS = {
    PredictionType.NORMAL: (0, "Mean of the density"),
    PredictionType.UNIFORM: (1, "Upper end of the density"),
}


class _Candidates(NamedTuple):
    """Constants at `coordinates` along `axis`. `entries` has one prediction entry for each."""

    axis: str
    coordinates: Sequence[float] | Sequence[str]
    entries: Array | RaggedArray
    best_index: int


def compute_risk_curve(
    loss: Metric, dataset: Dataset[Any], optimum: Prediction, label_weights: FloatArray
) -> RiskCurve | None:
    """Return `loss` on `dataset` for constants around `optimum`, or None if the curve is flat or undefined.

    Parameters
    ----------
    dataset
        The ungrouped rows on which the constant `optimum` was fitted.
    label_weights
        The total weight of each label, shape (label_count,). Frequent labels are varied first.
    """
    candidates = _list_candidates(optimum, dataset, loss.space, argsort_descending_with_tolerance(label_weights))
    if candidates is None:
        return None
    values = []
    for index in range(len(candidates.coordinates)):
        try:
            values.append(loss.score(dataset, optimum.with_entries(candidates.entries[index : index + 1])))
        except UndefinedMetricError:
            values.append(math.nan)
    best_value = values[candidates.best_index]
    if not math.isfinite(best_value) or np.allclose(values, best_value, rtol=RELATIVE_TOLERANCE, atol=0):
        return None
    return RiskCurve(candidates.axis, candidates.coordinates, values, candidates.best_index)


def _list_candidates(
    optimum: Prediction, dataset: Dataset[Any], space: TargetSpace, frequent_labels: IntArray
) -> _Candidates | None:
    if isinstance(optimum, RaggedPrediction):
        return _list_ragged_candidates(optimum, space, frequent_labels) if len(frequent_labels) else None
    if not isinstance(optimum, DensePrediction):
        return None
    match optimum.prediction_type:
        case PredictionType.NUMBER | PredictionType.NORMAL | PredictionType.UNIFORM:
            return _vary_location(optimum, dataset)
        case PredictionType.SCORE:
            scores, best_index = _make_grid(optimum.entries[0], -2, 2)
            return _Candidates("Score", scores.tolist(), scores, best_index)
        case PredictionType.LABEL:
            return _vary_action(int(optimum.entries[0]), space, frequent_labels)
        case PredictionType.PROBABILITIES:
            label = 1 if space.target_type is TargetType.BINARY else int(frequent_labels[0])
            return _vary_class_probability(optimum.entries[0], label, space)
    return None


def _list_ragged_candidates(
    optimum: RaggedPrediction, space: TargetSpace, frequent_labels: IntArray
) -> _Candidates | None:
    codes: list[int] = optimum.entries.codes.tolist()
    match optimum.prediction_type:
        case PredictionType.RELATION:
            sizes = sorted({round(len(codes) * step / _MAX_CHOICE_COUNT) for step in range(_MAX_CHOICE_COUNT + 1)})
            pairs = RaggedArray.from_rows([codes[:size] for size in sizes])
            entries = pairs.with_values(np.ones(pairs.item_count))
            return _Candidates("Number of its pairs that are stated", sizes, entries, len(sizes) - 1)
        case PredictionType.SET:
            return _vary_set_size(codes, frequent_labels)
        case PredictionType.LABEL_PROBABILITIES if codes:
            return _vary_label_probability(optimum.entries, space.labels[codes[0]])
        case PredictionType.ORDER if codes:
            return _vary_first_position(codes, frequent_labels, space.labels[codes[0]])
    return None


def _make_grid(best_value: float, low: float, high: float) -> tuple[FloatArray, int]:
    """Return an even grid from `low` to `high` with `best_value` inserted, and the index of that value."""
    grid = np.unique(np.append(np.linspace(low, high, _GRID_SIZE), best_value))
    return grid, int(np.searchsorted(grid, best_value))


def _vary_location(optimum: DensePrediction, dataset: Dataset[FloatArray]) -> _Candidates:
    """Vary a number, or one parameter of a density, by up to two standard deviations of the target."""
    radius = 2 * (math.sqrt(dataset.compute_group_means(np.square, dataset.group_means)[0]) or 1.0)
    if optimum.prediction_type is PredictionType.NUMBER:
        center = float(optimum.entries[0])
        grid, best_index = _make_grid(center, center - radius, center + radius)
        return _Candidates("Constant", grid.tolist(), grid, best_index)
    column, axis = _DENSITY_PARAMETERS[optimum.prediction_type]
    center = float(optimum.entries[0, column])
    # A uniform density with a lower upper end has an infinite loss.
    low = center if optimum.prediction_type is PredictionType.UNIFORM else center - radius
    grid, best_index = _make_grid(center, low, center + radius)
    entries = np.repeat(optimum.entries, len(grid), axis=0)
    entries[:, column] = grid
    return _Candidates(axis, grid.tolist(), entries, best_index)


def _vary_action(best_action: int, space: TargetSpace, frequent_labels: IntArray) -> _Candidates:
    extra_actions = range(len(space.labels), len(space.actions))
    actions = sorted(list(dict.fromkeys([best_action, *extra_actions, *frequent_labels.tolist()]))[:_MAX_CHOICE_COUNT])
    return _Candidates("", [space.actions[action] for action in actions], np.array(actions), actions.index(best_action))


def _vary_class_probability(probabilities: FloatArray, label: int, space: TargetSpace) -> _Candidates:
    """The other classes divide the remaining probability in their original proportions."""
    grid, best_index = _make_grid(probabilities[label], 0.01, 0.99)
    entries = np.outer((1 - grid) / ((1 - probabilities[label]) or 1), probabilities)
    entries[:, label] = grid
    return _Candidates(f"Probability of {space.labels[label]}", grid.tolist(), entries, best_index)


def _vary_label_probability(entry: RaggedArray, first_label: str) -> _Candidates:
    grid, best_index = _make_grid(entry.values[0], 0.01, 0.99)
    entries = [entry.with_values(np.append(value, entry.values[1:]), entry.fill_values) for value in grid]
    return _Candidates(f"Probability of {first_label}", grid.tolist(), RaggedArray.concatenate(entries), best_index)


def _extend_by_frequency(codes: Sequence[int], frequent_labels: IntArray) -> list[int]:
    """Return `codes`, then all other labels; both by descending frequency."""
    is_included = np.isin(frequent_labels, codes)
    return [*frequent_labels[is_included].tolist(), *frequent_labels[~is_included].tolist()]


def _vary_set_size(codes: list[int], frequent_labels: IntArray) -> _Candidates:
    labels = _extend_by_frequency(codes, frequent_labels)
    max_size = max(2 * len(codes), 6)
    grid = (min(round(max_size * step / _MAX_CHOICE_COUNT), len(labels)) for step in range(_MAX_CHOICE_COUNT + 1))
    sizes = sorted({len(codes), *grid})
    entries = RaggedArray.from_rows([labels[:size] for size in sizes])
    return _Candidates("Size of the set", sizes, entries, sizes.index(len(codes)))


def _vary_first_position(codes: list[int], frequent_labels: IntArray, first_label: str) -> _Candidates:
    others = [*codes[1:], *_extend_by_frequency(codes, frequent_labels)[len(codes) :]]
    indices = range(min(len(others) + 1, _MAX_CHOICE_COUNT + 3))
    orders = RaggedArray.from_rows([[*others[:index], codes[0], *others[index:]][: len(codes)] for index in indices])
    return _Candidates(f"Position of {first_label}", [index + 1 for index in indices], orders, 0)
