"""The linear ordering problem, solved as a minimum feedback arc set of each strongly connected component."""

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argsort_descending_with_tolerance, is_greater
from evalcli.solvers.linear_ordering.branch_and_cut import run_branch_and_cut
from evalcli.solvers.linear_ordering.heuristics import (
    compute_feedback_arc_weight,
    pack_triangles,
    run_insertion_search,
    run_iterated_search,
)
from evalcli.solvers.ordering import DEFAULT_BUDGET, Ordering, SearchBudget, find_exact_order


def solve_linear_ordering(pair_weights: FloatArray, budget: SearchBudget = DEFAULT_BUDGET) -> Ordering:
    """Return the order of m items that maximizes the sum of `pair_weights[a, b]` (m, m) over a before b."""
    if len(pair_weights) <= budget.max_undivided_items:
        return Ordering(find_exact_order(pair_weights, np.ones(len(pair_weights))), None)

    arcs = is_greater(pair_weights, pair_weights.T)
    components = [component for component in _find_strong_components(arcs) if len(component) > 1]
    searched_item_count = sum(len(component) for component in components if len(component) > budget.max_exact_items)
    gap = 0.0
    for component in components:
        block = np.ix_(component, component)
        if len(component) <= budget.max_exact_items:
            order = find_exact_order(pair_weights[block], np.ones(len(component)))
        else:
            component_budget = budget.scale_work(len(component) / searched_item_count)
            order, component_gap = _search_component(pair_weights[block], component_budget)
            gap += component_gap
        positions = np.argsort(order)
        arcs[block] &= positions[:, None] < positions

    order = _sort_topologically(arcs)
    return Ordering(order, compute_feedback_arc_weight(pair_weights, order[::-1]) + gap if gap else None)


def _search_component(pair_weights: FloatArray, budget: SearchBudget) -> tuple[IntArray, float]:
    """Return an order and an upper bound on its distance from the optimum."""
    margins = np.where(is_greater(pair_weights, pair_weights.T), pair_weights - pair_weights.T, 0.0)
    # The optimum is at least half of the total weight, so this is within the relative tolerance of the objective.
    tolerance = RELATIVE_TOLERANCE * float(pair_weights.sum()) / 2
    # Borda scores, shifted by the total weight so that ties are relative to it.
    scores = pair_weights.sum() + pair_weights.sum(axis=1) - pair_weights.sum(axis=0)
    order = run_insertion_search(margins, argsort_descending_with_tolerance(scores), tolerance, budget)
    lower_bound = pack_triangles(margins, order, tolerance, budget)
    if compute_feedback_arc_weight(margins, order) > lower_bound + tolerance:
        order, lower_bound = run_branch_and_cut(margins, order, lower_bound, tolerance, budget)
    if compute_feedback_arc_weight(margins, order) > lower_bound + tolerance:
        order = run_iterated_search(margins, order, tolerance, budget)
    gap = compute_feedback_arc_weight(margins, order) - lower_bound
    return order, gap if gap > tolerance else 0.0


def _find_strong_components(arcs: BoolArray) -> list[IntArray]:
    """Return the strongly connected components of the adjacency matrix `arcs`, by Kosaraju's algorithm."""
    is_unvisited = np.ones(len(arcs), dtype=bool)
    postorder = []
    for root in range(len(arcs)):
        if is_unvisited[root]:
            postorder += _visit_depth_first(arcs, root, is_unvisited)
    is_unvisited[:] = True
    return [
        np.sort(_visit_depth_first(arcs.T, root, is_unvisited)) for root in reversed(postorder) if is_unvisited[root]
    ]


def _visit_depth_first(arcs: BoolArray, root: int, is_unvisited: BoolArray) -> list[int]:
    """Return the unvisited nodes that `root` reaches, in postorder, and clear them in `is_unvisited`."""
    stack, postorder = [root], []
    while stack:
        is_unvisited[stack[-1]] = False
        is_successor = arcs[stack[-1]] & is_unvisited
        successor = int(is_successor.argmax())
        if is_successor[successor]:
            stack.append(successor)
        else:
            postorder.append(stack.pop())
    return postorder


def _sort_topologically(arcs: BoolArray) -> IntArray:
    """Return the lexicographically first topological order of the acyclic adjacency matrix `arcs`."""
    in_degrees = arcs.sum(axis=0)
    order = np.empty(len(arcs), dtype=np.intp)
    for position in range(len(arcs)):
        order[position] = node = in_degrees.argmin()
        in_degrees -= arcs[node]
        in_degrees[node] = len(arcs)
    return order
