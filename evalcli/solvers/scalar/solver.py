"""The choice of a method for a user-defined loss, and what that method proves."""

from functools import partial
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.formula import Expression, Formula
from evalcli.core.predictions import FitResult, PointPrediction
from evalcli.solvers.scalar.breakpoints import find_breakpoints
from evalcli.solvers.scalar.convex import find_convex_ranges
from evalcli.solvers.scalar.curvature import get_piecewise_degree, is_convex
from evalcli.solvers.scalar.objective import (
    GroupBlock,
    RowLoss,
    clip_bounds,
    iter_group_blocks,
    take_per_group,
)
from evalcli.solvers.scalar.search import MinimumSearch


class SearchBudget(NamedTuple):
    """The limits of the search for a loss that is not known to be convex.

    Attributes
    ----------
    max_row_pairs
        A group is searched exhaustively if its size times the number of rows in all groups is at most this.
    min_group_rows
        A group of at most this size is always searched exhaustively.
    max_knot_rows
        The number of rows, in all groups, whose true values and breakpoints are candidates.
    """

    max_row_pairs: int = 2000**2
    min_group_rows: int = 31
    max_knot_rows: int = 20_000


class ScalarLoss(NamedTuple):
    """A loss of a point prediction: a formula, or an opaque function that may be declared convex."""

    compute: RowLoss
    formula: Formula | None = None
    is_declared_convex: bool = False

    @property
    def column_names(self) -> tuple[str, ...]:
        """The keys of `Dataset.row_arrays` that the loss reads."""
        return self.formula.column_names if self.formula else ()


_DEFAULT_BUDGET = SearchBudget()
_MAX_BREAKPOINT_RATIO = 1e12


@np.errstate(all="ignore")
def minimize_loss(
    loss: ScalarLoss, dataset: Dataset[FloatArray], bounds: tuple[float, float], budget: SearchBudget = _DEFAULT_BUDGET
) -> FitResult:
    """Return each group's minimizer of Σ weight × `loss` within `bounds`. Raises NoMinimumError.

    A prediction at which some row's loss is NaN is infeasible. The caller must check the loss at the result, which is
    not finite if no prediction is feasible or if the loss reaches −∞.
    """
    ranges = np.empty((dataset.group_count, 2))
    is_optimal = True
    for groups, block in iter_group_blocks(dataset, loss.column_names):
        convex_ranges = None
        if loss.formula and is_convex(loss.formula.root, block.variables, bounds):
            convex_ranges = find_convex_ranges(loss.formula.root, block, bounds)
        if convex_ranges is None:
            ranges[groups], is_proven = _search_block(loss, block, clip_bounds(bounds), len(dataset), budget)
            is_optimal &= is_proven
        else:
            ranges[groups] = convex_ranges
    midpoints = np.where(ranges[:, 0] == ranges[:, 1], ranges[:, 0], ranges[:, 0] / 2 + ranges[:, 1] / 2)
    return FitResult(PointPrediction(midpoints), ranges if is_optimal else None, is_optimal)


def _search_block(
    loss: ScalarLoss, block: GroupBlock, bounds: tuple[float, float], total_row_count: int, budget: SearchBudget
) -> tuple[FloatArray, bool]:
    """Return each group's range of best predictions (g, 2), and whether they are proven optimal."""
    row_count = block.weights.shape[1]
    is_exhaustive = row_count <= max(budget.min_group_rows, budget.max_row_pairs // total_row_count)
    knot_rows = block
    if not is_exhaustive:
        knot_row_count = max(budget.min_group_rows, budget.max_knot_rows * row_count // total_row_count)
        ranks = np.linspace(0, row_count - 1, min(knot_row_count, row_count)).round().astype(np.int64)
        knot_rows = block.map_arrays(partial(take_per_group, columns=np.argsort(block.y_true, axis=1)[:, ranks]))
    knots, is_piecewise_quadratic = knot_rows.y_true, False
    if loss.formula:
        knots, is_complete = _collect_knots(loss.formula.root, knot_rows, bounds)
        is_piecewise_quadratic = is_complete and get_piecewise_degree(loss.formula.root) <= 2
    is_exhaustive &= not loss.is_declared_convex
    ranges = MinimumSearch(loss.compute, block, bounds).find_ranges(knots, is_exhaustive, is_piecewise_quadratic)
    return ranges, loss.is_declared_convex or (is_exhaustive and is_piecewise_quadratic)


def _collect_knots(expression: Expression, block: GroupBlock, bounds: tuple[float, float]) -> tuple[FloatArray, bool]:
    """Return each group's true values and breakpoints (g, k), and whether all conditions were searched."""
    variables = {name: array.ravel() for name, array in block.variables.items()}
    breakpoints, is_complete = find_breakpoints(expression, variables, bounds)
    breakpoints = breakpoints.reshape(len(block.weights), -1)
    # Far beyond the data, y_true is lost in rounding, and a condition can switch for that reason alone.
    limit = _MAX_BREAKPOINT_RATIO * max(1, *(np.abs(array).max() for array in variables.values()))
    is_complete &= not (np.abs(breakpoints) > limit).any()
    breakpoints = np.where(np.abs(breakpoints) <= limit, breakpoints, block.y_true[:, :1])
    return np.hstack([block.y_true, breakpoints]), is_complete
