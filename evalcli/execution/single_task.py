"""The readers of one task, on this machine or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from evalcli.config.task import TaskConfig
from evalcli.io.options import ProgressCallback, ReadOptions
from evalcli.io.source_factory import SourceFactory


@contextmanager
def open_sources(
    config: TaskConfig, scheduler: str | None, report_progress: ProgressCallback | None
) -> Iterator[SourceFactory]:
    """Yield the factory that reads the files of `config`, on the workers of `scheduler` if there is one."""
    options = ReadOptions(report_progress=report_progress)
    with ExitStack() as stack:
        if scheduler:
            from evalcli.execution.dask_cluster import connect_cluster

            cluster = stack.enter_context(connect_cluster(scheduler))
            options = replace(options, map_scan_jobs=cluster.map_scan_jobs, executor=cluster)
        yield stack.enter_context(SourceFactory(config.data.dialect, options))
