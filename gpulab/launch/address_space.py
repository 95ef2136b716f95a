"""Where things are. An address space is a set of named regions; global memory's regions are allocations.

A generic pointer says by its top byte which space it points into. Allocations that gpulab places lie a terabyte
apart and above any address of a real process, so an overrun never lands in a neighbour, and a whole program's
allocations can keep the addresses that its host code knows them by.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpulab.launch.lazy_array import LazyArray

WINDOW_SHIFT = 56
WINDOWS = {"global": 0, "shared": 0x0100_0100_0000_0000, "local": 0x0200_0100_0000_0000, "const": 0x0300_0100_0000_0000}
HEAP = "the heap"  # the name of the allocation behind a kernel's malloc
FAR_BYTES = 2**36  # an address farther than this from every region is wild, not an overrun


def argument_address(number: int) -> int:
    return (0x100 + number) << 40


def variable_address(number: int) -> int:
    return (0x1000 + number) << 40


def constant_address(number: int) -> int:
    """Pointers to constant memory have 32 bits, so these lie closer together."""
    return WINDOWS["const"] + ((1 + number) << 18)


def parameter_address(number: int) -> int:
    return constant_address(0x1000 + number)


@dataclass(eq=False)
class Region:
    """A run of bytes with a name."""

    name: str
    base: int
    size_bytes: int
    space: str
    dtype: np.dtype | None = None
    shape: tuple[int, ...] = ()
    start: int = 0  # in shared and local memory, where it really lies; `base` may be a guarded address
    strides: tuple[int, ...] = ()  # in bytes, of a Python kernel's array

    @cached_property
    def writable(self) -> bool:
        return True

    def element(self, offset: int, access_bytes: int) -> str:
        """What the source would call the bytes at this offset, such as tile[3][32]."""
        step = self.dtype.itemsize if self.dtype is not None and self.dtype.itemsize else access_bytes
        index, inside = divmod(offset, step)
        if self.dtype is not None and not self.shape and self.size_bytes == step and index == 0:
            return self.name + _member(self.dtype, inside, access_bytes)
        if self.strides:
            return f"{self.name}[{self._strided_index(offset)}]{_member(self.dtype, inside, access_bytes)}"
        subscripts = ""
        for length in reversed(self.shape[1:] if index >= 0 else ()):
            index, last = divmod(index, length)
            subscripts = f"[{last}]{subscripts}"
        return f"{self.name}[{index}]{subscripts}{_member(self.dtype, inside, access_bytes)}"

    def _strided_index(self, offset: int) -> str:
        index = [0] * len(self.shape)
        moving = [axis for axis, stride in enumerate(self.strides) if stride and self.shape[axis] > 1]
        for axis in sorted(moving or [len(index) - 1], key=lambda axis: -abs(self.strides[axis])):
            steps, offset = divmod(offset, abs(self.strides[axis]) or self.size_bytes)
            index[axis] = steps if self.strides[axis] >= 0 else self.shape[axis] - 1 - steps
        return ", ".join(map(str, index))

    def extent(self) -> str:
        if self.dtype is None or not self.dtype.itemsize:
            return f"{self.size_bytes:,} bytes"
        count = math.prod(self.shape) if self.strides else self.size_bytes // self.dtype.itemsize
        lengths = " x ".join(map(str, self.shape)) if len(self.shape) > 1 else f"{count:,}"
        return f"{lengths} element{'' if count == 1 else 's'}"


def _member(dtype: np.dtype | None, offset: int, access_bytes: int) -> str:
    for name, (member, start, *_) in ((dtype is not None and dtype.fields) or {}).items():
        if start <= offset and offset + access_bytes <= start + member.itemsize:
            return f".{name}"
    return ""


class Allocation(Region):
    """A region of global or constant memory, and its bytes. `data` may go on past `size_bytes`, as padding."""

    def __init__(
        self,
        name: str,
        base: int,
        data: NDArray[np.uint8] | LazyArray,
        space: str = "global",
        *,
        size_bytes: int | None = None,
        dtype: np.dtype | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        super().__init__(name, base, data.nbytes if size_bytes is None else size_bytes, space, dtype, shape)
        self.data = data
        self.original: np.ndarray | None = None  # the strided array of which `data` is a contiguous copy

    @cached_property
    def writable(self) -> bool:
        array = self.data if self.original is None else self.original
        return self.space == "global" and (not isinstance(array, np.ndarray) or array.flags.writeable)


R = TypeVar("R", bound=Region)


class AddressSpace(Generic[R]):
    """Regions in order of address. Each owns the addresses up to halfway to its neighbours."""

    def __init__(self, regions: Iterable[R]) -> None:
        self.allocations = sorted(regions, key=lambda region: region.base)
        pairs = zip(self.allocations, self.allocations[1:], strict=False)
        self._borders = [(low.base + low.size_bytes + high.base) // 2 for low, high in pairs]

    def nearest(self, address: int) -> R | None:
        return self.allocations[bisect_right(self._borders, address)] if self.allocations else None

    def index_of(self, addresses: np.ndarray) -> NDArray[np.intp]:
        """For each address, the place in `allocations` of the nearest."""
        return np.searchsorted(np.array(self._borders, np.int64), addresses.astype(np.int64), side="right")


GlobalMemory = AddressSpace[Allocation]
