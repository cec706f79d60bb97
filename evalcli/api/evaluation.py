"""`evaluate`: the `fit-eval` command as a function."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Never, Protocol, TypeAlias

from evalcli._utils.errors import InputError
from evalcli.api.metrics import Metric
from evalcli.api.report import Report


class ArrowStream(Protocol):
    """A pandas, polars or pyarrow table or Series, or any other object with the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SupportsArray(Protocol):
    """Anything that numpy converts to an array."""

    def __array__(self) -> Any: ...


FilePath: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = FilePath | ArrowStream | SupportsArray | Sequence[Any]
Columns: TypeAlias = str | Sequence[str]
Metrics: TypeAlias = str | Metric | Sequence[str | Metric]

_LOCATION = "evaluate()"


def evaluate(
    spec: FilePath | Mapping[str, Any] | None = None,
    /,
    *,
    name: str | None = None,
    train: Rows | None = None,
    test: Rows | None = None,
    data: Rows | None = None,
    target: Columns | None = None,
    target_space: str | None = None,
    loss: Metrics | None = None,
    metrics: Metrics | None = None,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    gates: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    reference: str | None = None,
    confidence: float | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    id: Columns | None = None,
    cluster: str | None = None,
    independent_rows: bool | None = None,
    allow_overlap: bool | None = None,
    by: Columns | None = None,
    min_group_rows: int | None = None,
    slices: Columns | None = None,
    bins: Mapping[str, int | Sequence[float]] | None = None,
    decompose: bool | None = None,
    test_size: float | None = None,
    folds: int | str | None = None,
    shuffle: bool | None = None,
    seed: int | None = None,
    epsilon: float | None = None,
    bounds: Sequence[float] | None = None,
    custom_losses: Mapping[str, str] | None = None,
    quantile_levels: Sequence[float] | None = None,
    labels: Iterable[Any] | None = None,
    positive: str | int | None = None,
    smoothing: float | None = None,
    cost_matrix: FilePath | Mapping[Any, Any] | SupportsArray | Sequence[Sequence[float | str]] | None = None,
    cost_rows: Literal["true", "predicted"] | None = None,
    cost_default: float | None = None,
    time: str | None = None,
    time_format: str | None = None,
    series: Columns | None = None,
    season: int | None = None,
    horizon: int | Literal["all"] | None = None,
    cutoff: str | None = None,
    query: str | None = None,
    relevance: str | None = None,
    min_relevance: float | None = None,
    exclude_seen: bool | None = None,
    layout: Literal["trec"] | None = None,
    missing: Literal["drop", "error"] | None = None,
    na_values: Sequence[str | float] | None = None,
    relabel: Mapping[Any, Any] | None = None,
    ignore_case: bool | None = None,
    separator: str | None = None,
    summary_rows: Literal["error", "drop", "keep"] | None = None,
    csv: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    **unknown_keys: Never,
) -> Report:
    """Fit the optimal baselines of a task, and score them and its models.

    Each keyword is the spec key of the same name, and overrides it in `spec`. None leaves a key as it is.

    Parameters
    ----------
    spec
        The path of a YAML file, or a dict with the same keys.
    name
        The title of the report.
    train, test
        The rows to fit on and to score: paths or globs, a DataFrame, or an array or Series of the target itself.
    data
        The same, as one table to split by `test_size` or `folds`.
    target
        The column to predict, or one 0/1 column per label. Optional if there is only one column.
    target_space
        "continuous", "binary", "nominal", "ordinal", "set" or "ranking". Default: inferred.
    loss
        The metrics that each get an optimal constant: names, or results of `make_metric`.
    metrics
        The metrics to report for every baseline and model.
    models
        By name, a dict such as `{"prediction": column_or_array}`, `{"probabilities": matrix}` or
        `{"estimator": fitted}`. Arrays are in the order of the test rows.
    gates
        Conditions for `Report.passed`, such as `{"model": "new", "metric": "mae", "beats": "baseline"}`.
    reference
        The production model, which the other models are compared with.
    confidence
        The level of the confidence intervals. Default: 0.95.
    weight
        The column of sample weights.
    exposure
        The column of the exposure over which the target and the predictions are totals.
    id
        The columns that join a model's `file` to the test rows.
    cluster
        The column of sampling clusters, whose rows are not independent.
    independent_rows
        Whether to skip the correction of confidence intervals for autocorrelation.
    allow_overlap
        Whether to continue when test ids also occur in train.
    by
        The columns whose groups each get a constant too.
    min_group_rows
        Groups with fewer train rows get the overall constant. Default: 1.
    slices
        The columns for whose values every test score is also reported.
    bins
        For a numeric column of `by` or `slices`, a number of quantile bins, or the cut points.
    decompose
        Whether to report irreducible error, and each model's miscalibration and discrimination.
    test_size
        The fraction or number of the rows of `data` to hold out. Default: 0.25.
    folds
        The number of cross-validation folds of `data`, or the column that names them.
    shuffle, seed
        Whether `data` is shuffled before it is split (default: True), and the random seed (default: 0).
    epsilon
        The tolerance of the loss "mae_eps".
    bounds
        The lower and upper limit of a continuous target.
    custom_losses
        By name, the formula of a per-row loss in `y_true`, `y_pred` and numeric columns.
    quantile_levels
        The levels of the metric "wis".
    labels
        All labels, in order. Default: those in the data, sorted.
    positive
        The positive label of a binary target.
    smoothing
        The pseudo-count added to each label's frequency. Default: 0.
    cost_matrix
        For the loss "cost": true label to predicted label to cost, a matrix in the order of `labels`, or a path.
    cost_rows
        Whether the rows of `cost_matrix` are the "true" (default) or the "predicted" labels.
    cost_default
        The cost of the errors that `cost_matrix` omits.
    time, time_format
        The timestamp column of a forecasting task, and its `strptime` format if it is not ISO 8601.
    series
        The columns that identify a time series.
    season
        The seasonal period, in steps.
    horizon, cutoff
        How many steps ahead the forecasts were made, or "all"; or the column of each row's last known time.
    query
        The user or query column of long-format data, in which `target` is the item column.
    relevance, min_relevance
        The column of relevance grades, and the lowest grade that is relevant.
    exclude_seen
        Whether the popularity baseline skips each query's train items.
    layout
        "trec" for qrels and run files.
    missing
        Whether rows without a target are dropped (default) or are an error.
    na_values
        The target values that mean missing.
    relabel
        Replacements of target values and predicted labels.
    ignore_case
        Whether labels that differ only in case are the same.
    separator
        The character between the items of a set in one cell.
    summary_rows
        What to do with rows that are totals of other rows. Default: "error", or "keep" if all data are arrays.
    csv, sheet
        The dialect of CSV files, such as `{"delimiter": ";"}`, and the sheet of a workbook.

    Raises
    ------
    InputError
        If the spec or the data is invalid. A failed gate raises nothing: see `Report.passed`.

    Examples
    --------
    >>> report = evaluate(train=[0.0, 1.0, 10.0], loss="mae_eps", epsilon=1)
    >>> report.to_dict()["baselines"]["mae_eps"]["range"]
    [1.0, 2.0]
    """
    keywords = {key: value for key, value in locals().items() if key not in ("spec", "unknown_keys")} | unknown_keys
    source = os.fspath(spec) if isinstance(spec, os.PathLike) else spec
    if not isinstance(source, str | Mapping | None):
        message = f"spec must be a path or a dict, not a {type(source).__name__}"
        raise InputError(_LOCATION, message, "Give the rows as train=, test= or data=.")
    return _run_spec(source, {key: value for key, value in keywords.items() if value is not None})


