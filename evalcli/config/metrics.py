"""The keys that select losses and metrics."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number, normalize_keyword
from evalcli.config.constants import parse_quantile_level
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key
from evalcli.core.formula import Y_PRED, Formula, parse_formula

if TYPE_CHECKING:
    from evalcli.metrics.definition import MetricDefinition

_MAX_QUANTILE_LEVELS = 1000


class MetricName(NamedTuple):
    """A metric as written under the spec key `key`. It is resolved once the target type is known.

    `definition` is set if a Python program passed a metric of its own instead of a name.
    """

    text: str
    location: str
    key: str
    definition: "MetricDefinition | None" = None

    @staticmethod
    def from_node(node: Node) -> "MetricName":
        """Parse a single name, or a `MetricDefinition`, or an object that has one as `definition`."""
        definition = getattr(node.value, "definition", node.value)
        if hasattr(definition, "fit_constant"):
            return MetricName(getattr(node.value, "key", definition.name), node.location, node.key, definition)
        return MetricName(node.parse_name(), node.location, node.key)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Add the location and the key of this name to an InputError from the metric registry."""
        try:
            yield
        except InputError as error:
            raise InputError(self.location, f"{self.key} {error.message}", error.hint) from None


class CustomLoss(NamedTuple):
    """One entry of `custom_losses`."""

    name: str
    formula: Formula
    location: str


def _parse_metric_names(node: Node) -> tuple[MetricName, ...]:
    names = []
    for item in node.parse_nonempty_list():
        values = item.parse_name().split(",") if isinstance(item.value, str) else [item.value]
        names += [MetricName.from_node(item._replace(value=value)) for value in values]
    return tuple(names)


def _parse_custom_losses(node: Node) -> tuple[CustomLoss, ...]:
    losses = tuple(_parse_custom_loss(name.strip(), item) for name, item in node.parse_mapping().items())
    node.require_distinct(normalize_keyword(loss.name) for loss in losses)
    return losses


def _parse_custom_loss(name: str, node: Node) -> CustomLoss:
    if not re.fullmatch(r"[^\W\d][\w -]{0,59}", name):
        hint = "Use up to 60 letters, digits, spaces, _ and -, starting with a letter."
        raise InputError(node.location, f"{quote_value(name)} is not a valid name for a loss", hint)
    text = node.parse_name()
    try:
        formula = parse_formula(text)
    except InputError as error:
        raise node.make_error(error.message, error.hint) from None
    if Y_PRED not in formula.variable_names:
        raise node.make_error(f"does not use {Y_PRED}", 'For example: "abs(y_true - y_pred)".')
    return CustomLoss(name, formula, node.location)


def _parse_quantile_levels(node: Node) -> tuple[float, ...]:
    texts = [(text, item) for item in node.parse_nonempty_list() for text in item.parse_name().split(",")]
    if len(texts) > _MAX_QUANTILE_LEVELS:
        raise node.make_error(f"has more than {_MAX_QUANTILE_LEVELS:,} levels")
    levels = sorted(parse_quantile_level(text, item._replace(key=f"{node.key}: {text}")) for text, item in texts)
    node.require_distinct(map(format_number, levels))
    return tuple(levels)


@dataclass(frozen=True, kw_only=True)
class MetricConfig(StageConfig):
    """docs/spec.md describes each key."""

    loss: tuple[MetricName, ...] = declare_key(_parse_metric_names, ())
    metrics: tuple[MetricName, ...] = declare_key(_parse_metric_names, ())
    epsilon: float | None = declare_key(lambda node: node.parse_number(minimum=0))
    custom_losses: tuple[CustomLoss, ...] = declare_key(_parse_custom_losses, ())
    quantile_levels: tuple[float, ...] = declare_key(_parse_quantile_levels, ())

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        """The columns that `custom_losses` use, which must be in `Dataset.row_arrays`."""
        return tuple(dict.fromkeys(name for loss in self.custom_losses for name in loss.formula.column_names))

    def is_custom(self, name: MetricName) -> bool:
        """Return whether `name` means one of `custom_losses` or a ready definition, not an entry of the registry."""
        custom_names = [loss.name for loss in self.custom_losses]
        custom_names += [other.text for other in (*self.loss, *self.metrics, name) if other.definition]
        return normalize_keyword(name.text) in map(normalize_keyword, custom_names)
