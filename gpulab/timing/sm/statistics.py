"""What the simulated SM counts as it runs. Every cycle of every resident warp is charged to exactly one state."""

from typing import NamedTuple

import numpy as np

from gpulab.timing.jit import step
from gpulab.timing.sm.state import SM
from gpulab.timing.states import EMPTY_SLOT, State
from gpulab.timing.tables import Record, record

ELAPSED = record(cycles="f8", active_cycles="f8", warp_cycles="f8")


class Statistics(NamedTuple):
    """What the SM reports. Each instruction counts by its weight, and so does the time that led up to it."""

    cycles: np.ndarray  # [phase, op, state]
    traffic: np.ndarray  # [phase, field of TRAFFIC]
    spent: np.ndarray  # one TRAFFIC, for the instruction at hand, and the same memory seen as numbers
    spent_fields: np.ndarray
    clocks: np.ndarray  # [phase]: an ELAPSED
    timeline_states: np.ndarray  # [slot, cycle]
    timeline_ops: np.ndarray
    slot_cycles: np.ndarray  # [slot]
    issued_at: np.ndarray  # [step of the stream], in a run of one block


@step
def charge_waits(sm: SM, stats: Statistics, slot: int) -> None:
    warp = sm.warps[slot]
    charge(sm, stats, slot, State.WAIT, warp.fixed_until)
    charge(sm, stats, slot, warp.held_by, warp.held_until)
    charge(sm, stats, slot, State.NO_INSTRUCTION, warp.fetch_until)
    charge(sm, stats, slot, State.SHORT_SCOREBOARD, warp.short_until)
    charge(sm, stats, slot, State.LONG_SCOREBOARD, warp.long_until)
    warp.settled, warp.state = True, State.NOT_SELECTED


@step
def charge(sm: SM, stats: Statistics, slot: int, state: int, until: int) -> None:
    """Give a state to the warp's cycles up to `until` that have none yet. So each gets exactly one."""
    warp, progress = sm.warps[slot], sm.progress[0]
    if until <= warp.charged_until:
        return
    stats.cycles[progress.phase, warp.op, state] += (until - warp.charged_until) * warp.weight
    stats.slot_cycles[slot] += (until - warp.charged_until) * warp.weight
    first, last = warp.charged_until - progress.timeline_from, until - progress.timeline_from
    for cycle in range(max(first, 0), min(last, stats.timeline_states.shape[1])):
        stats.timeline_states[slot, cycle] = state
        stats.timeline_ops[slot, cycle] = warp.op
    warp.charged_until = until


@step
def count_issue(sm: SM, stats: Statistics, warp: Record, now: int) -> None:
    """A long run shows a stretch from its middle in place of its start."""
    progress = sm.progress[0]
    advance_clocks(sm, stats, warp.weight, now)
    if warp.at < len(stats.issued_at):
        stats.issued_at[warp.at] = stats.clocks[0].cycles
    progress.issued += 1
    if progress.issued == progress.timeline_after and now > stats.timeline_states.shape[1]:
        progress.timeline_from = now
        stats.timeline_states[:] = EMPTY_SLOT


@step
def advance_clocks(sm: SM, stats: Statistics, weight: float, now: int) -> None:
    progress = sm.progress[0]
    elapsed, cycles = stats.clocks[progress.phase], (now - progress.clocked) * weight
    elapsed.cycles += cycles
    elapsed.active_cycles += cycles * (progress.resident > 0)
    elapsed.warp_cycles += cycles * progress.resident
    progress.clocked = now
