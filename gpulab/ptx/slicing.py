"""Which instructions decide where a kernel goes and what it touches. The profiler computes only those.

The slice grows backwards from every branch, guard and address. A load in it brings in each store that may write
what it reads, judged by the variable or parameter from which the two addresses derive.
"""

from dataclasses import dataclass
from functools import lru_cache

from gpulab.ptx.program import Address, Entry, Function, Instruction, Operand, Program, Symbol
from gpulab.ptx.value_flow import bare, feeding, inputs_of, instructions_in, registers_in, space_of, writers

KEEPS_POINTER = frozenset(("mov", "add", "sub", "cvta", "cvt", "selp", "and", "or", "xor", "mad"))
MAKES_NO_POINTER = frozenset(("mul", "shl", "shr", "div", "rem", "neg", "not", "setp", "bfe", "popc", "clz"))
STEERING = frozenset(("bra", "brx", "call", "bar", "barrier", "ret", "exit", "trap", "brkpt"))
SERVICES_THAT_STEER = (Symbol("malloc"), Symbol("free"), Symbol("__assertfail"))


@dataclass(frozen=True)
class Place:
    """Somewhere in memory. None is "any"."""

    space: str | None
    variable: str | None = None

    def may_be(self, other: "Place") -> bool:
        pairs = ((self.space, other.space), (self.variable, other.variable))
        return all(None in pair or pair[0] == pair[1] for pair in pairs)


CALL_ARGUMENTS = Place("local", "call arguments")


def touches_memory(instruction: Instruction) -> bool:
    """Whether the observer is shown its addresses."""
    is_hint = instruction.opcode in ("prefetch", "prefetchu", "discard", "applypriority")
    has_address = any(isinstance(operand, Address) for operand in instruction.inputs)
    return has_address and not is_hint and space_of(instruction) != "param"


def stores(instruction: Instruction) -> bool:
    writing = instruction.opcode in ("st", "atom", "red", "cp") or "store" in instruction.modifiers
    return writing and any(isinstance(operand, Address) for operand in instruction.inputs)


def _steering_registers(instruction: Instruction) -> list[str]:
    operands: list[Operand | None] = [instruction.guard]
    if instruction.opcode in STEERING:
        operands += instruction.inputs[:-1] if "red" in instruction.modifiers else instruction.inputs
    elif touches_memory(instruction):
        operands += [operand for operand in instruction.inputs if isinstance(operand, Address)]
        if instruction.opcode in ("wmma", "cp"):  # a stride, or how much to copy
            operands += instruction.inputs[3:] if instruction.opcode == "cp" else instruction.inputs[-1:]
    return registers_in(operands)


class _Slicer:
    def __init__(self, program: Program, entry: Entry, aliased: bool) -> None:
        functions = program.reachable(entry.function)
        self.entry = entry
        self.owner = {each: function for function in functions for each in instructions_in(function.blocks)}
        self.written_by = {function: writers(instructions_in(function.blocks)) for function in functions}
        variables = list(program.variables.values())
        for function in functions:
            variables += [*function.variables, *function.parameters, *function.returns]
        self.places = {
            v.symbol: CALL_ARGUMENTS if v.space == "param" else Place(v.space, v.symbol if v.size_bytes else "dynamic")
            for v in variables
        }
        self.places |= {variable.symbol: Place("param") for variable in entry.function.parameters}
        self.pointees = {
            variable.symbol: Place("global", None if aliased else variable.symbol)
            for variable, parameter in zip(entry.function.parameters, entry.parameters, strict=True)
            if parameter.pointer
        }

    def targets(self, instruction: Instruction, operand: int) -> set[Place]:
        """Where the address that is this input of the instruction may point."""
        space = "global" if instruction.opcode == "cp" and operand == 1 else space_of(instruction)
        anywhere = Place("local" if space == "param" else space)
        function, base = self.owner[instruction], bare(instruction.inputs[operand])
        found = {self.places.get(base.name)} if isinstance(base, Symbol) else set()
        sources = feeding(registers_in([base]), self.written_by[function], lambda each: each.opcode in KEEPS_POINTER)
        for source in sources:
            found |= self._origins(source, function, anywhere)
        return {anywhere if place is None else place for place in found} or {anywhere}

    def _origins(self, source: Instruction, function: Function, anywhere: Place) -> set[Place | None]:
        symbols = [base.name for operand in source.inputs if isinstance(base := bare(operand), Symbol)]
        if source.opcode in KEEPS_POINTER:
            return {self.places.get(symbol) for symbol in symbols}
        if source.opcode == "ld" and symbols and symbols[0] in self.pointees:
            return {self.pointees[symbols[0]]}
        is_parameter = source.opcode == "ld" and bool(symbols) and self.places.get(symbols[0]) == Place("param")
        too_narrow = all(function.registers.get(each.name, "").endswith(("16", "32")) for each in source.outputs)
        if source.opcode in MAKES_NO_POINTER or (too_narrow and (is_parameter or anywhere.space in (None, "global"))):
            return set()
        return {None}

    def _reads(self, instruction: Instruction) -> set[Place]:
        if instruction.opcode == "call":
            return {CALL_ARGUMENTS} if instruction.inputs[0] in SERVICES_THAT_STEER else set()
        if instruction.opcode == "cp":
            return self.targets(instruction, 1) if stores(instruction) else set()
        reading = instruction.outputs or instruction.opcode == "red"
        has_address = instruction.inputs and isinstance(instruction.inputs[0], Address)
        return self.targets(instruction, 0) if reading and has_address else set()

    def slice(self, *, addresses: bool) -> frozenset[Instruction]:
        needed: set[Instruction] = set()
        read: set[Place] = set()
        targets = {each: self.targets(each, 0) for each in self.owner if stores(each)}
        pending = [each for each in self.owner if each.opcode == "call"]
        for instruction, function in self.owner.items():
            for name in _steering_registers(instruction) if addresses or instruction.opcode in STEERING else ():
                pending += self.written_by[function].get(name, ())
        while pending:
            if (instruction := pending.pop()) in needed:
                continue
            needed.add(instruction)
            for name in registers_in((*inputs_of(instruction), instruction.guard)):
                pending += self.written_by[self.owner[instruction]].get(name, ())
            for place in self._reads(instruction) - read:
                read.add(place)
                pending += [store for store, written in targets.items() if any(map(place.may_be, written))]
        return frozenset(needed)


def steering_instructions(program: Program, entry: Entry, *, aliased: bool) -> frozenset[Instruction]:
    """`aliased` says that different pointer parameters may lead to the same memory."""
    return _Slicer(program, entry, aliased).slice(addresses=True)


@lru_cache(maxsize=64)
def branching_instructions(program: Program, entry: Entry, *, aliased: bool) -> frozenset[Instruction]:
    """The smaller slice that decides the branches alone."""
    return _Slicer(program, entry, aliased).slice(addresses=False)


@lru_cache(maxsize=64)
def written_places(program: Program, entry: Entry) -> set[Place]:
    """Where the kernel may store."""
    slicer = _Slicer(program, entry, aliased=False)
    return {place for store in filter(stores, slicer.owner) for place in slicer.targets(store, 0)}
