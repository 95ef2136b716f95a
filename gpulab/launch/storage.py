"""The bytes behind the addresses, for the length of one execution.

A run writes straight into the caller's arrays, after saving a copy to put back if it fails. A sample or a check
must leave them alone, so it writes to a private copy: of a whole array, or only of the pages it touches.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.launch.address_space import HEAP, Allocation
from gpulab.launch.lanes import Index, Value
from gpulab.launch.lazy_array import LazyArray, read_lazily

Writes = Literal["undoable", "direct", "private", "sampled"]

PAGE_BYTES = 256
SMALL_BYTES = 2**20  # cheaper to copy whole than page by page
SHIFTS = {2**shift: shift for shift in range(6)}
BYTE = np.dtype(np.uint8)


class Storage:
    """Bytes that can be read as any type. Offsets count bytes, and are aligned and in bounds."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data
        self.is_written = False
        self._views: dict[np.dtype, np.ndarray] = {}

    @property
    def size_bytes(self) -> int:
        return self.data.size

    def hold(self, data: NDArray[np.uint8]) -> None:
        self.data, self._views = data, {}

    def view(self, dtype: np.dtype) -> np.ndarray:
        if (view := self._views.get(dtype)) is None:
            view = self._views[dtype] = self.data[: self.data.size - self.data.size % dtype.itemsize].view(dtype)
        return view

    def read(self, offsets: Value, dtype: np.dtype) -> Value:
        return self.view(dtype).take(offsets >> SHIFTS[dtype.itemsize], mode="wrap")  # the fastest mode

    def open(self, offsets: Value, dtype: np.dtype) -> tuple[np.ndarray, Value]:
        """An array that may be written, and where in it the offsets are."""
        self.is_written = True
        return self.view(dtype), offsets >> SHIFTS[dtype.itemsize]


class Piece(NamedTuple):
    """The lanes at `positions` of a group (None: all) touch these bytes of one storage."""

    storage: Storage
    offsets: Value
    positions: Index | None


class CopiedOnWrite(Storage):
    """Makes one copy before the first write: to write in, or to restore from."""

    def __init__(self, data: NDArray[np.uint8], *, private: bool) -> None:
        super().__init__(data)
        self.private = private
        self.before: NDArray[np.uint8] | None = None

    def open(self, offsets: Value, dtype: np.dtype) -> tuple[np.ndarray, Value]:
        if self.before is None:
            self.before = self.data if self.private else self.data.copy()
            if self.private:
                self.hold(self.data.copy())
        return super().open(offsets, dtype)


class Overlay(Storage):
    """Reads come from the source until the first write. From then on, touched pages are copied into a pool."""

    def __init__(self, source: NDArray[np.uint8] | LazyArray) -> None:
        super().__init__(np.empty(0, BYTE))
        self.source = source if isinstance(source, LazyArray) else Storage(source)
        self.source_bytes = source.nbytes
        self.pages = np.empty(0, np.int64)  # sorted
        self.places = np.empty(0, np.int64)  # of each in the pool

    @property
    def size_bytes(self) -> int:
        return self.source_bytes

    def read(self, offsets: Value, dtype: np.dtype) -> Value:
        return super().read(self._in_pool(offsets), dtype) if self.pages.size else self._from_source(offsets, dtype)

    def open(self, offsets: Value, dtype: np.dtype) -> tuple[np.ndarray, Value]:
        return super().open(self._in_pool(offsets), dtype)

    def _from_source(self, offsets: Value, dtype: np.dtype) -> Value:
        if isinstance(self.source, Storage):
            return self.source.read(offsets, dtype)
        values = read_lazily(self.source, np.reshape(offsets, -1), dtype)
        return values if offsets.ndim else values[0]

    def _in_pool(self, offsets: Value) -> Value:
        pages = offsets // PAGE_BYTES
        at = np.searchsorted(self.pages, pages)
        absent = self.pages.take(at, mode="clip") != pages if self.pages.size else np.ones(np.shape(pages), bool)
        if absent.any():
            self._fetch(np.unique(np.asarray(pages)[absent]))
            at = np.searchsorted(self.pages, pages)
        return self.places[at] * PAGE_BYTES + (offsets & (PAGE_BYTES - 1))

    def _fetch(self, pages: NDArray[np.int64]) -> None:
        used, needed = self.pages.size * PAGE_BYTES, (self.pages.size + pages.size) * PAGE_BYTES
        if needed > self.data.size:
            self.hold(np.concatenate([self.data[:used], np.empty(2 * needed - used, BYTE)]))
        word = np.dtype(np.uint32) if self.source_bytes % 4 == 0 else BYTE
        offsets = (pages[:, None] * PAGE_BYTES + np.arange(0, PAGE_BYTES, word.itemsize)).ravel()
        words = self._from_source(np.minimum(offsets, self.source_bytes - word.itemsize), word)
        self.data[used:needed] = words.view(BYTE)
        at = np.searchsorted(self.pages, pages)
        self.places = np.insert(self.places, at, self.pages.size + np.arange(pages.size))
        self.pages = np.insert(self.pages, at, pages)


class Contents(dict[Allocation, Storage]):
    """The storage of each allocation, made when it is first touched."""

    def __init__(self, writes: Writes) -> None:
        super().__init__()
        self.writes = writes

    def __missing__(self, allocation: Allocation) -> Storage:
        data = allocation.data
        is_large = data.nbytes > SMALL_BYTES and allocation.name != HEAP  # malloc needs its heap in one piece
        if isinstance(data, LazyArray) or (self.writes == "sampled" and is_large):
            storage: Storage = Overlay(data)
        elif self.writes == "direct" and allocation.original is None:
            storage = Storage(data)
        else:
            storage = CopiedOnWrite(data, private=self.writes in ("private", "sampled"))
        self[allocation] = storage
        return storage

    def _written(self) -> list[tuple[Allocation, NDArray[np.uint8], NDArray[np.uint8]]]:
        return [
            (allocation, storage.data, storage.before)
            for allocation, storage in self.items()
            if isinstance(storage, CopiedOnWrite) and storage.before is not None and not storage.private
        ]

    def undo(self) -> None:
        for _, data, before in self._written():
            data[:] = before

    def commit(self) -> None:
        """Strided arrays get the elements that changed, and no others: another argument may overlap them."""
        for allocation, data, before in self._written():
            if (array := allocation.original) is not None:
                changed = (data != before).reshape(*array.shape, array.itemsize).any(axis=-1)
                np.copyto(array, data.view(array.dtype).reshape(array.shape), where=changed)
