"""The optimal sets of many groups, against brute force in exact arithmetic."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from evalcli._utils.parallel import ParallelOptions
from evalcli.core.dataset import Dataset
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.fbeta_sets import find_best_fbeta_sets
from evalcli.solvers.frequent_sets import find_most_frequent_sets

LABEL_COUNT, GROUP_COUNT = 6, 120
SETS_BY_SIZE = [y_pred for size in range(LABEL_COUNT + 1) for y_pred in combinations(range(LABEL_COUNT), size)]


def generate_groups(seed, weighted):
    """Groups have few rows, so that ties are common. Some groups have only empty sets."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(GROUP_COUNT), rng.integers(1, 7, GROUP_COUNT)))
    probabilities = rng.choice([0, 0.1, 0.4, 0.9], GROUP_COUNT)
    sets = [
        rng.permutation(np.flatnonzero(rng.random(LABEL_COUNT) < probabilities[group])).tolist() for group in groups
    ]
    integer_weights = rng.integers(1, 4, len(sets)) if weighted else np.ones(len(sets), int)
    rows = [Counter() for _ in range(GROUP_COUNT)]
    for group, labels, weight in zip(groups, sets, integer_weights.tolist(), strict=True):
        rows[group][tuple(sorted(labels))] += weight
    return Dataset(RaggedArray.from_rows(sets), integer_weights / 10 if weighted else None, groups, GROUP_COUNT), rows


def convert_to_tuples(sets):
    return [tuple(sets.get_row(row).tolist()) for row in range(len(sets))]


def sum_fbeta(rows, y_pred, beta):
    def compute_fbeta(y_true):
        denominator = beta**2 * len(y_true) + len(y_pred)
        return (1 + beta**2) * len({*y_true} & {*y_pred}) / denominator if denominator else 1

    return sum(weight * compute_fbeta(y_true) for y_true, weight in rows.items())


@pytest.mark.parametrize("chunk_size", [1, 40, 100_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("beta", [Fraction(1, 2), Fraction(1), Fraction(3)], ids=str)
def test_fbeta_sets_match_brute_force(beta, weighted, chunk_size):
    dataset, groups = generate_groups(chunk_size, weighted)
    dataset = replace(dataset, parallel=ParallelOptions(2, chunk_size))
    expected = [max(SETS_BY_SIZE, key=lambda y_pred: sum_fbeta(rows, y_pred, beta)) for rows in groups]
    assert convert_to_tuples(find_best_fbeta_sets(dataset, LABEL_COUNT, float(beta))) == expected


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_most_frequent_sets_match_brute_force(seed, weighted):
    dataset, groups = generate_groups(seed, weighted)
    assert convert_to_tuples(find_most_frequent_sets(dataset)) == [max(sorted(rows), key=rows.get) for rows in groups]


@pytest.mark.parametrize("label_count", [0, 3])
def test_groups_of_empty_sets_get_the_empty_set(label_count):
    dataset = Dataset(RaggedArray.from_rows([[], [], []]), None, np.array([0, 1, 0]), 2)
    assert (
        convert_to_tuples(find_best_fbeta_sets(dataset, label_count, 1))
        == convert_to_tuples(find_most_frequent_sets(dataset))
        == [(), ()]
    )
