"""Checking one launch of a program, with what the program knows about its memory."""

from collections.abc import Hashable

from gpulab.execution import ProgressBar, check
from gpulab.execution.checking.byte_sets import Footprint
from gpulab.execution.checking.checker import Surroundings
from gpulab.execution.checking.findings import Finding
from gpulab.host.runtime.checks import faults, streams, unwritten
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.requests import LaunchRequest, in_cuda_terms
from gpulab.host.stream_order import Use
from gpulab.launch.address_space import HEAP, Allocation, Region
from gpulab.ptx.program import Entry
from gpulab.toolchain.clang import is_library_file
from gpulab.toolchain.nvidia_libraries import FOR_EACH

FOUND_BY_RUNNING = ("out_of_bounds", "misaligned", "divergent_barrier")  # the run tells what a GPU makes of them
LAUNCHES_REMEMBERED = 64


def check_launch(context: Context, request: LaunchRequest, stream: int, *, is_repeat: bool) -> list[Finding]:
    """Reports what is wrong, but returns what the run may explain better. A repeat does as the launch last did."""
    known = context.launch_uses
    findings: list[Finding] = []
    if not is_repeat:
        findings, uses = _check(context, request)
        known.pop(request, None)
        known[request] = uses
        if len(known) > LAUNCHES_REMEMBERED:
            del known[next(iter(known))]
    streams.queue(context, request.text, stream, known.get(request, {}), request)
    if is_all_checked(request.function.entry):
        report(context, request, [each for each in findings if each.kind not in FOUND_BY_RUNNING])
    return [each for each in findings if each.kind in FOUND_BY_RUNNING]


def is_all_checked(entry: Entry) -> bool:
    """The kernels of Thrust and CUB have races on purpose, so only their faults count."""
    return entry.name == FOR_EACH or not is_library_file(entry.filename)


def report(context: Context, request: LaunchRequest, findings: list[Finding]) -> None:
    for finding in findings:
        message = f"{faults.heading(context, request)} {in_cuda_terms(finding.message)}"
        context.report(finding.kind, finding.severity, message, faults.place(request.function.entry, finding.lines))


def _check(context: Context, request: LaunchRequest) -> tuple[list[Finding], dict[Hashable, list[Use]]]:
    launch, live = request.launch(context, for_checking=True), context.memory.live
    fresh = {buffer: buffer.history for buffer in live.values() if buffer.history}
    for parameter in launch.entry.parameters:
        buffer = context.memory.find(request.pointers[parameter.name]) if parameter.pointer else None
        if buffer in fresh and parameter.dtype is not None:
            fresh[buffer].parameter = parameter
    footprints: dict[Region, dict[str, Footprint]] = {}
    surroundings = Surroundings(
        context.device,
        written={buffer.allocation: history.written for buffer, history in fresh.items()},
        why_unwritten=lambda region: unwritten.explain_read(context, live[region.base]),
        footprints=footprints if streams.may_overlap(context) else None,
    )
    with ProgressBar(f"Checking {launch.entry.name}", launch) as progress:
        findings = list(check(launch, progress=progress, surroundings=surroundings))
    for buffer in fresh:
        unwritten.note_launch(context, buffer, request)
    uses = {
        streams.memory_of(live.get(region.base) or region): [Use(verb, each.range()) for verb, each in by_verb.items()]
        for region, by_verb in footprints.items()
        if isinstance(region, Allocation) and region.name != HEAP
    }
    return findings, uses
