"""Evaluation of many slices. Small ones form a batch, whose values and intervals are computed in one grouped pass."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

import numpy as np

from evalcli._utils.arrays import IntArray
from evalcli._utils.parallel import map_in_threads
from evalcli.core.ragged import RaggedArray
from evalcli.evaluation.comparison import Comparator
from evalcli.evaluation.scoring import ScoreCache

Result = TypeVar("Result")

_BATCHES_PER_CHUNK = 4  # an interval needs several arrays at once, which should all fit the CPU cache
_NARROW_ROW_VALUES = 10  # wider rows give batches of fewer rows
_MIN_THREADED_SLICE_ROWS = 2000


def map_slices(
    function: Callable[[Comparator], Result], comparator: Comparator, slices: list[IntArray], action_count: int
) -> Iterator[Result]:
    """Yield `function` of the comparator of each of `slices`, which are rows of `comparator`.

    `action_count` is that of the target. A batch has arrays with an element for each slice and action.
    """
    dataset = comparator.scores.dataset
    max_size = dataset.parallel.chunk_size // _BATCHES_PER_CHUNK
    max_row_count = max_size / max(_count_values_per_row(comparator.scores) / _NARROW_ROW_VALUES, 1)
    batches = list(_iter_batches(slices, max_row_count, max_size // max(action_count, 1)))
    is_threaded = len(batches) > 1 and len(dataset) > _MIN_THREADED_SLICE_ROWS * len(slices)

    def evaluate_batch(batch: list[IntArray]) -> list[Result]:
        return list(map(function, comparator.take_slices(batch, thread_count=1 if is_threaded else None)))

    thread_count = dataset.parallel.thread_count if is_threaded else 1
    return chain.from_iterable(map_in_threads(evaluate_batch, batches, thread_count))


def _count_values_per_row(scores: ScoreCache) -> float:
    """Return the mean width of the true values or of a prediction that has an entry per row, whichever is largest."""
    y_true = scores.dataset.y_true
    counts = [y_true.item_count if isinstance(y_true, RaggedArray) else len(y_true)]
    counts += [each.value_count for each in scores.predictions.values() if len(each.entries) == len(y_true)]
    return max(counts) / len(y_true)


def _iter_batches(slices: Iterable[IntArray], max_row_count: float, max_slice_count: int) -> Iterator[list[IntArray]]:
    """Yield runs of `slices` within both limits. A larger slice, or one on a cluster, is a batch by itself."""
    batch: list[IntArray] = []
    batch_size = 0.0
    for rows in slices:
        size = len(rows) if isinstance(rows, np.ndarray) else math.inf
        if batch and (batch_size + size > max_row_count or len(batch) >= max_slice_count):
            yield batch
            batch, batch_size = [], 0
        batch.append(rows)
        batch_size += size
    if batch:
        yield batch
