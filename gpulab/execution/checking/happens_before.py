"""Whether one access is sure to come before another on a GPU, whichever way its warps are scheduled.

A record is one integer: when, by which thread, and by which instruction, from the top bits down. Time moves on only
when threads synchronise, so "before the block's last barrier" is a comparison of two integers.

An access comes before another thread's if a barrier of their warp, block or grid lies between the two, or a hand-off:
the first thread passes a fence and then signals with an atomic, and the second later reads a signal. Which address
the two signal through is not compared, so a kernel that takes the wrong lock passes.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.errors import LaunchError
from gpulab.execution.checking.shadow import Records
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.instructions.collectives import LANES, warp_words
from gpulab.launch.configuration import Launch
from gpulab.launch.lanes import Index, Mask, Value

SITE_BITS = 13
SITE_MASK = 2**SITE_BITS - 1
NOBODY: Index = np.zeros(0, np.intp)


class Releases:
    """What each thread, warp or block has made visible to others, by a fence and then a signal."""

    def __init__(self, launch_lanes: int, lanes_each: int) -> None:
        self.lanes_each = lanes_each
        self.fenced, self.covered, self.covered_before, self.signalled = np.zeros(
            (4, launch_lanes // lanes_each), np.int64
        )

    def signal(self, threads: Index, synchronised: Value, records: Records) -> None:
        """A thread's signal covers the accesses of its warp or block only up to when it `synchronised` with them."""
        units = threads // self.lanes_each
        covered = np.minimum(self.fenced[units], synchronised)
        news = covered > self.covered[units]
        units, covered, records = (each[news][::-1] for each in (units, covered, records))  # the first lane wins
        self.covered_before[units] = self.covered[units]
        self.covered[units], self.signalled[units] = covered, records

    def reach(self, earlier: Records, threads: Index, acquired: Records) -> Mask:
        units = threads // self.lanes_each
        by_last_signal = (earlier < self.covered[units]) & (acquired >= self.signalled[units])
        return by_last_signal | ((earlier < self.covered_before[units]) & (acquired > earlier))


