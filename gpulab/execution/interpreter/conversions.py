"""Operands become named values of exactly the types that an operation asks for.

PTX registers have a width but no type. Each is kept as a float if floating-point arithmetic touches it, and as a
signed integer otherwise. Wherever an instruction sees it differently, a small step converts.
"""

import operator
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from gpulab.execution.interpreter.graph import Assignment
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.operations import unsupported
from gpulab.execution.interpreter.special_registers import SPECIALS, WIDE_SPECIALS, read_clock
from gpulab.execution.interpreter.values import DTYPES, PRED, S32, S64, SIGNED, UNSIGNED
from gpulab.launch.clock import CLOCKS
from gpulab.launch.lanes import Value
from gpulab.ptx.program import Address, Function, Immediate, Instruction, Operand, Register, Symbol
from gpulab.ptx.value_flow import CARRY, bare, instructions_in, space_of


def _register_types(function: Function) -> dict[str, np.dtype]:
    declared = {name: DTYPES.get(kind, S64) for name, kind in function.registers.items()}
    types = {name: SIGNED[dtype.itemsize] if dtype.kind == "u" else dtype for name, dtype in declared.items()}
    for instruction in instructions_in(function.blocks):
        named = [DTYPES[modifier] for modifier in instruction.modifiers if modifier in DTYPES]
        for operands, dtype in ((instruction.outputs, named[:1]), (instruction.inputs, named[-1:])):
            for operand in operands if dtype and dtype[0].kind == "f" else ():
                if isinstance(operand, Register) and types.get(operand.name) == SIGNED[dtype[0].itemsize]:
                    types[operand.name] = dtype[0]
    return types | {CARRY.name: PRED}


@cache
def _conversions(source: np.dtype, target: np.dtype, signed: bool) -> list[Callable[[Value], Value]]:
    """Keep the bits: drop the upper ones, or extend by sign or by zeros."""
    if source == target:
        return []
    if PRED in (source, target):
        return [target.type]
    if source.itemsize == target.itemsize:
        return [_reinterpreter(source, target)]
    integers = (SIGNED if signed or source.itemsize > target.itemsize else UNSIGNED)[source.itemsize]
    resized = SIGNED[target.itemsize] if target.kind == "f" else target
    return [*_conversions(source, integers, signed), resized.type, *_conversions(resized, target, signed)]


def _reinterpreter(source: np.dtype, target: np.dtype) -> Callable[[Value], Value]:
    if "f" in (source.kind, target.kind):
        return operator.methodcaller("view", target)
    cast = target.type
    return lambda value: value.view(target) if value.ndim else cast(value)


@cache
def constant(value: int | float, dtype: np.dtype) -> Value:
    if dtype == PRED or isinstance(value, float):
        return dtype.type(value)
    return UNSIGNED[dtype.itemsize].type(value % 2 ** (8 * dtype.itemsize)).view(dtype)


class Operands:
    """The registers, constants and temporaries of one function."""

    def __init__(self, function: Function) -> None:
        self.types = _register_types(function)
        self.constants: dict[str, Value] = {}

    def held(self, operand: Operand) -> np.dtype | None:
        return self.types.get(operand.name) if isinstance(operand, Register) else None

    def zero(self, name: str) -> Value:
        return self.types[name].type(0)

    def temporary(self, dtype: np.dtype) -> str:
        name = f"temporary {len(self.types)}"
        self.types[name] = dtype
        return name

    def _apply(
        self, functions: list[Callable[[Value], Value]], name: str, dtype: np.dtype, steps: list[Assignment]
    ) -> str:
        for function in functions:
            steps.append(Assignment(function, [name], [name := self.temporary(dtype)]))
        return name

    def read(self, operand: Operand, dtype: np.dtype, instruction: Instruction, steps: list[Assignment]) -> str:
        """The name of a value that holds the operand as `dtype`. Steps that make it are appended."""
        base = bare(operand)
        if isinstance(base, Immediate):
            name = f"{dtype.char} {base.value!r}"
            self.constants[name] = constant(base.value, dtype)
            return name
        assert not isinstance(base, Address)
        if isinstance(base, Register) and base.name in self.types:
            name = self._apply([operator.invert] * base.negated, base.name, PRED, steps)
        else:
            generic = isinstance(operand, Address) and space_of(instruction) is None
            function, produced = _lookup(base, instruction, generic)
            steps.append(Assignment(function, [], [name := self.temporary(produced)], with_group=True))
        return self._apply(_conversions(self.types[name], dtype, dtype.kind == "i"), name, dtype, steps)

    def write(self, register: Register, dtype: np.dtype, steps: list[Assignment]) -> str:
        """The name under which to leave a result of type `dtype`. Steps that take it to the register are appended."""
        if register.name not in self.types:  # the sink, "_"
            return self.temporary(dtype)
        conversions = _conversions(dtype, self.types[register.name], dtype.kind == "i")
        if not conversions:
            return register.name
        result = self.temporary(dtype)
        almost = self._apply(conversions[:-1], result, dtype, steps)
        steps.append(Assignment(conversions[-1], [almost], [register.name]))
        return result


def _lookup(
    operand: Register | Symbol, instruction: Instruction, generic: bool
) -> tuple[Callable[..., Value], np.dtype]:
    """A function of the group that gives a special register or an address, and its type."""
    if operand.name in CLOCKS:
        return partial(read_clock, instruction, operand.name), S64 if operand.name in WIDE_SPECIALS else S32
    if special := SPECIALS.get(operand.name):
        return lambda group: group.pick(special(group.batch)), S64 if operand.name in WIDE_SPECIALS else S32
    if isinstance(operand, Register):
        feature = "thread block clusters" if "cluster" in operand.name else f"the register {operand.name}"
        raise unsupported(instruction, feature)

    def address(group: Group) -> Value:
        return group.batch.address_of(operand, group.frame.code.layout, group.frame.stack_start, generic=generic)

    return address, S64
