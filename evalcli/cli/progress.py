"""A progress bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from evalcli._utils.text import escape_control_characters

if TYPE_CHECKING:
    from rich.progress import Progress

    from evalcli.io.options import ProgressCallback


@contextmanager
def show_progress(delay_seconds: float = 0.5) -> Iterator["ProgressCallback | None"]:
    """Yield a callback that updates a bar once `delay_seconds` have passed, or None if there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    start_time = time.monotonic() + delay_seconds
    bar: Progress | None = None

    def update_bar(description: str, completed: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= start_time:
            bar = stack.enter_context(_create_bar())
        if bar is not None:
            description = escape_control_characters(description)
            bar.update(bar.task_ids[0], description=description, completed=completed, total=total)

    with ExitStack() as stack:
        yield update_bar


def _create_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    return bar
