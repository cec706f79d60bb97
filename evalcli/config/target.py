"""The keys that describe the target and how its cells are decoded."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_CLASSES
from evalcli._utils.text import normalize_keyword, normalize_label
from evalcli.config.costs import CostConfig
from evalcli.config.nodes import Node
from evalcli.config.stage import declare_key
from evalcli.core.target_type import TargetType

TARGET_TYPE_ALIASES = {
    "regression": TargetType.CONTINUOUS,
    "r": TargetType.CONTINUOUS,
    "r+0": TargetType.CONTINUOUS,
    "multiclass": TargetType.NOMINAL,
    "multilabel": TargetType.SET,
}
_LABEL_RANGE = re.compile(r"(-?[0-9]{1,18}) *\.\. *(-?[0-9]{1,18})")


def _parse_target_type(node: Node) -> TargetType:
    name = node.parse_choice([*TargetType, *TARGET_TYPE_ALIASES])
    return TARGET_TYPE_ALIASES.get(name) or TargetType(name)


def _parse_labels(node: Node) -> tuple[str, ...]:
    labels: list[str] = []
    for item in node.parse_nonempty_list():
        if match := _LABEL_RANGE.fullmatch(item.parse_name()):
            first, last = map(int, match.groups())
            if not 0 <= last - first < MAX_CLASSES - len(labels):
                hint = f"A range must ascend, over at most {MAX_CLASSES:,} labels."
                raise item.make_error(f"cannot be {item.parse_name()}", hint)
            width = len(match[1]) if match[1].startswith("0") else 0
            labels += (str(number).zfill(width) for number in range(first, last + 1))
        elif item is node:
            message = f"must be a list or a range, not {quote_value(node.parse_text())}"
            raise node.make_error(message, "Write [no, yes] or 1..5.")
        else:
            labels.append(normalize_label(item.parse_name()))
    return node.require_distinct(labels)


def _parse_bounds(node: Node) -> tuple[float, float]:
    values = [item.parse_number(allow_infinite=True) for item in node.parse_list()]
    if len(values) != 2 or values[0] > values[1]:
        raise node.make_error("must be a lower and an upper limit", "Write them like [0, inf].")
    return values[0], values[1]


def _parse_na_values(node: Node) -> tuple[str, ...]:
    return tuple(item.parse_text().strip() for item in node.parse_list())


def _parse_relabel(node: Node) -> tuple[tuple[str, str], ...]:
    return tuple((normalize_label(old), normalize_label(new.parse_text())) for old, new in node.parse_mapping().items())


@dataclass(frozen=True, kw_only=True)
class TargetConfig(CostConfig):
    """docs/spec.md and docs/data.md describe each key."""

    target: tuple[str, ...] = declare_key(Node.parse_column_names, ())
    target_space: TargetType | None = declare_key(_parse_target_type)
    bounds: tuple[float, float] | None = declare_key(_parse_bounds)
    labels: tuple[str, ...] = declare_key(_parse_labels, ())
    positive: str | None = declare_key(lambda node: normalize_label(node.parse_name()))
    smoothing: float = declare_key(lambda node: node.parse_number(minimum=0), 0.0)
    na_values: tuple[str, ...] | None = declare_key(_parse_na_values)
    relabel: tuple[tuple[str, str], ...] = declare_key(_parse_relabel, ())
    ignore_case: bool | None = declare_key(Node.parse_boolean)
    separator: str | None = declare_key(Node.parse_character)

    @classmethod
    def from_nodes(cls, nodes: Mapping[str, Node], locations: Mapping[str, str]) -> Self:
        """Parse the keys. The target space R+0 is continuous, with a lower bound of 0."""
        config = super().from_nodes(nodes, locations)
        if "target_space" not in nodes or normalize_keyword(nodes["target_space"].parse_name()) != "r+0":
            return config
        low, high = config.bounds or (0.0, math.inf)
        if high < 0:
            raise config.make_error("bounds", "bounds are negative, but target_space is R+0", "Use target_space: R.")
        return replace(config, bounds=(max(low, 0.0), high))
