"""Predictions that list, for each entry, only some of many labels."""

from dataclasses import dataclass, field

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.predictions import PredictionType, RaggedPrediction
from evalcli.core.ragged import RaggedArray


@dataclass(frozen=True, eq=False)
class SparseProbabilityPrediction(RaggedPrediction):
    """Class probabilities. Each entry lists at least one label, in ascending order of code.

    The other labels have the entry's fill value, which is below that of every listed label.
    """

    prediction_type = PredictionType.PROBABILITIES
    label_count: int = field(kw_only=True)

    @property
    def y_pred(self) -> FloatArray:
        """The dense probabilities of each row, shape (n, label_count). Use `take` first to limit the memory."""
        entries = self.entries if self.entry_indices is None else self.entries[self.entry_indices]
        return densify_rows(entries, self.label_count)

    def get_label_column(self, label: int) -> FloatArray:
        """Return each entry's probability of `label`, shape (m,)."""
        items = np.flatnonzero(self.entries.codes == label)
        column = self.entries.fill_values.copy()
        column[np.searchsorted(self.entries.offsets, items, side="right") - 1] = self.entries.values[items]
        return column

    def list_nonzero_probabilities(self, entry: int) -> dict[int, float]:
        """Return the probability of each label of one entry, if it is not 0."""
        [probabilities] = densify_rows(self.entries[entry : entry + 1], self.label_count)
        labels = np.flatnonzero(probabilities)
        return dict(zip(labels.tolist(), probabilities[labels].tolist(), strict=True))

    def look_up_probabilities(self, labels: IntArray) -> FloatArray:
        """Return each row's probability of its element of `labels` (n,)."""
        entry_indices = self.get_entry_indices(len(labels))
        listed_values = self.entries.look_up_values(self.entries.values, 0.0, entry_indices, labels)
        return np.maximum(listed_values, self.entries.fill_values.take(entry_indices))


class RandomLabelPrediction(RaggedPrediction):
    """A label drawn independently for each row. Each entry lists labels with their probabilities."""

    prediction_type = PredictionType.LABEL


def densify_rows(rows: RaggedArray, label_count: int) -> FloatArray:
    """Return the values of `rows`, with each row's fill value for its unlisted labels; shape (m, label_count)."""
    matrix = np.repeat(rows.fill_values[:, None], label_count, axis=1)
    matrix[rows.get_row_indices(), rows.codes] = rows.values
    return matrix
