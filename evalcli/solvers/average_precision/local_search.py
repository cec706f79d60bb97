"""Greedy construction and local search for mean average precision, on the `pair_weights` (m, m) of `solver`."""

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli._utils.tolerance import RELATIVE_TOLERANCE, argmax_with_tolerance


def compute_discounts(depth: int) -> FloatArray:
    """Return 1 / rank for the ranks 1 to `depth`."""
    return 1 / np.arange(1.0, depth + 1)


def compute_objective(pair_weights: FloatArray, order: IntArray) -> float:
    """Return the mean average precision of `order`: Σₚ Σ_{q ≤ p} pair_weights[order[q], order[p]] / (p + 1)."""
    return float(_compute_position_gains(pair_weights, order) @ compute_discounts(len(order)))


def build_greedy_order(pair_weights: FloatArray, depth: int) -> IntArray:
    """Return `depth` labels, each with the greatest gain after its predecessors."""
    gains = pair_weights.diagonal().copy()
    order = np.empty(depth, dtype=np.intp)
    for position in range(depth):
        order[position] = label = argmax_with_tolerance(gains)
        gains += pair_weights[label]
        gains[label] = -np.inf
    return order


def run_local_search(pair_weights: FloatArray, order: IntArray, max_sweeps: int) -> IntArray:
    """Return `order` after moving labels within it and replacing them with others, while that improves it."""
    order = order.copy()
    tolerance = RELATIVE_TOLERANCE * compute_objective(pair_weights, order)
    for _ in range(max_sweeps):
        previous_order = order.copy()
        _move_labels(pair_weights, order, tolerance)
        if len(order) < len(pair_weights):
            _replace_labels(pair_weights, order, tolerance)
        if np.array_equal(order, previous_order):
            break
    return order


def _compute_position_gains(pair_weights: FloatArray, order: IntArray) -> FloatArray:
    """Return the undiscounted gain of each position of `order`."""
    return np.array([pair_weights[label].take(order[:end]).sum() for end, label in enumerate(order, start=1)])


def _move_labels(pair_weights: FloatArray, order: IntArray, tolerance: float) -> None:
    """Move each label of `order` to its best position, in place."""
    gains = _compute_position_gains(pair_weights, order)
    discount_steps = -np.diff(compute_discounts(len(order)))
    values = np.zeros(len(order))  # of each position of the label, relative to the first
    for label in order.tolist():
        source = (order == label).argmax()
        others = np.concatenate([order[:source], order[source + 1 :]])
        shared_weights = pair_weights[label].take(others)
        other_gains = np.concatenate([gains[:source], gains[source + 1 :] - shared_weights[source:]])
        label_gains = np.concatenate([[pair_weights[label, label]], shared_weights]).cumsum()
        # Swapping adjacent labels exchanges their discounts, and does not change the term of their pair.
        (discount_steps * (other_gains - label_gains[:-1])).cumsum(out=values[1:])
        threshold = values.max() - tolerance
        if values[source] < threshold:
            target = (values >= threshold).argmax()
            order[:target], order[target], order[target + 1 :] = others[:target], label, others[target:]
            gains[:target], gains[target] = other_gains[:target], label_gains[target]
            gains[target + 1 :] = other_gains[target:] + shared_weights[target:]


def _replace_labels(pair_weights: FloatArray, order: IntArray, tolerance: float) -> None:
    """Replace each label of `order` with the best unlisted one if that is better, in place."""
    discounts = compute_discounts(len(order))
    prefix_gains, suffix_gains = pair_weights.diagonal().copy(), discounts @ pair_weights[order]
    for position, discount in enumerate(discounts):
        label = order[position]
        suffix_gains -= discount * pair_weights[label]
        values = discount * prefix_gains + suffix_gains
        threshold = values[label] + tolerance
        values[order] = -np.inf
        candidate = argmax_with_tolerance(values)
        if values[candidate] > threshold:
            order[position] = candidate
        prefix_gains += pair_weights[order[position]]
