"""Loads, stores, atomics and copies. No address is used before it has been checked."""

from dataclasses import dataclass, replace

import numpy as np

from gpulab.execution.compiled.instructions.moves import results_of
from gpulab.execution.compiled.origins import Access, Accesses, is_named_parameter
from gpulab.execution.compiled.values import NotCompiled, Values, c_type
from gpulab.execution.interpreter.instructions.loads_and_stores import address_in, pointer_type, vector_length
from gpulab.execution.interpreter.instructions.opcodes import operation_of
from gpulab.execution.interpreter.operations import Form
from gpulab.execution.interpreter.values import PRED, S32
from gpulab.launch.address_space import WINDOW_SHIFT, WINDOWS
from gpulab.launch.layout import WIDEST_ACCESS_BYTES, round_up
from gpulab.ptx.program import Immediate, Instruction, Symbol
from gpulab.ptx.value_flow import outputs_of, space_of

# What an atomic makes of the old value, a.
UPDATES = {
    "add": "a + b",
    "min": "MIN(a, b)",
    "max": "MAX(a, b)",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
    "exch": "b",
    "cas": "a == b ? c : a",
    "inc": "a >= b ? 0 : a + 1",
    "dec": "a == 0 || a > b ? b : a - 1",
}
VERBS = {"reads": "READS", "writes": "WRITES", "updates": "UPDATES", "combines": "UPDATES"}


@dataclass
class Sites:
    """What the accesses of all a kernel's functions have in common."""

    accesses: Accesses
    count: int = 0  # of those that keep a record of what they touch
    smallest_store_bytes: int = 4
    polls: bool = False  # threads may wait in a loop, so the scheduler wants to know whether memory changes

    def __post_init__(self) -> None:
        in_global = [access for _, access in self.accesses.in_global_memory()]
        self.written = {access.array for access in in_global if access.verb != "reads"}

    def add(self, access: Access, size: int) -> str:
        if access.verb == "writes" and access.space in ("global", None):
            self.smallest_store_bytes = min(self.smallest_store_bytes, size)
        self.count += 1
        return f"block->sites + {self.count - 1}"

    def look_up(self, access: Access, address: str, size: int, space: str | None) -> str:
        """Statements that declare `place` for an address in any array."""
        window = WINDOWS[access.space or "global"] if space else 0
        arguments = f"{self.add(access, size)}, {address} + {window}ll, {size}, {VERBS[access.verb]}"
        return f"u8 *place = look_up(block, me, frame_end, {arguments}); if (!place) return FAULT;"


def parameter_offsets(sizes: list[int]) -> list[int]:
    """Where each of a kernel's parameters lies among the bytes that native code is given."""
    return [sum(round_up(size, WIDEST_ACCESS_BYTES) for size in sizes[:number]) for number in range(len(sizes))]


def access_bytes(form: Form) -> int:
    count = len(form.instruction.outputs) if form.instruction.opcode in ("ld", "ldu") else vector_length(form)
    return count * form.dtype.itemsize


