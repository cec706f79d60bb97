"""The exception for invalid input, and the mapping from exceptions to exit statuses."""


class InputError(ValueError):
    """A spec, flag or data file that evalcli cannot use.

    Parameters
    ----------
    location
        The file and line, flag or argument. Empty if there is none.
    message
        What is wrong, with the offending value.
    hint
        How to fix it. Printed on a line of its own.
    """

    def __init__(self, location: str, message: str = "", hint: str = "") -> None:
        super().__init__(location, message, hint)
        self.location = location
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        first_line = ": ".join(part for part in (self.location, self.message) if part)
        return f"{first_line}\n{self.hint}".strip()


def make_missing_extra_error(feature: str, extra: str) -> InputError:
    """Return the error for a `feature` whose optional dependencies, named `extra`, are not installed."""
    hint = f'In a clone of evalcli, run: pip install ".[{extra}]"'
    return InputError(feature, f"this requires the {extra} extra", hint)


def describe_exception(error: Exception) -> tuple[str, int]:
    """Return the message and the exit status for `error`: 2 for invalid input or no memory, otherwise 3."""
    if isinstance(error, InputError):
        return str(error), 2
    if isinstance(error, MemoryError):
        return "the task ran out of memory, or was killed\nUse fewer --jobs, fewer groups, or a larger machine.", 2
    hint = "Please report it. EVALCLI_DEBUG=1 prints the traceback."
    return f"a bug in evalcli: {type(error).__name__}: {error}\n{hint}", 3
