"""Device memory that nothing has written. A GPU does not clear it; gpulab's is zero, which would hide the bug."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.lib.array_utils import byte_bounds

from gpulab.execution.checking.byte_sets import ByteSet
from gpulab.launch import Launch
from gpulab.launch.address_space import Region
from gpulab.launch.lanes import Mask

ADVICE = "The array was made with no values, and nothing has filled that part. Copy zeros to it, or write it first."


class UnwrittenMemory:
    def __init__(self) -> None:
        self._written: dict[int, Mask] = {}  # a flag for each byte, by the address of the array

    def note_allocation(self, owner: np.ndarray) -> None:
        """The array must own its memory, since it is forgotten when it is freed."""
        self._written[owner.ctypes.data] = np.zeros(owner.nbytes, bool)
        weakref.finalize(owner, self._written.pop, owner.ctypes.data, None)

    def note_write(self, array: np.ndarray) -> None:
        """By the host. Of a strided view, the gaps count as written too."""
        if (flags := self._flags(array)) is not None:
            flags[...] = True

    def _flags(self, array: np.ndarray) -> Mask | None:
        low, high = byte_bounds(array)
        for start, flags in list(self._written.items()):
            if start <= low and high <= start + len(flags):
                return flags[low - start : high - start]
        return None

    @contextmanager
    def during(self, launch: Launch) -> Iterator[dict[Region, ByteSet]]:
        """The written bytes of each array that has others. What the checker adds to them is kept."""
        arrays = ((each, each.data) for each in launch.memory.allocations)
        known = ((each, self._flags(data)) for each, data in arrays if isinstance(data, np.ndarray))
        partly = {each: flags for each, flags in known if flags is not None and not flags.all()}
        written: dict[Region, ByteSet] = {each: ByteSet(len(flags)) for each, flags in partly.items()}
        for each, flags in partly.items():
            written[each].flags[...] = flags
        yield written
        for each, flags in partly.items():
            flags[...] = written[each].flags
