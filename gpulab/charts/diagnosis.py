"""What limits a kernel, in a sentence, and what to try. It is read from the profile alone.

The order is that of a person at a profiler: rule out a launch too small to fill the GPU, look for a unit that is
close to its peak, and if there is none, ask what the warps wait for.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gpulab.charts.formats import duration, exact_percent, number, percent, plural
from gpulab.charts.palette import Color
from gpulab.charts.panels import Verdict
from gpulab.charts.states import STATES
from gpulab.devices import WARP_SIZE
from gpulab.devices.residency import RESOURCE_LABELS
from gpulab.timing.profile import Profile

SATURATED = 0.75  # of a unit's peak
BRIEF_SECONDS = 4e-6  # about twice the time of an empty kernel
SCATTERED_SECTORS = 17  # a request: more than even whole 16-byte words need


class Unit(NamedTuple):
    """Something with a peak rate, by its key in Profile.utilization."""

    label: str
    color: Color
    advice: str


FEWER_OPERATIONS = "Only fewer or cheaper operations will make it faster."
UNITS = {
    "issue": Unit("Instruction issue", Color.WORK, "Only fewer instructions will make it faster."),
    "fp32": Unit("FP32 arithmetic", Color.COMPUTE, FEWER_OPERATIONS),
    "int": Unit(
        "Integer arithmetic", Color.COMPUTE, "Simplify the index arithmetic; division and remainder cost most."
    ),
    "fp64": Unit("FP64 arithmetic", Color.COMPUTE, "Use float where it is enough, and look for constants with no f."),
    "sfu": Unit("Special functions", Color.COMPUTE, "Compute each sine, root or reciprocal once, and reuse it."),
    "tensor": Unit("Tensor cores", Color.COMPUTE, FEWER_OPERATIONS),
    "l1": Unit("L1 and shared memory", Color.SHARED, "Reuse values in registers, or make fewer and wider accesses."),
    "l1_to_l2": Unit("Stores to L2", Color.CACHE, "Store less, and let neighbouring lanes write neighbouring words."),
    "l2": Unit("L2 bandwidth", Color.CACHE, "Keep data that is read again in shared memory or registers."),
    "atomics": Unit("Atomics", Color.CACHE, "Combine values within each warp or block first, then add once."),
    "dram": Unit("DRAM bandwidth", Color.MEMORY, "More warps or loads in flight cannot help; only fewer bytes can."),
    "block_starts": Unit("Starting blocks", Color.OVERHEAD, "Use larger blocks, or give each thread more to do."),
}
WAITS = {  # by the commonest state, when no unit is near its peak
    "long_scoreboard": ("Memory latency", "Put more loads in flight: independent ones, or more warps."),
    "short_scoreboard": ("Shared-memory latency", "Give each warp independent work to do meanwhile, or add warps."),
    "wait": ("Arithmetic latency", "Give each thread independent chains of work, or add warps."),
    "barrier": ("Barriers", "Even out the work before each barrier, or use smaller blocks."),
    "lg_throttle": ("The load/store queue", "Make fewer, wider accesses to global memory."),
    "mio_throttle": ("The shared-memory queue", "Make fewer, wider accesses to shared memory."),
    "math_pipe_throttle": ("An arithmetic pipe", FEWER_OPERATIONS),
}


def diagnose(profile: Profile) -> Verdict:
    """The bottleneck, the evidence for it, and what to try."""
    return next(verdict for rule in RULES if (verdict := rule(profile)))


def state_shares(stalls: dict[str, float]) -> dict[str, float]:
    """The share of a warp's life that it spends in each state, largest first."""
    total = sum(stalls.values()) or 1.0
    return {name: stalls[name] / total for name in sorted(stalls, key=lambda name: -stalls[name])}


def sectors(profile: Profile, space: str) -> float:
    """Sectors of "global" or "local" memory that were loaded and stored."""
    return sum(profile.counters.get(f"l1tex__t_sectors_pipe_lsu_mem_{space}_op_{op}.sum", 0) for op in ("ld", "st"))


def active_lanes(profile: Profile) -> float:
    """Per instruction, of 32."""
    counters = profile.counters
    return counters["smsp__thread_inst_executed.sum"] / max(1, counters["smsp__inst_executed.sum"])


def _busiest(profile: Profile) -> tuple[str, float]:
    return max(profile.utilization.items(), key=lambda item: item[1])


def _too_brief(profile: Profile) -> Verdict | None:
    if profile.seconds > BRIEF_SECONDS:
        return None
    text = f"The whole launch takes {duration(profile.seconds)}, much of it just to start and finish."
    return Verdict("Limited by launch cost", text, Color.OVERHEAD, advice="Give each launch more work.")


def _too_few_blocks(profile: Profile) -> Verdict | None:
    blocks, sms = profile.sample.of_blocks, profile.device.sm_count
    if blocks > SATURATED * sms:
        return None
    text = f"With {plural(blocks, 'block')}, {sms - blocks} of the {sms} SMs have nothing to do."
    return Verdict("Limited by a small grid", text, Color.WARPS, advice="Spread the work over more blocks.")


def _stragglers(profile: Profile) -> Verdict | None:
    cycles = profile.cycles - profile.device.launch_overhead_us * profile.device.clock_mhz
    busy = profile.counters["sm__cycles_active.avg"] / cycles
    if busy > 0.4 or profile.utilization["block_starts"] > 0.4 or _busiest(profile)[1] > SATURATED:
        return None
    text = f"A few blocks run on long after the rest, so the average SM is busy for {percent(busy)} of the time."
    return Verdict("Limited by uneven work", text, Color.WASTE, advice="Share the longest job among more threads.")


