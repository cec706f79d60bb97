"""The solver for mean average precision, against brute force."""

from itertools import permutations

import numpy as np
import pytest

from evalcli.core.ragged import RaggedArray
from evalcli.solvers.average_precision.label_sets import LabelSets
from evalcli.solvers.average_precision.solver import maximize_average_precision
from evalcli.solvers.ordering import SearchBudget

KINDS = ["equal", "real", "wide"]
DEPTHS = [1, 2, 4, 10, None]


def generate_rows(kind, label_count, seed, row_count=6):
    """Return an indicator matrix without an empty row or column, and row weights."""
    rng = np.random.default_rng(seed)
    indicators = rng.random((row_count, label_count)) < 0.7 * rng.random(label_count) ** 2
    indicators[np.arange(row_count), rng.integers(label_count, size=row_count)] = True
    indicators[rng.integers(row_count, size=label_count), np.arange(label_count)] = True
    weights = {
        "equal": np.ones(row_count),
        "real": rng.random(row_count),
        "wide": 10 ** rng.uniform(-9, 0, row_count),
    }[kind]
    return indicators, weights / weights.sum()


def run_solver(indicators, weights, k, **limits):
    return maximize_average_precision(
        RaggedArray.from_mask(indicators), weights, indicators.shape[1], k, SearchBudget(**limits)
    )


def compute_map(indicators, weights, k, orders):
    hits = np.moveaxis(indicators[:, orders], 0, -2)
    precisions = hits.cumsum(axis=-1) / np.arange(1, hits.shape[-1] + 1)
    return (precisions * hits).sum(axis=-1) / np.minimum(indicators.sum(axis=1), k or np.inf) @ weights


def solve_by_brute_force(indicators, weights, k):
    count = indicators.shape[1]
    orders = np.array(list(permutations(range(count), min(k or count, count))))
    values = compute_map(indicators, weights, k, orders)
    return orders[np.argmax(values >= values.max() * (1 - 1e-12))]


def assert_valid_result(indicators, weights, k, result, best_order):
    """Assert that the order has distinct labels, and that its proof or bound agrees with the optimum."""
    assert len(set(result.order)) == len(result.order) == len(best_order)
    value, optimum = compute_map(indicators, weights, k, np.array([result.order, best_order]))
    if result.bound is None:
        assert value == pytest.approx(optimum, rel=1e-11, abs=0)
    else:
        assert value < result.bound <= 1
        assert result.bound >= optimum * (1 - 1e-12)


def test_no_labels_give_an_empty_order():
    order, bound = run_solver(np.zeros((0, 0), dtype=bool), np.zeros(0), 10)
    assert (order.tolist(), bound) == ([], None)


@pytest.mark.parametrize("exact_items", [16, 0], ids=["subsets", "beam"])
@pytest.mark.parametrize("k", DEPTHS)
def test_small_problems_give_first_optimal_order(k, exact_items):
    for kind in ["equal", "real"]:
        for seed in range(21):
            indicators, weights = generate_rows(kind, 1 + seed % 7, seed)
            order, bound = run_solver(indicators, weights, k, max_exact_items=exact_items)
            assert (order.tolist(), bound) == (solve_by_brute_force(indicators, weights, k).tolist(), None)


@pytest.mark.parametrize("k", DEPTHS)
@pytest.mark.parametrize(
    ("paired", "sweeps", "work"), [(99, 0, 0), (99, 10, 0), (99, 0, 3000), (99, 0, 6000), (1, 0, 0), (3, 10, 10**6)]
)
def test_bound_is_valid_when_budget_is_exhausted(k, paired, sweeps, work):
    for kind in KINDS:
        for seed in range(8):
            indicators, weights = generate_rows(kind, 6, seed)
            result = run_solver(
                indicators,
                weights,
                k,
                max_exact_items=0,
                max_paired_labels=paired,
                max_precision_sweeps=sweeps,
                beam_work=work,
            )
            assert_valid_result(indicators, weights, k, result, solve_by_brute_force(indicators, weights, k))


@pytest.mark.parametrize("work", [10**4, 10**5, 10**7])
@pytest.mark.parametrize("k", [6, None])
def test_beam_search_matches_dynamic_programming(k, work):
    cases = [generate_rows(kind, 13, seed, row_count=15) for kind in KINDS for seed in range(4)]
    best_orders = [run_solver(indicators, weights, k).order for indicators, weights in cases]
    for (indicators, weights), best_order in zip(cases, best_orders, strict=True):
        result = run_solver(indicators, weights, k, max_exact_items=0, beam_work=work)
        assert_valid_result(indicators, weights, k, result, best_order)
        assert result.bound is None or work < 10**7


@pytest.mark.parametrize("k", [5, None])
def test_local_search_returns_local_optimum(k):
    for seed in range(8):
        indicators, weights = generate_rows("real", 24, seed, row_count=30)
        order = run_solver(indicators, weights, k, beam_work=0).order
        positions, unused = range(len(order)), set(range(24)) - set(order)
        moves = [
            np.insert(np.delete(order, source), target, order[source]) for source in positions for target in positions
        ]
        swaps = [np.where(order == label, other, order) for label in order for other in unused]
        neighbor_values = compute_map(indicators, weights, k, np.array(moves + swaps))
        assert neighbor_values.max() <= compute_map(indicators, weights, k, order) * (1 + 1e-11)


@pytest.mark.parametrize("dense_fraction", [0, 0.3, 1])
@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_chunked_sums_match_dense_matrix(dense_fraction, chunk_size):
    indicators, weights = generate_rows("real", 12, seed=0, row_count=40)
    sets = LabelSets(RaggedArray.from_mask(indicators), 12, chunk_size, dense_fraction)
    labels = np.array([9, 2, 5, 0, 11, 3, 7])
    columns = indicators[:, labels]
    assert sets.sum_by_label(weights) == pytest.approx(weights @ indicators)
    assert sets.count_hits(labels).tolist() == columns.sum(axis=1).tolist()
    assert sets.sum_by_pair(weights, labels) == pytest.approx(columns.T * weights @ columns)
    expected = compute_map(indicators, weights, None, labels)
    assert sets.sum_precisions(weights / indicators.sum(axis=1), labels) == pytest.approx(expected)


@pytest.mark.parametrize(("label_count", "paired"), [(10, 99), (60, 99), (60, 20)])
@pytest.mark.parametrize("k", [10, None])
def test_result_is_invariant_to_row_order(label_count, paired, k):
    limits = {"max_paired_labels": paired, "beam_work": 10**6}
    for seed in range(3):
        indicators, weights = generate_rows("equal", label_count, seed, row_count=12)
        rng = np.random.default_rng(seed)
        expected = run_solver(indicators, weights, k, **limits)
        shuffled = run_solver(rng.permutation(indicators), weights * (1 + 1e-15 * rng.normal(size=12)), k, **limits)
        assert shuffled.order.tolist() == expected.order.tolist()
        assert shuffled.bound == pytest.approx(expected.bound)


@pytest.mark.parametrize("k", [10, None])
@pytest.mark.parametrize("row_size", [1, 100_000])
def test_symmetric_labels_beyond_pair_limit_are_proven_optimal(k, row_size):
    count = 100_000
    weights = np.full(count // row_size, row_size / count)
    y_true = RaggedArray(np.arange(0, count + 1, row_size), np.arange(count, dtype=np.int32))
    order, bound = maximize_average_precision(y_true, weights, count, k, SearchBudget(max_paired_labels=100))
    assert (order.tolist(), bound) == (list(range(k or count)), None)
