"""What the structure of a formula proves about its dependence on `y_pred`: convexity, or a piecewise polynomial.

Convexity follows the composition rules of disciplined convex programming. They are applied to each row, with the
actual values of the terms that do not depend on `y_pred`. A function counts as +∞ where it is undefined.
"""

import math
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli.core.formula import COMPARISON_OPERATORS, Y_PRED, Expression
from evalcli.core.formula_evaluation import Variables, evaluate_expression

Flags = BoolArray | np.bool_


class Curvature(NamedTuple):
    """The proven properties of a term f, for each row or for all rows. False means unknown."""

    is_convex: Flags = np.False_
    is_concave: Flags = np.False_
    is_nonnegative: Flags = np.False_
    is_nonpositive: Flags = np.False_
    has_convex_root: Flags = np.False_  # √f is convex, as for a sum of squares
    has_convex_log: Flags = np.False_  # log f is convex, as for a sum of exponentials

    @property
    def is_affine(self) -> Flags:
        return self.is_convex & self.is_concave

    @property
    def has_convex_magnitude(self) -> Flags:
        """Whether |f| is convex."""
        return self.is_affine | (self.is_convex & self.is_nonnegative) | (self.is_concave & self.is_nonpositive)


def is_convex(expression: Expression, variables: Variables, bounds: tuple[float, float]) -> bool:
    """Return whether `expression` is provably convex in `y_pred` within `bounds`, on every row of `variables`."""
    return bool(np.all(_CurvatureAnalyzer(variables, bounds).analyze_node(expression).is_convex))


def get_piecewise_degree(node: Expression) -> float:
    """Return the degree of `node` as a piecewise polynomial in `y_pred` whose breakpoints solve linear equations.

    The result is infinite if `node` is not of that form.
    """
    if not node.has_variable(Y_PRED):
        return 0
    degrees = [get_piecewise_degree(operand) for operand in node.operands]
    match node.operator:
        case "variable":
            return 1
        case "+" | "-" | "negate":
            return max(degrees)
        case "*":
            return sum(degrees)
        case "/" if degrees[1] == 0:
            return degrees[0]
        case "**" if node.operands[1].operator == "number" and node.operands[1].number in (1, 2):
            return degrees[0] * node.operands[1].number
        case "abs" | "min" | "max" if max(degrees) <= 1:
            return max(degrees)
        case "where" if degrees[0] <= 1:
            return max(degrees[1:])
        case operator if operator in COMPARISON_OPERATORS and max(degrees) <= 1:
            return 0
    return 0 if max(degrees) == 0 else math.inf


class _CurvatureAnalyzer(NamedTuple):
    variables: Variables
    bounds: tuple[float, float]

    def analyze_node(self, node: Expression) -> Curvature:
        if (value := self._get_constant(node)) is not None:
            return Curvature(np.True_, np.True_, value >= 0, value <= 0, value >= 0, value >= 0)
        if node.name == Y_PRED:
            return Curvature(np.True_, np.True_, np.bool_(self.bounds[0] >= 0), np.bool_(self.bounds[1] <= 0))
        if node.operator in ("*", "/", "**", "where"):
            return self._analyze_with_constant(node)
        terms = [self.analyze_node(operand) for operand in node.operands]
        match node.operator:
            case "+":
                return _add_terms(*terms)
            case "-":
                return _add_terms(terms[0], _negate_term(terms[1]))
            case "negate":
                return _negate_term(terms[0])
            case "max":
                return _take_maximum(*terms)
            case "min":
                return _negate_term(_take_maximum(*map(_negate_term, terms)))
            case "abs":
                return Curvature(terms[0].has_convex_magnitude, is_nonnegative=np.True_)
            case "sqrt":
                return _raise_to_power(terms[0], np.array(0.5))
            case "exp":
                return _exponentiate_term(terms[0])
            case "log":
                return Curvature(terms[0].has_convex_log, terms[0].is_concave)
        return Curvature()

    def _analyze_with_constant(self, node: Expression) -> Curvature:
        """These operators have rules only if one operand does not depend on `y_pred`, or for a square."""
        left, right = node.operands[:2]
        left_value, right_value = self._get_constant(left), self._get_constant(right)
        match node.operator:
            case "where" if left_value is not None:
                return _select_term(left_value != 0, self.analyze_node(right), self.analyze_node(node.operands[2]))
            case "*" | "/" if right_value is not None:
                return _scale_term(self.analyze_node(left), right_value)
            case "*" if left_value is not None:
                return _scale_term(self.analyze_node(right), left_value)
            case "*" if left == right:
                return _raise_to_power(self.analyze_node(left), np.array(2.0))
            case "/" if left_value is not None:
                return _scale_term(_raise_to_power(self.analyze_node(right), np.array(-1.0)), left_value)
            case "**" if right_value is not None:
                return _raise_to_power(self.analyze_node(left), right_value)
            case "**" if left_value is not None:
                power = _exponentiate_term(_scale_term(self.analyze_node(right), left_value - 1))
                return _select_term(left_value > 0, power, Curvature())
        return Curvature()

    def _get_constant(self, node: Expression) -> FloatArray | None:
        return None if node.has_variable(Y_PRED) else evaluate_expression(node, self.variables)


def _add_terms(first: Curvature, second: Curvature) -> Curvature:
    return Curvature(*(first_flags & second_flags for first_flags, second_flags in zip(first, second, strict=True)))


def _negate_term(term: Curvature) -> Curvature:
    return Curvature(term.is_concave, term.is_convex, term.is_nonpositive, term.is_nonnegative)


def _select_term(condition: Flags, first: Curvature, second: Curvature) -> Curvature:
    if condition.all():
        return first
    return Curvature(*(np.where(condition, *flags) for flags in zip(first, second, strict=True)))


def _scale_term(term: Curvature, factor: FloatArray) -> Curvature:
    return _select_term(factor >= 0, term, _negate_term(term))


def _take_maximum(first: Curvature, second: Curvature) -> Curvature:
    is_nonnegative = first.is_nonnegative | second.is_nonnegative
    return _add_terms(first, second)._replace(is_concave=np.False_, is_nonnegative=is_nonnegative)


def _exponentiate_term(term: Curvature) -> Curvature:
    return Curvature(term.is_convex, np.False_, np.True_, np.False_, term.is_convex, term.is_convex)


def _raise_to_power(base: Curvature, exponent: FloatArray) -> Curvature:
    is_even = exponent % 2 == 0
    # A fractional power of a negative base is undefined, which restricts a concave base to an interval.
    has_nonnegative_base = base.is_nonnegative | ((exponent % 1 != 0) & base.is_concave)
    is_convex_above_one = base.has_convex_magnitude & (is_even | has_nonnegative_base)
    is_convex_below_zero = base.is_concave & has_nonnegative_base
    power = Curvature(
        is_convex=((exponent > 1) & is_convex_above_one)
        | ((exponent < 0) & is_convex_below_zero)
        | ((exponent >= 0.5) & base.has_convex_root),
        is_concave=(exponent > 0) & (exponent < 1) & base.is_concave,
        is_nonnegative=is_even | (exponent % 1 != 0) | base.is_nonnegative,
        has_convex_root=(exponent >= 2) & is_convex_above_one,
    )
    return _select_term(exponent == 1, base, power)
