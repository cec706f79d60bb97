"""Arithmetic formulas from a spec, parsed against a whitelist and never executed as code.

Parsing does not import numpy. An invalid formula raises InputError without a location. Its message continues a
sentence whose subject is the formula's spec key.
"""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_count, quote_value

if TYPE_CHECKING:
    from evalcli._utils.arrays import FloatArray

MAX_FORMULA_LENGTH = 2000
MAX_FORMULA_NODES = 300
MAX_FORMULA_DEPTH = 50
Y_TRUE, Y_PRED = "y_true", "y_pred"

_BINARY_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_ARGUMENT_COUNTS = {"abs": 1, "min": 2, "max": 2, "sqrt": 1, "exp": 1, "log": 1, "where": 3}
COMPARISON_OPERATORS = frozenset(_COMPARISONS.values())
_TOKEN_PATTERN = r"`([^`]+)`|([^\W\d]\w*)|[0-9][0-9_.]*(?:[eE][+-]?[0-9]+)?"  # a quoted name, a name or a number
_SYNTAX_HINT = (
    f"Use numbers, column names, + - * / **, comparisons and the functions {', '.join(_ARGUMENT_COUNTS)}. "
    "Write a name with spaces in backticks: `unit price`."
)


class Expression(NamedTuple):
    """A node of a formula's syntax tree.

    Attributes
    ----------
    operator
        "number", "variable", "negate", an arithmetic or comparison symbol, or the name of a function.
    number, name
        The value of a number, and the name of a variable.
    """

    operator: str
    operands: tuple["Expression", ...] = ()
    number: float = 0.0
    name: str = ""

    def iter_nodes(self) -> Iterator["Expression"]:
        """Yield all nodes of the tree, each after its operands."""
        for operand in self.operands:
            yield from operand.iter_nodes()
        yield self

    def has_variable(self, name: str) -> bool:
        """Return whether the value depends on the variable `name`."""
        return any(node.name == name for node in self.iter_nodes())


class Formula(NamedTuple):
    """A parsed formula and its source `text`."""

    text: str
    root: Expression

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The distinct variables, from left to right."""
        return tuple(dict.fromkeys(node.name for node in self.root.iter_nodes() if node.name))

    @property
    def column_names(self) -> tuple[str, ...]:
        """The variables other than `y_true` and `y_pred`."""
        return tuple(name for name in self.variable_names if name not in (Y_TRUE, Y_PRED))

    def evaluate(self, variables: Mapping[str, "FloatArray"]) -> "FloatArray":
        """Return the value in float64, with the broadcast shape of the `variables` that the formula uses.

        A comparison is 1 or 0. An invalid operation gives NaN and an overflow infinity, without a warning. The result
        of a formula that is a single variable is that array itself.
        """
        from evalcli.core.formula_evaluation import evaluate_expression

        return evaluate_expression(self.root, variables)


def parse_formula(text: str) -> Formula:
    """Return the formula `text`, or raise InputError."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError("", f"has {len(text):,} characters, but a formula can have at most {MAX_FORMULA_LENGTH:,}")
    return Formula(text, _Parser(text).parse())


class _Parser:
    """Converts Python's syntax tree of `text` to an Expression."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.node_count = 0
        # Each name becomes a placeholder, so that it can be a Python keyword and is not Unicode-normalized.
        self.names: dict[str, str] = {}
        self.source = re.sub(_TOKEN_PATTERN, self._replace_name, text)

    def parse(self) -> Expression:
        source = " ".join(self.source.split())
        invalid_character = re.search(r"[^\w .,()+\-*/<>=!]", source)
        try:
            self._check_function_names(source)
            if invalid_character:
                hint = "Write a power as **." if invalid_character[0] == "^" else _SYNTAX_HINT
                raise InputError("", f"cannot contain {quote_value(invalid_character[0])}", hint)
            tree = ast.parse(source, mode="eval")
        except (SyntaxError, RecursionError, MemoryError):
            raise self._make_syntax_error() from None
        return self._convert_node(tree.body, 1)

    def _replace_name(self, match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        placeholder = f"name{len(self.names)}"
        self.names[placeholder] = match[match.lastindex]
        return f" {placeholder} "

    def _make_syntax_error(self) -> InputError:
        return InputError("", f"is not a valid formula: {quote_value(self.text)}", _SYNTAX_HINT)

    def _check_function_names(self, source: str) -> None:
        for placeholder in re.findall(r"\b(name\d+) \(", source):
            if (name := self.names.get(placeholder, placeholder)) not in _ARGUMENT_COUNTS:
                raise InputError("", f"calls the unknown function {quote_value(name)}", _SYNTAX_HINT)

    def _convert_node(self, node: ast.expr, depth: int) -> Expression:
        self.node_count += 1
        if depth > MAX_FORMULA_DEPTH or self.node_count > MAX_FORMULA_NODES:
            message = f"has more than {MAX_FORMULA_NODES} terms or {MAX_FORMULA_DEPTH} levels of nesting"
            raise InputError("", message, "Compute the parts that do not depend on the prediction as a column.")

        def convert_operands(*operands: ast.expr) -> tuple[Expression, ...]:
            return tuple(self._convert_node(operand, depth + 1) for operand in operands)

        match node:
            case ast.Constant(value=int() | float() as number):
                if number > sys.float_info.max:
                    raise InputError("", f"has a number above {sys.float_info.max:.1e}")
                return Expression("number", number=float(number))
            case ast.Name(id=placeholder) if placeholder in self.names:
                return Expression("variable", name=self.names[placeholder])
            case ast.UnaryOp(op=ast.UAdd()):
                return convert_operands(node.operand)[0]
            case ast.UnaryOp(op=ast.USub()):
                return Expression("negate", convert_operands(node.operand))
            case ast.BinOp() if type(node.op) in _BINARY_OPERATORS:
                return Expression(_BINARY_OPERATORS[type(node.op)], convert_operands(node.left, node.right))
            case ast.Compare() if all(type(operator) in _COMPARISONS for operator in node.ops):
                # a < b < c is (a < b) * (b < c).
                sides = [node.left, *node.comparators]
                comparisons = [
                    Expression(_COMPARISONS[type(operator)], convert_operands(*sides[index : index + 2]))
                    for index, operator in enumerate(node.ops)
                ]
                return _fold_operands("*", tuple(comparisons))
            case ast.Call(func=ast.Name(id=placeholder), keywords=[]) if (
                self.names.get(placeholder) in _ARGUMENT_COUNTS
            ):
                return _make_call(self.names[placeholder], convert_operands(*node.args))
        raise self._make_syntax_error()


def _make_call(name: str, arguments: tuple[Expression, ...]) -> Expression:
    is_variadic = name in ("min", "max")
    expected_count = _ARGUMENT_COUNTS[name]
    if len(arguments) < expected_count or (len(arguments) > expected_count and not is_variadic):
        expected = f"{expected_count} or more" if is_variadic else expected_count
        raise InputError("", f"calls {name} with {format_count(len(arguments), 'argument')}, but it takes {expected}")
    return _fold_operands(name, arguments) if is_variadic else Expression(name, arguments)


def _fold_operands(operator: str, operands: tuple[Expression, ...]) -> Expression:
    """Combine `operands` with an associative binary `operator`, as a balanced tree."""
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return Expression(
        operator, (_fold_operands(operator, operands[:middle]), _fold_operands(operator, operands[middle:]))
    )
