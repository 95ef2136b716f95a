"""The states a resident warp can be in, by Nsight Compute's names. In each cycle it is in exactly one."""

from enum import IntEnum


class State(IntEnum):
    """The lower-case name is the key in `Profile.stalls`; the value is the code in a timeline."""

    SELECTED = 0
    NOT_SELECTED = 1
    WAIT = 2
    LONG_SCOREBOARD = 3
    SHORT_SCOREBOARD = 4
    MATH_PIPE_THROTTLE = 5
    MIO_THROTTLE = 6
    LG_THROTTLE = 7
    BARRIER = 8
    MEMBAR = 9
    BRANCH_RESOLVING = 10
    NO_INSTRUCTION = 11
    DISPATCH_STALL = 12
    IMC_MISS = 13
    DRAIN = 14


EMPTY_SLOT = 255  # in a timeline: no warp is resident there
