"""Quantiles and tail probabilities of Student's t distribution. Importing SciPy would double a small run's time."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial

# From this many degrees of freedom, the expansions about the normal distribution are accurate to six digits.
_MIN_ASYMPTOTIC_DEGREES = 100
_BISECTION_STEPS = 55


@lru_cache(maxsize=4096)
def compute_t_quantile(confidence: float, degrees_of_freedom: int) -> float:
    """Return the t for which P(|T| ≤ t) = `confidence`."""
    if degrees_of_freedom < _MIN_ASYMPTOTIC_DEGREES:
        return _solve_t_quantile(confidence, degrees_of_freedom)
    z = compute_normal_quantile(confidence)
    terms = (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + sum(term / degrees_of_freedom**power for power, term in enumerate(terms, 1))


def compute_t_p_value(statistic: float, degrees_of_freedom: int) -> float:
    """Return P(|T| ≥ |`statistic`|)."""
    if degrees_of_freedom < _MIN_ASYMPTOTIC_DEGREES:
        angle = math.atan(abs(statistic) / math.sqrt(degrees_of_freedom))
        return max(1 - _compute_central_probability(degrees_of_freedom, angle), 0.0)
    shifted_degrees = degrees_of_freedom - 0.5
    z = math.sqrt(shifted_degrees * math.log1p(statistic * statistic / degrees_of_freedom))
    z += (z**3 + 3 * z) / (48 * shifted_degrees**2)
    return math.erfc(z / math.sqrt(2))


@cache
def compute_normal_quantile(confidence: float) -> float:
    """Return the z for which P(|Z| ≤ z) = `confidence`, for a standard normal Z."""
    return math.sqrt(2) * _invert_function(math.erf, confidence, 10)


def _solve_t_quantile(confidence: float, degrees_of_freedom: int) -> float:
    angle = _invert_function(partial(_compute_central_probability, degrees_of_freedom), confidence, math.pi / 2)
    return math.sqrt(degrees_of_freedom) * math.tan(angle)


def _compute_central_probability(degrees_of_freedom: int, angle: float) -> float:
    """Return P(|T| ≤ √degrees_of_freedom × tan(angle)), which is a finite series in cos(angle)."""
    parity = degrees_of_freedom % 2
    cosine = math.cos(angle)
    total, term = 0.0, math.sin(angle) * cosine**parity
    for power in range(parity, degrees_of_freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + total) * 2 / math.pi if parity else total


def _invert_function(function: Callable[[float], float], target: float, high: float) -> float:
    """Return the x between 0 and `high` at which the increasing `function` equals `target`, by bisection."""
    low = 0.0
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < target else (low, middle)
    return high
