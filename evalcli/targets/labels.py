"""The distinct texts of a target column to its labels. Classes, sets and rankings share these rules."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import IntArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value, suggest_choice
from evalcli._utils.missing_values import EMPTY_MARKERS, NA_SPELLINGS, POSSIBLY_MISSING_TEXTS
from evalcli._utils.text import get_label_sort_key, normalize_label, parse_number
from evalcli.config.target import TargetConfig
from evalcli.io.cells import SPREADSHEET_ERRORS, DictionaryColumn, list_normalized_labels
from evalcli.io.numbers import MISSING_TARGET_HINT

MISSING = -1  # the code of a missing value
UNKNOWN = -2  # the code of any other text that is not a label
CASE_FIX = "If they are the same, set ignore_case: true. If not, set ignore_case: false."
KNOWN_PAIRS = (("0", "1"), ("-1", "1"), ("-1", "+1"), ("no", "yes"), ("false", "true"))
_BOOLEAN_PAIRS = (("0", "1"), ("false", "true"))
_BOOLEAN_SYNONYMS = {"0": "false", "1": "true", "false": "0", "true": "1"}


def find_known_pair(labels: Iterable[str]) -> tuple[str, str] | None:
    """Return the (negative, positive) pair that contains all `labels`, ignoring case, or None."""
    folded_labels = {label.casefold() for label in labels}
    return next((pair for pair in KNOWN_PAIRS if folded_labels and folded_labels <= set(pair)), None)


def map_decimal_comma_integers(texts: Iterable[str]) -> dict[str, str]:
    """Return {"1,0": "1", ...} if all `texts` have that form, or else {}: among other labels, 1,0 could be a list."""
    integers = {}
    for text in texts:
        if match := re.fullmatch(r"(-?[0-9]+),00?", text):
            integers[text] = match[1]
        elif text not in POSSIBLY_MISSING_TEXTS:
            return {}
    return integers


class DistinctTexts(NamedTuple):
    """The normalized texts of one table. `locate_text` maps an index of `texts` to its first occurrence."""

    texts: list[str]
    locate_text: Callable[[int], str]

    @staticmethod
    def from_column(column: DictionaryColumn, locate_row: Callable[[int], str]) -> "DistinctTexts":
        """Use the dictionary of `column`, every entry of which must occur."""
        texts = list_normalized_labels(column.dictionary)
        return DistinctTexts(texts, lambda index: locate_row(column.find_first_row(index)))


class LabelEncoder:
    """Determines the labels of a target, and maps texts to their codes.

    Parameters
    ----------
    config
        Its `labels`, `relabel`, `na_values` and `ignore_case` take precedence over the data.
    table_texts
        The texts of each table, starting with train.
    is_binary
        Whether the target is binary. None if it is binary only when the labels are a known pair.
    """

    def __init__(
        self, config: TargetConfig, table_texts: Sequence[DistinctTexts], is_binary: bool | None = False
    ) -> None:
        self._config = config
        self._table_texts = table_texts
        self._relabel = _merge_decimal_comma_integers(table_texts, config.labels) | dict(config.relabel)
        texts = self._list_relabeled_texts()
        self._missing_texts = self._find_declared_missing(texts)
        texts = [text for text in texts if text not in self._missing_texts]
        if booleans := _unify_boolean_spellings(texts, config.labels):
            self._relabel = booleans | {old: booleans.get(new, new) for old, new in self._relabel.items()}
            texts = list(dict.fromkeys(booleans.get(text, text) for text in texts))
        if is_binary is None:
            is_binary = bool(find_known_pair(text for text in texts if text not in NA_SPELLINGS))
        if errors := SPREADSHEET_ERRORS.intersection(texts).difference(config.labels):
            raise self.make_error(
                min(errors), f"the target has the spreadsheet error {min(errors)}", MISSING_TARGET_HINT
            )
        self._missing_texts |= self._resolve_na_spellings(texts, is_binary)
        texts = [text for text in texts if text not in self._missing_texts]
        self._ignores_case = self._resolve_ignore_case(texts, is_binary)
        if config.labels:
            self.set_labels(config.labels)
            self._check_declared_labels(texts)
        else:
            first_spellings = {text.casefold() if self._ignores_case else text: text for text in reversed(texts)}
            self.set_labels(sorted(first_spellings.values(), key=get_label_sort_key))

    def set_labels(self, labels: Sequence[str]) -> None:
        """Assign the codes 0, 1, ... to `labels`."""
        self.labels = tuple(labels)
        self._codes = {label: code for code, label in enumerate(labels)}
        folded_labels = [label.casefold() for label in labels] if self._ignores_case else []
        counts = Counter(folded_labels)
        self._folded_codes = {label: code for code, label in enumerate(folded_labels) if counts[label] == 1}
        if len(labels) <= 2 and find_known_pair(labels) in _BOOLEAN_PAIRS:
            for code, label in enumerate(labels):
                synonym = _BOOLEAN_SYNONYMS[label.casefold()]
                self._folded_codes[synonym] = code

    def encode_label(self, text: str) -> int:
        """Return the index in `labels` of the normalized `text` after `relabel`, or MISSING or UNKNOWN."""
        return self._look_up_code(self._relabel.get(text, text))

    def encode_labels(self, texts: Iterable[str]) -> IntArray:
        """Return `encode_label` of each of `texts`."""
        return np.fromiter(map(self.encode_label, texts), np.int32)

    def check_case(self, items: DistinctTexts, unknown_indices: Sequence[int]) -> None:
        """Raise InputError if an unknown predicted item differs from a label only in case: it would score as a miss."""
        if not unknown_indices or self._config.ignore_case is not None:
            return
        labels_by_folded = {label.casefold(): label for label in self.labels}
        for index in unknown_indices:
            if label := labels_by_folded.get(items.texts[index].casefold()):
                message = f"{quote_value(items.texts[index])} and the label {quote_value(label)} differ only in case"
                raise InputError(items.locate_text(index), message, CASE_FIX)

    def make_error(self, text: str, message: str, hint: str) -> InputError:
        """Return an error at the first cell that is `text` after `relabel`."""
        locations = (
            table.locate_text(index)
            for table in self._table_texts
            for index, cell in enumerate(table.texts)
            if self._relabel.get(cell, cell) == text
        )
        return InputError(next(locations), message, hint)

    def _list_relabeled_texts(self) -> list[str]:
        texts = (self._relabel.get(text, text) for table in self._table_texts for text in sorted(table.texts))
        return list(dict.fromkeys(texts))

    def _look_up_code(self, text: str) -> int:
        if text in self._missing_texts:
            return MISSING
        code = self._codes.get(text, UNKNOWN)
        return self._folded_codes.get(text.casefold(), UNKNOWN) if code == UNKNOWN else code

    def _check_declared_labels(self, texts: Sequence[str]) -> None:
        for text in texts:
            if self._look_up_code(text) == UNKNOWN:
                hint = f"{suggest_choice(text, self.labels, 'labels')} Add it to labels, relabel or na_values."
                raise self.make_error(text, f"{quote_value(text)} is not one of the labels", hint)

    def _find_declared_missing(self, texts: Sequence[str]) -> set[str]:
        """Return the empty markers, `na_values`, and the `texts` that are numerically equal to one of those."""
        na_texts = set(map(normalize_label, self._config.na_values or ()))
        na_numbers = set(map(parse_number, na_texts)) - {None}
        equal_texts = [text for text in texts if parse_number(text) in na_numbers] if na_numbers else []
        return na_texts.union(equal_texts, EMPTY_MARKERS.difference(self._config.labels))

    def _resolve_na_spellings(self, texts: Sequence[str], is_binary: bool) -> set[str]:
        """Return the `texts` such as NA that are missing values. Raise InputError if they could also be labels."""
        config = self._config
        na_texts = [text for text in texts if text in NA_SPELLINGS]
        if not na_texts or config.na_values == ():
            return set()
        if config.labels:
            return {text for text in na_texts if text.casefold() not in map(str.casefold, config.labels)}
        if is_binary:
            other_texts = [text for text in texts if text not in NA_SPELLINGS]
            is_second_label = len(other_texts) == len(na_texts) == 1 and not find_known_pair(other_texts)
            return set() if is_second_label else set(na_texts)
        if config.na_values is None:
            message = f"{quote_value(na_texts[0])} could be a label or a missing value"
            hint = f"To drop such rows, set na_values: [{format_list(na_texts)}]."
            raise self.make_error(na_texts[0], message, f"{hint} To keep it as a label, set na_values: [].")
        return set()

    def _resolve_ignore_case(self, texts: Sequence[str], is_binary: bool) -> bool:
        """Return whether spellings that differ only in case are one label. Raise InputError if that is ambiguous."""
        if self._config.ignore_case is not None:
            return self._config.ignore_case
        if self._config.labels:
            return True
        if is_binary:
            return len(texts) > 2 or bool(find_known_pair(texts)) or len(set(map(str.casefold, texts))) == 2
        first_spellings: dict[str, str] = {}
        for text in texts:
            first_spelling = first_spellings.setdefault(text.casefold(), text)
            if first_spelling != text:
                message = f"the labels {quote_value(first_spelling)} and {quote_value(text)} differ only in case"
                raise self.make_error(text, message, CASE_FIX)
        return False


def _unify_boolean_spellings(texts: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Map True and False to 1 and 0, or the reverse, if `labels` and `texts` have both and nothing else.

    The spelling of `labels`, or else of the first of `texts`, is kept.
    """
    values = [text for text in (*labels, *texts) if text not in NA_SPELLINGS]
    if not values or any(text.casefold() not in _BOOLEAN_SYNONYMS for text in values):
        return {}
    keeps_digits = values[0].isdigit()
    if any(label.isdigit() != keeps_digits for label in labels):
        return {}
    spellings = {"false": "False", "true": "True"} | {text.casefold(): text for text in reversed(values)}
    synonyms = {text: _BOOLEAN_SYNONYMS[text.casefold()] for text in values if text.isdigit() != keeps_digits}
    return {text: spellings.get(synonym, synonym) for text, synonym in synonyms.items()}


def _merge_decimal_comma_integers(table_texts: Sequence[DistinctTexts], labels: Sequence[str]) -> dict[str, str]:
    """Merge `map_decimal_comma_integers` of all tables. Return {} if a table or `labels` has such a text as a label."""
    integers: dict[str, str] = {}
    literal_labels = [labels]
    for table in table_texts:
        table_integers = map_decimal_comma_integers(table.texts)
        integers |= table_integers
        if not table_integers:
            literal_labels.append(table.texts)
    return integers if all(integers.keys().isdisjoint(texts) for texts in literal_labels) else {}
