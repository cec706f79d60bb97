"""The text of every Diagnostic, with one module per layer that raises them.

Each module has `MESSAGES`: by code, a `str.format` template or a function of the diagnostic's parameters.
"""

from collections.abc import Callable, Iterable

from evalcli.core.diagnostic import Diagnostic
from evalcli.reporting.diagnostics import (
    distributions,
    evaluation,
    intervals,
    pipeline,
    queries,
    reading,
    targets,
    time_series,
)

MESSAGES: dict[str, str | Callable[..., str]] = {
    code: message
    for module in (reading, targets, distributions, queries, time_series, pipeline, intervals, evaluation)
    for code, message in module.MESSAGES.items()
}


def format_diagnostic(diagnostic: Diagnostic) -> str:
    """Return the sentence of `diagnostic`. A parameter that is itself a diagnostic is formatted first."""
    parameters = {
        name: format_diagnostic(value) if isinstance(value, Diagnostic) else value
        for name, value in diagnostic.parameters.items()
    }
    message = MESSAGES[diagnostic.code]
    return message.format(**parameters) if isinstance(message, str) else message(**parameters)


def format_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Return the distinct sentences of `diagnostics`, in order."""
    return list(dict.fromkeys(map(format_diagnostic, diagnostics)))
