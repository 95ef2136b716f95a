"""Giving a launch's blocks to the interpreter, a batch at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.errors import LaunchError
from gpulab.execution.estimates import estimate
from gpulab.execution.interpreter.batch import BATCH_LANES, Batch, Execution
from gpulab.execution.interpreter.decode import Decoded, decoded_for
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.interpreter.simt import Interpreter
from gpulab.execution.progress import Progress
from gpulab.launch.cooperative import syncs_grid
from gpulab.limits import limits

RECURSING_LANES = 4096  # every level of calls keeps its registers
RESIDENT_LANES = 132 * 2048  # what an H100 holds at once, and so how many threads may wait for each other
BATCH_SCRATCH_BYTES = 64 * 2**20  # of shared and local memory
GUARDED_SCRATCH_BYTES = 4 * 2**20  # the checker's records are many times larger than the memory itself

# Freeing one large array raises glibc's threshold for returning memory to the system. Otherwise every register's
# array would be given back when it is freed, and its pages faulted in again for the next.
np.empty(2**24, np.uint8)


def run_batches(
    execution: Execution,
    observer: Observer,
    blocks: NDArray[np.int64] | range | None = None,
    progress: Progress | None = None,
    on_work: Callable[[float], None] = lambda expected_work: None,
) -> None:
    """Run these blocks, given by their linear indices in the grid, or all of them.

    Now and then `on_work` is told how much Batch.work they will take at the least, if all are like those so far.
    """
    blocks = range(execution.launch.block_count) if blocks is None else blocks
    kernel = decoded_for(execution, observer)
    total, size = len(blocks), blocks_per_batch(execution, kernel)
    done, expected_steps = 0, 0.0

    def tick(batch: Batch) -> None:
        nonlocal expected_steps
        on_work(batch.work * total / (done + len(batch.blocks)))
        if progress is not None:
            expected_steps = expected_steps or estimate(execution.launch).steps
            progress((done + len(batch.blocks) * min(batch.steps / max(expected_steps, 1), 0.99)) / total)

    for done in range(0, total, size):
        end = min(done + size, total)
        batch = Batch(execution, _as_array(blocks[done:end]))
        Interpreter(batch, kernel, observer, tick).run()
        execution.work, expected_steps = batch.work, batch.steps
        if end < total:
            on_work(batch.work * total / end)
        if progress is not None:
            progress(end / total)


def _as_array(blocks: NDArray[np.int64] | range) -> NDArray[np.int64]:
    return np.arange(blocks.start, blocks.stop) if isinstance(blocks, range) else blocks


def blocks_per_batch(execution: Execution, kernel: Decoded) -> int:
    launch, block_lanes = execution.launch, execution.launch.block_warps * WARP_SIZE
    lanes = BATCH_LANES
    if kernel.waits or kernel.recurses:
        lanes = RECURSING_LANES if kernel.recurses else RESIDENT_LANES
    stack_bytes = block_lanes * sum(kernel.code(function).layout.size_bytes for function in kernel.functions)
    if stack_bytes > limits.memory_bytes:
        raise LaunchError(
            f"A block's local arrays take {stack_bytes:,} bytes, more than gpulab.limits.memory_bytes"
            f" ({limits.memory_bytes:,}). Make them smaller, or use fewer threads in a block."
        )
    if launch.is_cooperative and syncs_grid(launch.program, launch.entry):
        return launch.block_count
    scratch_bytes = GUARDED_SCRATCH_BYTES if execution.guarded and not kernel.waits else BATCH_SCRATCH_BYTES
    return max(1, min(lanes // block_lanes, scratch_bytes // (1 + stack_bytes + launch.shared_bytes)))
