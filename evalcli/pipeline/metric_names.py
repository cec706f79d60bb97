"""Resolution of the metric names of a spec: to the registry, to `custom_losses`, or to ready definitions."""

import re
from collections.abc import Mapping, Sequence

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import normalize_keyword
from evalcli.config.comparison import GateConfig
from evalcli.config.metrics import MetricConfig, MetricName
from evalcli.config.models import ModelConfig
from evalcli.core.distributions import QuantilePrediction
from evalcli.core.predictions import Prediction, PredictionType
from evalcli.core.target_space import TargetSpace
from evalcli.evaluation.gate_rules import BASELINE, GateRule
from evalcli.metrics.custom import make_formula_definition
from evalcli.metrics.definition import Metric, MetricDefinition
from evalcli.metrics.distributions import CRPS, WIS
from evalcli.metrics.registry import (
    bind_definition,
    find_definitions,
    find_metric,
    get_default_metrics,
    get_metric,
    get_reported_metric,
    list_definitions,
    make_target_type_error,
    suggest_metric,
)


class MetricResolver:
    """Resolves the names of `config` for the target space `space`."""

    def __init__(self, config: MetricConfig, space: TargetSpace) -> None:
        self.config = config
        self.space = space
        self.quantile_levels = config.quantile_levels
        self.missing_levels: dict[tuple[str, str], list[float]] = {}  # by model and named metric; set by build_plan
        self._custom_definitions = _index_custom_definitions(config)
        self.defaults = get_default_metrics(space, config.epsilon)
        self.defaults += [
            bind_definition(definition, definition.name, space)
            for definition in (self._custom_definitions[normalize_keyword(loss.name)] for loss in config.custom_losses)
            if space.target_type in definition.target_types
        ]

    def add_model_defaults(self, models: Sequence[ModelConfig], predictions: Mapping[str, Prediction]) -> None:
        """Take the default `quantile_levels` from the models, and add the default metric of their distributions."""
        level_sets = [set(item.levels) for item in predictions.values() if isinstance(item, QuantilePrediction)]
        if level_sets and not self.quantile_levels:
            self.quantile_levels = tuple(sorted(set.intersection(*level_sets)))
            if not self.quantile_levels:
                raise models[-1].make_error(
                    "and the other models have no quantile level in common",
                    "Set quantile_levels, or give them the same levels.",
                )
        prediction_types = {prediction.prediction_type for prediction in predictions.values()}
        if level_sets:
            self.defaults.append(self._apply_levels(get_metric(WIS.name, self.space)))
        if prediction_types & {PredictionType.ENSEMBLE, PredictionType.EMPIRICAL}:
            self.defaults.append(get_metric(CRPS.name, self.space))

    def find_metric(self, name: MetricName) -> Metric | None:
        """Return the metric, or None if it does not apply to the target type."""
        definition = name.definition or self._custom_definitions.get(normalize_keyword(name.text))
        with name.locate_errors():
            if definition is None:
                self._check_custom_spelling(name.text)
                metric = find_metric(name.text, self.space, self.config.epsilon)
                return metric and self._apply_levels(metric)
            if self.space.target_type not in definition.target_types:
                return None
            return bind_definition(definition, name.text, self.space, self.config.epsilon)

    def get_metric(self, name: MetricName) -> Metric:
        """Return a metric that must apply to the target type."""
        metric = self.find_metric(name)
        if metric is None:
            with name.locate_errors():
                raise make_target_type_error(name.text, self.space.target_type)
        return metric

    def get_loss(self, name: MetricName) -> Metric:
        """Return a metric that must have an optimal constant."""
        metric = self.get_metric(name)
        if not metric.has_baseline:
            message = f"{metric.key} is a metric only and has no baseline: {metric.definition.optimum_description}"
            hint = f"List it under metrics, and fit {metric.definition.alternative_loss}."
            raise InputError(name.location, message, hint)
        return metric

    def get_gate_metric(self, config: GateConfig) -> Metric:
        """Return the metric of a gate. It must be a loss if the gate involves a baseline."""
        gate = config.gate
        _check_complement_gate(config)
        if not gate.rule.is_absolute and not (metric := self.get_metric(config.metric)).definition.has_direction:
            message = (
                f"{metric.key} cannot be gated with {gate.rule}, since neither a higher nor a lower value is better"
            )
            raise InputError(config.location, message, "Limit it with min and max.")
        uses_baseline = gate.model is None or (not gate.rule.is_absolute and gate.reference == BASELINE)
        return get_reported_metric(self.get_loss(config.metric) if uses_baseline else self.get_metric(config.metric))

    def _apply_levels(self, metric: Metric) -> Metric:
        levels = self.quantile_levels
        if metric.definition is not WIS or not levels:
            return metric
        return metric._replace(definition=WIS._replace(get_quantile_levels=lambda _: levels))

    def _check_custom_spelling(self, text: str) -> None:
        if self._custom_definitions and not find_definitions(text):
            definitions = [*self._custom_definitions.values(), *list_definitions(self.space.target_type)]
            raise InputError("", f"names the unknown metric {quote_value(text)}", suggest_metric(text, definitions))


def _index_custom_definitions(config: MetricConfig) -> dict[str, MetricDefinition]:
    """Return the definitions that are not in the registry, by their normalized name."""
    located_definitions = [
        (make_formula_definition(loss.name, loss.formula, loss.location), loss.location)
        for loss in config.custom_losses
    ]
    located_definitions += [
        (name.definition, name.location) for name in config.loss + config.metrics if name.definition
    ]
    definitions: dict[str, MetricDefinition] = {}
    for definition, location in located_definitions:
        registered = find_definitions(definition.name)
        if definition in registered:
            continue
        if registered or definitions.setdefault(normalize_keyword(definition.name), definition) is not definition:
            message = f"{quote_value(definition.name)} is already the name of another metric"
            raise InputError(location, message, "Give the custom loss a name of its own.")
    return definitions


def _check_complement_gate(config: GateConfig) -> None:
    """Reject a limit that differs between a name such as "1-auc" and the score that the name resolves to."""
    gate, name = config.gate, config.metric
    complement = re.fullmatch(r"\s*1\s*[-−–]\s*(.+)", name.text)
    if not complement or name.definition or not find_definitions(name.text):
        return
    score_name = complement[1]
    message = f"{quote_value(name.text)} is reported as {score_name}, so"
    if gate.rule.is_absolute:
        opposite_rule = GateRule.MIN if gate.rule is GateRule.MAX else GateRule.MAX
        hint = f"The equivalent gate is {{metric: {score_name}, {opposite_rule}: {1 - gate.limit:.15g}}}."
        raise InputError(config.location, f"{message} {gate.rule} is ambiguous", hint)
    if gate.is_relative:
        hint = f"Give an absolute margin, which is the same for both, or set metric: {score_name}."
        raise InputError(config.location, f"{message} a relative margin is ambiguous", hint)
