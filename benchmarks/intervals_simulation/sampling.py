"""Random noise for one sample, with optional weights, clusters and autocorrelation."""

import math
import zlib
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from evalcli._utils.arrays import FloatArray


class Design(NamedTuple):
    """How the rows are sampled.

    Attributes
    ----------
    is_weighted
        Whether rows have lognormal weights with σ = 1.
    cluster_size
        The mean number of rows per cluster, or 0. Rows of a cluster share half of the variance of all noise.
    autocorrelation
        The AR(1) coefficient of all noise in row order.
    """

    is_weighted: bool = False
    cluster_size: int = 0
    autocorrelation: float = 0.0


class Sampler:
    """Generates the columns of one sample of `row_count` rows."""

    def __init__(self, rng: np.random.Generator, row_count: int, design: Design) -> None:
        self.rng = rng
        self.row_count = row_count
        self.design = design
        self.sample_weight = rng.lognormal(size=row_count) if design.is_weighted else None
        self.cluster_indices = None
        if design.cluster_size:
            self.cluster_indices = rng.integers(row_count // design.cluster_size, size=row_count)

    def generate_noise(self, *shape: int) -> FloatArray:
        """Return standard normal values, shape (row_count, *shape)."""
        noise = generate_autoregressive(self.rng, self.design.autocorrelation, self.row_count, *shape)
        if self.cluster_indices is None:
            return noise
        return (noise + self.rng.standard_normal(noise.shape)[self.cluster_indices]) / math.sqrt(2)


def generate_autoregressive(rng: np.random.Generator, coefficient: float, *shape: int) -> FloatArray:
    """Return a stationary AR(1) process with unit variance along the first axis of `shape`."""
    innovations = rng.standard_normal(shape)
    if not coefficient:
        return innovations
    innovations[1:] *= math.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], innovations, axis=0)


def create_rng(seed: int, *labels: object) -> np.random.Generator:
    """Return a generator that depends only on `seed` and `labels`, so that a scenario can be rerun alone."""
    return np.random.default_rng([seed, zlib.crc32(repr(labels).encode())])
