"""Retrieval metrics, their constants and the popularity baseline, against brute force."""

from functools import partial
from itertools import groupby, permutations, product

import numpy as np
import pytest
from groups import iter_groups

from evalcli._utils.parallel import ParallelOptions
from evalcli.baselines.popularity import SEEN_ITEMS, PopularityBaseline
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import OrderPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import RankedListPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.ranking import LinearOrderSearch
from evalcli.metrics.registry import get_metric
from evalcli.metrics.retrieval_fits import AveragePrecisionSearch, CoveringSearch
from evalcli.solvers.ordering import SearchBudget

LABEL_COUNT = 5
METRIC_NAMES = ["precision@2", "recall@3", "ndcg", "ndcg@2", "map", "map@2", "mrr", "mrr@3", "hit_rate@2", "hit_rate@9"]
SEARCHES = {
    "map": AveragePrecisionSearch,
    "mrr": partial(CoveringSearch, np.reciprocal),
    "hit_rate": partial(CoveringSearch, np.ones_like),
}
BUDGETS = {
    "approximate": SearchBudget(refinement_work=0, group_work=0),
    "partial": SearchBudget(refinement_work=1e6, group_work=0),
    "no_greedy_steps": SearchBudget(refinement_work=0, group_work=0, greedy_work=0),
    "inexact": SearchBudget(max_exact_items=2, max_undivided_items=2, beam_work=0, cut_work=0, restart_work=0),
}


def create_metric(name, label_count=LABEL_COUNT, target_type=TargetType.SET):
    return get_metric(name, TargetSpace(target_type, tuple(map(str, range(label_count)))))


def generate_rows(rng, row_count, min_size=1, max_size=3, label_count=LABEL_COUNT):
    """Return rows of distinct labels with descending grades, which often tie."""
    rows = RaggedArray.from_rows(
        [rng.permutation(label_count)[: rng.integers(min_size, max_size + 1)] for _ in range(row_count)]
    )
    return rows.with_values(rng.integers(1, 4, rows.item_count).astype(float)).sort_rows()


def convert_to_dicts(rows):
    singles = [rows[row : row + 1] for row in range(len(rows))]
    return [dict(zip(single.codes.tolist(), single.values.tolist(), strict=True)) for single in singles]


def score_order(name, grades, order):
    """Return the textbook value of an order without ties, for the relevant labels in `grades`."""
    base_name, _, cutoff = name.partition("@")
    k = int(cutoff or 99)
    hits = {rank: grades[label] for rank, label in enumerate(order[:k], start=1) if label in grades}
    if base_name == "ndcg":
        ideal_dcg = sum(grade / np.log2(rank + 2) for rank, grade in enumerate(sorted(grades.values())[::-1][:k]))
        return sum(grade / np.log2(rank + 1) for rank, grade in hits.items()) / ideal_dcg
    return {
        "precision": len(hits) / k,
        "recall": len(hits) / len(grades),
        "map": sum(count / rank for count, rank in enumerate(hits, start=1)) / min(k, len(grades)),
        "mrr": 1 / min(hits, default=np.inf),
        "hit_rate": float(bool(hits)),
    }[base_name]


def average_over_ties(name, grades, scores):
    ties = [list(labels) for _, labels in groupby(scores, scores.get)]
    return np.mean([score_order(name, grades, sum(parts, ())) for parts in product(*map(permutations, ties))])


def find_optimum(name, dataset):
    """Return the weighted mean over the groups of the best value of any permutation."""
    total = 0
    for group in iter_groups(dataset):
        rows = list(zip(convert_to_dicts(group.y_true), group.get_row_weights(), strict=True))
        total += max(
            sum(weight * score_order(name, grades, order) for grades, weight in rows if grades)
            for order in permutations(range(LABEL_COUNT))
        )
    is_counted = (dataset.y_true.sizes > 0) | name.startswith("precision")
    return total / dataset.get_row_weights()[is_counted].sum()


