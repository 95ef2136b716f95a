"""Streams, events and callbacks. Their times are those of the schedule, so they are simulated."""

import numpy as np

from gpulab.host.runtime.api import CallFailed, Code, flag, handles
from gpulab.host.runtime.context import Context, Event

FIRST_HANDLE = 0x5100_0000
PRIORITIES = (0, -5)  # the least and the greatest; they are accepted, and change nothing
POLLS_UNTIL_READY = 8  # each poll that is too early brings the host this much nearer, so that a spin soon ends


def _new_handle(context: Context, out: int) -> int:
    context.handles_made += 1
    handle = FIRST_HANDLE + 16 * context.handles_made
    context.store_result(out, handle, np.uint64)
    return handle


def _event(context: Context, handle: int) -> Event:
    if handle not in context.events:
        reason = "got an event that was never created, or has been destroyed. Call cudaEventCreate first."
        raise CallFailed(Code.InvalidResourceHandle, reason)
    return context.events[handle]


def _poll(context: Context, ready_seconds: float) -> int | None:
    schedule = context.schedule
    early_seconds = ready_seconds - schedule.host_seconds
    if early_seconds <= 0:
        context.learn_outcome()
        return None
    schedule.host_seconds += early_seconds / POLLS_UNTIL_READY + schedule.link.launch_seconds / POLLS_UNTIL_READY + 1e-9
    return Code.NotReady


@handles("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def create_stream(context: Context, out: int, flags: int = 0) -> None:
    number = context.add_stream(_new_handle(context, out))
    if flags & flag("cudaStreamNonBlocking"):
        context.schedule.non_blocking.add(number)


@handles("cudaDeviceGetStreamPriorityRange")
def priority_range(context: Context, *outs: int) -> None:
    for out, priority in zip(outs, PRIORITIES, strict=True):
        if out:
            context.store_result(out, priority, np.int32)


@handles("cudaStreamDestroy")
def destroy_stream(context: Context, stream: int) -> None:
    if context.streams.pop(stream, None) is None:
        raise CallFailed(
            Code.InvalidResourceHandle, "got a stream that cudaStreamCreate did not make, or a destroyed one."
        )


@handles("cudaStreamSynchronize")
def synchronize_stream(context: Context, stream: int) -> None:
    context.wait(context.stream(stream))


@handles("cudaStreamQuery")
def query_stream(context: Context, stream: int) -> int | None:
    return _poll(context, context.schedule.finished_seconds(context.stream(stream)))


@handles("cudaStreamWaitEvent")
def wait_for_event(context: Context, stream: int, event: int) -> None:
    context.schedule.hold(context.stream(stream), _event(context, event).seconds or 0.0)


@handles("cudaStreamAddCallback")
def add_callback(context: Context, stream: int, callback: int, data: int) -> None:
    context.stream(stream)
    status = context.pending_fault
    context.hand_over_results()
    context.child.call(callback, stream, status, data)


@handles("cudaLaunchHostFunc")
def launch_host_function(context: Context, stream: int, function: int, data: int) -> None:
    context.stream(stream)
    if not context.pending_fault:
        context.hand_over_results()
        context.child.call(function, data)


@handles("cudaEventCreate", "cudaEventCreateWithFlags")
def create_event(context: Context, out: int, flags: int = 0) -> None:
    context.events[_new_handle(context, out)] = Event(timed=not flags & flag("cudaEventDisableTiming"))


@handles("cudaEventDestroy")
def destroy_event(context: Context, event: int) -> None:
    _event(context, event)
    del context.events[event]


@handles("cudaEventRecord")
def record_event(context: Context, event: int, stream: int) -> None:
    _event(context, event).seconds = context.schedule.record(context.stream(stream))
    context.is_timing = context.executable.reads_times


@handles("cudaEventSynchronize")
def synchronize_event(context: Context, event: int) -> None:
    context.schedule.wait_until(_event(context, event).seconds or 0.0)
    context.learn_outcome()


@handles("cudaEventQuery")
def query_event(context: Context, event: int) -> int | None:
    return _poll(context, _event(context, event).seconds or 0.0)


@handles("cudaEventElapsedTime")
def elapsed_time(context: Context, out: int, start_handle: int, end_handle: int) -> int | None:
    start, end = _event(context, start_handle), _event(context, end_handle)
    if not (start.timed and end.timed):
        raise CallFailed(Code.InvalidResourceHandle, "got an event that was made with cudaEventDisableTiming.")
    if start.seconds is None or end.seconds is None:
        raise CallFailed(
            Code.InvalidResourceHandle, "got an event that was never recorded. Call cudaEventRecord on both."
        )
    early_seconds = max(start.seconds, end.seconds) - context.schedule.host_seconds
    if early_seconds > context.schedule.link.launch_seconds:
        message = (
            "cudaEventElapsedTime gives no time, since the event has not happened yet. Call cudaEventSynchronize first."
        )
        context.report("not_ready", "error", message)
        return _poll(context, max(start.seconds, end.seconds))
    context.store_result(out, (end.seconds - start.seconds) * 1e3, np.float32)
    return None
