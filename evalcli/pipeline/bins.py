"""`bins`: numeric columns to interval labels, for `by` and `slices`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.text import format_number
from evalcli.config.groups import Binning, GroupConfig
from evalcli.io import arrow
from evalcli.io.cells import DictionaryColumn
from evalcli.io.table import Column, Table
from evalcli.pipeline.splits import DataSplit

_MIN_EDGE_DIGITS = 4


def get_group_column(config: GroupConfig, name: str) -> Column:
    """Return how to read the `by` or `slices` column `name`: as numbers if it is binned, otherwise as labels."""
    return Column(name, "number" if config.find_binning(name) else "label")


def add_bin_labels(config: GroupConfig, names: Sequence[str], split: DataSplit) -> DataSplit:
    """Add a label column for each binned column among `names` to the tables of `split`."""
    train, test = split.train.table, split.test.table
    for name in dict.fromkeys(names):
        if binning := config.find_binning(name):
            column = Column(name, "number")
            edges = _compute_edges(binning, (train if column in train.columns else test).get_numbers(column))
            train, test = _add_labels(train, column, edges), _add_labels(test, column, edges)
    test = test if split.has_separate_test else train
    return split._replace(train=split.train._replace(table=train), test=split.test._replace(table=test))


def _compute_edges(binning: Binning, values: FloatArray) -> FloatArray:
    """Return the given edges, or the distinct quantiles of `values` (n,) that leave no bin empty."""
    if binning.edges:
        return np.array(binning.edges)
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return np.empty(0)
    quantiles = np.quantile(values, np.arange(1, binning.bin_count) / binning.bin_count)
    counts_below, first_indices = np.unique(values.searchsorted(quantiles), return_index=True)
    edges = quantiles[first_indices[counts_below > 0]].tolist()
    if counts_below[0] == 0 and values[0] < values[-1]:  # the minimum fills a bin of its own, as in a count of mostly 0
        next_value = values[values.searchsorted(values[0], side="right")]
        edges = [next_value, *(edge for edge in edges if edge > next_value)]
    return np.array([_shorten_edge(edge, values) for edge in edges])


def _shorten_edge(edge: float, sorted_values: FloatArray) -> float:
    """Round `edge` to few digits, for its label, without moving any of `sorted_values` to another bin."""
    candidates = (float(f"{edge:.{digits}g}") for digits in range(_MIN_EDGE_DIGITS, 18))
    return next(value for value in candidates if sorted_values.searchsorted(value) == sorted_values.searchsorted(edge))


def _add_labels(table: Table, column: Column, edges: FloatArray) -> Table:
    if column not in table.columns:
        return table
    values = table.get_numbers(column)
    limits = ["-inf", *map(format_number, edges), "inf"]
    labels = [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in pairwise(limits)]
    codes = np.where(np.isnan(values), len(labels), edges.searchsorted(values, side="right")).astype(np.int32)
    bins = DictionaryColumn(codes, arrow.from_strings([*labels, ""]))
    return table._replace(columns=table.columns | {Column(column.name, "label"): bins})
