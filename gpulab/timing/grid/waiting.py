"""What it costs when blocks wait for one another. sampling/handovers.py finds out how they do."""

import numpy as np

from gpulab.devices import Device
from gpulab.ptx.program import Instruction
from gpulab.timing.grid.scaling import Sums
from gpulab.timing.sampling.handovers import Waiting
from gpulab.timing.sm.harness import Simulation, Workload
from gpulab.timing.states import State
from gpulab.timing.tables import NONE


def end_cycles(waiting: Waiting, cycles: float, load: Workload, alone: Simulation, device: Device) -> float:
    """When a launch ends that would take `cycles` if no block had to wait. `alone` is a run of one block."""
    polls, releases = (_steps_of(each, load) for each in (waiting.polls, waiting.releases))
    if not polls.any():
        return cycles
    # The write travels to L2, where it waits behind the polls, and the next poll must come round to see it.
    signal_cycles = device.l2_latency_cycles + waiting.contenders * device.l2_atomic_sector_cycles
    if not waiting.hops:
        waits = max(load.stream["weight"][start:end] @ polls[start:end] for start, end in load.spans[0])
        return cycles + float(waits) * (signal_cycles + waiting.contenders * device.l2_atomic_sector_cycles)
    issued = alone.stats.issued_at
    released = issued[releases & (issued > issued[polls].min())]
    if not len(released):
        return cycles + waiting.hops * (device.l2_latency_cycles + device.l2_spread_cycles / 2)
    holding_cycles = released.min() - issued[polls & (issued < released.min())].max()
    return max(cycles, alone.stats.clocks["cycles"].sum() + waiting.hops * (holding_cycles + signal_cycles))


def charge(waiting: Waiting, sums: Sums, load: Workload, warp_cycles: float) -> None:
    """Puts the time that warps spend waiting on the line where they do."""
    ops = np.unique(load.stream["op"][_steps_of(waiting.polls, load)])
    sums.warp_cycles[ops, State.LONG_SCOREBOARD] += warp_cycles / max(len(ops), 1)


def _steps_of(instructions: frozenset[Instruction], load: Workload) -> np.ndarray:
    accesses = [access.number for instruction, access in load.machine.accesses.items() if instruction in instructions]
    return np.isin(load.machine.ops["access"][load.stream["op"]], accesses) & (load.stream["request"] != NONE)
