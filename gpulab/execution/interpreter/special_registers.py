"""The special registers, through which a thread learns who and where it is."""

from collections.abc import Callable

import numpy as np

from gpulab.execution.interpreter.batch import Batch
from gpulab.launch.lanes import Value

Special = Callable[[Batch], Value]

SM_COUNT = 132  # a run applies an H100's limits
CYCLES_PER_STEP = 4


def _lane(batch: Batch) -> Value:
    return batch.thread_of_lane & 31


def _clock(batch: Batch) -> Value:
    """Execution knows no time. The clock counts instructions, so that a loop which waits on it ends."""
    return np.int64(CYCLES_PER_STEP * batch.steps + batch.waited_cycles)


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
    "%clock": lambda batch: _clock(batch).astype(np.int32),
    "%clock64": _clock,
    "%globaltimer": lambda batch: _clock(batch) // 2,
    "%is_cooperative": lambda batch: np.int32(batch.launch.is_cooperative),  # made up, for grid.is_valid()
    "%gridid": lambda batch: np.int64(1),
}
WIDE_SPECIALS = ("%clock64", "%globaltimer", "%gridid")
