"""The value of a formula in float64, and its derivative with respect to `y_pred`."""

from collections.abc import Callable, Mapping

import numpy as np

from evalcli._utils.arrays import Array, FloatArray
from evalcli.core.formula import COMPARISON_OPERATORS, Y_PRED, Expression

Variables = Mapping[str, FloatArray]

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, exponent: base**exponent,  # unlike np.power, this has a fast path for squares
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "negate": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "where": np.where,
}


@np.errstate(all="ignore")
def evaluate_expression(expression: Expression, variables: Variables) -> FloatArray:
    """Return the value of `expression`, with the broadcast shape of the `variables` that it uses."""
    return _evaluate_node(expression, variables)


@np.errstate(all="ignore")
def differentiate_expression(expression: Expression, variables: Variables) -> tuple[FloatArray, FloatArray]:
    """Return the value of `expression` and its right derivative with respect to `y_pred`, by forward accumulation.

    The jump of a comparison is ignored.
    """
    value, slope = _differentiate_node(expression, variables)
    return value, np.zeros(()) if slope is None else slope


def _evaluate_node(node: Expression, variables: Variables) -> FloatArray:
    if not node.operands:
        return np.asarray(variables[node.name] if node.name else node.number, dtype=np.float64)
    return _apply_operator(node.operator, [_evaluate_node(operand, variables) for operand in node.operands])


def _apply_operator(operator: str, operands: list[FloatArray]) -> FloatArray:
    """A comparison or a condition with a NaN is NaN, so that it cannot hide an invalid operation."""
    result = np.asarray(_FUNCTIONS[operator](*operands), dtype=np.float64)
    if operator in COMPARISON_OPERATORS or operator == "where":
        for operand in operands[:1] if operator == "where" else operands:
            if np.isnan(operand.min(initial=0)):
                result = np.where(np.isnan(operand), np.nan, result)
    return result


def _differentiate_node(node: Expression, variables: Variables) -> tuple[FloatArray, FloatArray | None]:
    """The derivative is None if the node does not depend on `y_pred`."""
    if not node.operands:
        return _evaluate_node(node, variables), np.ones(()) if node.name == Y_PRED else None
    results = [_differentiate_node(operand, variables) for operand in node.operands]
    operands, slopes = [value for value, _ in results], [slope for _, slope in results]
    value = _apply_operator(node.operator, operands)
    if node.operator in COMPARISON_OPERATORS or all(slope is None for slope in slopes):
        return value, None
    if node.operator in ("abs", "min", "max", "where"):
        return value, _select_slopes(
            node.operator, operands, [np.zeros(()) if item is None else item for item in slopes]
        )
    terms = [
        _apply_chain_rule(node.operator, index, operands, value, slope)
        for index, slope in enumerate(slopes)
        if slope is not None
    ]
    return value, terms[0] if len(terms) == 1 else terms[0] + terms[1]


def _select_slopes(operator: str, operands: list[FloatArray], slopes: list[FloatArray]) -> FloatArray:
    """Return the slope of the active branch. At a tie, that is the branch which is active for a larger `y_pred`."""
    if operator == "where":
        return np.where(operands[0], slopes[1], slopes[2])
    if operator == "abs":
        operator, operands, slopes = "max", [operands[0], np.zeros(())], [slopes[0], -slopes[0]]
    is_preferred = np.greater if operator == "max" else np.less
    is_first = is_preferred(*operands) | ((operands[0] == operands[1]) & is_preferred(*slopes))
    if slopes[0].ndim == slopes[1].ndim == 0:  # a table lookup has no branches to mispredict
        return np.asarray(np.array(slopes[::-1]).take(is_first))
    return np.where(is_first, slopes[0], slopes[1])


def _apply_chain_rule(
    operator: str, index: int, operands: list[FloatArray], value: FloatArray, slope: FloatArray
) -> FloatArray:
    """Return the partial derivative of `value` with respect to `operands[index]`, times that operand's `slope`."""
    match operator, index:
        case ("+", _) | ("-", 0):
            return slope
        case ("-", 1) | ("negate", 0):
            return -slope
        case "*", _:
            return operands[1 - index] * slope
        case "/", 0:
            return slope / operands[1]
        case "/", 1:
            return -slope * value / operands[1]
        case "**", 0:
            return operands[1] * slope * operands[0] ** (operands[1] - 1)
        case "**", 1:
            return slope * value * np.log(operands[0])
        case "sqrt", 0:
            return np.where(slope == 0, 0.0, slope / (2 * value))
        case "exp", 0:
            return slope * value
        case "log", 0:
            return slope / operands[0]
    raise AssertionError(operator)
