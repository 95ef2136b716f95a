"""A kernel's C: a function for each of its stops, which takes the threads that wait there on to their next.

A region keeps registers in local variables. Those that outlive it lie in a `Saved`, and those that are the
same for a whole block are computed once, into `uniform`.
"""

from collections.abc import Callable
from dataclasses import replace

from gpulab.execution.compiled import printing
from gpulab.execution.compiled.instructions.collectives import collective
from gpulab.execution.compiled.instructions.moves import only_computes
from gpulab.execution.compiled.origins import is_named_parameter
from gpulab.execution.compiled.regions import Piece, cut, reads_of, regions_of
from gpulab.execution.compiled.statements import Statements
from gpulab.execution.compiled.strides import Strides
from gpulab.execution.compiled.values import BLOCK_SPECIALS, c_name
from gpulab.execution.compiled.vectors import GIVE_UP, VectorStatements
from gpulab.ptx.program import BasicBlock, Instruction, Symbol
from gpulab.ptx.value_flow import bare, instructions_in, outputs_of, registers_in, writers

MOST_VECTOR_INSTRUCTIONS = 2000  # past this, clang takes longer over the vectors than they are likely to save


class Stops:
    def __init__(self, singly: Statements, width: int) -> None:
        """`width` lanes make a vector. It is 0 where there are none, and 1 if a thread is alone in its block."""
        self.singly, self.values, function = singly, singly.values, singly.values.function
        blocks = printing.with_places(self.values, singly.functions)
        self.prologue = self._uniform_instructions(blocks)
        self.uniform, hoisted = set(writers(self.prologue)), set(self.prologue)
        blocks = [replace(each, instructions=[i for i in each.instructions if i not in hoisted]) for each in blocks]
        pieces = cut(blocks, function.loops, singly.sites.accesses, in_step=width != 1)
        singly.sites.polls = any(piece.polls for piece in pieces)
        self.regions = regions_of(pieces)
        self.numbers = {stop: number for number, stop in enumerate(self.regions)}
        self.saved = {name for stop in self.regions for name in stop.live} & self.values.types.keys() - self.uniform
        self.vectors = self._vectors(pieces, width)

    def _vectors(self, pieces: list[Piece], width: int) -> VectorStatements | None:
        """None unless they can do most of the work. Without them, clang packs a thread's own arithmetic together."""
        code = [instruction for piece in pieces for instruction in piece.instructions]
        if width <= 1 or len(code) > MOST_VECTOR_INSTRUCTIONS:
            return None
        vectors = VectorStatements(self.singly, Strides(self.prologue, code, self.values, width))
        busy = [piece for piece in pieces if piece.is_in_loop] or pieces
        balance = sum(len(piece.instructions) * (1 if vectors.can_run(piece) else -1) for piece in busy)
        return vectors if balance > 0 else None

    def _uniform_instructions(self, blocks: list[BasicBlock]) -> list[Instruction]:
        code = instructions_in(blocks)
        written_by, known, found = writers(code), set(BLOCK_SPECIALS), []
        for instruction in code:
            outputs = registers_in(outputs_of(instruction))
            is_pure = (self._reads_argument(instruction) or only_computes(instruction.opcode)) and not instruction.guard
            if is_pure and known.issuperset(reads_of(instruction)) and all(len(written_by[n]) == 1 for n in outputs):
                known.update(outputs)
                found.append(instruction)
        return found

    def _reads_argument(self, instruction: Instruction) -> bool:
        """Of the kernel, and not the result of a call, which is a parameter too."""
        if instruction.opcode != "ld" or not is_named_parameter(instruction):
            return False
        parameter = bare(instruction.inputs[0])
        return isinstance(parameter, Symbol) and parameter.name not in self.values.layout.offsets

    def members(self, registers: set[str], extent: str = "") -> str:
        names = sorted(registers & self.values.types.keys(), key=lambda name: (-self.values.types[name].itemsize, name))
        return " ".join(f"{self.values.declaration(name)}{extent};" for name in names)

    def functions(self) -> list[str]:
        """The function of each stop, and the table of them all."""
        uniform = sorted(self.singly.registers(self.prologue))
        code = [
            "static int begin_block(Block *block) { const u32 frame_start = 0;",
            *(f"{self.values.declaration(name)};" for name in uniform),
            self.singly.statements(self.prologue),
            *(f"block->uniform.{c_name(name)} = {c_name(name)};" for name in uniform),
            "return OK; }",
        ]
        rows = []
        for stop, number in self.numbers.items():
            if stop.kind in ("code", "collective"):
                code.append(f"static int stop{number}(Block *restrict block) {{\n{_Stop(self, stop).body()}\n}}")
                rows.append(f"{{.serve = stop{number}}}")
            elif stop.kind == "latch":
                rows.append(f"{{.header = {self.numbers[stop.successors[0]]}, .polls = {int(stop.polls)}}}")
        return [*code, f"static const Stop stops[] = {{{', '.join(rows)}}};"]


