"""A function made ready to run: a graph of nodes, each a list of closures over a list of registers.

A basic block becomes one node, or several where it holds something that simt.py must see: a guard, a call, a
barrier or a warp collective. Nodes keep the blocks' order, so running the lowest first reconverges a warp. Each
loop gets a latch node after its last block, where all lanes meet before the next trip.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpulab.execution.interpreter.operations import Operation
from gpulab.launch.lanes import Value
from gpulab.launch.layout import FrameLayout
from gpulab.ptx.program import BasicBlock, Function, Instruction, Loop

Step = Callable[[list[Value], object], None]  # takes the registers, and the group of lanes that runs it


class Assignment(NamedTuple):
    """outputs = function(*inputs), by the names of registers."""

    function: Callable[..., Value]
    inputs: Sequence[str]
    outputs: Sequence[str]
    with_group: bool = False


@dataclass(eq=False, slots=True)
class Node:
    block: BasicBlock | None = None  # that starts here
    kind: str = "jump"  # how it ends: jump, branch, switch, sync, call, return, exit, enter_loop or latch
    successors: list[Node] = field(default_factory=list)  # of a branch: (if true, if false)
    instruction: Instruction | None = None  # that it ends with
    operation: Operation | None = None  # of a barrier or a warp collective
    loop: LoopPlan | None = None
    instructions: int = 0
    work: int = 1  # the instructions that are really run, with its ending: see Batch.work
    numpy_calls: int = 1  # if every value were computed
    # While decoding, registers go by name.
    assignments: list[Assignment] = field(default_factory=list)
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    # Afterwards, by slot.
    index: int = 0
    steps: tuple[Step, ...] = ()
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    live: tuple[int, ...] = ()


@dataclass
class ExitTest:
    """A comparison on which leaving the loop depends."""

    names: list[str]
    dtype: np.dtype
    equality: bool
    exact: bool  # neither side comes from memory
    slots: tuple[int, ...] = ()


@dataclass(eq=False)
class LoopPlan:
    """What is known about a loop before it runs: see loops/plans.py."""

    loop: Loop
    line: int
    tests: list[ExitTest]
    counted: bool  # nothing but `tests` decides when it ends
    polls: bool  # it may be waiting for another thread
    polled: list[Instruction]  # the loads and atomics that would show it that thread's write
    self_contained: bool  # nothing but its own registers decides when it ends
    waits_for_grid: bool  # it holds a grid.sync(), and only what it reads can end it
    waits_for_clock: bool  # it waits for the clock
    independent_lanes: bool  # no lane in it depends on another, so it can run narrowed
    branchless: bool  # it has no branches inside
    exit: Node | None
    written: dict[str, bool]  # each register that it writes, and whether only linear operations lead to it
    counters: tuple[int, ...] = ()  # the slots of the linear ones
    others: tuple[int, ...] = ()
    # Three more slots hold what a group knows about its own time in the loop, so that it is copied with the group.
    trips_slot: int = 0
    next_look_slot: int = 0  # the batch's work at which the watchdog looks at it next
    history_slot: int = 0

    def place(self, slots: dict[str, int], registers: list[Value]) -> None:
        for test in self.tests:
            test.slots = tuple(slots[name] for name in test.names)
        self.counters = tuple(slots[name] for name, linear in self.written.items() if linear and name in slots)
        self.others = tuple(slots[name] for name, linear in self.written.items() if not linear and name in slots)
        self.trips_slot, self.next_look_slot, self.history_slot = range(len(registers), len(registers) + 3)
        registers += [0, 0, None]


@dataclass(eq=False)
class Code:
    function: Function
    layout: FrameLayout
    nodes: list[Node]
    registers: list[Value]  # as they are on entry, constants included
    work_queue_lines: set[int]  # of the atomics in loops that do not count their trips


def _live_names(nodes: list[Node], constants: dict[str, Value]) -> list[set[str]]:
    """For each node, the registers whose values on entry may be read."""
    live, written = [], []
    for node in nodes:
        read: set[str] = set(node.reads)
        for assignment in reversed(node.assignments):
            read.difference_update(assignment.outputs)
            read.update(assignment.inputs)
        live.append(read - constants.keys())
        written.append({name for assignment in node.assignments for name in assignment.outputs}.union(node.writes))
    changed = True
    while changed:
        changed = False
        for node in reversed(nodes):
            before = len(live[node.index])
            for successor in node.successors:
                live[node.index] |= live[successor.index] - written[node.index]
            changed |= len(live[node.index]) > before
    return live


def assign_slots(
    nodes: list[Node], constants: dict[str, Value], zero: Callable[[str], Value]
) -> tuple[dict[str, int], list[Value]]:
    """Turn names into slots and assignments into steps. Gives the slots that last, and the registers on entry."""
    for index, node in enumerate(nodes):
        node.index = index
    live = _live_names(nodes, constants)
    lasting = set().union(*live, *(node.reads for node in nodes), *(node.writes for node in nodes)) - constants.keys()
    initial = constants | {name: zero(name) for name in sorted(lasting)}
    slots = {name: slot for slot, name in enumerate(initial)}
    size = len(slots)
    for node in nodes:
        node.live = tuple(slots[name] for name in live[node.index])
        node.inputs, node.outputs = (tuple(slots[name] for name in names) for names in (node.reads, node.writes))
        node.steps, used = _steps(node.assignments, slots)
        node.assignments, size = [], max(size, used)
    return slots, [*initial.values(), *[None] * (size - len(slots))]


def _steps(assignments: list[Assignment], lasting: dict[str, int]) -> tuple[tuple[Step, ...], int]:
    """Registers that live only inside the node share slots, so their arrays are freed early and stay in cache."""
    passing: dict[str, int] = {}
    free: list[int] = []
    steps = []

    def slot_of(name: str) -> int:
        if name not in lasting and name not in passing:
            passing[name] = free.pop() if free else len(lasting) + len(passing)
        return lasting[name] if name in lasting else passing[name]

    for assignment in reversed(assignments):
        outputs = [slot_of(name) for name in assignment.outputs]
        free += [passing.pop(name) for name in assignment.outputs if name in passing]
        steps.append(_step(assignment, [slot_of(name) for name in assignment.inputs], outputs))
    return tuple(reversed(steps)), len(lasting) + len(passing) + len(free)


def _step(assignment: Assignment, inputs: list[int], outputs: list[int]) -> Step:
    """The common shapes get closures of their own, since this is the interpreter's innermost loop."""
    function, with_group = assignment.function, assignment.with_group
    a, b, c, *_ = *inputs, 0, 0, 0
    out = outputs[0] if outputs else 0

    def unary(registers: list[Value], group: object) -> None:
        registers[out] = function(registers[a])

    def binary(registers: list[Value], group: object) -> None:
        registers[out] = function(registers[a], registers[b])

    def ternary(registers: list[Value], group: object) -> None:
        registers[out] = function(registers[a], registers[b], registers[c])

    def general(registers: list[Value], group: object) -> None:
        values = [registers[slot] for slot in inputs]
        deliver(registers, outputs, function(group, *values) if with_group else function(*values))

    def loading(registers: list[Value], group: object) -> None:
        registers[out] = function(group, registers[a])

    def storing(registers: list[Value], group: object) -> None:
        function(group, registers[a], registers[b])

    if with_group and (len(inputs), len(outputs)) in ((1, 1), (2, 0)):
        return loading if outputs else storing
    if with_group or len(outputs) != 1 or not 1 <= len(inputs) <= 3:
        return general
    return (unary, binary, ternary)[len(inputs) - 1]


def deliver(registers: list[Value], outputs: Sequence[int], result: Value) -> None:
    if len(outputs) == 1:
        registers[outputs[0]] = result
    elif outputs:
        for slot, value in zip(outputs, result, strict=False):
            registers[slot] = value
