"""Profiling a launch, from end to end: lower it, trace a sample, run that on one SM, and scale up to the grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Device, Occupancy, occupancy
from gpulab.devices.residency import register_room
from gpulab.errors import LaunchError
from gpulab.execution import FaultHandler, raise_fault
from gpulab.launch import Launch
from gpulab.launch.configuration import is_whole
from gpulab.ptx.listing import ptx_by_line
from gpulab.timing.grid import l2_sharing, waves
from gpulab.timing.grid.counters import GridCounters
from gpulab.timing.grid.scaling import Sums, scale_up
from gpulab.timing.grid.sm_figures import figures_for
from gpulab.timing.grid.waste import waste
from gpulab.timing.lowering import Machine, lower
from gpulab.timing.profile import Profile, Sample, Timeline
from gpulab.timing.sampling import block_choice, instruction_streams, stragglers
from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sampling.footprint import footprint
from gpulab.timing.sampling.stragglers import BlockRange
from gpulab.timing.sampling.tracing import Trace, record_trace
from gpulab.timing.sm import harness

# How many instructions a trace may run before its loops are cut short. Batch.work says how they are counted.
PILOT_WORK = 10_000
SAMPLE_WORK = 400_000
WIDEST_WORK = 1_200_000  # for a grid whose blocks differ
TYPICAL_ISSUE_RATE = 0.5


@dataclass
class Part:
    """Some of the grid's blocks, and a sample of them for the SM to run."""

    stretch: BlockRange
    share: SMShare
    trace: Trace
    counts: instruction_streams.Counts
    load: harness.Workload


@dataclass
class TracedLaunch:
    """All that is known of a launch before any of it is timed."""

    launch: Launch
    machine: Machine
    occupancy: Occupancy
    neighbours: l2_sharing.Neighbours
    whole: Part
    stragglers: list[Part]


def profile_launch(
    launch: Launch,
    device: Device,
    registers: int | None = None,
    max_registers: int | None = None,
    on_fault: FaultHandler = raise_fault,
) -> Profile:
    """`registers` is what each thread is given, and `max_registers` what the assembler may plan for."""
    return time_launch(trace_launch(launch, device, registers, max_registers, on_fault), device)


def trace_launch(
    launch: Launch,
    device: Device,
    registers: int | None,
    max_registers: int | None,
    on_fault: FaultHandler = raise_fault,
) -> TracedLaunch:
    machine = lower(launch.program, launch.entry, device, max_registers, _checked(registers, device))
    if registers is None and machine.registers > (room := register_room(device, launch.block_threads)):
        # The registers that only buy a better order are the least sure part of the estimate. They refuse no launch.
        tight = lower(launch.program, launch.entry, device, room, None)
        machine = machine if tight.spill_words else tight
    fit = occupancy(device, launch.block_threads, machine.registers, launch.shared_bytes)
    if fit.problem:
        raise LaunchError(fit.problem)
    share = _share(launch.block_count, fit)

    blocks, axes = block_choice.pilot_blocks(launch)
    pilot = record_trace(launch, machine, blocks, PILOT_WORK, on_fault)
    block_instructions = float(instruction_streams.count(pilot, machine).work.mean())
    start_cycles = block_instructions / TYPICAL_ISSUE_RATE / device.schedulers_per_sm / share.sms
    start_cycles = max(start_cycles, device.block_start_cycles)
    first_wave = share.sms * min(share.resident, share.blocks)
    near = l2_sharing.neighbours(footprint(pilot, launch), axes, launch, device, start_cycles, first_wave)

    def work_of(*blocks: int) -> NDArray[np.float64]:
        trace = record_trace(launch, machine, np.array(blocks), PILOT_WORK, lambda _: None)
        return instruction_streams.count(trace, machine).work

    whole = _part(launch, machine, fit, BlockRange(range(launch.block_count), block_instructions), on_fault)
    loops = any(function.loops for function in launch.program.reachable(launch.entry.function))
    heavy = stragglers.find(whole.trace.blocks, whole.counts.work, launch.block_count, work_of) if loops else ()
    return TracedLaunch(
        launch, machine, fit, near, whole, [_part(launch, machine, fit, each, on_fault) for each in heavy]
    )


