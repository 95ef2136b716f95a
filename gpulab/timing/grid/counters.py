"""The figures of a profile, for the whole grid and under Nsight Compute's names."""

from dataclasses import dataclass

import numpy as np

from gpulab.devices import WARP_SIZE, Occupancy
from gpulab.launch.coalescing import SECTOR_BYTES
from gpulab.timing.grid.scaling import Sums
from gpulab.timing.grid.sm_figures import shared_carve_out_bytes
from gpulab.timing.lowering import Machine
from gpulab.timing.lowering.ops import KINDS
from gpulab.timing.profile import LineProfile
from gpulab.timing.states import State
from gpulab.timing.tables import NONE, Access, Action, Pipe, Space

PIPES = {"fp32": Pipe.FP32, "int": Pipe.INT, "fp64": Pipe.FP64, "tensor": Pipe.TENSOR}


@dataclass
class GridCounters:
    machine: Machine
    sums: Sums
    grid_blocks: int
    occupancy: Occupancy
    cycles: float  # with the launch's own overhead

    def achieved_occupancy(self) -> float:
        return min(self.sums.occupied_cycles / self.sums.active_cycles, self.occupancy.ratio)

    def stalls(self) -> dict[str, float]:
        cycles = self.sums.warp_cycles.sum(axis=0)
        return {state.name.lower(): float(cycles[state] / cycles[State.SELECTED]) for state in State}

    def counters(self) -> dict[str, float]:
        device, sums, traffic = self.occupancy.device, self.sums, self.sums.traffic
        stalls, achieved = self.stalls(), self.achieved_occupancy()
        issued = achieved * device.max_warps_per_sm / device.schedulers_per_sm / sum(stalls.values())
        l2_sectors = traffic["l2_read_sectors"] + traffic["l2_write_sectors"] + traffic["l2_atomic_sectors"]
        far = 1 - 1 / device.l2_partitions  # a write or a miss that belongs to another partition counts there too
        counters = {
            "dram__bytes_read.sum": traffic["dram_read_bytes"],
            "dram__bytes_write.sum": traffic["dram_write_bytes"],
            # Nsight Compute has no metric for these two.
            "gpulab__inst_executed_op_barrier.sum": sums.warps[self.machine.ops["action"] == Action.BARRIER].sum(),
            "gpulab__inst_executed_op_shuffle.sum": sums.warps[self.machine.ops["action"] == Action.SHUFFLE].sum(),
            "l1tex__t_sector_hit_rate.pct": 100 * traffic["l1_hits"] / max(traffic["l1_sectors"], 1),
            "launch__shared_mem_config_size": shared_carve_out_bytes(self.occupancy),
            "lts__t_sector_hit_rate.pct": 100 * (1 - traffic["l2_misses"] / max(l2_sectors, 1)),
            "lts__t_sectors_op_read.sum": traffic["l2_read_sectors"] + far * traffic["l2_misses"],
            "lts__t_sectors_op_write.sum": (1 + far) * traffic["l2_write_sectors"],
            "lts__t_sectors_srcunit_tex_op_read.sum": traffic["l2_read_sectors"],
            "lts__t_sectors_srcunit_tex_op_write.sum": traffic["l2_write_sectors"],
            "sm__cycles_active.avg": sums.active_cycles / device.sm_count,
            "sm__cycles_elapsed.max": self.cycles,
            "sm__warps_active.avg.pct_of_peak_sustained_active": 100 * achieved,
            "smsp__inst_executed.sum": self.sums.warps.sum(),
            "smsp__issue_active.avg.pct_of_peak_sustained_active": 100 * issued,
            "smsp__thread_inst_executed.sum": sums.lanes.sum(),
            "smsp__warps_eligible.avg.per_cycle_active": issued * (1 + stalls["not_selected"]),
        }
        for op, kind in (("ld", Access.LOAD), ("st", Access.STORE)):
            requests, sectors, wavefronts, conflicts = (
                each[:, :, kind].sum(axis=0) for each in (sums.requests, sums.sectors, sums.wavefronts, sums.conflicts)
            )
            ops, action = self.machine.ops, Action.LOAD if kind == Access.LOAD else Action.STORE
            spilled = self.sums.warps[(ops["spill"] != NONE) & (ops["action"] == action)].sum()
            counters |= {
                f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum": conflicts[Space.SHARED],
                f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum": wavefronts[Space.SHARED],
                f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum": requests[Space.GLOBAL],
                f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum": sectors[Space.GLOBAL],
                f"l1tex__t_sectors_pipe_lsu_mem_local_op_{op}.sum": sectors[Space.LOCAL] + 4 * spilled,
                f"smsp__inst_executed_op_shared_{op}.sum": requests[Space.SHARED],
            }
        whole = (".sum", ".max", "_size")
        return {
            name: float(round(value) if name.endswith(whole) else value) for name, value in sorted(counters.items())
        }

    def utilization(self) -> dict[str, float]:
        """Shares of the whole chip's peak, over the whole launch."""
        device, ops, traffic = self.occupancy.device, self.machine.ops, self.sums.traffic
        sm_cycles = device.sm_count * self.cycles
        pipe_cycles = self.sums.warps * ops["pipe_cycles"] / device.schedulers_per_sm
        busy = {
            "issue": self.sums.warps.sum() / device.schedulers_per_sm,
            **{name: pipe_cycles[ops["pipe"] == pipe].sum() for name, pipe in PIPES.items()},
            "sfu": pipe_cycles[ops["action"] == Action.SPECIAL].sum(),
            "l1": traffic["l1_cycles"],
            "l1_to_l2": traffic["l2_write_cycles"],
            "l2": traffic["l2_read_sectors"] * SECTOR_BYTES / device.l2_bytes_per_cycle_per_sm,
            "atomics": self.sums.atomic_cycles * device.sm_count,
            "block_starts": self.grid_blocks * device.block_start_cycles * device.sm_count,
        }
        busy["int"] = max(busy["int"], pipe_cycles[ops["pipe"] == Pipe.MULTIPLY].sum())
        dram_bytes = traffic["dram_read_bytes"] + traffic["dram_write_bytes"]
        busy["dram"] = dram_bytes / (device.dram_gb_per_s * 1e3 / device.clock_mhz) * device.sm_count
        return {name: float(min(cycles / sm_cycles, 1)) for name, cycles in busy.items()}

    def flops(self) -> dict[str, float]:
        flops = dict.fromkeys(("fp16", "fp32", "fp64", "tensor"), 0.0)
        for kind, lanes in zip(self.machine.kinds, self.sums.acting_lanes.tolist(), strict=True):
            if each := KINDS[kind].flops:
                flops[each[0]] += each[1] * lanes
        return flops

    def lines(self) -> tuple[LineProfile, ...]:
        ops = self.machine.ops
        numbers, line_of = np.unique(ops["line"], return_inverse=True)
        accessing = ops["access"] != NONE
        line_of_access = np.zeros(len(self.machine.accesses), np.intp)
        line_of_access[ops["access"][accessing]] = line_of[accessing]

        def by_line(values: np.ndarray, of: np.ndarray = line_of) -> list[float]:
            return np.bincount(of, values, len(numbers)).tolist()

        def memory(space: Space, *tables: np.ndarray) -> list[list[float]]:
            return [by_line(each[:, space].sum(axis=1), line_of_access) for each in tables]

        instructions, lanes = by_line(self.sums.warps), by_line(self.sums.acting_lanes)
        shares = self.sums.warp_cycles / self.sums.warp_cycles.sum()
        stalls = {state.name.lower(): by_line(shares[:, state]) for state in State}
        columns = memory(Space.GLOBAL, self.sums.requests, self.sums.sectors)
        columns += memory(Space.SHARED, self.sums.requests, self.sums.wavefronts, self.sums.conflicts)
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
