"""Blocks that wait for room. A GPU holds only so many at once, and starts the next when one has ended.

That matters only where threads wait in loops for other blocks, which may then never start.
"""

import numpy as np

from gpulab.execution.interpreter.batch import Batch
from gpulab.launch.lanes import Mask


class Admission:
    def __init__(self, batch: Batch, room: int) -> None:
        self.batch, self.room = batch, room
        self.started = 0  # blocks
        self.alive_count, self.turns = -1, 0  # how many turns the sleepers have had since a thread last ended

    def is_due(self, sleepers: int) -> bool:
        """Asked before each sleeper's turn. Blocks start in large lots, when those that run seem to be waiting."""
        self.turns = self.turns + 1 if self.alive_count == self.batch.alive_count else 1
        self.alive_count = self.batch.alive_count
        return self.turns > sleepers + 1

    def admit(self) -> Mask | None:
        """The lanes of the blocks that start now."""
        batch, lanes = self.batch, self.batch.block_lanes
        if self.started == len(batch.blocks):
            return None
        running = np.count_nonzero(batch.alive[: self.started * lanes].reshape(-1, lanes).any(axis=1))
        first, self.started = self.started, min(self.started + self.room - int(running), len(batch.blocks))
        if first == self.started:
            return None
        batch.stores += 1  # a waiting loop may now see something new
        return batch.real_lanes & (batch.block_of_lane >= first) & (batch.block_of_lane < self.started)
