"""Decoded rows with their origin."""

from typing import Any, NamedTuple

from evalcli._utils.arrays import IntArray
from evalcli.core.dataset import Dataset
from evalcli.io.table import Table


class DecodedRows(NamedTuple):
    """A dataset, and the table that has the other columns and the file location of the same rows."""

    dataset: Dataset[Any]
    table: Table
    dropped_count: int = 0

    def take(self, rows: IntArray) -> "DecodedRows":
        """Return a subset of the rows."""
        return DecodedRows(self.dataset[rows], self.table.take(rows))
