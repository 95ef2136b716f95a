"""Leaving out the trips of a long loop in a sample, by advancing each counter as those trips would have."""

import numpy as np

from gpulab.execution.interpreter.graph import LoopPlan
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.loops.trip_counts import Snapshot, steady_step
from gpulab.execution.interpreter.values import S64, select
from gpulab.launch.lanes import Value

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
    group.observer.skip_trips(group.frame.code.function, plan.loop, np.where(group.wide_mask, group.widened(trips), 0))
