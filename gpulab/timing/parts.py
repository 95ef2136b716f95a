"""Divides a grid into parts that are each timed by a sample: most of its blocks, and any that take far longer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Occupancy
from gpulab.errors import KernelError
from gpulab.execution import FaultHandler
from gpulab.launch import Launch
from gpulab.ptx.loop_control import work_queues
from gpulab.ptx.slicing import branching_instructions
from gpulab.timing import caveats
from gpulab.timing.caveats import Caveat
from gpulab.timing.lowering import Machine
from gpulab.timing.sampling import block_choice, census, doubts, instruction_streams, stragglers
from gpulab.timing.sampling.block_choice import SMShare
from gpulab.timing.sampling.census import Census, NotCounted
from gpulab.timing.sampling.footprint import footprint
from gpulab.timing.sampling.instruction_streams import Counts
from gpulab.timing.sampling.stragglers import BlockRange, Delays
from gpulab.timing.sampling.tracing import Trace, record_trace, with_counts
from gpulab.timing.sm import harness

# How many instructions a trace may run before its loops are cut short. Batch.work says how they are counted.
PILOT_WORK = 10_000
SAMPLE_WORK = 400_000
WIDEST_WORK = 1_200_000  # for a grid whose blocks differ
LEAST_PATIENCE = 60_000  # with a loop whose end cannot be foreseen
ALIKE = 1.02  # blocks whose work differs by less need no new sample
LONGER = 1.25  # than the mean block: then the longest are timed alone too
FAR_LONGER = 3
MUCH_UNTRACED = 0.1  # of a sample's memory instructions

Blocks = NDArray[np.int64]


@dataclass
class Part:
    """Some of the grid's blocks, and a sample of them for the SM to run."""

    share: SMShare
    trace: Trace
    counts: Counts
    load: harness.Workload
    simulated: Blocks
    weight: float = 1  # how often what it does counts towards the totals of the grid


@dataclass
class Division:
    bulk: Part
    stragglers: list[tuple[Part, Delays]]
    census: Census | None = None
    caveats: list[Caveat] = field(default_factory=list)


