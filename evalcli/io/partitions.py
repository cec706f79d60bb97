"""A file of a Hive-partitioned directory, with its partition values as constant columns."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.source import HIDDEN_INDEX, Block, Source, normalize_column_name


class PartitionedSource(Source):
    """The `partitions` (name, value), followed by the columns of `file`. A column of the file takes precedence."""

    def __init__(self, file: Source, partitions: Sequence[tuple[str, str]]) -> None:
        super().__init__(file.name, file.dialect, file.options)
        values = {normalize_column_name(name): value for name, value in partitions if not file.has_column(name)}
        self._file = file
        self._values = list(values.values())
        self.columns = [*values, *file.columns]
        self.has_header = file.has_header
        self.delimiter = file.delimiter
        self.diagnostics = file.diagnostics
        self.declared_summary_rows = file.declared_summary_rows
        self.version = file.version
        if file.index_column is not None:
            self.index_column = HIDDEN_INDEX

    @property
    def named_columns(self) -> list[str]:
        return self._file.named_columns

    @property
    def is_small(self) -> bool:
        return self._file.is_small

    @property
    def identity(self) -> Hashable:
        return self._file.identity and (self._file.identity, *self.columns[: len(self._values)], *self._values)

    def discover_column(self, name: str) -> None:
        self._file.discover_column(name)
        self.columns[len(self._values) :] = self._file.columns
        self.clear_column_lookup()

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[Block]:
        file_indices = [self._get_file_index(index) for index in column_indices if not self._is_partition(index)]
        for block in self._file.iter_blocks(file_indices or [0]):  # some column must give the row count
            yield partial(self._add_partitions, block, column_indices)

    def estimate_row_count(self) -> int:
        return self._file.estimate_row_count()

    def locate_row(self, row: int) -> str:
        return self._file.locate_row(row)

    def get_ordered_categories(self, name: str) -> list[str] | None:
        return self._file.get_ordered_categories(name) if self._file.has_column(name) else None

    def _is_partition(self, index: int) -> bool:
        return 0 <= index < len(self._values)

    def _get_file_index(self, index: int) -> int:
        if index == HIDDEN_INDEX and self._file.index_column is not None:
            return self._file.index_column
        return index - len(self._values)

    def _add_partitions(self, block: Block, column_indices: Sequence[int]) -> list[ArrowArray]:
        arrays = block()
        codes, file_arrays = np.zeros(len(arrays[0]), np.int32), iter(arrays)
        return [
            arrow.make_dictionary_array(arrow.from_strings([self._values[index]]), codes)
            if self._is_partition(index)
            else next(file_arrays)
            for index in column_indices
        ]
