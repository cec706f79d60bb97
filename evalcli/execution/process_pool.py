"""Work units in a `ProcessPoolExecutor` that recovers from killed workers and leaves no orphans."""

import multiprocessing
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path

from evalcli._utils.parallel import CPU_COUNT, DEFAULT_THREAD_COUNT
from evalcli.evaluation.results import BatchResults
from evalcli.execution.planning import SMALL_FILE_BYTES, WorkUnit

UnitFunction = Callable[[WorkUnit, int], BatchResults]  # the second argument is the thread count
Chunk = list[WorkUnit]  # the units of one call to a worker

_MAX_UNITS_PER_CHUNK = 8
_MIN_CHUNKS_PER_PROCESS = 4


def run_in_processes(function: UnitFunction, units: Sequence[WorkUnit], process_count: int) -> Iterator[BatchResults]:
    """Yield the results of `units` as they finish.

    If a worker is killed, the tasks that were running are retried at the end, one at a time, so that each has all the
    memory. A task that kills its worker again is reported as failed.
    """
    interrupted_units = yield from _run_chunks(function, build_chunks(units, process_count), process_count)
    retries = [[WorkUnit([task])] for unit in interrupted_units for task in unit.tasks]
    killed_units = yield from _run_chunks(function, retries, process_count=1)
    for unit in killed_units:
        yield unit.make_killed_results()


def build_chunks(units: Sequence[WorkUnit], process_count: int, max_bytes: int = SMALL_FILE_BYTES) -> list[Chunk]:
    """Group small units, sorted by decreasing size, to amortize the cost of a call. Chunks shrink toward the end."""
    chunks = []
    start = 0
    while start < len(units):
        limit_by_size = max_bytes // (units[start].total_bytes + 1)
        limit_by_balance = (len(units) - start) // (_MIN_CHUNKS_PER_PROCESS * process_count)
        unit_count = max(min(limit_by_size, limit_by_balance, _MAX_UNITS_PER_CHUNK), 1)
        chunks.append(list(units[start : start + unit_count]))
        start += unit_count
    return chunks


def _run_chunks(
    function: UnitFunction, chunks: Sequence[Chunk], process_count: int
) -> Generator[BatchResults, None, list[WorkUnit]]:
    """Yield results, replacing the pool whenever it breaks. Return the units that were running when it did."""
    pending = deque(chunks)
    interrupted_units: list[WorkUnit] = []
    while pending:
        interrupted_units += yield from _run_until_broken(function, pending, min(process_count, len(pending)))
    return interrupted_units


def _run_until_broken(
    function: UnitFunction, pending: deque[Chunk], process_count: int
) -> Generator[BatchResults, None, list[WorkUnit]]:
    """Consume `pending` with one call in flight per process, so that a broken pool implicates few units."""
    thread_count = min(max(CPU_COUNT // process_count, 1), DEFAULT_THREAD_COUNT)
    running: dict[Future[Path], Chunk] = {}
    with _open_pool(process_count) as executor:
        try:
            while pending or running:
                while pending and len(running) < process_count:
                    future = executor.submit(_run_chunk, function, pending[0], thread_count)
                    running[future] = pending.popleft()
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                result_path = future.result()
                del running[future]
                yield pickle.loads(result_path.read_bytes())
                result_path.unlink()
        except BrokenProcessPool:
            return [unit for chunk in running.values() for unit in chunk]
    return []


@contextmanager
def _open_pool(process_count: int) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool with a private temporary directory. An exception, such as Ctrl-C, kills its workers at once."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)  # a fork repeats no import
    other_children = set(multiprocessing.active_children())
    with (
        tempfile.TemporaryDirectory(prefix="evalcli-") as directory,
        ProcessPoolExecutor(process_count, context, _initialize_worker, (directory,)) as executor,
    ):
        try:
            yield executor
        except BaseException:
            for worker in set(multiprocessing.active_children()) - other_children:
                worker.kill()
            raise


def _initialize_worker(temporary_directory: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    tempfile.tempdir = temporary_directory
    threading.Thread(target=_terminate_with_parent, args=(temporary_directory,), daemon=True).start()


def _terminate_with_parent(temporary_directory: str) -> None:
    """End this worker if its parent is killed. An orphan would keep the caller's pipes open."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(temporary_directory, ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)


def _run_chunk(function: UnitFunction, chunk: Chunk, thread_count: int) -> Path:
    """Return the path of the pickled results.

    The executor waits forever for the rest of a message whose sender was killed. A path is sent in one atomic write.
    """
    results = [result for unit in chunk for result in function(unit, thread_count)]
    with tempfile.NamedTemporaryFile(delete=False) as file:
        pickle.dump(results, file)
    return Path(file.name)
