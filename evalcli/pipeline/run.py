"""The entry points of the pipeline: a TaskConfig or a prepared task to its result."""

from collections.abc import Iterator

from evalcli._utils.arrays import IntArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.config.task import TaskConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.formula import Formula
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.evaluation.comparison import Comparator
from evalcli.evaluation.diagnosis import add_model_details
from evalcli.evaluation.gate_rules import BASELINE
from evalcli.evaluation.gates import check_gate, check_slice_gate
from evalcli.evaluation.irreducible_error import add_irreducible_errors
from evalcli.evaluation.leaderboard import build_leaderboard
from evalcli.evaluation.predictors import AUXILIARY_KINDS, PredictorKind
from evalcli.evaluation.results import CostMatrix, GateResult, MetricInfo, TaskResult
from evalcli.evaluation.scoring import ScoreCache
from evalcli.evaluation.subsets import score_slices, score_subset
from evalcli.io.options import ReadOptions
from evalcli.io.source_factory import SourceFactory
from evalcli.metrics.definition import Metric
from evalcli.pipeline.charts import build_charts
from evalcli.pipeline.comparators import create_comparator
from evalcli.pipeline.fit_descriptions import add_fit_descriptions
from evalcli.pipeline.groups import find_slice_rows
from evalcli.pipeline.prediction_checks import locate_loss_errors
from evalcli.pipeline.preview import build_preview
from evalcli.pipeline.task import Task, prepare_task

_MAX_EXPANDED_COST_LABELS = 100


def run_task(config: TaskConfig, options: ReadOptions, charts: str | None = None) -> TaskResult:
    """Read, fit and score one task. `charts` is None, "distribution" or "all"."""
    with SourceFactory(config.data.dialect, options) as factory:
        return score_task(prepare_task(config, factory), charts)


def score_task(task: Task, charts: str | None = None, with_preview: bool = False) -> TaskResult:
    """Score a prepared task. The `SourceFactory` that read it must still be open, to locate errors."""
    with locate_loss_errors(task.split, task.models):
        return _build_result(task, charts, with_preview)


def _build_result(task: Task, charts: str | None, with_preview: bool) -> TaskResult:
    config, split, space = task.config, task.split, task.decoder.space
    train_scores = _create_train_scores(task) if len(split.names) > 1 else None
    comparator = create_comparator(task)
    overall = score_subset(task.plan, comparator, train_scores)
    add_fit_descriptions(task, overall)
    add_model_details(overall, task.plan, comparator, config.groups.decompose)
    diagnostics = [*task.diagnostics, *_iter_fallback_diagnostics(task)]
    if config.groups.decompose:
        diagnostics += add_irreducible_errors(overall, task.plan.losses, split.names[-1], split.test.dataset)
        if task.models and not any(model.decomposition for model in overall.models.values()):
            diagnostics.append(Diagnostic("no_model_decomposition"))
    slice_rows = {
        column: find_slice_rows(config.groups, column, split.test.table, config.target.ignore_case)
        for column in config.slice_columns
    }
    gates = _check_gates(task, comparator, slice_rows)
    leaderboard = build_leaderboard(task.plan, comparator)
    for scores in filter(None, (train_scores, comparator.scores)):
        diagnostics += scores.list_diagnostics()
    slices = {}
    for column in config.groups.slices:
        plan = task.plan._replace(is_conditioned_on_target=_is_target_column(task, column))
        slices[column], slice_diagnostics = score_slices(plan, comparator, column, slice_rows[column])
        diagnostics += slice_diagnostics
    dropped_counts = {"train": split.train.dropped_count, "test": split.test.dropped_count}
    return TaskResult(
        task=config.name,
        target=[column.name for column in task.decoder.columns],
        target_space=space.target_type,
        scored_split=split.names[-1],
        overall=overall,
        dropped={name: dropped_counts[name] for name in split.names},
        metrics={key: _describe_metric(metric) for key, metric in task.plan.collect_metrics().items()},
        losses={key: loss.title for key, loss in task.plan.losses.items()},
        confidence=config.comparison.confidence,
        by=list(config.groups.by),
        slices=slices,
        gates=gates,
        diagnostics=diagnostics,
        positive=space.labels[1] if space.target_type == TargetType.BINARY else None,
        folds=None if split.cross_validation is None else split.test.dataset.fold_count,
        cost_matrix=_describe_costs(space),
        charts=build_charts(task, with_curves=charts == "all") if charts else None,
        reference=config.comparison.reference,
        row_unit="query" if config.queries.is_long_format else "row",
        leaderboard=leaderboard,
        preview=build_preview(task) if with_preview else None,
    )


def _create_train_scores(task: Task) -> ScoreCache:
    train = task.split.train.dataset
    fits = {key: fit for key, fit in task.baselines.items() if key.kind not in AUXILIARY_KINDS}
    return ScoreCache("train", train, {key: fit.fitted.predict(train) for key, fit in fits.items()})


def _is_target_column(task: Task, name: str) -> bool:
    return name.casefold() in (column.name.casefold() for column in task.decoder.columns)


def _check_gates(task: Task, comparator: Comparator, slice_rows: dict[str, dict[str, IntArray]]) -> list[GateResult]:
    results = []
    for config, (gate, metric) in zip(task.config.gates, task.plan.gates, strict=True):
        if gate.slice_column is None:
            results.append(check_gate(gate, metric, comparator))
            continue
        is_model_comparison = gate.rule.has_named_reference and gate.reference != BASELINE
        is_meaningful = metric.is_decomposable and (gate.rule.is_absolute or is_model_comparison)
        if _is_target_column(task, gate.slice_column) and not is_meaningful:
            message = f"this gate cannot be tested in slices of the target column {quote_value(gate.slice_column)}"
            hint = "Use a metric that is a mean over rows, with max, min or another model as the reference."
            raise InputError(config.location, message, hint)
        results.append(check_slice_gate(gate, metric, comparator, slice_rows[gate.slice_column]))
    return results


def _iter_fallback_diagnostics(task: Task) -> Iterator[Diagnostic]:
    counts = {key.kind: fit.fallback_count for key, fit in task.baselines.items() if fit.fallback_count}
    counts.pop(PredictorKind.GROUP_RANDOM, None)  # the same rows as those of the group baseline
    for kind, row_count in counts.items():
        yield Diagnostic(f"{kind}_fallback", split_name=task.split.names[-1], row_count=row_count)


def _describe_metric(metric: Metric) -> MetricInfo:
    definition = metric.definition
    return MetricInfo(metric.title, definition.greater_is_better, definition.shows_complement, definition.has_direction)


def _describe_costs(space: TargetSpace) -> CostMatrix | None:
    table = space.costs
    if table is None:
        return None

    def describe_cell(label: int, action: int) -> float | str:
        cost = table.get_cell(label, action)
        return cost.text if isinstance(cost, Formula) else cost

    limit = None if table.default is None else _MAX_EXPANDED_COST_LABELS
    labels, actions = list(space.labels[:limit]), list(space.actions[:limit])
    costs = [[describe_cell(label, action) for action in range(len(actions))] for label in range(len(labels))]
    if len(actions) == table.action_count:
        return CostMatrix(labels, actions, costs)
    cells = [
        (space.labels[label], space.actions[action], describe_cell(label, action))
        for (label, action), cost in table.cells.items()
        if label != action or cost != 0
    ]
    return CostMatrix(labels, actions, costs, table.default, cells)
