"""Process-wide settings. The executable owns its process; the library changes none of these."""

import atexit
import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_HEAP_RESERVE_BYTES = 30 << 20  # glibc's dynamic mmap threshold stops at 32 MB


class _Terminated(BaseException):
    """Raised in the main thread on SIGTERM. Like KeyboardInterrupt, it passes `except Exception`."""


@contextmanager
def handle_sigterm() -> Iterator[None]:
    """On SIGTERM, run the cleanup code, which removes temporary files and ends workers, and then die of that signal."""

    def raise_terminated(signal_number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `timeout` signals both the process and its group
        raise _Terminated

    signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def configure_libraries() -> None:
    """Set the environment variables that numpy and Arrow read when they are imported."""
    # No matrix product is large enough to repay starting OpenBLAS's threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With one allocator for both, numpy reuses the memory that Arrow frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def configure_garbage_collector() -> None:
    """Collect cycles less often, and not at exit. Scanning the imported modules takes a sixth of a small run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def allocate_heap_reserve() -> None:
    """Make glibc reuse freed arrays instead of mapping new pages for each, which takes a quarter of a long read.

    Freeing the first array raises the mmap threshold to its size. The second is then allocated on the heap, which
    keeps the huge pages that numpy requests for it.
    """
    import numpy as np

    for _ in range(2):
        np.empty(_HEAP_RESERVE_BYTES, np.uint8)
