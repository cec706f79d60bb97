"""Sources whose cells have types: Parquet files, Arrow tables and pandas DataFrames."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from evalcli._utils.errors import InputError
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import convert_objects, from_objects, list_normalized_labels
from evalcli.io.options import CsvDialect, ReadOptions
from evalcli.io.source import HIDDEN_INDEX, Block, Source, normalize_column_name

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROW_COUNT = 1 << 18
_UNNAMED_INDEX_PREFIX = "__index_level_"


class _ArrowSchemaSource(Source):
    """A source with an Arrow schema, whose pandas metadata may describe an index."""

    def _read_schema(self, schema: Any) -> None:
        self._schema = schema
        # For each column, and last for a hidden index: the position of its field, or the range that replaces one.
        self._fields: list[int | range] = [
            position for position, name in enumerate(schema.names) if not name.startswith(_UNNAMED_INDEX_PREFIX)
        ]
        names = [name for name in schema.names if not name.startswith(_UNNAMED_INDEX_PREFIX)]
        match (schema.pandas_metadata or {}).get("index_columns"):
            case [str(name)] if name in names:
                self.index_column = names.index(name)
            case [str(name)] if name in schema.names:
                self._fields.append(schema.names.index(name))
                self.index_column = HIDDEN_INDEX
            case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
                # The metadata survives operations on an Arrow table that change its rows.
                if len(range(start, stop, step)) == self._count_rows():
                    self._fields.append(range(start, stop, step))
                    self.index_column = HIDDEN_INDEX
                    if name is not None and str(name) not in names:
                        self.index_column = len(names)
                        names.append(str(name))
        self.columns = [normalize_column_name(name) for name in names]

    @abstractmethod
    def _count_rows(self) -> int:
        """Return the number of rows."""

    def estimate_row_count(self) -> int:
        return self._count_rows()

    def get_ordered_categories(self, name: str) -> list[str] | None:
        index = self.find_column(name)
        field = self._fields[index]
        if isinstance(field, range) or not getattr(self._schema.field(field).type, "ordered", False):
            return None
        for block in self.iter_blocks([index]):
            return list_normalized_labels(from_objects(block()[0].dictionary.to_pylist()))
        return None


def _convert_range(values: range) -> ArrowArray:
    return arrow.from_numpy(np.arange(values.start, values.stop, values.step))


class ParquetSource(_ArrowSchemaSource):
    """A Parquet file. Each row group is a block."""

    def __init__(self, path: str, name: str, dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__(name, dialect, options)
        self._path = path
        with self._open_file() as file:
            self._group_sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            self._read_schema(file.schema_arrow)

    def _count_rows(self) -> int:
        return sum(self._group_sizes)

    @contextmanager
    def _open_file(self, **options: Any) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        try:
            with pa.OSFile(self._path) as file:
                yield ParquetFile(file, pre_buffer=False, page_checksum_verification=True, **options)
        except (pa.ArrowException, OSError) as error:
            raise InputError(self.name, f"this is not a readable Parquet file ({error})", "Write it again.") from None

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        fields = [self._fields[index] for index in column_indices]
        with self._open_file() as file:
            metadata = file.metadata
        start = 0
        for group, row_count in enumerate(self._group_sizes):
            if self.options.report_progress:
                self.options.report_progress(self.name, group, len(self._group_sizes))
            if row_count:
                yield partial(self._read_row_group, metadata, group, slice(start, start + row_count), fields)
            start += row_count

    def seek_row(self, row: int) -> tuple[int, Iterator[Block]]:
        blocks = self.iter_blocks(range(len(self.columns)))
        for row_count in filter(None, self._group_sizes):
            if row < row_count:
                break
            row -= row_count
            next(blocks)
        return row, blocks

    def _read_row_group(self, metadata: Any, group: int, rows: slice, fields: list[int | range]) -> list[ArrowArray]:
        stored = {field: self._schema.field(field) for field in fields if isinstance(field, int)}
        text_names = [field.name for field in stored.values() if field.type in (pa.string(), pa.large_string())]
        with self._open_file(metadata=metadata, read_dictionary=text_names) as file:
            table = file.read_row_group(group, [field.name for field in stored.values()], use_threads=False)
        return [
            _convert_range(field[rows])
            if isinstance(field, range)
            else arrow.concatenate_arrays(
                table.column(table.schema.get_all_field_indices(stored[field].name)[0]).chunks
            )
            for field in fields
        ]


class ArrowTableSource(_ArrowSchemaSource):
    """A `pyarrow.Table`. Its columns are not copied."""

    def __init__(self, table: Any, name: str, dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__(name, dialect, options)
        self._table = table
        self._read_schema(table.schema)

    def _count_rows(self) -> int:
        return len(self._table)

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        fields = [self._fields[index] for index in column_indices]
        # Floats need no parsing, and as a single block they need no concatenation either.
        are_floats = all(isinstance(field, int) and self._schema.field(field).type == pa.float64() for field in fields)
        step = max(len(self._table), 1) if are_floats else _BLOCK_ROW_COUNT
        for start in range(0, len(self._table), step):
            yield partial(self._slice_columns, slice(start, start + step), fields)

    def _slice_columns(self, rows: slice, fields: list[int | range]) -> list[ArrowArray]:
        return [
            _convert_range(field[rows])
            if isinstance(field, range)
            else arrow.concatenate_arrays(self._table.column(field)[rows].chunks)
            for field in fields
        ]


def read_arrow_stream(frame: object, name: str) -> Any:
    """Return the `pyarrow.Table` of an object with the method `__arrow_c_stream__`."""
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, TypeError) as error:
        message = f"this {type(frame).__name__} cannot be read as a table ({error})"
        raise InputError(name, message, "Give a pandas, polars or pyarrow table.") from None


class PandasSource(Source):
    """A pandas DataFrame. Only the requested columns are converted, so the others may hold any objects."""

    def __init__(self, frame: "pd.DataFrame", name: str, dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__(name, dialect, options)
        self._frame = frame
        names = [str(column) for column in frame.columns]
        level_names = [None if level is None else str(level) for level in frame.index.names]
        self._levels = [level for level, level_name in enumerate(level_names) if level_name not in (None, *names)]
        names = [*(str(level_names[level]) for level in self._levels), *names]
        self.columns = [normalize_column_name(column) for column in names]
        if len(level_names) == 1:
            self.index_column = 0 if self._levels else HIDDEN_INDEX

    def estimate_row_count(self) -> int:
        return len(self._frame)

    def _get_series(self, index: int) -> "pd.Series[Any]":
        if index >= len(self._levels):
            return self._frame.iloc[:, index - len(self._levels)]
        return self._frame.index.get_level_values(0 if index == HIDDEN_INDEX else self._levels[index]).to_series()

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        columns = [self._get_series(index) for index in column_indices]
        for start in range(0, len(self._frame), _BLOCK_ROW_COUNT):
            yield partial(list, [_convert_series(series.iloc[start : start + _BLOCK_ROW_COUNT]) for series in columns])

    def locate_row(self, row: int) -> str:
        return self.name if row < 0 else f"{super().locate_row(row)} (index {self._frame.index[row]})"

    def get_ordered_categories(self, name: str) -> list[str] | None:
        series = self._get_series(self.find_column(name))
        if not getattr(series.dtype, "ordered", False):
            return None
        return list_normalized_labels(from_objects(series.cat.categories))


def _convert_series(series: "pd.Series[Any]") -> ArrowArray:
    if series.dtype == object:
        return convert_objects(series.to_numpy())
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        cells = pa.array(series, from_pandas=True)
        # Only pandas can format its periods and intervals.
        if not isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType):
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return from_objects(series.astype(object))
