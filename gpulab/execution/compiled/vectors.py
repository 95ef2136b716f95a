"""A region's C for a whole vector of neighbouring lanes at once. It is tried first, and is several times as fast.

A register with a stride (strides.py) is held as the first lane's value alone, and any other as a vector. So most
addresses are worked out and checked once, and a load is one wide load.

It handles only the plain case. If the lanes part ways, a stride does not hold or an address is bad, it jumps to
`one_by_one`, where they start the region again singly. That is safe because nothing that a region reads is written
in it (regions.py), and because whatever cannot be done twice, such as an atomic, is left to the single lanes.
"""

import re

import numpy as np

from gpulab.execution.compiled.instructions.memory import Transfers, access_bytes
from gpulab.execution.compiled.instructions.moves import only_computes, results_of
from gpulab.execution.compiled.regions import Piece
from gpulab.execution.compiled.statements import IDLE, Statements
from gpulab.execution.compiled.strides import Strides
from gpulab.execution.compiled.values import c_name, c_type
from gpulab.execution.interpreter.instructions.opcodes import operation_of
from gpulab.execution.interpreter.operations import Form
from gpulab.execution.interpreter.values import PRED, SIGNED, UNSIGNED
from gpulab.ptx.program import Instruction, Operand, Register
from gpulab.ptx.value_flow import bare, inputs_of, outputs_of

GIVE_UP = "goto one_by_one;"
# Expressions that mean for vectors what they mean for numbers. Any other is computed in a loop over the lanes.
ELEMENTWISE = re.compile(r"[-~]?a|a [-+*&|^] b|a \* b \+ c|__builtin_elementwise_fma\(a, b, c\)")
COMPARISON = re.compile(r"\(a [<>=!]=? b\)")


def vector_type(dtype: np.dtype) -> str:
    return f"{c_type(dtype)}s"


def converted(vector: str, source: np.dtype, target: np.dtype, *, signed: bool) -> str:
    """As values.convert does for a number."""
    if source.itemsize != target.itemsize:
        narrow, wide = ((SIGNED if signed else UNSIGNED)[each.itemsize] for each in (source, target))
        vector = f"CONVERT({vector_type(wide)}, BITS({vector_type(narrow)}, {vector}))"
    return vector if source == target else f"BITS({vector_type(target)}, {vector})"


