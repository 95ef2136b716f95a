"""Blocks that do far more than the rest. However few they are, the launch cannot end before they do.

Those at the grid's ends are looked for, since a sample would miss them: the one thread that adds up the results, or
the only blocks that pass `if (i < n)`. Elsewhere, only one that falls into the sample is known.
"""

import bisect
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.timing.sampling.block_choice import SMShare

HEAVY = 4  # times the work of others

Work = NDArray[np.float64]


class BlockRange(NamedTuple):
    """Blocks that follow one another in the grid."""

    blocks: range
    instructions: float  # of one of them, about
    counted: bool = False  # the sample of the whole grid stands for them already


def find(sample: NDArray[np.int64], work: Work, grid_blocks: int, work_of: Callable[..., Work]) -> Iterator[BlockRange]:
    """`sample` is in order, and `work_of` traces further blocks."""
    if work.max() > HEAVY * work.mean():
        heaviest = int(sample[work.argmax()])
        yield BlockRange(range(heaviest, heaviest + 1), work.max(), counted=True)
    gaps = [gap for gap in (range(sample[0]), range(grid_blocks - 1, sample[-1], -1)) if gap]
    for gap, instructions in zip(gaps, work_of(*(gap[0] for gap in gaps)) if gaps else (), strict=True):
        if instructions > HEAVY * work.max():
            yield BlockRange(_heavy_start(gap, (instructions + work.max()) / 2, work_of)[:: gap.step], instructions)


def _heavy_start(blocks: range, least: float, work_of: Callable[..., Work]) -> range:
    return blocks[: bisect.bisect(blocks, False, 1, key=lambda block: bool(work_of(block)[0] < least))]


def end_cycles(grid: SMShare, cycles: float, stretch: BlockRange, alone_cycles: float) -> float:
    """When a launch ends that would take `cycles` without the stretch, which takes `alone_cycles` by itself."""
    at_once = grid.sms * grid.resident
    starts = cycles * max(stretch.blocks[0] - at_once, 0) / grid.grid_blocks
    held_up = 0 if stretch.counted else alone_cycles * min(len(stretch.blocks) / at_once, 1)
    return max(starts + alone_cycles, cycles + held_up)
