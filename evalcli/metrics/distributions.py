"""Proper scoring rules for a predictive distribution of a continuous target, and the coverage of its intervals."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray
from evalcli.core.dataset import Dataset
from evalcli.core.distributions import DECILES, EmpiricalPrediction, EnsemblePrediction, QuantilePrediction
from evalcli.core.partitioned_array import is_partitioned
from evalcli.core.predictions import (
    ContinuousPrediction,
    FitResult,
    NormalPrediction,
    PredictionType,
    UniformPrediction,
)
from evalcli.core.target_type import TargetType
from evalcli.metrics.continuous import LINEAR_DOMAIN, QUADRATIC_DOMAIN
from evalcli.metrics.conversion import select_quantiles
from evalcli.metrics.definition import IntervalCorrection, Metric, MetricDefinition, Parameter, UndefinedMetricError
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.solvers.order_statistics import find_quantile_range
from evalcli.solvers.selection import select_partitioned_ranges

_BLOCK_VALUE_COUNT = 32_768  # a block of samples or quantiles and its temporaries stay in the CPU cache


def _compute_nll(y_true: FloatArray, prediction: NormalPrediction | UniformPrediction, _: Metric) -> FloatArray:
    """Return −log p(y), which is infinite outside the support of a uniform density."""
    if isinstance(prediction, UniformPrediction):
        low, high = prediction.y_pred.T
        _check_widths(high - low)
        return np.where((low <= y_true) & (y_true <= high), np.log(high - low), np.inf)
    mean, std = prediction.y_pred.T
    _check_widths(std)
    losses: FloatArray = np.square((y_true - mean) / std) / 2 + (np.log(std) + math.log(2 * math.pi) / 2)
    return losses


def _check_widths(widths: FloatArray) -> None:
    if not widths.all():
        raise UndefinedMetricError("zero_width_density")


def _compute_crps(y_true: FloatArray, prediction: ContinuousPrediction, _: Metric) -> FloatArray:
    """Return E|X − y| − ½E|X − X′|, where X and X′ are independent draws from the prediction."""
    match prediction:
        case EmpiricalPrediction():
            return prediction.compute_crps(y_true)
        case EnsemblePrediction():
            return _reduce_deviations(y_true, prediction, _compute_ensemble_crps)
        case NormalPrediction():
            return _compute_normal_crps(y_true, *prediction.y_pred.T)
        case UniformPrediction():
            return _compute_uniform_crps(y_true, *prediction.y_pred.T)
    errors: FloatArray = np.abs(y_true - prediction.y_pred)
    return errors


def _reduce_deviations(
    y_true: FloatArray, prediction: ContinuousPrediction, reduce_block: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """Apply `reduce_block` to blocks (rows, width) of the entries minus `y_true`; return shape (n,)."""
    values = np.empty(len(y_true))
    block_size = max(_BLOCK_VALUE_COUNT // prediction.entries.shape[1], 1)
    for start in range(0, len(y_true), block_size):
        rows = slice(start, start + block_size)
        values[rows] = reduce_block(prediction.take(rows).y_pred - y_true[rows, None])
    return values


def _compute_ensemble_crps(deviations: FloatArray) -> FloatArray:
    """The CRPS of m sorted samples is twice the mean pinball loss of sample i at the level (i + ½) / m."""
    sample_count = deviations.shape[1]
    return 2 * _average_pinball_losses(deviations, (np.arange(sample_count) + 0.5) / sample_count)


def _average_pinball_losses(deviations: FloatArray, levels: FloatArray) -> FloatArray:
    """Return each row's mean of max(d, 0) − q × d over the columns of `deviations` d = ŷ − y, which it overwrites."""
    linear_terms = np.einsum("ij,j->i", deviations, levels)
    losses: FloatArray = np.einsum("ij->i", deviations.clip(0, np.inf, out=deviations)) - linear_terms
    return losses / len(levels)


