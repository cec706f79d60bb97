"""The keys that give the cost of each action under each true label."""

import re
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from evalcli._utils.errors import InputError
from evalcli._utils.text import normalize_label, parse_number
from evalcli.config.constants import LocatedValue
from evalcli.config.data import parse_file_set
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key
from evalcli.core.formula import Formula, parse_formula
from evalcli.io.options import FileSet

Cost: TypeAlias = float | Formula

_NON_FINITE = re.compile(r"[+-]?\.?(inf|infinity|nan)", re.IGNORECASE)


class CostCell(NamedTuple):
    """One cell of a mapping. `cost_rows` determines whether `row` or `column` is the true label."""

    row: str
    column: str
    cost: Cost


@dataclass(frozen=True)
class CostMapping(LocatedValue):
    """A cost matrix written as {row: {column: cost}}."""

    cells: tuple[CostCell, ...]


@dataclass(frozen=True)
class CostRows(LocatedValue):
    """A cost matrix written as a list of rows, in the order of the labels."""

    rows: tuple[tuple[Cost, ...], ...]


CostMatrixConfig: TypeAlias = CostMapping | CostRows | FileSet


def _parse_cost(node: Node) -> Cost:
    """Parse a number, or a formula of columns."""
    text = node.parse_name()
    if (
        parse_number(text.replace("_", "")) is not None
        or not re.search(r"[^\W\d]", text)
        or _NON_FINITE.fullmatch(text)
    ):
        return node.parse_number()
    try:
        formula = parse_formula(text)
    except InputError as error:
        raise node.make_error(error.message, error.hint) from None
    if formula.variable_names != formula.column_names:
        raise node.make_error("cannot use y_true or y_pred", "The cell's position gives both. Use numbers and columns.")
    if not formula.column_names:
        raise node.make_error("is a formula without a column", "Write its value as a number.")
    return formula


def _parse_cost_matrix(node: Node) -> CostMatrixConfig:
    if isinstance(node.value, dict):
        cells = tuple(
            CostCell(normalize_label(row), normalize_label(column), _parse_cost(cost))
            for row, row_node in node.parse_mapping().items()
            for column, cost in row_node.parse_mapping().items()
        )
        return CostMapping(node.location, node.key, cells)
    if isinstance(node.value, list):
        rows = tuple(tuple(map(_parse_cost, row.parse_list())) for row in node.parse_list())
        return CostRows(node.location, node.key, rows)
    return parse_file_set(node._replace(value=node.parse_name()))


@dataclass(frozen=True, kw_only=True)
class CostConfig(StageConfig):
    """docs/costs.md describes each key."""

    cost_matrix: CostMatrixConfig | None = declare_key(_parse_cost_matrix)
    cost_rows: str | None = declare_key(lambda node: node.parse_choice(["true", "predicted"]))
    cost_default: float | None = declare_key(Node.parse_number)

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        """The columns that the formulas of `cost_matrix` read."""
        costs: list[Cost] = []
        if isinstance(self.cost_matrix, CostMapping):
            costs = [cell.cost for cell in self.cost_matrix.cells]
        elif isinstance(self.cost_matrix, CostRows):
            costs = [cost for row in self.cost_matrix.rows for cost in row]
        return tuple(dict.fromkeys(name for cost in costs if isinstance(cost, Formula) for name in cost.column_names))

    @property
    def has_labeled_costs(self) -> bool:
        """Whether there is a cost matrix that names its labels."""
        return isinstance(self.cost_matrix, CostMapping | FileSet)