class _Stop:
    def __init__(self, kernel: Stops, stop: Piece) -> None:
        self.kernel, self.stop, self.pieces, self.number = kernel, stop, kernel.regions[stop], kernel.numbers[stop]
        self.code = [instruction for piece in self.pieces for instruction in piece.instructions]
        unset = stop.live & kernel.saved if stop.index == 0 else set()  # they may be read before they are written
        self.registers = kernel.singly.registers(self.code) | unset
        self.loaded = set() if stop.index == 0 and not stop.is_in_loop else self.registers & stop.live & kernel.saved
        self.written = (set(writers(self.code)) | unset) & kernel.saved
        onward = {to for piece in self.pieces for to in piece.successors if not self._is_inside(piece, to)}
        self.exits = {to: f"to_stop{kernel.numbers[to]}" for to in sorted(onward, key=lambda to: to.index)}

    def _is_inside(self, source: Piece, target: Piece) -> bool:
        return target in self.pieces and target.phase == source.phase

    def body(self) -> str:
        kernel, singly = self.kernel, self.kernel.singly
        head = f"IN_KERNEL; {singly.arrays(self.code)}"
        head += " ".join(
            f"const {singly.declaration(name)} = block->uniform.{c_name(name)};"
            for name in sorted(self.registers & kernel.uniform)
        )
        if self.stop.kind == "code":
            return f"{head}\n{self._region()}"
        numbers = (self.number, kernel.numbers[self.stop.successors[0]])
        loads, saves = self._loads(singly, self._load), " ".join(map(_save, sorted(self.written)))
        return head + collective(kernel.values.form(self.code[0]), kernel.values, singly.sites, numbers, loads, saves)

    def _load(self, register: str) -> str:
        return f"{self.kernel.values.declaration(register)} = saved->{c_name(register)}[t % WIDTH];"

    def _loads(self, writer: Statements, load: Callable[[str], str]) -> str:
        local = sorted(self.registers - self.kernel.uniform)
        return " ".join(load(name) if name in self.loaded else f"{writer.declaration(name)} = 0;" for name in local)

    def _region(self) -> str:
        """Each exit has a mask of the lanes that have taken it. The last exit has all the others."""
        masks, vectors = list(self.exits.values()), self.kernel.vectors
        loops = ""
        if vectors is not None and vectors.can_run(self.stop):
            plain = [piece for piece in self.pieces if vectors.can_run(piece)]
            others = "".join(f"{vectors.label}{each.index}: {GIVE_UP} " for each in self.pieces if each not in plain)
            way = self._way(vectors, plain, self._loads(vectors, vectors.load), vectors.save, "ALL_LANES")
            loops = f"EACH_VECTOR(singles) {{\n{way} singles ^= ALL_LANES << lane; COUNT_STEPS(WIDTH); continue;\n"
            loops += f"{others}one_by_one:;\n}}\n"
        singly = self.kernel.singly
        way = self._way(singly, self.pieces, self._loads(singly, self._load), _save, "1u")
        return "\n".join(
            [
                f"BEGIN_REGION({self.number});",
                f"EACH_WARP {{\nu32 lanes = take(block, {self.number}, warp), singles = lanes;",
                *(f"u32 {mask} = 0;" for mask in masks),
                f"if (!lanes) continue;\n{loops}EACH_LANE(singles) {{\n{way} COUNT_STEPS(1);\n}}",
                f"{masks[-1]} = {' ^ '.join(['lanes', *masks[:-1]])};" if masks else "",
                *(f"send(block, {self.kernel.numbers[to]}, warp, {mask});" for to, mask in self.exits.items()),
                "}\nEND_REGION;",
            ]
        )

    def _way(self, writer: Statements, pieces: list[Piece], loads: str, save: Callable[[str], str], lanes: str) -> str:
        """From the stop to an exit, for one thread or for one vector of them."""

        def jump(source: Piece, target: Piece) -> str:
            if self._is_inside(source, target):
                return writer.goto(source, target)
            leave = f"goto {writer.label}_{self.exits[target]};"
            if target.trips_a_turn > 1 and target.successors[0] is self.stop:
                may_go_on = f"++trips < {target.trips_a_turn}" + ("" if target.polls else " || is_alone")
                return f"{{ if ({may_go_on}) {writer.goto(source, self.stop)} {leave} }}"
            return leave

        length = sum(len(piece.instructions) for piece in self.pieces if not piece.is_in_loop)
        code = [f"THREAD; s64 steps = {length}; u32 trips = 0;", loads, *(writer.piece(each, jump) for each in pieces)]
        for target, mask in self.exits.items():
            saves = " ".join(map(save, sorted(self.written & target.live)))
            code.append(f"{writer.label}_{mask}: {saves} {mask} |= {lanes} << lane; goto {writer.label}_done;")
        return "\n".join([*code, f"{writer.label}_done:"])


def _save(register: str) -> str:
    return f"saved->{c_name(register)}[t % WIDTH] = {c_name(register)};"
