"""What one warp's access touches, in the terms that the stepper shows: elements, sectors and banks."""

from dataclasses import dataclass

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.launch.address_space import Region
from gpulab.launch.banks import BANK_BYTES, BANKS, count_wavefronts

SECTOR_BYTES = 32  # global memory moves in these, so an access costs what it touches, not what it uses
LINE_BYTES = 128  # of the caches


@dataclass(frozen=True)
class Access:
    """`elements`, `offsets` and `banks` have an entry a lane, which is None if the lane takes no part."""

    space: str
    verb: str  # "reads", "writes" or "updates"
    variable: str
    size_bytes: int
    elements: tuple[str | None, ...]
    offsets: tuple[int | None, ...]  # from the start of the array, the block's shared memory or the thread's stack
    sectors: tuple[int, ...]  # of global memory
    banks: tuple[int | None, ...]  # of shared memory
    wavefronts: int  # of shared memory: how many turns the banks need
    summary: str


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def footprint(verb: str, size: int, region: Region, offsets: dict[int, int]) -> Access:
    """`offsets` is by lane."""
    sectors = sorted({at // SECTOR_BYTES for at in offsets.values()}) if region.space == "global" else []
    wavefronts = worst = 0
    if region.space == "shared":
        active, scratch = np.array([offsets.get(lane, -1) for lane in range(WARP_SIZE)]), np.zeros((2, BANKS), np.int64)
        wavefronts, _, worst = map(int, count_wavefronts(active, size, verb == "reads", verb == "updates", scratch))
    action = verb if len(offsets) == 1 else verb.removesuffix("s")
    summary = f"{_counted(len(offsets), 'lane')} {action} {region.name}"
    if sectors:
        used_bytes, moved_bytes = len(set(offsets.values())) * size, len(sectors) * SECTOR_BYTES
        summary += f": {_counted(len(sectors), 'sector')}, {used_bytes} of {moved_bytes} bytes used."
    elif wavefronts:
        conflict = f"bank conflict ({worst}-way)" if worst > 1 else "no bank conflict"
        summary += f": {_counted(wavefronts, 'wavefront')}, {conflict}."
    else:
        summary += f", in {region.space.replace('const', 'constant')} memory."
    by_lane = [offsets.get(lane) for lane in range(WARP_SIZE)]
    return Access(
        region.space,
        verb,
        region.name,
        size,
        tuple(None if at is None else region.element(at - region.start, size) for at in by_lane),
        tuple(by_lane),
        tuple(sectors),
        tuple(at // BANK_BYTES % BANKS if wavefronts and at is not None else None for at in by_lane),
        wavefronts,
        summary,
    )
