"""How the rest of gpulab watches a launch: the profiler and the stepper are observers.

The interpreter runs a batch of blocks at once, one array element a lane. Each block is padded to whole warps, so
lanes 32 w to 32 w + 31 are always warp w of the batch. An observer must not change the arrays it is shown.
"""

import numpy as np
from numpy.typing import NDArray

from gpulab.launch.lanes import Mask
from gpulab.ptx.program import BasicBlock, Function, Instruction, Loop


class Observer:
    """Override the events of interest."""

    work: float = 0  # add to it what observing costs, in about microseconds, and that is taken from a sample's budget

    def begin(self, blocks: NDArray[np.int64]) -> None:
        """A batch starts. `blocks` holds its blocks' linear indices in the grid."""

    def enter(self, block: BasicBlock, mask: Mask) -> None:
        """The lanes of `mask` start a basic block."""

    def access(
        self, instruction: Instruction, space: str, addresses: NDArray[np.uint64], mask: Mask, size: int
    ) -> None:
        """Each lane of `mask` touches `size` bytes of "global", "shared", "local" or "const" memory.

        `addresses` has one element a lane. A shared address counts from the start of the block's shared memory,
        and a local one from the start of the thread's stack. An instruction that touches several spaces or several
        runs of bytes (a generic pointer, an asynchronous copy, a wmma load) reports each in turn.
        """

    def skip(self, function: Function, loop: Loop, trips: NDArray[np.int64]) -> None:
        """A loop is fast-forwarded between two trips: each lane leaves out so many of them."""

    def reach(self, instruction: Instruction, mask: Mask) -> None:
        """The lanes are about to run an instruction. Only an observer that overrides `watch` is told."""

    def watch(self, instruction: Instruction, values: np.ndarray, mask: Mask) -> None:
        """In a build for checking, a source variable gets new values, one a lane."""