def _local_memory(profile: Profile) -> Verdict | None:
    share = sectors(profile, "local") / max(1, sectors(profile, "local") + sectors(profile, "global"))
    if share < 0.3:
        return None
    traffic = f"local memory makes up {percent(share)} of the traffic to L1"
    if profile.registers >= profile.registers_needed:
        advice = "Index per-thread arrays only by constants, so that they can live in registers."
        return Verdict(
            "Limited by local memory", f"An array is not in registers: {traffic}.", Color.WASTE, advice=advice
        )
    text = f"Each thread needs {profile.registers_needed} registers and has {profile.registers}, so {traffic}."
    return Verdict("Limited by spills", text, Color.WASTE, advice="Give it more registers, or keep fewer values live.")


def _bank_conflicts(profile: Profile) -> Verdict | None:
    wavefronts = sum(line.shared_wavefronts for line in profile.lines)
    conflicts = sum(line.bank_conflicts for line in profile.lines)
    unit, share = _busiest(profile)
    if unit != "l1" or share < 0.5 or conflicts <= 0.3 * wavefronts:
        return None
    worst = max(profile.lines, key=lambda line: line.bank_conflicts)
    text = f"They cause {percent(conflicts / wavefronts)} of shared memory's work, most of all on line {worst.line}."
    advice = "Pad the array, or index it so that a warp's lanes fall on different banks."
    return Verdict("Limited by bank conflicts", text, Color.WASTE, advice=advice)


def _scattered(profile: Profile) -> Verdict | None:
    lines = [line for line in profile.lines if line.global_sectors > SCATTERED_SECTORS * line.global_requests]
    total = sum(line.global_sectors for line in profile.lines)
    unit, _ = _busiest(profile)
    if unit not in ("dram", "l2", "l1", "l1_to_l2") or sum(line.global_sectors for line in lines) <= total / 2:
        return None
    worst = max(lines, key=lambda line: line.global_sectors)
    touched = number(worst.global_sectors / worst.global_requests)
    text = f"The accesses of line {worst.line} average {touched} sectors a request; 32 neighbouring floats need 4."
    advice = "Let neighbouring lanes use neighbouring addresses."
    return Verdict("Limited by scattered accesses", text, Color.WASTE, advice=advice)


def _divergence(profile: Profile) -> Verdict | None:
    unit, share = _busiest(profile)
    lanes = active_lanes(profile)
    if unit not in ("issue", "fp32", "int", "fp64", "sfu") or share < 0.5 or lanes > 0.7 * WARP_SIZE:
        return None
    text = f"The SM is busy, but only {number(lanes)} of 32 lanes are active in the average instruction."
    return Verdict("Limited by idle lanes", text, Color.WASTE, advice="Fill each warp, and keep its lanes on one path.")


def _saturated(profile: Profile) -> Verdict | None:
    key, share = _busiest(profile)
    if share < SATURATED:
        return None
    unit = UNITS[key]
    texts = {
        "dram": f"The kernel moves {profile.dram_gb_per_s:,.0f} GB/s, about as much as this memory can deliver.",
        "issue": f"The schedulers issue an instruction in {percent(share)} of their cycles.",
        "block_starts": "Blocks finish as fast as the GPU can start new ones, so warp slots stand empty.",
    }
    text = texts.get(key, f"That part of the GPU runs at {percent(share)} of its peak.")
    name = unit.label if unit.label[1].isupper() or unit.label[1].isdigit() else unit.label[0].lower() + unit.label[1:]
    return Verdict(f"Limited by {name}", text, unit.color, advice=unit.advice)


def _waiting(profile: Profile) -> Verdict:
    shares = state_shares(profile.stalls)
    state = next(name for name in shares if name not in ("selected", "not_selected"))
    name, advice = WAITS.get(state, ("Overheads", "Give each thread more work, in longer straight runs of code."))
    text = (
        f"Warps spend {percent(shares[state])} of their time {_doing(state)}, "
        f"and {percent(1 - profile.issued_warps)} of issue slots go unused."
    )
    occupancy = profile.occupancy
    resident_blocks = occupancy.blocks_per_sm * profile.device.sm_count
    if occupancy.ratio < SATURATED and state in ("long_scoreboard", "short_scoreboard", "wait"):
        limits = " and ".join(RESOURCE_LABELS[resource] for resource in occupancy.limiters)
        advice += f" Occupancy is held to {exact_percent(occupancy.ratio)} by {limits}."
    elif state == "long_scoreboard" and profile.sample.of_blocks >= SATURATED * resident_blocks:
        advice = "There is little room for more warps, so give each thread more independent loads."
    return Verdict(f"Limited by {name[0].lower()}{name[1:]}", text, STATES[state].color, advice=advice)


def _doing(state: str) -> str:
    label = STATES[state].label
    return f"stalled ({label.lower()})" if "throttle" in state else label[0].lower() + label[1:]


RULES: list[Callable[[Profile], Verdict | None]] = [
    _too_brief,
    _too_few_blocks,
    _stragglers,
    _local_memory,
    _bank_conflicts,
    _scattered,
    _divergence,
    _saturated,
    _waiting,
]
