"""A data file to a starter spec."""

from collections.abc import Sequence
from dataclasses import replace

from evalcli.config.loading import apply_overrides, load_config
from evalcli.config.nodes import Override, convert_to_node
from evalcli.config.task import TaskConfig
from evalcli.core.target_type import TargetType
from evalcli.io.options import ReadOptions
from evalcli.io.source_factory import SourceFactory
from evalcli.metrics.registry import get_default_metrics
from evalcli.pipeline.loading import LoadedData, load_data
from evalcli.pipeline.time_detection import detect_time_columns
from evalcli.reporting.starter import DataSummary, render_starter_spec
from evalcli.targets.inference import AmbiguousTargetTypeError


def build_starter_spec(path: str, target_overrides: Sequence[Override], settings: Sequence[Override]) -> str:
    """Read the data file at `path` and return a commented YAML spec for it.

    Parameters
    ----------
    path
        The data file.
    target_overrides
        `target` and `target_space`, if they are known.
    settings
        Other keys. They apply to the read and are copied into the spec.
    """
    data_override = ["data"], convert_to_node(path, "init", "FILE")
    config = load_config(None, [data_override, *target_overrides, *settings])
    with SourceFactory(config.data.dialect, ReadOptions()) as factory:
        data, is_type_ambiguous = _load_with_nominal_fallback(config, factory)
        target_columns = [column.name for column in data.decoder.columns]
        space = data.decoder.space
        is_forecastable = space.target_type == TargetType.CONTINUOUS or space.target_type.is_classification
        dates = detect_time_columns(data.scored_sources, data.reader, target_columns) if is_forecastable else None
    metrics = get_default_metrics(space, config.metrics.epsilon)
    summary = DataSummary(
        name=config.name,
        path=path,
        target_columns=target_columns,
        other_columns=[name for name in data.scored_sources[0].columns if name and name not in target_columns],
        target_type=space.target_type,
        is_type_ambiguous=is_type_ambiguous,
        labels=space.labels,
        losses=[metric.key for metric in metrics if metric.definition.fit_constant],
    )
    if dates:
        summary = summary._replace(time=dates.time, series=dates.series, is_time_unique=dates.is_unique)
    return render_starter_spec(summary, {key: node.to_plain() for key, node in apply_overrides({}, settings).items()})


def _load_with_nominal_fallback(config: TaskConfig, factory: SourceFactory) -> tuple[LoadedData, bool]:
    """Return the data, and whether its target is integers that may be either classes or quantities."""
    try:
        return load_data(config, factory), False
    except AmbiguousTargetTypeError:
        nominal_config = replace(config, target=replace(config.target, target_space=TargetType.NOMINAL))
        return load_data(nominal_config, factory), True
