"""Bayes-optimal decisions from class probabilities or class weights, for baselines, models and `decide`."""

from collections.abc import Sequence

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes, concatenate_ranges, sum_by_group
from evalcli._utils.tolerance import argmax_with_tolerance, is_greater
from evalcli.core.costs import ConstantCosts
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.group_labels import argmax_by_row

_MAX_PAIRS_PER_ITEM = 20


def choose_min_cost_action(
    weights: FloatArray, costs: ConstantCosts, extra_terms: Sequence[tuple[int, FloatArray]] = ()
) -> IntArray:
    """Return argminₐ Σₖ weights[i, k] × costs[k, a] for each i, shape (m,). Ties go to the lowest action code.

    Parameters
    ----------
    weights
        Non-negative class weights, shape (m, label_count). They need not sum to 1.
    extra_terms
        Pairs of an action and a term, shape (m,), to add to its expected cost.
    """
    expected_costs = costs.compute_expected_costs(weights)
    for action, term in extra_terms:
        expected_costs[:, action] += term
    if min(costs.default, costs.costs.min(), *(term.min() for _, term in extra_terms)) >= 0:
        return argmax_with_tolerance(-expected_costs)
    # Positive and negative costs cancel, so the rounding error is relative to the terms, not to their sum.
    magnitudes = costs.drop_signs().compute_expected_costs(weights)
    for action, term in extra_terms:
        magnitudes[:, action] += np.abs(term)
    scale = np.take_along_axis(magnitudes, expected_costs.argmin(axis=1)[:, None], axis=1)
    return argmax_with_tolerance(-expected_costs, scale)


def has_few_candidates(weights: RaggedArray, costs: ConstantCosts) -> bool:
    """Return whether `choose_sparse_min_cost_action` needs a small fraction of the dense work, in bounded memory."""
    pair_count = np.bincount(costs.labels, minlength=costs.shape[0])[weights.codes].sum()
    max_pair_count = min(len(weights) * costs.shape[1] // 20, _MAX_PAIRS_PER_ITEM * weights.item_count)
    return costs.matrix is None and bool(pair_count <= max_pair_count)


def choose_sparse_min_cost_action(weights: RaggedArray, costs: ConstantCosts) -> IntArray:
    """Return `choose_min_cost_action` for m non-empty rows of listed labels and their weights, shape (m,).

    An action that has no cell under any label of a row costs the default. So the candidates are the actions that have
    such a cell, and the lowest one that has none, whose code is at most their number.
    """
    label_count, action_count = costs.shape
    cells_by_label = RaggedArray.from_sizes(
        np.bincount(costs.labels, minlength=label_count), argsort_codes(costs.labels)
    )
    item_cells = cells_by_label[weights.codes]
    cell_rows, cell_weights = map(item_cells.repeat_per_item, (weights.get_row_indices(), weights.values))
    low_action_counts = np.minimum(weights.sum_by_row(item_cells.sizes) + 1, action_count)
    low_keys = concatenate_ranges(np.arange(len(weights)) * action_count, low_action_counts)
    cell_keys = cell_rows * action_count + costs.actions[item_cells.codes]
    keys, key_indices = np.unique(np.append(cell_keys, low_keys), return_inverse=True)
    candidates = RaggedArray.from_sizes(np.bincount(keys // action_count), keys % action_count)

    def sum_by_candidate(terms: FloatArray) -> FloatArray:
        return sum_by_group(key_indices[: len(terms)], terms, len(keys))

    default_weights = candidates.repeat_per_item(weights.sum_by_row(weights.values)) - sum_by_candidate(cell_weights)
    cell_terms = cell_weights * costs.costs[item_cells.codes]
    expected_costs = sum_by_candidate(cell_terms) + costs.default * default_weights
    magnitudes = sum_by_candidate(np.abs(cell_terms)) + np.abs(costs.default * default_weights)
    scale = magnitudes[argmax_by_row(candidates, -expected_costs)]
    return candidates.codes[argmax_by_row(candidates, -expected_costs, scale)]


def choose_median_label(weights: FloatArray) -> IntArray:
    """Return the lower median of each row of `weights` (m, label_count), which minimizes Σₖ weights[k] × |k − a|."""
    cumulative_weights = np.cumsum(weights, axis=1)
    medians: IntArray = is_greater(cumulative_weights[:, -1:] / 2, cumulative_weights).sum(axis=1)
    return medians
