"""Answers a program's calls, keeps CUDA's error state, and explains how the program ended."""

import signal

from gpulab.host.child import Call
from gpulab.host.runtime import allocation, copies, device, events, launches, modules  # noqa: F401 (they fill HANDLERS)
from gpulab.host.runtime.api import ERROR_NAMES, HANDLERS, WORK_AFTER_A_FAULT, CallFailed
from gpulab.host.runtime.checks import host_variables, leaks, streams
from gpulab.host.runtime.checks.crashes import explain_crash
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.libraries import curand, matrices, vectors  # noqa: F401 (so do they)


def answer(context: Context, call: Call) -> int:
    """The call's error code."""
    if call.clock_seconds > context.schedule.host_seconds + 1e-9:  # less is the rounding to whole nanoseconds
        context.schedule.wait_until(call.clock_seconds)
    if call.name == "fault":
        return explain_crash(context, *call.arguments)
    outer, context.call = context.call, call
    try:
        if context.sticky_fault and call.name not in WORK_AFTER_A_FAULT:
            raise CallFailed(context.sticky_fault)
        code = HANDLERS[call.name](context, *call.arguments) or 0
        if context.settings.check:
            streams.after_call(context)
        return code
    except CallFailed as failure:
        context.last_errors[call.thread] = failure.code
        if failure.reason:
            name = ERROR_NAMES[failure.code]
            context.report(name, "error", f"{failure.subject or call.name} {failure.reason} [{name}]")
        return failure.code
    finally:
        context.call = outer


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
    if context.settings.check:
        host_variables.warn_of_device_variables(context)
    leaks.note_leaks(context, status)
