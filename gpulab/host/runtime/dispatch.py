"""Answers a program's calls, keeps CUDA's error state, and explains how the program ended."""

import signal

from gpulab.host.child import Call
from gpulab.host.runtime import allocation, copies, device, events, launches, modules  # noqa: F401 (they fill HANDLERS)
from gpulab.host.runtime.api import ERROR_NAMES, HANDLERS, WORK_AFTER_A_FAULT, CallFailed
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.copies import NULL_PAGE_BYTES

RESUME, TERMINATE = 0, 1


def answer(context: Context, call: Call) -> int:
    """The call's error code."""
    if call.clock_seconds > context.schedule.host_seconds + 1e-9:  # less is the rounding to whole nanoseconds
        context.schedule.wait_until(call.clock_seconds)
    if call.name == "fault":
        return _explain_crash(context, *call.arguments)
    outer, context.call = context.call, call
    try:
        if context.sticky_fault and call.name not in WORK_AFTER_A_FAULT:
            raise CallFailed(context.sticky_fault)
        return HANDLERS[call.name](context, *call.arguments) or 0
    except CallFailed as failure:
        context.last_errors[call.thread] = failure.code
        if failure.reason:
            name = ERROR_NAMES[failure.code]
            context.report(name, "error", f"{failure.subject or call.name} {failure.reason} [{name}]")
        return failure.code
    finally:
        context.call = outer


def _explain_crash(context: Context, number: int, address: int, *stack: int) -> int:
    # A return address is just past its call, but the faulting instruction's own address is not.
    where = context.where(*(frame + (depth == 2) for depth, frame in enumerate(stack)), 0)
    buffer = context.memory.find(address) or context.memory.find(address + 64)  # free() looks before its pointer
    if buffer in context.pending_writes:
        message = (
            f"The host touches {buffer.kind} memory while {context.pending_writes[buffer]} may still be writing it: "
            "that call returns at once. Wait first, as with cudaDeviceSynchronize(). gpulab had finished; a GPU may "
            "not have."
        )
        context.report("unsynchronized", "warning", message, where)
        context.unprotect(buffer)
        return RESUME
    if number == signal.SIGFPE:
        message = "The host code divided an integer by zero."
    elif buffer and not buffer.is_live:
        message = f"The host uses memory after it was freed: {context.describe(buffer)}."
    elif buffer and address < buffer.base:
        message = f"The host touched a device pointer, to {context.describe(buffer)}. Free it with cudaFree, not free."
    elif buffer and buffer.kind == "device":
        message = (
            f"The host used a device pointer: byte {address - buffer.base:,} of {context.describe(buffer)}. Only "
            "kernels can read or write that. Copy it with cudaMemcpy, or allocate it with cudaMallocManaged."
        )
    elif context.call.name:
        where = context.where()
        message = (
            f"{context.call.name} reached {address:#x}, where the host has no memory. Check its pointers and size."
        )
    elif 0 <= address < NULL_PAGE_BYTES:
        message = "The host code used a null or invalid pointer."
    else:
        message = (
            f"The host code touched {address:#x}, where it has no memory. Look for a bad index or a huge local array."
        )
    context.report("crash", "error", message, where)
    return TERMINATE


def explain_ending(context: Context, status: int) -> None:
    explained = any(mistake.kind == "crash" for mistake in context.mistakes.values())
    if status < 0 and not explained and status != -signal.SIGPIPE:
        context.report("crash", "error", f"The program was ended by a signal: {signal.strsignal(-status)}.", "")
    elif status >= 0 and any(context.printed):
        message = (
            "A kernel called printf, but the program ended without waiting for it, so nothing was printed, as on a "
            "GPU. Call cudaDeviceSynchronize() after the launch."
        )
        context.report("unsynchronized", "warning", message, "")
