"""Whether one access is sure to come before another on a GPU, whichever way its warps are scheduled.

A record is one integer: when, by which thread, and by which instruction, from the top bits down. Time moves on only
when threads synchronise, so "before the block's last barrier" is a comparison of two integers.

An access comes before another thread's if a barrier of their warp, block or grid lies between the two, or a hand-off:
the first thread passes a fence and then signals with an atomic, and the second later reads a signal. Which address
the two signal through is not compared, so a kernel that takes the wrong lock passes.
"""

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.errors import LaunchError
from gpulab.execution.checking.partial_barriers import LaneOrder, Times, WarpOrder
from gpulab.execution.checking.shadow import Records
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.instructions.collectives import warp_words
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
        self.last_fence = 0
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
        self.block_synced, self.any_barrier = np.zeros((2, len(batch.blocks)), np.int64)  # of all its threads; of some
        self.lanes = LaneOrder(batch)  # by any instruction at which lanes meet
        self.syncwarps = LaneOrder(batch)  # by those that CUDA says order memory
        self.has_shuffled = False
        self.warps: WarpOrder | None = None
        self.arrivals: dict[int, Times] = {}  # for each block, at each split barrier by its address
        self.awaited = np.zeros(len(batch.blocks), np.int64)  # the arrival that a block's next barrier completes
        self.all_synced = self.now  # every block of the batch has started, or passed a barrier, since
        self.acquired = np.zeros(batch.width if self.hands_off else 0, np.int64)

    @property
    def has_partial_barriers(self) -> bool:
        return self.lanes.pairs is not None or self.warps is not None

    def records(self, lanes: Index, site: int) -> Records:
        return (self.marks if len(lanes) == len(self.marks) else self.marks[lanes]) + (self.now + site)

    def thread_of(self, records: Value) -> Value:
        """The number of the lane among all that have been run."""
        return (records & self.thread_bits) >> SITE_BITS

    def unordered(self, earlier: Records, later: Records, *, shared: bool, strict: bool = False) -> Index:
        """The positions at which nothing makes the earlier access come first. Unless `strict`, a shuffle does."""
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
        if (in_warp := self.syncwarps if strict else self.lanes).is_used:
            ordered |= in_warp.orders(earlier, others, lanes)
        if self.warps is not None:
            ordered |= same_block & self.warps.orders(earlier, others, lanes)
        for scope, levels in self.published.items():
            for level in levels:
                reached = level.reach(earlier, others + self.first_thread, self.acquired[lanes])
                ordered |= reached if scope == "grid" else reached & same_block
        return at[~ordered]

    def ordered_only_by_shuffles(self, earlier: Records, later: Records, *, shared: bool) -> Index:
        """The positions at which two lanes have met, but at nothing that orders memory, and no fence was passed."""
        at = self.unordered(earlier, later, shared=shared, strict=True)
        at = at[earlier[at] >= self.last_fence]
        return np.delete(at, self.unordered(earlier[at], later[at], shared=shared)) if at.size else at

    def has_acquired_since(self, earlier: Records, later: Records) -> Mask:
        return self.acquired[self.thread_of(later) - self.first_thread] > earlier

    def _blocks_in(self, mask: Mask) -> Mask:
        return np.logical_or.reduce(mask.reshape(-1, self.block_lanes), axis=1)

    def barrier(self, present: Mask, *, whole_block: bool) -> None:
        self._advance()
        blocks = self._blocks_in(present)
        self.any_barrier[blocks] = self.now
        self._share_acquired(blocks, self.block_lanes)
        if self.arrivals:
            times = np.maximum(self.block_synced, np.where(self.awaited, self.awaited, self.now))
            self.block_synced[blocks], self.awaited[blocks] = times[blocks], 0
        elif whole_block:
            self.block_synced[blocks] = self.now
        self.all_synced = max(self.all_synced, int(self.block_synced.min()))

    def counted_barrier(self, number: int, mask: Mask, *, waits: bool) -> None:
        self._advance()
        self.warps = self.warps or WarpOrder(self.batch)
        self.warps.meet(number, mask, self.now, waits=waits)

    def split_barrier(self, address: int, mask: Mask, *, waits: bool) -> None:
        """A cuda::barrier orders what came before arrive(), and not what came between that and wait()."""
        self._advance()
        blocks, arrived = self._blocks_in(mask), self.arrivals.setdefault(address, np.zeros_like(self.awaited))
        if waits:
            self.awaited[blocks] = arrived[blocks]
        else:
            arrived[blocks] = self.now

    def _share_acquired(self, chosen: Mask, lanes_each: int) -> None:
        if self.hands_off:
            rows = self.acquired.reshape(-1, lanes_each)
            rows[chosen] = rows[chosen].max(axis=1, keepdims=True)

    def warp_barrier(self, mask: Mask, members: Value, *, orders_memory: bool) -> None:
        self._advance()
        self.lanes.meet(mask, members, self.now)
        if orders_memory:
            self.syncwarps.meet(mask, members, self.now)
        self.has_shuffled |= not orders_memory
        self._share_acquired(warp_words(mask) != 0, WARP_SIZE)

    def fence(self, lanes: Index, scope: str) -> None:
        self.last_fence = self.now + self.tick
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
            with_block = self.any_barrier[self.batch.block_of_lane[lanes]]
            with_warp = np.maximum(with_block, self.lanes.whole[lanes >> 5])
            for levels in self.published.values():
                for level, synchronised in zip(levels, (self.now, with_warp, with_block), strict=True):
                    level.signal(lanes + self.first_thread, synchronised, records)
        if acquires:
            self.acquired[lanes] = records
        self._advance()
