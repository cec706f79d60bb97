"""Parsing of numbers, with currencies, percent signs, thousands separators or a decimal comma."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray, compute_offsets
from evalcli._utils.formatting import quote_value
from evalcli._utils.missing_values import MISSING_NUMBER_TEXTS
from evalcli._utils.text import parse_number
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import (
    SPREADSHEET_ERRORS,
    TYPED_NUMBER_SUFFIX,
    convert_to_float,
    convert_to_text,
    normalize_labels,
)
from evalcli.io.source import CellParseError, Source
from evalcli.io.units import CURRENCY_PATTERN, extract_units

MISSING_TARGET_HINT = "Correct it or, if it means missing, list it under na_values."

_SAMPLE_SIZE = 16
_NUMERIC_TYPE_TESTS = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
_POINT_XOR_COMMA = ord(".") ^ ord(",")  # a single bit
_SPACE = r"[ \x{a0}\x{2009}\x{202f}]"
_THOUSANDS_PATTERNS = {",": ",", ".": ",", " ": _SPACE, "'": "['’]"}  # after `_swap_separators`, "." is ","
_AMBIGUOUS_PATTERN = r"^[^.,0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^.,0-9]*$"
# A cheap filter, since the full pattern is slow to compile.
_NUMBER_PREFIX = re.compile(r"\W*(?:(?:[A-Z]{1,2}\$|[A-Z]{3}|kr|zł|Kč)\W*)?(?:\d|-)")
_IS_PLAIN_NUMBER_BYTE = np.isin(np.arange(256), list(b"0123456789.eE+-"))


def _build_number_pattern(thousands: str | None) -> str:
    """Return the RE2 pattern of a formatted number with a decimal point. `thousands` None allows any separator."""
    separators = {_THOUSANDS_PATTERNS[key] for key in (_THOUSANDS_PATTERNS if thousands is None else thousands)}
    integers = [r"\d+", *(rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+" for separator in separators)]
    if "," in separators:
        integers.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # lakhs and crores
    fixed_point = rf"(?:(?:{'|'.join(integers)})(?:\.\d*)?|\.\d+)"
    number = rf"{fixed_point}(?:[eE][+-]?\d+)?"
    currency, sign, gap = CURRENCY_PATTERN, "[-+−]", f"{_SPACE}*"
    amount = rf"(?:{currency}{gap}{number}|{number}(?:{gap}{currency})?|{fixed_point}{gap}%)"
    signed_amount = rf"(?:{sign}{gap})?{amount}|\({amount}\)|{currency}{gap}(?:{sign}{number}|\({number}\))"
    accounting_zero = rf"{currency}{gap}-|-{gap}{currency}"
    return rf"^(?:{signed_amount}|{accounting_zero})$"


def filter_numeric_texts(texts: Sequence[str]) -> list[str]:
    """Return those of the trimmed `texts` that are a number with either decimal separator."""
    plain_numbers = [text for text in texts if parse_number(text) is not None]
    candidates = [text for text in texts if parse_number(text) is None and _NUMBER_PREFIX.match(text)]
    if not candidates:
        return plain_numbers
    cells, pattern = arrow.from_strings(candidates), _build_number_pattern(None)
    is_number = arrow.match_regex(cells, pattern) | arrow.match_regex(_swap_separators(cells), pattern)
    return [*plain_numbers, *compress(candidates, is_number)]


def _swap_separators(cells: ArrowArray) -> ArrowArray:
    """Exchange points and commas."""
    offsets, data = arrow.get_buffers(cells)
    is_separator = (data | _POINT_XOR_COMMA) == ord(".")
    return arrow.from_buffers(offsets, data ^ is_separator.view(np.uint8) * _POINT_XOR_COMMA)


class NumberFormatError(CellParseError):
    """A cell whose `text` is not a number with the decimal separator that was tried."""

    def __init__(self, row: int, text: str) -> None:
        if text in SPREADSHEET_ERRORS:
            super().__init__(row, f"has the spreadsheet error {text}")
        else:
            super().__init__(row, f"has {quote_value(text)}, which is not a number")
        self.text = text


class NumberParser:
    """Parses one column of one source with the separator `decimal`, and records the evidence for that separator.

    Attributes
    ----------
    is_decimal_certain
        Whether the spec or a cell rules out the other decimal separator.
    ambiguous_example
        A cell that the other decimal separator would read as another number.
    formatted_example
        A cell with more than digits and a decimal separator.
    units
        The currencies and percent signs that occur.
    """

    def __init__(self, source: Source, decimal: str, na_values: tuple[str, ...], relabel: Mapping[str, str]) -> None:
        self.decimal = decimal
        self.is_decimal_certain = decimal == "," or source.dialect.decimal is not None
        self.ambiguous_example: str | None = None
        self.formatted_example: str | None = None
        self.units: set[str] = set()
        self._thousands = source.dialect.thousands
        self._na_values = na_values
        self._relabel = relabel
        self._is_any_point_decimal = source.delimiter in (",", None)
        self._is_plain = True  # a failing cast is slow, so it is not tried again after a failure

    def parse_cells(self, cells: ArrowArray) -> FloatArray:
        """Return the values of `cells` of any type, with NaN for missing values. Raises CellParseError."""
        if self._relabel:
            cells = convert_to_text(cells)
            indices = arrow.find_indices(normalize_labels(cells), self._relabel)
            replacements = arrow.take(arrow.from_strings(self._relabel.values()), indices.clip(0))
            cells = arrow.select_where(indices >= 0, replacements, cells)
        if any(has_type(cells.type) for has_type in _NUMERIC_TYPE_TESTS):
            values = arrow.to_numpy(convert_to_float(cells), null=np.nan)
        else:
            values = self._parse_text(convert_to_text(cells))
        is_infinite = np.isinf(values)
        if is_infinite.any():
            if {"inf", "-inf"}.isdisjoint(self._na_values):
                row = int(is_infinite.argmax())
                raise CellParseError(row, f"has {quote_value(str(cells[row]))}, which is not finite")
            values = np.where(is_infinite, np.nan, values)
        na_texts = (text.replace(",", ".") if self.decimal == "," else text for text in self._na_values)
        na_numbers = [number for number in map(parse_number, na_texts) if number is not None]
        return np.where(np.isin(values, na_numbers), np.nan, values) if na_numbers else values

    def _parse_text(self, cells: ArrowArray) -> FloatArray:
        if self._is_plain and not self.is_decimal_certain and cast_to_float(cells[:_SAMPLE_SIZE]) is None:
            self._parse_formatted(cells[:_SAMPLE_SIZE])  # with the wrong separator, this fails sooner than a block
        if self._is_plain:
            values = cast_to_float(self._convert_to_decimal_point(cells))
            if values is not None and not np.isinf(values).any():
                self._record_evidence(cells[:_SAMPLE_SIZE])
                self._record_evidence(cells)
                return values
            self._is_plain = False
        return self._parse_formatted(cells)

    def _parse_formatted(self, cells: ArrowArray) -> FloatArray:
        values = np.full(len(cells), np.nan)
        is_typed = arrow.ends_with(cells, TYPED_NUMBER_SUFFIX)
        cells = arrow.trim_text(cells)
        typed_values = cast_to_float(arrow.take(cells, np.flatnonzero(is_typed)))
        if typed_values is None:
            is_typed = np.zeros_like(is_typed)
        else:
            values[is_typed] = typed_values
        is_missing = arrow.is_in(pc.ascii_lower(cells), MISSING_NUMBER_TEXTS) | arrow.is_in(cells, self._na_values)
        rows = np.flatnonzero(~(is_missing | is_typed))
        texts = arrow.take(cells, rows)
        point_texts = self._convert_to_decimal_point(texts)
        numbers = None if self.formatted_example else cast_to_float(point_texts)
        if numbers is None:
            is_valid = arrow.match_regex(point_texts, _build_number_pattern(self._thousands))
            if not is_valid.all():
                raise NumberFormatError(rows[is_valid.argmin()], texts[is_valid.argmin()].as_py())
            units = _find_units(point_texts)
            self.units.update(units)
            numbers = arrow.to_numpy(_strip_formatting(point_texts, units).cast(pa.float64()))
            if not self.formatted_example:
                self.formatted_example = texts[arrow.match_regex(point_texts, r"[^0-9.eE+-]").argmax()].as_py()
        self._record_evidence(texts)
        values[rows] = numbers
        return values

    def _convert_to_decimal_point(self, cells: ArrowArray) -> ArrowArray:
        return cells if self.decimal == "." else _swap_separators(cells)

    def _record_evidence(self, cells: ArrowArray) -> None:
        """Record whether `cells`, which are valid with a decimal point, rule out a decimal comma."""
        if self.is_decimal_certain:
            return
        if self._is_any_point_decimal and arrow.contains_any(cells, "."):
            self.is_decimal_certain = True
        elif arrow.contains_any(cells, ".", ","):
            is_ambiguous = arrow.match_regex(cells, _AMBIGUOUS_PATTERN)
            if (arrow.match_regex(cells, "[.,]") & ~is_ambiguous).any():
                self.is_decimal_certain = True
            elif not self.ambiguous_example:
                self.ambiguous_example = cells[is_ambiguous.argmax()].as_py()


def cast_to_float(cells: ArrowArray) -> FloatArray | None:
    """Return the values of the text array `cells`, with NaN for empty cells, or None unless all are plain numbers."""
    offsets, data = arrow.get_buffers(cells)
    is_filled = offsets[1:] != offsets[:-1]
    if not is_filled.all():
        cells = arrow.from_buffers(offsets, data, np.packbits(is_filled, None, "little"))
    try:
        return arrow.to_numpy(cells.cast(pa.float64()), null=np.nan)
    except pa.ArrowInvalid:
        return None


def _find_units(cells: ArrowArray) -> set[str]:
    """Return the currencies and percent signs of valid formatted numbers."""
    offsets, data = arrow.get_buffers(cells)
    without_digits = _filter_bytes(offsets, data, (data < ord("0")) | (data > ord("9")))  # has few distinct values
    return set(extract_units(pc.unique(without_digits)).to_pylist()) - {""}


def _strip_formatting(cells: ArrowArray, units: set[str]) -> ArrowArray:
    """Return valid formatted numbers, which have `units`, as plain numbers."""
    replacements = {"−": "-", "(": "-"} | {unit: "" for unit in units if "E" in unit} | {"%": "e-2"}
    for old, new in replacements.items():
        if arrow.contains_any(cells, old):
            cells = pc.replace_substring(cells, old, new)
    offsets, data = arrow.get_buffers(cells)
    cells = _filter_bytes(offsets, data, _IS_PLAIN_NUMBER_BYTE.take(data))
    return arrow.select_where(arrow.is_in(cells, ["-"]), arrow.from_strings(["0"])[0], cells) if units else cells


def _filter_bytes(offsets: IntArray, data: Array, keep_mask: BoolArray) -> ArrowArray:
    return arrow.from_buffers(compute_offsets(keep_mask)[offsets], data[keep_mask])
