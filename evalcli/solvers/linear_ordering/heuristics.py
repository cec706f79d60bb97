"""Local search for the linear ordering problem, and a combinatorial lower bound.

`margins[a, b]` ≥ 0, shape (m, m), is the weight of the arc from a to b. It is a feedback arc of an order that has b
before a. Differences within `tolerance` are ties, so that rounding does not affect the result.
"""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.solvers.ordering import CALL_WORK, SearchBudget


def compute_feedback_arc_weight(margins: FloatArray, order: IntArray) -> float:
    """Return the sum of `margins[a, b]` over the pairs in which `order` (m,) has b before a."""
    return float(np.tril(margins[np.ix_(order, order)]).sum())


def run_insertion_search(margins: FloatArray, order: IntArray, tolerance: float, budget: SearchBudget) -> IntArray:
    """Return `order` after moving each item to its best position until no move improves it."""
    order = order.copy()
    _run_sweeps(margins - margins.T, order, tolerance, budget.max_insertion_sweeps)
    return order


def run_iterated_search(margins: FloatArray, order: IntArray, tolerance: float, budget: SearchBudget) -> IntArray:
    """Return the best order of repeated insertion searches from random perturbations of `order`."""
    rng = np.random.default_rng(0)
    net_margins = margins - margins.T
    item_count = len(order)
    min_loss = compute_feedback_arc_weight(margins, order)
    remaining_work = budget.restart_work
    while remaining_work > 0:
        candidate = order.copy()
        positions = rng.choice(item_count, size=min(item_count, 4 + item_count // 8), replace=False)
        candidate[positions] = candidate[np.roll(positions, 1)]
        sweep_count = _run_sweeps(net_margins, candidate, tolerance, budget.max_insertion_sweeps)
        remaining_work -= max(sweep_count, 1) * item_count * (item_count + CALL_WORK)
        loss = compute_feedback_arc_weight(margins, candidate)
        if loss <= min_loss + tolerance:
            order, min_loss = candidate, min(min_loss, loss)
    return order


def _run_sweeps(net_margins: FloatArray, order: IntArray, tolerance: float, max_sweeps: int) -> int:
    """Improve `order` in place, and return the number of sweeps."""
    costs = np.zeros(len(order) + 1)  # costs[p] is the loss of inserting the item after the first p items
    sweep_count, has_moved = 0, True
    while has_moved and sweep_count < max_sweeps:
        sweep_count, has_moved = sweep_count + 1, False
        for item in order.tolist():
            net_margins[item].take(order).cumsum(out=costs[1:])
            source = (order == item).argmax()
            threshold = costs[costs.argmin()] + tolerance
            if costs[source] <= threshold:
                continue
            target = (costs <= threshold).argmax()
            if target > source:
                target -= 1
                order[source:target] = order[source + 1 : target + 1]
            else:
                order[target + 1 : source + 1] = order[target:source]
            order[target] = item
            has_moved = True
    return sweep_count


def pack_triangles(margins: FloatArray, order: IntArray, tolerance: float, budget: SearchBudget) -> float:
    """Return a lower bound on the feedback arc weight: the value of a fractional packing of 3-cycles.

    In each round, every feedback arc of `order` tries the cycle through a random item between its ends.
    """
    rng = np.random.default_rng(0)
    item_count = len(order)
    capacities = margins[np.ix_(order, order)]
    tails, heads = np.nonzero(np.tril(capacities, -2))
    capacities = capacities.ravel()
    first_cycles = np.empty(capacities.size, dtype=np.intp)
    lower_bound, remaining_work = 0.0, budget.packing_work
    for _ in range(2 * item_count):
        if remaining_work <= 0 or not len(tails):
            break
        remaining_work -= len(tails) + CALL_WORK
        middles = rng.integers(heads + 1, tails)
        cycles = np.stack([tails * item_count + heads, heads * item_count + middles, middles * item_count + tails])
        flows = capacities[cycles].min(axis=0)
        candidates = np.flatnonzero(flows > tolerance)
        # Of the cycles that share an arc, only the first is packed in this round.
        first_cycles[cycles[1:, candidates]] = len(tails)
        for arcs in cycles[1:]:
            np.minimum.at(first_cycles, arcs[candidates], candidates)
        packed = candidates[(first_cycles[cycles[1:, candidates]] == candidates).all(axis=0)]
        capacities[cycles[:, packed]] -= flows[packed]
        lower_bound += float(flows[packed].sum())
        has_capacity = capacities[cycles[0]] > tolerance
        tails, heads = tails[has_capacity], heads[has_capacity]
    return lower_bound
