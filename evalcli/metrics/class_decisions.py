"""Conversion of dense or sparse class probabilities to labels and orders."""

from collections.abc import Callable

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.parallel import ParallelOptions
from evalcli._utils.tolerance import argmax_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import LabelPrediction, OrderPrediction, Prediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.sparse_probabilities import densify_rows
from evalcli.metrics.definition import Metric
from evalcli.solvers.bayes import choose_median_label
from evalcli.solvers.group_labels import argmax_by_row


class CompleteOrderPrediction(OrderPrediction):
    """An order of all labels. Those that an entry does not list tie for the last positions."""


def choose_in_chunks(
    weights: FloatArray | RaggedArray, label_count: int, choose: Callable[[FloatArray, slice], IntArray]
) -> IntArray:
    """Apply `choose(dense weights, rows)` to chunks of the m rows of class `weights`; return shape (m,)."""

    def choose_chunk(rows: slice) -> IntArray:
        chunk = weights[rows]
        return choose(densify_rows(chunk, label_count) if isinstance(chunk, RaggedArray) else chunk, rows)

    parallel = ParallelOptions(chunk_size=1 + 2 * ParallelOptions.chunk_size // label_count)
    return np.concatenate(list(Dataset(np.empty((len(weights), 0)), parallel=parallel).map_chunks(choose_chunk)))


def choose_most_probable(probabilities: Prediction, _: Metric) -> Prediction:
    """Return the most probable label of each entry. Ties go to the lowest code."""
    entries = probabilities.entries
    if isinstance(entries, RaggedArray):
        return probabilities.convert_to(LabelPrediction, entries.codes[argmax_by_row(entries, entries.values)])
    labels = choose_in_chunks(entries, entries.shape[1], lambda weights, _: argmax_with_tolerance(weights))
    return probabilities.convert_to(LabelPrediction, labels)


def choose_median(probabilities: Prediction, metric: Metric) -> Prediction:
    """Return the median label of each entry."""
    labels = choose_in_chunks(
        probabilities.entries, len(metric.space.labels), lambda weights, _: choose_median_label(weights)
    )
    return probabilities.convert_to(LabelPrediction, labels)


def sort_by_probability(probabilities: Prediction, _: Metric) -> Prediction:
    """Return the labels of each entry in descending order of probability. Equal probabilities tie."""
    entries = probabilities.entries
    if not isinstance(entries, RaggedArray):
        return probabilities.convert_to(OrderPrediction, RaggedArray.from_scores(entries))
    items = np.lexsort((-entries.values, entries.get_row_indices()))
    orders = RaggedArray(entries.offsets, entries.codes[items], entries.values[items])
    return probabilities.convert_to(CompleteOrderPrediction, orders)
