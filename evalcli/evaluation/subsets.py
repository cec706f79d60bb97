"""The values and comparisons of every predictor, on all scored rows and on each slice."""

from collections.abc import Callable, Mapping, Sequence

from evalcli._utils.arrays import IntArray
from evalcli.core.diagnostic import Diagnostic
from evalcli.evaluation.comparison import Comparator, adjust_verdicts
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import AUXILIARY_KINDS, PredictorKey, PredictorKind
from evalcli.evaluation.results import BaselineResult, Comparison, MetricValues, ModelResult, SubsetResult
from evalcli.evaluation.scoring import ScoreCache
from evalcli.evaluation.slice_batches import map_slices
from evalcli.metrics.registry import get_reported_metric

_MAX_SLICE_DIAGNOSTICS = 3


def score_subset(plan: EvaluationPlan, comparator: Comparator, train_scores: ScoreCache | None = None) -> SubsetResult:
    """Score every predictor on the rows of `comparator`, and the constants also on those of `train_scores`."""
    scores = comparator.scores
    splits = [scores] if train_scores is None else [train_scores, scores]
    result = SubsetResult({split.split_name: split.count_rows() for split in splits}, {}, {}, {}, {})
    for predictor in scores.predictions:
        if predictor.kind is PredictorKind.CONSTANT:
            result.baselines[predictor.name] = _score_baseline(plan, predictor, splits)
        elif predictor.kind is PredictorKind.GROUP:
            result.group_baselines[predictor.name] = _score_baseline(plan, predictor, splits)
        elif predictor.kind is PredictorKind.MODEL:
            result.models[predictor.name] = _score_model(plan, predictor, comparator)
    return result._replace(auxiliary_baselines=_score_auxiliary_baselines(plan, scores))


def score_slices(
    plan: EvaluationPlan, comparator: Comparator, column: str, rows_by_value: Mapping[str, IntArray]
) -> tuple[dict[str, SubsetResult], list[Diagnostic]]:
    """Score each slice of `column`, with verdicts corrected for the number of slices.

    Also returns the first few diagnostics that do not apply to all rows.
    """

    def score_slice(slice_comparator: Comparator) -> tuple[SubsetResult, list[Diagnostic]]:
        return score_subset(plan, slice_comparator), slice_comparator.scores.list_diagnostics()

    action_count = len(next(iter(plan.collect_metrics().values())).space.actions)
    outcomes = map_slices(score_slice, comparator, list(rows_by_value.values()), action_count)
    overall_diagnostics = comparator.scores.list_diagnostics()
    results: dict[str, SubsetResult] = {}
    diagnostics: list[Diagnostic] = []
    for value, (result, slice_diagnostics) in zip(rows_by_value, outcomes, strict=True):
        results[value] = result
        diagnostics += [
            Diagnostic("in_slice", column=column, value=value, diagnostic=diagnostic)
            for diagnostic in slice_diagnostics
            if diagnostic not in overall_diagnostics
        ]
    for name in plan.model_metrics:
        models = [result.models[name] for result in results.values()]
        _adjust_family(models, lambda model: model.versus_baseline, comparator.options.confidence)
        _adjust_family(models, lambda model: model.versus_reference or {}, comparator.options.confidence)
    omitted_count = len(diagnostics) - _MAX_SLICE_DIAGNOSTICS
    if omitted_count > 0:
        diagnostics[_MAX_SLICE_DIAGNOSTICS:] = [Diagnostic("more_in_slices", column=column, count=omitted_count)]
    return results, diagnostics


def _adjust_family(
    models: Sequence[ModelResult], get_comparisons: Callable[[ModelResult], dict[str, Comparison]], confidence: float
) -> None:
    """Apply Holm's correction in place, for each metric, over the results `models` of one model in all slices."""
    slice_comparisons = [get_comparisons(model) for model in models]
    for key in slice_comparisons[0]:
        adjusted = adjust_verdicts([comparisons[key] for comparisons in slice_comparisons], confidence)
        for comparisons, comparison in zip(slice_comparisons, adjusted, strict=True):
            comparisons[key] = comparison


def _score_baseline(plan: EvaluationPlan, predictor: PredictorKey, splits: Sequence[ScoreCache]) -> BaselineResult:
    loss = plan.losses[predictor.name]
    prediction = splits[-1].predictions[predictor]
    metrics = plan.filter_metrics(plan.select_baseline_metrics(loss, prediction))
    values = {split.split_name: split.get_scores(predictor, metrics) for split in splits}
    return BaselineResult(get_reported_metric(loss).key, values, prediction.prediction_type)


def _score_auxiliary_baselines(plan: EvaluationPlan, scores: ScoreCache) -> dict[str, MetricValues]:
    results: dict[str, MetricValues] = {}
    metrics = plan.filter_metrics(plan.collect_metrics().values())
    for kind in AUXILIARY_KINDS:
        for metric in metrics:
            predictor = PredictorKey(kind, metric.key)
            if scores.has_predictor(predictor, metric):
                results.setdefault(kind, {})[metric.key] = scores.get_score(predictor, metric)
    return results


def _score_model(plan: EvaluationPlan, model: PredictorKey, comparator: Comparator) -> ModelResult:
    scores, reference_name = comparator.scores, comparator.options.reference
    metrics = plan.filter_metrics(plan.model_metrics[model.name].values())
    reference_metrics = plan.model_metrics[reference_name] if reference_name else {}
    versus_baseline, versus_reference, value_intervals = {}, {}, {}
    # All intervals of one metric are computed consecutively, since they share the model's cached influences.
    for metric in [] if plan.is_conditioned_on_target else metrics:
        if metric.has_baseline:
            versus_baseline[metric.key] = comparator.compare_with_baseline(model, metric)
        if metric.key in reference_metrics and metric.definition.has_direction and reference_name != model.name:
            reference = PredictorKey(PredictorKind.MODEL, str(reference_name))
            versus_reference[metric.key] = comparator.compare_predictors(model, reference, metric)
        if not scores.is_slice:
            value_intervals[metric.key] = comparator.compute_value_interval(model, metric)
    thresholds = {metric.key: scores.get_threshold(model, metric) for metric in metrics}
    return ModelResult(
        {scores.split_name: scores.get_scores(model, metrics)},
        versus_baseline,
        {key: threshold for key, threshold in thresholds.items() if threshold is not None},
        None if reference_name in (None, model.name) else versus_reference,
        None if scores.is_slice else value_intervals,
    )
