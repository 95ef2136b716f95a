"""A chip and one of its SMs, drawn from the device's figures. The counts are true; the layout is a schematic."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gpulab.charts import Box, Color, Shape, Text
from gpulab.charts.formats import plural, size
from gpulab.devices import Device

CHIP_HEIGHT, GPC_HEIGHT = 150, 56
SM_HEIGHT = 218
HBM_STACK_BITS, GDDR_CHIP_BITS = 1024, 32

Place = tuple[float, float, float, float]  # left, top, width, height


def sms_per_tpc(gpu: Device) -> int:
    return 1 if gpu.compute_capability == "6.1" else 2


def has_tma(gpu: Device) -> bool:
    return float(gpu.compute_capability) >= 9


def is_hbm(gpu: Device) -> bool:
    return gpu.dram_kind.startswith("HBM")


def _split(place: Place, count: int, columns: int, gap: float) -> Iterator[Place]:
    """Equal cells, row by row."""
    left, top, width, height = place
    across, down = (width + gap) / columns, (height + gap) / math.ceil(count / columns)
    for index in range(count):
        yield left + index % columns * across, top + index // columns * down, across - gap, down - gap


def _inset(place: Place, margin: float, top_margin: float | None = None) -> Place:
    left, top, width, height = place
    above = margin if top_margin is None else top_margin
    return left + margin, top + above, width - 2 * margin, height - above - margin


def _sm_box(_number: int, place: Place) -> list[Shape]:
    return [Box(*place, Color.WARPS, shade=0.55, radius=1.5, key="SM")]


def chip(gpu: Device, width: float, draw_sm: Callable[[int, Place], list[Shape]] = _sm_box) -> list[Shape]:
    """Two rows of GPCs with L2 between them, the link on the left and the memory on the right."""
    left, inner = 32, width - 32 - 52
    columns, tpcs = math.ceil(gpu.gpc_count / 2), math.ceil(gpu.sm_count / sms_per_tpc(gpu))
    most = math.ceil(tpcs / gpu.gpc_count)
    shapes: list[Shape] = [
        Box(0, CHIP_HEIGHT / 2 - 45, 24, 90, Color.HOST, shade=0.45, key="Link to the CPU"),
        Text(12, CHIP_HEIGHT / 2, f"PCIe {gpu.pcie_generation}.0", size=10, anchor="middle", upright=True),
        Box(left - 5, 0, inner + 10, CHIP_HEIGHT, shade=0.6, radius=6),
        Box(
            left, CHIP_HEIGHT / 2 - 10, inner, 20, Color.CACHE, label=f"L2 cache, {size(gpu.l2_bytes)}", key="L2 cache"
        ),
    ]
    tops = (5, CHIP_HEIGHT - 5 - GPC_HEIGHT)
    rows = (_split((left, top, inner, GPC_HEIGHT), columns, columns, 4) for top in tops)
    for gpc, place in zip(range(gpu.gpc_count), (place for row in rows for place in row), strict=False):
        shapes.append(Box(*place, Color.WARPS, shade=0.13, key="GPC"))
        shapes.append(Text(place[0] + 4, place[1] + 7, "GPC", Color.MUTED, size=10))
        cells = _split(_inset(place, 3, 14), most, 3 if most > 6 else 2, 2.5)
        for tpc, cell in zip(range(gpc, tpcs, gpu.gpc_count), cells, strict=False):
            shapes.append(Box(*cell, Color.WARPS, shade=0.25, radius=2, key="TPC"))
            for half, spot in enumerate(_split(_inset(cell, 2), sms_per_tpc(gpu), sms_per_tpc(gpu), 1.5)):
                shapes += draw_sm(tpc + half * tpcs, spot) if tpc + half * tpcs < gpu.sm_count else []
    packages = math.ceil(gpu.dram_bus_bits / (HBM_STACK_BITS if is_hbm(gpu) else GDDR_CHIP_BITS))
    for place in _split((width - 42, 0, 20, CHIP_HEIGHT), packages, 1, 3):
        shapes.append(Box(*place, Color.MEMORY, radius=2, key="Device memory"))
    memory = f"{size(gpu.dram_bytes)} of {gpu.dram_kind}"
    return [*shapes, Text(width - 9, CHIP_HEIGHT / 2, memory, size=10, anchor="middle", upright=True)]


def sm(gpu: Device, width: float) -> list[Shape]:
    """The partitions side by side, over the memory that they share."""
    shapes: list[Shape] = [Box(0, 0, width, SM_HEIGHT, Color.WARPS, shade=0.13, radius=6, key="SM")]
    for place in _split((4, 4, width - 8, SM_HEIGHT - 33), gpu.schedulers_per_sm, gpu.schedulers_per_sm, 4):
        shapes += _partition(gpu, place)
    units = [("TMA", "TMA", Color.MEMORY, 50)] * has_tma(gpu)
    if gpu.fp64_lanes < 4 * gpu.schedulers_per_sm:  # too few to draw in each partition
        units.append(("FP64 lanes", f"{gpu.fp64_lanes} FP64", Color.COMPUTE_QUEUE, 64))
    right, top = width - 4, SM_HEIGHT - 25
    for key, label, color, unit_width in units:
        shapes.append(Box(right - unit_width, top, unit_width, 21, color, shade=0.45, label=label, size=10, key=key))
        right -= unit_width + 4
    if gpu.unified_l1:
        stores = {f"L1 cache and shared memory, {size(gpu.l1_bytes)}": Color.CACHE}
    else:
        stores = {f"L1, {size(gpu.l1_bytes)}": Color.CACHE, f"Shared, {size(gpu.shared_bytes_per_sm)}": Color.SHARED}
    places = _split((4, top, right - 4, 21), len(stores), len(stores), 4)
    for (label, color), place in zip(stores.items(), places, strict=True):
        shapes.append(Box(*place, color, label=label, size=10, key="L1 and shared memory"))
    return shapes


def _partition(gpu: Device, place: Place) -> list[Shape]:
    parts = gpu.schedulers_per_sm
    left, top, width, _ = _inset(place, 3)
    registers = f"{gpu.registers_per_sm // parts:,}\nregisters"
    shapes: list[Shape] = [
        Box(*place, Color.PAPER, shade=0.75, key="Partition"),
        Box(left, top, width, 16, Color.WARPS, label="Scheduler", size=10, key="Warp scheduler"),
        Box(left, top + 18, width, 27, Color.REGISTERS, label=registers, size=10, key="Register file"),
    ]
    pipes = [
        ("FP32 lanes", "FP32", gpu.fp32_lanes, Color.COMPUTE),
        ("INT32 lanes", "INT32", 0 if gpu.int32_shares_fp32 else gpu.int32_lanes, Color.COMPUTE),
        ("FP64 lanes", "FP64", gpu.fp64_lanes * (gpu.fp64_lanes >= 4 * parts), Color.COMPUTE_QUEUE),
        ("Special-function units", "SFU", gpu.sfu_lanes, Color.COMPUTE),
        ("Load/store units", "LD/ST", gpu.load_store_lanes, Color.MEMORY),
    ]
    down = top + 47
    for key, label, count, color in pipes:
        if lanes := count // parts:
            height = max(14, 6.5 * math.ceil(lanes / 8) + 3)
            shapes.append(Box(left, down, width, height, color, shade=0.16, radius=2, key=key))
            shapes.append(Text(left + 2, down + height / 2, label, size=10))
            for lane in range(lanes):
                spot = (left + 52 + lane % 8 * 4.75, down + (height - 6.5 * math.ceil(lanes / 8)) / 2 + lane // 8 * 6.5)
                shapes.append(Box(spot[0], spot[1] + 0.7, 3.8, 5.2, color, radius=1, key=key))
            down += height + 2
    if cores := gpu.tensor_cores // parts:
        label = plural(cores, "tensor core").replace(" core", "\ncore")
        shapes.append(Box(left, down, width, 27, Color.COMPUTE, shade=0.45, label=label, size=10, key="Tensor cores"))
    return shapes


def picked(shapes: list[Shape], part: str) -> list[Shape]:
    """The same drawing with the part outlined wherever it occurs, and each box named on hover."""

    def marked(box: Box) -> Box:
        is_tiny = box.height < 6 or (box.key == "SM" and box.width < 40)  # an outline would drown it
        stress: dict[str, Any] = {"shade": 1} if is_tiny else {"outline": Color.INK}
        return replace(box, tip=str(box.key), **(stress if box.key == part else {}))

    return [marked(shape) if isinstance(shape, Box) and shape.key else shape for shape in shapes]
