"""The rows of several files, decoded and kept on the workers of a cluster. Each file is one partition."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from evalcli._utils.arrays import BoolArray, IntArray, argsort_codes, compute_offsets, split_indices_by_group
from evalcli._utils.errors import InputError
from evalcli.config.models import ModelConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.partitioned_array import PartitionedArray, PartitionedRows
from evalcli.core.partitioning import LocalValues, Partitioning, StoredValues
from evalcli.core.predictions import Prediction
from evalcli.io.scanning import Scan
from evalcli.io.table import Column, Table
from evalcli.pipeline.alignment import select_scored_rows
from evalcli.pipeline.groups import encode_label_column
from evalcli.pipeline.loading import get_weights
from evalcli.pipeline.models import decode_model
from evalcli.targets.decoder import TargetDecoder


class DecodedPartition(NamedTuple):
    """One file on a worker. `arrays` has the fields of its dataset, its predictions and the codes of its slices."""

    table: Table  # without columns: only the location of each row
    arrays: dict[Hashable, Any]
    predictions: dict[str, Prediction]
    diagnostics: list[Diagnostic]


class PartitionDecoder(NamedTuple):
    """Decodes each file with what the client has determined from `summary`, the merged rows of all of them."""

    decoder: TargetDecoder
    summary: Table
    weight: str | None
    ignore_case: bool | None
    models: Sequence[ModelConfig] = ()
    slice_columns: Sequence[str] = ()

    def decode(self, result: Scan, pattern_result: Scan | None) -> DecodedPartition:
        """Decode the rows that are scored or fitted. `pattern_result` has the columns of models with a pattern."""
        decoder = copy.copy(self.decoder)
        decoder.diagnostics = []
        table = result.table
        if self.weight:
            table = _filter_rows(table, table.get_numbers(Column(self.weight, "weight")) != 0)
        y_true, is_missing = decoder.decode_known_target(table)
        if is_missing.any():
            table, y_true = _filter_rows(table, ~is_missing), y_true[np.flatnonzero(~is_missing)]
        arrays: dict[Hashable, Any] = {"y_true": y_true, "multiplicities": table.multiplicities}
        arrays["sample_weight"] = get_weights(self.weight, table)
        predictions = {}
        for model in self.models if table.row_count else ():
            columns = select_scored_rows(pattern_result.table, table) if model.pattern and pattern_result else table
            predictions[model.name] = decode_model(decoder, model, columns)
        for name in self.slice_columns:
            arrays["slice", name] = self._encode_slices(name, table)
        return DecodedPartition(table._replace(columns={}), arrays, predictions, decoder.diagnostics)

    def _encode_slices(self, name: str, table: Table) -> IntArray:
        """Return the codes that the labels of `table` have in the summary, whose spellings take precedence."""
        values = encode_label_column(name, [self.summary], self.ignore_case).dictionary.to_pylist()
        code_by_value = {value: code for code, value in enumerate(values)}
        codes, labels = encode_label_column(name, [self.summary, table], self.ignore_case)
        summary_codes = np.array([code_by_value[label] for label in labels.to_pylist()], np.int32)
        return summary_codes.take(codes[self.summary.row_count :])


def _filter_rows(table: Table, keep_mask: BoolArray) -> Table:
    return table if keep_mask.all() else table.take(np.flatnonzero(keep_mask))


class PartitionedTable(NamedTuple):
    """The operations of a `Table` that a task needs after decoding, for rows that are on the workers.

    With `is_gathered`, the arrays and row indices that it returns are on the client.
    """

    summary: Table
    partitioning: Partitioning
    partitions: StoredValues
    is_gathered: bool

    @property
    def name(self) -> str:
        """The names of the files, for a message."""
        return self.summary.name

    def get_array(self, key: Hashable, dtype: type | None = None) -> Any:
        """Return the array `key` of all partitions. With `dtype`, a partition that lacks it contributes ones."""
        return self._concatenate(partial(_get_array, cast(DecodedPartition, self.partitions), key, dtype))

    def get_entries(self, model_name: str) -> Any:
        """Return the entries of a model's prediction, one per row."""
        return self._concatenate(partial(lambda part: part.predictions[model_name].entries, self.partitions))

    def find_first_row(self, mask: BoolArray) -> int:
        """Return the first row in `mask`."""
        return int((~mask).argmin())

    def make_error(self, row: int, message: str, hint: str = "") -> InputError:
        """Return an error at the location of `row`."""
        key, offset = max(item for item in self.partitioning.offsets.items() if item[1] <= row)
        partition = self.partitioning._replace(ids=(key,))
        [location] = partition.map(lambda part: part.table.locate_row(row - offset), self.partitions)
        return InputError(location, message, hint)

    def split_rows_by_slice(self, name: str, slice_count: int) -> list[Any]:
        """Return the rows of each code of the slice column `name`, in a form that indexes this table's arrays."""
        codes = self.get_array(("slice", name))
        if self.is_gathered:
            return split_indices_by_group(codes, slice_count)
        orders = self.partitioning.store(argsort_codes, codes)
        counts = self.partitioning.map(np.bincount, codes, None, slice_count)
        offsets = dict(zip(self.partitioning.ids, map(compute_offsets, counts), strict=True))
        return [self._select_range(orders, offsets, code) for code in range(slice_count)]

    def _select_range(self, orders: StoredValues, offsets: Mapping[int, IntArray], code: int) -> PartitionedRows:
        ranges = {key: slice(*bounds[code : code + 2].tolist()) for key, bounds in offsets.items()}
        sizes = {key: rows.stop - rows.start for key, rows in ranges.items()}
        partitioning = Partitioning.from_sizes(self.partitioning.executor, sizes)
        select_rows = partial(lambda order, rows: order[rows], orders, LocalValues(ranges))
        return PartitionedRows(partitioning, PartitionedArray(partitioning, select_rows))

    def _concatenate(self, function: Any) -> Any:
        array = PartitionedArray(self.partitioning, function)
        return np.asarray(array) if self.is_gathered else array


def _get_array(partition: DecodedPartition, key: Hashable, dtype: type | None) -> Any:
    array = partition.arrays[key]
    return np.ones(partition.table.row_count, dtype) if array is None else array
