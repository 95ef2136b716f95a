"""The figures of a profile that an exercise may put limits on, one row each."""

import math
from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

from gpulab.errors import LessonError
from gpulab.teaching.verdict import Point
from gpulab.timing.profile import Profile

Bound = float | tuple[float | None, float | None]  # the most, or (the least, the most)

SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum"
REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum"
CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"


class Metric(NamedTuple):
    label: str
    read: Callable[[Profile], float]


def _counter(name: str) -> Callable[[Profile], float]:
    def read(profile: Profile) -> float:
        if name not in profile.counters:
            raise LessonError(f"There is no counter {name!r}. A profile has {', '.join(profile.counters)}.")
        return profile.counters[name]

    return read


def _ratio(above: str, below: str) -> Callable[[Profile], float]:
    return lambda profile: profile.counters[above] / profile.counters[below] if profile.counters[below] else 0


def _loads_and_stores(pattern: str) -> Callable[[Profile], float]:
    return lambda profile: profile.counters[pattern.format("ld")] + profile.counters[pattern.format("st")]


_per_load = _ratio(SECTORS.format("ld"), REQUESTS.format("ld"))
_per_store = _ratio(SECTORS.format("st"), REQUESTS.format("st"))

METRICS = {
    "bank_conflicts": Metric("Bank conflicts", _loads_and_stores(CONFLICTS)),
    "sectors_per_request": Metric("Sectors per request", lambda profile: max(_per_load(profile), _per_store(profile))),
    "sectors_per_load": Metric("Sectors per global load", _per_load),
    "sectors_per_store": Metric("Sectors per global store", _per_store),
    "global_sectors": Metric("Global sectors loaded and stored", _loads_and_stores(SECTORS)),
    "global_loads": Metric("Global load requests", _counter(REQUESTS.format("ld"))),
    "global_stores": Metric("Global store requests", _counter(REQUESTS.format("st"))),
    "dram_bytes": Metric("Bytes to and from DRAM", lambda profile: profile.dram_bytes),
    "instructions": Metric("Warp instructions", _counter(INSTRUCTIONS)),
    "active_lanes": Metric("Active lanes per instruction", _ratio("smsp__thread_inst_executed.sum", INSTRUCTIONS)),
    "registers": Metric("Registers a thread", lambda profile: profile.registers),
    "spill_bytes": Metric("Spilled bytes a thread", lambda profile: profile.spill_bytes),
    "shared_bytes": Metric("Shared bytes a block", lambda profile: profile.shared_bytes),
    "occupancy": Metric("Theoretical occupancy, of 1", lambda profile: profile.occupancy.ratio),
    "microseconds": Metric("Simulated microseconds", lambda profile: profile.seconds * 1e6),
}


def metric(name: str) -> Metric:
    """A row of the table, or any counter by Nsight Compute's name."""
    if name in METRICS:
        return METRICS[name]
    if "__" in name:
        return Metric(f"`{name}`", _counter(name))
    raise LessonError(f"There is no limit called {name!r}. Use {', '.join(METRICS)}, or the name of a counter.")


def describe(name: str, bound: Bound) -> str:
    label = metric(name).label
    ends = bound if isinstance(bound, tuple | list) else (None, bound)
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise LessonError(f"The limit {name!r} must be a number, or (least, most), not {bound!r}.")
    least, most = _ends(bound)
    if least > (min(most, 1) if name == "occupancy" else most):
        raise LessonError(f"No answer could meet the limit {bound!r} on: {label}.")
    return f"{label}: {_bound_text(bound)}"


def judge(name: str, bound: Bound, profile: Profile) -> Point:
    label, read = metric(name)
    value, (least, most) = read(profile), _ends(bound)
    # Counters are scaled up from sampled blocks, so a whole number may be off in its last digits.
    passed = least <= round(value, 6) <= most
    return Point(name, passed, f"{label}: {_figure(value)} ({'wanted' if passed else 'must be'} {_bound_text(bound)})")


def _ends(bound: Bound) -> tuple[float, float]:
    least, most = bound if isinstance(bound, tuple | list) else (None, bound)
    return -math.inf if least is None else least, math.inf if most is None else most


def _bound_text(bound: Bound) -> str:
    least, most = _ends(bound)
    if most == 0:
        return "none"
    if least == -math.inf:
        return f"at most {_figure(most)}"
    return f"at least {_figure(least)}" if most == math.inf else f"from {_figure(least)} to {_figure(most)}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
