"""The figures that an exercise may put limits on, one row each."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import NamedTuple

from gpulab.devices import WARP_SIZE
from gpulab.errors import LessonError
from gpulab.launch.coalescing import SECTOR_BYTES
from gpulab.teaching.judging.cooperation import Shares
from gpulab.teaching.verdict import Point
from gpulab.timing.profile import Profile

Bound = float | tuple[float | None, float | None]  # the most (of a speedup, the least), or (least, most)

SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum"
REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum"
CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"
THREAD_INSTRUCTIONS = "smsp__thread_inst_executed.sum"
BARRIERS = "gpulab__inst_executed_op_barrier.sum"
SHUFFLES = "gpulab__inst_executed_op_shuffle.sum"


class Timing(NamedTuple):
    """What is known of the launches that are timed."""

    profiles: Sequence[Profile]  # one for each launch
    needed_bytes: int
    starter_seconds: Callable[[], float]


class Metric(NamedTuple):
    label: str
    read: Callable[[Timing], Sequence[float]]  # the values, each of which must be within the bound
    is_percentage: bool = False  # whether a share is shown as one


Figure = Callable[[Profile], float]


def _summed(figure: Figure) -> Callable[[Timing], list[float]]:
    return lambda timing: [sum(map(figure, timing.profiles))]


def _of_each(figure: Figure) -> Callable[[Timing], list[float]]:
    return lambda timing: list(map(figure, timing.profiles))


def _counter(name: str) -> Figure:
    def read(profile: Profile) -> float:
        if name not in profile.counters:
            raise LessonError(f"There is no counter {name!r}. A profile has {', '.join(profile.counters)}.")
        return profile.counters[name]

    return read


def _ratio(above: str, below: str) -> Figure:
    return lambda profile: profile.counters[above] / profile.counters[below] if profile.counters[below] else 0


def _loads_and_stores(pattern: str) -> Figure:
    return lambda profile: profile.counters[pattern.format("ld")] + profile.counters[pattern.format("st")]


def _per_warp(name: str) -> Figure:
    return lambda profile: (
        profile.counters[name] / (profile.sample.of_blocks * -(-math.prod(profile.block) // WARP_SIZE))
    )


def touched_bytes(profiles: Sequence[Profile]) -> float:
    """In the sectors of every request to global memory, atomics included."""
    return SECTOR_BYTES * sum(line.global_sectors for profile in profiles for line in profile.lines)


def _wasted(timing: Timing) -> list[float]:
    return [1 - timing.needed_bytes / max(touched_bytes(timing.profiles), timing.needed_bytes, 1)]


def _speedup(timing: Timing) -> list[float]:
    return [timing.starter_seconds() / sum(profile.seconds for profile in timing.profiles)]


_per_load = _ratio(SECTORS.format("ld"), REQUESTS.format("ld"))
_per_store = _ratio(SECTORS.format("st"), REQUESTS.format("st"))

METRICS = {
    "speedup": Metric("Speed-up over the starter", _speedup),
    "wasted_bytes": Metric("Wasted bytes in the sectors that it touches", _wasted, is_percentage=True),
    "bank_conflicts": Metric("Bank conflicts", _summed(_loads_and_stores(CONFLICTS))),
    "sectors_per_request": Metric("Sectors per request", _of_each(lambda each: max(_per_load(each), _per_store(each)))),
    "sectors_per_load": Metric("Sectors per global load", _of_each(_per_load)),
    "sectors_per_store": Metric("Sectors per global store", _of_each(_per_store)),
    "global_sectors": Metric("Global sectors loaded and stored", _summed(_loads_and_stores(SECTORS))),
    "global_loads": Metric("Global load requests", _summed(_counter(REQUESTS.format("ld")))),
    "global_stores": Metric("Global store requests", _summed(_counter(REQUESTS.format("st")))),
    "dram_bytes": Metric("Bytes to and from DRAM", _summed(lambda profile: profile.dram_bytes)),
    "instructions": Metric("Warp instructions", _summed(_counter(INSTRUCTIONS))),
    "barriers": Metric("Barriers that a warp meets", _summed(_per_warp(BARRIERS))),
    "shuffles": Metric("Shuffles that a warp makes", _summed(_per_warp(SHUFFLES))),
    "active_lanes": Metric("Active lanes per instruction", _of_each(_ratio(THREAD_INSTRUCTIONS, INSTRUCTIONS))),
    "registers": Metric("Registers a thread", _of_each(lambda profile: profile.registers)),
    "spill_bytes": Metric("Spilled bytes a thread", _of_each(lambda profile: profile.spill_bytes)),
    "shared_bytes": Metric("Shared bytes a block", _of_each(lambda profile: profile.shared_bytes)),
    "occupancy": Metric("Theoretical occupancy, of 1", _of_each(lambda profile: profile.occupancy.ratio)),
    "microseconds": Metric("Simulated microseconds", _summed(lambda profile: profile.seconds * 1e6)),
}

# Limits on cooperation: each one's label, and its field of Shares.
SHARES = {
    "busiest_thread": ("One thread's share of its block's memory accesses", "thread"),
    "busiest_warp": ("One warp's share of its block's memory accesses", "warp"),
    "busiest_block": ("One block's share of all memory accesses", "block"),
}


def metric(name: str) -> Metric:
    """A row of the table, or any counter by Nsight Compute's name."""
    if name in METRICS:
        return METRICS[name]
    if "__" in name:
        return Metric(f"`{name}`", (_summed if name.endswith(".sum") else _of_each)(_counter(name)))
    names = ", ".join([*METRICS, *SHARES])
    raise LessonError(f"There is no limit called {name!r}. Use {names}, or the name of a counter.")


