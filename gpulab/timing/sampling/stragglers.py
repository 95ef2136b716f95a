"""Blocks that do far more than the rest. However few they are, the launch cannot end before they do.

A census shows them all. Without one, those at the grid's ends are looked for, since a sample would miss them: the one
thread that adds up the results, or the only blocks that pass `if (i < n)`.
"""

import bisect
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sampling.census import Census

HEAVY = 4  # times the work of others
OUTLYING = 2  # times as long as the blocks that a sample can stand for

Work = NDArray[np.float64]


class BlockRange(NamedTuple):
    """Blocks that follow one another in the grid."""

    blocks: range
    instructions: float  # of one of them, about
    is_sampled: bool = False  # the sample of the whole grid stands for them already


def find(sample: NDArray[np.int64], work: Work, grid_blocks: int, work_of: Callable[..., Work]) -> Iterator[BlockRange]:
    """`sample` is in order, and `work_of` traces further blocks."""
    if work.max() > HEAVY * work.mean():
        heaviest = int(sample[work.argmax()])
        yield BlockRange(range(heaviest, heaviest + 1), work.max(), is_sampled=True)
    gaps = [gap for gap in (range(sample[0]), range(grid_blocks - 1, sample[-1], -1)) if gap]
    for gap, instructions in zip(gaps, work_of(*(gap[0] for gap in gaps)) if gaps else (), strict=True):
        if instructions > HEAVY * work.max():
            yield BlockRange(_heavy_start(gap, (instructions + work.max()) / 2, work_of)[:: gap.step], instructions)


def _heavy_start(blocks: range, least: float, work_of: Callable[..., Work]) -> range:
    return blocks[: bisect.bisect(blocks, False, 1, key=lambda block: bool(work_of(block)[0] < least))]


def outliers(census: Census, sampled: int) -> NDArray[np.bool_]:
    """The long blocks that are too rare for a sample of that size to hold their due share."""
    rank = min(len(census.blocks) // sampled, len(census.blocks) // 4)
    return census.path_cycles > OUTLYING * np.sort(census.path_cycles)[-1 - rank]


class Delays(NamedTuple):
    """Some blocks, each with its place in the launch and its length, as a share of the time of a part alone."""

    earlier_share: Work  # of the other blocks' work, what starts before it
    length: Work
    extra_length: Work  # beyond the longest of the other blocks that were simulated
    held_slots: float  # how many blocks of the part's length are not among the others


def of_range(stretch: BlockRange, grid_blocks: int) -> Delays:
    held_slots = 0 if stretch.is_sampled else len(stretch.blocks)
    return Delays(np.array([stretch.blocks[0] / grid_blocks]), np.ones(1), np.zeros(1), held_slots)


def of_census(census: Census, is_outlier: NDArray[np.bool_], simulated: NDArray[np.int64]) -> Delays:
    work, length = census.work * ~is_outlier, census.path_cycles / census.path_cycles.max()
    longest_simulated = length[np.isin(census.blocks, simulated)].max(initial=0) or length[~is_outlier].max()
    return Delays((np.cumsum(work) - work) / work.sum(), length, length - longest_simulated, length[is_outlier].sum())


def end_cycles(grid: SMShare, cycles: float, delays: Delays, alone_cycles: float) -> float:
    """When a launch ends whose other blocks take `cycles`, and whose longest take `alone_cycles` by themselves.

    A block is no quicker than it is alone. Nor does it get through what all blocks do sooner than its neighbours.
    """
    slots = grid.sms * grid.resident
    starts = cycles * np.maximum(delays.earlier_share - slots / grid.grid_blocks, 0)
    usual_ends = cycles * np.clip(slots / grid.grid_blocks, delays.earlier_share, 1)
    ends = np.maximum(starts + alone_cycles * delays.length, usual_ends + alone_cycles * delays.extra_length)
    return max(float(ends.max()), cycles + alone_cycles * min(delays.held_slots / slots, 1))
