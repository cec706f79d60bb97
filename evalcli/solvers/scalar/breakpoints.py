"""The predictions at which a formula switches between branches on some row."""

from collections.abc import Iterator

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.formula import COMPARISON_OPERATORS, Y_PRED, Y_TRUE, Expression
from evalcli.core.formula_evaluation import Variables, evaluate_expression
from evalcli.solvers.scalar.objective import SEARCH_LIMIT, bisect_floats, find_leading_columns, take_per_group

_ZERO = Expression("number")
_MAX_KNOTS_PER_ROW = 64  # nested branches can double the number of breakpoints at each level


def find_breakpoints(
    expression: Expression, variables: Variables, bounds: tuple[float, float]
) -> tuple[FloatArray, bool]:
    """Return the two adjacent floats around each breakpoint of each row, and whether all conditions were searched.

    Each of `variables` has shape (n,), and `bounds` are finite. The result has shape (n, k) and is padded with NaN.
    Inner conditions are searched first. None is missed if each condition is monotone between the inner breakpoints.
    """
    y_true = variables[Y_TRUE]
    # Logarithms, roots and quotients of y_pred are singular at 0.
    initial_knots = np.broadcast_arrays(*bounds, -1 / SEARCH_LIMIT, 1 / SEARCH_LIMIT, y_true)
    knots = np.sort(np.column_stack(initial_knots).clip(*bounds), axis=1)
    breakpoints = [np.empty((len(y_true), 0))]
    for condition in dict.fromkeys(_iter_conditions(expression)):
        if knots.shape[1] > _MAX_KNOTS_PER_ROW:
            return np.hstack(breakpoints), False
        breakpoints.append(_find_switches(condition, variables, knots))
        knots = np.sort(np.hstack([knots, np.nan_to_num(breakpoints[-1], nan=bounds[1])]), axis=1)
    return np.hstack(breakpoints), True


def _iter_conditions(expression: Expression) -> Iterator[Expression]:
    """Yield the inequalities in `y_pred` that select a branch or enclose a singularity, from the inside out."""
    for node in expression.iter_nodes():
        for condition in _list_node_conditions(node):
            if condition.has_variable(Y_PRED):
                yield condition


def _list_node_conditions(node: Expression) -> list[Expression]:
    def split_equality(*sides: Expression) -> list[Expression]:
        return [Expression("<", sides), Expression("<=", sides)]

    match node.operator:
        case "abs":
            return [Expression("<", (node.operands[0], _ZERO))]
        case "min" | "max":
            return [Expression("<", node.operands)]
        case "<" | "<=" | ">" | ">=":
            return [node]
        case "==" | "!=":
            return split_equality(*node.operands)
        case "/":
            return split_equality(node.operands[1], _ZERO)
        case "where" if node.operands[0].operator in COMPARISON_OPERATORS:
            return []
        case "**" if node.operands[1].operator == "number" and node.operands[1].number.is_integer():
            return []
        case "where" | "**" | "log" | "sqrt":
            return split_equality(node.operands[0], _ZERO)
    return []


def _find_switches(condition: Expression, variables: Variables, knots: FloatArray) -> FloatArray:
    """Bisect each interval between `knots` (n, k) at whose ends `condition` differs; return the final brackets."""

    def evaluate_states(row_variables: Variables, points: FloatArray) -> FloatArray:
        return np.nan_to_num(evaluate_expression(condition, {**row_variables, Y_PRED: points}), nan=-1)

    states = evaluate_states({name: array[:, None] for name, array in variables.items()}, knots)
    has_switch = states[:, 1:] != states[:, :-1]
    rows, columns = np.nonzero(has_switch)
    switch_variables = {name: array[rows] for name, array in variables.items()}
    low, high, low_states = knots[rows, columns], knots[rows, columns + 1], states[rows, columns]
    for _ in range(64):
        middle = bisect_floats(low, high)
        is_unchanged = evaluate_states(switch_variables, middle) == low_states
        low, high = np.where(is_unchanged, middle, low), np.where(is_unchanged, high, middle)
    brackets = np.full((2, *has_switch.shape), np.nan)
    brackets[:, rows, columns] = low, high
    used_columns = find_leading_columns(has_switch)[:, : has_switch.sum(axis=1).max()]
    return np.hstack([take_per_group(ends, used_columns) for ends in brackets])