def _compute_normal_crps(y_true: FloatArray, mean: FloatArray, std: FloatArray) -> FloatArray:
    """Return σ(z(2Φ(z) − 1) + 2φ(z) − 1/√π), where z = (y − μ)/σ. For σ = 0, that is |y − μ|."""
    from scipy.special import erf

    errors = np.abs(y_true - mean)
    scaled_errors = np.divide(errors, std * math.sqrt(2), out=np.full(len(errors), np.inf), where=std > 0)
    density_terms = (math.sqrt(2) * np.exp(-np.square(scaled_errors)) - 1) / math.sqrt(math.pi)
    scores: FloatArray = errors * erf(scaled_errors) + std * density_terms
    return scores


def _compute_uniform_crps(y_true: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Return the distance from y to [a, b], plus (b − a)(F² − F + ⅓), where F is the CDF at y."""
    nearest, widths = y_true.clip(low, high), high - low
    cdf = np.divide(nearest - low, widths, out=np.zeros(len(y_true)), where=widths > 0)
    scores: FloatArray = np.abs(y_true - nearest) + widths * (cdf * (cdf - 1) + 1 / 3)
    return scores


def _compute_quantile_scores(
    get_factor: Callable[[Metric], float], y_true: FloatArray, prediction: QuantilePrediction, metric: Metric
) -> FloatArray:
    """Return `get_factor(metric)` × the mean pinball loss over the levels."""
    prediction = select_quantiles(prediction, metric)
    average_losses = partial(_average_pinball_losses, levels=np.array(prediction.levels))
    return get_factor(metric) * _reduce_deviations(y_true, prediction, average_losses)


def _compute_quantile_tail_margin(
    get_factor: Callable[[Metric], float],
    metric: Metric,
    dataset: Dataset[FloatArray],
    model: QuantilePrediction,
    reference: QuantilePrediction,
) -> FloatArray:
    """Return the RMS gain on a row that lies above all quantiles of both predictions or, if larger, below them."""
    model, reference = select_quantiles(model, metric), select_quantiles(reference, metric)
    levels = np.array(model.levels)
    gains = (model.y_pred - reference.y_pred) @ np.column_stack([levels, 1 - levels]) / len(levels)
    margins: FloatArray = get_factor(metric) * np.sqrt(dataset.segments.mean(np.square(gains)).max(axis=1))
    return margins


def _mark_covered_rows(y_true: FloatArray, prediction: QuantilePrediction, metric: Metric) -> BoolArray:
    """Return whether y is between the two quantiles, ends included."""
    low, high = select_quantiles(prediction, metric).y_pred.T
    is_covered: BoolArray = (low <= y_true) & (y_true <= high)
    return is_covered


def _get_interval_levels(metric: Metric) -> tuple[float, ...]:
    """Return (1 ± coverage) / 2. Decimal arithmetic makes them equal to the levels that a spec spells out."""
    from decimal import Decimal

    coverage = Decimal(repr(metric.parameter))
    return float((1 - coverage) / 2), float((1 + coverage) / 2)


def _fit_normal(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's maximum-likelihood normal density."""
    variances = dataset.compute_group_means(np.square, dataset.group_means)
    return FitResult(NormalPrediction(np.column_stack([dataset.group_means, np.sqrt(variances)])))


def _fit_uniform(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's maximum-likelihood uniform density."""
    if dataset.group_indices is None:
        return FitResult(UniformPrediction(np.array([[dataset.y_true.min(), dataset.y_true.max()]])))
    limits = dataset.sorted_groups.solve_ranges(lambda values, _: (values[:, 0], values[:, -1]))
    return FitResult(UniformPrediction(limits))


def _fit_empirical(dataset: Dataset[FloatArray], _: Metric) -> FitResult:
    """Return each group's empirical distribution, which is optimal for any proper scoring rule."""
    return FitResult(EmpiricalPrediction.from_groups(dataset.sorted_groups))


def _fit_quantiles(dataset: Dataset[FloatArray], metric: Metric) -> FitResult:
    """Return each group's quantiles at the levels of `metric`. Each minimizes the pinball loss of its level."""
    assert metric.definition.get_quantile_levels is not None
    levels = metric.definition.get_quantile_levels(metric)
    if is_partitioned(dataset.y_true):
        return FitResult(
            QuantilePrediction((select_partitioned_ranges(dataset, levels) / 2).sum(axis=1)[None], levels=levels)
        )
    ranges = np.array([dataset.sorted_groups.solve_ranges(partial(find_quantile_range, level=q)) for q in levels])
    return FitResult(QuantilePrediction((ranges / 2).sum(axis=2).T.copy(), levels=levels))


_define_metric = partial(MetricDefinition, target_types=(TargetType.CONTINUOUS,), domain=LINEAR_DOMAIN)
_define_density_metric = partial(
    _define_metric,
    prediction_types=(PredictionType.NORMAL, PredictionType.UNIFORM),
    scorer=PointwiseScorer(_compute_nll),
    compute_perfect_values=lambda *_: None,
)
_COVERAGE_PARAMETER = Parameter("c", "between 0 and 1", lambda coverage: 0 < coverage < 1, example=0.8)


def _define_quantile_score(
    name: str, title: str, formula: str, get_factor: Callable[[Metric], float]
) -> MetricDefinition:
    return _define_metric(
        name,
        title,
        formula=formula,
        optimum_description="the quantiles at those levels",
        prediction_types=(PredictionType.QUANTILES,),
        scorer=PointwiseScorer(partial(_compute_quantile_scores, get_factor)),
        fit_constant=_fit_quantiles,
        interval=IntervalCorrection(compute_tail_margin=partial(_compute_quantile_tail_margin, get_factor)),
    )


CRPS = _define_metric(
    "crps",
    "CRPS",
    formula="mean of E|X − y| − ½E|X − X′|, for X and X′ drawn from the prediction",
    optimum_description="the empirical distribution",
    prediction_types=(
        PredictionType.EMPIRICAL,
        PredictionType.ENSEMBLE,
        PredictionType.NORMAL,
        PredictionType.UNIFORM,
        PredictionType.NUMBER,
    ),
    scorer=PointwiseScorer(_compute_crps),
    fit_constant=_fit_empirical,
    sorts_rows=True,
)
WIS = _define_quantile_score(
    "wis", "WIS", "twice the mean pinball loss over quantile_levels", get_factor=lambda _: 2.0
)._replace(aliases=("weighted_interval_score",), get_quantile_levels=lambda _: DECILES)

DEFINITIONS = [
    _define_density_metric(
        "nll",
        "NLL",
        formula="mean of −log p(y), for a normal density p",
        optimum_description="the mean, and the standard deviation with divisor n",
        fit_constant=_fit_normal,
        is_default=True,
        aliases=("nll@normal",),
        domain=QUADRATIC_DOMAIN,
    ),
    _define_density_metric(
        "nll@uniform",
        "NLL@uniform",
        formula="the same for a uniform density; its values are reported under nll",
        optimum_description="the minimum and the maximum",
        fit_constant=_fit_uniform,
        reported_as="nll",
    ),
    CRPS,
    WIS,
    _define_quantile_score(
        "interval_score",
        "Interval score",
        "mean of the width from the (1 − c)/2 to the (1 + c)/2 quantile, plus 2/(1 − c) × the distance of y from it",
        get_factor=lambda metric: 4 / (1 - metric.parameter),
    )._replace(aliases=("winkler",), parameter=_COVERAGE_PARAMETER, get_quantile_levels=_get_interval_levels),
    _define_metric(
        "coverage",
        "Coverage",
        formula="fraction of y from the (1 − c)/2 to the (1 + c)/2 quantile, ends included",
        optimum_description="it should equal c, and an infinite interval covers every row",
        prediction_types=(PredictionType.QUANTILES,),
        scorer=PointwiseScorer(_mark_covered_rows),
        greater_is_better=True,
        has_direction=False,
        parameter=_COVERAGE_PARAMETER,
        get_quantile_levels=_get_interval_levels,
        alternative_loss="interval_score",
        interval=IntervalCorrection(max_gain=1.0, tie_margin=1.0),
    ),
]
