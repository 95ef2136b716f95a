"""What the pictures of lanes landing on memory share: the accesses of one warp, and its row of 32 lanes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpulab import Kernel
from gpulab.charts import FULL_WIDTH, Box, Color, Path, Shape, Text
from gpulab.devices import WARP_SIZE
from gpulab.launch.coalescing import Access

LEFT = 56  # pixels for the names of the rows
PITCH = (FULL_WIDTH - LEFT) / WARP_SIZE
LANE_HEIGHT = 18


def accesses(kernel: Kernel, block: Any, args: Sequence[Any], shared_bytes: int = 0, warp: int = 0) -> list[Access]:
    """What one warp of the first block does to global and shared memory, in order."""
    steps = kernel.steps(1, block, args, shared_bytes, warp=warp)
    return [access for step in steps for access in step.accesses if access.space in ("global", "shared")]


def offsets(access: Access) -> dict[int, int]:
    """The byte offset of each lane that takes part."""
    return {lane: offset for lane, offset in enumerate(access.offsets) if offset is not None}


def row_name(y: float, name: str) -> Text:
    return Text(0, y, name, Color.MUTED, size=11)


def lanes(access: Access, landings: dict[int, float], landing_y: float) -> list[Shape]:
    """The lanes along the top, each with a curve down to the x at which it lands."""
    shapes: list[Shape] = [row_name(LANE_HEIGHT / 2, "Lanes")]
    for lane, x in landings.items():
        left, tip = LEFT + lane * PITCH, f"Lane {lane} {access.verb} {access.elements[lane]}"
        shapes += [
            Path([(left + PITCH / 2, LANE_HEIGHT), (x, landing_y)], Color.WARPS, width=1, shade=0.7, curved=True),
            Box(left + 1, 0, PITCH - 2, LANE_HEIGHT, Color.WARPS, label=str(lane), size=10, tip=tip),
        ]
    return shapes
