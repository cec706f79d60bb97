"""The rule for ties: values within a relative 1e-12 are equal, and the lower index wins."""

from functools import reduce

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray

RELATIVE_TOLERANCE = 1e-12
_MAX_COLUMN_LOOP_WIDTH = 4  # numpy reduces slowly along a short last axis


def is_greater(first: FloatArray | float, second: FloatArray | float) -> BoolArray:
    """Return `first − second > RELATIVE_TOLERANCE × max(|first|, |second|)`, element by element."""
    result: BoolArray = np.subtract(first, second) > RELATIVE_TOLERANCE * np.maximum(np.abs(first), np.abs(second))
    return result


def argmax_with_tolerance(values: FloatArray, scale: FloatArray | None = None) -> IntArray:
    """Return the first index along the last axis of `values` (..., k) that ties with the maximum; shape (...).

    `scale` (..., 1) is the magnitude that the tolerance is relative to. It defaults to that of the maximum, and is
    needed where `values` are sums whose terms cancel.
    """
    is_narrow = values.ndim == 2 and values.shape[1] <= _MAX_COLUMN_LOOP_WIDTH
    maxima = reduce(np.maximum, values.T)[:, None] if is_narrow else values.max(axis=-1, keepdims=True)
    thresholds = maxima - RELATIVE_TOLERANCE * (np.abs(maxima) if scale is None else scale)
    if not is_narrow:
        first_indices: IntArray = (values >= thresholds).argmax(axis=-1)
        return first_indices
    indices = np.zeros(len(values), np.int8)
    is_searching = np.ones(len(values), bool)
    for column in values.T[:-1]:
        is_searching &= column < thresholds[:, 0]
        indices += is_searching
    return indices


def argsort_descending_with_tolerance(values: FloatArray) -> IntArray:
    """Return the indices that sort the last axis of `values` in descending order, with ties in index order."""
    order = np.argsort(-values, axis=-1, kind="stable")
    descending = np.take_along_axis(values, order, axis=-1)
    tie_ranks = np.zeros(values.shape, dtype=np.int64)
    np.cumsum(is_greater(descending[..., :-1], descending[..., 1:]), axis=-1, out=tie_ranks[..., 1:])
    width = values.shape[-1]
    indices: IntArray = np.sort(tie_ranks * width + order, axis=-1) % max(width, 1)
    return indices


def merge_near_ties(values: FloatArray) -> FloatArray:
    """Replace tied elements of `values` (n,) with the smallest of them, so that rounding cannot order them."""
    distinct, codes = np.unique(values, return_inverse=True)
    starts_tie = np.append(True, is_greater(distinct[1:], distinct[:-1]))[: len(distinct)]
    merged: FloatArray = distinct[starts_tie][np.cumsum(starts_tie) - 1][codes]
    return merged
