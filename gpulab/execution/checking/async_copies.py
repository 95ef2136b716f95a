"""Asynchronous copies that are read before they have been waited for.

The interpreter makes such a copy at once, but a GPU is only sure to have made it when the thread that started it has
waited for its batch of copies. No barrier does that. And other threads are sure of it only after a barrier that follows
the wait.
"""

from collections.abc import Callable

import numpy as np

from gpulab.execution.checking.findings import Finding
from gpulab.execution.checking.happens_before import SITE_BITS, HappensBefore
from gpulab.execution.checking.races import ArrayAccess
from gpulab.launch.lanes import Index
from gpulab.ptx.program import Immediate, Instruction

SMALLEST_COPY_BYTES = 4
IN_FLIGHT = -1
WAIT_FIX = (
    "Commit the copies and wait for them before the barrier: __pipeline_commit() and __pipeline_wait_prior(0), or the"
    " pipeline's consumer_wait(). With several stages in flight, check the number that the wait leaves pending."
)
BARRIER_FIX = "A thread's wait covers only its own copies. Wait first, and call __syncthreads() after that."


class AsyncCopies:
    """Those of one batch of blocks. Each thread numbers its commits from 1."""

    def __init__(self, ordering: HappensBefore, report: Callable[[Finding], None]) -> None:
        self.batch, self.ordering, self.report = ordering.batch, ordering, report
        self.committed, self.completed = np.zeros((2, self.batch.width), np.int32)
        # For each word of shared memory, about the last copy into it.
        self.commit, self.lane, self.line = np.zeros((3, self.batch.shared.data.size // SMALLEST_COPY_BYTES), np.int32)
        self.waited = np.zeros(len(self.commit), np.int64)  # the record of its thread's wait

    def commit_or_wait(self, lanes: Index, instruction: Instruction) -> None:
        if "wait_group" not in instruction.modifiers:
            self.committed[lanes] += 1
        if "commit_group" not in instruction.modifiers:
            pending = next((int(each.value) for each in instruction.inputs if isinstance(each, Immediate)), 0)
            self.completed[lanes] = np.maximum(self.completed[lanes], self.committed[lanes] - pending)
            self._land()

    def _land(self) -> None:
        words, ordering = np.flatnonzero(self.waited == IN_FLIGHT), self.ordering
        words = words[self.commit[words] <= self.completed[self.lane[words]]]
        lanes = self.lane[words].astype(np.int64)
        is_for_all = ordering.awaited[self.batch.block_of_lane[lanes]] != 0  # a cuda::barrier waits for the copies too
        self.waited[words] = np.where(is_for_all, 0, ordering.now + ((lanes + ordering.first_thread) << SITE_BITS))

    def touch(self, touch: ArrayAccess) -> None:
        for word in range(0, touch.site.size, SMALLEST_COPY_BYTES):
            words = (touch.offsets + word) // SMALLEST_COPY_BYTES
            if touch.site.instruction.opcode == "cp":
                self.commit[words], self.lane[words] = self.committed[touch.lanes] + 1, touch.lanes
                self.line[words], self.waited[words] = touch.role.line, IN_FLIGHT
            elif touch.site.verb != "writes":
                self._require_waited(touch, words)

    def _require_waited(self, touch: ArrayAccess, words: Index) -> None:
        waited = self.waited[words]
        if (early := waited == IN_FLIGHT).any():
            self._report(touch, int(early.argmax()), words, "has not been waited for", WAIT_FIX)
        elif (at := self.ordering.unordered(waited, self.ordering.records(touch.lanes, 0), shared=True)).size:
            copier = self.batch.name_thread(self.lane[words[at[0]]])
            self._report(touch, at[0], words, f"is made by {copier}, and no barrier follows its wait", BARRIER_FIX)

    def _report(self, touch: ArrayAccess, position: int, words: Index, fault: str, fix: str) -> None:
        line, started = touch.role.line, int(self.line[words[position]])
        what = (
            f"On line {line}, {self.batch.name_thread(touch.lanes[position])} reads {touch.element(position)}, but the"
            f" asynchronous copy into it, from line {started}, {fault}."
        )
        self.report(Finding("race", "error", tuple(sorted({line, started})), what, fix, touch.region.name))
