"""The linear ordering solver, against brute force and a complete integer program."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from evalcli.solvers.linear_ordering.solver import solve_linear_ordering
from evalcli.solvers.ordering import SearchBudget

BRANCH_AND_CUT_ONLY = SearchBudget(
    max_exact_items=0, max_undivided_items=0, max_insertion_sweeps=0, packing_work=0, restart_work=0
)
KINDS = ["votes", "real", "sparse", "wide", "near ties"]


def generate_weights(kind, item_count, seed):
    rng = np.random.default_rng(seed)
    shape = (item_count, item_count)
    weights = {
        "votes": rng.integers(0, 3, shape) / 7,
        "real": rng.random(shape),
        "sparse": rng.integers(1, 4, shape) * (rng.random(shape) < 0.3) / 7,
        "wide": 10 ** rng.uniform(-12, 6, shape),
        "near ties": rng.integers(0, 2, shape) + 1e-9 * rng.random(shape),
    }[kind]
    np.fill_diagonal(weights, 0)
    return weights


def compute_objective(weights, orders):
    orders = np.asarray(orders)
    first, second = np.triu_indices(len(weights), 1)
    return weights[orders[..., first], orders[..., second]].sum(axis=-1)


def solve_by_brute_force(weights):
    orders = np.array(list(permutations(range(len(weights)))))
    values = compute_objective(weights, orders)
    return orders[np.argmax(values >= values.max() * (1 - 1e-12))]


def solve_by_milp(weights):
    pairs = list(combinations(range(len(weights)), 2))
    triples = list(combinations(range(len(weights)), 3))
    triangles = np.zeros((len(triples), len(pairs)))
    for row, (a, b, c) in zip(triangles, triples, strict=True):
        row[[pairs.index((a, b)), pairs.index((b, c)), pairs.index((a, c))]] = 1, 1, -1
    costs = np.array([weights[b, a] - weights[a, b] for a, b in pairs])
    constraints = LinearConstraint(triangles, 0, 1)
    result = milp(costs, constraints=constraints, integrality=1, bounds=Bounds(0, 1), options={"mip_rel_gap": 0})
    return np.tril(weights).sum() - costs @ result.x.round()


def assert_valid_result(weights, result, optimum):
    """Assert that the order is a permutation, and that its proof or bound agrees with the optimum."""
    assert sorted(result.order) == list(range(len(weights)))
    value = compute_objective(weights, result.order)
    if result.bound is None:
        assert value == pytest.approx(optimum, rel=1e-11, abs=0)
    else:
        assert result.bound > value
        assert result.bound >= optimum * (1 - 1e-12)


@pytest.mark.parametrize("item_count", [0, 1, 2, 30])
def test_zero_weights_give_identity_order(item_count):
    order, bound = solve_linear_ordering(np.zeros((item_count, item_count)))
    assert (order.tolist(), bound) == (list(range(item_count)), None)


@pytest.mark.parametrize("kind", ["votes", "real", "sparse"])
def test_small_problems_give_first_optimal_order(kind):
    for seed in range(30):
        weights = generate_weights(kind, 2 + seed % 6, seed)
        order, bound = solve_linear_ordering(weights)
        assert (order.tolist(), bound) == (solve_by_brute_force(weights).tolist(), None)


def test_component_decomposition_is_optimal():
    for seed in range(40):
        weights = generate_weights("sparse", 7, seed)
        result = solve_linear_ordering(weights, SearchBudget(max_undivided_items=0))
        assert result.bound is None
        assert_valid_result(weights, result, compute_objective(weights, solve_by_brute_force(weights)))


def test_margins_of_rounding_size_are_ties():
    weights = np.full((20, 20), 0.3) - np.diag(np.full(20, 0.3))
    weights[np.tril_indices(20, -1)] = 0.1 + 0.2
    assert solve_linear_ordering(weights).order.tolist() == list(range(20))


@pytest.mark.parametrize("kind", KINDS)
def test_branch_and_cut_alone_matches_exhaustive_search(kind):
    for seed in range(25):
        weights = generate_weights(kind, 7, seed)
        result = solve_linear_ordering(weights, BRANCH_AND_CUT_ONLY)
        assert result.bound is None
        assert_valid_result(weights, result, compute_objective(weights, solve_by_brute_force(weights)))


@pytest.mark.parametrize(("kind", "seed"), [("votes", 15), ("real", 1)])
def test_branching_matches_milp(kind, seed):
    """The root relaxation of these cases is fractional, so the proof requires branching."""
    weights = generate_weights(kind, 19, seed)
    result = solve_linear_ordering(weights, BRANCH_AND_CUT_ONLY)
    assert result.bound is None
    assert_valid_result(weights, result, solve_by_milp(weights))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("sweeps", "packing", "cutting", "restarts"),
    [(0, 0, 0, 0), (0, 1e6, 0, 0), (60, 1e6, 0, 1e4), (0, 0, 1.8e5, 0), (0, 0, 4e5, 0)],
)
def test_bound_is_valid_when_budget_is_exhausted(kind, sweeps, packing, cutting, restarts):
    budget = replace(
        BRANCH_AND_CUT_ONLY, max_insertion_sweeps=sweeps, packing_work=packing, cut_work=cutting, restart_work=restarts
    )
    for seed in range(10):
        weights = generate_weights(kind, 7, seed)
        assert_valid_result(
            weights, solve_linear_ordering(weights, budget), compute_objective(weights, solve_by_brute_force(weights))
        )


def test_long_cycle_reverses_only_lightest_arc():
    weights = np.roll(np.eye(60), 1, axis=1)
    weights[24, 25] = 1 - 1e-9
    order, bound = solve_linear_ordering(weights)
    assert (order.tolist(), bound) == ([*range(25, 60), *range(25)], None)


@pytest.mark.parametrize(
    ("kind", "item_count"), [("votes", 9), ("votes", 14), ("votes", 22), ("sparse", 30), ("votes", 60)]
)
def test_result_is_invariant_to_rounding(kind, item_count):
    budget = SearchBudget(cut_work=3e7, restart_work=1e6)
    for seed in range(4):
        weights = generate_weights(kind, item_count, seed)
        noise = 1 + 1e-15 * np.random.default_rng(seed).normal(size=weights.shape)
        expected, noisy = solve_linear_ordering(weights, budget), solve_linear_ordering(weights * noise, budget)
        assert noisy.order.tolist() == expected.order.tolist()
        assert noisy.bound == pytest.approx(expected.bound)


def test_heuristic_proof_does_not_import_highs():
    script = """
import sys
import numpy as np
from evalcli.solvers.linear_ordering.solver import solve_linear_ordering
weights = np.tri(50, k=-1)
weights[3, 9] = 5
assert solve_linear_ordering(weights).bound is None and "highspy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
