"""How many more trips a running loop will make.

Three trips in a row show whether a comparison that ends the loop moves in equal steps, and so when it will flip.
"""

import math
from typing import NamedTuple

import numpy as np

from gpulab.execution.interpreter.graph import ExitTest, LoopPlan
from gpulab.execution.interpreter.values import F64, S64, select
from gpulab.launch.lanes import Index, Value

NEVER = np.float64("inf")
UNKNOWN = np.float64(0)


class Snapshot(NamedTuple):
    """A group's registers, and its batch's counters, at the end of one trip."""

    registers: list[Value]
    lanes: Index | None
    steps: float
    calls: float
    lane_calls: float


class History(NamedTuple):
    """What has been seen of one group in one loop."""

    past: tuple[Snapshot, ...] = ()  # up to three trips in a row
    since_seconds: float = 0  # the CPU time at which `threads` last changed
    threads: tuple[int, int] = (0, 0)  # how many were then in the loop, and how many alive
    expected_trips: float = math.inf  # as first predicted


def steady_step(first: Value, second: Value, third: Value) -> tuple[Value, Value]:
    """The last step, and in which lanes the one before was the same."""
    step, earlier = third - second, second - first
    return step, abs(step - earlier) <= abs(step) / 64 if step.dtype.kind == "f" else step == earlier


def _sides(test: ExitTest, past: tuple[Snapshot, ...]) -> list[list[Value]]:
    wide = F64 if test.dtype.kind == "f" else S64
    return [[each.registers[slot].view(test.dtype).astype(wide) for each in past] for slot in test.slots]


def _trips_until_flip(test: ExitTest, past: tuple[Snapshot, ...]) -> Value:
    a, b = _sides(test, past)
    gaps = [left - right for left, right in zip(a, b, strict=True)]
    (step, steady), gap = steady_step(*gaps), gaps[-1]
    if test.equality and test.dtype.kind != "f":  # the sign of the type means nothing, and the counter may wrap around
        gap, step = (x.astype(f"i{test.dtype.itemsize}").astype(S64) for x in (gap, step))
    closing = steady & (step != 0) & (np.sign(gap) != np.sign(step))
    if test.equality:
        closing = closing & (gap % step == 0) & (gap != 0)
    return select(closing, np.floor(abs(gap / step)), NEVER)


def trips_left(plan: LoopPlan, past: tuple[Snapshot, ...]) -> Value:
    """For each lane, about how many more trips it can make; infinity where that cannot be foreseen."""
    left = NEVER
    for test in plan.tests:
        left = np.minimum(left, _trips_until_flip(test, past))
    return left


def fewest_trips_left(plan: LoopPlan, past: tuple[Snapshot, ...]) -> Value:
    """For each lane, how many more trips it must make before any test flips or any counter wraps around."""
    fewest = trips_left(plan, past) if plan.counted else UNKNOWN
    for test in plan.tests:
        ends = np.finfo(test.dtype) if test.dtype.kind == "f" else np.iinfo(test.dtype)
        for side in _sides(test, past):
            step, steady = steady_step(*side)
            room = (select(step > 0, np.float64(ends.max), np.float64(ends.min)) - side[-1]) / step
            fewest = np.minimum(fewest, select(steady, select(step == 0, NEVER, abs(room)), UNKNOWN))
    return select(np.isfinite(fewest) & (fewest < 2.0**64), fewest, UNKNOWN)
