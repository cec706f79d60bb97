"""Estimates of a gain with their covariance: the delta method, and its corrections.

The delta method alone underestimates the variance if rows are dependent, a label is rare, or a few rows favour the
model by chance.
"""

from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, sum_by_group
from evalcli.core.predictions import PointPrediction
from evalcli.core.segments import Segments
from evalcli.statistics.gain_problem import Estimate, GainProblem
from evalcli.statistics.influence import get_strata
from evalcli.statistics.rare_labels import correct_for_rare_labels, estimate_singleton_variance
from evalcli.statistics.serial_dependence import VarianceEstimate, iter_serial_variances
from evalcli.statistics.student_t import compute_t_quantile


class GainEstimates(NamedTuple):
    """The delta-method estimate, followed by the corrections. One that a segment does not need repeats an estimate."""

    estimates: list[Estimate]
    has_serial_dependence: BoolArray


def compute_gain_estimates(problem: GainProblem) -> GainEstimates:
    """Return the estimates whose intervals the reported interval must contain."""
    units, is_classification = problem.units, problem.metric.space.target_type.is_classification
    center, influences, margin = problem.compute_expansion()
    covariance = units.estimate_covariance(influences, get_strata(problem.metric, problem.dataset))
    design_effect = units.estimate_design_effect(influences[0])
    serial_inflation, degrees_of_freedom, is_serial = _estimate_serial_inflation(problem, covariance, influences[0])
    del influences

    estimates = [Estimate(center, covariance, units.degrees_of_freedom)]
    if is_serial.any():
        if is_classification:
            # The autocorrelation of labels decays more slowly than an AR(1) fit to their first lag implies.
            serial_inflation += 0.35 * np.maximum(serial_inflation - 2, 0)
        estimates.append(Estimate(center, serial_inflation[:, None, None] * covariance, degrees_of_freedom))
    base = estimates[-1]
    serial_design_effect = design_effect * np.maximum(serial_inflation, 1)
    if (singleton_variance := estimate_singleton_variance(problem)).any():
        estimates.append(base.add_gain_variance(singleton_variance))
    if (chance_skill := _estimate_chance_skill(problem, serial_design_effect)).any():
        chance_bias = chance_skill * (center[:, 1] - np.maximum(center[:, 0], 0))
        estimates.append(base._replace(center=np.column_stack([center[:, 0] - chance_bias, center[:, 1]])))
    if correction := correct_for_rare_labels(problem, base, design_effect, serial_inflation):
        estimates.append(correction.estimate)
        margin = np.maximum(margin, correction.margin)
    if is_classification:
        design_effect = serial_design_effect  # a rare label can be missing in whole runs of rows
    estimates.append(_add_extreme_observations(problem, base, margin, design_effect))
    return GainEstimates(estimates, is_serial)


def _estimate_serial_inflation(
    problem: GainProblem, covariance: FloatArray, influence: FloatArray
) -> tuple[FloatArray, IntArray, BoolArray]:
    """Select the variance with the widest interval among that of `covariance` and those for serial dependence.

    Returns its ratio to the former, its degrees of freedom, and whether it is one of the latter.
    """
    variances, degrees_of_freedom = covariance[:, 0, 0], problem.units.degrees_of_freedom.copy()
    inflation, is_serial = np.ones(len(variances)), np.zeros(len(variances), bool)
    is_tested = (variances > 0) & (variances < np.inf) & (problem.units.count > 1)
    if problem.assume_independent or not is_tested.any():
        return inflation, degrees_of_freedom, is_serial

    def compute_squared_width(estimate: VarianceEstimate) -> float:
        return compute_t_quantile(problem.confidence, estimate.degrees_of_freedom) ** 2 * estimate.variance

    for segment, candidates in iter_serial_variances(problem.dataset, problem.predictions, influence, is_tested):
        independent = VarianceEstimate(float(variances[segment]), int(degrees_of_freedom[segment]))
        widest = max([independent, *candidates], key=compute_squared_width)
        inflation[segment] = widest.variance / independent.variance
        degrees_of_freedom[segment], is_serial[segment] = widest.degrees_of_freedom, widest is not independent
    return inflation, degrees_of_freedom, is_serial


def _estimate_chance_skill(problem: GainProblem, design_effect: FloatArray) -> FloatArray:
    """Return the expected skill that the model gets only from having untied scores, net of the reference's."""
    compute_skill = problem.metric.definition.interval.compute_chance_skill
    if compute_skill is None:
        return np.zeros(len(design_effect))
    dataset, units = problem.dataset, problem.units
    is_untied = [scores.entry_indices is None and not scores.is_constant for scores in problem.predictions]
    fold_weights = units.total_weight[None]
    if dataset.fold_indices is not None:
        fold_weights = sum_by_group(dataset.fold_indices, dataset.sample_weight, dataset.fold_count)
        fold_weights = fold_weights[fold_weights > 0, None]
    fold_sizes = fold_weights / units.mean_row_weight / design_effect
    skills: FloatArray = compute_skill(np.maximum(fold_sizes, 2)).mean(axis=0)
    return (is_untied[0] - sum(is_untied[1:])) * skills


def _add_extreme_observations(
    problem: GainProblem, base: Estimate, margin: FloatArray, design_effect: FloatArray
) -> Estimate:
    """Add half an observation with each of the gains ±`margin`, so that a few equal gains are not significant."""
    correction = problem.metric.definition.interval
    model, *references = problem.predictions
    if not references and isinstance(model, PointPrediction):
        references = [PointPrediction(problem.dataset.y_true)]  # a loss is the gain of the perfect prediction
    if correction.compute_tail_margin and references:
        margin = np.fmax(margin, correction.compute_tail_margin(problem.metric, problem.dataset, model, references[0]))
    values = np.repeat(base.center, 2, axis=0)
    values[:, 0] = np.outer(np.where(margin == 0, correction.tie_margin, margin), [1, -1]).ravel()
    counts = np.full(len(values), problem.pseudo_count_scale / 2)
    weights = np.repeat(problem.units.mean_row_weight * design_effect, 2)
    return problem.pool_observations(base, Segments(np.arange(0, len(values) + 1, 2)), values, counts, weights)
