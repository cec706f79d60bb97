"""The identity of a predictor within a task."""

from enum import StrEnum
from typing import NamedTuple


class PredictorKind(StrEnum):
    """The values are those of `against` in a JSON report."""

    CONSTANT = "constant"
    GROUP = "group"
    MODEL = "model"
    RANDOM = "random"
    TEST_CONSTANT = "test_constant"
    GROUP_RANDOM = "group_random"
    PRIOR = "prior"
    GROUP_PRIOR = "group_prior"
    NAIVE = "naive"
    SEASONAL_NAIVE = "seasonal_naive"
    POPULARITY = "popularity"
    ORACLE = "oracle"  # fitted on the scored rows, for the irreducible error


# The baselines that can replace the constant as a model's opponent, from the simplest.
OPPONENT_KINDS = (
    PredictorKind.GROUP,
    PredictorKind.RANDOM,
    PredictorKind.GROUP_RANDOM,
    PredictorKind.PRIOR,
    PredictorKind.GROUP_PRIOR,
    PredictorKind.NAIVE,
    PredictorKind.SEASONAL_NAIVE,
    PredictorKind.POPULARITY,
)
# These are expected values over random guesses, so they have no prediction per row to pair with.
RANDOM_KINDS = (PredictorKind.RANDOM, PredictorKind.GROUP_RANDOM)
AUXILIARY_KINDS = (*OPPONENT_KINDS[1:], PredictorKind.TEST_CONSTANT)


class PredictorKey(NamedTuple):
    """`name` is a model's name, or the key of the loss that a baseline is fitted for."""

    kind: PredictorKind
    name: str
