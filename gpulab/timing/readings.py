"""When each warp of a block reads the clock: the whole block is traced, and run on the simulated SM.

A profile may cut long loops short. Here every trip runs, since what a load finds in a cache depends on all before it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Device, occupancy
from gpulab.devices.residency import register_room
from gpulab.execution import estimate
from gpulab.launch import Launch
from gpulab.launch.clock import Readings
from gpulab.ptx.slicing import steering_instructions
from gpulab.timing.grid.sm_figures import figures_for
from gpulab.timing.lowering import Machine, lower
from gpulab.timing.sampling import instruction_streams
from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sampling.footprint import Footprint, footprint
from gpulab.timing.sampling.tracing import record_trace
from gpulab.timing.sm import harness
from gpulab.timing.sm.memory_system import BUFFER
from gpulab.timing.tables import Action

MOST_STEPS = 8_000_000  # instructions of one warp
MOST_BLOCK_STEPS = 30_000_000  # and of all its warps together
ROUNDS = 4  # of tracing, for a kernel whose path depends on what it reads
COLD, WARM, STACK = range(3)

InL2 = Callable[[Footprint], NDArray[np.bool_]]  # which of these lines L2 holds when the launch begins


class TooLong(Exception):
    """The block runs more instructions than are simulated one by one."""


def find_readings(launch: Launch, device: Device, max_registers: int | None, in_l2: InL2) -> tuple[Readings, bool]:
    """The readings, and whether a run that gets them takes the path that was timed."""
    steps = estimate(launch).steps
    if steps > MOST_STEPS or steps * launch.block_warps > MOST_BLOCK_STEPS:
        raise TooLong
    machine = lower(launch.program, launch.entry, device, max_registers, None)
    if machine.registers > (room := register_room(device, launch.block_threads)):
        machine = lower(launch.program, launch.entry, device, room, None)
    readings = _time_block(launch, machine, device, in_l2)
    if steering_instructions(launch.program, launch.entry, aliased=True).isdisjoint(readings):
        return readings, True
    for _ in range(ROUNDS - 1):
        given = readings
        readings = _time_block(replace(launch, clock=replace(launch.clock, readings=given)), machine, device, in_l2)
        if given.keys() == readings.keys() and all(np.array_equal(given[each], readings[each]) for each in given):
            return readings, True
    return readings, False


def _time_block(launch: Launch, machine: Machine, device: Device, in_l2: InL2) -> Readings:
    only_block = np.zeros(1, np.int64)
    trace = record_trace(launch, machine, only_block, np.inf, lambda _: None)  # the run itself reports faults
    counts = instruction_streams.count(trace, machine)
    if counts.lengths.sum() > MOST_BLOCK_STEPS:
        raise TooLong
    stream, spans = instruction_streams.streams(trace, machine, counts, only_block)
    (reads,) = np.nonzero((machine.ops["action"] == Action.CLOCK)[stream["op"]])
    stream["request"][reads] = np.arange(len(reads))

    # With no other SM at work, a line is either in L2 already or comes from DRAM for this one.
    touched = footprint(trace, launch)
    buffers = np.ones(3, BUFFER)
    buffers["access_bytes"], buffers["written_share"], buffers["filled_share"] = device.dram_access_bytes, 0, 0
    buffers["far_cycles"] = 0
    for share in ("fetched_share", "first_cold_share", "cold_share"):
        buffers[share][WARM] = 0
    touched = replace(touched, buffers=np.where(in_l2(touched), WARM, COLD))
    load = harness.make_workload(machine, trace, stream, spans, touched)
    load.readings = np.zeros(len(reads), np.int64)
    fit = occupancy(device, launch.block_threads, machine.registers, launch.shared_bytes)
    figures = figures_for(device, fit, SMShare(1, 1, fit.blocks_per_sm), 0.0, len(touched.lines), load.stack_lines)
    harness.run(load, device, fit, figures, buffers, (1, 1))

    ops, warps = stream["op"][reads], np.searchsorted(spans[0, :, 1], reads, side="right")
    chosen = {instruction: np.isin(ops, numbers) for instruction, numbers in machine.clock_reads.items()}
    return {
        instruction: _by_warp(load.readings[own], warps[own], launch.block_warps)
        for instruction, own in chosen.items()
        if own.any()
    }


def _by_warp(cycles: NDArray[np.int64], warps: NDArray[np.intp], block_warps: int) -> NDArray[np.int64]:
    """A row for each warp. A short one is filled up with its last reading."""
    turns = np.arange(len(warps)) - np.searchsorted(warps, warps)
    table = np.zeros((block_warps, turns.max() + 1), np.int64)
    table[warps, turns] = cycles
    return np.maximum.accumulate(table, axis=1)
