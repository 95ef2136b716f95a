"""Leaving out the trips of a long loop in a sample, by advancing each counter as those trips would have."""

import numpy as np

from gpulab.execution.interpreter.graph import LoopPlan
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.loops.trip_counts import Snapshot, steady_step
from gpulab.execution.interpreter.values import S64, select
from gpulab.launch.lanes import Value
from gpulab.ptx.loop_control import body_of
from gpulab.ptx.value_flow import feeding, instructions_in, writers

TRIPS_LEFT_TO_RUN = 2  # the last trips really run, so that the loop ends by its own test


def fast_forward(group: Group, plan: LoopPlan, past: tuple[Snapshot, ...], left: Value) -> None:
    batch, registers = group.batch, group.registers
    trips = select(np.isfinite(left), np.maximum(left - TRIPS_LEFT_TO_RUN, 0), np.float64(0)).astype(S64)
    among_active = group.among_active(trips)
    most = int(among_active.max())
    if most == 0:
        return
    trips = np.int64(most) if among_active.min() == most else trips
    exact = plan.branchless and not set(plan.others).intersection(group.node.live)
    for slot in set(plan.counters).intersection(group.node.live):
        step, steady = steady_step(*(each.registers[slot] for each in past))
        if group.among_active(steady).all():
            registers[slot] = registers[slot] + step * trips.astype(step.dtype)
        else:
            exact = False
    batch.execution.approximate_addresses |= not exact
    skipped = most * (past[-1].steps - past[-2].steps)
    batch.steps += skipped
    batch.skipped_steps += skipped
    batch.calls += most * (past[-1].calls - past[-2].calls)
    batch.lane_calls += float(among_active.mean()) * (past[-1].lane_calls - past[-2].lane_calls)
    _tell(group, plan, trips, is_guess=not (plan.counted and _steps_evenly(group, plan)))


def leave_early(group: Group, plan: LoopPlan) -> None:
    """For a loop whose end cannot be foreseen. It is taken to be half done, until someone counts its trips."""
    group.batch.execution.approximate_addresses = True
    _tell(group, plan, np.int64(group.registers[plan.trips_slot]), is_guess=True)


def _steps_evenly(group: Group, plan: LoopPlan) -> bool:
    """A float that is multiplied by nearly 1 on each trip also seems to, over three of them."""
    floats = [name for test in plan.tests if test.dtype.kind == "f" for name in test.names]
    body = instructions_in(body_of(group.frame.code.function, plan.loop))
    return all(each.opcode in ("add", "sub", "mov", "cvt") for each in feeding(floats, writers(body)))


def _tell(group: Group, plan: LoopPlan, trips: Value, *, is_guess: bool) -> None:
    by_lane = np.where(group.wide_mask, group.widened(trips), 0)
    group.observer.skip_trips(group.frame.code.function, plan.loop, by_lane, is_guess=is_guess)
