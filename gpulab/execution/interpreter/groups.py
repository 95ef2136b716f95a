"""A group: lanes that are at the same place in the code, with their registers.

Instructions compute every lane of the group's arrays, and only those that touch memory look at the mask. At a
branch the group splits, and both halves go on with the same arrays. Where they meet again, each live register that
differs is blended from the two. So divergence costs nothing per instruction.

When few lanes are left in a loop, the group is narrowed: its arrays then hold only those lanes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpulab.errors import KernelError
from gpulab.execution.faults import Fault
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.graph import Code, Node
from gpulab.execution.interpreter.observer import Observer
from gpulab.launch.lanes import Index, Mask, Value


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a function."""

    code: Code
    stack_start: int = 0
    path: tuple[int, ...] = ()  # orders groups: for each call on the way here, its node and a serial number
    caller: Frame | None = None
    call: Node | None = None
    caller_registers: list[Value] | None = None


class Group:
    __slots__ = (
        "_active",
        "_wide_mask",
        "batch",
        "count",
        "frame",
        "lanes",
        "mask",
        "node",
        "observer",
        "registers",
        "width",
    )

    def __init__(self, batch: Batch, observer: Observer, frame: Frame, node: Node, registers: list[Value]) -> None:
        self.batch, self.observer = batch, observer
        self.frame, self.node, self.registers = frame, node, registers

    def alongside(self, registers: list[Value]) -> Group:
        """Another group at the same place in the code. `cover` gives it its lanes."""
        return Group(self.batch, self.observer, self.frame, self.node, registers)

    def cover(self, lanes: Index | None, mask: Mask | None, count: int) -> Group:
        """Say which of the batch's lanes the arrays hold (None: all), and which of those are active (None: all)."""
        self.lanes, self.count = lanes, count
        self.width = self.batch.width if lanes is None else len(lanes)
        self.mask = None if count == self.width else mask
        self._active: Index | None = None
        self._wide_mask: Mask | None = None
        return self

    @property
    def active(self) -> Index | None:
        """The positions of the active lanes in the group's arrays, or None if that is all of them."""
        if self._active is None and self.mask is not None:
            self._active = self.mask.nonzero()[0]
        return self._active

    @property
    def wide_mask(self) -> Mask:
        """The active lanes, among all of the batch."""
        if self._wide_mask is None:
            if self.lanes is None:
                self._wide_mask = self.batch.every_lane if self.mask is None else self.mask
            else:
                self._wide_mask = self.widened(np.ones(self.width, bool) if self.mask is None else self.mask)
        return self._wide_mask

    def batch_lanes(self, positions: Index | None) -> Index:
        """Which of the batch's lanes are at these positions."""
        if positions is None:
            return self.batch.lane_numbers if self.lanes is None else self.lanes
        return positions if self.lanes is None else self.lanes[positions]

    def error(self, kind: str, line: int, what: str, fix: str) -> KernelError:
        """The error for a fault that ends the launch. `what` says what the group's first thread does."""
        who = self.batch.name_thread(self.batch_lanes(self.active)[0])
        return Fault(kind, (line,), f"On line {line}, {who} {what}", fix).error()

    def pick(self, value: Value) -> Value:
        """This group's part of a value that covers the batch."""
        return value if self.lanes is None else _take(value, self.lanes)

    def widened(self, value: Value) -> Value:
        if self.lanes is None or value.ndim == 0:
            return value
        wide = np.zeros(self.batch.width, value.dtype)
        wide[self.lanes] = value
        return wide

    def among_active(self, value: Value) -> Value:
        return value if self.mask is None or value.ndim == 0 else value[self.active]

    def within(self, condition: Mask) -> tuple[Mask, int]:
        """The active lanes for which the condition holds, and how many they are."""
        mask = condition if self.mask is None else condition & self.mask
        return mask, int(np.count_nonzero(mask))

    def split_off(self, mask: Mask, count: int) -> Group:
        """Move some of the active lanes to a new group."""
        other = self.alongside(self.registers.copy()).cover(self.lanes, mask, count)
        self.cover(self.lanes, ~mask if self.mask is None else self.mask ^ mask, self.count - count)
        return other

    def absorb(self, other: Group) -> None:
        """Reconverge with another group at the same node."""
        if self.lanes is not other.lanes:
            self.widen()
            other.widen()
        assert self.mask is not None and other.mask is not None
        mine, theirs = self.registers, other.registers
        for slot in self.node.live:
            a, b = mine[slot], theirs[slot]
            if a is not b and (a.ndim or b.ndim or a.tobytes() != b.tobytes()):
                mine[slot] = np.where(other.mask, b, a)
        self.cover(self.lanes, self.mask | other.mask, self.count + other.count)

    def widen(self) -> None:
        if self.lanes is not None:
            for slot in self.node.live:
                self.registers[slot] = self.widened(self.registers[slot])
            self.cover(None, self.wide_mask, self.count)

    def narrowed(self, positions: Index) -> Group:
        """A group of only these lanes. A single lane is held as scalars."""
        registers = self.registers.copy()
        for slot in self.node.live:
            registers[slot] = _take(registers[slot], positions)
        return self.alongside(registers).cover(self.batch_lanes(positions), None, len(positions))


def _take(value: Value, positions: Index) -> Value:
    return value if value.ndim == 0 else value[positions if len(positions) > 1 else positions[0]]


def join(groups: list[Group]) -> Group:
    for other in groups[1:]:
        groups[0].absorb(other)
    return groups[0]


def gather(waiting: list[Group], group: Group) -> None:
    """Add a group to those at one node. Narrow groups stay apart until they are to run, as widening is costly."""
    for other in waiting:
        if other.lanes is group.lanes:
            other.absorb(group)
            return
    waiting.append(group)
