"""From the simulated blocks to all that the SM runs. The waves left out are taken to repeat the steady stretch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sm.harness import Simulation
from gpulab.timing.sm.memory_system import TRAFFIC
from gpulab.timing.sm.statistics import ELAPSED
from gpulab.timing.states import State
from gpulab.timing.tables import NONE


@dataclass
class Totals:
    """For the busiest SM."""

    cycles: float
    active_cycles: float
    warp_cycles: NDArray[np.float64]  # [op, state]
    traffic: np.void  # one TRAFFIC

    @property
    def instructions(self) -> float:
        return float(self.warp_cycles[:, State.SELECTED].sum())


def steady_stretch(share: SMShare, simulated: int) -> tuple[int, int]:
    """From the first block that takes another's place, to the last block."""
    return (share.resident, simulated - 1) if simulated < share.blocks else (NONE, NONE)


def extrapolate(run: Simulation, instructions: float | None) -> Totals:
    """`instructions` is what the SM has to issue in all, if that is more than the simulated blocks hold."""
    stats = run.stats
    issued = stats.cycles[:, :, State.SELECTED].sum(axis=1)
    repeats = np.ones(2)
    if instructions is not None:
        repeats[1] = max(instructions - issued[0], 0) / max(issued[1], 1)
    cycles, active_cycles, all_warp_cycles = (float(repeats @ stats.clocks[name]) for name in ELAPSED.names or ())
    traffic = (repeats @ stats.traffic).view(TRAFFIC)[0]
    # No rounding of the sample may let a unit do more than it can.
    l2_cycles = traffic["l2_read_cycles"] + traffic["l2_write_cycles"] + traffic["atomic_cycles"]
    cycles = max(cycles + run.settling_cycles, traffic["dram_cycles"], traffic["l1_cycles"], l2_cycles)
    # A wait is charged when it ends, perhaps in the next phase. So scale the waits to the total that the clocks hold.
    warp_cycles = np.tensordot(repeats, stats.cycles, 1)
    waits = warp_cycles[:, State.SELECTED + 1 :]
    waits *= max(all_warp_cycles - repeats @ issued, 0) / waits.sum()
    return Totals(cycles, active_cycles, warp_cycles, traffic)
