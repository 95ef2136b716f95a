"""Asynchronous copies that are read before they have been waited for.

The interpreter makes such a copy at once, but a GPU is only sure to have made it when the thread that started it has
waited for its batch of copies. No barrier does that.
"""

from collections.abc import Callable

import numpy as np

from gpulab.execution.checking.findings import Finding
from gpulab.execution.checking.races import ArrayAccess
from gpulab.execution.interpreter.batch import Batch
from gpulab.launch.lanes import Index
from gpulab.ptx.program import Immediate, Instruction

SMALLEST_COPY_BYTES = 4
FIX = (
    "Commit the copies and wait for them before the barrier: __pipeline_commit() and __pipeline_wait_prior(0), or the"
    " pipeline's consumer_wait(). With several stages in flight, check the number that the wait leaves pending."
)


class AsyncCopies:
    """Those of one batch of blocks. Each thread numbers its commits from 1."""

    def __init__(self, batch: Batch, report: Callable[[Finding], None]) -> None:
        self.batch, self.report = batch, report
        self.committed, self.completed = np.zeros((2, batch.width), np.int32)
        # For each word of shared memory, about the last copy into it.
        self.commit, self.lane, self.line = np.zeros((3, batch.shared.data.size // SMALLEST_COPY_BYTES), np.int32)

    def commit_or_wait(self, lanes: Index, instruction: Instruction) -> None:
        if "wait_group" not in instruction.modifiers:
            self.committed[lanes] += 1
        if "commit_group" not in instruction.modifiers:
            pending = next((int(each.value) for each in instruction.inputs if isinstance(each, Immediate)), 0)
            self.completed[lanes] = np.maximum(self.completed[lanes], self.committed[lanes] - pending)

    def touch(self, touch: ArrayAccess) -> None:
        for word in range(0, touch.site.size, SMALLEST_COPY_BYTES):
            words = (touch.offsets + word) // SMALLEST_COPY_BYTES
            if touch.site.instruction.opcode == "cp":
                self.commit[words], self.lane[words] = self.committed[touch.lanes] + 1, touch.lanes
                self.line[words] = touch.role.line
            elif touch.site.verb != "writes" and (early := self.commit[words] > self.completed[self.lane[words]]).any():
                self._report(touch, int(early.argmax()), words)

    def _report(self, touch: ArrayAccess, position: int, words: Index) -> None:
        line, started = touch.role.line, int(self.line[words[position]])
        what = (
            f"On line {line}, {self.batch.name_thread(touch.lanes[position])} reads {touch.element(position)}, but the"
            f" asynchronous copy into it, from line {started}, has not been waited for."
        )
        self.report(Finding("race", "error", tuple(sorted({line, started})), what, FIX, touch.region.name))
