"""A TaskConfig to a task whose rows are read and whose baselines are fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalcli._utils.arrays import FloatArray
from evalcli.config.models import ModelConfig
from evalcli.config.task import TaskConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.evaluation.fitting import BaselineFit, fit_baselines
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import RANDOM_KINDS, PredictorKey, PredictorKind
from evalcli.io.source_factory import SourceFactory
from evalcli.pipeline.absent_classes import AbsentClassesError
from evalcli.pipeline.baseline_selection import create_baselines
from evalcli.pipeline.bins import add_bin_labels
from evalcli.pipeline.exposure import get_exposures, scale_prediction
from evalcli.pipeline.groups import GroupIndex, encode_required_column
from evalcli.pipeline.leakage import check_model_columns, check_overlap
from evalcli.pipeline.loading import LoadedData, load_data
from evalcli.pipeline.metric_names import MetricResolver
from evalcli.pipeline.models import read_models
from evalcli.pipeline.planning import build_plan, iter_plan_diagnostics
from evalcli.pipeline.prediction_checks import check_prediction_magnitudes, locate_loss_errors
from evalcli.pipeline.queries import load_queries
from evalcli.pipeline.row_ids import find_id_clusters, has_id_columns, list_id_columns
from evalcli.pipeline.runs import read_runs
from evalcli.pipeline.splits import DataSplit, split_rows
from evalcli.pipeline.time_series import (
    add_naive_baselines,
    iter_time_diagnostics,
    scale_errors,
    split_rows_in_time,
)
from evalcli.pipeline.validation import check_domains, check_test_labels, iter_empty_rows, iter_unused_keys
from evalcli.targets.decoder import TargetDecoder


class Task(NamedTuple):
    """Everything that scoring needs. `models` has each model's prediction for `split.test`."""

    config: TaskConfig
    decoder: TargetDecoder
    split: DataSplit
    groups: GroupIndex | None
    plan: EvaluationPlan
    baselines: dict[PredictorKey, BaselineFit]
    models: dict[str, Prediction]
    diagnostics: list[Diagnostic]

    @property
    def listed_baselines(self) -> dict[PredictorKey, BaselineFit]:
        """The baselines that can be listed per row: not random guesses, nor a list of all items for each query."""
        unlisted_kinds = *RANDOM_KINDS, PredictorKind.POPULARITY
        return {key: fit for key, fit in self.baselines.items() if key.kind not in unlisted_kinds}


def prepare_task(
    config: TaskConfig, factory: SourceFactory, keep_rows: bool = False, with_charts: bool = False
) -> Task:
    """Read, validate and fit. With `keep_rows`, identical scored rows are never merged.

    On a cluster, the rows stay on the workers if the task, `keep_rows` and `with_charts` allow it.
    """
    executor = factory.options.executor
    if executor is None:
        return _prepare_local_task(config, factory, keep_rows)
    from evalcli.pipeline.partitioned_loading import NotPartitionableError, load_partitioned_data

    try:
        if keep_rows or with_charts:
            raise NotPartitionableError("a chart or a table of rows")
        data, models = load_partitioned_data(config, factory, executor)
    except NotPartitionableError as error:
        task = _prepare_local_task(config, factory, keep_rows)
        if max(len(task.split.train.dataset), len(task.split.test.dataset)) > executor.max_gathered_rows:
            task.diagnostics.append(Diagnostic("rows_gathered", reason=error.reason))
        return task
    return _fit_task(config, data, split_rows(config.split, data.rows, config.target.ignore_case), models)


def _prepare_local_task(config: TaskConfig, factory: SourceFactory, keep_rows: bool) -> Task:
    data = (load_queries if config.queries.is_long_format else load_data)(config, factory, keep_rows)
    if config.time.time:
        split = split_rows_in_time(config.time, config.split, data.rows, config.target.ignore_case)
    else:
        split = split_rows(config.split, data.rows, config.target.ignore_case)
    try:
        models = _read_predictions(config, data, split, factory)
    except AbsentClassesError as error:
        return _prepare_local_task(replace(config, target=error.target), factory, keep_rows)
    return _fit_task(config, data, split, models)


