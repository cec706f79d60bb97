"""A model's `constant` and the cells of `cost_matrix`: values whose meaning depends on the target's labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from evalcli._utils.errors import InputError
from evalcli._utils.text import format_number, parse_number
from evalcli.config.nodes import Node


@dataclass(frozen=True)
class LocatedValue:
    """A value of the spec. `location` is its file and line, or its flag, and `key` is its dotted path."""

    location: str
    key: str

    def make_error(self, message: str, hint: str = "") -> InputError:
        """Return an error at this value. `message` continues a sentence whose subject is the key."""
        return InputError(self.location, f"{self.key} {message}", hint)


@dataclass(frozen=True)
class ScalarConstant(LocatedValue):
    """A label, number or ranking, as written."""

    text: str

    @staticmethod
    def from_node(node: Node) -> "ScalarConstant":
        """Parse a single value."""
        return ScalarConstant(node.location, node.key, node.parse_text())

    def parse_name(self) -> str:
        """Return the trimmed text, which must not be blank."""
        return Node(self.text, self.location, self.key).parse_name()

    def parse_number(self, minimum: float = -math.inf) -> float:
        """Return the text as a number of at least `minimum`."""
        return Node(self.text, self.location, self.key).parse_number(minimum)

    def parse_probability(self) -> float:
        """Return the text as a number from 0 to 1."""
        value = self.parse_number(minimum=0)
        if value > 1:
            raise self.make_error(f"is a probability, so it cannot be {self.text}")
        return value


@dataclass(frozen=True)
class ListConstant(LocatedValue):
    """A set or an order of labels."""

    items: tuple[str, ...]


@dataclass(frozen=True)
class MappingConstant(LocatedValue):
    """A probability per label, or the parameters of a density.

    For {quantiles: {level: value}}, `entries` is empty and `quantiles` has the pairs, by ascending level.
    """

    entries: Mapping[str, ScalarConstant]
    quantiles: tuple[tuple[float, float], ...] = ()


ConstantConfig: TypeAlias = ScalarConstant | ListConstant | MappingConstant


def parse_quantile_level(text: str, node: Node) -> float:
    """Return the level that `text`, the key of `node` in a mapping, spells."""
    level = parse_number(text.strip())
    if level is None or not 0 < level < 1:
        raise node.make_error("is not a quantile level", "Levels are above 0 and below 1: write 90% as 0.9.")
    return level


def _parse_mapping_constant(node: Node) -> MappingConstant:
    entries = node.parse_mapping()
    if list(entries) == ["quantiles"] and isinstance(entries["quantiles"].value, dict):
        values = entries["quantiles"].parse_mapping().items()
        quantiles = sorted((parse_quantile_level(text, value), value.parse_number()) for text, value in values)
        entries["quantiles"].require_distinct(format_number(level) for level, _ in quantiles)
        return MappingConstant(node.location, node.key, {}, tuple(quantiles))
    scalars = {name: ScalarConstant.from_node(value) for name, value in entries.items()}
    return MappingConstant(node.location, node.key, scalars)


def parse_constant(node: Node) -> ConstantConfig:
    """Parse a prediction in the form that the JSON report uses."""
    if isinstance(node.value, list):
        return ListConstant(node.location, node.key, tuple(item.parse_name() for item in node.parse_list()))
    if isinstance(node.value, dict):
        return _parse_mapping_constant(node)
    return ScalarConstant.from_node(node)
