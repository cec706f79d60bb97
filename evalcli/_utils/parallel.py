"""An ordered, lazy `map` over a thread pool. numpy and Arrow release the GIL while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain, islice
from threading import Lock
from typing import TypeVar

from evalcli._utils.cpu_count import count_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

CPU_COUNT = count_cpus()
# Every thread holds a few blocks of input, so this limit also bounds memory.
DEFAULT_THREAD_COUNT = min(CPU_COUNT, 8)
PENDING_ITEMS_PER_THREAD = 3


@dataclass(frozen=True)
class ParallelOptions:
    """How array work is divided. Results do not depend on it, except for floating-point rounding.

    Attributes
    ----------
    thread_count
        The maximum number of threads.
    chunk_size
        The number of values per unit of work. The default keeps temporaries in the CPU cache.
    """

    thread_count: int = DEFAULT_THREAD_COUNT
    chunk_size: int = 131_072


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item], thread_count: int) -> Iterator[Result]:
    """Return `map(function, items)`, computed by `thread_count` threads a bounded number of items ahead.

    Results and exceptions arrive in the order of `items`. A single item is processed in the calling thread.
    """
    if thread_count <= 1:
        return map(function, items)
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))
    if len(first_items) < 2:
        return map(function, first_items)
    return _iter_results(function, chain(first_items, remaining_items), thread_count)


def _iter_results(function: Callable[[Item], Result], items: Iterator[Item], thread_count: int) -> Iterator[Result]:
    """Each thread takes its item from `items` itself, so that a block that it reads is in its own CPU cache."""
    lock = Lock()
    unclaimed: deque[Future[tuple[Result] | None]] = deque()

    def process_next_item() -> None:
        try:
            with lock:
                future = unclaimed.popleft()
                next_items = list(islice(items, 1))
            future.set_result((function(next_items[0]),) if next_items else None)
        except BaseException as error:
            future.set_exception(error)

    executor = ThreadPoolExecutor(thread_count)
    pending: deque[Future[tuple[Result] | None]] = deque()
    try:
        while True:
            while len(pending) <= PENDING_ITEMS_PER_THREAD * thread_count:
                pending.append(Future())
                unclaimed.append(pending[-1])
                executor.submit(copy_context().run, process_next_item)  # the context has numpy's errstate
            results = pending.popleft().result()
            if results is None:
                return
            yield results[0]
    finally:
        executor.shutdown(cancel_futures=True)
