"""Checks that a model has not seen the true values that it is scored on."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from evalcli._utils.arrays import Array, find_first_indices, mark_run_starts
from evalcli._utils.formatting import format_count, quote_value
from evalcli.config.models import ModelConfig
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.io.source import Source
from evalcli.io.table import Column
from evalcli.pipeline.row_ids import encode_row_ids, format_row_id, has_id_columns, mark_missing_ids
from evalcli.pipeline.splits import DataSplit
from evalcli.solvers.frequent_sets import hash_sets
from evalcli.targets.decoder import TargetDecoder

_MAX_CHANCE_OF_AGREEMENT = 0.01


def check_model_columns(models: Sequence[ModelConfig], decoder: TargetDecoder, source: Source) -> None:
    """Raise InputError if a model without a file reads a target column of the scored file `source`."""
    target_indices = {source.find_column(column.name) for column in decoder.columns if source.has_column(column.name)}
    for model in models:
        for column in [] if model.file else decoder.get_model_columns(model):
            if source.has_column(column.name) and source.find_column(column.name) in target_indices:
                hint = "Name the column of its predictions or, if they are in another file, add file."
                raise model.make_error(f"reads the target column {quote_value(column.name)} as its prediction", hint)


def check_overlap(split: DataSplit, id_columns: Sequence[Column]) -> None:
    """Raise InputError if train and test share ids, all with equal targets, and chance cannot explain that.

    Files often number their rows independently. Then a shared id agrees with the train frequency of its target.
    """
    train, test = split.train, split.test
    if not has_id_columns(train.table, id_columns) or not has_id_columns(test.table, id_columns):
        return
    (train_ids, test_ids), id_count = encode_row_ids(
        [train.table, test.table], id_columns, test.dataset.parallel.thread_count
    )
    train_rows = find_first_indices(train_ids, id_count).take(test_ids)
    test_rows = np.flatnonzero((train_rows < len(train_ids)) & ~mark_missing_ids(test.table, id_columns))
    if not len(test_rows):
        return
    train_rows = train_rows[test_rows]
    train_targets = _hash_targets(train.dataset)
    shared_targets = _hash_targets(test.dataset[test_rows])
    if not np.array_equal(train_targets[train_rows], shared_targets):
        return
    if np.array_equal(train_rows, test_rows):  # two sorted files that restart their ids agree over whole runs
        evidence = shared_targets[mark_run_starts(shared_targets)]
    else:
        evidence = shared_targets[np.unique(train_rows, return_index=True)[1]]
    distinct_targets, counts = np.unique(train_targets, return_counts=True)
    log_chance = np.log(counts[distinct_targets.searchsorted(evidence)] / len(train_targets)).sum()
    if log_chance < math.log(_MAX_CHANCE_OF_AGREEMENT):
        row = int(test_rows[0])
        message = (
            f"the id {format_row_id(test.table, id_columns, row)} is also in {train.table.locate_row(train_rows[0])}; "
            f"{format_count(len(test_rows), 'test row')} have an id of train, all with the same target"
        )
        hint = "A model may have memorized them. Remove them from one file, or set allow_overlap: true."
        raise test.table.make_error(row, message, hint)


def _hash_targets(dataset: Dataset[Any]) -> Array:
    """Return one comparable scalar per row."""
    return hash_sets(dataset) if isinstance(dataset.y_true, RaggedArray) else np.asarray(dataset.y_true)
