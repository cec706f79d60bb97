"""What to read and how. This module imports neither numpy nor Arrow, so that parsing a spec does not need them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from evalcli._utils.parallel import ParallelOptions
from evalcli.io.cache import Cache

if TYPE_CHECKING:
    from evalcli.core.partitioning import Executor

# Receives a description, the amount completed and the total amount.
ProgressCallback = Callable[[str, int, int], None]


class FileSet(NamedTuple):
    """The paths, globs or directories of one spec key, relative to `directory`, or one DataFrame."""

    patterns: tuple[str, ...]
    directory: str
    location: str
    key: str
    frame: Any = None


class CsvDialect(NamedTuple):
    """The properties of a file that cannot be detected. docs/data.md describes each."""

    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: bool = True
    skip: int = 0
    sheet: str | None = None
    quote: str | None = None
    escape: str | None = None
    summary_rows: str = "error"

    def derive_for_auxiliary_file(self, column_names: Sequence[str] = ()) -> "CsvDialect":
        """Return the dialect of a prediction or cost file. Its layout and number format are detected separately."""
        if not self.header and column_names and all(map(str.isdecimal, column_names)):
            return self._replace(sheet=None, decimal=None, thousands=None)
        undetectable_delimiter = self.delimiter if self.delimiter not in tuple("\t;|,") else None
        return CsvDialect(undetectable_delimiter, encoding=self.encoding)


@dataclass(frozen=True)
class ReadOptions:
    """How a task uses the machine. Results do not depend on it.

    Attributes
    ----------
    parallel
        The thread count and chunk size, for reading and for computing.
    block_bytes
        The size of the blocks in which text files are read.
    report_progress
        Called during long reads.
    cache
        Shared by the tasks of a batch that read the same files.
    map_scan_jobs
        Replaces `map(scan, jobs)`, to read files on other machines.
    executor
        Runs calls on a cluster whose workers can keep the rows.
    """

    parallel: ParallelOptions = field(default_factory=ParallelOptions)
    block_bytes: int = 2 << 20
    report_progress: ProgressCallback | None = None
    cache: Cache | None = None
    map_scan_jobs: Callable[[Sequence[Any]], Iterable[Any]] | None = None
    executor: "Executor | None" = None
