"""The names of predictors within a sentence."""

from collections.abc import Iterable

from evalcli._utils.formatting import format_list
from evalcli.evaluation.predictors import PredictorKey, PredictorKind

_TEMPLATES = {
    PredictorKind.MODEL: "{}",
    PredictorKind.CONSTANT: "the {} baseline",
    PredictorKind.GROUP: "the {} group baseline",
    PredictorKind.TEST_CONSTANT: "the {} constant of the test rows",
    PredictorKind.ORACLE: "the irreducible part of {}",
}


def format_predictors(predictors: Iterable[PredictorKey]) -> str:
    """Return a comma-separated list of the first few `predictors`."""
    return format_list(
        (_TEMPLATES.get(kind, f"the {kind} baseline of {{}}").format(name) for kind, name in predictors), 4
    )
