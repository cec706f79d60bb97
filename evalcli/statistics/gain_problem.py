"""The inputs and the result type that all estimators of a gain share. They estimate all G segments at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction
from evalcli.core.segments import Segments
from evalcli.metrics.definition import Metric, Scores
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.statistics.influence import (
    LinearizedGain,
    LinearizedScore,
    compute_linearized_gain,
    compute_linearized_score,
)
from evalcli.statistics.sampling_units import SamplingUnits
from evalcli.statistics.student_t import compute_normal_quantile


class Estimate(NamedTuple):
    """The gain and the maximum gain as `center` (G, 2), their `covariance` (G, 2, 2) and its degrees of freedom."""

    center: FloatArray
    covariance: FloatArray
    degrees_of_freedom: IntArray

    def add_gain_variance(self, variances: FloatArray) -> "Estimate":
        """Return this estimate with `variances` (G,) added to the variance of the gain."""
        covariance = self.covariance.copy()
        covariance[:, 0, 0] += variances
        return self._replace(covariance=covariance)

    def replace_segments(self, mask: BoolArray, other: "Estimate") -> "Estimate":
        """Return `other` in the segments of `mask` (G,), and this estimate elsewhere."""
        return Estimate(
            np.where(mask[:, None], other.center, self.center),
            np.where(mask[:, None, None], other.covariance, self.covariance),
            np.where(mask, other.degrees_of_freedom, self.degrees_of_freedom),
        )


class GainProblem(NamedTuple):
    """The gain of a model over a reference in each segment of one dataset.

    Attributes
    ----------
    predictions
        The model, followed by the reference unless that has the fixed `reference_values` (G,).
    assume_independent
        Whether to skip the correction for serial dependence.
    """

    metric: Metric
    dataset: Dataset[Any]
    predictions: Sequence[Prediction]
    reference_values: FloatArray | None
    units: SamplingUnits
    confidence: float
    assume_independent: bool

    @staticmethod
    def from_reference(
        metric: Metric,
        dataset: Dataset[Any],
        model: Prediction,
        reference: Prediction | FloatArray,
        confidence: float,
        assume_independent: bool,
    ) -> "GainProblem":
        """Build the problem on `dataset` with normalized weights. `reference` is a prediction or fixed values."""
        dataset = normalize_weights(dataset)
        scorer = metric.definition.scorer
        weights = (
            scorer.get_effective_weights(dataset) if isinstance(scorer, PointwiseScorer) else dataset.sample_weight
        )
        units = SamplingUnits(dataset.segments, weights, dataset.cluster_indices)
        if isinstance(reference, Prediction):
            return GainProblem(metric, dataset, [model, reference], None, units, confidence, assume_independent)
        return GainProblem(metric, dataset, [model], reference, units, confidence, assume_independent)

    @property
    def pseudo_count_scale(self) -> float:
        """A factor on all pseudo-counts. As in the Agresti-Coull interval, it follows the squared normal quantile."""
        return (compute_normal_quantile(self.confidence) / compute_normal_quantile(0.95)) ** 2

    def compute_expansion(self) -> LinearizedGain:
        """Return the gain and the maximum gain with their influences. A fixed reference value has no influence."""
        model, *references = (compute_linearized_score(self.metric, self.dataset, each) for each in self.predictions)
        if self.reference_values is not None:
            references = [LinearizedScore(Scores(self.reference_values), self.dataset.repeat_value(0.0))]
        return compute_linearized_gain(self.metric, self.dataset, model, references[0], self.units.total_weight)

    def pool_observations(
        self, base: Estimate, segments: Segments, values: FloatArray, counts: FloatArray, weights: FloatArray
    ) -> Estimate:
        """Return the estimate of a weighted mean after adding `counts` (m,) rows of `values` (m, 2) and `weights`."""
        total_weight = self.units.total_weight + segments.sum_products(counts, weights)
        fractions = weights / segments.expand_to_rows(total_weight)
        real_fraction = self.units.total_weight / total_weight
        center = real_fraction[:, None] * base.center + segments.sum(values * (counts * fractions)[:, None])
        shift = (base.center - center) * (np.sqrt(self.units.squared_weight_sum) / total_weight)[:, None]
        terms = (values - segments.expand_to_rows(center)).T * (fractions * np.sqrt(counts))
        covariance = np.square(real_fraction)[:, None, None] * base.covariance + shift[:, :, None] * shift[:, None]
        return Estimate(center, covariance + segments.compute_gram_matrices(list(terms)), base.degrees_of_freedom)


def normalize_weights(dataset: Dataset[Any]) -> Dataset[Any]:
    """Return `dataset` with a maximum weight near 1 per segment, so that squares do not overflow. It is cached.

    The factor is a power of 2, so metric values stay exactly the same.
    """
    weights, segments = dataset.sample_weight, dataset.segments
    if weights is None:
        return dataset

    def scale_weights() -> Dataset[Any]:
        _, exponents = np.frexp(segments.max(weights))
        return dataset.with_target(dataset.y_true, np.ldexp(weights, segments.expand_to_rows(-exponents)))

    return dataset.get_cached("normalized_weights", scale_weights)
