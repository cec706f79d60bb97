"""The set of values that a target can take."""

import math
from typing import NamedTuple

from evalcli.core.costs import CostTable
from evalcli.core.target_type import TargetType


class TargetSpace(NamedTuple):
    """A target type with its labels and costs.

    Attributes
    ----------
    labels
        The label of each code. Binary labels are in the order negative, positive.
    extra_actions
        Decisions that are never true, such as "review". Their codes follow those of `labels`.
    costs
        The cost of each action under each true label.
    smoothing
        The pseudo-count that a fit of probabilities adds to each label.
    bounds
        The lower and upper limit of a continuous target.
    """

    target_type: TargetType
    labels: tuple[str, ...] = ()
    extra_actions: tuple[str, ...] = ()
    costs: CostTable | None = None
    smoothing: float = 0.0
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def actions(self) -> tuple[str, ...]:
        """All decisions that can be predicted, in code order."""
        return self.labels + self.extra_actions
