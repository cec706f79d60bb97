"""Notes about a task's keys and rows."""

from collections.abc import Callable, Mapping, Sequence

from evalcli._utils.formatting import format_count, format_list
from evalcli.core.target_type import TargetType


def _format_empty_rows(metrics: Sequence[str], row_counts: Mapping[str, int], target_type: TargetType) -> str:
    counts = " and ".join(format_count(count, f"{name} row") for name, count in row_counts.items() if count)
    reason = "an empty set" if target_type is TargetType.SET else "no pair"
    return f"Left out of {format_list(metrics)} for having {reason}: {counts}."


def _format_unseen_labels(counts: Mapping[str, int], target_type: TargetType) -> str:
    unit = "pair" if target_type is TargetType.RANKING else "row"
    labels = format_list((f"{label} ({format_count(count, unit)})" for label, count in counts.items()), 5)
    return f"Test has {format_count(len(counts), 'label')} unseen in train: {labels}."


MESSAGES: dict[str, str | Callable[..., str]] = {
    "rows_gathered": "The rows were gathered on this machine, because {reason} needs all of them in one place.",
    "zero_weight_rows": lambda key, row_count: f"Left out for a weight of 0: {format_count(row_count, f'{key} row')}.",
    "zero_exposure_rows": lambda key, row_count: (
        f"Left out for an exposure of 0: {format_count(row_count, f'{key} row')}."
    ),
    "exposure_rates": "The target, the predictions and the constants are rates per unit of {column}.",
    "bins_unused": "bins is not used for {column}: list that column under by or slices.",
    "id_unused": "id is not used: the scored rows have no column {columns}.",
    "ids_are_clusters": lambda cluster_count: (
        f"Ids are repeated, so the intervals treat the rows as {format_count(cluster_count, 'sampling cluster')}."
    ),
    "unused_ids": lambda file, count: f"{file} has {format_count(count, 'id')} of no test row, not used.",
    "metric_not_applicable": "The metric {metric} does not apply to a {target_type} target.",
    "epsilon_unused": "epsilon is not used: only mae_eps, of a continuous target, takes it.",
    "key_unused": "{key} is not used for a {target_type} target.",
    "fitted_on_test": "The constants were fitted on the test rows themselves, which makes them the hardest baseline.",
    "dropped_before_split": "Rows without a target were dropped before the split; they are counted under train.",
    "empty_rows_excluded": _format_empty_rows,
    "unseen_labels": _format_unseen_labels,
    "group_fallback": lambda split_name, row_count: (
        f"The overall constant serves {format_count(row_count, f'{split_name} row')} of groups that train lacks, "
        "or has too few rows of."
    ),
}
