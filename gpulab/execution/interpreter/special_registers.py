"""The special registers, through which a thread learns who and where it is, and what the clock shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.groups import Group
from gpulab.launch.lanes import Value
from gpulab.ptx.program import Instruction

Special = Callable[[Batch], Value]

SM_COUNT = 132  # a run applies an H100's limits
CYCLES_PER_STEP, CYCLES_PER_READING = 4, 2


def _lane(batch: Batch) -> Value:
    return batch.thread_of_lane & 31


@dataclass
class _ClockUse:
    """What one batch has read of the clock."""

    counted_cycles: int  # where its count of instructions began, and a little more for each reading
    last_cycles: NDArray[np.int64]  # each warp's latest reading
    turns: dict[Instruction, NDArray[np.int64]] = field(default_factory=dict)  # how often each warp has read it there


_CLOCK_USES: WeakKeyDictionary[Batch, _ClockUse] = WeakKeyDictionary()


def read_clock(instruction: Instruction, register: str, group: Group) -> Value:
    """Execution knows no time: it shows the readings that the launch was given, or else counts instructions."""
    batch, clock = group.batch, group.batch.launch.clock
    if (use := _CLOCK_USES.get(batch)) is None:
        shown_cycles = max(clock.latest_cycles - clock.start_cycles, 0)
        use = _CLOCK_USES[batch] = _ClockUse(shown_cycles, np.zeros(batch.launch.block_warps, np.int64))
    cycles = _given_cycles(use, instruction, group) if clock.readings else _counted_cycles(use, batch)
    cycles = cycles + (clock.start_cycles + batch.waited_cycles)
    clock.latest_cycles = max(clock.latest_cycles, int(cycles.max()))
    if register == "%globaltimer":
        return (cycles * (1e3 / clock.mhz)).astype(np.int64)  # nanoseconds
    return cycles.astype(np.int32) if register == "%clock" else cycles


def _counted_cycles(use: _ClockUse, batch: Batch) -> Value:
    use.counted_cycles += CYCLES_PER_READING
    return np.int64(use.counted_cycles + CYCLES_PER_STEP * int(batch.steps))


def _given_cycles(use: _ClockUse, instruction: Instruction, group: Group) -> Value:
    """Each warp's next reading. Even off the path that the readings were made for, it is later than the last."""
    reading = np.asarray(group.wide_mask.reshape(-1, WARP_SIZE).any(axis=1))
    cycles = use.last_cycles + CYCLES_PER_READING * reading
    if (table := group.batch.launch.clock.readings.get(instruction)) is not None:
        turns = use.turns.setdefault(instruction, np.zeros(len(table), np.int64))
        cycles = np.maximum(cycles, reading * table[np.arange(len(table)), np.minimum(turns, table.shape[1] - 1)])
        turns += reading
    use.last_cycles = cycles
    return cycles[0] if len(cycles) == 1 else group.pick(cycles.repeat(WARP_SIZE))


def _for_axis(axis: int) -> dict[str, Special]:
    name = "xyz"[axis]
    return {
        f"%tid.{name}": lambda batch: batch.thread_index(axis),
        f"%ctaid.{name}": lambda batch: batch.block_index(axis),
        f"%ntid.{name}": lambda batch: np.int32(batch.launch.block[axis]),
        f"%nctaid.{name}": lambda batch: np.int32(batch.launch.grid[axis]),
    }


SPECIALS: dict[str, Special] = {
    **_for_axis(0),
    **_for_axis(1),
    **_for_axis(2),
    "%laneid": _lane,
    "%warpid": lambda batch: batch.thread_of_lane >> 5,
    "%nwarpid": lambda batch: np.int32(64),
    "%smid": lambda batch: batch.per_block((batch.blocks % SM_COUNT).astype(np.int32)),
    "%nsmid": lambda batch: np.int32(SM_COUNT),
    "%lanemask_eq": lambda batch: 1 << _lane(batch),
    "%lanemask_lt": lambda batch: ~(-1 << _lane(batch)),
    "%lanemask_le": lambda batch: ~(-2 << _lane(batch)),
    "%lanemask_ge": lambda batch: -1 << _lane(batch),
    "%lanemask_gt": lambda batch: -2 << _lane(batch),
    "%dynamic_smem_size": lambda batch: np.int32(batch.launch.dynamic_shared_bytes),
    "%total_smem_size": lambda batch: np.int32(batch.launch.shared_bytes),
    "WARP_SZ": lambda batch: np.int32(32),
    "%is_cooperative": lambda batch: np.int32(batch.launch.is_cooperative),  # made up, for grid.is_valid()
    "%gridid": lambda batch: np.int64(1),
}
WIDE_SPECIALS = ("%clock64", "%globaltimer", "%gridid")
