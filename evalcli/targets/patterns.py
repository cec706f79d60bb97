"""Matching of a pattern such as p_{label} against the columns of a file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evalcli._utils.text import normalize_label, parse_number
from evalcli.targets.labels import UNKNOWN, LabelEncoder

LABEL_PLACEHOLDER = "{label}"


class PatternMatches(NamedTuple):
    """The columns of a pattern.

    Attributes
    ----------
    label_columns
        One per label, in code order. For a column that the file lacks, the pattern with that label.
    unknown_labels
        By column name: the texts that match the placeholder and resemble a label, but are none.
    """

    label_columns: list[str]
    unknown_labels: dict[str, str]


def match_label_columns(pattern: str, encoder: LabelEncoder, column_names: Sequence[str]) -> PatternMatches:
    """Match `pattern` against `column_names`, ignoring case. An exact spelling takes precedence."""
    prefix, _, suffix = pattern.partition(LABEL_PLACEHOLDER)
    expression = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE)
    existing_names = set(column_names)
    has_numeric_labels = None not in map(parse_number, encoder.labels)
    # Without a delimiter next to the placeholder, "p{label}" would match "price".
    is_delimited = not (prefix[-1:] + suffix[:1]).isalnum()

    def is_label_like(text: str) -> bool:
        if has_numeric_labels:
            return parse_number(text) is not None
        # Under "p_{label}", "p_svm_cat" belongs to another model.
        return is_delimited and all(encoder.encode_label(word) < 0 for word in re.split(r"[_.]", text))

    matches = PatternMatches([pattern.replace(LABEL_PLACEHOLDER, label) for label in encoder.labels], {})
    for match in filter(None, map(expression.fullmatch, column_names)):
        text = normalize_label(match[1])
        code = encoder.encode_label(text)
        if code >= 0 and matches.label_columns[code] not in existing_names:
            matches.label_columns[code] = match[0]
        elif code == UNKNOWN and (prefix or suffix) and is_label_like(text):
            matches.unknown_labels[match[0]] = text
    return matches
