"""Conversion of text to labels, keywords and numbers. Specs and data files share these rules."""

import math
import re
import unicodedata
from functools import lru_cache

PRINTF_EXPONENT_PATTERN = r"[+-]?[0-9]\.[0-9]{6,}e\+[01][0-9]"  # the default format of numpy.savetxt
CONTROL_CHARACTER_PATTERN = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_INTEGER_WITH_DECIMALS = re.compile(r"([+-]?[0-9]+)\.0+")


def parse_number(text: str) -> float | None:
    """Return the value of a finite number in plain or scientific notation, or None for any other `text`."""
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    return None


def format_number(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return repr(float(value)).removesuffix(".0")


def normalize_label(text: str) -> str:
    """Return `text` trimmed, in Unicode form NFC, and with integers such as 1.0 or 1.000000e+00 written as 1."""
    text = unicodedata.normalize("NFC", text.strip())
    if "e+" in text and re.fullmatch(PRINTF_EXPONENT_PATTERN, text):
        value = float(text)
        if abs(value) < 2**53 and value.is_integer():
            return str(int(value))
    if text.endswith("0") and (match := _INTEGER_WITH_DECIMALS.fullmatch(text)):
        return match[1]
    return text


@lru_cache(maxsize=1024)
def normalize_keyword(text: str) -> str:
    """Return the canonical spelling of a spec key, a target type or a metric name."""
    return re.sub(r"[ -]+", "_", text.strip().casefold()).replace("epsilon", "eps").replace("ε", "eps")


def get_label_sort_key(label: str) -> tuple[bool, float, str]:
    """Return a key that sorts numeric labels by value, before all other labels."""
    number = parse_number(label)
    return number is None, number or 0.0, label


def escape_control_characters(text: str, keep: str = "") -> str:
    """Replace control and bidirectional characters, except those in `keep`, with Python escape sequences."""
    if text.isprintable():
        return text

    def escape_match(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep else match[0].encode("unicode_escape").decode()

    return re.sub(CONTROL_CHARACTER_PATTERN, escape_match, text)
