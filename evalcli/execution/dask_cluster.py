"""Calls on a Dask cluster whose machines see the same files at the same paths."""

import logging
import pickle
import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from evalcli._utils.errors import InputError, make_missing_extra_error
from evalcli.io.scanning import Job, Scan, scan

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

SCHEDULER_TIMEOUT_SECONDS = 10
MAX_GATHERED_ROWS = 250_000


class DaskCluster:
    """A connection to a scheduler. Calls fail once it has had no worker for `timeout_seconds`."""

    def __init__(self, client: "Client", address: str, timeout_seconds: float) -> None:
        self._client = client
        self._address = address
        self._timeout_seconds = timeout_seconds
        self.max_gathered_rows = MAX_GATHERED_ROWS

    @property
    def thread_count(self) -> int:
        """The number of threads of all workers."""
        return int(sum(self._client.nthreads().values()))

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], handle_killed: Callable[[Item], Result]
    ) -> Iterator[Result]:
        """Yield `function(item)` in the order of `items`.

        Dask retries the calls of a worker that dies. An item that kills several workers yields `handle_killed(item)`.
        """
        from distributed import KilledWorker

        futures = [self.submit(partial(function, item)) for item in items]
        for future, item in zip(futures, items, strict=True):
            try:
                yield self._get_result(future)
            except KilledWorker:
                yield handle_killed(item)
            future.release()

    def map_scan_jobs(self, jobs: Sequence[Job]) -> Iterator[Scan]:
        """Yield the scan of each job. Files are read on the workers; standard input and workbooks are read locally."""
        remote_scans = self.map(scan, [job for job in jobs if job.source.identity], _raise_file_too_large)
        return (next(remote_scans) if job.source.identity else scan(job) for job in jobs)

    def submit(self, function: Callable[..., Any], *handles: "Future") -> "Future":
        """Start `function(*results of handles)`. Dask recomputes a result that it loses with a worker."""
        return self._client.submit(_create_remote_runner(), pickle.dumps(function), *handles, pure=False)

    def fetch(self, handles: Iterable["Future"]) -> Iterator[Any]:
        """Yield the results of `handles` in order, or raise the first exception."""
        from distributed import KilledWorker

        try:
            yield from map(self._get_result, handles)
        except KilledWorker:
            hint = "Split the files, or give the workers more memory."
            raise InputError(self._address, "processing a file killed several workers", hint) from None

    def _get_result(self, future: "Future") -> Any:
        try:
            self._wait_until_done(future)
            return future.result()
        except ImportError as error:
            hint = "Install the same evalcli and extras on every machine."
            raise InputError(self._address, f"a worker cannot run this task: {error}", hint) from None
        except FileNotFoundError as error:
            hint = "All machines need the same files at the same paths."
            raise InputError(self._address, f"a worker lacks a file ({error})", hint) from None

    def _wait_until_done(self, future: "Future") -> None:
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            try:
                future.exception(timeout=min(self._timeout_seconds, 1))
                return
            except TimeoutError:
                if self.thread_count:
                    deadline = time.monotonic() + self._timeout_seconds
                elif time.monotonic() > deadline:
                    hint = "Start some with `dask worker`."
                    raise InputError(self._address, "the Dask cluster has no workers", hint) from None


@contextmanager
def connect_cluster(address: str, timeout_seconds: float = SCHEDULER_TIMEOUT_SECONDS) -> Iterator[DaskCluster]:
    """Yield the cluster of the scheduler at `address`. A failed or lost connection raises InputError."""
    try:
        from distributed import Client
    except ImportError:
        raise make_missing_extra_error("--scheduler", "dask") from None

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=timeout_seconds, set_as_default=False)
    except (OSError, ValueError):
        hint = "Check the address, such as tcp://HOST:8786."
        raise InputError(address, "no Dask scheduler answers here", hint) from None
    except (TypeError, RuntimeError) as error:  # tls:// without certificates, or tcp:// where TLS is required
        hint = "For TLS, set distributed.comm.tls.ca-file, client.cert and client.key in Dask's configuration."
        raise InputError(address, f"Dask's security settings do not allow this address ({error})", hint) from None
    try:
        yield DaskCluster(client, address, timeout_seconds)
    except (CancelledError, ConnectionError, TimeoutError) as error:
        message = f"the connection to the scheduler was lost ({type(error).__name__})"
        raise InputError(address, message, "Start it and run again.") from None
    finally:
        client.close()


def _create_remote_runner() -> Callable[..., Any]:
    """Return a function that checks a worker's version of evalcli, and then makes a pickled call.

    A nested function is pickled by value, so it runs whichever version the worker has, or none. The payload is
    opaque to Dask, which would otherwise search it for task keys and unpickle it on the scheduler.
    """
    version_attribute = "evalcli:__version__"
    client_version = pkgutil.resolve_name(version_attribute)

    def run_call(payload: bytes, *arguments: Any) -> Any:
        worker_version = pkgutil.resolve_name(version_attribute)
        if worker_version != client_version:
            raise ImportError(f"it has evalcli {worker_version}, and the client has {client_version}")
        return pickle.loads(payload)(*arguments)

    return run_call


def _raise_file_too_large(job: Job) -> Scan:
    raise InputError(job.source.name, "reading this file killed several workers", "Split it, or give them more memory.")
