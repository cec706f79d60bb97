"""Printing to the standard streams."""

import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from evalcli._utils.text import escape_control_characters
from evalcli.pipeline.outputs import render_report

if TYPE_CHECKING:
    from evalcli.evaluation.results import BatchResults
    from evalcli.reporting.blocks import Block


def print_error(message: str) -> None:
    """Print `message` to standard error, with its continuation lines indented."""
    first_line, *other_lines = escape_control_characters(message, keep="\n").splitlines()
    print(f"Error: {first_line}", *(f"  {line}" for line in other_lines), sep="\n", file=sys.stderr)


def print_blocks(blocks: Sequence["Block"]) -> None:
    """Print tables and text, laid out for the terminal."""
    from evalcli.reporting.terminal import write_blocks

    write_blocks(blocks, sys.stdout)
    sys.stdout.flush()


def print_bytes(chunks: Iterable[bytes]) -> None:
    """Print `chunks` unchanged."""
    sys.stdout.buffer.writelines(chunks)
    sys.stdout.flush()


def print_report(format_name: str, results: "BatchResults", is_batch: bool, show: Collection[str] = ()) -> None:
    """Print `results` as UTF-8 in one of `FORMATS`."""
    print_bytes([render_report(format_name, results, is_batch, show).encode(errors="backslashreplace")])
