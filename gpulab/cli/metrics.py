"""Nsight Compute's metrics for one profile: its counters, and those that follow from them."""

import difflib
import fnmatch
import math

from gpulab.errors import Error
from gpulab.timing.profile import Profile

L1 = "l1tex__{}_pipe_lsu_mem_global_op_{}"


def metrics(profile: Profile) -> dict[str, float]:
    counters, shares = profile.counters, profile.utilization
    derived = {
        "gpu__time_duration.sum": profile.seconds * 1e9,  # in ns, as ncu gives it
        "dram__bytes.sum": profile.dram_bytes,
        "dram__bytes.sum.per_second": profile.dram_bytes / profile.seconds,
        "dram__throughput.avg.pct_of_peak_sustained_elapsed": 100 * shares["dram"],
        "launch__grid_size": math.prod(profile.grid),
        "launch__block_size": math.prod(profile.block),
        "launch__registers_per_thread": profile.registers,
        "sm__maximum_warps_per_active_cycle_pct": 100 * profile.occupancy.ratio,
        "smsp__thread_inst_executed_per_inst_executed.ratio": _ratio(
            counters["smsp__thread_inst_executed.sum"], counters["smsp__inst_executed.sum"]
        ),
    }
    for verb in ("ld", "st"):
        sectors, requests = (counters[f"{L1.format(what, verb)}.sum"] for what in ("t_sectors", "t_requests"))
        derived[f"{L1.format('average_t_sectors_per_request', verb)}.ratio"] = _ratio(sectors, requests)
    for state, cycles in profile.stalls.items():
        derived[f"smsp__average_warps_issue_stalled_{state}_per_issue_active.ratio"] = cycles
    return {name: float(value) for name, value in sorted((derived | counters).items())}


def chosen_metrics(profile: Profile, names: str) -> dict[str, float]:
    """`names` has commas between them. A name may hold *, or leave out its ending, such as .sum."""
    known, chosen = metrics(profile), []
    for name in filter(None, map(str.strip, names.split(","))):
        found = fnmatch.filter(known, name) or fnmatch.filter(known, f"{name}.*")
        if not found:
            close = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
            raise Error(f"There is no estimate of the metric {name}.{close} --metrics '*' shows all that there are.")
        chosen += found
    return {name: known[name] for name in chosen}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
