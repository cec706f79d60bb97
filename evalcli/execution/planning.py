"""Spec files to work units: groups of specs that share data files."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from evalcli._utils.errors import InputError, describe_exception
from evalcli.config.loading import get_file_stem, load_config
from evalcli.config.nodes import Override
from evalcli.config.paths import iter_data_paths, iter_input_paths, iter_mentioned_paths
from evalcli.config.task import TaskConfig
from evalcli.evaluation.results import BatchResults, TaskFailure

SMALL_FILE_BYTES = 16 << 20


class BatchTask(NamedTuple):
    """A parsed spec and its path, as it appears in the report."""

    spec_path: str
    config: TaskConfig

    def make_failure(self, error: Exception) -> TaskFailure:
        """Return the result of this task for `error`."""
        return TaskFailure(self.config.name, self.spec_path, *describe_exception(error))


class WorkUnit(NamedTuple):
    """Tasks that run in one process, so that the data files that they share are read once."""

    tasks: list[BatchTask]
    file_sizes: Sequence[int] = ()

    @property
    def total_bytes(self) -> int:
        """The size of the data files."""
        return sum(self.file_sizes)

    def make_killed_results(self) -> BatchResults:
        """Return a failure for each task, after its process was killed. The usual cause is a lack of memory."""
        return [task.make_failure(MemoryError()) for task in self.tasks]


class BatchPlan(NamedTuple):
    """The work of a batch.

    Attributes
    ----------
    spec_paths
        All specs, in the order of the report.
    units
        The valid specs. The largest unit is first, so that it does not run alone at the end.
    failures
        The specs that could not be parsed.
    """

    spec_paths: Sequence[str]
    units: list[WorkUnit]
    failures: list[TaskFailure]

    def iter_input_paths(self) -> Iterator[str]:
        """Yield the specs and every existing file that they name."""
        yield from self.spec_paths
        for unit in self.units:
            for task in unit.tasks:
                yield from iter_input_paths(task.config)
        for failure in self.failures:
            yield from iter_mentioned_paths(failure.spec)


def find_spec_paths(paths: Sequence[str]) -> list[str]:
    """Return the distinct spec files in or under `paths`, sorted. Hidden entries, such as .github, are skipped."""
    by_absolute_path: dict[str, str] = {}
    for path in paths:
        if not os.path.exists(path):
            raise InputError(path, "there is no such file or directory")
        spec_paths = list(_walk_specs(path)) if os.path.isdir(path) else [path]
        if not spec_paths:
            raise InputError(path, "there is no spec in this directory", "A spec's name ends with .yaml or .yml.")
        for spec_path in spec_paths:
            by_absolute_path.setdefault(os.path.abspath(spec_path), os.path.normpath(spec_path))
    return sorted(by_absolute_path.values(), key=lambda path: path.split(os.sep))


def plan_batch(
    spec_paths: Sequence[str],
    overrides: Sequence[Override] = (),
    must_beat_baseline: bool = False,
    use_absolute_paths: bool = False,
) -> BatchPlan:
    """Parse the specs and group them by data file. `use_absolute_paths` is for workers in another directory."""
    if use_absolute_paths:
        overrides = [(keys, node.with_directory(os.getcwd())) for keys, node in overrides]
    tasks, failures = [], []
    for path in spec_paths:
        try:
            config = load_config(os.path.abspath(path) if use_absolute_paths else path, overrides, must_beat_baseline)
        except Exception as error:
            failures.append(TaskFailure(get_file_stem(path), path, *describe_exception(error)))
        else:
            tasks.append(BatchTask(path, config))
    units = sorted(_group_by_shared_files(tasks), key=lambda unit: -unit.total_bytes)
    return BatchPlan(spec_paths, units, failures)


def split_units(
    units: Sequence[WorkUnit], worker_count: int, small_file_bytes: int = SMALL_FILE_BYTES
) -> list[WorkUnit]:
    """Split each unit that has more than one worker's share of the tasks, if its files are cheap to read again."""
    tasks_per_worker = math.ceil(sum(len(unit.tasks) for unit in units) / worker_count)
    parts = []
    for tasks, file_sizes in units:
        step = tasks_per_worker if max(file_sizes, default=0) < small_file_bytes else len(tasks)
        parts += [WorkUnit(tasks[start : start + step], file_sizes) for start in range(0, len(tasks), step)]
    return parts


def _walk_specs(root: str) -> Iterator[str]:
    for directory, subdirectories, file_names in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        for name in file_names:
            if name.lower().endswith((".yaml", ".yml")) and not name.startswith("."):
                yield os.path.join(directory, name)


def _group_by_shared_files(tasks: Sequence[BatchTask]) -> Iterator[WorkUnit]:
    """Yield the connected components of the bipartite graph of tasks and data files, by breadth-first search."""
    paths_by_task = [[os.path.abspath(path) for path in iter_data_paths(task.config)] for task in tasks]
    tasks_by_unvisited_path: dict[str, list[int]] = {}
    for index, paths in enumerate(paths_by_task):
        for path in paths:
            tasks_by_unvisited_path.setdefault(path, []).append(index)
    visited: set[int] = set()
    for root in range(len(tasks)):
        if root in visited:
            continue
        visited.add(root)
        component, file_sizes = [root], []
        for index in component:  # grows during the loop
            for path in paths_by_task[index]:
                if path not in tasks_by_unvisited_path:
                    continue
                neighbors = dict.fromkeys(other for other in tasks_by_unvisited_path.pop(path) if other not in visited)
                component += neighbors
                visited.update(neighbors)
                with suppress(OSError):  # the task reports it
                    file_sizes.append(os.path.getsize(path))
        yield WorkUnit([tasks[index] for index in component], file_sizes)