def _share(blocks: int, fit: Occupancy) -> SMShare:
    return SMShare(blocks, -(-blocks // fit.device.sm_count), fit.blocks_per_sm)


def _part(launch: Launch, machine: Machine, fit: Occupancy, stretch: BlockRange, on_fault: FaultHandler) -> Part:
    first, share = stretch.blocks.start, _share(stretch.blocks.stop - stretch.blocks.start, fit)
    simulated = block_choice.simulated_count(share, launch.block_warps, stretch.instructions)
    traced = block_choice.traced_count(share, simulated, launch.block_warps, stretch.instructions)
    sample = record_trace(launch, machine, first + block_choice.spread(traced, share), SAMPLE_WORK, on_fault)
    counts = instruction_streams.count(sample, machine)
    wider = block_choice.widened_count(counts.work, simulated, share, launch.block_warps, WIDEST_WORK / sample.work)
    if wider > traced:
        sample = record_trace(launch, machine, first + block_choice.spread(wider, share), 2 * WIDEST_WORK, on_fault)
        counts = instruction_streams.count(sample, machine)
    chosen = block_choice.choose(counts.work, simulated, share)
    stream, spans = instruction_streams.streams(sample, machine, counts, chosen)
    load = harness.make_workload(machine, sample, stream, spans, footprint(sample, launch))
    return Part(stretch, share, sample, counts, load)


def _simulate(traced: TracedLaunch, part: Part, device: Device) -> tuple[harness.Simulation, float, Sums]:
    """The run, the cycles that all of the part takes, and what it does."""
    share, load, counts, fit = part.share, part.load, part.counts, traced.occupancy
    simulated, touched = len(load.spans), load.footprint
    figures = figures_for(device, fit, share, l2_sharing.hottest_share(touched), len(touched.lines), load.stack_lines)
    buffers = l2_sharing.buffers(touched, len(counts.work), traced.neighbours, share, traced.launch, device)
    run = harness.run(load, device, fit, figures, buffers, waves.steady_stretch(share, simulated))
    totals = waves.extrapolate(run, counts.work.mean() * share.blocks if simulated < share.blocks else None)
    return (
        run,
        totals.cycles + part.trace.waited_cycles * -(-share.blocks // share.resident),
        scale_up(load, part.trace, counts, totals, share, fit, len(traced.launch.memory.allocations)),
    )


def time_launch(traced: TracedLaunch, device: Device) -> Profile:
    launch, machine, share, counts = traced.launch, traced.machine, traced.whole.share, traced.whole.counts
    run, without, sums = _simulate(traced, traced.whole, device)
    cycles, simulated = without, len(traced.whole.load.spans)
    for part in traced.stragglers:
        _, alone, more = _simulate(traced, part, device)
        cycles = max(cycles, stragglers.end_cycles(share, without, part.stretch, alone))
        if not part.stretch.counted:
            sums, simulated = sums + more, simulated + len(part.load.spans)
    cycles += device.launch_overhead_us * device.clock_mhz
    tally = GridCounters(machine, sums, share.grid_blocks, traced.occupancy, cycles)
    return Profile(
        kernel=launch.entry.name,
        source=launch.entry.source or launch.program.source,
        device=device,
        grid=launch.grid,
        block=launch.block,
        shared_bytes=launch.shared_bytes,
        seconds=float(cycles / device.clock_mhz / 1e6),
        cycles=round(cycles),
        registers=machine.registers,
        registers_needed=machine.registers_needed,
        registers_are_counted=machine.is_counted,
        spill_bytes=4 * machine.spill_words,
        occupancy=traced.occupancy,
        achieved_occupancy=tally.achieved_occupancy(),
        stalls=tally.stalls(),
        counters=tally.counters(),
        utilization=tally.utilization(),
        flops=tally.flops(),
        lines=tally.lines(),
        ptx=ptx_by_line(launch.program, launch.entry),
        sample=Sample(simulated, share.grid_blocks, min(float(counts.lengths.sum() / counts.work.sum()), 1.0)),
        timeline=_timeline(run, machine),
        waste=waste(machine, sums, launch, device),
    )


def _checked(registers: int | None, device: Device) -> int | None:
    if registers is None:
        return None
    if not is_whole(registers) or not 1 <= registers <= device.max_registers_per_thread:
        raise LaunchError(
            f"registers must be a whole number from 1 to {device.max_registers_per_thread}, the most that a thread"
            f" can have on the {device.name}, not {registers!r}. Leave it out to give the kernel what it needs."
        )
    return int(registers)


def _timeline(run: harness.Simulation, machine: Machine) -> Timeline:
    first = int(run.progress["timeline_from"])
    shown = np.s_[:, : int(run.progress["cycles"]) - first]
    return Timeline(first, run.stats.timeline_states[shown], machine.ops["line"].take(run.stats.timeline_ops[shown]))
