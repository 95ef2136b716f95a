"""What the assembler can tell about a function's registers without running it."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from gpulab.ptx.program import Address, Function, Immediate, Instruction, Operand, Register, Symbol
from gpulab.ptx.value_flow import bare, instructions_in

T = TypeVar("T")
LANE_REGISTERS = ("%tid", "%lane", "%clock", "%warpid")
PER_LANE_RESULTS = ("atom", "shfl", "wmma", "mma", "ldmatrix", "match")
KEEPS_ALIGNMENT = ("mov", "cvt", "add", "sub", "or", "and", "mul", "mad", "shl")
ALIGNED_BITS = 4  # shared arrays are taken to start on 16 bytes, which is as much as any access can use


def _register_in(operand: Operand) -> str:
    """Its name, or "" if the operand holds none."""
    return base.name if isinstance(base := bare(operand), Register) else ""


class Facts:
    def __init__(self, function: Function) -> None:
        self.instructions = instructions_in(function.blocks)
        self._unrolled_on_request = function.unrolled_on_request
        self.definitions = Counter(output.name for each in self.instructions for output in each.outputs)
        self.divergent: dict[str, bool] = {}  # may differ between the lanes of a warp
        self.loaded: dict[str, bool] = {}  # depends on memory
        self.zero_bits: dict[str, int] = {}  # how many low bits are surely 0
        self.array: dict[str, str] = {}  # the variable that an address points into
        self.shared: dict[str, bool] = {}  # is a generic address that was made from a shared one
        self._propagate(self.shared, self._is_shared, max)
        self._propagate(self.divergent, self._is_divergent, max)
        self._propagate(self.loaded, self._is_loaded, max)
        self._propagate(self.zero_bits, self._result_zero_bits, min)
        self._propagate(self.array, self._result_array, max)

    def _propagate(self, facts: dict[str, T], of_result: Callable[[Instruction], T], join: Callable[..., T]) -> None:
        """Work out a fact about every result, in passes over the code until one changes nothing."""
        changed, first = True, True
        while changed:
            changed = False
            for instruction in self.instructions:
                if instruction.outputs:
                    fact = of_result(instruction)
                    for output in instruction.outputs:
                        known = facts.get(output.name)
                        facts[output.name] = fact if known is None else join(known, fact)
                        changed |= facts[output.name] != known and (known is not None or not first)
            first = False

    def written_once(self, names: tuple[str, ...]) -> bool:
        return all(self.definitions[name] == 1 for name in names)

    def is_unrolled_by_clang_alone(self, lines: set[int]) -> bool:
        """Of a long stretch of trips, which nvcc leaves as a loop unless a `#pragma unroll` stands over all of it."""
        asked = self._unrolled_on_request
        return asked is not None and not any(lines.issubset(loop) for loop in asked)

    def varies(self, operand: Operand) -> bool:
        name = _register_in(operand)
        return self.divergent.get(name, False) or name.startswith(LANE_REGISTERS)

    def _is_divergent(self, instruction: Instruction) -> bool:
        private = "local" in instruction.modifiers or instruction.opcode in PER_LANE_RESULTS
        return private or any(map(self.varies, instruction.inputs))

    def _is_loaded(self, instruction: Instruction) -> bool:
        if instruction.opcode == "ld" and instruction.modifiers[0] not in ("param", "const"):
            return True
        return any(self.loaded.get(_register_in(operand), False) for operand in instruction.inputs)

    def points_to_shared(self, operand: Operand) -> bool:
        return self.shared.get(_register_in(operand), False)

    def _is_shared(self, instruction: Instruction) -> bool:
        if instruction.opcode == "cvta":
            return instruction.modifiers[0].startswith("shared")
        return instruction.opcode in ("add", "mov", "mad") and any(map(self.points_to_shared, instruction.inputs))

    def zero_bits_of(self, operand: Operand) -> int:
        if isinstance(operand, Register):
            return self.zero_bits.get(operand.name, 0)
        if isinstance(operand, Address):
            return min(self.zero_bits_of(operand.base), _low_zeros(operand.offset))
        return _low_zeros(operand.offset if isinstance(operand, Symbol) else int(operand.value))

    def _result_zero_bits(self, instruction: Instruction) -> int:
        opcode, inputs = instruction.opcode, instruction.inputs
        if opcode not in KEEPS_ALIGNMENT or "hi" in instruction.modifiers:
            return 0
        bits = [self.zero_bits_of(operand) for operand in inputs]
        if opcode == "shl":
            bits = [bits[0] + (int(inputs[1].value) if isinstance(inputs[1], Immediate) else 0)]
        elif opcode in ("mul", "mad"):
            bits = [bits[0] + bits[1], *bits[2:]]
        return min(max(bits) if opcode == "and" else min(bits), ALIGNED_BITS)

    def array_of(self, operand: Operand) -> str:
        """The variable that an address points into, or "" if that is not known."""
        return base.name if isinstance(base := bare(operand), Symbol) else self.array.get(_register_in(operand), "")

    def _result_array(self, instruction: Instruction) -> str:
        return "" if instruction.opcode == "ld" else max(map(self.array_of, instruction.inputs), default="")


def _low_zeros(number: int) -> int:
    return ALIGNED_BITS if number == 0 else min((number & -number).bit_length() - 1, ALIGNED_BITS)
