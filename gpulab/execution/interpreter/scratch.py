"""Shared and local memory: one row of bytes for each block, or for each thread.

Normally addresses are offsets into the row, and as on a GPU nothing stands between two arrays. When guarded, every
array gets an address of its own, far from the others, so that an overrun from one into the next is caught.
"""

import numpy as np

from gpulab.launch.address_space import AddressSpace, Region
from gpulab.launch.lanes import Value
from gpulab.launch.layout import WIDEST_ACCESS_BYTES, round_up
from gpulab.launch.storage import Storage
from gpulab.ptx.program import Variable

GUARD_BYTES = {"shared": 2**24, "local": 2**18}  # addresses have 32 bits, and a recursion has many local arrays


class Scratch(Storage):
    def __init__(self, space: str, rows: int, row_of_lane: Value, *, guarded: bool) -> None:
        super().__init__(np.zeros(0, np.uint8))
        self.space, self.guarded = space, guarded
        self.row_count, self.row_of_lane = rows, row_of_lane
        self.row_bytes = 0
        self.row_starts: Value = np.int64(0)  # for each lane
        self.whole = Region(f"{space} memory", 0, 0, space)
        self.regions: AddressSpace[Region] = AddressSpace([] if guarded else [self.whole])
        self.variables: dict[tuple[str, int], Region] = {}
        self._next_guarded = GUARD_BYTES[space]

    @property
    def rows(self) -> np.ndarray:
        return self.data.reshape(self.row_count, self.row_bytes)

    def reserve(self, size_bytes: int) -> None:
        self.whole.size_bytes = max(self.whole.size_bytes, size_bytes)
        if size_bytes > self.row_bytes:
            old = self.rows
            self.row_bytes = round_up(max(size_bytes, 3 * self.row_bytes // 2), WIDEST_ACCESS_BYTES)
            self.hold(np.zeros(self.row_count * self.row_bytes, np.uint8))
            self.rows[:, : old.shape[1]] = old
            self.row_starts = self.row_of_lane * self.row_bytes

    def address(self, variable: Variable, start: int, size_bytes: int) -> int:
        """The address by which the kernel knows a variable that lies at `start`."""
        key = (variable.symbol if variable.size_bytes else "", start)
        if key not in self.variables:
            base = self._next_guarded + start % WIDEST_ACCESS_BYTES if self.guarded else start
            shape = variable.shape if variable.size_bytes else (0, *variable.shape[1:])
            self.variables[key] = Region(variable.name, base, size_bytes, self.space, variable.dtype, shape, start)
            if self.guarded:
                self._next_guarded += round_up(size_bytes, WIDEST_ACCESS_BYTES) + GUARD_BYTES[self.space]
                self.regions = AddressSpace(self.variables.values())
        return self.variables[key].base

    def variable_near(self, address: int) -> Region | None:
        return AddressSpace(self.variables.values()).nearest(address)
