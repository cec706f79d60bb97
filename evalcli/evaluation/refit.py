"""The second condition of the verdict: a model must also beat a constant that knew the distribution of the test rows.

A constant fitted on train loses to any better guess of that distribution, as when train is small or the target has
shifted. Such a guess uses no features, so it must not count as skill.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evalcli._utils.arrays import IntArray, argsort_codes, mark_run_starts, renumber_codes
from evalcli.baselines.base import Baseline
from evalcli.baselines.constant import ConstantBaseline
from evalcli.baselines.popularity import SEEN_ITEMS, create_popularity_baselines
from evalcli.baselines.prior import BestPriorBaseline, has_row_costs
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction
from evalcli.core.target_space import TargetSpace
from evalcli.evaluation.fitting import predict_folds
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.scoring import ScoreCache
from evalcli.metrics.definition import Metric
from evalcli.splitting.splitters import FoldSplitter

# A refit has about one parameter per label, and an optimism of parameters / 2n nats.
_MAX_IN_SAMPLE_LABELS = 10
_MIN_ROWS_PER_LABEL = 100
_CROSS_FIT_SMOOTHING = 0.5  # Jeffreys' prior, since a fold lacks some labels
_MAX_FIVE_FOLD_ROWS = 10_000  # above this, two folds are accurate enough and cost one fit in all
_MIN_PERMUTED_FRACTION = 0.5


def is_refit_optimistic(dataset: Dataset[Any], space: TargetSpace) -> bool:
    """Return whether a constant has so many parameters that its value on the rows of its own fit is misleading."""
    label_count = len(space.labels)
    return label_count > _MAX_IN_SAMPLE_LABELS and 1 < len(dataset) < _MIN_ROWS_PER_LABEL * label_count


def refit_constants(losses: Iterable[Metric], dataset: Dataset[Any]) -> dict[PredictorKey, Prediction]:
    """Return the best constant of each of `losses` on the rows of `dataset`, cross-fitted if `is_refit_optimistic`.

    Skipping each row's seen items takes no skill either. Where they exist, popularity is refitted too, and the
    stronger of the two is returned.
    """
    dataset, losses = dataset.ungrouped, list(losses)
    is_cross_fitted = any(is_refit_optimistic(dataset, loss.space) for loss in losses)
    baselines = _create_baselines(losses, dataset, _CROSS_FIT_SMOOTHING if is_cross_fitted else 0.0)
    if is_cross_fitted:
        predictions = _cross_fit(baselines, dataset)
    else:
        predictions = {key: baseline.fit(dataset).predict(dataset) for key, baseline in baselines.items()}
    scores = ScoreCache("test", dataset, predictions)
    strongest = {}
    for loss in losses:
        candidates = [key for key in predictions if key.name == loss.key]
        winner = candidates[0] if len(candidates) == 1 else scores.find_strongest(candidates, loss)
        strongest[PredictorKey(PredictorKind.TEST_CONSTANT, loss.key)] = predictions[winner]
    return strongest


def find_null_permutation(dataset: Dataset[Any], space: TargetSpace, strata: IntArray | None) -> IntArray | None:
    """Return a permutation of the n rows that a model's predictions must also beat, or None if none is needed.

    Permuted predictions have the same distribution, but no relation to the target. So a model without skill ties
    with them, however many parameters a constant has. That covers the two cases in which a refit is too noisy:

    - With `strata` (n,), the groups of a group baseline, rows are permuted within them. This requires that most
      rows share their stratum with another row.
    - Otherwise all rows are permuted, if the refit had to be cross-fitted.

    They are also permuted if costs depend on the row, since the best constant probabilities are then not exact.
    """
    if strata is not None:
        strata, _ = renumber_codes(strata, int(strata.max()) + 1)
        permuted_count = np.count_nonzero(np.bincount(strata).take(strata) > 1)
        if permuted_count >= _MIN_PERMUTED_FRACTION * len(strata):
            return _draw_derangement(strata)
    if is_refit_optimistic(dataset, space) or (space.costs and space.costs.formulas):
        return _draw_derangement(np.zeros(len(dataset), np.int32))
    return None


def _draw_derangement(strata: IntArray) -> IntArray:
    """Map each row to its successor in a seeded random cycle through its stratum."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    order = shuffled[argsort_codes(strata[shuffled])]
    starts = np.flatnonzero(mark_run_starts(strata[order]))
    successors = np.arange(1, len(order) + 1)
    successors[np.append(starts[1:], len(order)) - 1] = starts
    permutation = np.empty_like(order)
    permutation[order] = order[successors]
    return permutation


def _create_baselines(losses: list[Metric], dataset: Dataset[Any], smoothing: float) -> dict[PredictorKey, Baseline]:
    baselines: dict[PredictorKey, Baseline] = {}
    for loss in losses:
        constant = ConstantBaseline(loss._replace(space=loss.space._replace(smoothing=smoothing)))
        baseline = BestPriorBaseline(loss) if has_row_costs(loss) else constant
        baselines[PredictorKey(PredictorKind.CONSTANT, loss.key)] = baseline
    if SEEN_ITEMS in dataset.row_arrays:
        for key, popularity in create_popularity_baselines(losses).items():
            baselines[PredictorKey(PredictorKind.POPULARITY, key)] = popularity
    return baselines


def _cross_fit(baselines: dict[PredictorKey, Baseline], dataset: Dataset[Any]) -> dict[PredictorKey, Prediction]:
    fold_count = min(5, len(dataset)) if len(dataset) <= _MAX_FIVE_FOLD_ROWS else 2
    splitter = FoldSplitter.from_fold_count(len(dataset), fold_count, seed=0)
    return predict_folds(baselines, dataset, splitter, splitter.fold_indices)[0]
