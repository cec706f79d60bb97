"""A model's class probabilities to a matrix whose rows sum to 1."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.parallel import ParallelOptions
from evalcli.config.models import ModelConfig
from evalcli.core.dataset import Dataset
from evalcli.io.table import Table

SUM_TOLERANCE = 0.01 + 1e-9
_MIN_DECIMALS = 2
_FLOAT_SUM_TOLERANCE = 1e-12


class ProbabilitySumError(InputError):
    """A row of class probabilities does not sum to 1."""


def build_binary_probabilities(positive: FloatArray, parallel: ParallelOptions) -> FloatArray:
    """Return the columns 1 − p and p for the probabilities `positive` (n,), shape (n, 2)."""
    probabilities = np.empty((len(positive), 2))

    def fill_chunk(rows: slice) -> None:
        probabilities[rows, 0] = 1 - positive[rows]
        probabilities[rows, 1] = positive[rows]

    list(Dataset(positive, parallel=parallel).map_chunks(fill_chunk))
    return probabilities


def find_invalid_sums(values: FloatArray) -> BoolArray:
    """Return a mask (n,) of the rows of `values` (n, K) whose sum is not 1.

    A sum may be off by `SUM_TOLERANCE` or, if all values have d ≥ 2 decimals, by their rounding error of K × ½ × 10⁻ᵈ.
    """
    sums = values.sum(axis=1)
    deviations = np.abs(sums - 1)
    is_invalid: BoolArray = deviations > SUM_TOLERANCE
    for decimals in count(_MIN_DECIMALS):
        rounding_error = values.shape[1] * 0.5 * 10.0**-decimals + 1e-9
        if rounding_error <= SUM_TOLERANCE or not is_invalid.any():
            break
        if np.abs(values - values.round(decimals)).max() < 1e-7:  # the precision of float32
            is_invalid = (deviations > rounding_error) | (sums == 0)
            break
    return is_invalid


def normalize_probabilities(values: FloatArray, model: ModelConfig, table: Table, labels: Sequence[str]) -> FloatArray:
    """Divide each row of `values` (n, label_count) by its sum. Raise InputError if a sum is not close to 1."""
    sums = values.sum(axis=1)
    deviations = np.abs(sums - 1)
    if deviations.max() > SUM_TOLERANCE and (is_invalid := find_invalid_sums(values)).any():
        row = table.find_first_row(is_invalid)
        message = f"the probabilities of {quote_value(model.name)} sum to {sums[row]:.6g}, not 1"
        raise ProbabilitySumError(
            table.locate_row(row), message, f"They were read for {format_list(labels)}; labels can add others."
        )
    # Dividing by a sum that differs from 1 only by floating-point error would break ties between rows.
    normalized: FloatArray = values / np.where(deviations < _FLOAT_SUM_TOLERANCE, 1, sums)[:, None]
    return normalized
