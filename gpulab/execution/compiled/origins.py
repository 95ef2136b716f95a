"""Which array each pointer comes from, and so what each memory instruction may touch.

It is a guess, and need not be more: an access is checked against the array that it is taken to be in, so a wrong
guess only hands the launch to the interpreter. Without a guess, the address is looked up as the kernel runs.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from gpulab.execution.compiled.printing import is_printf
from gpulab.execution.compiled.values import global_address
from gpulab.launch import Allocation, Launch
from gpulab.launch.address_space import FAR_BYTES
from gpulab.launch.layout import shared_layout
from gpulab.ptx.program import Address, Function, Immediate, Instruction, Operand, Register, Symbol
from gpulab.ptx.value_flow import ORDERED, bare, instructions_in, registers_in, space_of

# The inputs through which a pointer may reach an instruction's result.
CHOICES = {"mov": slice(0, 1), "cvta": slice(0, 1), "cvt": slice(0, 1), "selp": slice(0, 2)}
SUMS = {"add": slice(0, 2), "or": slice(0, 2), "sub": slice(0, 1), "and": slice(0, 1), "mad": slice(2, 3)}
ORDER_FREE = ("add", "min", "max", "and", "or", "xor")


class Origin(NamedTuple):
    """A variable, or the pointer that lies at `offset` in a kernel's parameter."""

    symbol: str
    offset: int | None = None


@dataclass(frozen=True)
class Access:
    """One of an instruction's accesses."""

    verb: str  # "reads", "writes", "updates", or "combines" for atomics that give the same in any order
    space: str | None  # None for a generic pointer that may lead anywhere
    array: int | str | None  # a slot in global or constant memory, or a shared variable; None if it is not known
    is_volatile: bool = False


def is_named_parameter(instruction: Instruction) -> bool:
    return space_of(instruction) == "param" and isinstance(bare(instruction.inputs[0]), Symbol)


def trace_origins(launch: Launch, function: Function) -> dict[str, Origin]:
    """The registers whose every value comes from one origin."""
    code = [each for each in instructions_in(function.blocks) if each.outputs]
    found: dict[str, set[Origin | None]] = defaultdict(set)  # None stands for any other source

    def of(operand: Operand) -> set[Origin | None]:
        if isinstance(operand, Symbol):
            return {Origin(operand.name)}
        return found[operand.name] if isinstance(operand, Register) else set()

    def spread(*, with_others: bool) -> bool:
        before = sum(map(len, found.values()))
        for instruction in code:
            inputs = instruction.inputs[(CHOICES | SUMS).get(instruction.opcode, slice(0))]
            pointers = [each for each in inputs if any(of(each))]
            origins = {origin for each in pointers for origin in of(each)}
            if instruction.opcode == "sub" and any(of(instruction.inputs[1])):
                origins = set()
            chosen = [each for each in inputs if instruction.opcode in CHOICES and not isinstance(each, Immediate)]
            is_constant = instruction.opcode == "mov" and not chosen
            for place, output in enumerate(instruction.outputs):
                results = origins or _parameter_origin(launch, instruction, place)
                is_mixed = (not results and not is_constant) or len(chosen) > len(pointers)
                found[output.name] |= results | ({None} if with_others and is_mixed else set())
        return sum(map(len, found.values())) > before

    for with_others in (False, True):
        while spread(with_others=with_others):
            pass
    return {name: origin for name, origins in found.items() if len(origins) == 1 for origin in origins if origin}


def _parameter_origin(launch: Launch, instruction: Instruction, place: int) -> set[Origin | None]:
    if instruction.opcode != "ld" or instruction.modifiers[-1] not in ("u64", "b64", "s64"):
        return set()
    address = instruction.inputs[0]
    for variable, parameter in zip(launch.entry.function.parameters, launch.entry.parameters, strict=True):
        is_read = isinstance(address, Address) and address.base == Symbol(variable.symbol)
        if is_read and isinstance(address, Address):
            offset, dtype = address.offset + 8 * place, parameter.dtype
            is_struct = dtype is not None and dtype.kind == "V" and not instruction.modifiers[-1].startswith("s")
            return {Origin(variable.symbol, offset)} if parameter.pointer or is_struct else set()
    return set()


