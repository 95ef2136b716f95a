"""Figures that a profile holds only in parts."""

from gpulab.timing.profile import Profile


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
