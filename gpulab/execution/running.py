"""Running a whole launch for its results, or some of its blocks for an observer."""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpulab.execution.batches import run_batches
from gpulab.execution.faults import FaultHandler, raise_fault
from gpulab.execution.interpreter.batch import Execution
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.progress import Progress
from gpulab.launch import Allocation, Launch
from gpulab.launch.storage import Contents


def run(
    launch: Launch,
    *,
    progress: Progress | None = None,
    output: Callable[[str], object] | None = None,
    on_fault: FaultHandler = raise_fault,
    undo: bool = True,
) -> dict[Allocation, bool]:
    """Run every thread, and write the arrays. Returns the allocations that were used, and whether each was written.

    What the kernel prints goes to `output`, or to stdout. With `undo`, a run that fails puts the arrays back.
    """
    contents = Contents("undoable" if undo else "direct")
    try:
        run_batches(
            Execution(launch, contents, on_fault, output=output or sys.stdout.write), Observer(), None, progress
        )
        contents.commit()
    except BaseException:
        contents.undo()
        raise
    return {allocation: storage.is_written for allocation, storage in contents.items()}


def trace(
    launch: Launch, blocks: NDArray[np.int64], observer: Observer, budget: float, on_fault: FaultHandler = raise_fault
) -> None:
    """Show the observer the branches and the accesses of these blocks. Nothing is changed or printed.

    Only what decides branches and addresses is computed. After `budget` instructions, as Batch.work counts them,
    counted loops are fast-forwarded.
    """
    scale = launch.block_count / len(blocks)
    execution = Execution(launch, Contents("sampled"), on_fault, values=False, budget=budget, stands_for=scale)
    run_batches(execution, observer, blocks)
