"""Races between streams, and between a stream and the host.

gpulab does each piece of work at the call that queues it, so the program gets the results that its author hoped for.
Whether a GPU must give them too is decided by stream_order.py.
"""

import zlib
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from gpulab.execution.checking.byte_sets import ByteRange
from gpulab.host.runtime.context import Context, SourceInFlight
from gpulab.host.runtime.memory import Buffer
from gpulab.host.stream_order import Clash, Use, Work
from gpulab.host.streams import DEFAULT_STREAM
from gpulab.launch import Allocation

STREAM_FIX = (
    "Put both in one stream, or call cudaEventRecord after the first and cudaStreamWaitEvent before the second."
)


class Variable(NamedTuple):
    """Copies and kernels know a __device__ or __constant__ variable by different addresses, but its bytes are one."""

    name: str
    data_address: int


def memory_of(held: Buffer | Allocation) -> Hashable:
    if isinstance(held, Buffer) and not held.variable:
        return held
    return Variable(held.variable if isinstance(held, Buffer) else held.name, np.asarray(held.data).ctypes.data)


def may_overlap(context: Context) -> bool:
    """Whether it is worth learning which bytes a kernel touches."""
    return (
        context.streams_made > 0
        or any("cudaStream" in unit.source for unit in context.executable.units)
        or any(buffer.is_shared for buffer in context.memory.live.values())
    )


def queue_call(context: Context, stream: int, *touches: tuple[Buffer | None, str, ByteRange]) -> None:
    """The call that is being answered queues work which touches these bytes. None is ordinary host memory."""
    uses: dict[Hashable, list[Use]] = {}
    for buffer, verb, touched in touches:
        if buffer is not None:
            uses.setdefault(memory_of(buffer), []).append(Use(verb, touched))
    task = tuple((buffer, verb, touched.start, touched.end) for buffer, verb, touched in touches)
    work = queue(context, context.call.name, stream, uses, (context.call.caller, task))
    is_written = {buffer for buffer, verb, _ in touches if verb != "reads"}
    for buffer, _, touched in touches if context.call.name.endswith("Async") else ():
        if buffer and buffer.kind == "pinned" and buffer not in is_written and touched.bits is None:
            context.sources_in_flight.append(SourceInFlight(work, buffer, touched, _checksum(buffer, touched)))


def queue(context: Context, name: str, stream: int, uses: dict[Hashable, list[Use]], task: Hashable) -> Work:
    """Comes before the work is done."""
    work = Work(name, context.call.caller, stream, uses, task)
    for clash in context.order.queue(work):
        _report(context, work, clash)
    written = [(memory, use.bytes) for memory, each in uses.items() for use in each if use.verb != "reads"]
    for source in list(context.sources_in_flight):
        if any(memory is source.buffer and touched.overlaps(source.bytes) for memory, touched in written):
            _settle(context, source)
    return work


def _report(context: Context, work: Work, clash: Clash) -> None:
    earlier, memory = clash.earlier, clash.memory
    what = context.describe(memory) if isinstance(memory, Buffer) else f"the variable {getattr(memory, 'name', '')}"
    there = f" at {where}" if (where := context.where(earlier.caller)) else ""
    message = (
        f"A race between streams on {what}: {work.name} {clash.verb} it in {_name(work.stream)}, and "
        f"{earlier.name}{there} {clash.earlier_verb} it in {_name(earlier.stream)}. Nothing makes one wait for "
        "the other, so on a GPU either may come first."
    )
    if DEFAULT_STREAM in (work.stream, earlier.stream):
        message += " A stream made with cudaStreamNonBlocking does not wait for the default stream, nor that for it."
    if work.task == earlier.task and all(len(each) == 1 for each in work.uses.values()):
        fix = "The two do the same work, so the results agree. If each stream is meant to have a part, add its offset."
        context.report("race", "warning", f"{message} {fix}")
    else:
        context.report("race", "error", f"{message} {STREAM_FIX}")


def _name(stream: int) -> str:
    return "the default stream" if stream == DEFAULT_STREAM else f"stream {stream}"


# The host's side


def _checksum(buffer: Buffer, touched: ByteRange) -> int:
    return zlib.crc32(buffer.data[touched.start : touched.end].data)


def _settle(context: Context, source: SourceInFlight) -> None:
    """The host's writes cannot be seen, but it shows if the source of a copy has changed since the call."""
    context.sources_in_flight.remove(source)
    work, buffer, touched, checksum = source
    if buffer.is_live and not context.has_callbacks and _checksum(buffer, touched) != checksum:
        message = (
            f"The host changes {context.describe(buffer)} while {work.name} may still be reading it: that call returns "
            "at once, so a GPU may get the new values. Wait for the copy first, as with cudaStreamSynchronize, or give "
            "each copy a buffer of its own."
        )
        context.report("race", "error", message, context.where(work.caller))


def after_call(context: Context) -> None:
    """Any wait hands the host all results. Those of streams that it has not waited for are taken back here."""
    for source in [each for each in context.sources_in_flight if context.order.has_ended(each.work)]:
        _settle(context, source)
    if context.has_callbacks:  # through which the host may learn that work has ended
        return
    protected = set(context.pending_writes)
    for work in context.order.unfinished():
        for buffer, uses in work.uses.items():
            if isinstance(buffer, Buffer) and buffer.is_shared and buffer.is_live and buffer not in protected:
                for touched in (use.bytes for use in uses if use.verb == "writes" and use.bytes.bits is None):
                    writer = f"{work.name}, in {_name(work.stream)},"
                    context.protect_until_wait(buffer, buffer.base + touched.start, buffer.base + touched.end, writer)
