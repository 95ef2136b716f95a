"""Shadow memory: for each cell of an array, a few records of who touched it.

A cell is as wide as the narrowest access so far, so neighbouring bytes never get in each other's way. The shadow of a
large array comes in pages. Those that the launch has moved on from are compressed, and since neighbouring cells are
mostly touched by neighbouring threads, they shrink to almost nothing.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from gpulab.errors import LaunchError
from gpulab.launch.lanes import Index
from gpulab.limits import limits

Records = NDArray[np.int64]

PAGE_SHIFT = 15
PAGE_BYTES = 2**PAGE_SHIFT
PAGES_KEPT = 64  # before any is compressed


class Shadow(dict[str, Records]):
    """Columns of records, by name, each made when it is first needed. 0 is no record."""

    def __init__(self, size_bytes: int, cell_bytes: int) -> None:
        super().__init__()
        self.size_bytes, self.cell_bytes = size_bytes, cell_bytes

    def __missing__(self, name: str) -> Records:
        self._resize(name, np.zeros(0, np.int64))
        return self[name]

    def _resize(self, name: str, records: Records) -> None:
        cells = -(-self.size_bytes // self.cell_bytes)
        if 8 * cells * len({*self, name}) > limits.memory_bytes:
            raise LaunchError(
                f"Looking for races here takes more than gpulab.limits.memory_bytes ({limits.memory_bytes:,})."
                " Check a smaller launch, which nearly always shows the same bugs, or raise the limit."
            )
        self[name] = np.zeros(cells, np.int64)
        self[name][: len(records)] = records[:cells]

    def cells(self, offsets: NDArray[np.int64], size: int) -> list[Index]:
        """The first cell of each access, the second of each, and so on."""
        if size < self.cell_bytes:
            split, self.cell_bytes = self.cell_bytes // size, size
            for name, records in list(self.items()):
                self._resize(name, records.repeat(split))
        first = self._place(offsets) >> (self.cell_bytes.bit_length() - 1)
        return [first, *(first + k for k in range(1, size // self.cell_bytes))]

    def _place(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        return offsets

    def end_batch(self) -> None:
        """A batch has ended."""


class PagedShadow(Shadow):
    def __init__(self, size_bytes: int, cell_bytes: int) -> None:
        super().__init__(0, cell_bytes)
        self.slots = np.full(-(-size_bytes // PAGE_BYTES), -1)  # of each page in the columns
        self.in_use = np.zeros(len(self.slots), bool)
        self.free: list[int] = []
        self.compressed: dict[int, dict[str, bytes]] = {}

    def _place(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        pages = offsets >> PAGE_SHIFT
        self.in_use[pages] = True
        slots = self.slots[pages]
        if slots.min() < 0:
            self._load((self.in_use & (self.slots < 0)).nonzero()[0].tolist())
            slots = self.slots[pages]
        return offsets + ((slots - pages) << PAGE_SHIFT)

    def _page(self, name: str, slot: int) -> Records:
        return self[name].reshape(-1, PAGE_BYTES // self.cell_bytes)[slot]

    def _load(self, pages: list[int]) -> None:
        if len(pages) > len(self.free):
            held = self.size_bytes // PAGE_BYTES
            wanted = min(len(self.slots), held + max(len(pages), held // 2))
            self.free += range(held, wanted)
            self.size_bytes = wanted * PAGE_BYTES
            for name, records in list(self.items()):
                self._resize(name, records)
        for page in pages:
            self.slots[page] = slot = self.free.pop()
            for name, packed in self.compressed.pop(page, {}).items():
                records = np.frombuffer(zlib.decompress(packed), np.int64).cumsum()
                self._page(name, slot)[:] = records.repeat(PAGE_BYTES // self.cell_bytes // len(records))

    def end_batch(self) -> None:
        idle = ((self.slots >= 0) & ~self.in_use).nonzero()[0].tolist()
        self.in_use[:] = False
        if len(idle) < max(PAGES_KEPT, 3 * self.size_bytes // PAGE_BYTES // 4):
            return
        for page in idle:
            slot, self.slots[page] = int(self.slots[page]), -1
            self.compressed[page] = {name: _compress(self._page(name, slot)) for name in self}
            self.free.append(slot)


def _compress(records: Records) -> bytes:
    """The records are cleared."""
    steps = np.diff(records, prepend=0)
    records[:] = 0
    return zlib.compress(steps.tobytes(), 1)


def shadow_of(size_bytes: int, cell_bytes: int) -> Shadow:
    return (PagedShadow if size_bytes > PAGES_KEPT * PAGE_BYTES else Shadow)(size_bytes, cell_bytes)
