"""Notes about how targets and predictions were decoded."""

from collections.abc import Callable

from evalcli._utils.formatting import format_list, quote_value

MESSAGES: dict[str, str | Callable[..., str]] = {
    "positive_inferred": lambda label: f"The positive label is {quote_value(label)}, the rarer; positive sets it.",
    "sets_split_at_spaces": "Sets were split at spaces. If a space is part of a label, set separator.",
    "unknown_label_columns": lambda columns: (
        f"Read as labels that no row has, and so as misses: {format_list(columns, 5)}."
    ),
    "vector_order_inferred": lambda model, labels: (
        f"The vectors of {model} were read in sorted label order ({format_list(labels, 5)}); labels sets the order."
    ),
    "no_known_label_predicted": lambda model, labels: (
        f"Nothing that {model} predicts is among the target's labels ({format_list(labels, 4)})."
    ),
}
