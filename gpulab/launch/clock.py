"""What a launch sees when it reads the SM's clock. Execution knows no time, so the readings are one of its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpulab.ptx.program import Instruction
from gpulab.ptx.value_flow import registers_in

CLOCKS = frozenset(("%clock", "%clock64", "%globaltimer"))

# For each instruction that reads the clock, [warp, how often it has run it before]: cycles since the launch began.
Readings = Mapping[Instruction, NDArray[np.int64]]


@dataclass(eq=False)
class Clock:
    mhz: float
    start_cycles: int = 0
    readings: Readings = field(default_factory=dict)  # of a launch of one block. Without any, it counts instructions.
    latest_cycles: int = 0  # that it has shown


def reads_clock(instruction: Instruction) -> bool:
    return not CLOCKS.isdisjoint(registers_in(instruction.inputs))
