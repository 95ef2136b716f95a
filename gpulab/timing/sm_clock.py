"""What clock64() shows, from one launch to the next.

A launch of one block is timed first, and then run with the readings that the simulated SM gave. In any other launch the
clock only counts instructions, and the user is told so.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Device
from gpulab.errors import KernelError
from gpulab.launch import Launch
from gpulab.launch.clock import Clock, reads_clock
from gpulab.launch.coalescing import LINE_BYTES
from gpulab.ptx.program import Entry, Program
from gpulab.ptx.value_flow import instructions_in

if TYPE_CHECKING:
    from gpulab.timing.sampling.footprint import Footprint

NOT_A_TIME = "What it reads is not a time, but a count of instructions: "
MANY_BLOCKS = NOT_A_TIME + "gpulab simulates the clock only in a launch of one block. Use one, or events, or a profile."
TOO_LONG = NOT_A_TIME + "gpulab simulates the clock only for up to {:,} instructions a warp and {:,} in all."
UNSETTLED = "Its path depends on what it reads, so the readings are only rough: they were timed on another path."


class SMClock:
    """The clock of one program, or of one Kernel."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._recent_lines = np.zeros(0, np.int64)  # that the last timed launch left in L2
        self._clock = Clock(device.clock_mhz)
        self._told: set[tuple[Entry, str]] = set()

    def attach(
        self,
        launch: Launch,
        max_registers: int | None,
        tell: Callable[[str], object],
        *,
        start_seconds: float = 0.0,
        keeps_l2: bool = False,
    ) -> Launch:
        """The launch with a clock that goes on from the last one's. `tell` gets what the user should know, once.

        With `keeps_l2`, nothing has pushed out of L2 what the last such launch left there.
        """
        if not _reads_clock(launch.program, launch.entry):
            return launch
        if not keeps_l2:
            self._recent_lines = self._recent_lines[:0]
        start_cycles = max(self._clock.latest_cycles, round(start_seconds * self.device.clock_mhz * 1e6))
        clock = Clock(self.device.clock_mhz, start_cycles)
        clock, caveat = self._time(replace(launch, clock=clock), max_registers)
        if caveat and (launch.entry, caveat) not in self._told:
            self._told.add((launch.entry, caveat))
            tell(f"{launch.entry.name} reads the GPU's clock. {caveat}")
        self._clock = replace(clock, latest_cycles=start_cycles)
        return replace(launch, clock=self._clock)

    def _time(self, launch: Launch, max_registers: int | None) -> tuple[Clock, str]:
        from gpulab.timing import readings  # only such kernels need the timing model

        if launch.block_count > 1:
            return launch.clock, MANY_BLOCKS
        try:
            in_l2 = partial(self._in_l2, launch, self._recent_lines)
            found, is_settled = readings.find_readings(launch, self.device, max_registers, in_l2)
        except readings.TooLong:
            return launch.clock, TOO_LONG.format(readings.MOST_STEPS, readings.MOST_BLOCK_STEPS)
        except KernelError:  # the run will report it
            return launch.clock, ""
        return replace(launch.clock, readings=found), "" if is_settled else UNSETTLED

    def _in_l2(self, launch: Launch, recent_lines: NDArray[np.int64], touched: Footprint) -> NDArray[np.bool_]:
        """An array that fits L2 is there, from the copy or the kernel that filled it."""
        room_bytes = self.device.l2_bytes * self.device.l2_usable_share
        all_fit = len(touched.lines) * LINE_BYTES <= room_bytes
        self._recent_lines = touched.lines if all_fit else touched.lines[:0]
        fits = np.array([each.size_bytes <= room_bytes for each in launch.memory.allocations], bool)
        return all_fit & (fits[touched.buffers] | np.isin(touched.lines, recent_lines))


@lru_cache(maxsize=64)
def _reads_clock(program: Program, entry: Entry) -> bool:
    functions = program.reachable(entry.function)
    return any(reads_clock(each) for function in functions for each in instructions_in(function.blocks))
