"""From the traced blocks and the simulated SM to all the blocks that they stand for."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Occupancy
from gpulab.launch.coalescing import SECTOR_BYTES
from gpulab.timing.grid.waves import Totals
from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sampling.footprint import PIECE_BYTES
from gpulab.timing.sampling.instruction_streams import Counts
from gpulab.timing.sampling.tracing import Trace
from gpulab.timing.sm.harness import Workload
from gpulab.timing.sm.memory_system import TRAFFIC
from gpulab.timing.tables import Access, Space

Values = NDArray[np.float64]


@dataclass
class Sums:
    """Instructions and requests are counted in the trace. Cycles and cache traffic come from the simulated SM."""

    warps: Values  # [op]: how often it ran, for how many lanes, and for how many that its predicate let act
    lanes: Values
    acting_lanes: Values
    requests: Values  # [access, space, kind]
    sectors: Values
    needed_sectors: Values  # if the bytes that each request asks for lay side by side
    wavefronts: Values
    conflicts: Values
    needed_by_array: Values  # [read or written, allocation]: the same, but no more than each block touches
    warp_cycles: Values  # [op, state]
    traffic_fields: Values
    active_cycles: float  # of all SMs
    occupied_cycles: float  # the same, each by the share of the warp slots that were taken
    atomic_cycles: float  # that any one SM spent waiting its turn
    dram_cycles: float  # that the bus was busy

    @property
    def traffic(self) -> Any:
        return self.traffic_fields.view(TRAFFIC)[0]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def __mul__(self, factor: float) -> "Sums":
        return Sums(*(getattr(self, each.name) * factor for each in fields(self)))


def scale_up(
    load: Workload, trace: Trace, counts: Counts, totals: Totals, share: SMShare, fit: Occupancy, arrays: int
) -> Sums:
    scale, busy_sms = share.grid_blocks / len(trace.blocks), min(share.grid_blocks, fit.device.sm_count)
    sms = float(counts.by_op["warps"].sum()) * scale / totals.instructions
    requests, shape = trace.requests, (len(load.machine.accesses), len(Space), len(Access))
    places = (requests["access"] * shape[1] + requests["space"]) * shape[2] + requests["kind"]
    weights = requests["weight"] * np.float64(scale)

    def by_access(values: Any) -> Values:
        return np.bincount(places, weights * values, int(np.prod(shape))).reshape(shape).astype(np.float64)

    needed = np.minimum(-(-requests["bytes"] // SECTOR_BYTES), requests["sectors"])
    is_global = requests["space"] == Space.GLOBAL
    array = load.footprint.buffers[trace.touches["line"][requests["first_touch"][is_global]]]
    writes = requests["kind"][is_global] != Access.LOAD
    by_array = np.bincount(writes * arrays + array, (weights * needed)[is_global], 2 * arrays)
    pieces = load.footprint.pieces
    touched = np.bincount(load.footprint.buffers, (pieces["weight"] * pieces["visitors"]).sum(axis=1), arrays)
    by_array = np.minimum(by_array.reshape(2, arrays), touched * scale * PIECE_BYTES / SECTOR_BYTES)

    # In a single wave, some SMs get a block fewer than the simulated one.
    fewer = share.sms / busy_sms if share.blocks <= share.resident else 1
    warps = min(totals.warp_cycles.sum() / totals.active_cycles * fewer, fit.warps)
    return Sums(
        warps=counts.by_op["warps"] * scale,
        lanes=counts.by_op["lanes"] * scale,
        acting_lanes=counts.by_op["acting_lanes"] * scale,
        requests=by_access(1),
        sectors=by_access(requests["sectors"]),
        needed_sectors=by_access(needed),
        wavefronts=by_access(requests["wavefronts"]),
        conflicts=by_access(requests["wavefronts"] - requests["ideal_wavefronts"]),
        needed_by_array=by_array.astype(np.float64),
        warp_cycles=totals.warp_cycles * sms,
        traffic_fields=np.array(totals.traffic.tolist()) * sms,
        active_cycles=totals.active_cycles * busy_sms,
        occupied_cycles=float(totals.active_cycles * busy_sms * warps / fit.device.max_warps_per_sm),
        atomic_cycles=float(totals.traffic["atomic_cycles"]),
        dram_cycles=float(totals.traffic["dram_cycles"]),
    )
