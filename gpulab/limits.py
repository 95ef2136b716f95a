"""How much gpulab will take on. Every limit may be changed: `gpulab.limits.steps = 10**10`."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CGROUP_LIMIT_FILES = {"cgroup2": "memory.max", "cgroup": "memory.limit_in_bytes"}  # by the type of file system


@functools.cache
def machine_memory_bytes() -> int:
    """The computer's memory, or the container's share of it. Past that, the system ends a process without a word."""
    if sys.platform == "win32":  # it promises no memory that it lacks, so there an allocation fails instead
        return sys.maxsize
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    from_hub = os.environ.get("MEM_LIMIT", "")  # JupyterHub's, in bytes
    hub_bytes = int(from_hub) if from_hub.isdecimal() else 0
    return min(physical_bytes, hub_bytes or physical_bytes, *cgroup_limits_bytes())


def cgroup_limits_bytes(process: Path = Path("/proc/self")) -> Iterator[int]:
    """The memory limits of the process's control group and of the groups around it, in cgroup v1 and v2."""
    try:
        groups, mounts = (os.fsdecode((process / name).read_bytes()).splitlines() for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    group_of = {
        "cgroup" if controllers else "cgroup2": Path(group)
        for _, controllers, group in (line.split(":", 2) for line in groups)
        if not controllers or "memory" in controllers.split(",")
    }
    for mount in mounts:
        (root, mount_point), kind = mount.split()[3:5], mount.partition(" - ")[2].partition(" ")[0]
        if kind in group_of:
            inside = group_of[kind].relative_to(root) if group_of[kind].is_relative_to(root) else Path()
            for group in (inside, *inside.parents):
                with contextlib.suppress(OSError, ValueError):  # "max" is no limit
                    yield int(Path(mount_point, group, CGROUP_LIMIT_FILES[kind]).read_text())


@dataclass(slots=True)
class Limits:
    """Past any of these, gpulab stops with an error that names the limit, or says in its report what it left out."""

    source_bytes: int = 2 * 2**20
    compile_seconds: float = 30
    steps: int = 1_000_000_000  # instructions that one thread may run
    open_loop_seconds: float = 8  # CPU time in a loop whose end cannot be foreseen
    run_seconds: float = 3600  # estimated CPU time of one run or check
    counted_steps: float = 3e9  # instructions that a profile may run to count all the work; past it, it samples
    call_depth: int = 1000
    # That a launch may take for the threads' stacks, or for the checker's records.
    memory_bytes: int = min(2 * 2**30, machine_memory_bytes() // 3)
    heap_bytes: int = 8 * 2**20  # for malloc and new in a kernel, as on a GPU
    printf_bytes: int = 2**20  # of one launch; the rest is dropped, as on a GPU


limits = Limits()
