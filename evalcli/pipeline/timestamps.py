"""Text to sortable times: numbers, ISO 8601, or a strptime format."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import Array
from evalcli._utils.text import parse_number
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray

_YEAR_MONTH = re.compile(r"\d{4}-\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TimeKind(StrEnum):
    """Times of different kinds cannot be compared. The values are used in messages."""

    INVALID = "not a time"
    NUMBER = "a number"
    LOCAL = "a time without a UTC offset"
    ZONED = "a time with a UTC offset"


TIME_KINDS = list(TimeKind)
_ARROW_TYPES = (
    (TimeKind.NUMBER, pa.int64()),
    (TimeKind.NUMBER, pa.float64()),
    (TimeKind.LOCAL, pa.timestamp("us")),
    (TimeKind.ZONED, pa.timestamp("us", "UTC")),
)


class ParsedTimes(NamedTuple):
    """For each of m texts: its number, or its microseconds since 1970, and its index in TIME_KINDS."""

    values: Array
    kinds: Array


def parse_times(texts: ArrowArray, time_format: str | None) -> ParsedTimes:
    """Parse the trimmed `texts`. Arrow converts a uniform column; any other is parsed text by text."""
    for kind, arrow_type in () if time_format else _ARROW_TYPES:
        with suppress(pa.ArrowInvalid):
            pc.cast(texts[:1], arrow_type)  # a cast that fails on every text is slow
            parsed = pc.cast(texts, arrow_type)
            values = arrow.to_numpy(parsed if kind is TimeKind.NUMBER else pc.cast(parsed, pa.int64()))
            kinds = np.where(np.isfinite(values), TIME_KINDS.index(kind), TIME_KINDS.index(TimeKind.INVALID))
            return ParsedTimes(values, kinds)
    times = [_parse_time(text, time_format) for text in texts.to_pylist()]
    return ParsedTimes(np.array([value for value, _ in times]), np.array([TIME_KINDS.index(kind) for _, kind in times]))


def _parse_time(text: str, time_format: str | None) -> tuple[float, TimeKind]:
    if not time_format and (number := parse_number(text)) is not None:
        return number, TimeKind.NUMBER
    moment = _parse_datetime(text, time_format)
    if moment is None:
        return 0, TimeKind.INVALID
    microseconds = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)
    return microseconds, TimeKind.ZONED if moment.tzinfo else TimeKind.LOCAL


def _parse_datetime(text: str, time_format: str | None) -> datetime | None:
    """ISO 8601 is accepted under any `time_format`, since typed dates are converted to it."""
    if time_format:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, time_format)
        if text.isdecimal():
            return None
    with suppress(ValueError):
        return datetime.fromisoformat(f"{text}-01" if _YEAR_MONTH.fullmatch(text) else text.replace(" UTC", "Z"))
    return None