class HappensBefore:
    def __init__(self, launch: Launch, *, hands_off: bool) -> None:
        self.block_lanes = launch.block_warps * WARP_SIZE
        self.launch_lanes = launch.block_count * self.block_lanes
        self.tick = 2 ** (SITE_BITS + self.launch_lanes.bit_length())
        self.thread_bits = self.tick - 1 - SITE_MASK
        self.now = self.threads_begun = 0
        self.grid_synced = 1  # the time of the last grid.sync(), or else just after "never"
        self.hands_off = hands_off
        self.published: dict[str, list[Releases]] = {}  # by the fence's scope, "block" or "grid"

    def _advance(self) -> None:
        self.now += self.tick
        if self.now + self.tick >= 2**62:
            raise LaunchError("This launch is too large to check. Check a smaller one: it will show the same bugs.")

    def begin(self, batch: Batch) -> None:
        self._advance()
        self.batch, self.first_thread, self.threads_begun = batch, self.threads_begun, self.threads_begun + batch.width
        self.marks = (batch.lane_numbers + self.first_thread) << SITE_BITS
        self.block_synced = np.zeros(len(batch.blocks), np.int64)
        self.warp_synced = np.zeros(batch.width // WARP_SIZE, np.int64)
        self.all_synced = self.now  # every block of the batch has started, or passed a barrier, since
        self.acquired = np.zeros(batch.width if self.hands_off else 0, np.int64)
        self.any_warp_barrier = False
        vars(self).pop("lanes_synced", None)

    @cached_property
    def lanes_synced(self) -> NDArray[np.int64]:
        """[warp, lane, other lane]: when the two last synchronised, where not their whole warp did."""
        return np.zeros((len(self.warp_synced), WARP_SIZE, WARP_SIZE), np.int64)

    def records(self, lanes: Index, site: int) -> Records:
        return (self.marks if len(lanes) == len(self.marks) else self.marks[lanes]) + (self.now + site)

    def thread_of(self, records: Value) -> Value:
        """The number of the lane among all that have been run."""
        return (records & self.thread_bits) >> SITE_BITS

    def unordered(self, earlier: Records, later: Records, *, shared: bool) -> Index:
        """The positions at which nothing makes the earlier access come first."""
        settled = self.all_synced if shared else self.grid_synced
        if earlier.max() < settled:
            return NOBODY
        at = (((earlier ^ later) & self.thread_bits != 0) & (earlier >= settled)).nonzero()[0]
        if not at.size:
            return at
        earlier, lanes = earlier[at], self.thread_of(later[at]) - self.first_thread
        others, blocks = self.thread_of(earlier) - self.first_thread, self.batch.block_of_lane[lanes]
        same_block = shared or others // self.block_lanes == blocks
        ordered = same_block & (earlier < self.block_synced[blocks])
        if self.any_warp_barrier:
            warps = lanes >> 5
            synced = self.warp_synced[warps]
            if "lanes_synced" in vars(self):
                synced = np.maximum(synced, self.lanes_synced[warps, lanes & 31, others & 31])
            ordered |= (others >> 5 == warps) & (earlier < synced)
        for scope, levels in self.published.items():
            for level in levels:
                reached = level.reach(earlier, others + self.first_thread, self.acquired[lanes])
                ordered |= reached if scope == "grid" else reached & same_block
        return at[~ordered]

    def has_acquired_since(self, earlier: Records, later: Records) -> Mask:
        return self.acquired[self.thread_of(later) - self.first_thread] > earlier

    def barrier(self, present: Mask) -> None:
        self._advance()
        blocks = np.logical_or.reduce(present.reshape(-1, self.block_lanes), axis=1)
        self.block_synced[blocks] = self.now
        self.all_synced = max(self.all_synced, int(self.block_synced.min()))
        self._share_acquired(blocks, self.block_lanes)

    def _share_acquired(self, chosen: Mask, lanes_each: int) -> None:
        if self.hands_off:
            rows = self.acquired.reshape(-1, lanes_each)
            rows[chosen] = rows[chosen].max(axis=1, keepdims=True)

    def warp_barrier(self, mask: Mask, members: Value) -> None:
        self._advance()
        self.any_warp_barrier = True
        present, alive = warp_words(mask), warp_words(self.batch.alive)
        active = mask.reshape(-1, WARP_SIZE)
        members = members.reshape(active.shape) & present[:, None] if members.ndim else (members & present)[:, None]
        whole = (present != 0) & ((members == alive[:, None]) | ~active).all(axis=1)
        self.warp_synced[whole] = self.now
        self._share_acquired(present != 0, WARP_SIZE)
        if (warps := ((present != 0) & ~whole).nonzero()[0]).size:
            self._synchronise_parts(warps, np.where(active[warps], members[warps], 0))

    def _synchronise_parts(self, warps: Index, members: NDArray[np.int32]) -> None:
        """Lanes that synchronise come after each other, and after all that any of them already came after."""
        known, leaders = self.lanes_synced[warps], members & -members
        for leader in np.unique(leaders[leaders != 0]):
            party = leaders == leader
            pooled = known.max(axis=1, where=party[:, :, None], initial=0)
            named = np.bitwise_or.reduce(members, axis=1, where=party, keepdims=True)
            pooled[(named >> LANES) & 1 != 0] = self.now
            np.copyto(known, pooled[:, None, :], where=party[:, :, None])
        self.lanes_synced[warps] = known

    def fence(self, lanes: Index, scope: str) -> None:
        if not self.hands_off:
            return
        self._advance()
        if scope not in self.published:
            sizes = (1, WARP_SIZE, self.block_lanes)
            self.published[scope] = [Releases(self.launch_lanes, size) for size in sizes]
        for level in self.published[scope]:
            level.fenced[(lanes + self.first_thread) // level.lanes_each] = self.now

    def signal(self, lanes: Index, *, releases: bool, acquires: bool) -> None:
        """The lanes have just made an atomic or volatile access, one after the other."""
        if not self.hands_off:
            return
        records = self.records(lanes, SITE_MASK)
        if releases and self.published:
            with_block = self.block_synced[self.batch.block_of_lane[lanes]]
            with_warp = np.maximum(with_block, self.warp_synced[lanes >> 5])
            for levels in self.published.values():
                for level, synchronised in zip(levels, (self.now, with_warp, with_block), strict=True):
                    level.signal(lanes + self.first_thread, synchronised, records)
        if acquires:
            self.acquired[lanes] = records
        self._advance()
