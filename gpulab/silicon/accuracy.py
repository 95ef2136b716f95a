"""How close the model comes to a real GPU. It is given the source and the arguments, and nothing that was measured."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab import devices
from gpulab.devices import DeviceLike, occupancy
from gpulab.ptx.features import require_features
from gpulab.silicon.records import ACHIEVED_OCCUPANCY, Launch, Measurement
from gpulab.timing.profile import Profile
from gpulab.timing.profiler import TracedLaunch, time_launch, trace_launch

SECTORS = [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st")]
INSTRUCTIONS = "smsp__inst_executed.sum"

SECTOR_TOLERANCE = 0.02
TOP_STALL_TOLERANCE = 0.05  # a stall within this share of the real top one is as good as it
EVENT_MICROSECONDS = 1.1  # by which a time between events exceeds the launch's duration
FAR_OFF = 1.5
RANKED_RATIO = 1.2  # launches closer than this on the GPU are not ranked


@dataclass(frozen=True)
class Comparison:
    """One launch, simulated and measured. The defaults score a launch that fails as wholly wrong."""

    id: str
    kernel: str
    real: float  # microseconds
    has_counters: bool
    failed: str | None = None
    predicted: float | None = None
    error: float = 1
    stall_overlap: float = 0
    top_stall: bool = False
    sectors: bool = False
    instruction_error: float = 1
    achieved_error: float = 1
    blocks_per_sm: bool = False
    cpu_seconds: float = 60
    in_range: bool = False
    range_ratio: float = 1  # high over low
    caveats: int = 0
    warm_error: float | None = None  # if a warm time was measured


def trace(launch: Launch, device: DeviceLike, compiler: str = "clang") -> TracedLaunch:
    """The part of a profile that cold and warm caches have in common."""
    gpu = devices.device(device)
    kernel = launch.compile(compiler)
    accepted = kernel._launch(launch.grid, launch.block, launch.lazy_arrays(), launch.shared_bytes, gpu)
    require_features(accepted.program, accepted.entry, gpu)
    return trace_launch(accepted, gpu, None, launch.max_registers)


def compare(real: Measurement, device: DeviceLike, compiler: str = "clang") -> Comparison:
    launch = real.launch
    known = (launch.id, launch.kernel, real.microseconds, bool(real.counters))
    try:
        started = time.process_time()
        traced = trace(launch, device, compiler)
        profile = time_launch(traced, traced.occupancy.device)
        cpu_seconds = time.process_time() - started
        low, high = profile.seconds_range
        shared_bytes = launch.shared_bytes + real.static_shared_bytes
        real_occupancy = occupancy(device, math.prod(launch.block), real.registers, shared_bytes)
        return Comparison(
            *known,
            predicted=profile.seconds * 1e6,
            error=profile.seconds * 1e6 / real.microseconds - 1,
            blocks_per_sm=profile.occupancy.blocks_per_sm == real_occupancy.blocks_per_sm,
            cpu_seconds=cpu_seconds,
            in_range=low <= real.seconds <= high,
            range_ratio=high / low,
            caveats=len(profile.caveats),
            warm_error=_warm_error(traced, real),
            **(_against_counters(profile, real) if real.counters else {}),
        )
    except Exception as error:
        return Comparison(*known, failed=f"{type(error).__name__}: {error}")


def _warm_error(traced: TracedLaunch, real: Measurement) -> float | None:
    if real.warm_event_microseconds is None:
        return None
    predicted = time_launch(traced, traced.occupancy.device, warm=True).seconds * 1e6
    return (predicted + EVENT_MICROSECONDS) / real.warm_event_microseconds - 1


def _against_counters(profile: Profile, real: Measurement) -> dict[str, Any]:
    ours, theirs = _shares(profile.stalls), _shares(real.stalls)
    top = max((state for state in ours if state != "selected"), key=ours.__getitem__)
    real_top = max(share for state, share in theirs.items() if state != "selected")
    counted = real.counters
    return {
        "stall_overlap": sum(min(share, ours.get(state, 0)) for state, share in theirs.items()),
        "top_stall": bool(theirs.get(top, 0) >= real_top - TOP_STALL_TOLERANCE),
        "sectors": all(abs(profile.counters[m] - counted[m]) <= SECTOR_TOLERANCE * counted[m] for m in SECTORS),
        "instruction_error": profile.counters[INSTRUCTIONS] / counted[INSTRUCTIONS] - 1,
        "achieved_error": profile.achieved_occupancy - counted[ACHIEVED_OCCUPANCY] / 100,
    }


def _shares(stalls: Mapping[str, float]) -> dict[str, float]:
    total = sum(stalls.values())
    return {state: cycles / total for state, cycles in stalls.items()}


def summarize(rows: Sequence[Comparison]) -> dict[str, float | None]:
    """The figures of the accuracy table. One that the measurements cannot give is None."""
    counted = [row for row in rows if row.has_counters]

    def over(these: Sequence[Comparison], name: str, statistic: Callable[[Any], Any] = np.mean) -> float | None:
        return float(statistic([abs(getattr(row, name)) for row in these])) if these else None

    return {
        "launches": len(rows),
        "failed": sum(row.failed is not None for row in rows),
        "time_error_median": over(rows, "error", np.median),
        "time_error_mean": over(rows, "error"),
        "time_error_p90": over(rows, "error", lambda errors: np.percentile(errors, 90)),
        "far_off": sum(row.failed is not None or not 1 / FAR_OFF <= 1 + row.error <= FAR_OFF for row in rows),
        "in_range": over(rows, "in_range"),
        "range_ratio_median": over(rows, "range_ratio", np.median),
        "warm_error_median": over([row for row in rows if row.warm_error is not None], "warm_error", np.median),
        "ranking": _ranking(rows),
        "stall_overlap": over(counted, "stall_overlap"),
        "top_stall": over(counted, "top_stall"),
        "sectors_within_2_percent": over(counted, "sectors"),
        "instruction_error_median": over(counted, "instruction_error", np.median),
        "achieved_occupancy_error": over(counted, "achieved_error"),
        "blocks_per_sm_right": over(rows, "blocks_per_sm"),
        "cpu_seconds_median": over(rows, "cpu_seconds", np.median),
        "cpu_seconds_max": over(rows, "cpu_seconds", np.max),
    }


def _ranking(rows: Sequence[Comparison]) -> float | None:
    """Of two launches of one kernel that clearly differ on the GPU, how often the faster is named."""
    right = [
        a.predicted is not None and b.predicted is not None and (a.predicted - b.predicted) * (a.real - b.real) > 0
        for a, b in itertools.combinations(rows, 2)
        if a.kernel == b.kernel and max(a.real, b.real) >= RANKED_RATIO * min(a.real, b.real)
    ]
    return float(np.mean(right)) if right else None
