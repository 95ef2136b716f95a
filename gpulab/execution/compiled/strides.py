"""How each register differs from one lane to the next, among lanes that are neighbours in x and run in step.

A stride of 0 means the same value in all lanes, 4 means 4 more in each, and None means anything. The strides follow
from the arithmetic, but they assume that the lanes have taken the same way so far and that no index wraps round.
vectors.py tests both as the kernel runs.
"""

from typing import NamedTuple

from gpulab.execution.compiled.instructions.moves import only_computes
from gpulab.execution.compiled.values import SPECIAL_STRIDES, Values
from gpulab.execution.interpreter.operations import Form
from gpulab.ptx.program import Immediate, Instruction, Operand, Register
from gpulab.ptx.value_flow import bare, inputs_of, outputs_of, registers_in, space_of, writers

WHOLE_NUMBERS = frozenset(("s32", "u32", "b32", "s64", "u64", "b64"))
LARGEST_STRIDE = 2**20


class Outcome(NamedTuple):
    """The stride of what an instruction computes."""

    stride: int | None
    is_guess: bool = False  # it holds only for some values, as `threadIdx.x % 32` rises by 1 within a warp


class Strides:
    def __init__(self, uniform: list[Instruction], code: list[Instruction], values: Values, width: int) -> None:
        """For groups of `width` lanes. The `uniform` instructions give the same to all threads of a block."""
        self.values, self.width = values, width
        self._found: dict[str, int | None] = dict.fromkeys(writers(uniform), 0)
        before = None
        while before != self._found:
            before = dict(self._found)
            for instruction in code:
                if all(
                    name in self._found or name not in values.types for name in registers_in(inputs_of(instruction))
                ):
                    self._note(instruction)

    def _note(self, instruction: Instruction) -> None:
        stride = None if instruction.guard else self.outcome(instruction).stride
        for name in registers_in(outputs_of(instruction)):
            is_whole = name in self.values.types and self.values.types[name].kind == "i"
            agrees = self._found.get(name, stride) == stride and (is_whole or not stride)
            self._found[name] = stride if agrees else None

    def of(self, operand: Operand) -> int | None:
        base = bare(operand)
        if not isinstance(base, Register):
            return 0
        return self._found.get(base.name) if base.name in self.values.types else SPECIAL_STRIDES.get(base.name)

    def outcome(self, instruction: Instruction) -> Outcome:
        inputs = [self.of(each) for each in inputs_of(instruction)]
        if instruction.opcode in ("ld", "ldu"):
            return Outcome(0 if inputs[0] == 0 and space_of(instruction) in ("global", "shared", "const") else None)
        known = [stride for stride in inputs if stride is not None]
        if not only_computes(instruction.opcode) or len(known) < len(inputs):
            return Outcome(None)
        if not any(known):
            return Outcome(0)
        outcome = self._of_rising(self.values.form(instruction), known)
        return outcome if abs(outcome.stride or 0) <= LARGEST_STRIDE else Outcome(None)

    def _of_rising(self, form: Form, strides: list[int]) -> Outcome:
        """Of integer arithmetic in which some input rises from lane to lane."""
        instruction, (first, *others) = form.instruction, strides
        opcode, last = instruction.opcode, instruction.inputs[min(len(others), 1)]
        if not WHOLE_NUMBERS.issuperset(form.types) or form.has("sat", "hi", "cc") or len(instruction.outputs) != 1:
            return Outcome(None)
        if opcode in ("mov", "cvta", "cvt") and not others:
            return Outcome(first)
        if opcode in ("add", "sub", "or"):
            return Outcome(first - others[0] if opcode == "sub" else first + others[0], is_guess=opcode == "or")
        if opcode == "mad" and not first and not others[0]:
            return Outcome(others[1])
        if not isinstance(last, Immediate) or not 0 <= last.value < 2**31:
            return Outcome(None)
        number, span = int(last.value), first * self.width
        if opcode in ("mul", "mad"):
            return Outcome(first * number + sum(others))
        if opcode == "shl" and number < 32:
            return Outcome(first << number)
        if opcode in ("rem", "and") and span > 0:
            if opcode == "and" and number % span == 0:
                return Outcome(0, is_guess=True)
            return Outcome(first if (number + (opcode == "and")) % span == 0 else None, is_guess=True)
        if opcode in ("div", "shr") and span > 0 and (number if opcode == "div" else 1 << number % 64) % span == 0:
            return Outcome(0, is_guess=True)
        return Outcome(None)
