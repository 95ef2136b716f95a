"""The bits of a NaN. A GPU's float arithmetic gives only 0x7fffffff, where a CPU's gives others and passes payloads on.

More arithmetic cannot tell the difference, so a NaN is mended only where its bits can be seen, as by a store. Two
instructions are added there, for both back ends:

    testp.notanumber.f32  %nan, %f1
    selp.rarely.f32       %mended, 0x7fffffff, %f1, %nan

A NaN that was only moved must keep its bits. So where a register may hold either kind, the arithmetic is mended.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from gpulab.launch import Launch
from gpulab.ptx.program import Entry, Function, Immediate, Instruction, Operand, Program, Register
from gpulab.ptx.value_flow import feeding, instructions_in, registers_in, writers

GPU_NAN = 0x7FFF_FFFF
INFINITY = 0x7F80_0000
ARITHMETIC = frozenset("add sub mul fma mad div rcp sqrt rsqrt sin cos ex2 lg2 tanh min max neg abs math".split())
BLIND = ARITHMETIC | {"setp", "set", "testp"}


def with_gpu_nans(launch: Launch) -> Launch:
    program, entry = _mended(launch.program, launch.entry)
    return replace(launch, program=program, entry=entry)


@lru_cache(maxsize=256)
def _mended(program: Program, entry: Entry) -> tuple[Program, Entry]:
    changed = {each.symbol: mended for each in program.reachable(entry.function) if (mended := _Mender(each).mend())}
    if not changed:
        return program, entry
    functions = program.functions | changed
    return replace(program, functions=functions), replace(entry, function=functions[entry.function.symbol])


def _computes(instruction: Instruction) -> bool:
    """Whether its result is a float that it has worked out."""
    if instruction.opcode == "cvt":
        return instruction.modifiers[-2:] in (("f32", "f32"), ("f32", "f16"))
    return instruction.opcode in ARITHMETIC and "f32" in instruction.modifiers and len(instruction.outputs) == 1


def _passes_on(instruction: Instruction) -> bool:
    is_move = instruction.opcode == "mov" and len(instruction.inputs) == len(instruction.outputs) == 1
    return is_move or instruction.opcode == "selp"


def _is_blind(instruction: Instruction) -> bool:
    """Whether all NaNs are the same to it."""
    if instruction.opcode == "cvt":
        return instruction.modifiers[-1] == "f32" and "f64" not in instruction.modifiers
    return instruction.opcode in BLIND and "f32" in instruction.modifiers


class _Mender:
    def __init__(self, function: Function) -> None:
        self.function, self.registers = function, dict(function.registers)
        code = instructions_in(function.blocks)
        self.written_by = writers(code)
        self.on_reading: set[str] = set()  # registers whose NaNs all come from arithmetic
        self.on_writing: set[Instruction] = set()
        looking = (each for each in code if not _is_blind(each) and not _passes_on(each))
        seen = {name for each in looking for name in registers_in(each.inputs)} if any(map(_computes, code)) else ()
        for name in seen:
            self._plan(name)

    def _plan(self, name: str) -> None:
        if not self.function.registers.get(name, "").endswith("32"):
            return
        sources = [each for each in feeding([name], self.written_by, _passes_on) if not self._is_predicate(each)]
        computing = set(filter(_computes, sources))
        constants = (
            each for move in filter(_passes_on, sources) for each in move.inputs if isinstance(each, Immediate)
        )
        is_moved = any(each not in computing and not _passes_on(each) for each in sources)
        if is_moved or any(int(each.value) & GPU_NAN > INFINITY for each in constants if isinstance(each.value, int)):
            self.on_writing |= computing
        elif computing:
            self.on_reading.add(name)

    def _is_predicate(self, instruction: Instruction) -> bool:
        return all(self.function.registers.get(each.name) == "pred" for each in instruction.outputs)

    def mend(self) -> Function | None:
        """None if there is nothing to mend."""
        if not self.on_reading and not self.on_writing:
            return None
        blocks = [
            replace(
                block, instructions=[each for instruction in block.instructions for each in self._around(instruction)]
            )
            for block in self.function.blocks
        ]
        return replace(self.function, blocks=blocks, registers=self.registers)

    def _new_register(self, kind: str) -> Register:
        self.registers[name := f"%nan.{len(self.registers)}"] = kind
        return Register(name)

    def _copy(self, beside: Instruction, source: Register, target: Register) -> Iterator[Instruction]:
        is_nan, guard, line = self._new_register("pred"), beside.guard, beside.line
        yield Instruction("testp", ("notanumber", "f32"), (is_nan,), (source,), guard, line)
        yield Instruction("selp", ("rarely", "f32"), (target,), (Immediate(GPU_NAN), source, is_nan), guard, line)

    def _around(self, instruction: Instruction) -> Iterator[Instruction]:
        if instruction in self.on_writing:
            result = self._new_register("b32")
            yield replace(instruction, outputs=(result,))
            yield from self._copy(instruction, result, instruction.outputs[0])
        elif _is_blind(instruction) or _passes_on(instruction):
            yield instruction
        else:
            seen = (each for each in instruction.inputs if isinstance(each, Register) and each.name in self.on_reading)
            mended: dict[Operand, Register] = {}
            for register in dict.fromkeys(seen):
                mended[register] = self._new_register("b32")
                yield from self._copy(instruction, register, mended[register])
            inputs = tuple(mended.get(each, each) for each in instruction.inputs)
            yield replace(instruction, inputs=inputs) if mended else instruction
