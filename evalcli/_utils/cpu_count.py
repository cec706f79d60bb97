"""The number of CPUs that this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def count_cpus(root: Path = Path("/")) -> int:
    """Return the size of the affinity mask, limited by the CPU quota of a container. `root` has /proc and /sys."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpu_count, *_iter_cgroup_quotas(root)])


def _iter_cgroup_quotas(root: Path) -> Iterator[int]:
    """Yield each quota that applies, in CPUs and rounded up."""
    mount = root / "sys/fs/cgroup"
    limits = [_read_words(mount / "cpu/cpu.cfs_quota_us") + _read_words(mount / "cpu/cpu.cfs_period_us")]  # cgroup v1
    for entry in _read_words(root / "proc/self/cgroup"):
        if entry.startswith("0::/"):  # cgroup v2
            group = Path(entry.removeprefix("0::/"))
            limits += [_read_words(mount / directory / "cpu.max") for directory in (group, *group.parents)]
    for words in limits:
        if len(words) == 2 and words[0].isdecimal():  # no limit is "max" or -1
            yield math.ceil(int(words[0]) / int(words[1]))


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []
