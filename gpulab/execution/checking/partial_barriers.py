"""The order that comes from barriers for less than a block: of some lanes of a warp, or of some warps.

Those who meet come after each other, and after all that any of them already came after. Times are those of
happens_before.py.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.instructions.collectives import LANES, warp_words
from gpulab.launch.lanes import Index, Mask, Value

Times = NDArray[np.int64]


class LaneOrder:
    """When the lanes of each warp of a batch last met."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.whole = np.zeros(batch.width // WARP_SIZE, np.int64)
        self.pairs: Times | None = None  # [warp, lane, other lane], once some have met without the rest
        self.is_used = False

    def meet(self, mask: Mask, members: Value, now: int) -> None:
        self.is_used = True
        present, alive = warp_words(mask), warp_words(self.batch.alive)
        active = mask.reshape(-1, WARP_SIZE)
        members = members.reshape(active.shape) & present[:, None] if members.ndim else (members & present)[:, None]
        whole = (present != 0) & ((members == alive[:, None]) | ~active).all(axis=1)
        self.whole[whole] = now
        if (warps := ((present != 0) & ~whole).nonzero()[0]).size:
            self._meet_in_parts(warps, np.where(active[warps], members[warps], 0), now)

    def _meet_in_parts(self, warps: Index, members: NDArray[np.int32], now: int) -> None:
        if self.pairs is None:
            self.pairs = np.zeros((len(self.whole), WARP_SIZE, WARP_SIZE), np.int64)
        known, leaders = self.pairs[warps], members & -members
        for leader in np.unique(leaders[leaders != 0]):
            party = leaders == leader
            pooled = known.max(axis=1, where=party[:, :, None], initial=0)
            named = np.bitwise_or.reduce(members, axis=1, where=party, keepdims=True)
            pooled[(named >> LANES) & 1 != 0] = now
            np.copyto(known, pooled[:, None, :], where=party[:, :, None])
        self.pairs[warps] = known

    def orders(self, earlier: Times, others: Index, lanes: Index) -> Mask:
        """Whether each of the `others`, since its `earlier` access, has met its lane of `lanes`."""
        warps = lanes >> 5
        met = self.whole[warps]
        if self.pairs is not None:
            met = np.maximum(met, self.pairs[warps, lanes & 31, others & 31])
        return (others >> 5 == warps) & (earlier < met)


class WarpOrder:
    """When the warps of each block last met at a barrier that gives a thread count, as `bar.sync 1, 64` does."""

    def __init__(self, batch: Batch) -> None:
        blocks, self.warps = len(batch.blocks), batch.launch.block_warps
        self.known = np.zeros((blocks, self.warps, self.warps), np.int64)  # [block, warp, other warp]
        shape = self.known.shape[:2]
        self.arrived: dict[int, Times] = defaultdict(lambda: np.zeros(shape, np.int64))  # by barrier

    def meet(self, number: int, mask: Mask, now: int, *, waits: bool) -> None:
        """Warps that only arrive give what they know to those that wait, and learn nothing."""
        present, pooled = (warp_words(mask) != 0).reshape(-1, self.warps), self.arrived[number]
        np.maximum(pooled, self.known.max(axis=1, where=present[:, :, None], initial=0), out=pooled)
        pooled[present] = now
        if waits:
            np.copyto(self.known, pooled[:, None, :], where=present[:, :, None])
            pooled[present.any(axis=1)] = 0

    def orders(self, earlier: Times, others: Index, lanes: Index) -> Mask:
        """As for LaneOrder, if the two are in one block."""
        blocks, warps = np.divmod(lanes >> 5, self.warps)
        return earlier < self.known[blocks, warps, (others >> 5) % self.warps]
