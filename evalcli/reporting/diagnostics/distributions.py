"""Notes about models that predict quantiles."""

from collections.abc import Callable

from evalcli._utils.formatting import format_count, format_list
from evalcli._utils.text import format_number

MESSAGES: dict[str, str | Callable[..., str]] = {
    "quantiles_cross": lambda model, row_count: (
        f"The quantiles of {model} cross on {format_count(row_count, 'row')}. They are scored as given."
    ),
    "quantile_levels_missing": lambda model, metric, levels: (
        f"{model} has no {metric}, because it lacks these quantile levels: {format_list(map(format_number, levels))}."
    ),
    "quantile_levels_unused": "quantile_levels has no effect, because no loss or metric is wis.",
}
