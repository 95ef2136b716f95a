"""How evenly a launch shares out its work, counted in accesses to global and shared memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.teaching.judging.launches import PlannedLaunch

MOST_WARPS = 64  # a larger launch is judged by a sample of its blocks
MOST_STEPS = 1000  # of each warp
WORD_BYTES = 4  # a wider access counts once for each word, or one thread could hide its work in float4s


class Shares(NamedTuple):
    """Each is 1 if one does everything."""

    thread: float  # the busiest thread's part of the busiest block's accesses
    warp: float
    block: float  # the busiest block's part of all accesses


def shares(launch: PlannedLaunch) -> Shares:
    counts = accesses(launch)
    if not counts.any():
        return Shares(1, 1, 1)
    busiest = counts[counts.sum(axis=(1, 2)).argmax()]
    total = busiest.sum()
    return Shares(busiest.max() / total, busiest.sum(axis=1).max() / total, total / counts.sum())


def accesses(launch: PlannedLaunch) -> NDArray[np.int64]:
    """[block of the sample, warp, lane]. The sample has the first block and the last."""
    configured = launch.kernel._launch_for_checking(**launch.options)  # Triton's compiler chooses the block
    blocks, warps = configured.block_count, configured.block_warps
    sample = np.linspace(0, blocks - 1, min(blocks, max(MOST_WARPS // warps, 2))).astype(int).tolist()
    counts = np.zeros((len(sample), warps, WARP_SIZE), np.int64)
    for row, warp in np.ndindex(len(sample), warps):
        for step in launch.kernel.steps(**launch.options, block_index=sample[row], warp=warp, limit=MOST_STEPS):
            for access in step.accesses:
                if access.space in ("global", "shared"):
                    words = max(access.size_bytes // WORD_BYTES, 1)
                    counts[row, warp] += [0 if offset is None else words for offset in access.offsets]
    return counts
