"""The split, the error scales and the naive baselines of a task with `time`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import IntArray, renumber_codes
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_count
from evalcli.baselines.base import Baseline, FittedBaseline
from evalcli.baselines.naive import NaiveBaseline, add_unscored_history, is_point_metric
from evalcli.config.split import SplitConfig
from evalcli.config.time_series import TimeConfig
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.series_history import ORIGIN, SERIES, TIME_STEP, get_row_indices
from evalcli.core.target_type import TargetType
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.metrics.definition import Metric
from evalcli.metrics.forecasting import MASE, add_error_scales, compute_error_scales
from evalcli.metrics.registry import get_metric
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.splits import DataSplit
from evalcli.pipeline.time_index import add_time_arrays, has_fixed_origin, iter_calendar_diagnostics
from evalcli.splitting.temporal import TemporalSplitter

_MIN_AUTOCORRELATION = 0.8
_MIN_AUTOCORRELATION_ROWS = 30
_MAX_AUTOCORRELATION_ROWS = 100_000


def split_rows_in_time(
    config: TimeConfig, split_config: SplitConfig, decoded_rows: Mapping[str, DecodedRows], ignore_case: bool | None
) -> DataSplit:
    """Like `split_rows`, but `data` is split at timestamps, and the rows get their steps, series and origins."""
    rows_by_key = add_time_arrays(config, decoded_rows, ignore_case)
    unscored_parts = []
    for key, rows in rows_by_key.items():
        weights = rows.dataset.sample_weight
        if weights is not None and not weights.all():
            if key != "test" or not has_fixed_origin(config):
                unscored_parts.append(rows.dataset[np.flatnonzero(weights == 0)])
            rows_by_key[key] = rows.take(np.flatnonzero(weights))._replace(dropped_count=rows.dropped_count)
    if "data" in rows_by_key:
        split = _split_at_timestamps(split_config, rows_by_key["data"])
    else:
        parts = list(rows_by_key.values())
        split = DataSplit(parts[0], parts[-1], tuple(rows_by_key))
    if unscored_parts and isinstance(unscored_parts[0].y_true, np.ndarray):
        split = _add_unscored_rows(config, split, unscored_parts, "data" in rows_by_key)
    if not has_fixed_origin(config):
        return split
    test = split.test.dataset
    origins = np.zeros(len(test), np.int32) if test.fold_indices is None else test.fold_indices
    return split._replace(
        test=split.test._replace(dataset=replace(test, row_arrays={**test.row_arrays, ORIGIN: origins}))
    )


def _add_unscored_rows(
    config: TimeConfig, split: DataSplit, parts: list[Dataset[Any]], has_single_file: bool
) -> DataSplit:
    """Return `split` with `parts`, the rows of weight 0, as history for the naive baselines."""
    arrays = {key: np.concatenate([get_row_indices(part, key) for part in parts]) for key in (SERIES, TIME_STEP)}
    unscored = Dataset(np.concatenate([part.y_true for part in parts]), row_arrays=arrays)
    rows = split.test if split.cross_validation is None else split.train  # each fold is a subset of train
    dataset, steps = rows.dataset, get_row_indices(rows.dataset, TIME_STEP)
    if not has_fixed_origin(config):
        origins = get_row_indices(dataset, ORIGIN)
    elif split.cross_validation is not None:
        origins = np.zeros_like(steps)
        for _, test_rows in split.cross_validation.split():
            origins[test_rows] = steps[test_rows].min()
    else:  # a separate train file may end at another step in each series
        origins = np.full_like(steps, steps.min()) if has_single_file else steps
    for period in {1, config.season or 1}:
        dataset = add_unscored_history(dataset, unscored, origins - 1, period)
    rows = rows._replace(dataset=dataset)
    return split._replace(test=rows) if split.cross_validation is None else split._replace(train=rows)


def _split_at_timestamps(config: SplitConfig, rows: DecodedRows) -> DataSplit:
    if isinstance(config.folds, str):
        raise config.make_error("folds", "with time, folds is a number of expanding windows", "Write folds: 5.")
    if config.is_set("shuffle") and config.shuffle:
        raise config.make_error("shuffle", "with time, rows are split at a timestamp", "Remove shuffle.")
    all_steps = get_row_indices(rows.dataset, TIME_STEP)
    steps, distinct_steps = renumber_codes(all_steps, int(all_steps.max()) + 1)
    timestamps = format_count(len(distinct_steps), "timestamp")
    if config.folds is None:
        size = int(config.test_size) if config.test_size >= 1 else math.ceil(config.test_size * len(distinct_steps))
        if size >= len(distinct_steps):
            hint = "Lower it. With time, it counts timestamps, not rows."
            raise config.make_error("test_size", f"of {timestamps}, test_size leaves none for train", hint)
        [(train_rows, test_rows)] = TemporalSplitter.from_window_size(steps, size, 1).split()
        return DataSplit(rows.take(train_rows)._replace(dropped_count=rows.dropped_count), rows.take(test_rows))
    if config.folds >= len(distinct_steps):
        message = f"{timestamps} cannot fill a train window and {config.folds:,} folds"
        raise config.make_error("folds", message, "Use fewer folds.")
    splitter = TemporalSplitter.from_window_size(steps, len(distinct_steps) // (config.folds + 1), config.folds)
    fold_indices = splitter.get_fold_indices()
    test = rows.take(np.flatnonzero(fold_indices >= 0))
    dataset = replace(test.dataset, fold_indices=fold_indices[fold_indices >= 0], fold_count=config.folds)
    return DataSplit(rows, test._replace(dataset=dataset), cross_validation=splitter)


def scale_errors(
    config: TimeConfig, split: DataSplit, plan: EvaluationPlan, diagnostics: list[Diagnostic]
) -> DataSplit:
    """Return `split` with the error scales of `mase`, if `plan` has it. Each fold uses its own train rows."""
    if not any(map(_is_mase, [*plan.collect_metrics().values(), *(metric for _, metric in plan.gates)])):
        return split
    if config.time is None:
        hint = "Name the column of timestamps with time, and those that identify a series with series."
        raise InputError(config.locations.get("loss", config.locations[""]), "mase needs time", hint)
    train, test, season = split.train.dataset, split.test.dataset, config.season or 1
    if split.cross_validation is None:
        scales = compute_error_scales(train, season, test)
    else:
        scales = np.empty(len(test))
        for fold, (train_rows, test_rows) in enumerate(split.cross_validation.split()):
            scales[test.fold_indices == fold] = compute_error_scales(train[train_rows], season, train[test_rows])
    if not scales.all():
        excluded_series: IntArray = get_row_indices(test, SERIES)[scales == 0]
        counts = {"series_count": len(np.unique(excluded_series)), "row_count": len(excluded_series)}
        diagnostics.append(Diagnostic("zero_error_scale", season=season, **counts))
    return split._replace(
        train=split.train._replace(dataset=add_error_scales(train, compute_error_scales(train, season, train))),
        test=split.test._replace(dataset=add_error_scales(test, scales)),
    )


class _RescaledBaseline(NamedTuple):
    """Fits `baseline` with the error scales of the rows that it is given, so that a fold uses no later row."""

    baseline: Baseline
    season: int

    def fit(self, train: Dataset[Any]) -> FittedBaseline:
        def rescale_rows() -> Dataset[Any]:
            return add_error_scales(train, compute_error_scales(train, self.season, train))

        return self.baseline.fit(train.get_cached(("rescaled", self.season), rescale_rows))


def add_naive_baselines(
    config: TimeConfig, plan: EvaluationPlan, baselines: Mapping[PredictorKey, Baseline]
) -> dict[PredictorKey, Baseline]:
    """Return `baselines` with a naive and, given a season, a seasonal naive baseline for each metric of `plan`."""
    baselines = dict(baselines)
    if config.time is None:
        return baselines
    periods = {PredictorKind.NAIVE: 1}
    if config.season and config.season > 1:
        periods[PredictorKind.SEASONAL_NAIVE] = config.season
    for kind, period in periods.items():
        for key, loss in _iter_naive_losses(plan.collect_metrics().values()):
            baselines[PredictorKey(kind, key)] = NaiveBaseline(loss, period, has_fixed_origin(config))
    for predictor, baseline in baselines.items():
        if config.is_set("folds") and predictor.name in plan.losses and _is_mase(plan.losses[predictor.name]):
            baselines[predictor] = _RescaledBaseline(baseline, config.season or 1)
    return baselines


def _is_mase(metric: Metric) -> bool:
    return metric.definition.required_key == MASE.required_key


def _iter_naive_losses(metrics: Iterable[Metric]) -> Iterator[tuple[str, Metric]]:
    """Yield the key of each of `metrics` that has a naive baseline, with the loss that fits it."""
    for metric in metrics:
        if metric.space.target_type in (TargetType.SET, TargetType.RANKING):
            continue
        if metric.has_baseline:
            yield metric.key, metric
        elif is_point_metric(metric) and metric.definition.alternative_loss:
            yield metric.key, get_metric(metric.definition.alternative_loss, metric.space)


def iter_time_diagnostics(config: TimeConfig, split: DataSplit, target_type: TargetType) -> Iterator[Diagnostic]:
    """Yield the calendar diagnostics or, without `time`, one for an unsorted, strongly autocorrelated target."""
    if config.time:
        yield from iter_calendar_diagnostics(config, split.train.table, split.test.table)
        return
    if target_type != TargetType.CONTINUOUS or len(split.train.dataset) < _MIN_AUTOCORRELATION_ROWS:
        return
    values = np.asarray(split.train.dataset.y_true[:_MAX_AUTOCORRELATION_ROWS])
    if (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all():
        return
    deviations = values / np.abs(values).max()  # keeps the squares finite
    deviations -= deviations.mean()
    autocorrelation = float(np.sum(deviations[1:] * deviations[:-1]) / np.sum(deviations**2))
    if autocorrelation > _MIN_AUTOCORRELATION:
        yield Diagnostic("autocorrelated_target", autocorrelation=autocorrelation)
