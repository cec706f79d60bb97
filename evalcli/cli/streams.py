"""Standard streams whose failures cannot be mistaken for a failed gate or a bug.

A broken pipe, as after `| head`, and any failure of standard error leave the exit status unchanged. Any other failure
of standard output or input is an InputError. The rule is in the stream, so it also holds for Click and Rich.
"""

import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from evalcli._utils.errors import InputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STDOUT_DESCRIPTOR = 1


class _GuardedOutput(io.FileIO):
    """A raw stream that discards everything after its first failed write."""

    _has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self._has_failed:
            try:
                return super().write(data)
            except OSError as error:
                self._has_failed = True
                if self.fileno() == _STDOUT_DESCRIPTOR and not isinstance(error, BrokenPipeError):
                    raise InputError("standard output", f"cannot write ({error.strerror})") from None
        return memoryview(data).nbytes


def wrap_standard_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`, and occupy closed descriptors so that no file reuses them."""
    # `os.open` returns the lowest free descriptor. In the opposite mode, each use fails as on a closed one.
    for stream, mode in (sys.stdin, os.O_WRONLY), (sys.stdout, os.O_RDONLY), (sys.stderr, os.O_RDONLY):
        if stream is None:
            os.open(os.devnull, mode)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _wrap_output(sys.stdout, 1)
    sys.stderr = _wrap_output(sys.stderr, 2)


def _wrap_output(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is not None and stream.isatty():  # a Windows console needs its own raw stream
        return stream
    buffer = io.BufferedWriter(_GuardedOutput(descriptor, "w", closefd=False))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=descriptor != _STDOUT_DESCRIPTOR)
