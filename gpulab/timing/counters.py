"""The figures of a profile, for the whole grid and under Nsight Compute's names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE, Occupancy
from gpulab.timing.figures import shared_carve_out_bytes
from gpulab.timing.lowering import Machine
from gpulab.timing.lowering.ops import KINDS
from gpulab.timing.profile import LineProfile
from gpulab.timing.records import NONE, SECTOR_BYTES, Access, Action, Pipe, Space
from gpulab.timing.sampling import Share
from gpulab.timing.states import State
from gpulab.timing.streams import Counts
from gpulab.timing.tracing import Trace
from gpulab.timing.waves import Totals

SUMMED = ("requests", "sectors", "wavefronts", "conflicts")
PIPES = {"fp32": Pipe.FP32, "int": Pipe.INT, "fp64": Pipe.FP64, "tensor": Pipe.TENSOR}


@dataclass
class Tally:
    """Instructions and requests are counted in the trace. Cycles and cache traffic come from the simulated SM."""

    machine: Machine
    trace: Trace
    counts: Counts
    totals: Totals
    share: Share
    occupancy: Occupancy
    cycles: float  # with the launch's own overhead

    @cached_property
    def scale(self) -> float:
        """From the traced blocks to the grid."""
        return self.share.grid_blocks / len(self.trace.blocks)

    @cached_property
    def executed(self) -> NDArray[np.float64]:
        return self.counts.by_op["warps"] * self.scale

    @cached_property
    def sms(self) -> float:
        """From the simulated SM to the grid."""
        return float(self.executed.sum()) / self.totals.instructions

    @cached_property
    def by_access(self) -> dict[str, NDArray[np.float64]]:
        """Each of SUMMED, as [access, space, kind]."""
        requests = self.trace.requests
        shape = len(self.machine.accesses), len(Space), len(Access)
        places = (requests["access"] * shape[1] + requests["space"]) * shape[2] + requests["kind"]
        weights = requests["weight"] * np.float64(self.scale)
        values = 1, requests["sectors"], requests["wavefronts"], requests["wavefronts"] - requests["ideal_wavefronts"]
        return {
            name: np.bincount(places, weights * value, int(np.prod(shape))).reshape(shape).astype(np.float64)
            for name, value in zip(SUMMED, values, strict=True)
        }

    def achieved_occupancy(self) -> float:
        """In a single wave, some SMs get a block fewer than the simulated one."""
        device, share = self.occupancy.device, self.share
        fewer = share.sms / min(share.grid_blocks, device.sm_count) if share.blocks <= share.resident else 1
        warps = self.totals.warp_cycles.sum() / self.totals.active_cycles * fewer
        return float(min(warps, self.occupancy.warps) / device.max_warps_per_sm)

    def stalls(self) -> dict[str, float]:
        cycles = self.totals.warp_cycles.sum(axis=0)
        return {state.name.lower(): float(cycles[state] / cycles[State.SELECTED]) for state in State}

    def counters(self) -> dict[str, float]:
        device, totals, traffic = self.occupancy.device, self.totals, self.totals.traffic
        stalls, achieved = self.stalls(), self.achieved_occupancy()
        issued = achieved * device.max_warps_per_sm / device.schedulers_per_sm / sum(stalls.values())
        l2_sectors = traffic["l2_read_sectors"] + traffic["l2_write_sectors"] + traffic["l2_atomic_sectors"]
        far = 1 - 1 / device.l2_partitions  # a write or a miss that belongs to another partition counts there too
        busy_sms = min(self.share.grid_blocks, device.sm_count)
        counters = {
            "dram__bytes_read.sum": traffic["dram_read_bytes"] * self.sms,
            "dram__bytes_write.sum": traffic["dram_write_bytes"] * self.sms,
            "l1tex__t_sector_hit_rate.pct": 100 * traffic["l1_hits"] / max(traffic["l1_sectors"], 1),
            "launch__shared_mem_config_size": shared_carve_out_bytes(self.occupancy),
            "lts__t_sector_hit_rate.pct": 100 * (1 - traffic["l2_misses"] / max(l2_sectors, 1)),
            "lts__t_sectors_op_read.sum": (traffic["l2_read_sectors"] + far * traffic["l2_misses"]) * self.sms,
            "lts__t_sectors_op_write.sum": (1 + far) * traffic["l2_write_sectors"] * self.sms,
            "lts__t_sectors_srcunit_tex_op_read.sum": traffic["l2_read_sectors"] * self.sms,
            "lts__t_sectors_srcunit_tex_op_write.sum": traffic["l2_write_sectors"] * self.sms,
            "sm__cycles_active.avg": totals.active_cycles * busy_sms / device.sm_count,
            "sm__cycles_elapsed.max": self.cycles,
            "sm__warps_active.avg.pct_of_peak_sustained_active": 100 * achieved,
            "smsp__inst_executed.sum": self.executed.sum(),
            "smsp__issue_active.avg.pct_of_peak_sustained_active": 100 * issued,
            "smsp__thread_inst_executed.sum": self.counts.by_op["lanes"].sum() * self.scale,
            "smsp__warps_eligible.avg.per_cycle_active": issued * (1 + stalls["not_selected"]),
        }
        for op, kind in (("ld", Access.LOAD), ("st", Access.STORE)):
            sums = {name: values[:, :, kind].sum(axis=0) for name, values in self.by_access.items()}
            ops, action = self.machine.ops, Action.LOAD if kind == Access.LOAD else Action.STORE
            spilled = self.executed[(ops["spill"] != NONE) & (ops["action"] == action)].sum()
            counters |= {
                f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum": sums["conflicts"][Space.SHARED],
                f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum": sums["wavefronts"][Space.SHARED],
                f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum": sums["requests"][Space.GLOBAL],
                f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum": sums["sectors"][Space.GLOBAL],
                f"l1tex__t_sectors_pipe_lsu_mem_local_op_{op}.sum": sums["sectors"][Space.LOCAL] + 4 * spilled,
                f"smsp__inst_executed_op_shared_{op}.sum": sums["requests"][Space.SHARED],
            }
        whole = (".sum", ".max", "_size")
        return {
            name: float(round(value) if name.endswith(whole) else value) for name, value in sorted(counters.items())
        }

    def utilization(self) -> dict[str, float]:
        """Shares of the whole chip's peak, over the whole launch."""
        device, ops, traffic = self.occupancy.device, self.machine.ops, self.totals.traffic
        sm_cycles = device.sm_count * self.cycles
        pipe_cycles = self.executed * ops["pipe_cycles"] / device.schedulers_per_sm
        busy = {
            "issue": self.executed.sum() / device.schedulers_per_sm,
            **{name: pipe_cycles[ops["pipe"] == pipe].sum() for name, pipe in PIPES.items()},
            "sfu": pipe_cycles[ops["action"] == Action.SPECIAL].sum(),
            "l1": traffic["l1_cycles"] * self.sms,
            "l1_to_l2": traffic["l2_write_cycles"] * self.sms,
            "l2": traffic["l2_read_sectors"] * SECTOR_BYTES / device.l2_bytes_per_cycle_per_sm * self.sms,
            "atomics": traffic["atomic_cycles"] * device.sm_count,
            "block_starts": self.share.grid_blocks * device.block_start_cycles * device.sm_count,
        }
        busy["int"] = max(busy["int"], pipe_cycles[ops["pipe"] == Pipe.MULTIPLY].sum())
        dram_bytes = (traffic["dram_read_bytes"] + traffic["dram_write_bytes"]) * self.sms
        busy["dram"] = dram_bytes / (device.dram_gb_per_s * 1e3 / device.clock_mhz) * device.sm_count
        return {name: float(min(cycles / sm_cycles, 1)) for name, cycles in busy.items()}

    def flops(self) -> dict[str, float]:
        flops = dict.fromkeys(("fp16", "fp32", "fp64", "tensor"), 0.0)
        for kind, lanes in zip(self.machine.kinds, self.counts.by_op["acting_lanes"].tolist(), strict=True):
            if each := KINDS[kind].flops:
                flops[each[0]] += each[1] * lanes * self.scale
        return flops

    def lines(self) -> tuple[LineProfile, ...]:
        ops = self.machine.ops
        numbers, line_of = np.unique(ops["line"], return_inverse=True)
        accessing = ops["access"] != NONE
        line_of_access = np.zeros(len(self.machine.accesses), np.intp)
        line_of_access[ops["access"][accessing]] = line_of[accessing]

        def by_line(values: Any, of: Any = line_of) -> list[float]:
            return np.bincount(of, values, len(numbers)).tolist()

        def memory(name: str, space: Space) -> list[float]:
            return by_line(self.by_access[name][:, space].sum(axis=1), line_of_access)

        instructions, lanes = by_line(self.executed), by_line(self.counts.by_op["acting_lanes"] * self.scale)
        shares = self.totals.warp_cycles / self.totals.warp_cycles.sum()
        stalls = {state.name.lower(): by_line(shares[:, state]) for state in State}
        columns = [memory(name, Space.GLOBAL) for name in ("requests", "sectors")]
        columns += [memory(name, Space.SHARED) for name in ("requests", "wavefronts", "conflicts")]
        return tuple(
            LineProfile(
                line,
                instructions[at],
                min(lanes[at] / instructions[at], WARP_SIZE),
                {state: column[at] for state, column in stalls.items()},
                *(column[at] for column in columns),
            )
            for at, line in enumerate(numbers.tolist())
            if instructions[at]
        )
