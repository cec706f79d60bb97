"""Exact order statistics of partitioned values, by radix selection on their bit patterns.

Each of four passes sums the weights by the next 16 bits of the values that match the bits found so far. So the client
holds a histogram per result, however many rows or ties there are.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalcli._utils.arrays import Array, FloatArray
from evalcli.core.partitioned_array import map_partitions

_DIGIT_BITS = 16
_DIGIT_COUNT = 1 << _DIGIT_BITS
_SIGN_BIT = np.uint64(1 << 63)
_CHUNK_SIZE = 1 << 17


def select_by_weight(
    values: FloatArray, weights: FloatArray | None, thresholds: Sequence[float], shifts: Sequence[float] = (0,)
) -> FloatArray:
    """Return, for each of the positive `thresholds`, the smallest point at which the cumulative weight reaches it.

    The points are `values + shift` for each of `shifts`. A threshold above their total weight gives the largest.
    """
    prefixes = np.zeros(len(thresholds), np.uint64)
    remainders = np.array(thresholds, dtype=np.longdouble)
    for bit_offset in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        distinct_prefixes, codes = np.unique(prefixes, return_inverse=True)
        count_digits = partial(_count_digits, values, weights, shifts, distinct_prefixes, bit_offset)
        histograms = np.zeros((len(distinct_prefixes), _DIGIT_COUNT))
        for cells, cell_weights in map_partitions(values, count_digits):
            histograms.ravel()[cells] += cell_weights
        for index, histogram in enumerate(histograms[codes]):
            digits = np.flatnonzero(histogram)
            cumulative_weights = np.cumsum(histogram[digits], dtype=np.longdouble)
            position = min(int(cumulative_weights.searchsorted(remainders[index])), len(digits) - 1)
            remainders[index] -= cumulative_weights[position - 1] if position else 0
            prefixes[index] = (int(prefixes[index]) << _DIGIT_BITS) | int(digits[position])
    return np.where(prefixes >= _SIGN_BIT, prefixes ^ _SIGN_BIT, ~prefixes).view(np.float64)


def _count_digits(
    values: FloatArray, weights: FloatArray | None, shifts: Sequence[float], prefixes: Array, bit_offset: int
) -> tuple[Array, FloatArray]:
    """Return the flat indices and values of the non-zero weights of each of `prefixes` with each digit that follows."""
    histograms = np.zeros((len(prefixes), _DIGIT_COUNT))
    for start in range(0, len(values), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        for shift in shifts:
            # Flipping the sign bit, or all bits of a negative number, gives keys that sort like the values.
            bits = (values[chunk] + float(shift)).view(np.int64)
            keys = (bits ^ ((bits >> 63) | np.int64(-(1 << 63)))).view(np.uint64) >> np.uint64(bit_offset)
            key_prefixes = keys >> np.uint64(_DIGIT_BITS)
            for histogram, prefix in zip(histograms, prefixes, strict=True):
                rows = np.flatnonzero(key_prefixes == prefix)
                digits = (keys[rows] & np.uint64(_DIGIT_COUNT - 1)).astype(np.intp)
                histogram += _sum_by_digit(digits, None if weights is None else weights[chunk][rows])
    cells = np.flatnonzero(histograms)
    return cells, histograms.ravel()[cells]


def _sum_by_digit(digits: Array, weights: FloatArray | None) -> Array:
    """The leading bits of the weights are summed without rounding, so that a tie survives millions of terms."""
    if weights is None or not len(weights):
        return np.bincount(digits, minlength=_DIGIT_COUNT)
    unit = max(np.ldexp(1.0, np.frexp(weights.max())[1] - 30), np.finfo(float).tiny)
    leading = np.rint(weights / unit) * unit
    sums: Array = np.bincount(digits, leading, _DIGIT_COUNT) + np.bincount(digits, weights - leading, _DIGIT_COUNT)
    return sums
