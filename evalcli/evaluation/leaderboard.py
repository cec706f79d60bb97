"""The ranking of several models, with those that cannot be told from the best."""

import math

from evalcli.evaluation.comparison import Comparator, adjust_verdicts
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import Leaderboard, LeaderboardEntry, Verdict
from evalcli.metrics.registry import get_reported_metric


def build_leaderboard(plan: EvaluationPlan, comparator: Comparator) -> Leaderboard | None:
    """Rank the models by the first loss that all have. None if there is no such loss, or only one model."""
    losses = map(get_reported_metric, plan.losses.values())
    shared_losses = [loss for loss in losses if all(loss.key in keys for keys in plan.model_metrics.values())]
    if len(plan.model_metrics) < 2 or not shared_losses:
        return None
    metric = shared_losses[0]
    models = [PredictorKey(PredictorKind.MODEL, name) for name in plan.model_metrics]
    values = {model: comparator.scores.get_score(model, metric) for model in models}

    def get_sort_key(model: PredictorKey) -> tuple[bool, float]:
        value = values[model]
        return (True, math.inf) if value is None else (False, -metric.sign * value)

    best, *others = sorted(models, key=get_sort_key)
    comparisons = [comparator.compare_predictors(model, best, metric) for model in others]
    entries = [LeaderboardEntry(best.name, values[best], True)]
    for model, comparison in zip(others, adjust_verdicts(comparisons, comparator.options.confidence), strict=True):
        is_tied = values[model] is not None and comparison.verdict is not Verdict.WORSE
        entries.append(LeaderboardEntry(model.name, values[model], is_tied))
    return Leaderboard(metric.key, entries)
