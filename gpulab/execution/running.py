"""Running a whole launch for its results, or some of its blocks for an observer."""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.execution.batches import blocks_per_batch, run_batches
from gpulab.execution.choice import Choice
from gpulab.execution.compiled.arrays import Arrays
from gpulab.execution.compiled.native import NativeKernel
from gpulab.execution.faults import Fault, FaultHandler, raise_fault
from gpulab.execution.interpreter.batch import Execution
from gpulab.execution.interpreter.decode import decoded_for
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.nans import with_gpu_nans
from gpulab.execution.progress import ProgressBar
from gpulab.launch import Allocation, Launch
from gpulab.launch.storage import BYTE, Contents

Uses = dict[Allocation, bool]  # the allocations that were used, and whether each was written


def run(
    launch: Launch,
    *,
    choice: Choice | None = None,
    progress: ProgressBar | None = None,
    output: Callable[[str], object] | None = None,
    on_fault: FaultHandler = raise_fault,
    undo: bool = True,
) -> Uses:
    """Run every thread, and write the arrays. `choice` picks the back end; without one it is the interpreter.

    What the kernel prints goes to `output`, or to stdout. With `undo`, a run that fails puts the arrays back.
    """
    launch = with_gpu_nans(launch)
    this = _Run(launch, progress, output or sys.stdout.write, on_fault, undo)
    if choice is None:
        return this.interpret()
    choice.reason = ""
    if not choice.repays(launch) and (uses := this.interpret_while_cheap(choice)) is not None:
        return uses
    if prepared := choice.prepare(launch):
        return this.run_natively(choice, *prepared)
    this.restart_progress(choice.reason)
    return this.interpret()


class _WorthCompiling(Exception):
    """Stops the interpreter, so that the launch can start again in native code."""


@dataclass
class _Run:
    launch: Launch
    progress: ProgressBar | None
    output: Callable[[str], object]
    on_fault: FaultHandler
    undo: bool

    def restart_progress(self, reason: str = "") -> None:
        if self.progress is not None:
            self.progress.restart(reason)

    def _execution(self) -> Execution:
        return Execution(
            self.launch, Contents("undoable" if self.undo else "direct"), self.on_fault, output=self.output
        )

    def _interpret(self, execution: Execution, first: int, on_work: Callable[[float], None] = lambda _: None) -> Uses:
        try:
            run_batches(execution, Observer(), range(first, self.launch.block_count), self.progress, on_work)
            execution.contents.commit()
        except BaseException:
            execution.contents.undo()
            raise
        return {allocation: storage.is_written for allocation, storage in execution.contents.items()}

    def interpret(self) -> Uses:
        return self._interpret(self._execution(), 0)

    def interpret_while_cheap(self, choice: Choice) -> Uses | None:
        """None if it has proved worth compiling. Then nothing has been changed or printed."""
        held: list[str] = []
        is_settled = False  # it stays in the interpreter

        def on_fault(fault: Fault) -> None:
            nonlocal is_settled
            is_settled = True  # or it would be reported twice
            self.on_fault(fault)

        def on_work(expected_work: float) -> None:
            nonlocal is_settled
            if not is_settled and choice.repays(self.launch, expected_work):
                if choice.prepare(self.launch):
                    raise _WorthCompiling
                is_settled = True
                if self.progress is not None:
                    self.progress.reason = choice.reason
            if is_settled:
                release()

        def release() -> None:
            for text in held:
                self.output(text)
            held.clear()

        execution = Execution(self.launch, Contents("undoable"), on_fault, output=held.append)
        try:
            uses = self._interpret(execution, 0, on_work)
        except _WorthCompiling:
            held.clear()
            return None
        finally:
            release()
        choice.count(
            self.launch, execution.work, 0 if self.undo else sum(each.size_bytes for each in uses if uses[each])
        )
        return uses

    def run_natively(self, choice: Choice, kernel: NativeKernel, arrays: Arrays) -> Uses:
        """If a block is given up, the interpreter runs the launch on from its batch, just as it would have anyway."""
        launch, execution = self.launch, self._execution()
        batch_size, end = blocks_per_batch(execution, decoded_for(execution, Observer())), launch.block_count
        for allocation in arrays.may_write():
            if allocation.original is not None:  # `commit` will look for what has changed in it
                execution.contents[allocation].open(np.int64(0), BYTE)
        while end:
            attempt = kernel.attempt(launch, arrays, end, batch_size, self.progress)
            if not attempt.reason:
                break
            choice.fall_back(launch, attempt.reason)
            end, arrays = attempt.failed_block // batch_size * batch_size, kernel.arrays_for(launch, arrays.cores)
        with ExitStack() as on_failure:
            uses = {}
            if end:
                on_failure.callback(attempt.arrays.undo)
                uses = attempt.arrays.uses()
                if text := attempt.printer.text():
                    self.output(text)
                execution.printed_bytes = attempt.printer.size_bytes
            self.restart_progress(choice.reason)
            uses |= {each: wrote or uses.get(each, False) for each, wrote in self._interpret(execution, end).items()}
            on_failure.pop_all()
        return uses


def trace(
    launch: Launch,
    blocks: NDArray[np.int64],
    observer: Observer,
    budget: float,
    on_fault: FaultHandler = raise_fault,
    patience: float = math.inf,
) -> None:
    """Show the observer the branches and the accesses of these blocks. Nothing is changed or printed.

    Only what decides branches and addresses is computed. After `budget` instructions, as Batch.work counts them,
    counted loops are fast-forwarded, and after `patience` the others are left. With a budget, no block waits
    for another.
    """
    scale = launch.block_count / len(blocks)
    execution = Execution(launch, Contents("sampled"), on_fault, values=False, budget=budget, stands_for=scale)
    execution.skips_waits, execution.patience = budget < math.inf, patience
    run_batches(execution, observer, blocks)
