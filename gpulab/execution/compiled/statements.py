"""The statements and jumps of one thread, which are the same in a kernel and in a function that it calls."""

from collections.abc import Callable

from gpulab.execution.compiled import printing
from gpulab.execution.compiled.instructions.memory import Sites, Transfers
from gpulab.execution.compiled.instructions.moves import results_of
from gpulab.execution.compiled.regions import Piece, reads_of
from gpulab.execution.compiled.values import NotCompiled, Values, c_type, global_address
from gpulab.execution.interpreter.instructions.opcodes import HINTS, operation_of
from gpulab.execution.interpreter.values import PRED, S32, S64
from gpulab.launch import Launch
from gpulab.launch.layout import frame_layout
from gpulab.ptx.program import Function, Instruction, Symbol
from gpulab.ptx.value_flow import inputs_of, outputs_of, registers_in

IDLE = HINTS | {"watch", "membar", "fence", "bra", "brx", "ret", "exit"}  # branches are written with their edges
TRANSFERS = ("ld", "ldu", "st", "atom", "red", "cp")

Jump = Callable[[Piece, Piece], str]  # the statement that leads from one piece to another


class Statements:
    label = "piece"

    def __init__(self, launch: Launch, functions: list[Function], sites: Sites, values: Values) -> None:
        """`functions` are the kernel and all that it may call. `values` belong to the one that is being written."""
        self.launch, self.functions, self.sites, self.values = launch, functions, sites, values

    def declaration(self, register: str) -> str:
        return self.values.declaration(register)

    def registers(self, code: list[Instruction]) -> set[str]:
        names = {name for each in code for name in (*reads_of(each), *registers_in(outputs_of(each)))}
        return names & self.values.types.keys()

    def arrays(self, code: list[Instruction]) -> str:
        """Copies that clang knows no store can change."""
        slots = {each.array for instruction in code for each in self.sites.accesses[instruction]}
        numbers = sorted(slot for slot in slots if isinstance(slot, int))
        return "SHARED_MEMORY; " + "".join(f"const Array array{slot} = *block->slots[{slot}]; " for slot in numbers)

    def piece(self, piece: Piece, jump: Jump) -> str:
        counting = f"steps += {len(piece.instructions)};" if piece.is_in_loop else ""
        jumps = [jump(piece, successor) for successor in piece.successors]
        body = f"{counting}\n{self.statements(piece.instructions)}\n{self._ending(piece, jumps)}"
        return f"{self.label}{piece.index}: {{ {body}\n}}"

    def _ending(self, piece: Piece, jumps: list[str]) -> str:
        last = piece.instructions[-1] if piece.instructions else None
        if last is not None and last.opcode == "brx":
            cases = " ".join(f"case {number}: {jump}" for number, jump in enumerate(jumps))
            return f"switch ({self.values.read(last.inputs[0], S32, last)}) {{ {cases} default: return FAULT; }}"
        return self.branch(last, *jumps) if last is not None and len(jumps) == 2 else jumps[0]

    def branch(self, instruction: Instruction, taken: str, not_taken: str) -> str:
        return f"if ({self._guard(instruction)}) {taken} else {not_taken}"

    def goto(self, source: Piece, target: Piece) -> str:
        check = "CHECK_STEPS; " if target.index <= source.index else ""
        return f"{{ {check}goto {self.label}{target.index}; }}"

    def statements(self, instructions: list[Instruction]) -> str:
        transfers, lines = Transfers(self.values, self.sites, instructions), []
        for instruction in instructions:
            if instruction.opcode not in IDLE:
                is_transfer = instruction.opcode in TRANSFERS
                line = transfers.statement(instruction) if is_transfer else self._statement(instruction)
                lines.append(f"if ({self._guard(instruction)}) {{ {line} }}" if instruction.guard else line)
        return "\n".join(lines)

    def _guard(self, instruction: Instruction) -> str:
        assert instruction.guard is not None
        return self.values.read(instruction.guard, PRED, instruction)

    def _statement(self, instruction: Instruction) -> str:
        if instruction.opcode in ("trap", "brkpt"):
            return "return FAULT;"
        if instruction.opcode == "call":
            return printing.note_place(instruction, self.values) + self._call(instruction)
        return self.computation(instruction)

    def computation(self, instruction: Instruction) -> str:
        form = self.values.form(instruction)
        operation, results = operation_of(form), results_of(form)
        inputs = (
            f"{c_type(dtype)} {name} = {self.values.read(operand, dtype, instruction)};"
            for name, operand, dtype in zip("abcd", inputs_of(instruction), operation.inputs, strict=False)
            if dtype is not None
        )
        outputs = zip(outputs_of(instruction), operation.outputs, results, strict=False)
        return f"{{ {' '.join(inputs)} {' '.join(self.values.write(*each) for each in outputs)} }}"

    def _call(self, instruction: Instruction) -> str:
        callee = instruction.inputs[0]
        if not isinstance(callee, Symbol):
            pointer = self.values.read(callee, S64, instruction)
            cases = (
                f"if ({pointer} == {global_address(self.launch, each.symbol)}) {self._call_of(each, instruction)} else"
                for each in self.functions[1:]
            )
            return f"{' '.join(cases)} return FAULT;"
        if printing.is_printf(instruction):
            return printing.statement(instruction, self.values)
        if callee.name == "__assertfail":
            return "return FAULT;"
        if (function := self.launch.program.functions.get(callee.name)) not in self.functions[1:]:
            raise NotCompiled.at(instruction, callee.name)
        assert function is not None
        return self._call_of(function, instruction)

    def _call_of(self, function: Function, instruction: Instruction) -> str:
        """Arguments and results are copied between the two frames."""
        ours, theirs = self.values.layout, frame_layout(function, is_kernel=False)
        passed = [operand.name for operand in instruction.inputs[1:] if isinstance(operand, Symbol)]
        arguments, results = "", ""
        for symbol, variable in zip(passed, function.parameters + function.returns, strict=False):
            here, there = f"frame + {ours.offsets[symbol]}", f"callee + {theirs.offsets[variable.symbol]}"
            size = min(variable.size_bytes, ours.variables[symbol].size_bytes)
            if variable in function.parameters:
                arguments += f"COPY({there}, {here}, {size}); "
            else:
                results += f"COPY({here}, {there}, {size}); "
        return (
            f"{{ NEW_FRAME({theirs.size_bytes}); {arguments}CALL(function{self.functions.index(function)}); {results}}}"
        )
