"""From the lanes' addresses to the bytes they mean, or to a fault.

Nearly always all lanes fall inside one region, and a single OR over their offsets shows that none is negative or
misaligned. Only otherwise are the lanes sorted out region by region.
"""

from typing import Any

import numpy as np

from gpulab.execution.faults import Fault, and_others
from gpulab.execution.guards import index_advice
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.observer import MemoryAccess, RegionAccess
from gpulab.execution.interpreter.operations import Site
from gpulab.execution.interpreter.scratch import Scratch
from gpulab.launch.address_space import FAR_BYTES, WINDOW_SHIFT, WINDOWS, AddressSpace, Allocation, Region
from gpulab.launch.lanes import Index, Mask, Value
from gpulab.launch.storage import Overlay, Piece

SPACE_OF_WINDOW = {window >> WINDOW_SHIFT: space for space, window in WINDOWS.items()}


def part(value: Value, positions: Index | None) -> Value:
    return value if positions is None or value.ndim == 0 else value[positions]


def _as_slice(site: Site, group: Group, pointer: Value, dtype: np.dtype) -> np.ndarray | None:
    """The elements, in the commonest case: each lane takes the next in a global array, and no observer watches."""
    if site.space != "global" or "global" in group.observer.spaces or group.mask is not None or not pointer.ndim:
        return None
    first, size, count = int(pointer[0]) + site.offset, site.size, len(pointer)
    region = group.batch.launch.memory.nearest(first)
    if region is None or first % size or region.base % size or not (site.verb == "reads" or region.writable):
        return None
    start, storage = first - region.base, group.batch.contents[region]
    if isinstance(storage, Overlay) or not 0 <= start <= region.size_bytes - count * size:
        return None
    if np.count_nonzero(pointer[1:] - pointer[:-1] != size):
        return None
    array = storage.view(dtype) if site.verb == "reads" else storage.open(0, dtype)[0]
    return array[start // size :][:count]


def load(site: Site, group: Group, pointer: Value, dtype: np.dtype) -> Value:
    if (elements := _as_slice(site, group, pointer, dtype)) is not None:
        return elements.copy()
    pieces = locate(site, group, pointer)
    if len(pieces) == 1:
        storage, offsets, positions = pieces[0]
        if positions is None or offsets.ndim == 0:
            return storage.read(offsets, dtype)
    values = np.zeros(group.width, dtype)
    for storage, offsets, positions in pieces:
        values[positions] = storage.read(offsets, dtype)
    return values


def store(site: Site, group: Group, pointer: Value, values: Value) -> None:
    group.batch.stores += 1
    if (elements := _as_slice(site, group, pointer, values.dtype)) is not None:
        elements[:] = values
        return
    for storage, offsets, positions in locate(site, group, pointer, values):
        _scatter(*storage.open(offsets, values.dtype), part(values, positions))


def _scatter(array: np.ndarray, index: Value, values: Value) -> None:
    """Of lanes that write one element, the last wins."""
    array[index] = values[-1] if values.ndim and not isinstance(index, np.ndarray) else values


def locate(site: Site, group: Group, pointer: Value, stored: Value = None) -> list[Piece]:
    """Check the access of every active lane, and tell the observer. Lanes whose fault is tolerated are left out."""
    if site.space is not None:
        return _locate_in(site.space, site, group, pointer, group.active, stored)
    windows = group.among_active(pointer) >> WINDOW_SHIFT
    first = int(windows.flat[0])
    if windows.ndim == 0 or not np.count_nonzero(windows != first):
        spaces = {SPACE_OF_WINDOW.get(first, "global"): group.active}
    else:
        positions = _positions(group, group.active)
        windows = np.where(np.isin(windows, list(SPACE_OF_WINDOW)), windows, 0)
        spaces = {SPACE_OF_WINDOW[window]: positions[windows == window] for window in np.unique(windows).tolist()}
    pieces = []
    for space, chosen in spaces.items():
        within_space = pointer - WINDOWS[space] if WINDOWS[space] else pointer
        pieces += _locate_in(space, site, group, within_space, chosen, stored)
    return pieces


def _positions(group: Group, positions: Index | None) -> Index:
    return np.arange(group.width) if positions is None else positions


def _locate_in(
    space: str, site: Site, group: Group, pointer: Value, positions: Index | None, stored: Value
) -> list[Piece]:
    batch = group.batch
    scratch = _scratch_of(batch, space)
    regions: AddressSpace[Any] = batch.launch.memory if scratch is None else scratch.regions
    if scratch is None and space != "global":
        pointer = pointer.astype(np.int64) + WINDOWS["const"]
    addresses = part(pointer, positions)
    found = _in_one_region(site, regions, addresses, positions)
    found = found or _by_region(site, group, regions, scratch, addresses, positions)
    pieces = []
    for region, offsets, chosen in found:
        if scratch is None:
            pieces.append(Piece(batch.contents[region], offsets, chosen))
        else:
            starts = part(group.pick(scratch.row_starts), chosen)
            pieces.append(Piece(scratch, starts + (offsets + region.start if region.start else offsets), chosen))
    if space in group.observer.spaces:
        inside = [
            RegionAccess(region, piece, group.batch_lanes(chosen), None if stored is None else part(stored, chosen))
            for (region, _, chosen), piece in zip(found, pieces, strict=True)
        ]
        group.observer.access(MemoryAccess(site, space, _mask_of(group, positions), group.widened(pointer), inside))
    return pieces


Found = list[tuple[Any, Value, Index | None]]


def _in_one_region(site: Site, regions: AddressSpace[Any], addresses: Value, positions: Index | None) -> Found | None:
    uniform = addresses.ndim == 0
    region = regions.nearest(int(addresses if uniform else addresses[0]) + site.offset)
    if region is None or (site.verb != "reads" and not region.writable):
        return None
    offsets = addresses + (site.offset - region.base) if site.offset != region.base else addresses
    bits, last = int(offsets if uniform else np.bitwise_or.reduce(offsets)), region.size_bytes - site.size
    if bits < 0 or (bits | region.base) & (site.size - 1) or (bits > last and np.maximum.reduce(offsets, None) > last):
        return None
    return [(region, offsets, positions)]


def _by_region(
    site: Site,
    group: Group,
    regions: AddressSpace[Any],
    scratch: Scratch | None,
    addresses: Value,
    positions: Index | None,
) -> Found:
    positions = _positions(group, positions)
    addresses = np.broadcast_to(addresses, positions.shape).astype(np.int64) + site.offset
    if not regions.allocations:
        _report(site, group, None, scratch, addresses, positions)
        return []
    found: Found = []
    owners = regions.index_of(addresses)
    for owner in np.unique(owners).tolist():
        region, here, chosen = regions.allocations[owner], addresses[owners == owner], positions[owners == owner]
        offsets = here - region.base
        usable = (offsets >= 0) & (here % site.size == 0) & (site.verb == "reads" or region.writable)
        good = usable & (offsets <= region.size_bytes - site.size)
        if not good.all():
            _report(site, group, region, scratch, here[~good], chosen[~good])
        if isinstance(region, Allocation):
            good = usable & (offsets <= region.data.nbytes - site.size)
        if good.any():
            found.append((region, offsets[good], chosen[good]))
    return found


def _mask_of(group: Group, positions: Index | None) -> Mask:
    if positions is group.active:
        return group.wide_mask
    mask = np.zeros(group.batch.width, bool)
    mask[group.batch_lanes(positions)] = True
    return mask


FIXES = {
    "shared": "Check the index against the array's declared size, and that the block is no larger than it assumes.",
    "dynamic": "An `extern __shared__` array has the size given at launch as shared_bytes, in bytes, not elements:"
    " multiply the count by sizeof.",
    **dict.fromkeys(("local", "const", "param"), "Check the index against the size in the array's declaration."),
    "wild": "Check where the pointer comes from, and that the index does not overflow.",
    "misaligned": "A pointer to a {size}-byte type must be a multiple of {size}: check casts, and their offsets.",
    "read-only": "Pass an array that can be written, such as a copy.",
}


def _report(
    site: Site, group: Group, region: Region | None, scratch: Scratch | None, addresses: np.ndarray, positions: Index
) -> None:
    batch, address = group.batch, int(addresses[0])
    if batch.execution.approximate_addresses:
        return
    misaligned = bool(address % site.size) and region is not None and 0 <= address - region.base < region.size_bytes
    if scratch is not None and not scratch.guarded:
        region = scratch.variable_near(address)
    if region is not None and abs(address - region.base) > FAR_BYTES + region.size_bytes:
        region = None
    target, fix = _describe(site, region, address, misaligned, batch.launch.dynamic_shared_bytes)
    if fix == "global" and region is not None:
        offsets, source = addresses - region.base, batch.launch.entry.source
        just_past = bool((offsets == region.size_bytes).all())
        advice = index_advice(
            source, site.instruction.line, region.name, below_zero=address < region.base, just_past=just_past
        )
    else:
        advice = FIXES[fix].format(size=site.size)
    who = batch.name_thread(group.batch_lanes(positions)[0])
    others = and_others(len(positions), batch.is_whole_launch)
    fault = Fault(
        "misaligned" if misaligned else "out_of_bounds",
        (site.instruction.line,),
        f"On line {site.instruction.line}, {who} {site.verb} {target}.{others}",
        advice,
        space=scratch.space if scratch else "global",
        address=int(addresses[np.argmax(abs(addresses - region.base))]) if region else address,
        allocation=region if isinstance(region, Allocation) else None,
        variable=region.name if region else "",
    )
    batch.execution.on_fault(fault)


def _describe(site: Site, region: Region | None, address: int, misaligned: bool, dynamic_bytes: int) -> tuple[str, str]:
    """What was accessed, and the key of the advice."""
    if region is None:
        wild = f"address {address % 2**64:#x}, which is out of bounds of every array"
        return "through a null pointer" if 0 <= address < 2**24 and site.space in (None, "global") else wild, "wild"
    offset = address - region.base
    element = region.element(offset, site.size)
    if misaligned:
        return f"{site.size} bytes at {element}, which is misaligned: byte {offset:,} of {region.name}", "misaligned"
    if 0 <= offset <= region.size_bytes - site.size:
        return f"{element}, but {region.name} is read-only", "read-only"
    wide = f"{site.size} bytes at " if 0 <= offset < region.size_bytes else ""
    if region.shape[:1] == (0,) and region.space == "shared":
        return f"{wide}{element}, out of bounds: the launch gave {region.name} {dynamic_bytes:,} bytes", "dynamic"
    return f"{wide}{element}, out of bounds: {region.name} has {region.extent()}", region.space


def _scratch_of(batch: Batch, space: str) -> Scratch | None:
    return batch.shared if space == "shared" else batch.local if space == "local" else None


def region_at(batch: Batch, address: int) -> tuple[Region | None, int]:
    """The region that a generic address lies in or near, and the offset from its start."""
    space = SPACE_OF_WINDOW.get(address >> WINDOW_SHIFT, "global")
    scratch = _scratch_of(batch, space)
    address -= 0 if scratch is None else WINDOWS[space]
    region = (batch.launch.memory if scratch is None else scratch.regions).nearest(address)
    if region is None or abs(address - region.base) > FAR_BYTES + region.size_bytes:
        return None, 0
    return region, address - region.base


def peek(group: Group, lane: int, address: int, most_bytes: int) -> bytes:
    """The bytes at one lane's generic address, as far as their region goes."""
    region, offset = region_at(group.batch, address)
    if region is None or not 0 <= offset < region.size_bytes:
        return b""
    offsets = np.arange(offset, min(offset + most_bytes, region.size_bytes))
    if isinstance(region, Allocation):
        return group.batch.contents[region].read(offsets, np.dtype(np.uint8)).tobytes()
    scratch = group.batch.shared if region.space == "shared" else group.batch.local
    return scratch.data[offsets + region.start + part(scratch.row_starts, np.array(lane))].tobytes()