class Transfers:
    """The memory instructions of one run of straight-line code. Those with the same base register share a check."""

    def __init__(
        self, values: Values, sites: Sites, instructions: list[Instruction], on_fault: str = "return FAULT;"
    ) -> None:
        self.values, self.sites, self.on_fault = values, sites, on_fault
        self.groups: dict[Instruction, tuple[str, list[Instruction]]] = {}
        unfinished: dict[object, dict[object, tuple[str, list[Instruction]]]] = {}
        for number, instruction in enumerate(instructions):
            if sites.accesses[instruction] and instruction.opcode not in ("cp", "call"):
                form, access = values.form(instruction), sites.accesses[instruction][0]
                address, size = address_in(form), access_bytes(form)
                kind = (
                    instruction if instruction.guard else (space_of(instruction), access, size, address.offset % size)
                )
                self.groups[instruction] = unfinished.setdefault(address.base, {}).setdefault(kind, (f"at{number}", []))
                self.groups[instruction][1].append(instruction)
            for register in outputs_of(instruction):
                unfinished.pop(register, None)

    def statement(self, instruction: Instruction) -> str:
        form = self.values.form(instruction)
        if instruction.opcode == "cp":
            return self._copy(form) if form.has("global") else ""
        check, find = ("", self._parameter(form)) if is_named_parameter(instruction) else self.checked(form)
        action = {"ld": self._load, "ldu": self._load, "st": self._store}.get(instruction.opcode, self._atomic)
        return f"{check}{{ {find} {action(form)} }}"

    def _pointer(self, form: Form, place: int = 0) -> str:
        return f"(s64){self.values.read(address_in(form, place), pointer_type(form, place), form.instruction)}"

    def _parameter(self, form: Form) -> str:
        address, layout = address_in(form), self.values.layout
        assert isinstance(address.base, Symbol)
        name, offset = address.base.name, address.base.offset + address.offset
        if name in layout.offsets:
            start, room = f"frame + {layout.offsets[name]}", layout.size_bytes - layout.offsets[name]
        else:
            sizes = [variable.size_bytes for variable in self.values.function.parameters]
            number = (layout.kernel_parameters or {})[name]
            start, room = f"(u8 *)block->launch.parameters + {parameter_offsets(sizes)[number]}", sizes[number]
        if not 0 <= offset <= room - access_bytes(form):
            return "u8 *place; return FAULT;"
        return f"u8 *place = {start} + {offset};"

    def checked(self, form: Form, lanes: int = 1) -> tuple[str, str]:
        """The check, if this is the first of its group, and the statements that declare `place`.

        With several `lanes`, the address is the first's, and the others take the elements that follow.
        """
        instruction, size, offset = form.instruction, access_bytes(form), address_in(form).offset
        access, (name, group) = self.sites.accesses[instruction][0], self.groups[instruction]
        if access.space == "shared":
            base, data, extent = "0", "shared", "shared_bytes"
        elif access.space == "local" and self.values.is_kernel:
            base, data, extent = "0", "frame", "frame_end"
        elif isinstance(access.array, int):
            array, window = f"array{access.array}", WINDOWS["const"] * (access.space == "const")
            base, data, extent = f"({array}.base - {window}ull)", f"{array}.data", f"{array}.size"
        else:
            return "", self.sites.look_up(access, f"{self._pointer(form)} + {offset}", size, space_of(instruction))
        offsets = [address_in(self.values.form(each)).offset for each in group]
        check = (
            f"u64 {name} = {self._pointer(form)} + {min(offsets)} - {base};"
            f" if (!fits({name}, {size}, {max(offsets) - min(offsets) + size * lanes}, {extent})) {self.on_fault} "
        )
        at = f"{name} + {offset - min(offsets)}"
        return check * (instruction is group[0]), f"{self._records(access, at, size, lanes)}u8 *place = {data} + {at};"

    def _records(self, access: Access, at: str, size: int, lanes: int) -> str:
        """What must be known afterwards of an access to global memory: the old contents, and who touched what."""
        if access.space != "global":
            return ""
        array, records = f"array{access.array}", ""
        if access.verb != "reads":
            for offset in sorted({0, size * (lanes - 1)}):
                records += f"keep_page(block->slots[{access.array}], {array}.pages, {at} + {offset}); "
        if access.verb == "writes" or (access.verb == "reads" and {access.array, None} & self.sites.written):
            bitmap = f"{array}.{'written' if access.verb == 'writes' else 'read'}"
            records += f"note({self.sites.add(access, size)}, {bitmap}, {at}, {size * lanes}); "
        return records

    def _load(self, form: Form) -> str:
        pairs = zip(form.instruction.outputs, operation_of(form).outputs, strict=True)
        return " ".join(
            self.values.write(register, dtype, _element(dtype, k)) for k, (register, dtype) in enumerate(pairs)
        )

    def _store(self, form: Form) -> str:
        dtype = form.as_held(form.instruction.inputs[1])
        operands = form.instruction.inputs[1 : 1 + vector_length(form)]
        stores = (
            f"{_element(dtype, k)} = {self.values.read(each, dtype, form.instruction)};"
            for k, each in enumerate(operands)
        )
        return " ".join(stores) + " block->idle_passes = 0;" * self.sites.polls

    def _atomic(self, form: Form) -> str:
        """No other core touches these bytes: see arrays.py."""
        instruction, dtype, name = form.instruction, form.dtype, form.choice(UPDATES)
        update = UPDATES[name]
        if form.type == "f32" and name == "add":
            space = self.sites.accesses[instruction][0].space
            is_global = f"!((u64){self._pointer(form)} >> {WINDOW_SHIFT})" if space is None else int(space == "global")
            update = f"add_atomically(a, b, {is_global})"
        elif form.is_float and name != "exch":
            arithmetic = replace(instruction, opcode=name, inputs=(instruction.inputs[1],) * 2)
            update = results_of(self.values.form(arithmetic))[0]
        operands = zip("bc", instruction.inputs[1 : 3 if name == "cas" else 2], strict=False)
        declared = "".join(f", {each} = {self.values.read(operand, dtype, instruction)}" for each, operand in operands)
        old = self.values.write(instruction.outputs[0], dtype, "a") if instruction.outputs else ""
        changed = " if (updated != a) block->idle_passes = 0;" * self.sites.polls
        element = _element(dtype, 0)
        return f"{c_type(dtype)} a = {element}{declared}, updated = {update}; {element} = updated; {old}{changed}"

    def _copy(self, form: Form) -> str:
        """cp.async, which is done at once. Bytes past the optional source size become zero."""
        instruction, limit_type = form.instruction, operation_of(form).inputs[3]
        if not isinstance(instruction.inputs[2], Immediate):
            raise NotCompiled.at(instruction)
        size = int(instruction.inputs[2].value)
        to, origin = (f"{self._pointer(form, k)} + {address_in(form, k).offset}" for k in (0, 1))
        target, source = self.sites.accesses[instruction]
        limit = str(size) if limit_type is None else self.values.read(instruction.inputs[3], limit_type, instruction)
        if limit_type is not None and limit_type == PRED:
            limit = f"{limit} ? 0 : {size}"
        whole, byte = (self.sites.look_up(source, f"{origin} + k", each, "global") for each in (size, 1))
        return (
            f"{{ u8 bytes[{size}] = {{0}}; {c_type(S32)} limit = {limit}, k = 0;"
            f" if (limit >= {size}) {{ {whole} COPY(bytes, place, {size}); }}"
            f" else for (; k < limit; k++) {{ {byte} bytes[k] = *place; }}"
            f" {self.sites.look_up(target, to, size, 'shared')} COPY(place, bytes, {size}); }}"
        )


def _element(dtype: np.dtype, number: int) -> str:
    return f"AT({c_type(dtype)}, place + {number * dtype.itemsize})"
