"""The weighted sum of a row loss as a function of a constant prediction, for many groups at once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray, argsort_codes, compute_offsets
from evalcli._utils.parallel import ParallelOptions, map_in_threads
from evalcli.core.dataset import Dataset
from evalcli.core.formula import Y_PRED, Y_TRUE
from evalcli.core.formula_evaluation import Variables

# Maps `y_true`, `y_pred` and columns, which broadcast against each other, to the loss of each element.
RowLoss = Callable[[Variables], FloatArray]

SEARCH_LIMIT = 1e150  # replaces an infinite bound; its square is finite
ROUNDING_TOLERANCE = 8 * float(np.finfo(np.float64).eps)
_RELATIVE_RESOLUTION = 1e-9


class NoMinimumError(Exception):
    """The loss keeps decreasing as `y_pred` approaches `limit`, which may be infinite."""

    def __init__(self, limit: float) -> None:
        super().__init__(limit)
        self.limit = limit


class GroupBlock(NamedTuple):
    """g groups of n rows each. `weights` and each of `variables` have shape (g, n)."""

    variables: Variables
    weights: FloatArray
    parallel: ParallelOptions

    @property
    def y_true(self) -> FloatArray:
        """The true values, shape (g, n)."""
        return self.variables[Y_TRUE]

    def map_arrays(self, transform: Callable[[FloatArray], FloatArray]) -> "GroupBlock":
        """Return the block with `transform` applied to the weights and to each variable."""
        variables = {name: transform(array) for name, array in self.variables.items()}
        return GroupBlock(variables, transform(self.weights), self.parallel)

    def map_chunks(self, function: Callable[["GroupBlock"], Array]) -> list[Array]:
        """Apply `function` to consecutive ranges of each group's rows, in threads."""
        group_count, row_count = self.weights.shape
        chunk_size = max(self.parallel.chunk_size // group_count, 1)

        def process_chunk(start: int) -> Array:
            return function(self.map_arrays(lambda array: array[:, start : start + chunk_size]))

        return list(map_in_threads(process_chunk, range(0, row_count, chunk_size), self.parallel.thread_count))

    def sum_losses(self, loss: RowLoss, candidates: FloatArray) -> FloatArray:
        """Return Σ weight × loss at each of `candidates` (g, k), shape (g, k). NaN is replaced by infinity."""

        def sum_chunk(chunk: GroupBlock) -> FloatArray:
            variables = {name: array[:, None, :] for name, array in chunk.variables.items()}
            batch_size = max(self.parallel.chunk_size // chunk.weights.size, 1)
            totals = np.empty(candidates.shape)
            for start in range(0, candidates.shape[1], batch_size):
                batch = np.s_[:, start : start + batch_size]
                losses = loss(variables | {Y_PRED: candidates[batch][:, :, None]})
                totals[batch] = (losses * chunk.weights[:, None, :]).sum(axis=2)
            return totals

        totals = np.sum(self.map_chunks(sum_chunk), axis=0)
        return np.where(np.isnan(totals), np.inf, totals)

    def get_resolution(self, points: FloatArray) -> FloatArray:
        """Return the width below which an optimal range at `points` (g,) counts as a single point, shape (g,)."""
        spreads = np.ptp(self.y_true, axis=1)
        scales = np.where(spreads > 0, spreads, np.maximum(np.abs(points), 1))
        resolution: FloatArray = _RELATIVE_RESOLUTION * scales + ROUNDING_TOLERANCE * np.abs(points)
        return resolution


def iter_group_blocks(
    dataset: Dataset[FloatArray], column_names: tuple[str, ...]
) -> Iterator[tuple[IntArray, GroupBlock]]:
    """Yield the indices of groups whose sizes are within a factor of 2, and their rows as a block.

    A group is padded with copies of its last row, which share the weight of that row.
    """
    columns = {name: np.asarray(dataset.row_arrays[name]) for name in column_names}
    all_rows = GroupBlock({Y_TRUE: dataset.y_true, **columns}, dataset.get_row_weights(), dataset.parallel)
    if dataset.group_indices is None:
        yield np.zeros(1, dtype=np.int64), all_rows.map_arrays(lambda array: array[None])
        return
    row_order = argsort_codes(dataset.group_indices)
    sizes = np.bincount(dataset.group_indices, minlength=dataset.group_count)
    offsets = compute_offsets(sizes)
    size_classes = np.frexp(sizes)[1]
    for size_class in np.unique(size_classes):
        class_groups = np.flatnonzero(size_classes == size_class)
        width = int(sizes[class_groups].max())
        block_size = max(dataset.parallel.chunk_size // width, 1)
        for groups in np.split(class_groups, range(block_size, len(class_groups), block_size)):
            last_positions = sizes[groups, None] - 1
            positions = np.minimum(np.arange(width), last_positions)
            rows = row_order[offsets[groups, None] + positions]
            block = all_rows.map_arrays(lambda array, rows=rows: array.take(rows))  # type: ignore[misc]
            copy_counts = np.where(positions == last_positions, width - last_positions, 1)
            yield groups, block._replace(weights=block.weights / copy_counts)


def clip_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    """Return `bounds` within ±`SEARCH_LIMIT`."""
    return max(bounds[0], -SEARCH_LIMIT), min(bounds[1], SEARCH_LIMIT)


def bisect_floats(low: FloatArray, high: FloatArray) -> FloatArray:
    """Return the middle one of the floats from `low` to `high`, so that 64 steps reduce any range to two floats."""

    def flip_negative(bits: IntArray) -> IntArray:
        flipped: IntArray = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
        return flipped

    first, second = flip_negative(low.view(np.int64)), flip_negative(high.view(np.int64))
    return flip_negative((first >> 1) + (second >> 1) + (first & second & 1)).view(np.float64)


def find_leading_columns(keep_mask: BoolArray) -> IntArray:
    """Return the column indices of `keep_mask` (g, k) with the true columns of each row first, in their order."""
    return np.argsort(~keep_mask, axis=1, kind="stable")


def take_per_group(values: FloatArray, columns: IntArray) -> FloatArray:
    """Return `values[i, columns[i, j]]`, with `columns` clipped to the valid range."""
    return np.take_along_axis(values, columns.clip(0, values.shape[1] - 1), axis=1)


def round_decimals(points: FloatArray) -> FloatArray:
    """Round `points` (g,) to 15 significant digits, which removes the noise of a few floating-point operations."""
    return np.array([float(f"{point:.15g}") for point in points.tolist()])
