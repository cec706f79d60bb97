"""Joint fits over groups against brute force, and chance values against simulation."""

from itertools import product

import numpy as np
import pytest

from evalcli.baselines.grouped import GroupBaseline
from evalcli.baselines.random_guess import GroupGuessBaseline
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import BinaryScorePrediction, ClassScorePrediction, LabelPrediction, PredictionType
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics.chance import solve_weighted_f1_rates
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.registry import DEFINITIONS, get_metric
from evalcli.solvers import group_order

NON_DECOMPOSABLE_LOSSES = [
    (target_type, definition.name + ("@2" if definition.parameter else ""))
    for definition in DEFINITIONS
    for target_type in definition.target_types
    if target_type in CLASSIFICATION_TYPES and definition.fit_constant and not definition.scorer.is_decomposable
]


def make_metric(name, label_count, target_type=None):
    target_type = target_type or (TargetType.BINARY if label_count == 2 else TargetType.ORDINAL)
    return get_metric(name, TargetSpace(target_type, tuple(map(str, range(label_count)))))


def generate_groups(seed, group_count, label_count):
    """Return one row per group and label, some omitted, with weights that span orders of magnitude."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1, (group_count, label_count)) * rng.lognormal(0, 1.5, (group_count, 1))
    is_present = (rng.random(weights.shape) < 0.8) | (weights == weights.max(axis=1, keepdims=True))
    is_present[0] = True
    groups, labels = np.nonzero(is_present)
    return Dataset(labels, weights[is_present], groups, group_count)


def fit_and_score(baseline, dataset):
    fitted = baseline.fit(dataset)
    return fitted.result, baseline.loss.score(dataset, convert_prediction(fitted.predict(dataset), baseline.loss))


def score_all_assignments(metric, dataset, value_count, prediction_class=LabelPrediction, dtype=int):
    assignments = np.array(list(product(range(value_count), repeat=dataset.group_count)), dtype=dtype)
    return [metric.score(dataset, prediction_class(entries, dataset.group_indices)) for entries in assignments]


@pytest.mark.parametrize(
    ("name", "label_count"),
    [
        *product(["f1", "fbeta@0.5", "fbeta@3", "mcc", "balanced_accuracy", "kappa", "f1_macro"], [2]),
        *product(["balanced_accuracy", "recall", "kappa", "qwk"], [3]),
    ],
)
def test_group_labels_match_brute_force(name, label_count):
    metric = make_metric(name, label_count)
    for seed in range(8):
        dataset = generate_groups(seed, 8 - label_count - (label_count > 2), label_count)
        result, value = fit_and_score(GroupBaseline(metric), dataset)
        assert result.is_optimal
        assert value == pytest.approx(max(score_all_assignments(metric, dataset, label_count)), abs=1e-12)


@pytest.mark.parametrize("name", ["auc", "average_precision"])
def test_group_scores_match_brute_force_over_weak_orders(name):
    metric = make_metric(name, 2)
    for seed in range(8):
        dataset = generate_groups(seed, 4, 2)
        result, value = fit_and_score(GroupBaseline(metric), dataset)
        assert result.is_optimal
        assert value == pytest.approx(max(score_all_assignments(metric, dataset, 4, BinaryScorePrediction, float)))


def test_average_precision_puts_small_group_before_large_group_of_higher_rate():
    dataset = Dataset(np.array([1, 1, 0, 1, 0]), np.array([100.0, 500, 500, 4, 6]), np.array([0, 1, 1, 2, 2]), 3)
    result, value = fit_and_score(GroupBaseline(make_metric("average_precision", 2)), dataset)
    assert result.is_optimal
    assert value == pytest.approx((100 + 4 * 104 / 110 + 500 * 604 / 1110) / 604)


def test_group_order_search_bounds_exact_optimum():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        total = rng.lognormal(0, 2, 15)
        positive = total * rng.random(15)
        _, value, gap = group_order.find_best_group_order(positive, total)
        exact_order, rate_order = group_order._order_by_subsets(positive, total, 0.0), np.argsort(-positive / total)
        optimum, start = (
            group_order.sum_precisions(positive[order], total[order]) for order in (exact_order, rate_order)
        )
        assert start - 1e-12 <= value <= optimum + 1e-12 <= value + gap + 2e-12


@pytest.mark.parametrize("name", ["f1", "f1_weighted", "mcc"])
def test_group_label_search_is_near_brute_force(name):
    metric, dataset = make_metric(name, 3), generate_groups(1, 7, 3)
    result, value = fit_and_score(GroupBaseline(metric), dataset)
    assert not result.is_optimal
    assert value == pytest.approx(max(score_all_assignments(metric, dataset, 3)), rel=0.01)


def test_unseen_group_is_negative_under_f1_if_positives_are_rare():
    train = Dataset(np.array([1, 0, 0]), np.array([9.0, 1, 990]), np.array([0, 0, 1]), 3)
    fitted = GroupBaseline(make_metric("f1", 2)).fit(train)
    assert fitted.predict(Dataset(np.zeros(3, int), None, np.arange(3), 3)).y_pred.tolist() == [1, 0, 0]


@pytest.mark.parametrize(("target_type", "name"), NON_DECOMPOSABLE_LOSSES)
def test_chance_value_is_best_simulated_guess(target_type, name):
    rng, row_count = np.random.default_rng(0), 20_000
    frequencies = np.array([0.6, 0.4] if target_type == TargetType.BINARY else [0.45, 0.35, 0.15, 0.05])
    metric = make_metric(name, len(frequencies), target_type)
    dataset = Dataset(rng.choice(len(frequencies), row_count, p=frequencies))
    constant_value = metric.score(dataset, metric.fit_constant(dataset).prediction)
    compute_chance_value = metric.definition.compute_chance_value
    chance_value = compute_chance_value(dataset, metric)[0] if compute_chance_value else None
    values = [constant_value]
    for rates in frequencies, solve_weighted_f1_rates(frequencies), *rng.dirichlet([1] * len(frequencies), 6):
        if metric.definition.prediction_types[0] == PredictionType.LABEL:
            guess = LabelPrediction(rng.choice(len(rates), row_count, p=rates))
        elif target_type == TargetType.BINARY:
            guess = BinaryScorePrediction(rng.random(row_count))
        else:
            guess = ClassScorePrediction(rng.integers(5, size=(row_count, len(rates))).astype(float))
        values.append(metric.score(dataset, guess))
    assert max(values) == pytest.approx(chance_value or constant_value, abs=0.02)
    assert chance_value is None or chance_value > constant_value + 0.02


def test_weighted_f1_rates_beat_random_rates():
    rng = np.random.default_rng(0)
    for frequencies in rng.dirichlet([0.7] * 4, 30):
        rates = np.vstack([solve_weighted_f1_rates(frequencies), rng.dirichlet([0.3] * 4, 2000)])
        values = (2 * frequencies**2 * rates / (frequencies + rates)).sum(axis=1)
        assert rates[0].sum() == pytest.approx(1)
        assert values[0] >= values.max() - 1e-12


def test_chance_value_is_averaged_over_nonempty_folds():
    metric = make_metric("f1", 4)
    dataset = Dataset(np.array([0, 1, 0, 1, 2, 3]), fold_indices=np.array([0, 0, 2, 2, 2, 2]), fold_count=3)
    assert metric.definition.compute_chance_value(dataset, metric) == (1 / 2 + 1 / 4) / 2


def test_group_guess_value_matches_its_draws_and_beats_group_labels():
    rng, metric = np.random.default_rng(0), make_metric("f1", 4)
    groups = rng.integers(2, size=40_000)
    dataset = Dataset(2 * groups + rng.integers(2, size=len(groups)), None, groups, 2)
    result, value = fit_and_score(GroupGuessBaseline(metric), dataset)
    second_label_rates = result.prediction.entries.values[[1, 3]]
    draws = LabelPrediction(2 * groups + (rng.random(len(groups)) < second_label_rates[groups]))
    assert value == pytest.approx(0.5, abs=1e-6)
    assert metric.score(dataset, draws) == pytest.approx(value, abs=0.01)
    assert fit_and_score(GroupBaseline(metric), dataset)[1] == pytest.approx(1 / 3, abs=0.01)
