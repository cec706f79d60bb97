"""Checks that reject list cells whose items would be misread."""

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.missing_values import NA_SPELLINGS, POSSIBLY_MISSING_TEXTS
from evalcli.core.ragged import RaggedArray
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.table import Column, Table
from evalcli.targets.labels import KNOWN_PAIRS, DistinctTexts, LabelEncoder

_INDICATOR_PAIRS = (*KNOWN_PAIRS, ("n", "y"), ("f", "t"))
_UNCLOSED_BRACKET = r"""[(\[{][\pL\pN'"][^)\]}]*$"""
_UNOPENED_BRACKET = r"""^[^(\[{]*[\pL\pN'"][)\]}]"""


def check_brackets(items: DistinctTexts, hint: str) -> None:
    """Raise InputError if cells were split inside brackets, as in `Pets (cats, dogs)` or `frozenset({1, 2})`."""
    cells = arrow.from_strings(items.texts)
    if not arrow.contains_any(cells, *"([{") or not arrow.match_regex(cells, _UNOPENED_BRACKET).any():
        return
    is_unclosed = arrow.match_regex(cells, _UNCLOSED_BRACKET)
    if is_unclosed.any():
        index = int(is_unclosed.argmax())
        message = f"{quote_value(items.texts[index])} is cut off inside its brackets"
        raise InputError(items.locate_text(index), message, hint)


def check_detected_separator(separator: str, items: DistinctTexts) -> None:
    """Check the brackets of `items` if `separator` is one that also occurs within labels."""
    if separator in ";, ":
        check_brackets(items, "Write lists like a|b or ['a', 'b']. If the split is correct, set separator.")


def has_only_indicators(items: DistinctTexts) -> bool:
    """Return whether all `items` are among 0 and 1, Y and N, or another spelling of false and true."""
    texts = {text.casefold() for text in items.texts if text not in POSSIBLY_MISSING_TEXTS}
    return bool(texts) and any(texts <= set(pair) for pair in _INDICATOR_PAIRS)


def check_indicator_vectors(rows: RaggedArray, items: DistinctTexts, table: Table, is_ordered: bool) -> None:
    """Raise InputError for indicator vectors such as [1, 0, 1], which would be read as the set {0, 1}.

    They have one length, and repeat an item. Unless `is_ordered`, it suffices that both [1, 0] and [0, 1] occur.
    """
    is_vector = rows.sizes > 1
    if not is_vector.any() or np.ptp(rows.sizes[is_vector]):
        return
    text_codes, _ = arrow.encode_dictionary(arrow.from_strings(items.texts))
    rows = RaggedArray(rows.offsets, text_codes.take(rows.codes))
    is_invalid = rows.deduplicate_rows().sizes < rows.sizes
    if not is_invalid.any() and not is_ordered and not (rows.sizes == 1).any():
        first_items = rows.codes.take(rows.offsets[:-1][is_vector])
        is_invalid = is_vector & (np.ptp(first_items) > 0)
    if is_invalid.any():
        hint = "List the labels that are in the set, or give each label a column of its own."
        raise table.make_error(table.find_first_row(is_invalid), "this list seems to hold a flag for each label", hint)


def check_na_cells(cells: ArrowArray, encoder: LabelEncoder, table: Table, column: Column) -> None:
    """Raise InputError for a cell such as NA, which would be read as a prediction of one unknown item."""
    na_texts = [text for text in NA_SPELLINGS if encoder.encode_label(text) < 0]
    is_missing = arrow.is_in(arrow.trim_text(cells), na_texts)
    if is_missing.any():
        raise make_missing_value_error(table, table.find_first_row(is_missing), column)


def make_missing_value_error(table: Table, row: int, column: Column) -> InputError:
    """Return the error for a missing value in the prediction `column`."""
    message = f"column {quote_value(column.name)} has a missing value in place of a prediction"
    return table.make_error(row, message, "Give one for every test row. For a set, an empty cell predicts nothing.")