def generate_groups(seed, group_count=6):
    """Return weighted groups of graded sets, of which the last has only empty sets."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(group_count), 7)
    y_true = RaggedArray.concatenate([generate_rows(rng, len(groups) - 7, min_size=0), generate_rows(rng, 7, 0, 0)])
    return Dataset(y_true, rng.integers(1, 4, len(groups)) / 10, groups, group_count)


def score_fit(metric, dataset, fit):
    return metric.score(dataset, OrderPrediction(fit.prediction.entries, dataset.group_indices))


def assert_valid_fit(value, fit, optimum):
    if fit.is_optimal:
        assert value == pytest.approx(optimum, rel=1e-11)
    else:
        assert value - 1e-12 <= optimum <= value + fit.optimality_gap + 1e-12 <= 1 + 1e-11


@pytest.mark.parametrize("name", METRIC_NAMES)
@pytest.mark.parametrize("prediction_class", [RankedListPrediction, OrderPrediction])
def test_row_values_average_over_tied_permutations(name, prediction_class):
    rng = np.random.default_rng(0)
    y_true, entries, metric = generate_rows(rng, 60), generate_rows(rng, 60, 0, LABEL_COUNT), create_metric(name)
    ranks_unlisted_last = prediction_class is OrderPrediction and "@" not in name
    expected = []
    for grades, scores in zip(convert_to_dicts(y_true), convert_to_dicts(entries), strict=True):
        unlisted = {label: 0 for label in range(LABEL_COUNT) if ranks_unlisted_last and label not in scores}
        expected.append(average_over_ties(name, grades, scores | unlisted))
    dataset = Dataset(y_true, parallel=ParallelOptions(1, 30))
    values = metric.definition.scorer.compute_row_values(metric, dataset, prediction_class(entries))
    assert values == pytest.approx(expected)


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_constants_match_brute_force(name):
    dataset, metric = generate_groups(1, group_count=4), create_metric(name)
    fit = metric.fit_constant(dataset)
    assert fit.is_optimal
    assert score_fit(metric, dataset, fit) == pytest.approx(find_optimum(name, dataset), rel=1e-11)


@pytest.mark.parametrize("name", ["map", "map@2", "mrr", "mrr@2", "hit_rate@2"])
def test_bound_is_valid_when_groups_exceed_budget(name):
    metric, create_search = create_metric(name), SEARCHES[name.partition("@")[0]]
    gaps = dict.fromkeys(BUDGETS, 0)
    for seed in range(8):
        dataset = generate_groups(seed, group_count=2 + seed)
        optimum = score_fit(metric, dataset, metric.fit_constant(dataset))
        for key, budget in BUDGETS.items():
            fit = create_search(dataset, metric, budget).fit_orders()
            assert_valid_fit(score_fit(metric, dataset, fit), fit, optimum)
            gaps[key] += fit.optimality_gap or 0
    assert gaps["partial"] < gaps["approximate"]


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
def test_ranking_bound_is_valid_when_groups_exceed_budget(budget):
    metric = create_metric("auc", target_type=TargetType.RANKING)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        chains = [rng.permutation(LABEL_COUNT)[:3] for _ in range(48)]
        pairs = RaggedArray.from_rows([chain[[0, 0, 1]] * LABEL_COUNT + chain[[1, 2, 2]] for chain in chains])
        dataset = Dataset(pairs, rng.random(48), np.arange(48) % 6, 6)
        fit = LinearOrderSearch(dataset, metric, budget).fit_orders()
        assert_valid_fit(score_fit(metric, dataset, fit), fit, score_fit(metric, dataset, metric.fit_constant(dataset)))


def test_greedy_cover_skips_redundant_labels_and_proves_full_coverage():
    rows = [[2 * pair, 2 * pair + 1] for pair in range(20) for _ in range(20 - pair)]
    fit = create_metric("hit_rate@20", 40).fit_constant(Dataset(RaggedArray.from_rows(rows)))
    assert (fit.prediction.entries.codes.tolist(), fit.is_optimal) == (list(range(0, 40, 2)), True)


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_popularity_matches_explicit_lists(name):
    rng = np.random.default_rng(2)
    train, y_true = generate_rows(rng, 15, label_count=10), generate_rows(rng, 50, label_count=12)
    seen_items = generate_rows(rng, 50, 0, 12, label_count=12).drop_values()
    counts = np.bincount(train.codes, minlength=12)
    order = [label for label in sorted(range(12), key=lambda label: -counts[label]) if counts[label]]
    expected = [
        score_order(name, grades, [label for label in order if label not in seen_items.get_row(row)])
        for row, grades in enumerate(convert_to_dicts(y_true))
    ]
    test = Dataset(y_true, row_arrays={SEEN_ITEMS: seen_items}, parallel=ParallelOptions(1, 20))
    prediction, metric = PopularityBaseline(12).fit(Dataset(train)).predict(test), create_metric(name, 12)
    assert metric.definition.scorer.compute_row_values(metric, test, prediction) == pytest.approx(expected)
