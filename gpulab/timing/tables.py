"""The tables that the simulated SM reads: its program, and what each warp asked of memory.

They are NumPy records, so that the loops compiled by timing.jit can read them by field name.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

NONE = -1

Record = Any  # one row of a table, whose fields only its dtype knows


class Pipe(IntEnum):
    """A scheduler's execution units. Each takes a new warp only every so many cycles."""

    FREE = 0  # never busy: branches, and the scalar unit that computes what is the same in every lane
    FP32 = 1
    INT = 2
    MULTIPLY = 3  # integer multiply-add, which also takes its share of plain additions
    FP64 = 4
    TENSOR = 5


class Action(IntEnum):
    """What issuing an instruction sets in motion."""

    COMPUTE = 0
    SPECIAL = 1  # the special-function unit
    CONSTANT = 2  # reads a kernel parameter or a special register
    SHUFFLE = 3
    LOAD = 4
    STORE = 5
    ATOMIC = 6
    BARRIER = 7
    FENCE = 8
    BRANCH = 9
    SKIP = 10  # a branch that is always taken
    CLOCK = 11  # reads the cycle counter


class Queue(IntEnum):
    """Instructions for the slower units wait in a short queue. A full queue throttles the warps behind it."""

    NONE = 0
    SPECIAL = 1
    MIO = 2  # shared memory, shuffles, constants, barriers
    LOCAL_GLOBAL = 3


class Space(IntEnum):
    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    CONST = 3


class Access(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2  # lanes that name the same word take turns
    COMBINED_ATOMIC = 3  # the warp adds its lanes up first
    RETRIED_ATOMIC = 4  # a compare-and-swap loop
    FLOAT_ATOMIC = 5  # each turn must wait for the sum before it


Records = NDArray[np.void]  # an array of one of the dtypes that record() makes


def record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# One machine instruction.
OP = record(
    action="i1",
    pipe="i1",
    queue="i1",
    dispatch_cycles="i1",  # how long it holds the scheduler's port to the register file
    reused_dispatch_cycles="i1",  # the same, right after the instruction before it, whose operands are still at hand
    pipe_cycles="i4",
    stall_cycles="i4",  # until the warp's next instruction: the compiler knows the fixed latencies
    scoreboard="i4",  # the entry that tracks its result, if its latency varies
    first_wait="i4",  # the scoreboard entries it waits for are waits[first_wait:last_wait]
    last_wait="i4",
    block="i4",  # the PTX block it came from
    trip="i4",  # which of a loop's merged iterations it belongs to
    access="i4",  # the PTX instruction whose addresses it uses
    spill="i4",  # or the word of local memory that it spills to
    line="i4",
)

# Some lanes enter a PTX block.
VISIT = record(block="i4", mask="i4")

# Before that visit, the loop made of these blocks was cut short. An outer one has loops inside. How many
# trips were left out may be a guess.
SKIP = record(visit="i4", first="i4", last="i4", outer="?", is_guess="?")

# One instruction in a warp's stream: the op, the request that it makes, and how many like it it stands for.
STEP = record(op="i4", request="i4", weight="f4")

# One warp's memory instruction.
REQUEST = record(
    weight="f4",
    warp="i4",
    visit="i4",  # during which it was made
    access="i4",
    first_touch="i4",
    touches="i2",
    sectors="i2",
    wavefronts="i2",
    bytes="i2",
    ideal_wavefronts="i1",
    tag_cycles="i1",  # for L1 to look its lines up
    space="i1",
    kind="i1",
    past_l1="?",  # a load that must see other SMs' stores, so L1's copy will not do
    continued="?",  # the next request belongs to the same instruction
)

# One 128-byte line that a request touches.
TOUCH = record(
    line="i8",  # address / 128, until the lines are numbered; then that number
    bytes="i2",
    sectors="u1",  # a bit for each
    passes="u1",  # of an atomic unit
)
