"""The details of each model on all scored rows: the score decomposition and per-class results."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evalcli.core.dataset import Dataset
from evalcli.core.partitioned_array import sum_by_key
from evalcli.core.predictions import DensePrediction, LabelPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.evaluation.calibration import decompose_score, supports_decomposition
from evalcli.evaluation.comparison import Comparator
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import ClassResult, ModelResult, ScoreDecomposition, SubsetResult
from evalcli.evaluation.scoring import ScoreCache
from evalcli.metrics.conversion import supports_prediction_type
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import get_metric


def add_model_details(result: SubsetResult, plan: EvaluationPlan, comparator: Comparator, decompose: bool) -> None:
    """Set the fields of each model of `result` that slices lack."""
    scores = comparator.scores
    for name, metrics in plan.model_metrics.items():
        model = PredictorKey(PredictorKind.MODEL, name)
        details = result.models[name]
        if decompose:
            details = details._replace(decomposition=_decompose_scores(scores, model, metrics.values()) or None)
        space = next(iter(metrics.values())).space
        if space.target_type.is_classification:
            details = _add_class_results(details, scores, model, space)
        result.models[name] = details


def _decompose_scores(
    scores: ScoreCache, model: PredictorKey, metrics: Iterable[Metric]
) -> dict[str, ScoreDecomposition]:
    decompositions = {}
    for metric in filter(supports_decomposition, metrics):
        score, prediction = scores.get_score(model, metric), scores.get_prediction(model, metric)
        if score is not None and isinstance(prediction, DensePrediction):
            decompositions[metric.key] = decompose_score(metric, scores.dataset, prediction, score)
    return decompositions


def _add_class_results(
    details: ModelResult, scores: ScoreCache, model: PredictorKey, space: TargetSpace
) -> ModelResult:
    """Describe the decisions that `f1` scores or, with tuned thresholds, those of the first tuned metric."""
    metric = get_metric("f1", space)
    if not supports_prediction_type(metric, scores.predictions[model].prediction_type):
        return details
    tuned = [decision.prediction for (key, _), decision in scores.tuned_decisions.items() if key == model]
    labels = next((item for item in tuned if isinstance(item, LabelPrediction)), None)
    prediction = labels or scores.get_prediction(model, metric)
    assert isinstance(prediction, LabelPrediction)
    confusion = _count_confusion(scores.dataset, prediction, space)
    return details._replace(per_class=_summarize_classes(confusion, space), confusion=confusion)


def _count_confusion(
    dataset: Dataset[Any], prediction: LabelPrediction, space: TargetSpace
) -> dict[str, dict[str, float]]:
    """Return the non-zero weight of each pair of true label and action."""
    actions = space.actions
    keys = dataset.y_true * np.int64(len(actions)) + prediction.y_pred
    cell_keys, weights = sum_by_key(keys, dataset.sample_weight, len(space.labels) * len(actions))
    confusion: dict[str, dict[str, float]] = {}
    for key, weight in zip(cell_keys.tolist(), weights.tolist(), strict=True):
        label, action = divmod(key, len(actions))
        confusion.setdefault(actions[label], {})[actions[action]] = int(weight) if weight.is_integer() else weight
    return confusion


def _summarize_classes(confusion: dict[str, dict[str, float]], space: TargetSpace) -> dict[str, ClassResult]:
    """Return the results of each label that is true or predicted on some row."""
    predicted_weights: dict[str, float] = {}
    for row in confusion.values():
        for action, weight in row.items():
            predicted_weights[action] = predicted_weights.get(action, 0) + weight
    results = {}
    for label in space.labels:
        row = confusion.get(label, {})
        hits, support, predicted = row.get(label, 0), sum(row.values()), predicted_weights.get(label, 0)
        if support or predicted:
            precision = hits / predicted if predicted else None
            recall = hits / support if support else None
            results[label] = ClassResult(precision, recall, 2 * hits / (support + predicted), support)
    return results