def _run_spec(source: str | Mapping[str, Any] | None, keywords: dict[str, Any]) -> Report:
    from evalcli.api.inputs import convert_spec
    from evalcli.api.model_inputs import infer_target_space
    from evalcli.targets.inference import AmbiguousTargetTypeError

    models = keywords.get("models") or (source.get("models") if isinstance(source, Mapping) else None)
    source, keywords = convert_spec(source, keywords, _LOCATION)
    try:
        return _run_converted_spec(source, keywords)
    except AmbiguousTargetTypeError:
        target_space = infer_target_space(models or {})
        if target_space is None:
            raise
    return _run_converted_spec(source, keywords | {"target_space": target_space})


def _run_converted_spec(source: str | Mapping[str, Any] | None, keywords: dict[str, Any]) -> Report:
    from evalcli.config.loading import load_config
    from evalcli.config.nodes import convert_to_node
    from evalcli.config.paths import iter_input_paths
    from evalcli.execution.single_task import open_sources
    from evalcli.pipeline.run import score_task
    from evalcli.pipeline.task import prepare_task

    config = load_config(source, [([key], convert_to_node(value, _LOCATION, key)) for key, value in keywords.items()])
    with open_sources(config, scheduler=None, report_progress=None) as factory:
        task = prepare_task(config, factory)
        result = score_task(task)
    return Report(result, task, [*iter_input_paths(config), *([source] if isinstance(source, str) else [])])
