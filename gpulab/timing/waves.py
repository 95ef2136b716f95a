"""From the simulated blocks to all that the SM runs. The waves left out are taken to repeat the steady stretch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.timing.bench import Run
from gpulab.timing.memory import TRAFFIC
from gpulab.timing.records import NONE
from gpulab.timing.sampling import Share
from gpulab.timing.states import State


@dataclass
class Totals:
    """For the busiest SM."""

    cycles: float
    active_cycles: float
    warp_cycles: NDArray[np.float64]  # [op, state]
    traffic: Any  # one TRAFFIC

    @property
    def instructions(self) -> float:
        return float(self.warp_cycles[:, State.SELECTED].sum())


def steady_stretch(share: Share, simulated: int) -> tuple[int, int]:
    """From the first block that takes another's place, to the last block."""
    return (share.resident, simulated - 1) if simulated < share.blocks else (NONE, NONE)


def extrapolate(run: Run, instructions: float | None) -> Totals:
    """`instructions` is what the SM has to issue in all, if that is more than the simulated blocks hold."""
    books = run.books
    # Trips left out of loops lengthen each phase as much as they lengthen its warps' lives.
    stretch = np.maximum(books.cycles.sum(axis=(1, 2)), 1) / np.maximum(books.warp_cycles, 1)
    issued = books.cycles[:, :, State.SELECTED].sum(axis=1)
    repeats = np.ones(2)
    if instructions is not None:
        repeats[1] = max(instructions - issued[0], 0) / max(issued[1], 1)
    steady_cycles = run.progress["steady_cycles"]
    cycles = np.array([run.cycles - steady_cycles, steady_cycles]) @ (stretch * repeats)
    active_cycles = books.active_cycles @ (stretch * repeats)
    traffic = (repeats @ books.traffic).view(TRAFFIC)[0]
    # No rounding of the sample may let a shared unit do more than it can.
    busiest = max(
        traffic["dram_cycles"], traffic["l2_read_cycles"], traffic["l2_write_cycles"], traffic["atomic_cycles"]
    )
    slower = max(busiest / cycles, 1)
    warp_cycles = np.tensordot(repeats, books.cycles, 1)
    return Totals(cycles * slower, active_cycles, warp_cycles, traffic)
