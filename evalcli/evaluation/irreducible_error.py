"""The split of a baseline's value into the best value that the groups allow, and the remainder."""

from typing import Any

from evalcli._utils.arrays import renumber_codes
from evalcli.baselines.constant import fit_oracle_baseline
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.evaluation.plan import MetricsByKey
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import MetricValues, SubsetResult
from evalcli.evaluation.scoring import ScoreCache
from evalcli.metrics.definition import Metric
from evalcli.metrics.registry import get_reported_metric


def add_irreducible_errors(
    result: SubsetResult, losses: MetricsByKey, split_name: str, dataset: Dataset[Any]
) -> list[Diagnostic]:
    """Set `decomposition` on each baseline of `result`, whose values under `split_name` are those of `dataset`."""
    diagnostics = []
    if dataset.group_indices is not None:
        group_indices, used_groups = renumber_codes(dataset.group_indices, dataset.group_count)
        dataset = dataset.with_groups(group_indices, len(used_groups))
        diagnostics.append(Diagnostic("irreducible_in_sample", rows_per_group=dataset.count_rows() / len(used_groups)))
    scores = ScoreCache(split_name, dataset, {})
    for key, loss in losses.items():
        if not loss.is_decomposable:
            diagnostics.append(Diagnostic("not_decomposed", metric=key))
            continue
        fit = fit_oracle_baseline(loss, dataset)
        oracle = PredictorKey(PredictorKind.ORACLE, key)
        scores.predictions = {oracle: fit.prediction}
        irreducible = scores.get_score(oracle, get_reported_metric(loss))
        if not fit.is_optimal:
            diagnostics.append(Diagnostic("irreducible_unproven", metric=key))
        for baselines in result.baselines, result.group_baselines:
            if baseline := baselines.get(key):
                value = baseline.values[split_name][baseline.metric]
                baselines[key] = baseline._replace(decomposition=_split_value(value, irreducible, loss))
    return [*diagnostics, *scores.list_diagnostics()]


def _split_value(value: float | None, irreducible: float | None, loss: Metric) -> MetricValues:
    """The two parts sum to `value`, so the reducible part is negative if greater is better."""
    reducible = None if value is None or irreducible is None else loss.sign * loss.compute_gain(value, irreducible)
    return {"irreducible": irreducible, "reducible": reducible}
