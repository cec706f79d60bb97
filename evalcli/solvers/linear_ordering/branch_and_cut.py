"""Branch and cut for the minimum feedback arc set, with linear programs solved by HiGHS.

A feedback arc set has an arc of every cycle. The relaxation removes fractions of arcs at minimum cost, and violated
cycle constraints are added as cuts. Lower bounds are recomputed from the duals, so a proof does not depend on the
solver's tolerances, which are far coarser than a tie.
"""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import argmax_with_tolerance
from evalcli.solvers.linear_ordering.heuristics import compute_feedback_arc_weight, run_insertion_search
from evalcli.solvers.ordering import CALL_WORK, SearchBudget

_MAX_ITEMS = 600
# HiGHS's tolerances are absolute. With costs scaled to this maximum, they are smaller than a tie.
_MAX_COST = 1e6
_COST_BITS = 42
# Path lengths are fixed-point integers, in which a completely removed arc has this length.
_UNIT_LENGTH = 1 << 26
_VIOLATION_THRESHOLD = _UNIT_LENGTH - (_UNIT_LENGTH >> 10)


def run_branch_and_cut(
    margins: FloatArray, order: IntArray, lower_bound: float, tolerance: float, budget: SearchBudget
) -> tuple[IntArray, float]:
    """Return an order and a lower bound, improved until they agree or `budget.cut_work` is exhausted.

    Parameters
    ----------
    margins
        The non-negative arc weights, shape (m, m).
    order, lower_bound
        The incumbent, shape (m,), and a lower bound on the feedback arc weight of any order.
    tolerance
        The largest difference in weight that is a tie.
    """
    if len(margins) > _MAX_ITEMS or not budget.cut_work:
        return order, lower_bound

    relaxation = _CycleRelaxation(margins, budget.cut_work)
    min_loss = compute_feedback_arc_weight(margins, order)
    step = _find_common_divisor(relaxation.costs, tolerance)
    branches: list[tuple[float, dict[int, float]]] = [(lower_bound, {})]
    unresolved_bound = np.inf
    while branches and relaxation.remaining_work > 0:
        lower_bound, fixed_arcs = branches.pop()
        relaxation.set_fixed_arcs(fixed_arcs)
        while lower_bound < min_loss - tolerance and relaxation.remaining_work > 0:
            dual_bound = relaxation.solve_program()
            lower_bound = max(lower_bound, step * np.ceil((dual_bound - tolerance) / step) if step else dual_bound)
            if lower_bound >= min_loss - tolerance or not relaxation.add_violated_cycles(order):
                break
        if lower_bound >= min_loss - tolerance:
            continue

        candidate = run_insertion_search(margins, relaxation.round_to_order(), tolerance, budget)
        relaxation.remaining_work -= 100 * len(margins) * CALL_WORK
        loss = compute_feedback_arc_weight(margins, candidate)
        if loss < min_loss - tolerance:
            order, min_loss = candidate, loss
        arc = relaxation.choose_branching_arc()
        if arc is None:
            unresolved_bound = min(unresolved_bound, lower_bound)
        else:
            branches += [(lower_bound, fixed_arcs | {arc: 0.0}), (lower_bound, fixed_arcs | {arc: 1.0})]
    return order, float(min(min_loss, unresolved_bound, *(bound for bound, _ in branches)))


def _find_common_divisor(costs: FloatArray, tolerance: float) -> float:
    """Return the minimum of `costs` if it divides all of them, as with vote counts, otherwise 0."""
    step = float(costs.min())
    if step <= tolerance:
        return 0.0
    return step if np.abs(costs - step * np.rint(costs / step)).sum() <= tolerance / 2 else 0.0


def _round_mantissas(values: FloatArray) -> FloatArray:
    """Drop the last bits of `values`, which depend on the row order and would select among tied optima."""
    mantissas, exponents = np.frexp(values)
    rounded: FloatArray = np.ldexp(np.rint(np.ldexp(mantissas, _COST_BITS)), exponents - _COST_BITS)
    return rounded


