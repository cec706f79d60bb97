"""Detection of the time and series columns of a file, for `evalcli init`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from evalcli._utils.errors import InputError
from evalcli.core.series_history import SeriesHistory
from evalcli.io import arrow
from evalcli.io.cells import list_distinct_texts
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import CellParseError, Source
from evalcli.io.table import Column
from evalcli.pipeline.timestamps import TIME_KINDS, TimeKind, parse_times

_SAMPLE_ROW_COUNT = 200
_MAX_COLUMN_COUNT = 100
_MAX_SERIES_CANDIDATES = 8
_MIN_MEAN_SERIES_LENGTH = 4
_DATED_KINDS = (TIME_KINDS.index(TimeKind.LOCAL), TIME_KINDS.index(TimeKind.ZONED))


class DetectedTime(NamedTuple):
    """Values for the keys `time` and `series`. `is_unique` is whether they identify each row, as a task requires."""

    time: str
    series: tuple[str, ...] = ()
    is_unique: bool = False


def detect_time_columns(
    sources: Sequence[Source], reader: TableReader, excluded: Collection[str]
) -> DetectedTime | None:
    """Return the first column of dates that is not among the `excluded` names, or None."""
    source = sources[0]
    names = [name for name in source.columns if name and name not in excluded][:_MAX_COLUMN_COUNT]
    try:
        samples = _sample_columns(source, names)
        time = next((name for name, texts in samples.items() if _has_dates(texts)), None)
        if time is None:
            return None
        identifiers = [
            name for name, texts in samples.items() if name != time and not any("." in text for text in texts)
        ]
        return _find_series_column(sources, reader, time, identifiers[:_MAX_SERIES_CANDIDATES])
    except (CellParseError, InputError):  # a column that the task does not use is unreadable
        return None


def _sample_columns(source: Source, names: Sequence[str]) -> dict[str, list[str]]:
    for read_block in source.iter_first_blocks([source.find_column(name) for name in names]) if names else ():
        samples = [list_distinct_texts(cells[:_SAMPLE_ROW_COUNT]) for cells in read_block()]
        if samples[0]:
            return dict(zip(names, samples, strict=True))
    return {}


def _has_dates(texts: Sequence[str]) -> bool:
    kinds = set(parse_times(arrow.from_strings(text.strip() for text in texts), None).kinds.tolist())
    return len(kinds) == 1 and kinds.pop() in _DATED_KINDS


def _find_series_column(
    sources: Sequence[Source], reader: TableReader, time: str, candidates: Sequence[str]
) -> DetectedTime:
    [table] = reader.read([ReadRequest(sources, [Column(name, "label") for name in (time, *candidates)])])
    times = table.get_labels(Column(time, "label")).drop_unused()
    if not _has_dates(times.dictionary.to_pylist()):
        return DetectedTime(time)
    if len(times.dictionary) == table.row_count:
        return DetectedTime(time, is_unique=table.row_count >= _MIN_MEAN_SERIES_LENGTH)
    for name in candidates:
        codes = table.get_labels(Column(name, "label")).codes
        has_long_series = np.count_nonzero(np.bincount(codes)) * _MIN_MEAN_SERIES_LENGTH <= table.row_count
        if has_long_series and len(SeriesHistory(codes, times.codes).rows) == table.row_count:
            return DetectedTime(time, (name,), is_unique=True)
    return DetectedTime(time)
