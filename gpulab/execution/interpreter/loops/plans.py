"""Foreseeing the end of a loop, and skipping to it.

A loop is counted if it is left by comparing values that are built only from sums and products of its counters.
Three trips in a row show whether such a comparison moves in equal steps, and so when it will flip. That tells a
long loop from an endless one. It also lets a sample leave trips out, by advancing each counter as they would have.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpulab.execution.interpreter.conversions import Operands
from gpulab.execution.interpreter.graph import Node
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.collectives import COLLECTIVES
from gpulab.execution.interpreter.operations import DTYPES, F64, S64, select
from gpulab.launch.lanes import Index, Value
from gpulab.ptx.program import Function, Instruction, Loop
from gpulab.ptx.slicing import touches_memory
from gpulab.ptx.value_flow import feeding, instructions_in, registers_in, sees_other_threads, space_of, writers

LINEAR = frozenset(("mov", "add", "sub", "mul", "mad", "fma", "shl", "neg", "cvt", "cvta", "or"))
PREDICATE_LOGIC = frozenset(("and", "or", "xor", "not", "mov"))
CLOCKS = frozenset(("%clock", "%clock64", "%globaltimer"))
NEVER = np.float64("inf")
UNKNOWN = np.float64(0)
TRIPS_LEFT_TO_RUN = 2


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
    loop: Loop
    line: int
    tests: list[ExitTest]
    counted: bool  # nothing but `tests` decides when it ends
    polls: bool  # it may be waiting for another thread
    polled: list[Instruction]  # through which it would hear from that thread
    closed: bool  # nothing but its own registers decides when it ends
    timed: bool  # it waits for the clock
    solitary: bool  # no lane in it depends on another, so it can run narrowed
    straight: bool  # it has no branches inside
    exit: Node | None
    written: dict[str, bool]  # each register that it writes, and whether only linear operations lead to it
    counters: tuple[int, ...] = ()
    others: tuple[int, ...] = ()
    state: int = 0  # the first of three slots: trips so far, the work at which to look next, and its History

    def place(self, slots: dict[str, int], registers: list[Any]) -> None:
        for test in self.tests:
            test.slots = tuple(slots[name] for name in test.names)
        self.counters = tuple(slots[name] for name, linear in self.written.items() if linear and name in slots)
        self.others = tuple(slots[name] for name, linear in self.written.items() if not linear and name in slots)
        self.state = len(registers)
        registers += [0, 0, None]


def _linear_registers(body: list[Instruction]) -> dict[str, bool]:
    written_by = writers(body)
    linear = {name: all(map(_is_linear, instructions)) for name, instructions in written_by.items()}
    # What is computed only from values that the loop never changes is as good as a constant.
    steady: set[str] = set()
    for instruction in body:
        pure = instruction.opcode not in ("ld", "atom", "shfl", "vote", "call") or space_of(instruction) == "param"
        if pure and all(name in steady or name not in written_by for name in registers_in(instruction.inputs)):
            steady.update(name for name in registers_in(instruction.outputs) if len(written_by[name]) == 1)
    linear |= dict.fromkeys(steady, True)
    changed = True
    while changed:
        spoiled = [each for each in body if not all(linear.get(name, True) for name in registers_in(each.inputs))]
        names = {name for each in spoiled for name in registers_in(each.outputs) if linear[name]}
        linear |= dict.fromkeys(names, False)
        changed = bool(names)
    return linear


def _is_linear(instruction: Instruction) -> bool:
    return instruction.opcode in LINEAR and "pred" not in instruction.modifiers and instruction.guard is None


def _reads_clock(instruction: Instruction) -> bool:
    return not CLOCKS.isdisjoint(registers_in(instruction.inputs))


def _looks_outside(instruction: Instruction) -> bool:
    return touches_memory(instruction) or instruction.opcode in ("ld", *COLLECTIVES) or _reads_clock(instruction)


def plan_loop(
    function: Function,
    loop: Loop,
    nodes: list[Node],
    operands: Operands,
    computes: Callable[[Instruction], bool],
    communicates: bool,
) -> LoopPlan:
    blocks = function.blocks[loop.first : loop.last + 1]
    body = [instruction for instruction in instructions_in(blocks) if computes(instruction)]
    written_by, linear, inside = writers(body), _linear_registers(body), set(nodes)
    branches = [node for node in nodes if node.kind in ("branch", "switch") and node.instruction is not None]
    leaving = [node for node in branches if not inside.issuperset(node.successors)]

    def conditions(ending: list[Node]) -> list[str]:
        return registers_in(
            each for node in ending if node.instruction for each in (node.instruction.guard, *node.instruction.inputs)
        )

    deciding = feeding(conditions(leaving), written_by, lambda each: each.opcode in PREDICATE_LOGIC)
    comparisons = [each for each in deciding if each.opcode not in PREDICATE_LOGIC]
    tests = [test for each in comparisons if (test := _exit_test(each, linear, operands))]
    steering = feeding(conditions(leaving if tests else branches), written_by)
    everything = feeding(conditions(branches), written_by)
    calls = any(node.kind == "call" for node in nodes)
    lines = [node.instruction.line for node in leaving if node.instruction] or [
        each.line for each in blocks[-1].instructions
    ]
    return LoopPlan(
        loop,
        line=lines[-1] if lines else 0,
        tests=tests,
        counted=bool(tests)
        and not any(map(_reads_clock, everything))
        and sum(test.exact for test in tests) == len(comparisons),
        polls=any(map(sees_other_threads, steering)) or (calls and communicates and not tests),
        polled=list(filter(sees_other_threads, steering)),
        closed=not calls and (not leaving or not any(map(_looks_outside, everything))),
        timed=any(map(_reads_clock, everything)),
        solitary=not calls and all(node.kind != "sync" for node in nodes),
        straight=len(branches) == len(leaving),
        exit=next((successor for node in leaving for successor in node.successors if successor not in inside), None),
        written=linear,
    )


def _exit_test(instruction: Instruction, linear: dict[str, bool], operands: Operands) -> ExitTest | None:
    if instruction.opcode != "setp" or instruction.modifiers[-1].startswith(("f16", "bf16")):
        return None
    # One side must count. The other may be a bound that is loaded anew on each trip: history will tell if it moves.
    if not any(linear.get(name, False) for name in registers_in(instruction.inputs[:2])):
        return None
    dtype = DTYPES[instruction.modifiers[-1]]
    names = [
        operands.read(each, dtype if (held := operands.held(each)) is None else held, instruction, [])
        for each in instruction.inputs[:2]
    ]
    if any(name.startswith("temporary") for name in names):
        return None
    exact = all(linear.get(name, True) for name in registers_in(instruction.inputs[:2]))
    return ExitTest(names, dtype, instruction.modifiers[0] in ("eq", "ne", "equ", "neu"), exact)


class Snapshot(NamedTuple):
    """A group as it came round the loop."""

    registers: list[Any]
    lanes: Index | None
    steps: float
    calls: float
    lane_calls: float


def unchanged(group: Group, before: Snapshot) -> bool:
    pairs = ((group.registers[slot], before.registers[slot]) for slot in group.node.live)
    return all(now is then or not np.count_nonzero(group.among_active(now != then)) for now, then in pairs)


def _steady_step(first: Value, second: Value, third: Value) -> tuple[Value, Value]:
    """The last step, and in which lanes the one before was the same."""
    step, earlier = third - second, second - first
    return step, abs(step - earlier) <= abs(step) / 64 if step.dtype.kind == "f" else step == earlier


def _sides(test: ExitTest, past: tuple[Snapshot, ...]) -> list[list[Value]]:
    wide = F64 if test.dtype.kind == "f" else S64
    return [[each.registers[slot].view(test.dtype).astype(wide) for each in past] for slot in test.slots]


def _trips_until_flip(test: ExitTest, past: tuple[Snapshot, ...]) -> Value:
    a, b = _sides(test, past)
    gaps = [left - right for left, right in zip(a, b, strict=True)]
    (step, steady), gap = _steady_step(*gaps), gaps[-1]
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
            step, steady = _steady_step(*side)
            room = (select(step > 0, np.float64(ends.max), np.float64(ends.min)) - side[-1]) / step
            fewest = np.minimum(fewest, select(steady, select(step == 0, NEVER, abs(room)), UNKNOWN))
    return select(np.isfinite(fewest) & (fewest < 2.0**64), fewest, UNKNOWN)


def fast_forward(group: Group, plan: LoopPlan, past: tuple[Snapshot, ...], left: Value) -> None:
    batch, registers = group.batch, group.registers
    trips = select(np.isfinite(left), np.maximum(left - TRIPS_LEFT_TO_RUN, 0), np.float64(0)).astype(S64)
    among_active = group.among_active(trips)
    most = int(among_active.max())
    if most == 0:
        return
    trips = np.int64(most) if among_active.min() == most else trips
    exact = plan.straight and not set(plan.others).intersection(group.node.live)
    for slot in set(plan.counters).intersection(group.node.live):
        step, steady = _steady_step(*(each.registers[slot] for each in past))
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
