"""Scorers: a weighted mean of row values, or a function of all rows together."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, split_indices_by_group
from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import compute_row_array, is_partitioned
from evalcli.core.predictions import Prediction
from evalcli.core.segments import Segments
from evalcli.metrics.definition import Metric, Scores, UndefinedMetricError

State = TypeVar("State")


class WeightedSum(NamedTuple):
    """The mergeable state of a weighted mean: Σ weight × value, and Σ weight, of each segment."""

    total: FloatArray
    weight: FloatArray


class PointwiseScorer(NamedTuple):
    """The weighted mean of `function(y_true, prediction, metric, *row_arrays)`, which has shape (n,).

    Any partition of the rows gives the same value through `accumulate`, `merge` and `finalize`. `function` raises
    UndefinedMetricError if the prediction of some row is outside its domain.

    Attributes
    ----------
    is_root
        Whether the value is the square root of the mean.
    skips_empty_rows
        Whether rows without a true label or pair are excluded.
    row_array_names
        The keys of `Dataset.row_arrays` to pass to `function`, or a function of the metric that returns them.
    undefined_reason
        Applies if all rows are excluded.
    """

    function: Callable[..., Array]
    is_root: bool = False
    skips_empty_rows: bool = False
    row_array_names: tuple[str, ...] | Callable[[Metric], tuple[str, ...]] = ()
    undefined_reason: str = "all_rows_empty"

    @property
    def is_decomposable(self) -> bool:
        return True

    def accumulate(self, metric: Metric, chunk: Dataset[Any], prediction: Prediction) -> WeightedSum:
        """Return the state of the rows of `chunk`."""
        values = self._compute_chunk_values(metric, chunk, prediction)
        return _sum_weighted(values, self.get_effective_weights(chunk), chunk.segments)

    def merge(self, first: WeightedSum, second: WeightedSum) -> WeightedSum:
        """Return the state of the union of two disjoint sets of rows."""
        return WeightedSum(first.total + second.total, first.weight + second.weight)

    def finalize(self, metric: Metric, state: WeightedSum) -> Scores:
        """Return the values of `state`."""
        is_empty = state.weight == 0
        means = state.total / (state.weight + is_empty)
        return Scores(np.sqrt(means) if self.is_root else means, {self.undefined_reason: is_empty})

    def score(self, metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> Scores:
        """Return the values, computed in chunks."""
        try:
            state = reduce(self.merge, accumulate_chunks(partial(self.accumulate, metric), dataset, prediction))
        except UndefinedMetricError as error:
            if dataset.segments.count == 1:
                return Scores(np.full(1, np.nan), {error.reason: np.ones(1, bool)})
            parts = (self.score(metric, dataset[rows], prediction.take(rows)) for rows in dataset.segments.iter_rows())
            return Scores.concatenate(list(parts))
        return self.finalize(metric, state)

    def compute_influence(
        self, metric: Metric, dataset: Dataset[Any], prediction: Prediction
    ) -> tuple[Scores, FloatArray]:
        """Return the values and (row value − mean) / Σ weight, shape (n,); for a root, divided by 2 × value."""
        influence, segments = self.compute_row_values(metric, dataset, prediction), dataset.segments
        state = _sum_weighted(influence, self.get_effective_weights(dataset), segments)
        scores = self.finalize(metric, state)
        scales = state.weight * np.where(scores.values > 0, 2 * scores.values, 1) if self.is_root else state.weight
        influence -= segments.expand_to_rows(state.total / state.weight)
        influence /= segments.expand_to_rows(scales)
        if (is_excluded := self.mark_excluded_rows(dataset)) is not None:
            influence[is_excluded] = 0
        return scores, influence

    def compute_row_values(self, metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> FloatArray:
        """Return the value of each row, shape (n,). It is NaN in a segment where the metric is undefined."""
        if is_partitioned(dataset.y_true):
            stored: FloatArray = compute_row_array(
                dataset.y_true, partial(self.compute_row_values, metric, dataset, prediction)
            )
            return stored
        values = np.empty(len(dataset))

        def fill_chunk(rows: slice) -> None:
            values[rows] = self._compute_chunk_values(metric, dataset[rows], prediction.take(rows))

        try:
            list(dataset.map_chunks(fill_chunk, get_shared_value_count(prediction)))
        except UndefinedMetricError:
            values[:] = np.nan
            for rows in dataset.segments.iter_rows():
                with suppress(UndefinedMetricError):
                    fill_chunk(rows)
        return values

    def mark_excluded_rows(self, dataset: Dataset[Any]) -> BoolArray | None:
        """Return a mask of the rows that the mean omits, or None if there are none."""
        return dataset.y_true.sizes == 0 if self.skips_empty_rows and not dataset.y_true.sizes.all() else None

    def get_effective_weights(self, dataset: Dataset[Any]) -> FloatArray | None:
        """Return `sample_weight`, with 0 for excluded rows."""
        is_excluded = self.mark_excluded_rows(dataset)
        return dataset.sample_weight if is_excluded is None else np.where(is_excluded, 0, dataset.get_row_weights())

    @np.errstate(divide="ignore", over="ignore")  # log(0) is a valid, infinite loss
    def _compute_chunk_values(self, metric: Metric, chunk: Dataset[Any], prediction: Prediction) -> FloatArray:
        names = self.row_array_names(metric) if callable(self.row_array_names) else self.row_array_names
        row_arrays = (chunk.row_arrays[name] for name in names)
        return self.function(chunk.y_true, prediction, metric, *row_arrays).astype(np.float64, copy=False)


@np.errstate(over="ignore")
def _sum_weighted(values: FloatArray, weights: FloatArray | None, segments: Segments) -> WeightedSum:
    if weights is None:
        return WeightedSum(segments.sum(values), segments.sizes.astype(np.float64))
    return WeightedSum(segments.sum(values * weights), segments.sum(weights))


def accumulate_chunks(
    accumulate: Callable[[Dataset[Any], Prediction], State],
    dataset: Dataset[Any],
    prediction: Prediction,
    state_size: int = 0,
) -> Iterable[State]:
    """Return the state of each chunk of rows. Several segments are small, and form one chunk."""
    is_small = isinstance(dataset.y_true, np.ndarray) and len(dataset) <= dataset.parallel.chunk_size
    if is_small or dataset.segment_offsets is not None:
        return [accumulate(dataset, prediction)]
    min_chunk_size = state_size + get_shared_value_count(prediction)
    return dataset.map_chunks(lambda rows: accumulate(dataset[rows], prediction.take(rows)), min_chunk_size)


def get_shared_value_count(prediction: Prediction) -> int:
    """Return the size of the entries that rows share. Each chunk processes them again, so it must be as large."""
    return prediction.value_count if prediction.entry_indices is not None or prediction.is_constant else 0


ScoreWithInfluence = tuple[Scores, Callable[[], FloatArray]]  # the values, and a function that computes the influences


class NonDecomposableScorer(NamedTuple):
    """`function(dataset, prediction, metric)` of each segment as a whole. With folds, the mean of each fold's value."""

    function: Callable[[Dataset[Any], Any, Metric], ScoreWithInfluence]

    @property
    def is_decomposable(self) -> bool:
        return False

    def score(self, metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> Scores:
        """Return the values."""
        return self._evaluate(metric, dataset, prediction)[0]

    def compute_influence(
        self, metric: Metric, dataset: Dataset[Any], prediction: Prediction
    ) -> tuple[Scores, FloatArray]:
        """Return the values and their derivative with respect to each row's weight, shape (n,)."""
        scores, compute_influence = self._evaluate(metric, dataset, prediction)
        return scores, compute_influence()

    @np.errstate(divide="ignore", invalid="ignore")  # in segments whose value is undefined
    def _evaluate(self, metric: Metric, dataset: Dataset[Any], prediction: Prediction) -> ScoreWithInfluence:
        if dataset.fold_indices is None:
            return self.function(dataset, prediction, metric)
        folds = [rows for rows in split_indices_by_group(dataset.fold_indices, dataset.fold_count) if len(rows)]
        results = [self.function(dataset[rows], prediction.take(rows), metric) for rows in folds]

        def compute_influence() -> FloatArray:
            influence = np.empty(len(dataset))
            for rows, (_, compute_fold_influence) in zip(folds, results, strict=True):
                influence[rows] = compute_fold_influence() / len(folds)
            return influence

        undefined = {reason: mask for scores, _ in results for reason, mask in scores.undefined.items() if mask.any()}
        values = np.mean([scores.values for scores, _ in results], axis=0)
        return Scores(values, undefined, is_in_fold=True), compute_influence
