"""The fitted constants of a task in their JSON form, with what is proven about them."""

import heapq

import numpy as np

from evalcli.baselines.constant import FittedConstant
from evalcli.baselines.grouped import FittedGroupConstants, GroupPartition
from evalcli.core.predictions import FitResult
from evalcli.evaluation.predictors import PredictorKind
from evalcli.evaluation.results import BaselineResult, GroupResult, SubsetResult
from evalcli.pipeline.groups import GroupIndex
from evalcli.pipeline.task import Task

MAX_LISTED_GROUPS = 1000

_ListedGroup = tuple[int, tuple[str, ...], int]  # minus the row count, the column values, and the entry


def add_fit_descriptions(task: Task, result: SubsetResult) -> None:
    """Set the prediction and the optimality fields on each constant and group baseline of `result`."""
    fitted_split = task.split.names[0]
    listed_groups: list[_ListedGroup] = []
    for (kind, key), (fitted, _, _) in task.baselines.items():
        if kind is PredictorKind.CONSTANT and isinstance(fitted, FittedConstant):
            ranges = fitted.result.optimal_ranges
            low, high = (0.0, 0.0) if ranges is None else ranges[0].tolist()
            result.baselines[key] = _add_optimality(result.baselines[key], fitted.result, fitted_split)._replace(
                prediction=task.decoder.serialize_prediction(fitted.result.prediction, 0),
                caption=task.plan.losses[key].definition.caption,
                range=(low, high) if low < high else None,
            )
        elif kind is PredictorKind.GROUP and isinstance(fitted, FittedGroupConstants) and task.groups:
            listed_groups = listed_groups or _list_largest_groups(fitted.partition, task.groups)
            groups = [
                GroupResult(
                    dict(zip(task.groups.columns, values, strict=True)),
                    -negative_row_count,
                    task.decoder.serialize_prediction(fitted.result.prediction, entry),
                )
                for negative_row_count, values, entry in listed_groups
            ]
            baseline = _add_optimality(result.group_baselines[key], fitted.result, fitted_split)
            group_count = len(fitted.partition.fitted_groups)
            result.group_baselines[key] = baseline._replace(group_count=group_count, groups=groups)


def _add_optimality(baseline: BaselineResult, fit: FitResult, fitted_split: str) -> BaselineResult:
    value = baseline.values[fitted_split][baseline.metric]
    bound = None if fit.optimality_gap is None or value is None else value + fit.optimality_gap
    return baseline._replace(optimal=fit.is_optimal and value is not None, bound=bound)


def _list_largest_groups(partition: GroupPartition, groups: GroupIndex) -> list[_ListedGroup]:
    """Return the `MAX_LISTED_GROUPS` largest groups, with ties in the order of their column values."""
    row_counts = partition.row_counts
    if not len(row_counts):
        return []
    entries = np.flatnonzero(row_counts >= np.sort(row_counts)[-MAX_LISTED_GROUPS:][0])
    values = groups.get_values(partition.fitted_groups[entries])
    candidates = zip((-row_counts[entries]).tolist(), values, entries.tolist(), strict=True)
    return heapq.nsmallest(MAX_LISTED_GROUPS, candidates)
