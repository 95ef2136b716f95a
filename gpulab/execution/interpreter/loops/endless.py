"""Stopping a loop that does not end.

A loop whose end can be predicted may take as long as it needs, up to limits.steps. Any other gets a few seconds.
"""

import math
import time

from gpulab.errors import KernelError
from gpulab.execution.interpreter.graph import LoopPlan
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.loops.trip_counts import History, fewest_trips_left
from gpulab.limits import limits

SPARE_TRIPS = 32  # by which a loop may outlast its predicted end
TRIPS_OF_A_DOUBLING_LOOP = 64  # its end cannot be predicted, but it makes no more than these
ENDLESS_FIX = "Check that something in the loop brings its condition closer to false, for every thread."


def require_an_end(group: Group, plan: LoopPlan, history: History, most_left: float) -> History:
    """Raise if the loop seems endless. `most_left` is the most trips that any lane is predicted still to make."""
    batch, past, trips = group.batch, history.past, group.registers[plan.trips_slot]
    steps_a_trip, has_budget = past[-1].steps - past[-2].steps, batch.execution.budget < math.inf
    if most_left < math.inf and has_budget:  # it will be fast-forwarded
        return history
    if history.expected_trips == math.inf:
        history = history._replace(expected_trips=trips + most_left)
    if batch.steps + most_left * steps_a_trip <= limits.steps and trips <= history.expected_trips + SPARE_TRIPS:
        return history
    if plan.exit is None and plan.self_contained:
        raise endless(group, plan.line, "is in an endless loop: its condition can never become false", ENDLESS_FIX)
    fewest = float(group.among_active(fewest_trips_left(plan, past)).max())
    if not has_budget and not plan.polls and fewest * steps_a_trip > limits.steps:
        what = f"is in a loop that would take {trips + fewest:,.0f} trips or more, so it may well be endless"
        raise endless(group, plan.line, what, _steps_fix())
    threads = (group.count, batch.alive_count)
    if history.threads != threads:  # a thread has left the loop or ended, so the seconds count afresh
        return history._replace(since_seconds=time.thread_time(), threads=threads)
    if trips > TRIPS_OF_A_DOUBLING_LOOP and time.thread_time() - history.since_seconds > limits.open_loop_seconds:
        what = f"is in a loop that seems endless: {trips:,} trips, and no end in sight"
        fix = f"If it only needs longer, raise gpulab.limits.open_loop_seconds (now {limits.open_loop_seconds:g})."
        raise endless(group, plan.line, what, f"{ENDLESS_FIX} {fix}")
    return history


def require_few_enough_steps(group: Group) -> None:
    if group.batch.steps - group.batch.skipped_steps > limits.steps:
        blocks = (node.block for node in reversed(group.frame.code.nodes[: group.node.index + 1]) if node.block)
        line = next((instruction.line for block in blocks for instruction in block.instructions), 0)
        raise endless(group, line, "has run so long that it seems endless", _steps_fix())


def _steps_fix() -> str:
    return (
        f"A thread may run {limits.steps:,} instructions. Check the loop's bound and direction, spread the work"
        " over more threads, or raise gpulab.limits.steps."
    )


def endless(group: Group, line: int, what: str, fix: str) -> KernelError:
    return group.error("endless_loop", line, f"{what}.", fix)
