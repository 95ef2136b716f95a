"""Each warp state in plain words, with its colour."""

from collections.abc import Iterable
from typing import NamedTuple

from gpulab.charts.kinds.chart import Key
from gpulab.charts.palette import Color
from gpulab.timing.states import State


class Meaning(NamedTuple):
    label: str
    color: Color
    explanation: str


_MEANINGS = {
    State.SELECTED: Meaning("Issuing", Color.WORK, "The scheduler picked this warp, and it issued an instruction."),
    State.NOT_SELECTED: Meaning(
        "Ready, not picked", Color.READY, "It could have issued, but the scheduler took another warp. A healthy sign."
    ),
    State.WAIT: Meaning(
        "Waiting for arithmetic", Color.COMPUTE, "It waits a fixed few cycles for an earlier instruction's result."
    ),
    State.LONG_SCOREBOARD: Meaning(
        "Waiting for memory", Color.MEMORY, "It needs a value that a load from global or local memory has yet to bring."
    ),
    State.SHORT_SCOREBOARD: Meaning(
        "Waiting for on-chip data",
        Color.SHARED,
        "It needs a value from shared memory, a shuffle, a special function, or a register such as threadIdx.",
    ),
    State.MATH_PIPE_THROTTLE: Meaning(
        "Arithmetic pipe busy", Color.COMPUTE_QUEUE, "The arithmetic unit it needs is still busy with other work."
    ),
    State.MIO_THROTTLE: Meaning(
        "Shared queue full", Color.SHARED_QUEUE, "The queue for shared memory and special functions has no room."
    ),
    State.LG_THROTTLE: Meaning(
        "Memory queue full", Color.MEMORY_QUEUE, "The queue for global and local loads and stores has no room."
    ),
    State.BARRIER: Meaning("At a barrier", Color.BARRIER, "It reached __syncthreads() before the rest of its block."),
    State.MEMBAR: Meaning("At a fence", Color.BARRIER, "A memory fence is waiting for its earlier accesses to land."),
    State.BRANCH_RESOLVING: Meaning("Taking a branch", Color.OVERHEAD, "Where its branch leads is not yet known."),
    State.NO_INSTRUCTION: Meaning("Fetching code", Color.OVERHEAD, "Its next instruction has not been fetched yet."),
    State.DISPATCH_STALL: Meaning(
        "Held at dispatch", Color.OVERHEAD, "Its instruction is ready, but a conflict in the SM holds it back."
    ),
    State.IMC_MISS: Meaning(
        "Fetching a constant", Color.OVERHEAD, "A constant or a kernel argument is not yet in the constant cache."
    ),
    State.DRAIN: Meaning("Finishing stores", Color.CACHE, "It has ended, and keeps its slot until its stores are out."),
}

STATES = {state.name.lower(): meaning for state, meaning in _MEANINGS.items()}  # by the keys of Profile.stalls


def keys_of(names: Iterable[str]) -> list[Key]:
    """A legend for these states. The minor ones share a colour, and so an entry."""
    labels = {STATES[name].color: STATES[name].label for name in names}
    return [Key("Other" if color is Color.OVERHEAD else label, color) for color, label in labels.items()]