class _CycleRelaxation:
    """Minimize `costs · removed`, subject to Σ removed ≥ 1 on each known cycle. Steps consume `remaining_work`."""

    def __init__(self, margins: FloatArray, work: float) -> None:
        import highspy

        self.remaining_work = work
        self.item_count = len(margins)
        self.tails, self.heads = np.nonzero(margins)
        self.costs = margins[self.tails, self.heads]
        self.arc_count = len(self.costs)
        self.columns = np.arange(self.arc_count, dtype=np.int32)
        self.column_by_arc = np.zeros(margins.shape, dtype=np.int32)
        self.column_by_arc[self.tails, self.heads] = self.columns
        self.lower, self.upper = np.zeros(self.arc_count), np.ones(self.arc_count)
        self.removed = np.zeros(self.arc_count)
        self.entry_rows = self.entry_columns = np.empty(0, dtype=np.intp)
        self.distances: IntArray = np.zeros(margins.shape, dtype=np.int32)
        self.rng = np.random.default_rng(0)

        self.highs = highspy.Highs()
        for option, value in {"output_flag": False, "solver": "simplex", "parallel": "off", "presolve": "off"}.items():
            self.highs.setOptionValue(option, value)
        self.highs.addVars(self.arc_count, self.lower, self.upper)
        scaled_costs = _round_mantissas(self.costs / self.costs.max()) * _MAX_COST
        self.highs.changeColsCost(self.arc_count, self.columns, scaled_costs)

    def set_fixed_arcs(self, fixed_arcs: dict[int, float]) -> None:
        """Keep (0) or remove (1) each arc in `fixed_arcs`, and free all others."""
        self.lower[:], self.upper[:] = 0.0, 1.0
        self.lower[list(fixed_arcs)] = self.upper[list(fixed_arcs)] = list(fixed_arcs.values())
        self.highs.changeColsBounds(self.arc_count, self.columns, self.lower, self.upper)

    def solve_program(self) -> float:
        """Update `removed` and return the Lagrangian bound of the duals, which is valid even if HiGHS stops early."""
        row_count = self.highs.getNumRow()
        if not row_count:
            return 0.0
        iteration_work = 60 * (row_count + 300)
        self.highs.setOptionValue("simplex_iteration_limit", int(self.remaining_work // iteration_work) + 1)
        self.highs.run()
        self.remaining_work -= iteration_work * self.highs.getInfo().simplex_iteration_count
        self.remaining_work -= CALL_WORK * (row_count + self.arc_count)

        solution = self.highs.getSolution()
        if not (solution.value_valid and solution.dual_valid):
            self.remaining_work = 0
            return 0.0
        self.removed = np.clip(solution.col_value, 0.0, 1.0)
        duals = np.maximum(solution.row_dual, 0.0) / _MAX_COST * self.costs.max()
        reduced_costs = self.costs - np.bincount(self.entry_columns, duals[self.entry_rows], self.arc_count)
        return float(duals.sum() + (reduced_costs * np.where(reduced_costs < 0, self.upper, self.lower)).sum())

    def add_violated_cycles(self, order: IntArray) -> bool:
        """Add the shortest cycle through each feedback arc of `order` if it is violated; return whether any was.

        Every cycle has a feedback arc of `order`, so the separation is exact.
        """
        lengths = np.full((self.item_count, self.item_count), _UNIT_LENGTH, dtype=np.int32)
        # A small random length per arc favors short cycles, and spreads them over many arcs.
        jitter = self.rng.integers(16, 32, self.arc_count)
        lengths[self.tails, self.heads] = np.rint(self.removed * _UNIT_LENGTH) + jitter
        self.distances = _compute_distances(lengths)
        self.remaining_work -= self.item_count * (self.item_count**2 + 20 * CALL_WORK)

        positions = np.argsort(order)
        is_violated = lengths[self.tails, self.heads] + self.distances[self.heads, self.tails] < _VIOLATION_THRESHOLD
        closing_arcs = np.flatnonzero(is_violated & (positions[self.tails] > positions[self.heads]))
        if not len(closing_arcs):
            return False

        cycles = np.arange(len(closing_arcs))
        nodes, targets = self.heads[closing_arcs], self.tails[closing_arcs]
        entries = [(cycles, closing_arcs)]
        while len(cycles):
            next_nodes = (lengths[nodes] + self.distances.T[targets]).argmin(axis=1)
            entries.append((cycles, self.column_by_arc[nodes, next_nodes]))
            is_open = next_nodes != targets
            cycles, nodes, targets = cycles[is_open], next_nodes[is_open], targets[is_open]
        rows, columns = np.concatenate(entries, axis=1)
        self._add_rows(rows, columns, len(closing_arcs))
        return True

    def _add_rows(self, rows: IntArray, columns: IntArray, row_count: int) -> None:
        self.entry_rows = np.concatenate([self.entry_rows, rows + self.highs.getNumRow()])
        self.entry_columns = np.concatenate([self.entry_columns, columns])
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(row_count))
        lower, upper = np.ones(row_count), np.full(row_count, np.inf)
        self.highs.addRows(row_count, lower, upper, len(rows), starts, columns[order], np.ones(len(rows)))

    def round_to_order(self) -> IntArray:
        """Return the items by total distance to the others. If `removed` is integral, it has all feedback arcs."""
        return np.argsort(self.distances.sum(axis=1), kind="stable")

    def choose_branching_arc(self) -> int | None:
        """Return the arc with the greatest fractionality × cost, or None if `removed` is integral."""
        fractions = np.minimum(self.removed, 1 - self.removed).round(6) * (self.lower < self.upper)
        return int(argmax_with_tolerance(fractions * self.costs)) if fractions.any() else None


def _compute_distances(lengths: IntArray) -> IntArray:
    """Return the all-pairs shortest path distances for arc `lengths` (m, m), by the Floyd–Warshall algorithm."""
    distances = lengths.copy()
    np.fill_diagonal(distances, 0)
    for node in range(len(distances)):
        np.minimum(distances, distances[:, node, None] + distances[node], out=distances)
    return distances
