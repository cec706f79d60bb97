"""One class per prediction type. A constant, a group baseline and a model differ only in their number of entries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from evalcli._utils.arrays import Array, FloatArray, IntArray, RowSelector, renumber_codes
from evalcli.core.ragged import RaggedArray
from evalcli.core.segments import Segments

OtherPrediction = TypeVar("OtherPrediction", bound="Prediction")


class PredictionType(StrEnum):
    """The values are the names that messages use."""

    NUMBER = "number"
    NORMAL = "normal density"
    UNIFORM = "uniform density"
    QUANTILES = "quantiles"
    ENSEMBLE = "ensemble"
    EMPIRICAL = "empirical distribution"
    LABEL = "label"
    SCORE = "score"
    SCORES = "scores"
    PROBABILITIES = "probabilities"
    SET = "set"
    ORDER = "order"
    LIST = "list"
    LABEL_SCORES = "label scores"
    LABEL_PROBABILITIES = "label probabilities"
    RELATION = "partial order"


@dataclass(frozen=True, eq=False)
class Prediction:
    """A prediction for n rows, stored as m entries: 1 for a constant, one per group, or n for a model.

    Attributes
    ----------
    entries
        Length m. Each subclass states the layout.
    entry_indices
        The entry of each row, shape (n,). None if m is 1, or if row i has entry i.
    threshold
        The probability or score above which a label is predicted, if it overrides the metric's decision rule.
    """

    prediction_type: ClassVar[PredictionType]
    entries: Array | RaggedArray
    entry_indices: IntArray | None = None
    threshold: float | None = None

    @classmethod
    def concatenate(cls, parts: Sequence[Self], entry_indices: IntArray | None) -> Self:
        """Return the entries of all `parts`, which have one type, assigned to rows by `entry_indices`."""
        return replace(parts[0]._append_entries(parts[1:]), entry_indices=entry_indices)

    def _append_entries(self, others: Sequence[Self]) -> Self:
        arrays: list[Any] = [part.entries for part in (self, *others)]
        is_ragged = isinstance(self.entries, RaggedArray)
        return self.with_entries(RaggedArray.concatenate(arrays) if is_ragged else np.concatenate(arrays))

    @property
    def is_constant(self) -> bool:
        """Whether all rows share one entry."""
        return len(self.entries) == 1

    @property
    def value_count(self) -> int:
        """The number of scalars in `entries`."""
        return self.entries.item_count if isinstance(self.entries, RaggedArray) else self.entries.size

    def with_entries(self, entries: Array | RaggedArray, entry_indices: IntArray | None = None) -> Self:
        """Return a prediction with the same type and parameters."""
        return replace(self, entries=entries, entry_indices=entry_indices)

    def convert_to(self, prediction_class: type[OtherPrediction], entries: Array | RaggedArray) -> OtherPrediction:
        """Return a prediction of another class, whose m `entries` correspond to those of this one."""
        return prediction_class(entries, self.entry_indices, self.threshold)

    def take(self, rows: RowSelector) -> Self:
        """Return the prediction for a subset of the rows."""
        if self.entry_indices is not None:
            return self.with_entries(self.entries, self.entry_indices[rows])
        if self.is_constant:
            return self
        if isinstance(self.entries, np.ndarray) and not isinstance(rows, slice):
            return self.with_entries(self.entries.take(rows, axis=0))  # faster than indexing, for a matrix
        return self.with_entries(self.entries[rows])

    def split_entries(self, segments: Segments) -> tuple[Self, Segments]:
        """Return an equal prediction whose entries are ordered by segment and not shared by two; and their segments."""
        entry_count = len(self.entries)
        if segments.count == 1:
            return self, Segments.from_row_count(entry_count)
        if self.entry_indices is None and not self.is_constant:
            return self, segments
        keys = segments.combine_codes(self.get_entry_indices(len(segments.indices)), entry_count)
        entry_indices, keys = renumber_codes(keys, segments.count * entry_count)
        entry_segments = Segments.from_indices(keys // entry_count)
        return self.with_entries(self.entries[keys % entry_count], entry_indices), entry_segments

    def expand_to_rows(self, entry_values: Array) -> Array:
        """Map `entry_values` (m, ...) to an array that broadcasts to (n, ...)."""
        return entry_values if self.entry_indices is None else entry_values.take(self.entry_indices, axis=0)

    def get_entry_indices(self, row_count: int) -> IntArray:
        """Return the entry of each row as a read-only array, shape (row_count,)."""
        return np.broadcast_to(self.expand_to_rows(np.arange(len(self.entries))), row_count)


@dataclass(frozen=True, eq=False)
class DensePrediction(Prediction):
    """A prediction whose entries have a fixed width."""

    entries: Array

    @property
    def y_pred(self) -> Array:
        """The entry of each row. The first axis has length n or, for a constant, 1."""
        return self.expand_to_rows(self.entries)


@dataclass(frozen=True, eq=False)
class RaggedPrediction(Prediction):
    """A prediction whose entries are lists of label or pair codes."""

    entries: RaggedArray

    def look_up_items(self, y_true: RaggedArray, item_values: Array, default: float) -> Array:
        """Return, for each item of `y_true`, its element of `item_values` in the entry of its row, or `default`."""
        entry_indices = None if self.is_constant else y_true.repeat_per_item(self.get_entry_indices(len(y_true)))
        return self.entries.look_up_values(item_values, default, entry_indices, y_true.codes)


class ContinuousPrediction(DensePrediction):
    """A number or a distribution. `location_mask` is 1 for the columns of an entry that move with the target."""

    location_mask: ClassVar[float | tuple[float, ...]] = 1.0

    def shift_and_scale(self, offsets: FloatArray | float, scales: FloatArray | float) -> Self:
        """Return the prediction of `offsets + scales × y`. Each is a scalar or has shape (n,); `scales` is positive."""
        is_per_row = np.ndim(offsets) or np.ndim(scales)
        entries = self.y_pred if is_per_row else self.entries
        shape = (-1,) + (1,) * (entries.ndim - 1)
        transformed = self._transform_entries(entries, np.reshape(offsets, shape), np.reshape(scales, shape))
        return self.with_entries(transformed, None if is_per_row else self.entry_indices)

    def _transform_entries(self, entries: FloatArray, offsets: FloatArray, scales: FloatArray) -> FloatArray:
        transformed: FloatArray = offsets * np.array(self.location_mask) + scales * entries
        return transformed


class PointPrediction(ContinuousPrediction):
    """Numbers, shape (m,)."""

    prediction_type = PredictionType.NUMBER


class NormalPrediction(ContinuousPrediction):
    """Normal densities, shape (m, 2): mean and standard deviation."""

    prediction_type = PredictionType.NORMAL
    location_mask = (1.0, 0.0)


class UniformPrediction(ContinuousPrediction):
    """Uniform densities, shape (m, 2): lower and upper limit."""

    prediction_type = PredictionType.UNIFORM


class LabelPrediction(DensePrediction):
    """Action codes, shape (m,)."""

    prediction_type = PredictionType.LABEL


class BinaryScorePrediction(DensePrediction):
    """Decision scores, shape (m,). A score above 0 predicts the positive label."""

    prediction_type = PredictionType.SCORE


class ClassScorePrediction(DensePrediction):
    """A decision score per class, shape (m, label_count)."""

    prediction_type = PredictionType.SCORES


class ProbabilityPrediction(DensePrediction):
    """Class probabilities, shape (m, label_count). Each entry sums to 1."""

    prediction_type = PredictionType.PROBABILITIES


class SetPrediction(RaggedPrediction):
    """Sets of labels."""

    prediction_type = PredictionType.SET


class OrderPrediction(RaggedPrediction):
    """Labels, best first. Items with equal values tie."""

    prediction_type = PredictionType.ORDER


class ListPrediction(RaggedPrediction):
    """A list from a spec, which each metric interprets as a set or as an order."""

    prediction_type = PredictionType.LIST


class LabelScorePrediction(RaggedPrediction):
    """Multilabel decision scores: labels by descending score."""

    prediction_type = PredictionType.LABEL_SCORES


class LabelProbabilityPrediction(RaggedPrediction):
    """Independent label probabilities, in descending order. Unlisted labels have the entry's fill value."""

    prediction_type = PredictionType.LABEL_PROBABILITIES


class PartialOrderPrediction(RaggedPrediction):
    """Pair codes `above × label_count + below`, with the value 1 if the pair is ordered and ½ if it is tied."""

    prediction_type = PredictionType.RELATION


class FitResult(NamedTuple):
    """The optimal constant of each group.

    Attributes
    ----------
    prediction
        One entry per group.
    optimal_ranges
        Shape (group_count, 2): every value from the first column to the second is optimal.
    is_optimal
        Whether it is proven that no constant has a better value on the fitted rows.
    optimality_gap
        After a search without a proof: an upper bound on the improvement that another constant can achieve.
    """

    prediction: Prediction
    optimal_ranges: FloatArray | None = None
    is_optimal: bool = True
    optimality_gap: float | None = None
