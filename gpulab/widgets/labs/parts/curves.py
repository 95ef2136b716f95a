"""What the labs on occupancy and latency share: their launches, at the sizes that were measured."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpulab import LazyArray
from gpulab.charts import Axis, Color, Listing, Plot, Points, Rule, profiles
from gpulab.devices import WARP_SIZE, Device
from gpulab.timing.profile import Profile
from gpulab.widgets.simulation import Simulation, Timed, curve, measured_kernel, microseconds, remembered, simulate

BLOCK = 256  # threads, as most launches were measured
ELEMENTS = 2**24
KIB = 1024


def blocks_for(threads: int, block_size: int) -> int:
    return (threads + block_size - 1) // block_size


def ballast(gpu: Device, warps: int) -> int:
    """Shared memory that a block of 256 never uses, but that holds an SM to so many warps."""
    if warps >= gpu.max_warps_per_sm:
        return 0
    share = gpu.shared_bytes_per_sm // (warps * WARP_SIZE // BLOCK) - gpu.reserved_shared_bytes_per_block
    return max(0, min(gpu.max_shared_bytes_per_block, share // KIB * KIB))


def warp_counts(gpu: Device) -> list[int]:
    return [*(warps for warps in (8, 16, 32, 48) if warps < gpu.max_warps_per_sm), gpu.max_warps_per_sm]


@remembered
def vector_add(block_size: int, registers: int | None, shared_bytes: int, gpu: Device) -> Simulation:
    args = [*(LazyArray(ELEMENTS, np.float32) for _ in "abc"), ELEMENTS]
    launch = (blocks_for(ELEMENTS, block_size), block_size, args)
    return simulate(measured_kernel("vector_add"), *launch, shared_bytes=shared_bytes, device=gpu, registers=registers)


@remembered
def loads(count: int, dependent: bool, block_size: int, registers: int | None, shared: int, gpu: Device) -> Simulation:
    """The kernel `loads` at the sizes that were measured: it reads 128 MiB, or half that with one load."""
    n = min(ELEMENTS, 2 * ELEMENTS // count)
    args = [LazyArray(count * n, np.int32, fill=lambda j: (j + n) % (count * n)), LazyArray(n, np.int32), n]
    compiled = measured_kernel("loads", LOADS=count, DEPENDENT=int(dependent))
    launch = (blocks_for(n, block_size), block_size, args)
    return simulate(compiled, *launch, shared_bytes=shared, device=gpu, registers=registers)


def loads_source(profile: Profile, count: int, dependent: bool) -> Listing:
    defines = f"LOADS = {count}, DEPENDENT = {dependent:d}"
    return Listing("Source", profile.source, kernel="loads", note=defines, remarks=profiles.waits(profile))


def gb_per_s(run: Timed) -> float:
    return (run.counters["dram__bytes_read.sum"] + run.counters["dram__bytes_write.sum"]) / run.seconds / 1e9


def loads_against_occupancy(count: int, now: Profile) -> list[Plot]:
    """Time and bandwidth of both kinds of loads as occupancy rises, in blocks of 256."""
    gpu = now.device
    x = Axis("Occupancy (%)", ticks=(0, 25, 50, 75, 100))
    plots = []
    for title, y, figure, limits in (
        ("Time", Axis("Time (µs)"), microseconds, []),
        ("Bandwidth", Axis("DRAM traffic (GB/s)"), gb_per_s, [Rule("the bus's peak", y=gpu.dram_gb_per_s)]),
    ):
        marks: list[Any] = [*limits, Points.now(100 * now.occupancy.ratio, figure(now), label="")]
        for label, dependent, color in (("independent", False, Color.MODEL), ("dependent", True, Color.ALTERNATIVE)):
            runs = [loads(count, dependent, BLOCK, None, ballast(gpu, warps), gpu) for warps in warp_counts(gpu)]
            marks += curve(label, {100 * run.profile.occupancy.ratio: run for run in runs}, figure, color)
        plots.append(Plot(title, x, y, marks, note=profiles.estimate(gpu), height=190))
    return plots
