"""Loading a task whose rows stay on the workers of a cluster, and the rules for when they can."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

from evalcli.config.models import ModelConfig
from evalcli.config.task import TaskConfig
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.partitioning import Executor, Partitioning, StoredValues
from evalcli.core.predictions import Prediction, PredictionType
from evalcli.core.target_type import TargetType
from evalcli.evaluation.refit import is_refit_optimistic
from evalcli.io.reading import ReadRequest
from evalcli.io.source import Source
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Table
from evalcli.metrics.definition import Metric
from evalcli.metrics.scorers import NonDecomposableScorer
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.leakage import check_model_columns
from evalcli.pipeline.loading import LoadedData, load_data
from evalcli.pipeline.metric_names import MetricResolver
from evalcli.pipeline.models import decode_model
from evalcli.pipeline.partitioned_reading import PartitionedReader
from evalcli.pipeline.partitioned_rows import DecodedPartition, PartitionDecoder, PartitionedTable
from evalcli.pipeline.planning import build_plan
from evalcli.targets.decoder import TargetDecoder
from evalcli.targets.distributions import has_sample_list_column
from evalcli.targets.probabilities import ProbabilitySumError


class NotPartitionableError(Exception):
    """The task needs all rows in one place. `reason` names the key, metric or input that does."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class _PartitionInfo(NamedTuple):
    """What the client learns of a decoded file. Each of `predictions` has only its first entry."""

    row_count: int
    has_multiplicities: bool
    predictions: dict[str, Prediction]
    diagnostics: list[Diagnostic]


class _DecodedFiles(NamedTuple):
    table: PartitionedTable
    infos: list[_PartitionInfo]
    dropped_count: int


def load_partitioned_data(
    config: TaskConfig, factory: SourceFactory, executor: Executor
) -> tuple[LoadedData, dict[str, Prediction]]:
    """Read and decode the files on the workers. Return the rows and each model's prediction.

    Raises NotPartitionableError, before any large file is read unless the probabilities of a model are incomplete.
    """
    _check_keys(config)
    reader = PartitionedReader(config.data.csv.decimal, factory.options, executor)
    data = load_data(config, factory, reader=reader, check_inputs=_check_inputs)
    scans = reader.release_scans()
    check_model_columns(config.models, data.decoder, data.scored_sources[0])
    models = [data.decoder.resolve_model_columns(model, data.scored_sources[0].columns) for model in config.models]
    pattern_scans = None
    if columns := [column for model in models if model.pattern for column in data.decoder.get_model_columns(model)]:
        reader.read([ReadRequest(data.scored_sources, columns)])
        [pattern_scans] = reader.release_scans()

    files: dict[str, _DecodedFiles] = {}
    for (key, summary), key_scans in zip(data.rows.items(), scans, strict=True):
        decoder = PartitionDecoder(data.decoder, summary.table, config.rows.weight, config.target.ignore_case)
        is_scored = len(files) == len(scans) - 1
        if is_scored:
            decoder = decoder._replace(
                models=[model for model in models if not model.constant], slice_columns=config.slice_columns
            )
        files[key] = _decode_files(executor, decoder, key_scans, pattern_scans if is_scored else None, summary)

    scored = list(files.values())[-1]
    data.decoder.diagnostics += _merge_diagnostics(scored.infos)
    reason = _find_gathering_metric(config, data.decoder, models, scored)
    row_counts = [part.table.partitioning.row_count for part in files.values()]
    if reason and max(row_counts) > executor.max_gathered_rows:
        data.diagnostics.append(Diagnostic("rows_gathered", reason=reason))
    for (key, part), row_count in zip(files.items(), row_counts, strict=True):
        files[key] = part._replace(
            table=part.table._replace(is_gathered=bool(reason) or row_count <= executor.max_gathered_rows)
        )
    rows = {key: _build_rows(config, factory, part) for key, part in files.items()}
    return data._replace(rows=rows), _build_predictions(data.decoder, models, list(files.values())[-1])


def _check_keys(config: TaskConfig) -> None:
    reasons = {
        "data": config.data.data,
        "by": config.groups.by,
        "bins": config.groups.bins,
        "decompose": config.groups.decompose,
        "cluster": config.rows.cluster,
        "exposure": config.rows.exposure,
        "id": config.models and config.rows.id,
        "time": config.time.time,
        "layout": config.queries.is_long_format,
        "custom_losses": config.metrics.custom_losses,
        "a cost formula": config.target.numeric_columns,
        "a model's file": any(model.file for model in config.models),
        "a ranked model": any(model.kind == "ranked" for model in config.models),
        "a list column of samples": any(map(has_sample_list_column, config.models)),
        "threshold: best": any(model.tunes_threshold for model in config.models),
    }
    for reason, applies in reasons.items():
        if applies:
            raise NotPartitionableError(reason)


