"""The one way to watch a launch. The checker, the stepper and the profiler's tracer are observers.

Masks, and arrays with an element for each lane, cover the whole batch: see batch.py. An observer must not change them.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.operations import Site
from gpulab.launch.address_space import Region
from gpulab.launch.lanes import Index, Mask, Value
from gpulab.launch.storage import Piece
from gpulab.ptx.program import BasicBlock, Function, Instruction, Loop

ALL_SPACES = ("global", "shared", "local", "const")


class RegionAccess(NamedTuple):
    """The part of an access that falls inside one array."""

    region: Region
    piece: Piece
    lanes: Index
    stored: Value  # for each of those lanes, if the instruction is a plain store; otherwise None


class MemoryAccess(NamedTuple):
    """The lanes of `mask` each touch `site.size` bytes of one space."""

    site: Site
    space: str
    mask: Mask
    pointer: Value
    regions: list[RegionAccess]  # a lane whose address is bad is in none of them

    @property
    def addresses(self) -> NDArray[np.int64]:
        """For each lane. They count from the start of the block's shared memory, or of the thread's stack, if there."""
        if self.pointer.ndim == 0:
            return np.full(len(self.mask), self.pointer + self.site.offset, np.int64)
        return np.add(self.pointer, self.site.offset, dtype=np.int64)


class Arrival(NamedTuple):
    """Lanes that wait at one barrier instruction."""

    instruction: Instruction
    mask: Mask


class Observer:
    """Override the events of interest. Those that slow the interpreter must also be asked for, by these attributes."""

    spaces: Collection[str] = ()  # in which it is shown every access
    follows_branches = False  # it is told of enter_block, and lanes of a warp are never run apart merely for speed
    follows_source = False  # it is told of reach and assign
    work: float = 0  # in instructions: what it adds here is taken from a sample's budget

    def begin(self, batch: Batch) -> None:
        """A batch of blocks starts."""

    def enter_block(self, block: BasicBlock, mask: Mask) -> None:
        """The lanes start a basic block."""

    def skip_trips(self, function: Function, loop: Loop, trips: NDArray[np.int64], *, is_guess: bool) -> None:
        """A loop is fast-forwarded between two trips, or left early: each lane leaves out so many of them."""

    def reach(self, instruction: Instruction, mask: Mask) -> None:
        """The lanes are about to run an instruction that the source shows: an access, a branch or a barrier."""

    def assign(self, instruction: Instruction, values: np.ndarray, mask: Mask) -> None:
        """In a build for checking, a variable of the source gets new values."""

    def access(self, access: MemoryAccess) -> None:
        """Memory is about to be accessed. A generic pointer, a copy or a wmma load may make several accesses."""

    def barrier(self, arrivals: list[Arrival], whole_block: bool) -> None:
        """The lanes pass a block's barrier together. It is not for the `whole_block` if it gives a thread count."""

    def grid_barrier(self, instruction: Instruction) -> None:
        """The barrier that the lanes have just passed was grid.sync(), so it was one for all blocks."""

    def counted_barrier(self, number: int, mask: Mask, *, waits: bool) -> None:
        """The lanes pass a barrier that gives a thread count, or only arrive at it."""

    def warp_barrier(self, arrival: Arrival, members: Value) -> None:
        """Each lane has waited for the lanes of its warp that its `members` name."""

    def fence(self, instruction: Instruction, lanes: Index) -> None:
        """The lanes pass a memory fence, or commit or wait for their asynchronous copies."""
