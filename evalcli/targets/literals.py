"""List literals, as Python, numpy and JSON write them, to the text form of typed lists."""

import json
import re

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import BoolArray
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import ITEM_TERMINATOR
from evalcli.io.source import CellParseError

LITERAL_PATTERN = r"""(?s)^(?:\[.*\]|\{.*\}|\(\s*(?:['"].*|[^()]*,[^()]*)?\)|set\(\))$"""
_TEXT_AFTER_BRACKET = r"""^\[[^'"]*\].|^\{[^'"]*\}."""
_STARTS_WITH_QUOTED_ITEM = r"""^[\[{(]\s*['"]"""
_ABBREVIATED = r"""^\[\s*(?:(?:'[^']*'|"[^"]*"|[^\s,'"]+)[\s,]+)+\.\.\.[\s,\]]"""
_NESTED = r"""(?s)^(?:\{\s*(?:'[^']*'|"[^"]*"|\d+)\s*:.*\}|\[\s*[\[({]\s*['"\d][^|]*[\])}]\s*\])$"""
_INTEGRAL_FLOATS = r"^\[(?:\s*-?\d+\.)+\s*\]$"  # numpy writes [1. 2.]
_SIMPLE_ITEM = r"""(?:'[^'",\\]*'|"[^'",\\]*")"""
_SIMPLE_ITEMS = rf"^\s*{_SIMPLE_ITEM}(?:\s*,\s*{_SIMPLE_ITEM})*[\s,]*$"
_ITEM = re.compile(r"""[\s,]*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,'"]+))[\s,]*""", re.DOTALL)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.", re.DOTALL)


def convert_literals(cells: ArrowArray) -> ArrowArray:
    """Convert the list literals among the trimmed `cells`.

    A literal with quoted items becomes a typed list. Any other only loses its brackets, and is split at the separator.
    """
    if not arrow.contains_any(cells, *"[{("):
        return cells
    if arrow.contains_any(cells, "np."):
        cells = pc.replace_substring_regex(cells, r"np\.\w+\(([^()]*)\)", r"\1")
    if arrow.contains_any(cells, "."):
        cells = arrow.select_where(
            arrow.match_regex(cells, _INTEGRAL_FLOATS), pc.replace_substring(cells, ".", ""), cells
        )
    is_literal = arrow.match_regex(cells, LITERAL_PATTERN) & ~arrow.match_regex(cells, _TEXT_AFTER_BRACKET)
    _check_literals(cells, is_literal)
    contents = arrow.trim_text(pc.utf8_slice_codeunits(pc.replace_substring(cells, "set()", "()"), 1, -1))
    cells = arrow.select_where(is_literal, contents, cells)
    return _unquote_items(cells, is_literal) if arrow.contains_any(cells, "'", '"') else cells


def _check_literals(cells: ArrowArray, is_literal: BoolArray) -> None:
    def reject_rows(is_invalid: BoolArray, message: str, hint: str) -> None:
        if is_invalid.any():
            raise CellParseError(int(is_invalid.argmax()), message, hint)

    if arrow.contains_any(cells, ":", "]]", ")]", "}]"):
        is_nested = arrow.match_regex(cells, _NESTED)
        reject_rows(is_nested, "has a mapping or a nested list", "Write a flat list, like ['a', 'b'].")
    is_closed = is_literal | arrow.ends_with(cells, ITEM_TERMINATOR)
    is_unclosed = arrow.match_regex(cells, _STARTS_WITH_QUOTED_ITEM) & ~is_closed
    reject_rows(is_unclosed, "has a list that is not closed", "Close it with its bracket.")
    if arrow.contains_any(cells, "..."):
        is_abbreviated = is_literal & arrow.match_regex(cells, _ABBREVIATED)
        hint = "Save it as a list, not as a numpy array."
        reject_rows(is_abbreviated, "has a list that was shortened with ...", hint)


def _unquote_items(cells: ArrowArray, is_literal: BoolArray) -> ArrowArray:
    """Convert the contents of literals with quoted items. Only cells with escapes or commas in an item need Python."""
    is_simple = is_literal & arrow.match_regex(cells, _SIMPLE_ITEMS)
    complex_rows = np.flatnonzero(is_literal & ~is_simple)
    complex_rows = complex_rows[arrow.match_regex(arrow.take(cells, complex_rows), r"""(?:^|[\s,])['"]""")]
    parsed = arrow.from_strings(map(_parse_items, arrow.take(cells, complex_rows).to_pylist(), complex_rows.tolist()))
    offsets, content = arrow.copy_buffers(cells)
    to_terminators = bytes.maketrans(b",'\"", ITEM_TERMINATOR.encode() * 3)  # the resulting empty items are dropped
    cells = arrow.select_where(is_simple, arrow.from_buffers(offsets, content.translate(to_terminators)), cells)
    order = np.arange(len(cells))
    order[complex_rows] = len(cells) + np.arange(len(complex_rows))
    return arrow.take(arrow.concatenate_arrays([cells, parsed]), order)


def _parse_items(text: str, row: int) -> str:
    items, position = [], 0
    while position < len(text):
        match = _ITEM.match(text, position)
        if not match:
            raise CellParseError(row, "has a list with a quote that is not closed", "Write it like ['a', 'b'].")
        items.append(_ESCAPE.sub(_decode_escape, match[1] or match[2] or match[3] or "") + ITEM_TERMINATOR)
        position = match.end()
    return "".join(items)


def _decode_escape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) == 2 and escape[1] not in "ntr":
        return escape[1]
    json_escape = escape.replace("\\x", "\\u00")
    return str(json.loads(f'"{json_escape}"'))
