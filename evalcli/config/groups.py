"""The keys that divide the rows into groups and slices."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from evalcli._utils.limits import MAX_SLICES
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key


class Binning(NamedTuple):
    """A numeric column that is cut at ascending `edges` or, if there are none, into `bin_count` quantile bins."""

    column: str
    bin_count: int
    edges: tuple[float, ...] = ()


def _parse_binning(column: str, node: Node) -> Binning:
    if not isinstance(node.value, list):
        return Binning(column, node.parse_integer(2, MAX_SLICES))
    edges = tuple(item.parse_number(allow_infinite=True) for item in node.parse_nonempty_list())
    if any(low >= high for low, high in pairwise(edges)):
        raise node.make_error("must be in ascending order, without repeats", "For example: [30, 50].")
    edges = tuple(filter(math.isfinite, edges))  # the outer bins are always unbounded
    if not edges:
        raise node.make_error("needs a finite edge", "For example: [30, 50].")
    return Binning(column, len(edges) + 1, edges)


def _parse_bins(node: Node) -> tuple[Binning, ...]:
    return tuple(_parse_binning(column.strip(), value) for column, value in node.parse_mapping().items())


@dataclass(frozen=True, kw_only=True)
class GroupConfig(StageConfig):
    """docs/spec.md describes each key."""

    by: tuple[str, ...] = declare_key(Node.parse_column_names, ())
    min_group_rows: int = declare_key(lambda node: node.parse_integer(1), 1)
    slices: tuple[str, ...] = declare_key(Node.parse_column_names, ())
    bins: tuple[Binning, ...] = declare_key(_parse_bins, ())
    decompose: bool = declare_key(Node.parse_boolean, False)

    def find_binning(self, column: str) -> Binning | None:
        """Return the entry of `bins` for `column`, which matches in any case like every column name."""
        return next((binning for binning in self.bins if binning.column.casefold() == column.casefold()), None)
