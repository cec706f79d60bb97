"""The mean and the quantiles of each entry of a continuous prediction."""

from collections.abc import Sequence

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli.core.distributions import EmpiricalPrediction, EnsemblePrediction, QuantilePrediction
from evalcli.core.predictions import ContinuousPrediction, NormalPrediction, UniformPrediction
from evalcli.solvers.order_statistics import find_quantile_range


def compute_means(prediction: ContinuousPrediction) -> FloatArray:
    """Return the mean of each entry of a density, an ensemble or an empirical distribution, shape (m,)."""
    if isinstance(prediction, EmpiricalPrediction):
        return prediction.compute_means()
    means: FloatArray = (
        prediction.entries[:, 0] if isinstance(prediction, NormalPrediction) else prediction.entries.mean(axis=1)
    )
    return means


def compute_quantiles(prediction: ContinuousPrediction, levels: Sequence[float]) -> FloatArray:
    """Return the quantiles of each entry, shape (m, len(levels)). A `QuantilePrediction` must have all `levels`.

    A quantile of samples is the midpoint of the range that minimizes their pinball loss. A number is all its quantiles.
    """
    entries: FloatArray = prediction.entries
    match prediction:
        case QuantilePrediction():
            columns = [prediction.levels.index(level) for level in levels]
            return entries if tuple(levels) == prediction.levels else entries[:, columns]
        case EmpiricalPrediction():
            return prediction.compute_quantiles(levels)
        case EnsemblePrediction():
            ranges = (find_quantile_range(entries, None, level) for level in levels)
            return np.column_stack([low / 2 + high / 2 for low, high in ranges])
        case NormalPrediction():
            from statistics import NormalDist

            standard_quantiles: FloatArray = np.array([NormalDist().inv_cdf(level) for level in levels])
            return entries[:, :1] + entries[:, 1:] * standard_quantiles
        case UniformPrediction():
            return entries[:, :1] + (entries[:, 1:] - entries[:, :1]) * np.array(levels, dtype=np.float64)
    return np.broadcast_to(entries[:, None], (len(entries), len(levels)))