def share_of(blocks: int, fit: Occupancy) -> SMShare:
    return SMShare(blocks, -(-blocks // fit.device.sm_count), fit.blocks_per_sm)


@dataclass
class Sampler:
    launch: Launch
    machine: Machine
    fit: Occupancy
    on_fault: FaultHandler

    def glance(self, blocks: Blocks) -> Trace:
        """A short trace, which only has to show roughly what the blocks do."""
        return self._impatient_trace(blocks, PILOT_WORK)

    def divide(self, block_instructions: float, *, may_count: bool) -> Division:
        launch, grid = self.launch, BlockRange(range(self.launch.block_count), block_instructions)
        trace = self._impatient_trace(self._spread(grid), SAMPLE_WORK)
        counts = instruction_streams.count(trace, self.machine)
        is_guessed = doubts.has_guessed_trips(launch, trace)
        hides = may_count and doubts.may_hide_long_blocks(launch, trace, self.machine)
        hides = hides and not census.steers_by_constants(launch)
        found = []
        if may_count and (is_guessed or hides) and not self._shares_out_work():
            try:
                counted = census.take(launch, self.machine, self.fit.device, trace, counts, some_will_do=is_guessed)
            except NotCounted as why:
                found = [(caveats.guessed_trips if is_guessed else caveats.may_miss_blocks)(str(why))]
            else:
                found = [caveats.may_miss_blocks(counted.shortfall)] if hides and counted.shortfall else []
                division = self._by_census(counted, trace)
                division.caveats += found
                return division
        if trace.skips["is_guess"].any():
            trace = record_trace(launch, self.machine, trace.blocks, SAMPLE_WORK, self.on_fault)
            counts = instruction_streams.count(trace, self.machine)
        bulk = self._widened_part(grid, trace, counts)
        return Division(bulk, list(self._stragglers_of(bulk)), None, found)

    def _shares_out_work(self) -> bool:
        """Counted one block at a time, the first would take every job from the queue."""
        program, entry = self.launch.program, self.launch.entry
        return not branching_instructions(program, entry, aliased=False).isdisjoint(work_queues(entry.function))

    def _impatient_trace(self, blocks: Blocks, budget: float) -> Trace:
        """Leaving a loop early may lead a thread astray, so an error is believed only from a trace that leaves none."""
        try:
            return record_trace(
                self.launch, self.machine, blocks, budget, self.on_fault, patience=max(budget, LEAST_PATIENCE)
            )
        except KernelError as error:
            if error.fault is None or error.fault.kind != "endless_loop":
                raise
        return record_trace(self.launch, self.machine, blocks, budget, self.on_fault)

    def _sizes(self, share: SMShare, instructions: float) -> tuple[int, int]:
        """How many blocks to simulate, and how many to trace."""
        simulated = block_choice.simulated_count(share, self.launch.block_warps, instructions)
        return simulated, block_choice.traced_count(share, simulated, self.launch.block_warps, instructions)

    def _part(self, share: SMShare, trace: Trace, counts: Counts, simulated: int) -> Part:
        chosen = block_choice.choose(counts.work, simulated, share)
        stream, spans = instruction_streams.streams(trace, self.machine, counts, chosen)
        load = harness.make_workload(self.machine, trace, stream, spans, footprint(trace, self.launch))
        return Part(share, trace, counts, load, trace.blocks[chosen])

    def alone(self, blocks: Blocks, division: Division) -> Part:
        """One block, with the GPU to itself."""
        trace = self._short_trace(blocks, division.census)
        return self._part(share_of(1, self.fit), trace, instruction_streams.count(trace, self.machine), 1)

    # Without a census.

    def _spread(self, stretch: BlockRange) -> Blocks:
        share = share_of(stretch.blocks.stop - stretch.blocks.start, self.fit)
        return stretch.blocks.start + block_choice.spread(self._sizes(share, stretch.instructions)[1], share)

    def _widened_part(self, stretch: BlockRange, trace: Trace, counts: Counts) -> Part:
        launch, share = self.launch, share_of(stretch.blocks.stop - stretch.blocks.start, self.fit)
        simulated, traced = self._sizes(share, stretch.instructions)
        wider = block_choice.widened_count(counts.work, simulated, share, launch.block_warps, WIDEST_WORK / trace.work)
        if wider > traced:
            blocks = stretch.blocks.start + block_choice.spread(wider, share)
            trace = record_trace(launch, self.machine, blocks, 2 * WIDEST_WORK, self.on_fault)
            counts = instruction_streams.count(trace, self.machine)
        return self._part(share, trace, counts, simulated)

    def _stragglers_of(self, bulk: Part) -> Iterator[tuple[Part, Delays]]:
        launch, machine = self.launch, self.machine

        def work_of(*blocks: int) -> NDArray[np.float64]:
            trace = record_trace(launch, machine, np.array(blocks), PILOT_WORK, lambda _: None)
            return instruction_streams.count(trace, machine).work

        if any(function.loops for function in launch.program.reachable(launch.entry.function)):
            for stretch in stragglers.find(bulk.trace.blocks, bulk.counts.work, launch.block_count, work_of):
                trace = record_trace(launch, machine, self._spread(stretch), SAMPLE_WORK, self.on_fault)
                part = self._widened_part(stretch, trace, instruction_streams.count(trace, machine))
                part.weight = 0 if stretch.is_sampled else 1
                yield part, stragglers.of_range(stretch, launch.block_count)

    # With one.

    def _by_census(self, counted: Census, first: Trace) -> Division:
        launch, work = self.launch, counted.work
        scale = launch.block_count / len(work)
        _, traced = self._sizes(share_of(launch.block_count, self.fit), max(float(np.median(work)), 1))
        is_outlier = stragglers.outliers(counted, traced)
        share = share_of(launch.block_count - round(is_outlier.sum() * scale), self.fit)
        usual, usual_work = counted.blocks[~is_outlier], work[~is_outlier]
        simulated, traced = self._sizes(share, max(usual_work.mean(), 1))
        is_alike = usual_work.max() < ALIKE * usual_work.mean() and np.isin(first.blocks, usual).all()
        if len(usual) < traced:
            blocks = block_choice.spread(traced, share)
        elif is_alike and len(first.blocks) >= simulated:
            blocks = first.blocks
        else:
            blocks = usual[block_choice.stratified(usual_work, traced)]
        trace = first if np.array_equal(blocks, first.blocks) else self._impatient_trace(blocks, SAMPLE_WORK)
        trace = with_counts(trace, self.machine, counted.visits_of(blocks))
        bulk = self._part(share, trace, instruction_streams.count(trace, self.machine), simulated)
        parts = [bulk]
        division = Division(bulk, [], counted)
        if counted.path_cycles.max() > LONGER * counted.path_cycles.mean():
            delays = stragglers.of_census(counted, is_outlier, bulk.simulated)
            parts.append(self._longest(counted, delays.held_slots * scale, work[is_outlier].sum() * scale))
            division.stragglers.append((parts[-1], delays))
        if counted.path_cycles.max() > FAR_LONGER * counted.path_cycles.mean():
            division.caveats.append(caveats.UNEVEN)
        if bulk.trace.skips["is_guess"].any():
            division.caveats.append(caveats.CUT_LOOP)
        if any(self._untraced_share(part) > MUCH_UNTRACED for part in parts):
            division.caveats.append(caveats.UNTRACED)
        return division

    def _longest(self, counted: Census, like_the_longest: float, outlying_work: float) -> Part:
        """As many of the longest blocks as meet on one SM. They stand for all the outliers."""
        share = share_of(max(round(like_the_longest), 1), self.fit)
        together = min(share.blocks, share.resident, len(counted.blocks))
        places = np.sort(np.argsort(counted.path_cycles, kind="stable")[-together:])
        trace = self._short_trace(counted.blocks[places], counted)
        share = SMShare(math.ceil(share.sms * together), together, share.resident)
        part = self._part(share, trace, instruction_streams.count(trace, self.machine), together)
        part.weight = outlying_work / (counted.work[places].mean() * share.grid_blocks)
        return part

    def _short_trace(self, blocks: Blocks, counted: Census | None) -> Trace:
        """Of a few blocks."""
        trace = self._impatient_trace(blocks, SAMPLE_WORK / 4)
        return trace if counted is None else with_counts(trace, self.machine, counted.visits_of(blocks))

    def _untraced_share(self, part: Part) -> float:
        accessing = self.machine.ops["access"] >= 0
        runs = part.counts.by_op["warps"] * accessing
        return float(runs[np.isin(self.machine.ops["block"], part.trace.untraced)].sum() / max(runs.sum(), 1))
