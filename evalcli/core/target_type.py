"""The types of target. This module does not import numpy, so that parsing a spec does not need it."""

from enum import StrEnum


class TargetType(StrEnum):
    """The values are those of the spec key `target_space`."""

    CONTINUOUS = "continuous"
    BINARY = "binary"
    NOMINAL = "nominal"
    ORDINAL = "ordinal"
    SET = "set"
    RANKING = "ranking"

    @property
    def is_classification(self) -> bool:
        """Whether each row has exactly one label."""
        return self in CLASSIFICATION_TYPES


CLASSIFICATION_TYPES = (TargetType.BINARY, TargetType.NOMINAL, TargetType.ORDINAL)
