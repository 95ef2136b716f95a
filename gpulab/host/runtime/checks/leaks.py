"""Memory that a program never frees. The system takes it back at the end, so this is a note and no mistake."""

from collections import defaultdict

from gpulab.host.runtime.context import Context
from gpulab.host.runtime.memory import FREED_BY, Buffer


def unfreed(context: Context, status: int) -> list[Buffer]:
    """Nothing, unless the program was checked and came to its proper end."""
    if not context.settings.check or status or context.sticky_fault or context.pending_fault:
        return []
    return [each for each in context.memory.live.values() if not each.variable and each.kind != "registered"]


def note_leaks(context: Context, status: int) -> None:
    """Names the lines that allocate again and again, or whose memory alone is forgotten.

    A small program that frees nothing at all leaves it to its end on purpose, and only its tally says so.
    """
    by_line: dict[tuple[str, str], list[Buffer]] = defaultdict(list)
    for buffer in unfreed(context, status):
        by_line[context.where(buffer.made_at), buffer.kind].append(buffer)
    for (where, kind), buffers in by_line.items():
        is_repeated = len({buffer.made_at for buffer in buffers}) < len(buffers)
        if is_repeated or context.memory.has_freed:
            size_bytes = sum(buffer.size_bytes for buffer in buffers)
            times = f", in {len(buffers):,} allocations," if len(buffers) > 1 else ""
            context.settings.say(
                f"{where}{': ' if where else ''}note: A leak: {size_bytes:,} bytes of {kind} memory{times} were "
                f"allocated here and never freed. Call {FREED_BY[kind]} when they are no longer needed."
            )
