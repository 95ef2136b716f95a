"""What one warp's access touches, in the terms that the stepper shows: elements, sectors and banks."""

from collections import Counter
from dataclasses import dataclass

from gpulab.devices import WARP_SIZE
from gpulab.launch.address_space import Region

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4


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


def _wavefronts(verb: str, size: int, offsets: dict[int, int]) -> list[int]:
    """For each part of the warp that is served together, the most words that it wants from any one bank."""
    word_bytes = max(size, BANK_BYTES)
    banks = together = BANKS * BANK_BYTES // word_bytes
    in_pairs = any(all(offsets.get(lane ^ gap, at) == at for lane, at in offsets.items()) for gap in (1, 2))
    together *= 2 if verb == "reads" and in_pairs else 1
    parts = [[at // word_bytes for lane, at in offsets.items() if lane // together == k] for k in range(WARP_SIZE)]
    wanted = (words if verb == "updates" else set(words) for words in parts if words)
    return [max(Counter(word % banks for word in words).values()) for words in wanted]


def footprint(verb: str, size: int, region: Region, offsets: dict[int, int]) -> Access:
    """`offsets` is by lane."""
    sectors = sorted({at // SECTOR_BYTES for at in offsets.values()}) if region.space == "global" else []
    turns = _wavefronts(verb, size, offsets) if region.space == "shared" else []
    action = verb if len(offsets) == 1 else verb.removesuffix("s")
    summary = f"{_counted(len(offsets), 'lane')} {action} {region.name}"
    if sectors:
        used_bytes, moved_bytes = len(set(offsets.values())) * size, len(sectors) * SECTOR_BYTES
        summary += f": {_counted(len(sectors), 'sector')}, {used_bytes} of {moved_bytes} bytes used."
    elif turns:
        conflict = f"bank conflict ({max(turns)}-way)" if max(turns) > 1 else "no bank conflict"
        summary += f": {_counted(sum(turns), 'wavefront')}, {conflict}."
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
        tuple(at // BANK_BYTES % BANKS if turns and at is not None else None for at in by_lane),
        sum(turns),
        summary,
    )
