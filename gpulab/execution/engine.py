"""Running a launch: its blocks, a batch at a time. This is the one way into the interpreter."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulab.devices import WARP_SIZE
from gpulab.errors import KernelError, LaunchError
from gpulab.execution.faults import Fault, raise_fault
from gpulab.execution.interpreter.batch import Batch, Execution
from gpulab.execution.interpreter.decode import Decoded, decoded
from gpulab.execution.interpreter.simt import LANES_PER_MICROSECOND, Scheduler
from gpulab.execution.monitor import Monitor
from gpulab.execution.observer import Observer
from gpulab.launch.address_space import Allocation
from gpulab.launch.configuration import Launch
from gpulab.launch.storage import Contents, Writes
from gpulab.limits import limits

BATCH_LANES = 65536  # wide enough to hide the cost of a NumPy call, and narrow enough to stay in cache
RECURSING_LANES = 4096  # every level of calls keeps its registers
RESIDENT_LANES = 132 * 2048  # what an H100 holds at once, and so how many threads may wait for each other
BATCH_SCRATCH_BYTES = 64 * 2**20
WATCHED_SCRATCH_BYTES = 4 * 2**20  # the checker's records are many times larger
ESTIMATE_LANES = 4096
GOLDEN_RATIO = 0.6180339887
ESTIMATE_BUDGET = 10_000
LONGEST_ESTIMATE = 300_000
SECONDS_PER_WORK = 1e-6

# glibc hands freed memory straight back to the system, to fault it in again for the next register, until it has once
# seen a large block freed.
np.empty(2**24, np.uint8)


def execute(
    launch: Launch,
    *,
    blocks: ArrayLike | None = None,
    observer: Observer | None = None,
    values: bool = True,
    budget: float | None = None,
    undo: bool = True,
    on_fault: Callable[[Fault], None] | None = None,
    progress: Callable[[float], None] | None = None,
    output: Callable[[str], object] | None = None,
    monitor: Monitor | None = None,
    keep: bool = True,
) -> dict[Allocation, bool]:
    """Run the launch, or a sample of its `blocks` (linear indices). Tells which allocations it used, and if it wrote.

    A full run writes the arrays, and puts them back if it fails (unless `undo` is off). With `keep` off, or for a
    sample, nothing is changed and nothing printed. With `values` off, only what steers branches and addresses is
    computed. After `budget` work (about a microsecond each), counted loops are fast-forwarded. If `on_fault` returns,
    the faulting lanes read zero or store nothing, and go on. `progress` is given the share that is done.
    """
    sampled = blocks is not None or not values or budget is not None
    writes: Writes = "sampled" if sampled else "private" if not keep else "undoable" if undo else "direct"
    execution = Execution(launch, Contents(writes), on_fault or raise_fault, values, observer, monitor)
    execution.output = (output or _print) if keep and not sampled else None
    execution.budget = math.inf if budget is None else budget
    if budget is not None and blocks is not None:
        execution.stands_for = launch.block_count / max(np.size(blocks), 1)
    try:
        _run(execution, None if blocks is None else np.asarray(blocks, np.int64), progress)
        execution.contents.commit()
    except BaseException:
        execution.contents.undo()
        raise
    return {allocation: storage.is_written for allocation, storage in execution.contents.items()}


def _print(text: str) -> None:
    sys.stdout.write(text)


def _decode(execution: Execution) -> Decoded:
    launch, observer = execution.launch, execution.observer
    pairs = zip(launch.entry.parameters, launch.parameters, strict=True)
    pointers = [int.from_bytes(data, "little") for parameter, data in pairs if parameter.pointer and any(data)]
    targets = [] if execution.values else [launch.memory.nearest(pointer) for pointer in pointers]
    aliased = len(set(targets)) < len(targets) or not set(targets).isdisjoint(launch.variables.load(launch.program))
    watching = observer is not None and type(observer).watch is not Observer.watch
    return decoded(launch.program, launch.entry, values=execution.values, aliased=aliased, watching=watching)


def _blocks_per_batch(execution: Execution, kernel: Decoded) -> int:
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
    scratch_bytes = BATCH_SCRATCH_BYTES if execution.monitor is None or kernel.waits else WATCHED_SCRATCH_BYTES
    return max(1, min(lanes // block_lanes, scratch_bytes // (1 + stack_bytes + launch.shared_bytes)))


def _run(execution: Execution, blocks: NDArray[np.int64] | None, progress: Callable[[float], None] | None) -> None:
    kernel = _decode(execution)
    total, size = execution.launch.block_count if blocks is None else len(blocks), _blocks_per_batch(execution, kernel)
    done, expected_steps = 0, 0.0

    def tick(batch: Batch) -> None:
        nonlocal expected_steps
        if progress is not None:
            expected_steps = expected_steps or _estimate(execution.launch)[0]
            progress((done + len(batch.blocks) * min(batch.steps / max(expected_steps, 1), 0.99)) / total)

    for done in range(0, total, size):
        batch = Batch(
            execution, np.arange(done, min(done + size, total)) if blocks is None else blocks[done : done + size]
        )
        if execution.observer is not None:
            execution.observer.begin(batch.blocks)
        if execution.monitor is not None:
            execution.monitor.begin(batch)
        with np.errstate(all="ignore"):
            Scheduler(batch, kernel, tick).run()
        execution.work, expected_steps = batch.work, batch.steps
        if progress is not None:
            progress((done + len(batch.blocks)) / total)


class _Enough(Exception):
    """The sample has run as long as an estimate may take."""


def _estimate(launch: Launch) -> tuple[float, float]:
    """The instructions that a batch runs, and the work of the whole launch, from a fast-forwarded sample."""
    shares = (0.5 + GOLDEN_RATIO * np.arange(ESTIMATE_LANES // (launch.block_warps * WARP_SIZE))) % 1  # spread evenly
    blocks = np.unique((shares * launch.block_count).astype(np.int64))
    execution = Execution(launch, Contents("sampled"), lambda fault: None, values=False, budget=ESTIMATE_BUDGET)
    execution.stands_for = launch.block_count / len(blocks)
    kernel, batch = _decode(execution), Batch(execution, blocks)

    def stop(batch: Batch) -> None:
        if batch.work > LONGEST_ESTIMATE:
            raise _Enough

    with np.errstate(all="ignore"), suppress(_Enough, KernelError):  # the real run will report a fault
        Scheduler(batch, kernel, stop).run()
    batches = -(-launch.block_count * batch.block_lanes // BATCH_LANES)
    return batch.steps, batches * batch.calls + execution.stands_for * batch.lane_calls / LANES_PER_MICROSECOND


def estimate_seconds(launch: Launch) -> float:
    """Roughly how much CPU time a full run would take. Nothing is changed or printed."""
    return _estimate(launch)[1] * SECONDS_PER_WORK
