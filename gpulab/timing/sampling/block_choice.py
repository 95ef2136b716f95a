"""Which blocks to trace, and which of them to give to the simulated SM.

A *pilot* of one block and its neighbours shows how much work a block is. The sample is then as many blocks as that
allows, spread over the whole grid, since blocks at an edge or on other data may do other things.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.launch import Launch

WAVES = 3  # at least: one to fill the SM, one in steady flow, one to drain it
SHORT_WARPS = 1500  # short blocks take this many warps to settle into their steady flow
SHORT_INSTRUCTIONS = 200_000
COUNTED_BLOCKS = 132  # a sample for a few blocks an SM is widened towards this, to see how blocks differ
COUNTED_WARPS = 2048
COUNTED_INSTRUCTIONS = 1_000_000
WANTED_ERROR = 0.01  # of the mean work of a block
WIDEST_WARPS = 8192
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class SMShare:
    """The busiest SM's part of the grid."""

    grid_blocks: int
    blocks: int
    resident: int  # at once

    @property
    def sms(self) -> float:
        """How many SMs as busy as this one the grid would occupy."""
        return self.grid_blocks / self.blocks


def pilot_blocks(launch: Launch) -> tuple[NDArray[np.int64], list[int]]:
    """A block in the middle, its neighbours that start before it, and the axis that most sets each of them apart.

    Its indices are odd: at an even one, the two might stand on either side of a row or a tile.
    """
    strides = 1, launch.grid[0], launch.grid[0] * launch.grid[1]
    middle = sum(stride * min(size // 2 | 1, size - 1) for stride, size in zip(strides, launch.grid, strict=True))
    axes = [axis for axis in range(3) if launch.grid[axis] > 1]
    before = [(axis, strides[axis]) for axis in axes]
    diagonal = [(axis, strides[axis] - strides[lower]) for axis in axes for lower in axes[: axes.index(axis)]]
    before += [(axis, back) for axis, back in diagonal if back > 0]
    return np.array([middle, *(middle - back for _, back in before)], np.int64), [axis for axis, _ in before]


def simulated_count(share: SMShare, block_warps: int, block_instructions: float) -> int:
    """It leaves out whole waves only, so that the last wave is as full as the real one."""
    short = min(SHORT_WARPS / block_warps, SHORT_INSTRUCTIONS / block_instructions)
    wanted = max(WAVES * share.resident, int(short))
    return min(wanted + (share.blocks - wanted) % share.resident, share.blocks)


def traced_count(share: SMShare, simulated: int, block_warps: int, block_instructions: float) -> int:
    affordable = min(COUNTED_BLOCKS, COUNTED_WARPS / block_warps, COUNTED_INSTRUCTIONS / block_instructions)
    return share.grid_blocks if share.grid_blocks <= affordable else simulated * max(int(affordable / simulated), 1)


def spread(count: int, share: SMShare) -> NDArray[np.int64]:
    """One block from each of equal stretches of the grid, at places that fall into no pattern of the grid's."""
    borders = np.arange(count + 1) * share.grid_blocks // count
    places = (0.5 + np.arange(count) * GOLDEN_RATIO) % 1
    return borders[:-1] + (places * np.diff(borders)).astype(np.int64)


def stratified(work: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """One block from each of equal classes by work, in the grid's order, chosen so that their mean is that of all."""
    scattered = np.argsort((0.5 + np.arange(len(work)) * GOLDEN_RATIO) % 1)  # so that equals come from all over
    chosen, owed = [], 0.0
    for members in np.array_split(scattered[np.argsort(-work[scattered], kind="stable")], count):
        owed += work[members].mean()
        chosen.append(members[np.argmin(abs(work[members] - owed))])
        owed -= work[chosen[-1]]
    return np.sort(chosen)


def widened_count(
    work: NDArray[np.float64], simulated: int, share: SMShare, block_warps: int, affordable: float
) -> int:
    """Blocks that differ much need a larger sample to find their mean: up to `affordable` times as large."""
    wanted = (work.std() / work.mean() / WANTED_ERROR) ** 2
    count = min(wanted, len(work) * affordable, WIDEST_WARPS / block_warps)
    return share.grid_blocks if count >= share.grid_blocks else int(count) // simulated * simulated


def choose(work: NDArray[np.float64], simulated: int, share: SMShare) -> NDArray[np.intp]:
    """The busiest SM decides when the launch ends. Over many waves, though, the work evens out."""
    groups = len(work) // simulated
    candidates = np.arange(groups * simulated).reshape(simulated, groups).T
    totals = work[candidates].sum(axis=1)
    evens_out = share.blocks > share.resident
    return candidates[np.argmin(abs(totals - totals.mean())) if evens_out else np.argmax(totals)]
