"""Arguments that are views of one NumPy array, such as x and x.T.

The kernel sees each as an array of its own, but they are the same bytes, so accesses through two of them can race.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from gpulab.execution.checking.byte_sets import Offsets
from gpulab.launch.address_space import Allocation, Region
from gpulab.launch.configuration import Launch
from gpulab.launch.layout import WIDEST_ACCESS_BYTES


@dataclass(frozen=True)
class View:
    array: np.ndarray
    family: tuple[Allocation, ...]  # all that overlap
    start: int  # of its first element, from the family's lowest byte
    family_bytes: int

    @property
    def run_bytes(self) -> int:
        """So many bytes stay together, and aligned."""
        if self.array.flags.c_contiguous:
            return math.gcd(WIDEST_ACCESS_BYTES, self.start)
        return math.gcd(WIDEST_ACCESS_BYTES, self.start, self.array.itemsize, *self.array.strides)

    def in_family(self, offsets: Offsets) -> Offsets:
        elements, places = np.divmod(offsets, self.array.itemsize)
        for index, stride in zip(np.unravel_index(elements, self.array.shape), self.array.strides, strict=True):
            places = places + index * stride
        return places + self.start


def overlapping_views(launch: Launch) -> dict[Region, View]:
    """Overlapping arrays that are all contiguous are one allocation already, and need none."""
    allocations = launch.memory.allocations
    if all(each.original is None for each in allocations):
        return {}
    held = {each: each.data if each.original is None else each.original for each in allocations}
    arrays = {each: array for each, array in held.items() if isinstance(array, np.ndarray) and array.size}
    families: list[tuple[Allocation, ...]] = []
    for each, array in arrays.items():
        related = [family for family in families if any(np.may_share_memory(array, arrays[one]) for one in family)]
        families = [*(family for family in families if family not in related), (*sum(related, ()), each)]
    views: dict[Region, View] = {}
    for family in (family for family in families if len(family) > 1):
        lows, highs = zip(*(byte_bounds(arrays[each]) for each in family), strict=True)
        for each in family:
            views[each] = View(arrays[each], family, arrays[each].ctypes.data - min(lows), max(highs) - min(lows))
    return views
