"""A cost matrix, written as a mapping, a list of rows or a file, to a CostTable."""

import math
from collections.abc import Container, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.text import get_label_sort_key, normalize_label, parse_number
from evalcli.config.costs import Cost, CostMapping, CostRows
from evalcli.config.target import TargetConfig
from evalcli.core.costs import CostTable, RowArrays
from evalcli.core.target_space import TargetSpace
from evalcli.io.cells import normalize_labels
from evalcli.io.options import FileSet
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import ReadHints
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.targets.labels import LabelEncoder, find_known_pair

_MAX_ROW_COST = 1e100  # squares and sums of it stay finite


class CostEntry(NamedTuple):
    """The cost of `action` when `true_label` is true."""

    true_label: str
    action: str
    cost: Cost


class CostEntries(NamedTuple):
    """The cells of a cost matrix, the location that errors about them name, and the cost of omitted cells."""

    entries: list[CostEntry]
    location: str
    default: float | None = None

    @property
    def true_labels(self) -> list[str]:
        """The distinct true labels, in order of appearance."""
        return list(dict.fromkeys(entry.true_label for entry in self.entries))


def read_costs(config: TargetConfig, factory: SourceFactory, labels: Sequence[str] = ()) -> CostEntries:
    """Return the cells of `config.cost_matrix`. `labels` order a list of rows, and identify the header of a file."""
    matrix = config.cost_matrix
    assert matrix is not None
    if isinstance(matrix, CostMapping):
        entries = [CostEntry(cell.row, cell.column, cell.cost) for cell in matrix.cells]
        costs = CostEntries(entries, matrix.location)
    elif isinstance(matrix, CostRows):
        costs = _read_cost_rows(matrix, config.labels or _infer_label_order(matrix, labels))
    else:
        costs = _read_cost_file(matrix, config, factory, labels)
    costs = costs._replace(default=config.cost_default)
    if config.cost_rows == "predicted":
        return costs._replace(entries=[CostEntry(column, row, cost) for row, column, cost in costs.entries])
    return costs


def build_cost_matrix(
    costs: CostEntries, encoder: LabelEncoder, has_declared_labels: bool
) -> tuple[CostTable, tuple[str, ...]]:
    """Return the costs, and the actions that are not labels.

    The diagonal defaults to 0. Unless `has_declared_labels`, a class that no row has may be both a true label and
    an action of `costs`: it becomes an extra action.
    """
    labels = encoder.labels
    extra_actions = tuple(dict.fromkeys(action for _, action, _ in costs.entries if encoder.encode_label(action) < 0))
    extra_codes = {action: code for code, action in enumerate(extra_actions, len(labels))}
    cells: dict[tuple[int, int], Cost] = {}
    for true_label, action, cost in costs.entries:
        cell = encoder.encode_label(true_label), extra_codes.get(action, encoder.encode_label(action))
        if cell[0] < 0:
            if not has_declared_labels and true_label in extra_codes:
                continue
            message = f"cost_matrix has the true label {quote_value(true_label)}, which is not a label"
            hint = f"The labels are {format_list(labels)}. If its rows are predictions, set cost_rows: predicted."
            raise InputError(costs.location, message, hint)
        if cell in cells:
            message = f"cost_matrix has two costs for {quote_value(true_label)} predicted as {quote_value(action)}"
            raise InputError(costs.location, message)
        cells[cell] = cost
    for code in range(len(labels)):
        cells.setdefault((code, code), 0.0)
    if costs.default is None:
        _check_completeness(cells, labels, labels + extra_actions, costs.location)
    else:
        for code in extra_codes.values():  # CostTable needs a cell for each action
            cells.setdefault((0, code), costs.default)
    return CostTable(len(labels), len(labels) + len(extra_actions), cells, costs.default), extra_actions


def check_row_costs(space: TargetSpace, row_arrays: RowArrays, table: Table) -> None:
    """Raise InputError at the first row of `table` in which a cost formula is not a finite number."""
    if space.costs is None:
        return
    for label, action, row_costs in space.costs.iter_row_costs(row_arrays):
        is_invalid = ~(np.abs(row_costs) <= _MAX_ROW_COST)
        if is_invalid.any():
            row, formula = table.find_first_row(is_invalid), space.costs.formulas[label, action]
            cell = f"predicting {quote_value(space.actions[action])} when {quote_value(space.labels[label])} is true"
            message = f"the cost of {cell}, {quote_value(formula.text)}, is {row_costs[row]:g} in this row"
            hint = f"A cost must be a number of magnitude at most {_MAX_ROW_COST:g} in every row, whatever its label."
            raise table.make_error(row, message, hint)


def _check_completeness(
    cells: Container[tuple[int, int]], labels: Sequence[str], actions: Sequence[str], location: str
) -> None:
    for row, column in product(range(len(labels)), range(len(actions))):
        if (row, column) not in cells:
            action, true_label = quote_value(actions[column]), quote_value(labels[row])
            message = f"cost_matrix has no cost for predicting {action} when {true_label} is true"
            raise InputError(location, message, f"Add it, or set cost_default. The labels are {format_list(labels)}.")


def _infer_label_order(matrix: CostRows, labels: Sequence[str]) -> list[str]:
    if pair := find_known_pair(labels):
        return sorted(labels, key=lambda label: pair.index(label.casefold()))
    if labels and None not in map(parse_number, labels):
        return sorted(labels, key=get_label_sort_key)
    hint = f"Give it with labels: [{format_list(labels)}]."
    raise matrix.make_error("is a list of rows, but their order is not known", hint)


def _read_cost_rows(matrix: CostRows, labels: Sequence[str]) -> CostEntries:
    if len(matrix.rows) != len(labels) or any(len(row) != len(labels) for row in matrix.rows):
        hint = "the key labels can add others. For extra actions, write a mapping."
        message = f"must have {len(labels)} rows of {len(labels)} costs"
        raise matrix.make_error(message, f"The labels are {format_list(labels)}; {hint}")
    entries = [
        CostEntry(true_label, action, cost)
        for true_label, row in zip(labels, matrix.rows, strict=True)
        for action, cost in zip(labels, row, strict=True)
    ]
    return CostEntries(entries, matrix.location)


def _read_cost_file(files: FileSet, config: TargetConfig, factory: SourceFactory, labels: Sequence[str]) -> CostEntries:
    sources = factory.open(files, ReadHints(tuple(labels)), factory.dialect.derive_for_auxiliary_file())
    corner, *names = sources[0].columns
    if not config.cost_rows and corner.casefold().startswith("pred"):
        message = f"the corner {quote_value(corner)} suggests that the rows are predictions"
        hint = "If they are, set cost_rows: predicted. If not, set cost_rows: true."
        raise InputError(sources[0].locate_row(-1), message, hint)
    label_column, cost_columns = Column(corner, "text"), [Column(name, "number") for name in names]
    request = ReadRequest(sources, [label_column, *cost_columns])
    [table] = TableReader(factory.dialect.decimal, factory.options).read([request])
    row_labels = normalize_labels(table.get_text(label_column)).to_pylist()
    entries = [
        CostEntry(row_label, normalize_label(column.name), cost)
        for column in cost_columns
        for row_label, cost in zip(row_labels, table.get_numbers(column).tolist(), strict=True)
        if not math.isnan(cost)
    ]
    return CostEntries(entries, table.name)
