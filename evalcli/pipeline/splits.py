"""The choice of the rows that fit the baselines and the rows that are scored."""

import math
from dataclasses import replace
from typing import NamedTuple

from evalcli._utils.formatting import format_count, quote_value
from evalcli.config.split import SplitConfig
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.groups import encode_required_column
from evalcli.splitting.splitters import FoldSplitter, HoldoutSplitter, Splitter


class DataSplit(NamedTuple):
    """The train and test rows. With one file and no split, or with k folds, they are the same rows.

    Attributes
    ----------
    names
        The splits that the report has values for. The last is the scored split.
    cross_validation
        Splits `train`. Its test rows together are `test`.
    """

    train: DecodedRows
    test: DecodedRows
    names: tuple[str, ...] = ("train", "test")
    cross_validation: Splitter | None = None

    @property
    def has_separate_test(self) -> bool:
        """Whether the scored rows differ from the train rows."""
        return self.train.table is not self.test.table


def split_rows(config: SplitConfig, rows_by_key: dict[str, DecodedRows], ignore_case: bool | None) -> DataSplit:
    """Return the train and test rows, given the rows of each of the spec keys train, test and data."""
    if "data" not in rows_by_key:
        parts = list(rows_by_key.values())
        return DataSplit(parts[0], parts[-1], tuple(rows_by_key))
    rows = rows_by_key["data"]
    if config.folds is None:
        [(train_indices, test_indices)] = _create_holdout_splitter(config, len(rows.dataset)).split()
        return DataSplit(rows.take(train_indices)._replace(dropped_count=rows.dropped_count), rows.take(test_indices))
    splitter = _create_fold_splitter(config, config.folds, rows, ignore_case)
    scored = replace(rows.dataset, fold_indices=splitter.fold_indices, fold_count=splitter.fold_count)
    return DataSplit(rows, rows._replace(dataset=scored), cross_validation=splitter)


def _create_holdout_splitter(config: SplitConfig, row_count: int) -> HoldoutSplitter:
    test_count = int(config.test_size) if config.test_size >= 1 else math.ceil(config.test_size * row_count)
    if test_count >= row_count:
        message = f"of {format_count(row_count, 'row')}, test_size leaves none for train"
        raise config.make_error("test_size", message, "Lower it.")
    return HoldoutSplitter(row_count, test_count, config.seed if config.shuffle else None)


def _create_fold_splitter(
    config: SplitConfig, folds: int | str, rows: DecodedRows, ignore_case: bool | None
) -> FoldSplitter:
    if isinstance(folds, str):
        fold_indices, fold_names = encode_required_column("folds", folds, rows.table, ignore_case)
        if len(fold_names) < 2:
            message = f"column {quote_value(folds)} names only one fold"
            raise config.make_error("folds", message, "Cross-validation needs at least two.")
        return FoldSplitter(fold_indices, len(fold_names))
    row_count = len(rows.dataset)
    if folds > row_count:
        message = f"{format_count(row_count, 'row')} cannot fill {folds:,} folds"
        raise config.make_error("folds", message, "Use fewer folds.")
    return FoldSplitter.from_fold_count(row_count, folds, config.seed if config.shuffle else None)
