"""What a report says about its baselines besides their values: optimality, groups, costs and irreducible error."""

from collections.abc import Iterator

from evalcli._utils.formatting import format_constant, format_metric_value
from evalcli.core.predictions import PredictionType
from evalcli.core.target_type import TargetType
from evalcli.evaluation.results import BaselineResult, TaskResult
from evalcli.reporting.blocks import Cell, Line, Section, Table
from evalcli.reporting.precision import format_column
from evalcli.reporting.predictions import build_prediction_cell, truncate_text

_MAX_LISTED_GROUPS = 8
_MAX_LISTED_COSTS = 12


def iter_optimality_lines(result: TaskResult) -> Iterator[Line]:
    """Yield what is proven about each constant. With models, yield only the baselines that may be too weak."""
    for loss, baseline in result.overall.baselines.items():
        title = result.losses[loss]
        is_searched = loss.startswith(("map", "mrr", "hit_rate")) or result.target_space == TargetType.RANKING
        if baseline.bound is not None:
            noun = "order" if baseline.prediction_type == PredictionType.ORDER else "constant"
            yield Line(f"The {noun} for {title} {_format_optimality_gap(baseline)}")
        elif result.overall.models:
            continue
        elif baseline.range:
            low, high = map(format_constant, baseline.range)
            yield Line(f"Every value from {low} to {high} is optimal for {title}.")
        elif baseline.optimal and baseline.prediction_type == PredictionType.ORDER and is_searched:
            yield Line(f"The order for {title} is proven optimal.")
    for loss, baseline in result.overall.group_baselines.items():
        if baseline.bound is not None:
            yield Line(f"The group baseline for {result.losses[loss]} {_format_optimality_gap(baseline)}")


def _format_optimality_gap(baseline: BaselineResult) -> str:
    split_name, values = next(iter(baseline.values.items()))
    value = values[baseline.metric] or 0.0
    gap = format_metric_value(abs((baseline.bound or 0.0) - value))
    return (
        f"is not proven optimal: it reaches {format_metric_value(value)} on {split_name}, at most {gap} from the best."
    )


def iter_irreducible_error_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the decomposition of the baselines' losses, if there is one."""
    rows = []
    for kind, baselines in ("constant", result.overall.baselines), ("by group", result.overall.group_baselines):
        for loss, baseline in baselines.items():
            if baseline.decomposition:
                values = [baseline.values[result.scored_split][baseline.metric], *baseline.decomposition.values()]
                rows.append(
                    [Cell(result.losses[loss]), Cell(kind), *map(Cell, format_column(values, max_extra_decimals=1))]
                )
    if rows:
        header = ["Loss", "Baseline", result.scored_split.title(), "Irreducible", "Reducible"]
        yield Section("Irreducible and reducible error", [Table(header, rows, text_column_count=2)])


def iter_group_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the constants of the largest groups, if there are group baselines."""
    baselines = result.overall.group_baselines
    first = next(iter(baselines.values()), None)
    if first is None or not first.groups:
        return
    rows = [
        [Cell(truncate_text(", ".join(group.group.values()))), Cell(f"{group.rows:,}")]
        for group in first.groups[:_MAX_LISTED_GROUPS]
    ]
    for baseline in baselines.values():
        predictions = [group.prediction for group in (baseline.groups or [])[: len(rows)]]
        if baseline.prediction_type == PredictionType.NUMBER:
            cells = [Cell(text) for text in format_column(predictions, trims_integers=True)]
        else:
            cells = [build_prediction_cell(baseline._replace(prediction=item), result.positive) for item in predictions]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)
    heading = "Best constant of each group"
    if first.group_count != len(rows):
        heading += f", the {len(rows)} largest of {first.group_count:,}"
    yield Section(heading, [Table([", ".join(result.by), "Rows", *(result.losses[loss] for loss in baselines)], rows)])


def iter_cost_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the first rows and columns of the cost matrix, if there is one."""
    matrix = result.cost_matrix
    if matrix is None:
        return
    actions = matrix.predicted[:_MAX_LISTED_COSTS]
    rows = [
        [Cell(f"true {truncate_text(label, 24)}"), *(Cell(_format_cost(cost)) for cost in costs[:_MAX_LISTED_COSTS])]
        for label, costs in zip(matrix.true[:_MAX_LISTED_COSTS], matrix.costs, strict=False)
    ]
    header = ["", *(f"predicted {truncate_text(action, 24)}" for action in actions)]
    yield Section("Cost matrix" if actions == matrix.predicted else "Cost matrix, in part", [Table(header, rows)])


def _format_cost(cost: float | str) -> str:
    """A string is a formula of columns."""
    return truncate_text(cost) if isinstance(cost, str) else format_constant(cost)
