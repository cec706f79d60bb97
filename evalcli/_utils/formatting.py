"""Formatting of values, lists and counts for messages and tables."""

import math
from collections.abc import Iterable

_MAX_SUGGESTION_CHOICES = 5000


def quote_value(text: str) -> str:
    """Return `text` in double quotes, truncated to 60 characters."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def format_list(texts: Iterable[str], max_items: int = 12) -> str:
    """Join the first `max_items` of `texts` with commas, and count the remainder."""
    items = [text if len(text) <= 40 else f"{text[:37]}..." for text in texts]
    remainder = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return "1 row", "2,000 rows" or "3 queries"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def suggest_choice(text: str, choices: Iterable[str], plural_noun: str, max_items: int = 12) -> str:
    """Return a sentence that names the choice most similar to `text` or, if none is similar, lists `choices`."""
    from difflib import get_close_matches

    choice_by_key = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(text.casefold()[:100], list(choice_by_key)[:_MAX_SUGGESTION_CHOICES], n=1)
    if matches:
        return f"Did you mean {quote_value(choice_by_key[matches[0]])}?"
    if not choice_by_key:
        return f"There are no {plural_noun}."
    return f"The {plural_noun} are: {format_list(choice_by_key.values(), max_items)}."


def format_metric_value(value: float | None) -> str:
    """Format `value` with two decimals from 100, three from 0.1, and three significant digits below that."""
    if value is None:
        return "undefined"
    if math.isinf(value):
        return str(value)
    magnitude = abs(value)
    if magnitude and not 1e-5 <= magnitude < 1e15:
        return f"{value:.3e}"
    if magnitude >= 100:
        decimals = 2
    elif magnitude >= 0.1 or magnitude == 0:
        decimals = 3
    else:
        decimals = 2 - math.floor(math.log10(magnitude))
    return f"{value + 0.0:,.{decimals}f}"  # adding 0.0 turns -0.0 into 0.0


def format_constant(value: float) -> str:
    """Format `value` like a metric value, but an integer without decimals."""
    if float(value).is_integer() and abs(value) < 1e15:
        return f"{value + 0.0:,.0f}"
    return format_metric_value(value)


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage, with two decimals within 1% of 0 or 1."""
    if fraction is None or math.isinf(fraction):
        return format_metric_value(fraction)
    is_near_limit = 0 < min(abs(fraction), abs(1 - fraction)) < 0.01
    return f"{fraction + 0.0:,.{2 if is_near_limit else 0}%}"
