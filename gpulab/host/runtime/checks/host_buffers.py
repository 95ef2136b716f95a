"""Copies that go past the end of ordinary host memory, which CUDA cannot notice.

A program that is checked is compiled with gpulab/host_buffers.h, which knows the sizes of arrays and malloc's blocks.
"""

from dataclasses import replace

from gpulab.host.runtime.api import handles
from gpulab.host.runtime.context import Context
from gpulab.host.source_file import SourceFile
from gpulab.toolchain.clang import HEADERS


def measuring_buffers(unit: SourceFile) -> SourceFile:
    if unit.key is None:
        return unit
    options = [*unit.flags.host_options, "-include", str(HEADERS / "gpulab" / "host_buffers.h")]
    return replace(unit, flags=replace(unit.flags, host_options=options))


@handles("__gpulabShortBuffer", after_a_fault=True)
def note_short_buffer(context: Context, address: int, room_bytes: int) -> None:
    """Comes just before the copy, which may yet be refused for a better reason."""
    context.short_buffers[address] = room_bytes


def check_room(context: Context, address: int, span_bytes: int, role: str) -> None:
    room_bytes = context.short_buffers.pop(address, span_bytes)
    if room_bytes < span_bytes:
        message = (
            f"{context.call.name} goes {span_bytes - room_bytes:,} bytes past the end of its {role}, on the host: it "
            f"covers {span_bytes:,} bytes, and there are {room_bytes:,}. CUDA cannot notice that, and "
            f"{'spoils' if role == 'destination' else 'copies'} whatever lies there. "
        )
        if span_bytes in (2 * room_bytes, 4 * room_bytes, 8 * room_bytes):
            message += "malloc counts bytes too: check that both sizes are the count times the same sizeof."
        else:
            message += "Check the array's size against the size of the copy."
        context.report("out_of_bounds", "error", message)
