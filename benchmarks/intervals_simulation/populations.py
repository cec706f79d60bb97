"""Data-generating processes: a target with a skilled model, an equally skilled one and an uninformative one."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.costs import CostTable
from evalcli.core.predictions import (
    LabelScorePrediction,
    OrderPrediction,
    PointPrediction,
    Prediction,
    ProbabilityPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType

# Returns standard normal values: shape (n,) without an argument, and (n, column_count) with one.
NoiseGenerator = Callable[..., FloatArray]


class Sample(NamedTuple):
    """`replica` has the same skill as `skilled`, with independent errors."""

    y_true: Any
    skilled: Prediction
    replica: Prediction
    uninformative: Prediction


class Population(NamedTuple):
    space: TargetSpace
    generate_sample: Callable[[NoiseGenerator], Sample]


def make_classification(
    frequencies: list[float], separation: float, target_type: TargetType = TargetType.NOMINAL, sharpness: float = 1
) -> Population:
    """A model observes `separation` × the one-hot label plus noise, and predicts the posterior ** `sharpness`."""
    label_count = len(frequencies)
    thresholds = [NormalDist().inv_cdf(fraction) for fraction in np.cumsum(frequencies)[:-1]]
    # The rarest label is the best constant by a small margin, so a sample with few of its rows favours any other.
    costs = (1 - np.eye(label_count)) * (max(frequencies) / np.array(frequencies))[:, None] ** 1.01
    cost_table = CostTable(label_count, label_count, dict(np.ndenumerate(costs)))

    def generate_sample(generate_noise: NoiseGenerator) -> Sample:
        def predict_posterior(labels: IntArray) -> Prediction:
            features = generate_noise(label_count) + separation * (labels[:, None] == np.arange(label_count))
            odds = (frequencies * np.exp(separation * features)) ** sharpness
            return ProbabilityPrediction(odds / odds.sum(axis=1, keepdims=True))

        y_true = np.searchsorted(thresholds, generate_noise())
        unrelated = np.searchsorted(thresholds, generate_noise())
        return Sample(y_true, predict_posterior(y_true), predict_posterior(y_true), predict_posterior(unrelated))

    target_type = TargetType.BINARY if label_count == 2 else target_type
    return Population(TargetSpace(target_type, _make_labels(label_count), costs=cost_table), generate_sample)


def make_regression(transform: Callable[[FloatArray], FloatArray] = np.asarray, level: float = 0.5) -> Population:
    """The target is `transform` of a normal value. A model explains half its variance, and predicts a quantile."""
    shift = NormalDist().inv_cdf(level) / math.sqrt(2)

    def generate_sample(generate_noise: NoiseGenerator) -> Sample:
        latent = generate_noise()
        signals = (latent + generate_noise()) / 2, (latent + generate_noise()) / 2, generate_noise() / 10
        return Sample(transform(latent), *(PointPrediction(transform(signal + shift)) for signal in signals))

    return Population(TargetSpace(TargetType.CONTINUOUS), generate_sample)


def make_multilabel(label_count: int = 12) -> Population:
    """Labels of decreasing frequency, about two per row. A model observes each label's latent value plus noise."""
    thresholds = np.linspace(0.3, 2, label_count)

    def generate_sample(generate_noise: NoiseGenerator) -> Sample:
        latent, signals = _generate_signals(generate_noise, label_count)
        models = (LabelScorePrediction(RaggedArray.from_scores(signal - thresholds + 0.4)) for signal in signals)
        return Sample(RaggedArray.from_mask(latent > thresholds), *models)

    return Population(TargetSpace(TargetType.SET, _make_labels(label_count)), generate_sample)


def make_ranking(item_count: int = 4) -> Population:
    """Items in the order of their utilities, which a model observes with noise."""
    means = np.linspace(1, 0, item_count)

    def generate_sample(generate_noise: NoiseGenerator) -> Sample:
        latent, signals = _generate_signals(generate_noise, item_count)
        models = (OrderPrediction(RaggedArray.from_scores(means + signal)) for signal in signals)
        utilities = means + latent
        is_preferred = utilities[:, :, None] > utilities[:, None, :]
        return Sample(RaggedArray.from_mask(is_preferred.reshape(len(utilities), -1)), *models)

    return Population(TargetSpace(TargetType.RANKING, _make_labels(item_count)), generate_sample)


def _generate_signals(generate_noise: NoiseGenerator, column_count: int) -> tuple[FloatArray, list[FloatArray]]:
    """Return latent values (n, column_count), and their estimates by the three models of a `Sample`."""
    latent = generate_noise(column_count)
    informative = [(latent + generate_noise(column_count)) / 2 for _ in range(2)]
    return latent, [*informative, generate_noise(column_count) / 4]


def _make_labels(label_count: int) -> tuple[str, ...]:
    return tuple(map(str, range(label_count)))
