"""The selection of the losses and metrics of a task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.text import format_number
from evalcli.config.comparison import GateConfig
from evalcli.config.models import ModelConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.evaluation.plan import EvaluationPlan, MetricsByKey, index_metrics
from evalcli.metrics.conversion import (
    find_missing_levels,
    supports_baseline,
    supports_prediction,
    supports_prediction_type,
)
from evalcli.metrics.definition import Metric
from evalcli.metrics.distributions import WIS
from evalcli.metrics.registry import (
    find_definitions,
    get_metric,
    get_reported_metric,
    list_definitions,
)
from evalcli.pipeline.metric_names import MetricResolver

ResolvedGates = list[tuple[GateConfig, Metric]]

_LEVELS_HINT = "Give the model those levels, or change the metric's level or quantile_levels."


def build_plan(
    resolver: MetricResolver,
    models: Sequence[ModelConfig],
    predictions: Mapping[str, Prediction],
    gate_configs: Sequence[GateConfig],
) -> EvaluationPlan:
    """Select the losses and metrics of a task. `predictions` has the prediction of each of `models`."""
    resolver.add_model_defaults(models, predictions)
    named_losses = [resolver.get_loss(name) for name in resolver.config.loss]
    losses = index_metrics(named_losses or [metric for metric in resolver.defaults if metric.has_baseline])
    named_metrics = [
        get_reported_metric(metric) for metric in map(resolver.find_metric, resolver.config.metrics) if metric
    ]
    applicable_defaults = [metric for metric in resolver.defaults if _can_score_any_baseline(metric, losses)]
    metrics = index_metrics(named_metrics or [*map(get_reported_metric, losses.values()), *applicable_defaults])
    gates = [(config, resolver.get_gate_metric(config)) for config in gate_configs]
    requested = [*metrics.values(), *map(get_reported_metric, named_losses)]
    fallbacks = [] if named_metrics else resolver.defaults
    model_metrics = {
        model.name: _select_model_metrics(model, predictions[model.name], requested, fallbacks, gates)
        for model in models
    }
    resolver.missing_levels = {
        (name, metric.key): levels
        for name, prediction in predictions.items()
        for metric in [*named_losses, *named_metrics]
        if (levels := find_missing_levels(metric, prediction))
    }
    _add_implied_losses(losses, named_metrics, model_metrics, gates)
    return EvaluationPlan(losses, metrics, model_metrics, [(config.gate, metric) for config, metric in gates])


def iter_plan_diagnostics(resolver: MetricResolver, plan: EvaluationPlan) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each metric name or key that has no effect."""
    for name in resolver.config.metrics:
        if resolver.find_metric(name) is None:
            yield Diagnostic("metric_not_applicable", metric=name.text, target_type=resolver.space.target_type)
    for (model, metric), levels in resolver.missing_levels.items():
        yield Diagnostic("quantile_levels_missing", model=model, metric=metric, levels=levels)
    if resolver.config.quantile_levels and WIS.name not in plan.collect_metrics():
        yield Diagnostic("quantile_levels_unused")
    if resolver.config.epsilon is not None and "mae_eps" not in plan.losses | plan.metrics:
        yield Diagnostic("epsilon_unused")


def _can_score_any_baseline(metric: Metric, losses: MetricsByKey) -> bool:
    return any(supports_baseline(metric, loss) for loss in losses.values())


def _get_alternative_loss(metric: Metric) -> Metric:
    """Return the loss to fit for a metric that has no baseline, with the same parameter if both have one."""
    name = metric.definition.alternative_loss
    if any(definition.parameter is metric.definition.parameter is not None for definition in find_definitions(name)):
        name += metric.key.removeprefix(metric.definition.name)
    return get_metric(name, metric.space)


def _select_model_metrics(
    model: ModelConfig,
    prediction: Prediction,
    requested: Sequence[Metric],
    fallbacks: Sequence[Metric],
    gates: ResolvedGates,
) -> MetricsByKey:
    """Return the `requested` and gated metrics that can score the model or, if there are none, such `fallbacks`."""
    prediction_type = prediction.prediction_type

    def filter_supported(metrics: Iterable[Metric]) -> list[Metric]:
        return [metric for metric in metrics if supports_prediction(metric, prediction)]

    gated = [(config, metric) for config, metric in gates if model.name in (config.gate.model, config.gate.reference)]
    for config, metric in gated:
        if not supports_prediction_type(metric, prediction_type):
            message = f"model {quote_value(model.name)} ({prediction_type}) has no {metric.key} to gate"
            hint = f"It needs a prediction of the type: {metric.definition.prediction_types[0]}."
            raise InputError(config.location, message, hint)
        _check_levels(model, prediction, metric, config.location)
    metrics = filter_supported([*requested, *(metric for _, metric in gated)]) or filter_supported(fallbacks)
    if not metrics:
        space = requested[0].space
        for metric in requested:
            _check_levels(model, prediction, metric, model.location)
        candidates = (Metric(item, space, item.name) for item in list_definitions(space.target_type))
        usages = [metric.definition.usage for metric in candidates if supports_prediction_type(metric, prediction_type)]
        hint = f"Add one of these: {format_list(dict.fromkeys(usages), max_items=40)}."
        raise model.make_error(f"({prediction_type}) has no value under any of the metrics", hint)
    return index_metrics(metrics)


def _check_levels(model: ModelConfig, prediction: Prediction, metric: Metric, location: str) -> None:
    if missing_levels := find_missing_levels(metric, prediction):
        levels = format_list(map(format_number, missing_levels))
        message = f"model {quote_value(model.name)} lacks the quantile levels that {metric.key} needs: {levels}"
        raise InputError(location, message, _LEVELS_HINT)


def _add_implied_losses(
    losses: MetricsByKey, named_metrics: Sequence[Metric], model_metrics: dict[str, MetricsByKey], gates: ResolvedGates
) -> None:
    """Add to `losses` the baselines that models and gates need, and one for each metric that nothing else has."""
    all_model_metrics = index_metrics(metric for metrics in model_metrics.values() for metric in metrics.values())
    losses |= {key: metric for key, metric in all_model_metrics.items() if metric.has_baseline}
    losses |= index_metrics(metric for config, metric in gates if config.gate.model is None)
    for metric in named_metrics:
        if not _can_score_any_baseline(metric, losses) and metric.key not in all_model_metrics:
            loss = metric if metric.has_baseline else _get_alternative_loss(metric)
            losses[loss.key] = loss
