"""The cost of each action under each true label."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, is_dense, mark_run_starts
from evalcli.core.formula import Formula

RowArrays = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class CostTable:
    """A matrix of true labels × actions, stored as a default and the cells that override it.

    Attributes
    ----------
    cells
        The cost of each (label, action), including the whole diagonal. A formula gives a cost for each row.
    default
        The cost of all other cells. None if there are none.
    """

    label_count: int
    action_count: int
    cells: Mapping[tuple[int, int], float | Formula]
    default: float | None = None

    @cached_property
    def formulas(self) -> dict[tuple[int, int], Formula]:
        """The cells that depend on the row."""
        return {cell: cost for cell, cost in self.cells.items() if isinstance(cost, Formula)}

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The columns that the formulas read."""
        return tuple(dict.fromkeys(name for formula in self.formulas.values() for name in formula.column_names))

    @cached_property
    def constants(self) -> "ConstantCosts":
        """The costs with 0 for each formula."""
        labels, actions = np.array(list(self.cells), dtype=np.int64).T
        costs = np.array([0.0 if isinstance(cost, Formula) else cost for cost in self.cells.values()])
        order = np.lexsort((labels, actions))
        shape = self.label_count, self.action_count
        constants = ConstantCosts(shape, self.default or 0.0, labels[order], actions[order], costs[order])
        if not is_dense(self.label_count * self.action_count, len(costs)):
            return constants
        matrix = np.full(shape, constants.default)
        matrix[labels, actions] = costs
        return constants._replace(matrix=matrix)

    def get_cell(self, label: int, action: int) -> float | Formula:
        """Return the cost of `action` when `label` is true."""
        return self.cells.get((label, action), self.default or 0.0)

    def iter_row_costs(self, row_arrays: RowArrays) -> Iterator[tuple[int, int, FloatArray]]:
        """Yield the label and action of each formula, and its value in every row, shape (n,)."""
        for (label, action), formula in self.formulas.items():
            yield label, action, formula.evaluate(row_arrays)

    def look_up_costs(self, labels: IntArray, actions: IntArray, row_arrays: RowArrays) -> FloatArray:
        """Return each row's cost, shape (n,). `labels` has shape (n,), and `actions` (n,) or (1,)."""
        costs = self.constants.look_up_costs(labels, actions)
        for label, action, row_costs in self.iter_row_costs(row_arrays):
            np.copyto(costs, row_costs, where=(labels == label) & (actions == action))
        return costs

    def compute_min_costs(self, labels: IntArray, row_arrays: RowArrays) -> FloatArray | None:
        """Return the cost of each row's best action given its label, shape (n,), or None if any cost is negative."""
        if self._min_constant_costs.min() < 0:
            return None
        min_costs = self._min_constant_costs.take(labels)
        for label, _, row_costs in self.iter_row_costs(row_arrays):
            if row_costs.min() < 0:
                return None
            np.minimum(min_costs, row_costs, out=min_costs, where=labels == label)
        return min_costs

    def get_binary_threshold(self) -> float | None:
        """Return FP / (FP + FN) from the excess costs of the two errors, if one probability decides every row."""
        matrix = self.constants.matrix
        if self.formulas or matrix is None or matrix.shape != (2, 2):
            return None
        false_positive, false_negative = matrix[0, 1] - matrix[0, 0], matrix[1, 0] - matrix[1, 1]
        if min(false_positive, false_negative) <= 0:
            return None
        return float(false_positive / (false_positive + false_negative))

    @cached_property
    def _min_constant_costs(self) -> FloatArray:
        constants = self.constants
        has_default = np.bincount(constants.labels, minlength=self.label_count) < self.action_count
        min_costs = np.where(has_default, constants.default, np.inf)
        for (label, _), cost in self.cells.items():
            if not isinstance(cost, Formula):
                min_costs[label] = min(min_costs[label], cost)
        return min_costs


class ConstantCosts(NamedTuple):
    """Costs that are the same in every row.

    Attributes
    ----------
    shape
        (label_count, action_count).
    labels, actions, costs
        The cells that override `default`, sorted by action and label. Every action has one.
    matrix
        All cells, unless that would be much larger.
    """

    shape: tuple[int, int]
    default: float
    labels: IntArray
    actions: IntArray
    costs: FloatArray
    matrix: FloatArray | None = None

    def look_up_costs(self, labels: IntArray, actions: IntArray) -> FloatArray:
        """Return the costs of `labels` and `actions`, in their broadcast shape."""
        if self.matrix is not None:
            return self.matrix[labels, actions]
        cell_keys, keys = self.actions * self.shape[0] + self.labels, actions * np.int64(self.shape[0]) + labels
        indices = np.searchsorted(cell_keys[:-1], keys)
        return np.where(cell_keys[indices] == keys, self.costs[indices], self.default)

    def compute_expected_costs(self, weights: FloatArray) -> FloatArray:
        """Return `weights` (m, label_count) times the cost matrix, shape (m, action_count)."""
        if self.matrix is not None:
            return weights @ self.matrix
        starts = np.flatnonzero(mark_run_starts(self.actions))
        cell_weights = weights.take(self.labels, axis=1)
        default_weights = weights.sum(axis=1, keepdims=True) - np.add.reduceat(cell_weights, starts, axis=1)
        expected_costs: FloatArray = np.add.reduceat(cell_weights * self.costs, starts, axis=1)
        expected_costs += self.default * np.maximum(default_weights, 0)
        return expected_costs

    def drop_signs(self) -> "ConstantCosts":
        """Return the absolute values."""
        matrix = None if self.matrix is None else np.abs(self.matrix)
        return self._replace(default=abs(self.default), costs=np.abs(self.costs), matrix=matrix)
