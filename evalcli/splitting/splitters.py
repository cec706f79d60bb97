"""Holdout and k-fold splits. Random splits select the same rows as scikit-learn's."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from evalcli._utils.arrays import IntArray


class Splitter(Protocol):
    """Divides the rows of one dataset. The test indices of different splits are disjoint."""

    def split(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the ascending train and test indices of each split."""


class HoldoutSplitter(NamedTuple):
    """One split, like `train_test_split`. Without a `seed`, the last `test_count` rows are the test rows."""

    row_count: int
    test_count: int
    seed: int | None

    def split(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the train and test indices once."""
        order = _permute_rows(self.row_count, self.seed)
        is_test = np.zeros(self.row_count, dtype=bool)
        is_test[order[-self.test_count :] if self.seed is None else order[: self.test_count]] = True
        yield np.flatnonzero(~is_test), np.flatnonzero(is_test)


class FoldSplitter(NamedTuple):
    """One split per fold, whose test rows are those with that index in `fold_indices` (n,)."""

    fold_indices: IntArray
    fold_count: int

    @staticmethod
    def from_fold_count(row_count: int, fold_count: int, seed: int | None) -> "FoldSplitter":
        """Assign the rows to folds like `KFold`. Without a `seed`, folds are consecutive."""
        fold_sizes = row_count // fold_count + (np.arange(fold_count) < row_count % fold_count)
        fold_indices = np.empty(row_count, dtype=np.int32)
        fold_indices[_permute_rows(row_count, seed)] = np.repeat(np.arange(fold_count), fold_sizes)
        return FoldSplitter(fold_indices, fold_count)

    def split(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the train and test indices of each fold."""
        for fold in range(self.fold_count):
            is_test = self.fold_indices == fold
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _permute_rows(row_count: int, seed: int | None) -> IntArray:
    return np.arange(row_count) if seed is None else np.random.RandomState(seed).permutation(row_count)
