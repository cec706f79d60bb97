"""Notes about confidence intervals. Each also has the parameters `metric` and `predictors`."""

from collections.abc import Callable, Sequence

from evalcli.evaluation.predictors import PredictorKey
from evalcli.reporting.diagnostics.predictors import format_predictors


def _make_formatter(template: str) -> Callable[..., str]:
    def format_note(metric: str, predictors: Sequence[PredictorKey], **parameters: object) -> str:
        return f"On {metric}, the interval of {format_predictors(predictors)} {template.format(**parameters)}"

    return format_note


MESSAGES: dict[str, str | Callable[..., str]] = {
    "interval_too_few_units": _make_formatter("is missing: it takes at least two {unit}."),
    "interval_overflow": _make_formatter("is missing: the losses are too large to square."),
    "interval_autocorrelated": _make_formatter(
        "was widened: neighbouring rows are correlated. If they are independent, set independent_rows: true."
    ),
    "interval_heavy_tails": _make_formatter("may be too narrow: a few rows make up much of the loss."),
    "interval_biased": _make_formatter("may be off centre: this metric is biased where a label has few rows."),
}
