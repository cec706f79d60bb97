"""The mergeable state and the influence function of every confusion-matrix metric."""

from functools import reduce

import numpy as np
import pytest

from evalcli.core.dataset import Dataset
from evalcli.core.predictions import LabelPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.confusion_scorer import ConfusionScorer
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import DEFINITIONS

METRICS = [
    pytest.param(
        Metric(
            definition,
            TargetSpace(target_type, tuple("ab" if target_type == TargetType.BINARY else "abcd"), ("z",)),
            definition.name,
            2.0,
        ),
        id=f"{target_type}-{definition.name}",
    )
    for definition in DEFINITIONS
    if isinstance(definition.scorer, ConfusionScorer)
    for target_type in definition.target_types
]


def generate_rows(metric, rng, row_count=90):
    action_count = len(metric.space.labels if metric.key == "qwk" else metric.space.actions)
    y_true = rng.integers(len(metric.space.labels), size=row_count)
    y_pred = np.where(rng.random(row_count) < 0.4, y_true, rng.integers(action_count, size=row_count))
    return Dataset(y_true, rng.gamma(2, 1, row_count)), LabelPrediction(y_pred)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("chunk_count", [2, 7, 200])
def test_any_partition_gives_same_value(metric, chunk_count):
    rng = np.random.default_rng(chunk_count)
    dataset, prediction = generate_rows(metric, rng)
    scorer, chunk_indices = metric.definition.scorer, rng.integers(chunk_count, size=len(dataset))
    chunks = [np.flatnonzero(chunk_indices == index) for index in range(chunk_count)]
    state = reduce(scorer.merge, (scorer.accumulate(metric, dataset[rows], prediction.take(rows)) for rows in chunks))
    assert scorer.finalize(metric, state).get_value() == pytest.approx(metric.score(dataset, prediction), rel=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_influence_matches_finite_differences(metric):
    dataset, prediction = generate_rows(metric, np.random.default_rng(0), row_count=40)
    scores, influence = metric.definition.scorer.compute_influence(metric, dataset, prediction)
    perturbed_values = [
        metric.score(Dataset(dataset.y_true, dataset.sample_weight + step), prediction) for step in 1e-6 * np.eye(40)
    ]
    assert influence == pytest.approx((np.array(perturbed_values) - scores.get_value()) / 1e-6, abs=1e-7)
