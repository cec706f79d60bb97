"""Rows that are divided among the workers of a cluster, and calls that run once on each partition.

A call is an ordinary closure. When it is unpickled on a worker, each `PartitionValue` that it captures, however
deeply, has become that partition's value. So the function runs there on plain arrays, as it does in a local run.
"""

import io
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

Result = TypeVar("Result")

APPENDED_PARTITION = -1  # the id of a few rows that the client has appended


class Executor(Protocol):
    """Runs calls on a cluster. A handle stands for a result on a worker, which is recomputed if that worker dies."""

    @property
    def max_gathered_rows(self) -> int:
        """The number of rows up to which arrays are copied to the client instead of staying partitioned."""

    def submit(self, function: Callable[..., Any], *handles: Any) -> Any:
        """Start `function(*results of handles)`, and return the handle of its result."""

    def fetch(self, handles: Iterable[Any]) -> Iterator[Any]:
        """Yield the results of `handles` in order, or raise the first exception."""


class PartitionValue:
    """The base class of objects that have another value on each partition."""


@dataclass(frozen=True, eq=False)
class StoredValues(PartitionValue):
    """A result on the workers, as a handle per partition id."""

    handles: Mapping[int, Any]


@dataclass(frozen=True, eq=False)
class LocalValues(PartitionValue):
    """A small value per partition id, which is sent with each call."""

    values: Mapping[int, Any]


@dataclass(frozen=True, eq=False)
class DeferredValues(PartitionValue):
    """`function()`, evaluated on each partition by every call that uses it. `appended` is that of appended rows."""

    function: Callable[[], Any]
    appended: Any = None


class Partitioning(NamedTuple):
    """Consecutive non-empty partitions, with their `ids` and their row counts `sizes`."""

    executor: Executor
    ids: tuple[int, ...]
    sizes: tuple[int, ...]

    @staticmethod
    def from_sizes(executor: Executor, sizes: Mapping[int, int]) -> "Partitioning":
        """Build from the row count of each partition id. Empty partitions are omitted."""
        ids = tuple(key for key, size in sizes.items() if size)
        return Partitioning(executor, ids, tuple(int(sizes[key]) for key in ids))

    @property
    def row_count(self) -> int:
        """The number of rows in all partitions."""
        return sum(self.sizes)

    @property
    def offsets(self) -> dict[int, int]:
        """The index of the first row of each partition, by id."""
        return dict(zip(self.ids, accumulate(self.sizes, initial=0), strict=False))

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Yield `function(*arguments)` for each partition. The client receives them, so they must be small."""
        return self.executor.fetch(self.store(function, *arguments).handles.values())

    def store(self, function: Callable[..., Any], *arguments: Any) -> StoredValues:
        """Start `function(*arguments)` on each partition, and keep the results on the workers."""
        call = partial(function, *arguments)
        kinds = {key == APPENDED_PARTITION for key in self.ids}
        payloads = {is_appended: _pickle_call(call, is_appended) for is_appended in kinds}
        handles = {}
        for key in self.ids:
            payload, stored, local = payloads[key == APPENDED_PARTITION]
            run = partial(_run_call, payload, [item.values[key] for item in local])
            handles[key] = self.executor.submit(run, *(item.handles[key] for item in stored))
        return StoredValues(handles)


def _pickle_call(call: Callable[[], Any], is_appended: bool) -> tuple[bytes, list[StoredValues], list[LocalValues]]:
    """Return the pickle of `call`, and the values that it refers to by index."""
    import cloudpickle

    stored: dict[StoredValues, int] = {}
    local: dict[LocalValues, int] = {}

    class CallPickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> tuple[bool, int] | None:
            if isinstance(value, StoredValues):
                return True, stored.setdefault(value, len(stored))
            return (False, local.setdefault(value, len(local))) if isinstance(value, LocalValues) else None

        def reducer_override(self, value: object) -> Any:
            if not isinstance(value, DeferredValues):
                return super().reducer_override(value)
            if is_appended and value.appended is not None:
                return np.asarray, (value.appended,)
            return _evaluate_deferred, (value.function,)

    buffer = io.BytesIO()
    CallPickler(buffer).dump(call)
    return buffer.getvalue(), list(stored), list(local)


def _evaluate_deferred(function: Callable[[], Any]) -> Any:
    return function()


@np.errstate(all="ignore")  # the error state of the code that deferred an operation is not known here
def _run_call(payload: bytes, local_values: Sequence[Any], *stored_values: Any) -> Any:
    class CallUnpickler(pickle.Unpickler):
        def persistent_load(self, key: tuple[bool, int]) -> Any:
            is_stored, index = key
            return (stored_values if is_stored else local_values)[index]

    return CallUnpickler(io.BytesIO(payload)).load()()
