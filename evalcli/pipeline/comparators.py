"""A prepared task to the Comparator of its scored rows."""

from evalcli._utils.arrays import IntArray
from evalcli.baselines.grouped import FittedGroupConstants
from evalcli.core.series_history import TIME_STEP
from evalcli.evaluation.comparison import Comparator, ComparisonOptions
from evalcli.evaluation.plan import index_metrics
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.refit import find_null_permutation, refit_constants
from evalcli.evaluation.scoring import ScoreCache
from evalcli.evaluation.thresholds import tune_threshold, uses_threshold
from evalcli.pipeline.task import Task


def create_comparator(task: Task) -> Comparator:
    """Collect the predictions of all baselines and models, with the test constants and the tuned thresholds."""
    dataset, config = task.split.test.dataset, task.config.comparison
    predictions = {key: fit.test_prediction for key, fit in task.baselines.items()}
    predictions |= {PredictorKey(PredictorKind.MODEL, name): prediction for name, prediction in task.models.items()}
    model_metrics = index_metrics(metric for metrics in task.plan.model_metrics.values() for metric in metrics.values())
    predictions |= refit_constants((metric for metric in model_metrics.values() if metric.has_baseline), dataset)
    scores = ScoreCache(task.split.names[-1], dataset, predictions)
    if task.split.cross_validation is not None:
        constants = {key: fit for key, fit in task.baselines.items() if key.kind is PredictorKind.CONSTANT}
        scores.pooled_constants = {key: fit.fitted.predict(dataset) for key, fit in constants.items()}
    _tune_thresholds(task, scores)
    permutation = find_null_permutation(dataset, task.decoder.space, _get_strata(task)) if task.models else None
    options = ComparisonOptions(config.confidence, config.independent_rows, config.reference)
    return Comparator(scores, options, permutation)


def _tune_thresholds(task: Task, scores: ScoreCache) -> None:
    for model in task.config.models:
        prediction = task.models[model.name]
        for metric in task.plan.model_metrics[model.name].values() if model.tunes_threshold else ():
            if uses_threshold(prediction, metric):
                decision = tune_threshold(metric, scores.dataset, prediction, task.config.split.seed)
                if decision is None:
                    message = "has threshold: best, which needs at least two rows or clusters"
                    raise model.make_error(message, "Give the threshold as a number.")
                scores.tuned_decisions[PredictorKey(PredictorKind.MODEL, model.name), metric.key] = decision


def _get_strata(task: Task) -> IntArray | None:
    """Return the `by` group of each scored row. Groups without a constant of their own form one stratum.

    A forecast may legitimately be one level per series, so a task with a time column has no strata.
    """
    dataset = task.split.test.dataset
    if TIME_STEP in dataset.row_arrays:
        return None
    for fit in task.baselines.values():
        if isinstance(fit.fitted, FittedGroupConstants):
            return fit.fitted.predict(dataset).get_entry_indices(len(dataset))
    return None
