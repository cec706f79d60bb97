"""The chart data of a prepared task."""

from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.target_type import TargetType
from evalcli.evaluation.chart_data import ChartData, RiskCurve, TargetDistribution
from evalcli.evaluation.model_curves import compute_model_curves
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.risk_curves import compute_risk_curve
from evalcli.evaluation.target_distribution import compute_histogram, select_frequent_labels
from evalcli.pipeline.task import Task
from evalcli.targets.ranking import RankingDecoder


def build_charts(task: Task, with_curves: bool) -> ChartData:
    """Return the distribution of the target and, if `with_curves`, the curves of the losses and of the models."""
    distribution = _compute_distribution(task)
    if not with_curves:
        return ChartData(distribution, {}, {})
    test = task.split.test.dataset.ungrouped
    curves = {name: compute_model_curves(test, prediction) for name, prediction in task.models.items()}
    return ChartData(distribution, _compute_risk_curves(task), curves)


def _compute_distribution(task: Task) -> TargetDistribution:
    split, space = task.split, task.decoder.space
    datasets = {split.names[0]: split.train.dataset.ungrouped}
    if split.has_separate_test:
        datasets[split.names[-1]] = split.test.dataset.ungrouped
    if space.target_type is TargetType.CONTINUOUS:
        return compute_histogram(datasets)
    fractions = {split_name: _compute_label_fractions(task, dataset) for split_name, dataset in datasets.items()}
    return select_frequent_labels(fractions, space)


def _compute_label_fractions(task: Task, dataset: Dataset[Any]) -> FloatArray:
    """Return the weight fraction of the rows with each label or, for rankings, of the pairs that each item wins."""
    if isinstance(task.decoder, RankingDecoder):
        wins, losses = task.decoder.sum_pair_weights(dataset.y_true, dataset.sample_weight)
        fractions: FloatArray = np.divide(wins, wins + losses, out=np.zeros(len(wins)), where=wins > 0)
        return fractions
    return task.decoder.sum_label_weights(dataset.y_true, dataset.sample_weight) / dataset.group_weights


def _compute_risk_curves(task: Task) -> dict[str, RiskCurve]:
    train = task.split.train.dataset
    label_weights = task.decoder.sum_label_weights(train.y_true, train.sample_weight)
    curves = {}
    for key, loss in task.plan.losses.items():
        optimum = task.baselines[PredictorKey(PredictorKind.CONSTANT, key)].fitted.predict(train)
        if curve := compute_risk_curve(loss, train.ungrouped, optimum, label_weights):
            curves[key] = curve
    return curves
