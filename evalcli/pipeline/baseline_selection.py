"""The baselines that a task fits."""

from collections.abc import Mapping

from evalcli.baselines.base import Baseline
from evalcli.baselines.constant import ConstantBaseline
from evalcli.baselines.grouped import GroupBaseline
from evalcli.baselines.popularity import create_popularity_baselines
from evalcli.baselines.prior import create_prior_baselines
from evalcli.baselines.random_guess import create_group_guess_baselines
from evalcli.config.task import TaskConfig
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.evaluation.predictors import PredictorKey, PredictorKind


def create_baselines(config: TaskConfig, plan: EvaluationPlan) -> dict[PredictorKey, Baseline]:
    """Return the constant of each loss, and the baselines that groups, costs, time and queries add."""
    losses, min_group_rows = plan.losses, config.groups.min_group_rows
    baselines_by_kind: dict[PredictorKind, Mapping[str, Baseline]] = {
        PredictorKind.CONSTANT: {key: ConstantBaseline(loss) for key, loss in losses.items()},
        PredictorKind.PRIOR: create_prior_baselines(losses),
    }
    if config.groups.by:
        baselines_by_kind[PredictorKind.GROUP] = {
            key: GroupBaseline(loss, min_group_rows) for key, loss in losses.items()
        }
        baselines_by_kind[PredictorKind.GROUP_PRIOR] = create_prior_baselines(losses, min_group_rows)
        baselines_by_kind[PredictorKind.GROUP_RANDOM] = create_group_guess_baselines(losses, min_group_rows)
    if config.queries.is_long_format:
        baselines_by_kind[PredictorKind.POPULARITY] = create_popularity_baselines(plan.collect_metrics().values())
    return {
        PredictorKey(kind, key): baseline
        for kind, baselines_by_key in baselines_by_kind.items()
        for key, baseline in baselines_by_key.items()
    }
