"""Notes about metric values, slices and decompositions."""

from collections.abc import Callable, Sequence

from evalcli._utils.formatting import format_count
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.reporting.diagnostics import label_reasons, regression_reasons
from evalcli.reporting.diagnostics.predictors import format_predictors

UNDEFINED_REASONS = regression_reasons.REASONS | label_reasons.REASONS


def _format_undefined_value(
    split_name: str, metric: str, reason: str, is_in_fold: bool, predictors: Sequence[PredictorKey]
) -> str:
    cause = f"in one of the folds {UNDEFINED_REASONS[reason]}" if is_in_fold else UNDEFINED_REASONS[reason]
    text = f"On {split_name}, {metric} is undefined for {format_predictors(predictors)}, because {cause}."
    if reason == "zero_width_density" and all(predictor.kind is PredictorKind.GROUP for predictor in predictors):
        text += " Raising min_group_rows helps."
    return text


def _format_infinite_value(
    split_name: str, metric: str, row_count: int, can_smooth: bool, can_clip: bool, predictors: Sequence[PredictorKey]
) -> str:
    text = f"On {split_name}, {metric} is infinite for {format_predictors(predictors)}: "
    text += f"what is true in {format_count(row_count, 'row')} was ruled out."
    if can_clip:
        return f"{text} To bound its probabilities, give the model clip: 1e-15."
    return f"{text} Set smoothing, such as 1, to give every label a chance." if can_smooth else text


MESSAGES: dict[str, str | Callable[..., str]] = {
    "undefined_value": _format_undefined_value,
    "infinite_value": _format_infinite_value,
    "in_slice": "Where {column} is {value}: {diagnostic}",
    "more_in_slices": "Other slices of {column} have {count:,} notes like these.",
    "irreducible_in_sample": (
        "The irreducible error is fitted on the rows that it scores, about {rows_per_group:,.0f} in each group. "
        "Small groups make it optimistic."
    ),
    "irreducible_unproven": "The irreducible {metric} is the best that a search found, not proven.",
    "no_model_decomposition": (
        "Models are decomposed only under binary brier and nll, mse and the deviances. Add one of them to metrics."
    ),
    "not_decomposed": "{metric} is not a mean over rows, so it is not decomposed.",
}
