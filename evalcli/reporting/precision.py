"""Formatting of related numbers with a common number of decimals."""

import math
from collections.abc import Sequence

from evalcli._utils.formatting import format_constant, format_metric_value, format_percent
from evalcli.evaluation.results import Interval

_MIN_FIXED = 1e-5  # magnitudes outside this range are in scientific notation
_MAX_FIXED = 1e15


def format_column(
    values: Sequence[float | None], trims_integers: bool = False, max_extra_decimals: int = 2
) -> list[str]:
    """Format `values` with the same decimals. With `trims_integers`, a column of integers has none."""
    if trims_integers and all(value is not None and float(value).is_integer() for value in values):
        return [format_constant(value or 0.0) for value in values]
    decimals = choose_decimals(values, max_extra_decimals)
    return [format_fixed(value, decimals) for value in values]


def choose_decimals(values: Sequence[float | None], max_extra_decimals: int = 2) -> int:
    """Return the decimals of the largest value, or up to `max_extra_decimals` more for three digits of the smallest."""
    magnitudes = [abs(value) for value in values if value is not None and _MIN_FIXED <= abs(value) < _MAX_FIXED]
    min_decimals = len(format_metric_value(max(magnitudes, default=0.0)).partition(".")[2])
    smallest_decimals = 2 - math.floor(math.log10(min(magnitudes, default=1.0)))
    return max(min_decimals, min(smallest_decimals, min_decimals + max_extra_decimals))


def format_fixed(value: float | None, decimals: int) -> str:
    """Format `value` with `decimals`, unless that would round it to 0 or it is too large for fixed-point notation."""
    if value is not None and (value == 0 or 10.0**-decimals <= abs(value) < _MAX_FIXED):
        return f"{value + 0.0:,.{decimals}f}"
    return format_metric_value(value)


def format_estimate(value: float | None, interval: Interval | None, as_percent: bool = False) -> str:
    """Return "VALUE (LOW to HIGH)" with one precision, or "VALUE" if `interval` is None."""
    values = [value, *(interval or ())]
    decimals = choose_decimals(values, max_extra_decimals=0)
    text, *bounds = _format_percentages(values) if as_percent else [format_fixed(item, decimals) for item in values]
    return f"{text} ({' to '.join(bounds)})" if bounds else text


def _format_percentages(fractions: Sequence[float | None]) -> list[str]:
    decimals = max(len(format_percent(fraction).removesuffix("%").partition(".")[2]) for fraction in fractions)
    return [
        format_percent(fraction) if fraction is None or math.isinf(fraction) else f"{fraction + 0.0:,.{decimals}%}"
        for fraction in fractions
    ]