def _fit_task(config: TaskConfig, data: LoadedData, split: DataSplit, models: dict[str, Prediction]) -> Task:
    decoder = data.decoder
    split = add_bin_labels(config.groups, [*config.groups.by, *config.slice_columns], split)
    resolver = MetricResolver(config.metrics, decoder.space)
    plan = build_plan(resolver, config.models, models, config.gates)
    check_domains(split, plan.collect_metrics().values())
    check_prediction_magnitudes(split, plan, models)
    diagnostics = [
        *data.reader.diagnostics,
        *data.diagnostics,
        *decoder.diagnostics,
        *iter_plan_diagnostics(resolver, plan),
        *_iter_row_diagnostics(config, decoder, split, plan),
    ]
    split = scale_errors(config.time, split, plan, diagnostics)
    groups = None
    if config.groups.by:
        groups = GroupIndex.from_tables(
            config.groups.by, split.train.table, split.test.table, config.target.ignore_case
        )
        split = _assign_groups(split, groups)
    split = _assign_clusters(config, split, diagnostics)
    baselines = add_naive_baselines(config.time, plan, create_baselines(config, plan))
    with locate_loss_errors(split, models):
        fits = fit_baselines(baselines, split.train.dataset, split.test.dataset, split.cross_validation)
    return Task(config, decoder, split, groups, plan, fits, models, diagnostics)


def _read_predictions(
    config: TaskConfig, data: LoadedData, split: DataSplit, factory: SourceFactory
) -> dict[str, Prediction]:
    """Return each model's prediction for the scored rows, after the checks for leakage."""
    if config.queries.is_long_format:
        return read_runs(config, data, split.test.table, factory)
    check_model_columns(config.models, data.decoder, data.scored_sources[0])
    if config.data.train and config.data.test:
        check_overlap(split, list_id_columns(config.rows.id))
    predictions = read_models(config.models, config.rows.id, data, split.test.table, factory)
    if config.rows.exposure:
        return _divide_by_exposure(config.models, predictions, get_exposures(config.rows.exposure, split.test.table))
    return predictions


def _iter_row_diagnostics(
    config: TaskConfig, decoder: TargetDecoder, split: DataSplit, plan: EvaluationPlan
) -> Iterator[Diagnostic]:
    yield from iter_unused_keys(config.target, decoder.space.target_type)
    grouped_names = {name.casefold() for name in (*config.groups.by, *config.slice_columns)}
    for binning in config.groups.bins:
        if binning.column.casefold() not in grouped_names:
            yield Diagnostic("bins_unused", column=binning.column)
    if config.rows.exposure:
        yield Diagnostic("exposure_rates", column=config.rows.exposure)
    if split.names == ("test",):
        yield Diagnostic("fitted_on_test")
    if config.data.data and split.train.dropped_count and split.cross_validation is None:
        yield Diagnostic("dropped_before_split")
    has_known_labels = bool(
        config.target.labels or config.data.data or config.queries.layout or len(decoder.columns) > 1
    )
    yield from check_test_labels(decoder, split, allow_disjoint=has_known_labels)
    yield from iter_time_diagnostics(config.time, split, decoder.space.target_type)
    yield from iter_empty_rows(split, plan.collect_metrics().values())


def _assign_groups(split: DataSplit, groups: GroupIndex) -> DataSplit:
    train = split.train.dataset.with_groups(groups.train_indices, groups.group_count)
    test = split.test.dataset.with_groups(groups.test_indices, groups.group_count)
    return split._replace(train=split.train._replace(dataset=train), test=split.test._replace(dataset=test))


def _divide_by_exposure(
    models: Sequence[ModelConfig], predictions: dict[str, Prediction], exposures: FloatArray
) -> dict[str, Prediction]:
    """Convert predicted totals to rates. A constant is a rate already, like the constants of a report."""
    rates = dict(predictions)
    for model in models:
        if model.constant is None:
            rates[model.name] = scale_prediction(predictions[model.name], 1 / exposures)
    return rates


def _assign_clusters(config: TaskConfig, split: DataSplit, diagnostics: list[Diagnostic]) -> DataSplit:
    """Set the sampling clusters of the scored rows: the column `cluster`, or else repeated ids."""
    table, id_columns = split.test.table, list_id_columns(config.rows.id)
    clusters = None
    if config.rows.cluster:  # these are ids, in which case is significant by default
        clusters = encode_required_column("cluster", config.rows.cluster, table, bool(config.target.ignore_case)).codes
    elif config.models and has_id_columns(table, id_columns):
        clusters = find_id_clusters(table, id_columns, split.test.dataset.parallel.thread_count)
        if clusters is not None:
            diagnostics.append(Diagnostic("ids_are_clusters", cluster_count=int(clusters.max()) + 1))
    elif config.models and id_columns:
        diagnostics.append(Diagnostic("id_unused", columns=" and ".join(config.rows.id)))
    if clusters is None:
        return split
    return split._replace(test=split.test._replace(dataset=replace(split.test.dataset, cluster_indices=clusters)))
