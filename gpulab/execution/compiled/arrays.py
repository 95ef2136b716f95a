"""Global memory as native code sees it, for one attempt at a launch.

Kernels write straight into the arrays, and copy each page before its first write, so that the attempt can be undone.

The result must be that of one core running the blocks in order. So each core marks what it reads and writes in the
arrays that may be written. If one wrote what another touched, the attempt is undone and made again on one core.
Atomics use one core from the start, unless each core can add up its own share in a copy of a small array.
"""

import numpy as np
from numpy.typing import NDArray

from gpulab.execution.compiled.origins import ORDER_FREE, allocation_of
from gpulab.execution.compiled.source import Source
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.interpreter.instructions.collectives import REDUCTIONS
from gpulab.execution.interpreter.values import DTYPES
from gpulab.launch import Allocation, Launch
from gpulab.launch.layout import WIDEST_ACCESS_BYTES

PAGE_BYTES = 4096
KEPT = 2  # the state of a page that has been copied
BASE, SIZE, DATA, BACKUP, PAGES, READ, WRITTEN, IS_USED = range(8)  # an Array in runtime/memory.h
LARGEST_TALLY_BYTES = 2**20
SPARE_BITMAP_BYTES = 2**24  # or half of the arrays, if that is more

Tally = tuple[str, np.dtype]  # the operation of all the atomics on an array, and their type


class Usage:
    """What a kernel does with each slot. None stands for the pointers that may lead to any array."""

    def __init__(self, source: Source) -> None:
        self.origins, self.granule_bytes = source.accesses.origins, source.granule_bytes
        kinds: dict[object, set[Tally | None]] = {}
        self.written: set[object] = set()
        atomics = set()
        for instruction, access in source.accesses.in_global_memory():
            tally = None
            if access.verb == "combines":
                operation = next(each for each in instruction.modifiers if each in ORDER_FREE)
                tally = (operation, DTYPES[instruction.modifiers[-1]])
            kinds.setdefault(access.array, set()).add(tally)
            self.written |= {access.array} if access.verb != "reads" else set()
            atomics |= {access.array} if access.verb in ("combines", "updates") else set()
        self.is_direct = None not in kinds  # it reaches no array but those in its slots
        self.tallies = {slot: each for slot in atomics if len(kinds[slot]) == 1 for each in kinds[slot] if each}
        self.needs_one_core = source.polls or bool(atomics and (None in kinds or atomics != self.tallies.keys()))