def describe(name: str, bound: Bound) -> str:
    label, is_percentage = _heading(name)
    ends = bound if isinstance(bound, tuple | list) else (None, bound)
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise LessonError(f"The limit {name!r} must be a number, or (least, most), not {bound!r}.")
    least, most = _ends(name, bound)
    if least > (min(most, 1) if name == "occupancy" or is_percentage else most):
        raise LessonError(f"No answer could meet the limit {bound!r} on: {label}.")
    if is_percentage and 1 < most < math.inf:
        raise LessonError(f"The limit {name!r} is a share, such as 0.25 for 25%, not {bound!r}.")
    return f"{label}: {_bound_text(least, most, is_percentage)}"


def judge(name: str, bound: Bound, timing: Timing) -> Point:
    return _point(name, bound, metric(name).read(timing))


def judge_share(name: str, bound: Bound, shares: Sequence[Shares]) -> Point:
    """A launch of one block is all that block's work, so of several launches the most even counts for blocks."""
    values = [float(getattr(each, SHARES[name][1])) for each in shares]
    return _point(name, bound, [min(values)] if name == "busiest_block" else values)


def _point(name: str, bound: Bound, values: Sequence[float]) -> Point:
    (label, is_percentage), (least, most) = _heading(name), _ends(name, bound)
    value = max(values, key=lambda each: max(least - each, each - most))
    # Counters are scaled up from sampled blocks, so a whole number may be off in its last digits.
    passed = least <= round(value, 6) <= most
    wanted = f"{'wanted' if passed else 'must be'} {_bound_text(least, most, is_percentage)}"
    return Point(name, passed, f"{label}: {_figure(value, is_percentage)} ({wanted})")


def _heading(name: str) -> tuple[str, bool]:
    return (SHARES[name][0], True) if name in SHARES else (metric(name).label, metric(name).is_percentage)


def _ends(name: str, bound: Bound) -> tuple[float, float]:
    if isinstance(bound, tuple | list):
        least, most = bound
    else:
        least, most = (bound, None) if name == "speedup" else (None, bound)
    return -math.inf if least is None else least, math.inf if most is None else most


def _bound_text(least: float, most: float, is_percentage: bool) -> str:
    if most == 0:
        return "none"
    low, high = _figure(least, is_percentage), _figure(most, is_percentage)
    if least == -math.inf:
        return f"at most {high}"
    return f"at least {low}" if most == math.inf else f"from {low} to {high}"


def _figure(value: float, is_percentage: bool) -> str:
    if is_percentage:
        return f"{100 * value:.3g}%"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