def allocation_of(launch: Launch, origin: Origin) -> Allocation | None:
    if origin.offset is None:
        address = global_address(launch, origin.symbol)
    else:
        number = [variable.symbol for variable in launch.entry.function.parameters].index(origin.symbol)
        address = int.from_bytes(launch.parameters[number][origin.offset : origin.offset + 8], "little")
    nearest = launch.memory.nearest(address)
    return nearest if nearest and abs(address - nearest.base) < FAR_BYTES + nearest.size_bytes else None


def slots_of(launch: Launch, origins: list[Origin]) -> tuple[int | None, ...]:
    """For each origin, the place of the first that leads to the same array. None if it leads to none."""
    allocations = [allocation_of(launch, origin) for origin in origins]
    return tuple(None if each is None else allocations.index(each) for each in allocations)


class Accesses:
    """What the instructions of a kernel, and of the functions that it calls, may touch in one kind of launch."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._shared = launch, shared_layout(launch.program, launch.entry)
        self.origins: list[Origin] = []  # in global and constant memory. A slot is a place in this list.
        self._found: dict[Instruction, list[Access]] = {}
        for function in launch.program.reachable(launch.entry.function):
            code, traced = instructions_in(function.blocks), trace_origins(launch, function)
            read = {name for each in code for name in registers_in(each.inputs)}
            for instruction in code:
                is_used = not read.isdisjoint(registers_in(instruction.outputs))
                self._found[instruction] = [
                    self._access(function, instruction, traced, *each) for each in _operands(instruction, is_used)
                ]
                if is_printf(instruction):
                    self._found[instruction] = [Access("reads", None, None)]

    def __getitem__(self, instruction: Instruction) -> list[Access]:
        return self._found.get(instruction, [])

    def in_global_memory(self) -> list[tuple[Instruction, Access]]:
        pairs = ((instruction, access) for instruction, accesses in self._found.items() for access in accesses)
        return [(instruction, access) for instruction, access in pairs if access.space not in ("shared", "local")]

    def _access(
        self, function: Function, instruction: Instruction, traced: dict[str, Origin], place: int, verb: str
    ) -> Access:
        base, space = bare(instruction.inputs[place]), space_of(instruction)
        origin = traced.get(base.name) if isinstance(base, Register) else None
        origin = Origin(base.name) if isinstance(base, Symbol) else origin
        if instruction.opcode == "cp":
            space = ("shared", "global")[place]
        elif space == "param":
            space = "const" if function is self._launch.entry.function else "local"
        is_volatile = instruction.opcode in ("ld", "st") and not ORDERED.isdisjoint(instruction.modifiers)
        if origin and space == "shared" and origin.symbol in self._shared.variables:
            is_dynamic = not self._shared.variables[origin.symbol].size_bytes
            return Access(verb, space, "dynamic" if is_dynamic else origin.symbol, is_volatile)
        if origin and space not in ("shared", "local") and origin not in self.origins:
            self.origins.append(origin)
        slot = slots_of(self._launch, self.origins)[self.origins.index(origin)] if origin in self.origins else None
        if slot is None or space in ("shared", "local"):
            return Access(verb, space, None, is_volatile)
        return Access(verb, space or "global", slot, is_volatile)


def _operands(instruction: Instruction, is_used: bool) -> list[tuple[int, str]]:
    """The places of the addresses among the inputs, each with what is done there."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in ("ld", "ldu", "st"):
        return [] if is_named_parameter(instruction) else [(0, "writes" if opcode == "st" else "reads")]
    if opcode in ("atom", "red"):
        is_order_free = not is_used and "f" not in modifiers[-1] and any(each in ORDER_FREE for each in modifiers)
        return [(0, "combines" if is_order_free else "updates")]
    if opcode == "cp" and "global" in modifiers:
        return [(0, "writes"), (1, "reads")]
    if opcode == "ldmatrix" or (opcode == "wmma" and "mma" not in modifiers):
        return [(0, "writes" if "store" in modifiers else "reads")]
    return []
