"""Sets of an array's bytes: those that hold a value, and those that a launch has touched."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.launch.lanes import Mask
from gpulab.launch.layout import round_up

Offsets = NDArray[np.int64]

WORD_BYTES = 8
ALL_TRUE = {size: np.ones(size, bool).view(f"u{size}")[0] for size in (1, 2, 4, WORD_BYTES)}


class ByteSet:
    """A flag for each byte. An aligned access reads or sets all of its flags as one integer."""

    def __init__(self, size_bytes: int, *, full: bool = False) -> None:
        self._padded = (np.ones if full else np.zeros)(round_up(size_bytes, WORD_BYTES) + WORD_BYTES, bool)
        self._padded[size_bytes:] = True  # where accesses past the end are clipped to
        self.flags: Mask = self._padded[:size_bytes]
        self.has_changed = False  # by `put`

    def _words(self, offsets: Offsets, size: int) -> tuple[np.ndarray, Offsets]:
        return self._padded.view(ALL_TRUE[size].dtype), offsets >> (size.bit_length() - 1)

    def put(self, offsets: Offsets, size: int, *, present: bool = True) -> None:
        step, self.has_changed = min(size, WORD_BYTES), True
        words, index = self._words(offsets, step)
        for word in range(size // step):
            words.put(index + word if word else index, ALL_TRUE[step] if present else 0, mode="clip")

    def lacks(self, offsets: Offsets, size: int, *, wholly: bool) -> Mask:
        """For each access, whether any of its bytes is missing, or with `wholly` whether all are."""
        if size > WORD_BYTES:
            low, high = (self.lacks(offsets + start, size // 2, wholly=wholly) for start in (0, size // 2))
            return low & high if wholly else low | high
        words, index = self._words(offsets, size)
        found = words.take(index, mode="clip")
        return found == 0 if wholly else found != ALL_TRUE[size]


@dataclass(frozen=True)
class ByteRange:
    """The bytes from `start` up to `end`, or only those of them whose bit is set."""

    start: int
    end: int
    bits: NDArray[np.uint8] | None = None

    @classmethod
    def of(cls, start: int, flags: Mask) -> "ByteRange":
        return cls(start, start + len(flags), None if flags.all() else np.packbits(flags))

    def _flags(self, start: int, end: int) -> Mask:
        if self.bits is None:
            return np.ones(end - start, bool)
        first, skipped = divmod(start - self.start, 8)
        return np.unpackbits(self.bits[first:], count=skipped + end - start)[skipped:].view(bool)

    def overlaps(self, other: "ByteRange") -> bool:
        start, end = max(self.start, other.start), min(self.end, other.end)
        if start >= end or (self.bits is None and other.bits is None):
            return start < end
        return bool((self._flags(start, end) & other._flags(start, end)).any())


class Footprint:
    """Collects the bytes of one array that a launch touches in one way."""

    def __init__(self, size_bytes: int) -> None:
        self._touched, self._start, self._end = ByteSet(size_bytes), size_bytes, 0

    def add(self, offsets: Offsets, size: int) -> None:
        self._touched.put(offsets, size)
        self._start, self._end = min(self._start, int(offsets.min())), max(self._end, int(offsets.max()) + size)

    def range(self) -> ByteRange:
        return ByteRange.of(self._start, self._touched.flags[self._start : self._end])
