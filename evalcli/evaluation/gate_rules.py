"""The rules that a gate can state. This module does not import numpy, so that parsing a spec does not need it."""

from enum import StrEnum
from typing import NamedTuple

BASELINE = "baseline"  # the name of the strongest baseline, where a gate expects a model
DEFAULT_MIN_SLICE_ROWS = 30


class GateRule(StrEnum):
    """The values are the spec keys."""

    MAX = "max"
    MIN = "min"
    MIN_SKILL = "min_skill"
    BEATS = "beats"
    NO_WORSE_THAN = "no_worse_than"
    NON_INFERIOR_TO = "non_inferior_to"

    @property
    def is_absolute(self) -> bool:
        """Whether the rule limits the value itself, without a comparison."""
        return self in (GateRule.MAX, GateRule.MIN)

    @property
    def has_named_reference(self) -> bool:
        """Whether the rule's value in a spec names the predictor to compare with."""
        return not self.is_absolute and self is not GateRule.MIN_SKILL

    @property
    def has_margin(self) -> bool:
        """Whether the rule tolerates a loss of `margin`."""
        return self in (GateRule.NO_WORSE_THAN, GateRule.NON_INFERIOR_TO)


class Gate(NamedTuple):
    """A requirement on `model`, or on the metric's constant if that is None.

    Attributes
    ----------
    limit
        A bound or a margin. If `is_relative`, a fraction of the magnitude of the reference's value.
    slice_column, min_slice_rows
        If set, the requirement applies to each slice of the column with at least so many rows.
    """

    rule: GateRule
    model: str | None
    limit: float = 0.0
    reference: str = BASELINE
    is_relative: bool = False
    slice_column: str | None = None
    min_slice_rows: int = DEFAULT_MIN_SLICE_ROWS
