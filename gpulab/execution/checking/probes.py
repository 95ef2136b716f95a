"""Adds probes to a kernel: instructions of the checker's own, which the interpreter runs among the kernel's.

Most follow undefined values (see undefined_values.py). Each register that may hold one gets a second register for its
origin, and each instruction that writes the first gets a probe that writes the second:

    probe  %origin of %r3, %origin of %r1, %origin of %r2
    add    %r3, %r1, %r2

The others stand for the `mark` instructions by which a build for checking points something out, such as a divisor.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from typing import cast

import numpy as np

from gpulab.execution.checking.findings import FindingLog
from gpulab.execution.checking.indices import past_an_axis
from gpulab.execution.checking.undefined_values import DEFINED, Source, UndefinedValues, follows_shared, is_defined
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.collectives import EVERYONE, SHUFFLE_MODES, by_warp, source_lane
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.interpreter.operations import Form, Operation, Probe, Sync
from gpulab.execution.interpreter.values import DTYPES, PRED, S32, S64, select
from gpulab.launch.lanes import Value
from gpulab.ptx.program import (
    Address,
    BasicBlock,
    Entry,
    Function,
    Immediate,
    Instruction,
    Operand,
    Program,
    Register,
    Symbol,
)
from gpulab.ptx.slicing import STEERING, touches_memory
from gpulab.ptx.value_flow import bare, feeding, instructions_in, registers_in, space_of, writers

# Instructions whose inputs matter, whatever becomes of their results.
USING = STEERING | {"vote", "match", "redux", "mma", "wmma", "atom", "red", "cp"}
LOADS = ("ld", "ldu")
REPACKING = {"mov", "cvt", "shl", "or"}  # as when a double is shuffled in two halves
WIDEST_NUMBER_BYTES = 8


class Probed(Observer):
    """What the probes report to."""

    undefined: UndefinedValues
    log: FindingLog

    def mark(self, instruction: Instruction, group: Group, value: Value, origin: Value) -> None:
        """The lanes reach a mark."""


def _undefined(group: Group) -> UndefinedValues:
    return cast(Probed, group.observer).undefined


@lru_cache(maxsize=64)
def with_probes(program: Program, entry: Entry, *, global_may_be_unset: bool) -> tuple[Program, Entry]:
    functions = program.reachable(entry.function)
    shuffles = any(each.opcode == "shfl" for function in functions for each in instructions_in(function.blocks))
    spaces: set[str | None] = {"global"} if global_may_be_unset else set()
    if spaces or shuffles or local_names(functions) or follows_shared(entry):
        spaces |= {None, "local", "shared"}
    probed = {function.symbol: _Prober(function, spaces).probed() for function in functions}
    return replace(program, functions=program.functions | probed), replace(
        entry, function=probed[entry.function.symbol]
    )


def local_names(functions: list[Function]) -> set[str]:
    return {variable.name for function in functions for variable in function.variables if variable.space == "local"}


def _either(*origins: Value) -> Value:
    undefined = [each for each in origins if not is_defined(each)]
    return reduce(np.minimum, undefined) if undefined else DEFINED


def _selected(first: Value, second: Value, of_condition: Value, condition: Value) -> Value:
    return (
        of_condition
        if is_defined(first) and is_defined(second)
        else _either(select(condition, first, second), of_condition)
    )


def _unless_absorbed(absorbing: bool) -> Callable[..., Value]:
    """`false && x` and `0 * x` are defined whatever x is, and so is `true || x`."""

    def origin(of_a: Value, of_b: Value, a: Value, b: Value) -> Value:
        if is_defined(either := _either(of_a, of_b)):
            return either
        return select(((of_a == 0) & (a == absorbing)) | ((of_b == 0) & (b == absorbing)), DEFINED, either)

    return origin


def _choice_after(blocks: list[BasicBlock], branch: BasicBlock) -> tuple[int, list[Instruction]] | None:
    """If the two ways from a branch only compute, as in `if (v > best) best = v;`: where they join, and their code."""
    ahead = set(branch.successors)
    code: list[Instruction] = []
    while len(ahead) > 1 and min(ahead) > branch.index:
        block = blocks[min(ahead)]
        has_effects = any(touches_memory(each) or each.opcode in USING - {"bra"} for each in block.instructions)
        if has_effects or min(block.successors, default=0) <= block.index:
            return None
        ahead, code = ahead - {block.index} | set(block.successors), code + block.instructions
    return (min(ahead), code) if min(ahead) > branch.index else None


class _Prober:
    def __init__(self, function: Function, spaces: set[str | None]) -> None:
        """`spaces` are those from which a load may give an undefined value."""
        self.function, self.spaces = function, spaces
        self.code = [each for each in instructions_in(function.blocks) if each.opcode != "watch"]
        self.written_by = writers(self.code)
        self.choices = {
            last: choice
            for block in function.blocks
            if block.instructions and (last := block.instructions[-1]).opcode == "bra" and last.guard
            if (choice := _choice_after(function.blocks, block))
        }
        self.followed: set[str] = set()  # registers that may be undefined
        while (more := self._reached()) != self.followed:
            self.followed = more
        self.choices = {branch: choice for branch, choice in self.choices.items() if self._follows([branch.guard])}
        self.conditions = {branch: Register(f"%origin of choice {k}") for k, branch in enumerate(self.choices)}

    def _follows(self, operands: Sequence[Operand | None]) -> bool:
        return not self.followed.isdisjoint(registers_in(operands))

    def _is_source(self, instruction: Instruction) -> bool:
        return instruction.opcode == "shfl" or (instruction.opcode in LOADS and space_of(instruction) in self.spaces)

    def _reached(self) -> set[str]:
        reached = set(self.followed)
        for each in self.code:
            computes = each.opcode not in USING and not touches_memory(each)
            if self._is_source(each) or (computes and not reached.isdisjoint(registers_in(each.inputs))):
                reached.update(registers_in(each.outputs))
            if each in self.choices and not reached.isdisjoint(registers_in([each.guard])):
                reached.update(name for inner in self.choices[each][1] for name in registers_in(inner.outputs))
        return reached - {"_"}

    def _origin(self, operand: Operand | None) -> Operand:
        return Register(f"%origin of {registers_in([operand])[0]}") if self._follows([operand]) else Immediate(0)

    def _outputs(self, registers: Sequence[Register]) -> list[Register]:
        return [Register(f"%origin of {each.name}" if each.name in self.followed else "_") for each in registers]

    def probed(self) -> Function:
        blocks = []
        for block in self.function.blocks:
            joining = (branch for branch, (join, _) in self.choices.items() if join == block.index)
            code: list[Instruction] = [probe for branch in joining for probe in self._join(branch)]
            code += [each for instruction in block.instructions for each in self._around(instruction, block)]
            blocks.append(replace(block, instructions=code))
        origins = [*(f"%origin of {name}" for name in self.followed), *(each.name for each in self.conditions.values())]
        return replace(self.function, blocks=blocks, registers=self.function.registers | dict.fromkeys(origins, "b64"))

    def _join(self, branch: Instruction) -> Iterator[Probe]:
        """What was computed under an undefined condition is undefined."""
        condition, unguarded = self.conditions[branch], replace(branch, guard=None)
        written = dict.fromkeys(register for each in self.choices[branch][1] for register in each.outputs)
        for origin in self._outputs([register for register in written if register.name in self.followed]):
            yield _probe(unguarded, _either, [origin], [origin, condition])
        yield _probe(unguarded, _either, [condition], [])

    def _around(self, instruction: Instruction, block: BasicBlock) -> Iterator[Instruction]:
        opcode, inputs, guard = instruction.opcode, instruction.inputs, instruction.guard
        if instruction in self.choices:
            yield _probe(
                replace(instruction, guard=None), _either, [self.conditions[instruction]], [self._origin(guard)]
            )
        else:
            yield from self._use(replace(instruction, guard=None), [guard], "branches on it")
        yield from self._use(
            instruction, [each for each in inputs if isinstance(each, Address)], "makes an address of it"
        )
        if opcode in USING:
            yield from self._use(instruction, inputs, "uses it")
        if opcode == "shfl":
            yield self._shuffle(instruction)
        elif not self._is_source(instruction):
            yield from self._results(instruction)
        yield instruction
        if opcode == "mark" and inputs:
            yield self._mark(instruction)
        elif opcode in LOADS and self._is_source(instruction):
            yield self._load(instruction)
        elif opcode == "st" and self._follows(inputs[1:]):
            yield from self._store(instruction, block)

    def _use(
        self, instruction: Instruction, operands: Sequence[Operand | None], use: str, *, only_reads: bool = False
    ) -> Iterator[Probe]:
        def used(group: Group, *origins: Value) -> None:
            if not is_defined(origin := _either(*origins)):
                _undefined(group).used(instruction.line, use, group, origin, only_reads=only_reads)

        if self._follows(operands):
            yield _probe(instruction, used, [], list(map(self._origin, operands)), with_group=True)

    def _results(self, instruction: Instruction) -> Iterator[Probe]:
        opcode, inputs = instruction.opcode, instruction.inputs
        origins = [] if opcode in USING or touches_memory(instruction) else list(map(self._origin, inputs))
        is_whole = not any("f" in each for each in instruction.modifiers if each in DTYPES)
        absorbs = is_whole and (opcode in ("and", "mul") or (opcode, instruction.modifiers) == ("or", ("pred",)))
        for output in self._outputs([each for each in instruction.outputs if each.name in self.followed]):
            if opcode == "selp":
                yield _probe(instruction, _selected, [output], origins, inputs[2:])
            elif absorbs and all(
                isinstance(each, Register) and each.name in self.function.registers for each in inputs
            ):
                yield _probe(instruction, _unless_absorbed(opcode == "or"), [output], origins, inputs)
            else:
                yield _probe(instruction, _either, [output], [each for each in origins if isinstance(each, Register)])

    def _load(self, load: Instruction) -> Probe:
        def loaded(group: Group) -> Value:
            origins = _undefined(group).loaded(load, group)
            return origins if len(origins) > 1 else origins[0]

        return _probe(load, loaded, self._outputs(load.outputs), [], with_group=True)

    def _store(self, store: Instruction, block: BasicBlock) -> Iterator[Probe]:
        values, target, last = store.inputs[1:], bare(store.inputs[0]), block.instructions[-1]
        sources = feeding(registers_in(values), self.written_by, lambda each: each.opcode == "mov")
        only_copies = all(each.opcode in ("mov", *LOADS) for each in sources)

        def stored(group: Group, *origins: Value) -> None:
            _undefined(group).stored(store, group, origins, only_copies=only_copies)

        if space_of(store) == "param":  # values are not followed into a call, nor out of one
            passed = (*self.function.variables, *self.function.returns)
            sizes = [each.size_bytes for each in passed if isinstance(target, Symbol) and each.symbol == target.name]
            if not only_copies or sum(sizes) <= WIDEST_NUMBER_BYTES:
                yield from self._use(store, values, "passes it on", only_reads=True)
        elif Symbol("vprintf") in last.inputs and last.line == store.line and space_of(store) in ("local", None):
            yield from self._use(store, values, "prints it")
        else:
            yield _probe(store, stored, [], list(map(self._origin, values)), with_group=True)

    def _shuffle(self, shuffle: Instruction) -> Probe:
        """The probe is a shuffle too, so lanes wait for each other at it."""
        mode = next(each for each in shuffle.modifiers if each in SHUFFLE_MODES)
        source, waits = (
            Source(shuffle.line, None, only_summed=self._is_only_summed(shuffle)),
            "sync" in shuffle.modifiers,
        )

        def shuffled(group: Group, origin: Value, operand: Value, control: Value, members: Value = EVERYONE) -> Value:
            lanes, _ = source_lane(mode, *(by_warp(group, each) if each.ndim else each for each in (operand, control)))
            return _undefined(group).shuffled(source, group, origin, lanes, members)

        sync = Sync("warp", 3) if waits else Sync("none")
        operation = Operation(shuffled, (S64, S32, S32, S32), (S64,), with_group=True, sync=sync)
        outputs, inputs = self._outputs(shuffle.outputs[:1]), (self._origin(shuffle.inputs[0]), *shuffle.inputs[1:])
        return Probe("probe", (mode,), tuple(outputs), inputs, shuffle.guard, shuffle.line, row=lambda form: operation)

    def _is_only_summed(self, shuffle: Instruction) -> bool:
        names, users = set(registers_in(shuffle.outputs[:1])), set()
        for each in self.code[self.code.index(shuffle) + 1 :]:
            if not names.isdisjoint(registers_in(each.inputs)):
                users.add(each.opcode)
                names.update(registers_in(each.outputs) if each.opcode in REPACKING else ())
        return bool(users - REPACKING) and users - REPACKING <= {"add", "fma"}

    def _mark(self, mark: Instruction) -> Probe:
        def marked(group: Group, origin: Value, value: Value, *length: Value) -> None:
            observer = cast(Probed, group.observer)
            if mark.modifiers[0] != "index":
                observer.mark(mark, group, value, origin)
            elif finding := past_an_axis(mark, group, value, *length):
                observer.log.report_index(finding)

        return _probe(mark, marked, [], [self._origin(mark.inputs[0])], mark.inputs, with_group=True)


def _probe(
    beside: Instruction,
    function: Callable[..., Value],
    outputs: Sequence[Register],
    origins: Sequence[Operand],
    values: Sequence[Operand] = (),
    *,
    with_group: bool = False,
) -> Probe:
    """The function gets the `origins`, and then the `values` as the kernel holds them."""

    def row(form: Form) -> Operation:
        held = (form.held(each) for each in values)
        unknown = PRED if beside.opcode == "selp" else S64
        inputs = (*[S64] * len(origins), *(unknown if dtype is None else dtype for dtype in held))
        return Operation(function, inputs, (S64,) * len(outputs), with_group)

    return Probe("probe", (), tuple(outputs), (*origins, *values), beside.guard, beside.line, row=row)
