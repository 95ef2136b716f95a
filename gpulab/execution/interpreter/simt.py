"""The SIMT interpreter's loop: always run the group that is earliest in the code.

Groups that took different ways at a branch thus arrive together where the ways join, and become one again. A group
steps aside only to wait for others at a barrier, or to sleep when it spins on memory that others must change.
"""

import itertools
from collections import deque
from collections.abc import Callable

import numpy as np

from gpulab.execution.interpreter import calls
from gpulab.execution.interpreter.batch import LANES_PER_WORK, Batch
from gpulab.execution.interpreter.decode import Decoded
from gpulab.execution.interpreter.groups import Frame, Group, gather, join
from gpulab.execution.interpreter.loops.admission import Admission
from gpulab.execution.interpreter.loops.endless import require_few_enough_steps
from gpulab.execution.interpreter.loops.watchdog import Watchdog
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.interpreter.synchronization import Synchronizer
from gpulab.launch.lanes import Mask

WORK_PER_TICK = 100_000
LONGEST_LEAP_CYCLES = 2**20
MOST_CONTENDERS = 256  # lanes that try for a lock at a time: only one can win, so more would be wasted
NARROWEST_WORTH_NARROWING = 1024


class Interpreter:
    """Runs one batch to its end."""

    def __init__(self, batch: Batch, kernel: Decoded, observer: Observer, tick: Callable[[Batch], None]) -> None:
        """`tick` is called every so often, and may raise to stop the run."""
        self.batch, self.kernel, self.observer, self.tick = batch, kernel, observer, tick
        self.ready: dict[tuple[int, ...], list[Group]] = {}
        self.asleep: deque[Group] = deque()
        self.synchronizer, self.watchdog = Synchronizer(batch), Watchdog(batch)
        room = batch.execution.resident_blocks if kernel.waits else None
        self.admission = Admission(batch, room) if room and room < len(batch.blocks) else None
        self.serials = itertools.count()
        self.next_tick = batch.work + WORK_PER_TICK

    def run(self) -> None:
        batch, code = self.batch, self.kernel.code(self.kernel.entry.function)
        if code.layout.size_bytes:
            batch.local.reserve(code.layout.size_bytes)
        self.observer.begin(batch)
        with np.errstate(all="ignore"):  # a GPU's arithmetic never traps
            if self.admission is None:
                self._advance(self._start(batch.real_lanes, batch.alive_count))
            while batch.alive_count:
                self._advance(self._next())

    def _start(self, lanes: Mask, count: int) -> Group:
        code = self.kernel.code(self.kernel.entry.function)
        return Group(self.batch, self.observer, Frame(code), code.nodes[0], code.registers.copy()).cover(
            None, lanes, count
        )

    def _next(self) -> Group:
        if not self.ready and self.synchronizer.waiting:
            for group in self.synchronizer.release():
                self._queue(group)
        if self.ready:
            return join(self.ready.pop(min(self.ready)))
        may_admit = self.admission and (not self.asleep or self.admission.is_due(len(self.asleep)))
        if may_admit and self.admission and (lanes := self.admission.admit()) is not None:
            return self._start(lanes, int(np.count_nonzero(lanes)))
        if self.asleep:
            return self.asleep.popleft()
        raise self.synchronizer.deadlock().error()

    def _queue(self, group: Group) -> None:
        gather(self.ready.setdefault((*group.frame.path, group.node.index), []), group)

    def _advance(self, start: Group) -> None:
        """Run a group for as long as it is the earliest."""
        batch, observer, ready = self.batch, self.observer, self.ready
        group: Group | None = start
        while group is not None:
            node, registers = group.node, group.registers
            if observer.follows_branches and node.block is not None:
                observer.enter_block(node.block, group.wide_mask)
                batch.work, observer.work = batch.work + observer.work, 0
            for step in node.steps:
                step(registers, group)
            batch.work += node.work * (1 + group.width / LANES_PER_WORK)
            batch.steps += node.instructions
            batch.calls += node.numpy_calls
            batch.lane_calls += node.numpy_calls * (group.count + group.width) / 2  # arithmetic covers idle lanes too
            if batch.work > self.next_tick:
                self.next_tick = batch.work + WORK_PER_TICK
                require_few_enough_steps(group)
                self.tick(batch)
            if node.kind == "jump":
                group.node = node.successors[0]
            else:
                group = ENDINGS[node.kind](self, group)
            if ready and group is not None and (*group.frame.path, group.node.index) >= min(ready):
                self._queue(group)
                return

    def _branch(self, group: Group) -> Group:
        condition, (if_true, if_false) = group.registers[group.node.inputs[0]], group.node.successors
        if condition.ndim == 0:
            group.node = if_true if condition else if_false
            return group
        mask, count = group.within(condition)
        if count in (0, group.count):
            group.node = if_true if count else if_false
            return group
        taken = group.split_off(mask, count)
        taken.node, group.node = if_true, if_false
        earlier, later = (taken, group) if if_true.index < if_false.index else (group, taken)
        self._queue(later)
        return earlier

    def _switch(self, group: Group) -> Group:
        index, table = group.registers[group.node.inputs[0]], group.node.successors
        *cases, last = np.unique(group.among_active(index)).tolist()
        for case in cases:
            part = group.split_off(*group.within(index == case))
            part.node = table[case]
            self._queue(part)
        group.node = table[last]
        return group

    def _synchronize(self, group: Group) -> Group | None:
        return self.synchronizer.arrive(group)

    def _call(self, group: Group) -> None:
        group.widen()
        for function, part in calls.callees(group, self.kernel):
            calls.enter(part, function, self.kernel, next(self.serials))
            self._queue(part)

    def _return(self, group: Group) -> Group:
        group.widen()
        calls.leave(group)
        return group

    def _exit(self, group: Group) -> None:
        batch = self.batch
        batch.alive_count -= group.count
        if batch.alive_count and group.lanes is None:
            batch.alive &= ~group.wide_mask
        elif batch.alive_count:
            batch.alive[group.batch_lanes(group.active)] = False

    def _enter_loop(self, group: Group) -> Group:
        assert group.node.loop is not None
        self.watchdog.enter(group, group.node.loop)
        group.node = group.node.successors[0]
        return group

    def _latch(self, group: Group) -> Group | None:
        plan, registers = group.node.loop, group.registers
        assert plan is not None
        registers[plan.trips_slot] += 1
        if plan.waits_for_clock:  # the clock leaps further on each trip, so that even a long wait is soon over
            self.batch.waited_cycles += min(registers[plan.trips_slot] ** 2, LONGEST_LEAP_CYCLES)
        is_due = self.batch.work >= registers[plan.next_look_slot]
        action = self.watchdog.look(group, plan, len(self.asleep)) if is_due else "go"
        if action == "leave" and plan.exit is not None:
            group.node = plan.exit
            return group
        may_narrow = plan.independent_lanes and not self.observer.follows_branches
        parts = [group]
        if action == "sleep" and may_narrow and group.count > MOST_CONTENDERS:
            positions = np.arange(group.width) if group.active is None else group.active
            parts = [
                group.narrowed(positions[first : first + MOST_CONTENDERS])
                for first in range(0, group.count, MOST_CONTENDERS)
            ]
        elif may_narrow and group.mask is not None and _is_sparse(group) and registers[plan.trips_slot] > 1:
            parts = [group.narrowed(group.mask.nonzero()[0])]
        for part in parts:
            part.node = part.node.successors[0]
        if action == "sleep":
            self.asleep += parts
            return None
        return parts[0]


def _is_sparse(group: Group) -> bool:
    return group.count == 1 or (group.width >= NARROWEST_WORTH_NARROWING and 2 * group.count <= group.width)


ENDINGS: dict[str, Callable[[Interpreter, Group], Group | None]] = {
    "branch": Interpreter._branch,
    "switch": Interpreter._switch,
    "sync": Interpreter._synchronize,
    "call": Interpreter._call,
    "return": Interpreter._return,
    "exit": Interpreter._exit,
    "enter_loop": Interpreter._enter_loop,
    "latch": Interpreter._latch,
}
