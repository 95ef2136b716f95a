"""The checker: it watches a launch, hands each event to the detectors, and collects what they find."""

import itertools
from dataclasses import replace

import numpy as np

from gpulab.errors import KernelError
from gpulab.execution.batches import run_batches
from gpulab.execution.checking.async_copies import AsyncCopies
from gpulab.execution.checking.barriers import BarrierChecker
from gpulab.execution.checking.findings import TITLES, Finding, Findings
from gpulab.execution.checking.happens_before import HappensBefore
from gpulab.execution.checking.races import ArrayAccess, Blocks, RaceDetector
from gpulab.execution.checking.roles import roles_in
from gpulab.execution.faults import Fault
from gpulab.execution.interpreter.batch import Batch, Execution
from gpulab.execution.interpreter.decode import decoded
from gpulab.execution.interpreter.observer import Arrival, MemoryAccess, Observer
from gpulab.execution.interpreter.operations import Site
from gpulab.execution.progress import Progress
from gpulab.launch.address_space import HEAP, Allocation, Region
from gpulab.launch.configuration import Launch
from gpulab.launch.lanes import Index, Value
from gpulab.launch.storage import Contents, Piece
from gpulab.ptx.program import Instruction
from gpulab.ptx.slicing import written_places

SAMPLE_TICKS = 10  # reports of progress, after which the check of a sample ends: a second or two


class _OutOfTime(Exception):
    """The check of a sample has run as long as it may."""


def check_sample(launch: Launch) -> Findings:
    """What is wrong in the blocks at the grid's ends and middle, as far as a second or two of work shows."""
    last, row = launch.block_count - 1, launch.grid[0]
    blocks = np.unique(np.clip([0, 1, row - 1, row, last // 2, last // 2 + 1, last - 1, last], 0, last))
    ticks = itertools.count(1)

    def count(_share: float) -> None:
        if next(ticks) > SAMPLE_TICKS:
            raise _OutOfTime

    return check(launch, progress=count, blocks=blocks)


def check(launch: Launch, *, progress: Progress | None = None, blocks: np.ndarray | None = None) -> Findings:
    """What is wrong with a launch of a build for checking. Nothing is changed or printed.

    A fault that is no kind of finding, such as a failed assertion, is raised, unless an earlier error may explain it.
    """
    checker = Checker(launch, range(launch.block_count) if blocks is None else blocks)
    for line, name in launch.entry.unset_reads:
        what, fix = f"Line {line} reads {name}, which has no value yet.", "Give it one where it is declared."
        checker.report(Finding("uninitialized_read", "warning", (line,), what, fix, name))
    contents = Contents("private" if blocks is None else "sampled")
    try:
        run_batches(Execution(launch, contents, checker.fault, guarded=True), checker, blocks, progress)
    except _OutOfTime:
        pass
    except KernelError as error:
        if error.fault.kind in TITLES:
            checker.fault(error.fault)
        elif not any(finding.severity == "error" for finding in checker.findings()):
            raise
    return checker.findings()


class Checker(Observer):
    spaces = ("global", "shared")

    def __init__(self, launch: Launch, blocks: Blocks) -> None:
        kernel = decoded(launch.program, launch.entry, values=True, aliased=False, watching=False)
        self.source, self.roles = launch.entry.source, roles_in(kernel)
        self.written = _written_allocations(launch) if launch.block_count * launch.block_threads > 1 else set()
        self.ordering = HappensBefore(launch, hands_off=any(role.acquires for role in self.roles.values()))
        self.races = RaceDetector(self.ordering, blocks, self.report, polls=kernel.waits)
        self.barriers = BarrierChecker(launch, self.report, self.fault)
        self.found: dict[tuple[str, tuple[int, ...], str], Finding] = {}

    def report(self, finding: Finding) -> None:
        key = (finding.kind, finding.lines, finding.variable)
        if key not in self.found or (finding.severity, self.found[key].severity) == ("error", "warning"):
            self.found[key] = replace(finding, source=self.source)

    def fault(self, fault: Fault) -> None:
        self.report(Finding(fault.kind, "error", fault.lines, fault.what, fault.fix, fault.variable))

    def findings(self) -> Findings:
        return Findings(finding for finding in self.found.values() if not self._is_symptom(finding))

    def _is_symptom(self, finding: Finding) -> bool:
        """Whether another finding is the cause: a store that failed or came late, or threads at another barrier."""
        misaligned = {other.variable for other in self.found.values() if other.kind == "misaligned"}
        if finding.kind == "uninitialized_read" and finding.variable in misaligned:
            return True
        cause = {"uninitialized_read": "race", "divergent_barrier": "divergent_barrier"}.get(finding.kind)
        return any(
            (other.kind, other.severity, other.variable) == (cause, "error", finding.variable)
            and set(finding.lines) < set(other.lines)
            for other in self.found.values()
        )

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.ordering.begin(batch)
        self.races.begin(batch)
        self.copies = AsyncCopies(batch, self.report) if any(each.opcode == "cp" for each in self.roles) else None

    def access(self, access: MemoryAccess) -> None:
        for region, piece, lanes, stored in access.regions:
            if region.space in self.spaces:
                self._touch(access.site, region, piece, lanes, stored)

    def _touch(self, site: Site, region: Region, piece: Piece, lanes: Index, stored: Value) -> None:
        role, modifiers = self.roles[site.instruction], site.instruction.modifiers
        if site.verb != "reads" and ("release" in modifiers or "acq_rel" in modifiers):
            self.ordering.fence(lanes, _scope(site.instruction))
        touch = ArrayAccess(self.batch, site, role, region, piece, lanes, stored)
        if touch.shared and self.copies is not None:
            self.copies.touch(touch)
        if touch.shared or (region in self.written and region.name != HEAP):  # malloc reuses freed memory
            self.races.touch(touch)
        if role.may_signal:
            self.ordering.signal(lanes, releases=site.verb != "reads", acquires=role.acquires)

    def barrier(self, arrivals: list[Arrival], whole_block: bool) -> None:
        present = np.logical_or.reduce([arrival.mask for arrival in arrivals])
        if whole_block:
            self.barriers.passed(self.batch, arrivals, present)
        self.ordering.barrier(present)

    def grid_barrier(self, instruction: Instruction) -> None:
        self.ordering.grid_synced = self.ordering.now

    def warp_barrier(self, arrival: Arrival, members: Value) -> None:
        self.barriers.passed_in_warp(self.batch, arrival, members)
        self.ordering.warp_barrier(arrival.mask, members)

    def fence(self, instruction: Instruction, lanes: Index) -> None:
        if instruction.opcode != "cp":
            self.ordering.fence(lanes, _scope(instruction))
        elif self.copies is not None:
            self.copies.commit_or_wait(lanes, instruction)


def _scope(instruction: Instruction) -> str:
    return "block" if "cta" in instruction.modifiers else "grid"


def _written_allocations(launch: Launch) -> set[Allocation | None]:
    """The global memory that the kernel may write."""
    symbols = {
        place.variable for place in written_places(launch.program, launch.entry) if place.space in (None, "global")
    }
    if None in symbols:
        return set(launch.memory.allocations)
    parameters = zip(launch.entry.function.parameters, launch.parameters, strict=True)
    pointers = [int.from_bytes(data, "little") for variable, data in parameters if variable.symbol in symbols]
    return {*map(launch.memory.nearest, pointers), *launch.variables.load(launch.program)}
