"""Reading files on the workers of a cluster, with only a summary of each on the client."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evalcli._utils.arrays import IntArray, find_first_indices
from evalcli.core.partitioning import Executor, StoredValues
from evalcli.io.cells import DictionaryColumn
from evalcli.io.options import ReadOptions
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.scanning import Job, Scan, scan
from evalcli.io.table import Column, Table, combine_codes


class PartitionedReader(TableReader):
    """A reader whose tables are the summaries of `summarize_table`. The scans themselves stay on the workers."""

    def __init__(self, declared_decimal: str | None, options: ReadOptions, executor: Executor) -> None:
        super().__init__(declared_decimal, options)
        self._executor = executor
        self._handles: dict[tuple[int, tuple[Column, ...], bool], Any] = {}
        self._requests: Sequence[ReadRequest] = ()

    def read(self, requests: Sequence[ReadRequest]) -> list[Table]:
        self._handles, self._requests = {}, requests
        return super().read(requests)

    def release_scans(self) -> list[StoredValues]:
        """Return the scan of each file for each request of the last `read`, and drop this reader's references."""
        handles, self._handles = self._handles, {}
        return [
            StoredValues(
                {
                    index: handles[id(source), tuple(dict.fromkeys(request.columns)), request.collapse]
                    for index, source in enumerate(request.sources)
                }
            )
            for request in self._requests
        ]

    def _run_jobs(self, jobs: Sequence[Job]) -> list[Scan]:
        handles = [self._executor.submit(partial(scan, job)) for job in jobs]
        for job, handle in zip(jobs, handles, strict=True):
            self._handles[id(job.source), job.columns, job.collapse] = handle
        return list(self._executor.fetch([self._executor.submit(_summarize_scan, handle) for handle in handles]))


def _summarize_scan(result: Scan) -> Scan:
    return result._replace(table=summarize_table(result.table))


def summarize_table(table: Table) -> Table:
    """Merge the rows that agree in their target label, in whether the target is missing, and in the sign of the weight.

    The first row with each value of another label column is kept too. So the summary has every label, with the row
    counts, total weights and first locations of the full table.
    """
    if not table.row_count:
        return table
    key_columns: list[tuple[IntArray, int]] = [(np.zeros(table.row_count, np.int8), 1)]
    other_columns: list[tuple[IntArray, int]] = []
    for column, values in table.columns.items():
        if isinstance(values, DictionaryColumn):
            (key_columns if column.is_target else other_columns).append((values.codes, len(values.dictionary)))
        elif column.kind == "weight":
            key_columns.append(((values > 0) + np.int8(2) * (values == 0), 3))
        elif column.is_target:
            key_columns.append((np.isnan(values).view(np.int8), 2))
    keys, key_count = combine_codes(key_columns)
    keys = keys.astype(np.intp)
    first_rows = [_find_first_rows(*combine_codes([(keys, key_count), column])) for column in other_columns]
    separate_rows = np.unique(np.concatenate([np.zeros(0, np.intp), *first_rows]))
    keys[separate_rows] = key_count + np.arange(len(separate_rows))
    return table.merge_rows(keys, key_count + len(separate_rows))


def _find_first_rows(codes: IntArray, code_count: int) -> IntArray:
    rows = find_first_indices(codes, code_count)
    return rows[rows < len(codes)]
