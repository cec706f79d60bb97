"""A batch plan to its results, in this process, in a process pool or on a Dask cluster."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

from evalcli._utils.parallel import CPU_COUNT, DEFAULT_THREAD_COUNT, ParallelOptions
from evalcli.evaluation.results import BatchResults, TaskResult
from evalcli.execution.planning import BatchPlan, WorkUnit, split_units
from evalcli.io.cache import Cache
from evalcli.io.options import ProgressCallback, ReadOptions
from evalcli.pipeline.run import run_task

_CACHE_BYTES = 128 << 20


def run_batch(
    plan: BatchPlan,
    process_count: int | None = None,
    scheduler: str | None = None,
    with_charts: bool = False,
    report_progress: ProgressCallback | None = None,
) -> BatchResults:
    """Return a result or a failure for each spec of `plan`, in its order.

    Parameters
    ----------
    plan
        The parsed specs.
    process_count
        The maximum number of local worker processes. The default is one per CPU.
    scheduler
        The address of a Dask scheduler, whose workers replace the local ones.
    with_charts
        Whether to compute the data of the HTML report's charts.
    report_progress
        Called as tasks finish.
    """
    results = BatchResults(plan.failures)
    task_count = len(plan.spec_paths)
    with closing(_iter_unit_results(plan.units, process_count or CPU_COUNT, scheduler, with_charts)) as finished_units:
        for unit_results in finished_units:
            results += unit_results
            if report_progress:
                report_progress(f"{len(results):,} of {task_count:,} tasks", len(results), task_count)
    indices = {path: index for index, path in enumerate(plan.spec_paths)}
    return sorted(results, key=lambda result: indices[result.spec or ""])


def run_unit(unit: WorkUnit, thread_count: int | None = None, with_charts: bool = False) -> BatchResults:
    """Run the tasks of `unit` with a shared cache. An exception becomes the failure of its task."""
    cache = Cache(_CACHE_BYTES) if len(unit.tasks) > 1 else None
    options = ReadOptions(ParallelOptions(thread_count or DEFAULT_THREAD_COUNT), cache=cache)
    results: BatchResults = []
    for task in unit.tasks:
        try:
            result = run_task(task.config, options, "all" if with_charts else None)
        except Exception as error:
            results.append(task.make_failure(error))
        else:
            results.append(result._replace(spec=task.spec_path))
    return results


def _run_and_draw_unit(unit: WorkUnit, thread_count: int) -> BatchResults:
    """Also draw the charts, which takes much longer than a small task."""
    from evalcli.reporting.plots.task_plots import render_task_plots

    return [
        result._replace(plots=render_task_plots(result)) if isinstance(result, TaskResult) else result
        for result in run_unit(unit, thread_count, with_charts=True)
    ]


def _iter_unit_results(
    units: list[WorkUnit], process_count: int, scheduler: str | None, with_charts: bool
) -> Generator[BatchResults, None, None]:
    function = partial(run_unit, with_charts=with_charts)
    if scheduler:
        from evalcli.execution.dask_cluster import connect_cluster

        with connect_cluster(scheduler) as cluster:
            units = split_units(units, max(cluster.thread_count, 1))
            yield from cluster.map(function, units, WorkUnit.make_killed_results)
        return
    units = split_units(units, process_count)
    if min(process_count, len(units)) > 1:
        from evalcli.execution.process_pool import run_in_processes

        yield from run_in_processes(_run_and_draw_unit if with_charts else run_unit, units, process_count)
    else:
        yield from map(function, units)
