"""Why the host code has crashed, and on which line."""

import mmap
import signal

from gpulab.host.runtime.context import Context
from gpulab.host.runtime.memory import FREED_BY, NULL_PAGE_BYTES, Buffer

RESUME, TERMINATE = 0, 1
HEADER_BYTES = 64  # free() looks for a header just before its pointer
TRAPPED = "The host code reached an instruction that traps, as at the end of a function that fails to return a value."
BY_SIGNAL: dict[int, str] = {
    signal.SIGFPE: "The host code divided an integer by zero.",
    signal.SIGILL: TRAPPED,
    signal.SIGTRAP: TRAPPED,
    signal.SIGABRT: (
        "The host code was aborted: by abort(), a failed assert, an exception that nothing caught, or the C library. "
        "If that speaks of free or malloc, look for a second free, a pointer that malloc did not give, or an earlier "
        "write past the end of an array."
    ),
}


def explain_crash(context: Context, number: int, address: int, *stack: int) -> int:
    """Whether the program may go on."""
    # A return address is just past its call, but the faulting instruction's own address is not.
    where = context.where(*(frame + (depth == 2) for depth, frame in enumerate(stack)), 0)
    following = context.memory.find(address + HEADER_BYTES)
    buffer = following if following and address < following.base else context.memory.find(address)
    if number not in BY_SIGNAL and buffer in context.pending_writes and buffer and address >= buffer.base:
        message = (
            f"The host touches {buffer.kind} memory while {context.pending_writes[buffer]} may still be writing it: "
            "that call returns at once. Wait first, as with cudaDeviceSynchronize(). gpulab had finished; a GPU may "
            "not have."
        )
        context.report("unsynchronized", "warning", message, where)
        context.unprotect(buffer)
        return RESUME
    message = BY_SIGNAL.get(number) or _bad_address(context, address, buffer)
    context.report("crash", "error", message, context.where() if context.call.name and not where else where)
    return TERMINATE


def _bad_address(context: Context, address: int, buffer: Buffer | None) -> str:
    if buffer and not buffer.is_live:
        return f"The host uses memory after it was freed: {context.describe(buffer)}."
    if buffer and address < buffer.base:
        return (
            f"The host looked just before {context.describe(buffer)}, as free and delete do. Free it with "
            f"{FREED_BY[buffer.kind]}. If this line frees nothing, look for an index below 0."
        )
    if buffer and buffer.kind == "device":
        return (
            f"The host used a device pointer: byte {address - buffer.base:,} of {context.describe(buffer)}. Only "
            "kernels can read or write that. Copy it with cudaMemcpy, or allocate it with cudaMallocManaged."
        )
    if buffer and address >= buffer.end + mmap.PAGESIZE:
        return f"The host went past the end of {context.describe(buffer)}, to byte {address - buffer.base:,}."
    if context.call.name:
        return f"{context.call.name} reached {address:#x}, where the host has no memory. Check its pointers and size."
    if 0 <= address < NULL_PAGE_BYTES:
        return "The host code used a null or invalid pointer."
    return (
        f"The host code touched {address:#x}, where it has no memory. Look for a bad index, or for a local array of "
        "megabytes, which is too large for the stack: take that from malloc."
    )
