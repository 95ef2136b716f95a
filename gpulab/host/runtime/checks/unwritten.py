"""Device memory that nothing has written, and the likely reason.

cudaMalloc does not clear memory. gpulab's happens to be zero, as a GPU's often is at first, which hides the bug. So
each allocation has a History until all its bytes have been written.
"""

import math
from dataclasses import replace

import numpy as np

from gpulab.execution.checking.byte_sets import ByteSet
from gpulab.host.runtime.checks.pointer_advice import POINTER_BYTES
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.memory import Buffer, History, Write
from gpulab.host.runtime.requests import LaunchRequest
from gpulab.launch.lanes import Mask
from gpulab.ptx.program import Parameter

LONGEST_PADDING_BYTES = 16  # in a struct whose type is not known


def note_allocation(buffer: Buffer, width_bytes: int = 0, pitch: int = 0) -> None:
    """The padding at the ends of pitched rows is never meant to be written."""
    buffer.history = History(ByteSet(buffer.size_bytes))
    if pitch:
        buffer.history.written.flags.reshape(-1, pitch)[:, width_bytes:] = True
        buffer.history.written_bytes = buffer.size_bytes // pitch * (pitch - width_bytes)


def note_write(context: Context, buffer: Buffer, flags: Mask, copied: Mask | None = None) -> None:
    """A call writes these of the buffer's flags. `copied` are its source's, if that is partly unwritten."""
    assert buffer.history is not None
    before = np.count_nonzero(flags)
    flags[...] = True if copied is None else copied
    buffer.history.written_bytes += int(np.count_nonzero(flags) - before)
    _note(buffer, Write(context.call.name, context.call.caller, size_bytes=flags.size))


def note_launch(context: Context, buffer: Buffer, request: LaunchRequest) -> None:
    if (history := buffer.history) and history.written.has_changed:
        history.written.has_changed, history.written_bytes = False, int(np.count_nonzero(history.written.flags))
        _note(buffer, Write(request.text, context.call.caller, grid=request.grid, block=request.block))


def _note(buffer: Buffer, write: Write) -> None:
    if buffer.history and buffer.history.written_bytes < buffer.size_bytes:
        buffer.history.last_write = write
    else:
        buffer.history = None


def inherit(buffer: Buffer, source: Buffer) -> None:
    """After a copy of unwritten bytes on the device, the reason is still the source's."""
    if buffer.history and source.history:
        theirs = source.history
        buffer.history = replace(
            buffer.history, last_write=theirs.last_write, parameter=theirs.parameter, is_reported=theirs.is_reported
        )


def explain_read(context: Context, buffer: Buffer) -> str:
    assert buffer.history is not None
    buffer.history.is_reported = True
    return _cause(context, buffer, buffer.history)[0] or (
        f"cudaMalloc does not clear memory, and no copy or kernel has written {context.describe(buffer)}. Before the "
        "launch, clear it with cudaMemset, or fill it with cudaMemcpy."
    )


def check_copy_back(context: Context, buffer: Buffer, flags: Mask) -> None:
    """The host gets the bytes of these flags, which are in rows."""
    history = buffer.history
    if history is None or history.is_reported or flags.all():
        return
    dtype = history.parameter.dtype if history.parameter else None
    unit = min(LONGEST_PADDING_BYTES if dtype is None else dtype.itemsize or 1, flags.shape[-1])
    elements = flags[..., : flags.shape[-1] // unit * unit].reshape(-1, unit)
    missing = ~elements.all(axis=1) if dtype is not None and dtype.names is None else ~elements.any(axis=1)
    follows_an_error = any(each.kind.startswith("cudaError") for each in context.mistakes.values())
    if not missing.any() or context.pending_fault or (follows_an_error and history.last_write is None):
        return
    cause, is_sure = _cause(context, buffer, history)
    if missing.all():
        cause = cause or (
            f"No kernel or copy has written {context.describe(buffer)}. Is it the right pointer, and does the kernel "
            "store its results there? cudaMalloc does not clear memory: cudaMemset does."
        )
        what, is_sure = f"{flags.size:,} bytes, all uninitialised", True
    else:
        what = (
            f"{flags.size:,} bytes, of which {np.count_nonzero(missing) * unit:,} are uninitialised, from byte "
            f"{int(missing.argmax()) * unit:,} on"
        )
    message = f"{context.call.name} copies back {what}: they were never written. {cause}"
    if not is_sure:
        message += " If the host ignores those bytes, copy only the rest, or clear them first with cudaMemset."
    context.report("uninitialized_read", "error" if is_sure else "warning", message)


def _cause(context: Context, buffer: Buffer, history: History) -> tuple[str, bool]:
    """What the last write left out, and whether that is surely a mistake. Nothing if there was no write."""
    write, parameter, size_bytes = history.last_write, history.parameter, buffer.size_bytes
    if write is None:
        return "", True
    writer = write.name + (f" at {where}" if (where := context.where(write.caller)) else "")
    so_far = f"After {writer}, only {history.written_bytes:,} of {context.describe(buffer)} had been written."
    element_bytes = parameter.dtype.itemsize if parameter and parameter.dtype is not None else 0
    if write.name.startswith(("cublas", "curand")):  # they count elements
        return f"{so_far} Check that call's sizes.", False
    if write.size_bytes:
        sizes = [element_bytes] if element_bytes else [2, 4, 8]
        if any(write.size_bytes * size == size_bytes for size in sizes):
            fix = f"That call counts bytes, not elements: multiply its count by {_sizeof(parameter)}."
            return f"{so_far} {fix}", bool(element_bytes)
        pointer = f" The sizeof of a pointer is {POINTER_BYTES}, whatever it points to." * (
            write.size_bytes == POINTER_BYTES
        )
        return f"{so_far} Check that call's size: the number of elements times {_sizeof(parameter)}.{pointer}", False
    threads = math.prod(write.grid) * math.prod(write.block)
    each_bytes, rest = divmod(history.written_bytes, threads)
    if rest or each_bytes % (element_bytes or 1) or not each_bytes:
        return f"{so_far} Check that kernel's index, and the test that guards it.", False
    rounded_up = math.prod((blocks + (size > 1)) * size for blocks, size in zip(write.grid, write.block, strict=True))
    is_rounded_down = size_bytes < rounded_up * each_bytes
    fix = (
        "The grid seems to be rounded down. Round it up, (n + block - 1) / block, and guard with `if (i < n)`."
        if is_rounded_down
        else "The grid has too few threads for the rest: launch more blocks, or loop with a stride of the whole grid."
    )
    each = f"{each_bytes:,} byte{'s' * (each_bytes > 1)}"
    return f"{so_far} That is {each} for each of its {threads:,} threads. {fix}", is_rounded_down


def _sizeof(parameter: Parameter | None) -> str:
    if parameter is None:
        return "the sizeof of an element"
    return f"sizeof({parameter.pointee})"