def _check_inputs(decoder: TargetDecoder, sources: Sequence[Sequence[Source]]) -> None:
    if decoder.space.target_type in (TargetType.SET, TargetType.RANKING):
        raise NotPartitionableError(f"a {decoder.space.target_type} target")
    if not all(source.identity for part in sources for source in part):
        raise NotPartitionableError("an input that only this machine can read")


def _find_gathering_metric(
    config: TaskConfig, decoder: TargetDecoder, models: Sequence[ModelConfig], scored: _DecodedFiles
) -> str:
    """Return the key of a metric that needs all scored rows in one place, or "" if there is none."""
    predictions = _build_predictions(decoder, models, scored)
    plan = build_plan(MetricResolver(config.metrics, decoder.space), models, predictions, config.gates)
    for metric in [*plan.collect_metrics().values(), *plan.losses.values()]:
        if not _is_mergeable(metric):
            return metric.key
    has_few_rows = is_refit_optimistic(Dataset(scored.table.get_array("y_true")), decoder.space)
    return "a target with under 100 rows per label" if models and has_few_rows else ""


def _is_mergeable(metric: Metric) -> bool:
    definition = metric.definition
    if definition.sorts_rows or definition.prediction_types[0] is PredictionType.ORDER:
        return False
    return not (metric.space.labels and isinstance(definition.scorer, NonDecomposableScorer))


def _decode_files(
    executor: Executor,
    decoder: PartitionDecoder,
    scans: StoredValues,
    pattern_scans: StoredValues | None,
    summary: DecodedRows,
) -> _DecodedFiles:
    all_files = Partitioning.from_sizes(executor, dict.fromkeys(scans.handles, 1))
    partitions = all_files.store(decoder.decode, scans, pattern_scans)
    try:
        infos = list(all_files.map(_describe_partition, partitions))
    except ProbabilitySumError:
        if pattern_scans and not decoder.decoder.config.labels:
            raise NotPartitionableError("a model with probabilities of classes that labels does not list") from None
        raise
    partitioning = Partitioning.from_sizes(executor, {index: info.row_count for index, info in enumerate(infos)})
    table = PartitionedTable(summary.table, partitioning, partitions, is_gathered=False)
    return _DecodedFiles(table, [info for info in infos if info.row_count], summary.dropped_count)


def _describe_partition(partition: DecodedPartition) -> _PartitionInfo:
    predictions = {name: prediction.take(slice(1)) for name, prediction in partition.predictions.items()}
    has_multiplicities = partition.table.multiplicities is not None
    return _PartitionInfo(partition.table.row_count, has_multiplicities, predictions, partition.diagnostics)


def _merge_diagnostics(infos: Iterable[_PartitionInfo]) -> list[Diagnostic]:
    """Merge the diagnostics that differ at most in their `row_count`, which is summed."""
    merged: dict[str, Diagnostic] = {}
    for diagnostic in (diagnostic for info in infos for diagnostic in info.diagnostics):
        first = merged.setdefault(repr((diagnostic.code, diagnostic.parameters | {"row_count": 0})), diagnostic)
        if first is not diagnostic and "row_count" in first.parameters:
            first.parameters["row_count"] += diagnostic.parameters["row_count"]
    return list(merged.values())


def _build_rows(config: TaskConfig, factory: SourceFactory, files: _DecodedFiles) -> DecodedRows:
    table = files.table
    has_multiplicities = any(info.has_multiplicities for info in files.infos)
    dataset: Dataset[Any] = Dataset(
        table.get_array("y_true"),
        table.get_array("sample_weight", float) if config.rows.weight or has_multiplicities else None,
        multiplicities=table.get_array("multiplicities", int) if has_multiplicities else None,
        parallel=factory.options.parallel,
    )
    return DecodedRows(dataset, cast(Table, table), files.dropped_count)


def _build_predictions(
    decoder: TargetDecoder, models: Sequence[ModelConfig], scored: _DecodedFiles
) -> dict[str, Prediction]:
    return {
        model.name: decode_model(decoder, model, scored.table.summary)
        if model.constant
        else scored.infos[0].predictions[model.name].with_entries(scored.table.get_entries(model.name))
        for model in models
    }