class VectorStatements(Statements):
    label = "vector_piece"

    def __init__(self, singly: Statements, strides: Strides) -> None:
        super().__init__(singly.launch, singly.functions, singly.sites, singly.values)
        self.strides = strides

    def can_run(self, piece: Piece) -> bool:
        """Lanes must read the same element or neighbours, and write neighbours."""
        for instruction in piece.instructions:
            if instruction.opcode == "brx" or (instruction.guard and instruction.opcode not in IDLE):
                return False
            if instruction.opcode in IDLE or only_computes(instruction.opcode):
                continue
            if instruction.opcode not in ("ld", "ldu", "st") or not self.sites.accesses[instruction]:
                return False
            (access,), form = self.sites.accesses[instruction], self.values.form(instruction)
            stride = self.strides.of(instruction.inputs[0])
            is_run = stride == access_bytes(form) == form.dtype.itemsize
            is_known = access.space == "shared" or isinstance(access.array, int)
            if access.is_volatile or not is_known or not (is_run or (stride == 0 and access.verb == "reads")):
                return False
        return True

    def declaration(self, register: str) -> str:
        is_vector = self.strides.of(Register(register)) is None
        return f"{(vector_type if is_vector else c_type)(self.values.types[register])} {c_name(register)}"

    def load(self, register: str) -> str:
        """From where the lanes keep it between regions."""
        dtype = self.values.types[register]
        kept = f"AT({vector_type(dtype)}, saved->{c_name(register)})"
        return f"{self.declaration(register)}; {self._write(Register(register), dtype, kept)}"

    def save(self, register: str) -> str:
        dtype = self.values.types[register]
        return f"AT({vector_type(dtype)}, saved->{c_name(register)}) = {self._held(register)};"

    def _held(self, register: str) -> str:
        dtype, stride = self.values.types[register], self.strides.of(Register(register))
        return c_name(register) if stride is None else _spread(c_name(register), dtype, stride)

    def _read(self, operand: Operand, dtype: np.dtype, instruction: Instruction) -> str:
        base, stride = bare(operand), self.strides.of(operand)
        if stride == 0:
            return _spread(self.values.read(operand, dtype, instruction), dtype, 0)
        assert isinstance(base, Register)
        if base.name in self.values.types:
            held, vector = self.values.types[base.name], self._held(base.name)
        else:
            held = SIGNED[4]
            number = self.values.read(base, held, instruction)
            vector = _of_each_lane(held, f"THREAD_AT(lane + k); results[k] = {number};")
        return converted(f"({vector} ^ 1)" if base.negated else vector, held, dtype, signed=dtype.kind == "i")

    def _write(self, register: Register, dtype: np.dtype, vector: str) -> str:
        """A register with a stride takes the first lane's value, once the others are seen to follow from it."""
        if register.name not in self.values.types:  # the sink, "_"
            return ""
        held, name = self.values.types[register.name], c_name(register.name)
        vector = converted(vector, dtype, held, signed=dtype.kind == "i")
        if self.strides.of(register) is None:
            return f"{name} = {vector};"
        same = f"SAME_BITS({vector_type(UNSIGNED[held.itemsize])}, all, {self._held(register.name)})"
        return f"{{ {vector_type(held)} all = {vector}; {name} = all[0]; if (!{same}) {GIVE_UP} }}"

    def statements(self, instructions: list[Instruction]) -> str:
        transfers = Transfers(self.values, self.sites, instructions, GIVE_UP)
        return "\n".join(
            self._computation(each) if only_computes(each.opcode) else self._transfer(self.values.form(each), transfers)
            for each in instructions
            if each.opcode not in IDLE
        )

    def _computation(self, instruction: Instruction) -> str:
        form, outputs = self.values.form(instruction), outputs_of(instruction)
        operation = operation_of(form)
        typed = zip("abcd", inputs_of(instruction), operation.inputs, strict=False)
        inputs = [(name, operand, dtype) for name, operand, dtype in typed if dtype is not None]
        outcome = self.strides.outcome(instruction)
        if outcome.stride is not None and not outcome.is_guess and None not in map(self.strides.of, outputs):
            widest = max((self.values.types.get(each.name, PRED).itemsize for each in outputs), default=0)
            checks = (self._require_no_wrap(operand, dtype, widest, instruction) for _, operand, dtype in inputs)
            return "".join(checks) + self.computation(instruction)
        code = [
            f"{vector_type(dtype)} {name}s = {self._read(each, dtype, instruction)};" for name, each, dtype in inputs
        ]
        for output, dtype, expression in zip(outputs, operation.outputs, results_of(form), strict=False):
            types = {name: dtype for name, _, dtype in inputs}
            code.append(self._write(output, dtype, _vector_expression(expression, types, dtype)))
        return f"{{ {' '.join(code)} }}"

    def _require_no_wrap(self, operand: Operand, dtype: np.dtype, result_bytes: int, instruction: Instruction) -> str:
        """Widening keeps a stride only if the narrow numbers do not wrap round between the first lane and the last."""
        stride, held = self.strides.of(operand), self.values.operands.held(operand)
        if not stride or held is None or min(held.itemsize, dtype.itemsize) >= result_bytes:
            return ""
        narrow = (SIGNED if dtype.kind == "i" else UNSIGNED)[min(held.itemsize, dtype.itemsize)]
        return f"if (WRAPS({c_type(narrow)}, {self.values.read(operand, narrow, instruction)}, {stride})) {GIVE_UP} "

    def _transfer(self, form: Form, transfers: Transfers) -> str:
        instruction = form.instruction
        if self.strides.of(instruction.inputs[0]) == 0:
            check, find = transfers.checked(form)
            loads = zip(instruction.outputs, operation_of(form).outputs, strict=True)
            code = (
                self._put(each, dtype, f"AT({c_type(dtype)}, place + {k * dtype.itemsize})")
                for k, (each, dtype) in enumerate(loads)
            )
            return f"{check}{{ {find} {' '.join(code)} }}"
        check, find = transfers.checked(form, self.strides.width)
        if instruction.opcode == "st":
            dtype = form.as_held(instruction.inputs[1])
            action = f"AT({vector_type(dtype)}, place) = {self._read(instruction.inputs[1], dtype, instruction)};"
            action += " block->idle_passes = 0;" * self.sites.polls
        else:
            dtype = operation_of(form).outputs[0]
            action = self._write(instruction.outputs[0], dtype, f"AT({vector_type(dtype)}, place)")
        return f"{check}{{ {find} {action} }}"

    def _put(self, register: Register, dtype: np.dtype, number: str) -> str:
        """Gives all lanes the same number."""
        if self.strides.of(register) == 0:
            return self.values.write(register, dtype, number)
        return self._write(register, dtype, _spread(number, dtype, 0))

    def branch(self, instruction: Instruction, taken: str, not_taken: str) -> str:
        assert instruction.guard is not None
        if self.strides.of(instruction.guard) == 0:
            return super().branch(instruction, taken, not_taken)
        votes = f"u32 votes = BALLOT({self._read(instruction.guard, PRED, instruction)});"
        return f"{{ {votes} if (votes == ALL_LANES) {taken} if (!votes) {not_taken} {GIVE_UP} }}"


def _spread(first: str, dtype: np.dtype, stride: int) -> str:
    """A vector from its first lane's value."""
    vector = f"({vector_type(dtype)})({'u8' if dtype == PRED else c_type(dtype)})({first})"
    return f"({vector} + CONVERT({vector_type(dtype)}, LANES) * ({c_type(dtype)}){stride})" if stride else vector


def _of_each_lane(dtype: np.dtype, statements: str) -> str:
    return f"EACH_ELEMENT({c_type(dtype)}, {statements})"


def _vector_expression(expression: str, inputs: dict[str, np.dtype], dtype: np.dtype) -> str:
    """An expression of the numbers a, b, c and d as one of the vectors as, bs, cs and ds."""
    of_vectors = re.sub(r"\b[abcd]\b", r"\g<0>s", expression)
    if ELEMENTWISE.fullmatch(expression):
        return f"CONVERT({vector_type(dtype)}, {of_vectors})"
    if COMPARISON.fullmatch(expression):
        return f"(CONVERT(bools, {of_vectors}) & 1)"
    if expression == "c ? a : b":
        return f"(CONVERT({vector_type(SIGNED[dtype.itemsize])}, cs) != 0 ? as : bs)"
    numbers = " ".join(f"{c_type(each)} {name} = ELEMENT({c_type(each)}, {name}s);" for name, each in inputs.items())
    return _of_each_lane(dtype, f"{numbers} results[k] = {expression};")
