"""The sparse probabilities of a group baseline with many labels score like the same dense ones."""

import numpy as np
import pytest

from evalcli.baselines.grouped import GroupBaseline
from evalcli.core.costs import CostTable
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import ProbabilityPrediction
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.class_fits import compute_sparse_class_weights
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.registry import get_metric
from evalcli.solvers.bayes import has_few_candidates

LABEL_COUNT, GROUP_COUNT = 120, 30


def generate_rows(rng, group_count, row_count=300):
    groups = rng.integers(group_count, size=row_count)
    return Dataset(3 * groups + rng.integers(9, size=row_count), rng.integers(1, 4, row_count) / 2, groups, GROUP_COUNT)


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize(
    "name", ["nll", "brier", "rps", "ece", "auc", "mr", "f1", "mae", "cost", "accuracy@2", "accuracy@20"]
)
def test_sparse_probabilities_score_like_dense_ones(name, smoothing):
    rng = np.random.default_rng(0)
    cells = {(label, label): 0.0 for label in range(LABEL_COUNT)} | {(label, label + 1): 0.1 for label in range(90)}
    costs = CostTable(LABEL_COUNT, LABEL_COUNT, cells, default=1.0)
    space = TargetSpace(TargetType.ORDINAL, tuple(map(str, range(LABEL_COUNT))), costs=costs, smoothing=smoothing)
    train = generate_rows(rng, GROUP_COUNT - 2)
    test = train if name == "nll" else generate_rows(rng, GROUP_COUNT)
    sparse = GroupBaseline(get_metric("nll", space)).fit(train).predict(test)
    assert isinstance(sparse, SparseProbabilityPrediction)
    weights = np.full((GROUP_COUNT, LABEL_COUNT), float(smoothing))
    np.add.at(weights, (train.group_indices, train.y_true), train.sample_weight)
    weights[-2:] += np.bincount(train.y_true, train.sample_weight, LABEL_COUNT)
    dense = ProbabilityPrediction(weights / weights.sum(axis=1, keepdims=True), test.group_indices)
    assert sparse.expand_to_rows(sparse.get_label_column(7)) == pytest.approx(dense.y_pred[:, 7])
    metric = get_metric(name, space)
    actual, expected = (
        metric.definition.scorer.compute_influence(metric, test.ungrouped, convert_prediction(prediction, metric))
        for prediction in (sparse, dense)
    )
    assert actual[0].get_value() == pytest.approx(expected[0].get_value())
    assert actual[1] == pytest.approx(expected[1], abs=1e-12)


@pytest.mark.parametrize("default", [1.0, -1.0, 0.0])
def test_group_actions_under_default_cost_match_dense_matrix(default):
    rng, label_count = np.random.default_rng(0), 600
    cells = {(label, label): 0.0 for label in range(label_count)}
    cells |= {(label, action): float(rng.integers(-2, 4)) for label, action in rng.integers(30, size=(50, 2)).tolist()}
    matrix = np.full((label_count, label_count), default)
    matrix[tuple(np.array(list(cells)).T)] = list(cells.values())
    costs = CostTable(label_count, label_count, cells, default)
    metric = get_metric("cost", TargetSpace(TargetType.NOMINAL, tuple(map(str, range(label_count))), costs=costs))
    dataset = Dataset(rng.integers(30, size=300), None, np.arange(300) // 3, 100)
    assert has_few_candidates(compute_sparse_class_weights(dataset, metric), costs.constants)
    expected = matrix[dataset.y_true].reshape(100, 3, -1).sum(axis=1).argmin(axis=1)
    assert metric.fit_constant(dataset).prediction.entries.tolist() == expected.tolist()