class Arrays:
    def __init__(self, launch: Launch, usage: Usage, cores: int) -> None:
        """It uses up to so many `cores`."""
        self._granule_bytes = usage.granule_bytes
        in_slots = [allocation_of(launch, origin) for origin in usage.origins]
        self._in_slots = {each for each in in_slots if each is not None}
        self.allocations = [each for each in launch.memory.allocations if each in self._in_slots or not usage.is_direct]
        self.slots = np.array([self.allocations.index(each) if each else 0 for each in in_slots], np.int64)
        written = {each for slot, each in enumerate(in_slots) if each and slot in usage.written}
        _require_plain(self.allocations, written)
        written |= {each for each in self.allocations if None in usage.written and each.writable}
        self._tallies = {
            each: usage.tallies[slot] for slot, each in enumerate(in_slots) if each and slot in usage.tallies
        }
        self.cores = 1 if usage.needs_one_core else self._affordable_cores(cores, written)
        self._kept = {each: _room_for_pages(each) for each in self.allocations if each in written}
        self._marks: dict[Allocation, NDArray[np.uint64]] = {}  # [core, read or written, word]
        self._shares: dict[Allocation, NDArray[np.uint8]] = {}  # [core but the first, byte]
        self.tables = np.zeros((self.cores, len(self.allocations) + 1, 8), np.uint64)
        for row, allocation in enumerate(self.allocations):
            self._describe(allocation, self.tables[:, row])

    def _affordable_cores(self, cores: int, written: set[Allocation]) -> int:
        if any(each.size_bytes > LARGEST_TALLY_BYTES for each in self._tallies):
            return 1
        total_bytes = sum(each.size_bytes for each in written)
        bitmap_bytes = 1 + total_bytes // (4 * self._granule_bytes)
        return min(cores, max(2, max(SPARE_BITMAP_BYTES, total_bytes // 2) // bitmap_bytes))

    def _describe(self, allocation: Allocation, rows: NDArray[np.uint64]) -> None:
        """Fills in the allocation's Array for each core."""
        data = _bytes(allocation)
        rows[:, :BACKUP] = allocation.base, allocation.size_bytes, data.ctypes.data
        if allocation not in self._kept:
            return
        backup, pages = self._kept[allocation]
        rows[:, BACKUP:READ] = backup.ctypes.data, pages.ctypes.data
        if self.cores > 1 and allocation in self._tallies:
            start = data if self._tallies[allocation][0] not in ("add", "xor") else np.zeros_like(data)
            shares = self._shares[allocation] = np.tile(np.pad(start, (0, 128)), (self.cores - 1, 1))
            backup[:], pages[:] = data, KEPT
            rows[1:, DATA] = [share.ctypes.data for share in shares]
        elif self.cores > 1:
            words = allocation.size_bytes // (64 * self._granule_bytes) + 1
            marks = self._marks[allocation] = np.zeros((self.cores, 2, words), np.uint64)
            rows[:, READ:IS_USED] = marks.ctypes.data + 8 * words * np.arange(2 * self.cores).reshape(-1, 2)

    def cores_collided(self) -> bool:
        """Whether one core wrote what another read or wrote."""
        for allocation, marks in self._marks.items():
            for start in range(0, marks.shape[2] if self._kept[allocation][1].any() else 0, 2**15):
                (read, written), *others = marks[:, :, start : start + 2**15]
                for also_read, also_written in others:
                    if (written & (also_read | also_written) | read & also_written).any():
                        return True
                    read, written = read | also_read, written | also_written
        return False

    def add_up_shares(self) -> None:
        for allocation, shares in self._shares.items():
            operation, dtype = self._tallies[allocation]
            size = allocation.size_bytes - allocation.size_bytes % dtype.itemsize
            total = _bytes(allocation)[:size].view(dtype)
            for share in shares:
                REDUCTIONS[operation](total, share[:size].view(dtype), out=total)

    def undo(self) -> None:
        for allocation, (backup, pages) in self._kept.items():
            edges = np.flatnonzero(np.diff(pages == KEPT, prepend=False, append=False)) * PAGE_BYTES
            for start, end in edges.reshape(-1, 2).tolist():
                _bytes(allocation)[start:end] = backup[start:end]

    def uses(self) -> dict[Allocation, bool]:
        """The allocations that may have been used, and whether each was written."""
        found = zip(self.allocations, self.tables[:, :, IS_USED].max(axis=0).tolist(), strict=False)
        used = (allocation for allocation, is_found in found if is_found or allocation in self._in_slots)
        return {each: each in self._kept and bool(self._kept[each][1].any()) for each in used}

    def may_write(self) -> list[Allocation]:
        return list(self._kept)


def _require_plain(allocations: list[Allocation], written: set[Allocation]) -> None:
    for allocation in allocations:
        if not isinstance(allocation.data, np.ndarray):
            raise NotCompiled(f"{allocation.name} is a LazyArray")
        if allocation.base % WIDEST_ACCESS_BYTES or allocation.data.size < allocation.size_bytes:
            raise NotCompiled(f"{allocation.name} starts at an odd address")
        if allocation in written and not allocation.writable:
            raise NotCompiled(f"{allocation.name} is read-only")


def _bytes(allocation: Allocation) -> NDArray[np.uint8]:
    return np.asarray(allocation.data)[: allocation.size_bytes]


def _room_for_pages(allocation: Allocation) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For the copies, and for the state of each. The system gives memory only to the part that is used."""
    return np.empty(allocation.size_bytes, np.uint8), np.zeros(allocation.size_bytes // PAGE_BYTES + 1, np.uint8)
