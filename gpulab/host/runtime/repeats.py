"""Launches that need not be run again.

Labs time a kernel by launching it a hundred times over. If the second launch left memory just as it found it, then so
will the third, for as long as nothing else writes to the memory that it uses. So each allocation's writes are counted.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from gpulab.execution.running import Uses
from gpulab.host.runtime.memory import Buffer
from gpulab.launch import Allocation

COMPARED_BYTES = 2**22  # at a time, so that a difference is found early and cheaply


@dataclass
class _LastRun:
    uses: Uses
    writes: dict[Allocation, int]  # the counts when it had ended
    changed_nothing: bool
    runs: int


class RepeatedLaunches:
    def __init__(self) -> None:
        self._writes: Counter[Allocation] = Counter()
        self._last: dict[Hashable, _LastRun] = {}

    def note_write(self, buffer: Buffer) -> None:
        """The buffer was written to, or freed, by something other than a kernel."""
        self._writes[buffer.allocation] += 1
        if buffer.variable:  # kernels know it by another allocation
            self.forget()

    def forget(self) -> None:
        self._last.clear()

    def changes_nothing(self, launch: Hashable) -> bool:
        return self._is_undisturbed(launch) and self._last[launch].changed_nothing

    def run(self, launch: Hashable, execute: Callable[[], Uses]) -> Uses:
        """Runs the launch. Its second, fourth, eighth... run in a row is watched, to learn if it changes anything."""
        last = self._last[launch] if self._is_undisturbed(launch) else _LastRun({}, {}, False, 0)
        watched = last.runs > 0 and (last.runs + 1).bit_count() == 1
        before = {each: _bytes(each).copy() for each, written in last.uses.items() if written and watched}
        uses = execute()
        changed = [each for each, wrote in uses.items() if wrote and not (each in before and _same(each, before[each]))]
        self._writes.update(changed)
        self._last[launch] = _LastRun(uses, {each: self._writes[each] for each in uses}, not changed, last.runs + 1)
        return uses

    def never_skip(self, launch: Hashable) -> None:
        """The launch printed, or used memory that the host can write unseen, so it must run every time."""
        del self._last[launch]

    def _is_undisturbed(self, launch: Hashable) -> bool:
        last = self._last.get(launch)
        return last is not None and all(self._writes[each] == count for each, count in last.writes.items())


def _bytes(allocation: Allocation) -> np.ndarray:
    return np.asarray(allocation.data)


def _same(allocation: Allocation, before: np.ndarray) -> bool:
    parts = (slice(start, start + COMPARED_BYTES) for start in range(0, len(before), COMPARED_BYTES))
    return all(np.array_equal(_bytes(allocation)[part], before[part]) for part in parts)
