"""A batch: some blocks of a launch that run side by side, one array element a lane.

Each block is padded to whole warps, so lanes 32 w to 32 w + 31 are always one warp.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.execution.faults import FaultHandler, coordinates, raise_fault
from gpulab.execution.interpreter.scratch import Scratch
from gpulab.launch.address_space import WINDOWS, parameter_address
from gpulab.launch.configuration import Dimensions, Launch
from gpulab.launch.lanes import Index, Mask, Value
from gpulab.launch.layout import FrameLayout, shared_layout
from gpulab.launch.storage import Contents
from gpulab.ptx.program import Symbol

BATCH_LANES = 65536  # wide enough to hide the cost of a NumPy call, and narrow enough to stay in cache
LANES_PER_WORK = 2048


@dataclass
class Execution:
    """One pass over a launch, or over a sample of its blocks: what all its batches have in common."""

    launch: Launch
    contents: Contents
    on_fault: FaultHandler = raise_fault
    values: bool = True  # if not, only what decides branches and addresses is computed
    skips_waits: bool = False  # a loop that waits for another block ends after one trip, as if that had come first
    patience: float = float("inf")  # Batch.work after which a loop whose end cannot be foreseen is left
    guarded: bool = False  # shared and local arrays lie far apart, so that an overrun from one into the next is caught
    output: Callable[[str], object] | None = None  # takes what the kernel prints
    budget: float = float("inf")  # Batch.work after which counted loops are fast-forwarded
    stands_for: float = 1  # how many blocks of the grid each block of a sample represents
    resident_blocks: int | None = None  # how many run at once, where they may wait for each other
    work: float = 0  # of finished batches
    printed_bytes: int = 0
    approximate_addresses: bool = False  # a sample has skipped work that addresses depend on, so a bad one is no fault

    @property
    def is_sample(self) -> bool:
        return self.contents.writes == "sampled"


@dataclass(frozen=True)
class _Lanes:
    numbers: Index
    block: Index
    thread: NDArray[np.int32]
    every: Mask
    real: Mask  # not padding


@lru_cache(maxsize=8)
def _lanes(blocks: int, threads: int, padded: int) -> _Lanes:
    numbers = np.arange(blocks * padded)
    thread = np.tile(np.arange(padded, dtype=np.int32), blocks)
    return _Lanes(numbers, np.arange(blocks).repeat(padded), thread, np.ones(len(numbers), bool), thread < threads)


def _along(axis: int, linear: np.ndarray, sizes: Dimensions) -> np.ndarray:
    return (linear // (1, sizes[0], sizes[0] * sizes[1])[axis] % sizes[axis]).astype(np.int32)


@lru_cache(maxsize=12)
def _thread_index(axis: int, block: Dimensions, padded: int, blocks: int) -> Value:
    return np.tile(_along(axis, np.arange(padded), block), blocks) if block[axis] > 1 else np.int32(0)


class Batch:
    def __init__(self, execution: Execution, blocks: NDArray[np.int64]) -> None:
        self.execution, self.launch, self.blocks = execution, execution.launch, blocks
        self.contents = execution.contents
        self.block_lanes = self.launch.block_warps * WARP_SIZE
        self.width = len(blocks) * self.block_lanes
        lanes = _lanes(len(blocks), self.launch.block_threads, self.block_lanes)
        self.lane_numbers, self.block_of_lane, self.thread_of_lane = lanes.numbers, lanes.block, lanes.thread
        self.every_lane, self.real_lanes = lanes.every, lanes.real
        self.alive = lanes.real.copy()
        self.alive_count = len(blocks) * self.launch.block_threads
        self.stores = 0  # how often memory may have changed
        # The instructions run so far. Each counts once, and once more for every LANES_PER_WORK lanes that it covers.
        self.work = execution.work
        # What a full run would have done so far: instructions, NumPy calls, and those calls times their lanes.
        self.steps = self.calls = self.lane_calls = 0.0
        self.skipped_steps = 0.0
        self.waited_cycles = 0

    @property
    def is_whole_launch(self) -> bool:
        return len(self.blocks) == self.launch.block_count

    @cached_property
    def shared(self) -> Scratch:
        rows = self.block_of_lane if len(self.blocks) > 1 else np.int64(0)
        memory = Scratch("shared", len(self.blocks), rows, guarded=self.execution.guarded)
        layout, dynamic = shared_layout(self.launch.program, self.launch.entry), self.launch.dynamic_shared_bytes
        memory.reserve(layout.dynamic_start + dynamic if dynamic else layout.static_bytes)
        for symbol, variable in layout.variables.items():
            memory.address(variable, layout.offsets[symbol], variable.size_bytes or dynamic)
        return memory

    @cached_property
    def local(self) -> Scratch:
        return Scratch("local", self.width, self.lane_numbers, guarded=self.execution.guarded)

    def thread_index(self, axis: int) -> Value:
        return _thread_index(axis, self.launch.block, self.block_lanes, len(self.blocks))

    def block_index(self, axis: int) -> Value:
        return self.per_block(_along(axis, self.blocks, self.launch.grid))

    def per_block(self, values: np.ndarray) -> Value:
        """One value for each block, as one for each lane."""
        return values[0] if (values == values[0]).all() else values.repeat(self.block_lanes)

    def address_of(self, symbol: Symbol, layout: FrameLayout, stack_start: int, *, generic: bool) -> np.int64:
        """Where a variable or function is: in its own space, or as a generic pointer."""
        if variable := layout.variables.get(symbol.name):
            start = stack_start + layout.offsets[symbol.name]
            space, address = "local", self.local.address(variable, start, variable.size_bytes) + symbol.offset
        elif (shared := shared_layout(self.launch.program, self.launch.entry)).variables.get(symbol.name):
            start, variable = shared.offsets[symbol.name], shared.variables[symbol.name]
            space, address = "shared", self.shared.address(variable, start, 0) + symbol.offset
        else:
            number = (layout.kernel_parameters or {}).get(symbol.name)
            address = (
                self.launch.variables.address(symbol) if number is None else parameter_address(number) + symbol.offset
            )
            space = "const" if address >= WINDOWS["const"] else "global"
            address -= WINDOWS[space]
        return np.int64(address + WINDOWS[space] if generic else address)

    def name_thread(self, lane: int) -> str:
        block, thread = divmod(int(lane), self.block_lanes)
        return name_thread(self.launch, int(self.blocks[block]), thread)


def name_thread(launch: Launch, block: int, thread: int) -> str:
    return f"thread {coordinates(thread, launch.block)} of block {coordinates(block, launch.grid)}"
