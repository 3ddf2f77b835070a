"""The CPUs and the memory that a container, systemd or Slurm allows this process."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each one above it.

    In the first version of cgroups each controller has its own tree. "max" and -1 mean no limit.
    """
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(",") or not controllers:
                group = Path(path.lstrip("/"))
                for folder in group, *group.parents:
                    files = (_GROUPS / controllers / folder / name for name in names)
                    with suppress(OSError, ValueError):
                        numbers = [int(word) for file in files for word in file.read_text().split()]
                        yield from [numbers] * (min(numbers) > 0)


def _number(variable: str) -> list[int]:
    text = os.environ.get(variable, "").partition(",")[0].strip()
    return [int(text)] if text.isdecimal() and int(text) else []


@cache
def _quotas() -> list[int]:
    pairs = [
        *_settings("cpu", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return [math.ceil(quota / period) for quota, period in pairs] + _number("SLURM_CPUS_PER_TASK")


def cpu_limit() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cpus or 1, *_quotas(), *_number("OMP_NUM_THREADS")])


@cache
def memory_quotas() -> list[int]:
    """In bytes. Slurm gives its own in MiB."""
    names = "memory.max", "memory.limit_in_bytes"
    limits = [numbers[0] for name in names for numbers in _settings("memory", name)]
    each = [
        size * n for size in _number("SLURM_MEM_PER_CPU") for n in _number("SLURM_CPUS_ON_NODE")
    ]
    return limits + [2**20 * size for size in _number("SLURM_MEM_PER_NODE") + each]
