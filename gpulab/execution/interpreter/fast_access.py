"""The fast way to memory, for the usual access: no observer wants it, and all lanes fall inside one array.

It finds the same elements as access.locate would, and leaves everything else to that. No value is ever changed in
place, so what is worked out about a pointer holds for each access that an unrolled loop or a stencil makes through it.
"""

from typing import Any

import numpy as np

from gpulab.execution.interpreter.batch import AddressRange
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.operations import Site
from gpulab.launch.address_space import WINDOWS
from gpulab.launch.lanes import Index, Value
from gpulab.launch.storage import SHIFTS, Overlay

POINTERS_REMEMBERED = 6


def _address_range(
    site: Site, group: Group, pointer: np.ndarray, positions: Index | None, row_starts: Value
) -> AddressRange:
    address_ranges, key = group.batch.address_ranges, (id(pointer), id(positions), site.size, site.space)
    if key not in address_ranges:
        if len(address_ranges) == POINTERS_REMEMBERED:
            del address_ranges[next(iter(address_ranges))]
        addresses = pointer if positions is None else pointer[positions]
        if row_starts is not None and row_starts.ndim and positions is not None:
            row_starts = row_starts[positions]
        address_ranges[key] = AddressRange(pointer, positions, *_measure(addresses, site.size, row_starts))
    return address_ranges[key]


def _measure(addresses: np.ndarray, size: int, row_starts: Value) -> tuple[int, int, Index | slice | None]:
    first, last, count = int(addresses[0]), int(addresses[-1]), len(addresses)
    may_be_a_run = row_starts is None and last - first == (count - 1) * size
    if may_be_a_run and not np.count_nonzero(addresses[1:] - addresses[:-1] != size):
        return first, last, slice(count)
    lowest, highest = int(np.minimum.reduce(addresses)), int(np.maximum.reduce(addresses))
    offsets = addresses - lowest
    if np.bitwise_or.reduce(offsets) & (size - 1):
        return lowest, highest, None
    offsets = offsets if row_starts is None else offsets + row_starts
    offsets >>= SHIFTS[size]
    return lowest, highest, offsets


def find_directly(
    site: Site, group: Group, pointer: Value, dtype: np.dtype, positions: Index | None
) -> tuple[np.ndarray, Value] | None:
    """An array, and the index into it of the lanes at `positions` (None: all); or None if this way cannot tell."""
    batch, space, size = group.batch, site.space, site.size
    scratch = row_starts = None
    if space == "shared" or space == "local":
        scratch = batch.shared if space == "shared" else batch.local
        row_starts = group.pick(scratch.row_starts)
    index: Value = 0
    if pointer.ndim:
        _, _, lowest, highest, index = _address_range(site, group, pointer, positions, row_starts)
    else:
        lowest = highest = int(pointer)
        if row_starts is not None:
            index = (row_starts if positions is None or not row_starts.ndim else row_starts[positions]) >> SHIFTS[size]
    address = lowest + site.offset + (WINDOWS["const"] if space == "const" else 0)
    region: Any = (batch.launch.memory if scratch is None else scratch.regions).nearest(address)
    if region is None or index is None or address % size or region.base % size:
        return None
    start = address - region.base
    if start < 0 or start + highest - lowest + size > region.size_bytes:
        return None
    start += region.start
    storage = batch.contents[region] if scratch is None else scratch
    if isinstance(storage, Overlay) or (site.verb != "reads" and not region.writable):
        return None
    array = storage.view(dtype) if site.verb == "reads" else storage.open(0, dtype)[0]
    return (array, start // size) if type(index) is int else (array[start // size :], index)
