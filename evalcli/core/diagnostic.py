"""A note for the report, as data."""

from dataclasses import dataclass
from typing import Any


@dataclass(init=False)
class Diagnostic:
    """A `code` and its `parameters`. `evalcli.reporting.diagnostics` has the text of each code."""

    code: str
    parameters: dict[str, Any]

    def __init__(self, code: str, /, **parameters: Any) -> None:
        self.code = code
        self.parameters = parameters

    def with_parameters(self, **parameters: Any) -> "Diagnostic":
        """Return a copy with additional `parameters`."""
        return Diagnostic(self.code, **self.parameters, **parameters)
