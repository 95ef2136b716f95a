"""Keeping an eye on loops. Now and then one is watched for three trips, to learn which kind it is.

If no register changes, it waits for another thread, and should sleep; once every thread does, none ever wakes.
If its end can be foreseen, it may take as long as it needs, or be fast-forwarded. Otherwise it gets a few seconds.
"""

import math
import time
from typing import Literal, NamedTuple

from gpulab.execution.faults import Fault
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.loops.plans import (
    LoopPlan,
    Snapshot,
    fast_forward,
    fewest_trips_left,
    trips_left,
    unchanged,
)
from gpulab.limits import limits

Verdict = Literal["go", "sleep", "leave"]

WORK_BETWEEN_LOOKS = 20_000
PATIENT_TRIPS = 32  # that a polling loop makes before it lets others run
TRIPS_BEFORE_SKIPPING = 24
TRIPS_OF_A_DOUBLING_LOOP = 64  # its end cannot be foreseen, but it makes no more than these
ENDLESS_FIX = "Check that something in the loop brings its condition closer to false, for every thread."


class History(NamedTuple):
    past: tuple[Snapshot, ...] = ()
    since_seconds: float = 0
    threads: tuple[int, int] = (0, 0)  # in the loop, and alive, at that time
    promised_trips: float = math.inf  # as first foreseen


class Watchdog:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.idle_trips = 0
        self.last_state = (-1, -1)

    def _next_look(self, plan: LoopPlan) -> float:
        if plan.polls:
            return 0
        return min(self.batch.work + WORK_BETWEEN_LOOKS, self.batch.execution.budget if plan.tests else math.inf)

    def enter(self, group: Group) -> None:
        plan = group.node.loop
        assert plan is not None
        group.registers[plan.state : plan.state + 3] = 0, self._next_look(plan), History()

    def look(self, group: Group, plan: LoopPlan, sleepers: int) -> Verdict:
        """What a group that has come round its loop should do."""
        batch, registers = self.batch, group.registers
        trips, history = registers[plan.state], registers[plan.state + 2] or History()
        registers[plan.state + 2] = None  # or each snapshot would hold all earlier ones
        past = history.past[-2:] if history.past and history.past[-1].lanes is group.lanes else ()
        past = (*past, Snapshot(registers.copy(), group.lanes, batch.steps, batch.calls, batch.lane_calls))
        registers[plan.state + 2] = history._replace(past=past)
        over_budget = batch.work > batch.execution.budget
        too_early_to_skip = trips < TRIPS_BEFORE_SKIPPING and batch.work < 2 * batch.execution.budget
        verdict: Verdict = "go"
        if len(past) > 1 and not plan.timed and unchanged(group, past[-2]):
            verdict = self._idle(group, plan, sleepers)
        elif plan.polls:
            self.idle_trips = 0
            if trips % PATIENT_TRIPS:
                return "go"
            verdict = "leave" if over_budget and not plan.tests else "sleep"
        elif len(past) < 3 or (over_budget and too_early_to_skip):
            return "go"
        if len(past) == 3:
            self._judge(group, plan, past, trips)
            if verdict == "go":
                registers[plan.state + 1] = self._next_look(plan)
                registers[plan.state + 2] = registers[plan.state + 2]._replace(past=())
        return verdict

    def _idle(self, group: Group, plan: LoopPlan, sleepers: int) -> Verdict:
        state = (self.batch.stores, self.batch.alive_count)
        self.idle_trips = self.idle_trips + 1 if state == self.last_state else 0
        self.last_state = state
        if not plan.closed and self.idle_trips <= 2 * sleepers + 2:
            return "sleep"
        if self.batch.execution.is_sample and plan.polls and plan.exit is not None:
            self.batch.execution.approximate_addresses = True
            return "leave"  # it waits for a block that is not in the sample
        if plan.polls:
            fix = "Check that the lock is released, or the flag set, by a thread that is not itself held up."
            raise self._endless(
                group, plan.line, "waits for ever in a loop, for a value that no running thread writes", fix
            ).error()
        raise self._endless(
            group, plan.line, "is in an endless loop: nothing changes from one trip to the next", ENDLESS_FIX
        ).error()

    def _judge(self, group: Group, plan: LoopPlan, past: tuple[Snapshot, ...], trips: int) -> None:
        batch, left, history = self.batch, trips_left(plan, past), group.registers[plan.state + 2]
        if batch.work > batch.execution.budget:
            fast_forward(group, plan, past, left)
        most, steps_a_trip = float(group.among_active(left).max()), past[-1].steps - past[-2].steps
        if most < math.inf and batch.execution.budget < math.inf:
            return
        if history.promised_trips == math.inf:
            history = group.registers[plan.state + 2] = history._replace(promised_trips=trips + most)
        if batch.steps + most * steps_a_trip <= limits.steps and trips <= history.promised_trips + PATIENT_TRIPS:
            return
        if plan.exit is None and plan.closed:
            what = "is in an endless loop: its condition can never become false"
            raise self._endless(group, plan.line, what, ENDLESS_FIX).error()
        fewest = float(group.among_active(fewest_trips_left(plan, past)).max())
        if batch.execution.budget == math.inf and not plan.polls and fewest * steps_a_trip > limits.steps:
            what = f"is in a loop that would take {trips + fewest:,.0f} trips or more, so it may well be endless"
            raise self._endless(group, plan.line, what, self._too_many_steps()).error()
        self._time_open_loop(group, plan, trips)

    def _time_open_loop(self, group: Group, plan: LoopPlan, trips: int) -> None:
        """The clock starts afresh whenever a thread leaves the loop or ends."""
        history, threads = group.registers[plan.state + 2], (group.count, self.batch.alive_count)
        if history.threads != threads:
            group.registers[plan.state + 2] = history._replace(since_seconds=time.thread_time(), threads=threads)
        elif trips > TRIPS_OF_A_DOUBLING_LOOP and time.thread_time() - history.since_seconds > limits.open_loop_seconds:
            what = f"is in a loop that seems endless: {trips:,} trips, and no end in sight"
            fix = f"If it only needs longer, raise gpulab.limits.open_loop_seconds (now {limits.open_loop_seconds:g})."
            raise self._endless(group, plan.line, what, f"{ENDLESS_FIX} {fix}").error()

    def count_steps(self, group: Group) -> None:
        if self.batch.steps - self.batch.skipped_steps > limits.steps:
            blocks = (node.block for node in reversed(group.frame.code.nodes[: group.node.index + 1]) if node.block)
            line = next((instruction.line for block in blocks for instruction in block.instructions), 0)
            raise self._endless(group, line, "has run so long that it seems endless", self._too_many_steps()).error()

    @staticmethod
    def _too_many_steps() -> str:
        return (
            f"A thread may run {limits.steps:,} instructions. Check the loop's bound and direction, spread the work"
            " over more threads, or raise gpulab.limits.steps."
        )

    def _endless(self, group: Group, line: int, what: str, fix: str) -> Fault:
        who = self.batch.name_thread(group.batch_lanes(group.active)[0])
        return Fault("endless_loop", (line,), f"On line {line}, {who} {what}.", fix)
