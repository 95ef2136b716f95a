"""Loops in which no register changes from one trip to the next.

Such a loop spins until another thread writes to memory, so its lanes sleep while others run. Once every sleeper has
had its turn and nothing has been written, none of them will ever get out.
"""

from typing import Literal

import numpy as np

from gpulab.execution.interpreter.graph import LoopPlan
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.loops.endless import ENDLESS_FIX, endless
from gpulab.execution.interpreter.loops.trip_counts import Snapshot

DEADLOCK_FIX = "Check that the lock is released, or the flag set, by a thread that is not itself held up."


def is_spinning(group: Group, before: Snapshot) -> bool:
    pairs = ((group.registers[slot], before.registers[slot]) for slot in group.node.live)
    return all(now is then or not np.count_nonzero(group.among_active(now != then)) for now, then in pairs)


class Spinners:
    """Counts the trips that a batch's spinning groups make while no thread stores anything or ends."""

    def __init__(self) -> None:
        self.idle_trips = 0
        self.last_state = (-1, -1)

    def spin(self, group: Group, plan: LoopPlan, sleepers: int) -> Literal["sleep", "leave"]:
        batch = group.batch
        state = (batch.stores, batch.alive_count)
        self.idle_trips = self.idle_trips + 1 if state == self.last_state else 0
        self.last_state = state
        if not plan.self_contained and self.idle_trips <= 2 * sleepers + 2:
            return "sleep"
        if batch.execution.is_sample and plan.polls and plan.exit is not None:
            batch.execution.approximate_addresses = True
            return "leave"  # it waits for a block that is not in the sample
        if plan.polls:
            what = "waits for ever in a loop, for a value that no running thread writes"
            raise endless(group, plan.line, what, DEADLOCK_FIX)
        raise endless(group, plan.line, "is in an endless loop: nothing changes from one trip to the next", ENDLESS_FIX)
