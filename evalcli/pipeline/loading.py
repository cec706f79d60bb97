"""A task's files to decoded rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli.config.rows import RowConfig
from evalcli.config.target import TargetConfig
from evalcli.config.task import TaskConfig
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.target_type import TargetType
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import Source
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.pipeline.bins import get_group_column
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.exposure import convert_to_rates
from evalcli.pipeline.row_ids import list_id_columns
from evalcli.pipeline.target_reading import SourcesByKey, read_target_tables
from evalcli.pipeline.time_index import list_time_columns
from evalcli.targets.costs import check_row_costs
from evalcli.targets.decoder import DecodedTarget, TargetDecoder


class LoadedData(NamedTuple):
    """`rows` and `sources` are by the spec key that names the files. The last key has the scored rows."""

    decoder: TargetDecoder
    rows: dict[str, DecodedRows]
    sources: SourcesByKey
    reader: TableReader
    diagnostics: list[Diagnostic]

    @property
    def scored_sources(self) -> list[Source]:
        """The files of the scored rows."""
        return list(self.sources.values())[-1]


def load_data(
    config: TaskConfig,
    factory: SourceFactory,
    keep_rows: bool = False,
    reader: TableReader | None = None,
    check_inputs: Callable[[TargetDecoder, Sequence[Sequence[Source]]], None] | None = None,
) -> LoadedData:
    """Read and decode the data files. With `keep_rows`, identical scored rows are never merged.

    `check_inputs` is called with the decoder and the files of each spec key before `reader` reads them.
    """
    if not config.data.file_sets:
        hint = "Name train and test files (--train, --test), or one as data."
        raise config.data.make_error("", "there is no data to read", hint)
    reader = reader or TableReader(config.data.csv.decimal, factory.options)

    def build_requests(decoder: TargetDecoder, sources: SourcesByKey) -> list[ReadRequest]:
        if check_inputs:
            check_inputs(decoder, list(sources.values()))
        return _build_requests(config, keep_rows, decoder, sources)

    decoder, sources, tables = read_target_tables(
        config.data,
        _apply_implied_type(config),
        config.metrics,
        factory,
        reader,
        build_requests,
    )
    diagnostics: list[Diagnostic] = []
    weighted_tables = [
        drop_zero_weights(config.rows.weight, key, table, diagnostics)
        for key, table in zip(sources, tables, strict=True)
    ]
    # With time, rows of weight 0 are history, and `split_rows_in_time` removes them. They may have no exposure.
    if not config.time.time or config.rows.exposure:
        tables = weighted_tables
    targets = decoder.decode(tables, get_weights(config.rows.weight, tables[0]))
    rows = {}
    for key, table, target in zip(sources, tables, targets, strict=True):
        weights = get_weights(config.rows.weight, table)
        dataset = Dataset(
            target.y_true, weights, multiplicities=table.multiplicities, parallel=factory.options.parallel
        )
        rows[key] = _drop_missing_targets(config.rows, decoder, DecodedRows(dataset, table), target)
        check_weights(config.rows.weight, rows[key])
        rows[key] = _add_row_arrays(_list_formula_columns(config), rows[key])
        check_row_costs(decoder.space, rows[key].dataset.row_arrays, rows[key].table)
        if config.rows.exposure:
            rows[key] = convert_to_rates(config.rows.exposure, key, rows[key], diagnostics)
    return LoadedData(decoder, rows, sources, reader, diagnostics)


def _build_requests(
    config: TaskConfig, keep_rows: bool, decoder: TargetDecoder, sources: SourcesByKey
) -> list[ReadRequest]:
    common_columns = [*decoder.columns, *(get_group_column(config.groups, name) for name in config.groups.by)]
    if config.rows.weight:
        common_columns.append(Column(config.rows.weight, "weight"))
    if config.rows.exposure:
        common_columns.append(Column(config.rows.exposure, "number"))
    common_columns += [Column(name, "number") for name in _list_formula_columns(config)]
    *train_sources, scored_sources = sources.values()
    is_collapsible = decoder.is_collapsible and not config.time.time
    requests = []
    for part in train_sources:
        columns = common_columns + _list_train_columns(config, part) + list_time_columns(config.time, is_scored=False)
        requests.append(ReadRequest(part, columns, is_collapsible and _has_only_labels(columns)))
    columns = common_columns + _list_scored_columns(config, keep_rows, scored_sources)
    columns += _list_model_columns(config, decoder) + list_time_columns(config.time, is_scored=True)
    needs_each_row = keep_rows or config.models or config.data.data or config.rows.cluster
    can_collapse = is_collapsible and _has_only_labels(columns) and not needs_each_row
    return [*requests, ReadRequest(scored_sources, columns, can_collapse)]


def _has_only_labels(columns: Sequence[Column]) -> bool:
    """Identical rows can be merged only if every column is a label or a weight."""
    return all(column.kind in ("label", "weight") for column in columns)


def _list_formula_columns(config: TaskConfig) -> list[str]:
    return list(dict.fromkeys([*config.metrics.numeric_columns, *config.target.numeric_columns]))


def _list_train_columns(config: TaskConfig, sources: Sequence[Source]) -> list[Column]:
    """Return the optional columns of separate train files: those for quantile bins, and ids to detect overlap."""
    columns = []
    for name in config.slice_columns:
        binning = config.groups.find_binning(name)
        if binning and not binning.edges and all(source.has_column(name) for source in sources):
            columns.append(Column(name, "number"))
    if config.models and not config.rows.allow_overlap:
        columns += list_id_columns(config.rows.id, sources)
    return columns


def _list_scored_columns(config: TaskConfig, keep_rows: bool, sources: Sequence[Source]) -> list[Column]:
    columns = [get_group_column(config.groups, name) for name in config.slice_columns]
    columns += [Column(name, "label") for name in (config.rows.cluster, config.split.folds) if isinstance(name, str)]
    if keep_rows or any(model.file for model in config.models):
        return columns + list_id_columns(config.rows.id)
    return columns + list_id_columns(config.rows.id, sources) if config.models else columns


def _list_model_columns(config: TaskConfig, decoder: TargetDecoder) -> list[Column]:
    """Return the prediction columns in the scored files whose names are known before the labels are."""
    columns = []
    for model in config.models:
        decoder.check_model(model)
        if model.kind != "constant" and not (config.data.test or config.split.folds):
            hint = "Name its rows as test or, if it was cross-validated, as data with folds."
            raise model.make_error("needs test rows", hint)
        if not (model.file or model.pattern):
            columns += decoder.get_model_columns(model)
    return columns


def _apply_implied_type(config: TaskConfig) -> TargetConfig:
    """Return the target config, with the continuous type that `exposure` or a predictive distribution implies."""
    has_distribution = any(model.kind in ("mean", "quantiles", "samples") for model in config.models)
    if not config.rows.exposure and not (has_distribution and config.target.target_space is None):
        return config.target
    if config.target.target_space not in (None, TargetType.CONTINUOUS):
        message = f"exposure requires a continuous target, not a {config.target.target_space} one"
        raise config.rows.make_error("exposure", message, "To weight the rows, use weight.")
    return replace(config.target, target_space=TargetType.CONTINUOUS)


def _add_row_arrays(names: Sequence[str], rows: DecodedRows) -> DecodedRows:
    """Add the numeric columns `names`, which must have no missing value, to the dataset of `rows`."""
    arrays = {name: rows.table.get_numbers(Column(name, "number")) for name in names}
    for name, values in arrays.items():
        if rows.dataset.sample_weight is not None and np.isnan(values).any():
            arrays[name] = values = np.where(rows.dataset.sample_weight == 0, 0.0, values)
        if np.isnan(values).any():
            message = f"column {quote_value(name)} has no value, but a formula uses it"
            raise rows.table.make_error(rows.table.find_first_row(np.isnan(values)), message, "Fill it in.")
    return rows._replace(dataset=replace(rows.dataset, row_arrays=arrays)) if arrays else rows


def drop_zero_weights(weight: str | None, key: str, table: Table, diagnostics: list[Diagnostic]) -> Table:
    """Return the rows of `table`, the files of the spec `key`, whose `weight` is not 0."""
    if not table.row_count:
        raise InputError(table.name, "there are no rows below the header")
    if not weight:
        return table
    is_zero = table.get_numbers(Column(weight, "weight")) == 0
    if not is_zero.any():
        return table
    if is_zero.all():
        raise InputError(table.name, f"every weight in {quote_value(weight)} is 0")
    diagnostics.append(Diagnostic("zero_weight_rows", key=key, row_count=table.count_rows(is_zero)))
    return table.take(np.flatnonzero(~is_zero))


def get_weights(weight: str | None, table: Table) -> FloatArray | None:
    """Return the `weight` column, or else the multiplicities of merged rows."""
    if weight:
        return table.get_numbers(Column(weight, "weight"))
    return None if table.multiplicities is None else table.multiplicities.astype(np.float64)


def _drop_missing_targets(
    config: RowConfig, decoder: TargetDecoder, rows: DecodedRows, target: DecodedTarget
) -> DecodedRows:
    if not target.is_missing.any():
        return rows
    table = rows.table
    is_weighted = rows.dataset.get_row_weights() != 0
    is_dropped = target.is_missing & is_weighted
    if config.missing == "error" and is_dropped.any():
        row = table.find_first_row(is_dropped)
        raise table.make_error(row, "the target is missing", "Fill it in, or set missing: drop.")
    if target.is_missing[is_weighted].all():
        names = format_list(quote_value(column.name) for column in decoder.columns)
        raise InputError(table.name, f"no row has a value in {names}")
    return rows.take(np.flatnonzero(~target.is_missing))._replace(dropped_count=table.count_rows(is_dropped))


def check_weights(weight: str | None, rows: DecodedRows) -> None:
    """Raise InputError at the first row whose `weight` is missing."""
    if weight and (is_missing := np.isnan(rows.dataset.get_row_weights())).any():
        row = rows.table.find_first_row(is_missing)
        raise rows.table.make_error(row, f"column {quote_value(weight)} has no weight", "Give one; 0 excludes the row.")
