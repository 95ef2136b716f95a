"""A function made ready to run: a graph of nodes, each a list of closures over a list of registers.

A basic block becomes one node, or several where it holds something that the scheduler must see: a guard, a call, a
barrier or a warp collective. Nodes keep the blocks' order, so running the lowest first reconverges a warp. Each
loop gets a latch node after its last block, where all lanes meet before the next trip.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from gpulab.execution.interpreter.operations import Operation
from gpulab.launch.layout import FrameLayout
from gpulab.ptx.program import BasicBlock, Function, Instruction

if TYPE_CHECKING:
    from gpulab.execution.interpreter.groups import Group
    from gpulab.execution.interpreter.loops.plans import LoopPlan

Step = Callable[[list[Any], "Group"], None]


class Assignment(NamedTuple):
    """outputs = function(*inputs), by the names of registers."""

    function: Callable[..., Any]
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
    cost: int = 1
    full_cost: int = 1  # if every value were computed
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


@dataclass(eq=False)
class Code:
    function: Function
    layout: FrameLayout
    nodes: list[Node]
    registers: list[Any]  # as they are on entry, constants included
    open_lines: set[int]  # of the atomics in loops that do not count their trips


def _live_names(nodes: list[Node], constants: dict[str, Any]) -> list[set[str]]:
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
    nodes: list[Node], constants: dict[str, Any], zero: Callable[[str], Any]
) -> tuple[dict[str, int], list[Any]]:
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

    def unary(registers: list[Any], group: Group) -> None:
        registers[out] = function(registers[a])

    def binary(registers: list[Any], group: Group) -> None:
        registers[out] = function(registers[a], registers[b])

    def ternary(registers: list[Any], group: Group) -> None:
        registers[out] = function(registers[a], registers[b], registers[c])

    def general(registers: list[Any], group: Group) -> None:
        values = [registers[slot] for slot in inputs]
        deliver(registers, outputs, function(group, *values) if with_group else function(*values))

    def loading(registers: list[Any], group: Group) -> None:
        registers[out] = function(group, registers[a])

    def storing(registers: list[Any], group: Group) -> None:
        function(group, registers[a], registers[b])

    if with_group and (len(inputs), len(outputs)) in ((1, 1), (2, 0)):
        return loading if outputs else storing
    if with_group or len(outputs) != 1 or not 1 <= len(inputs) <= 3:
        return general
    return (unary, binary, ternary)[len(inputs) - 1]


def deliver(registers: list[Any], outputs: Sequence[int], result: Any) -> None:
    if len(outputs) == 1:
        registers[outputs[0]] = result
    elif outputs:
        for slot, value in zip(outputs, result, strict=False):
            registers[slot] = value
