"""Reads PTX text into functions and variables.

PTX is a list of statements. Braces open scopes, in which calls and inline assembly declare names of their own; the
reader renames those, so that each function ends up with one flat set of registers and variables.
"""

import itertools
import re
from collections import ChainMap
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from gpulab.errors import CompileError
from gpulab.ptx.control_flow import Listing, build_blocks
from gpulab.ptx.operands import read_operands, read_variable, size_bits
from gpulab.ptx.program import Function, Immediate, Instruction, Operand, Register, Symbol, Variable
from gpulab.toolchain.clang import Deadline

COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
STATEMENT = re.compile(
    r"""\s*(?:
        (?P<section> \.section\b [^{\n]* \s* \{ [^}]* \}? )
      | (?P<directive> \.(?:loc|file|version|target|address_size|section)\b[^\n]* )
      | (?P<brace> [{}] )
      | (?P<label> [\w$%]+ ) \s* :(?!:)
      | (?P<header> (?:\.\w+\s+)? \.(?:entry|func)\b [^{;]* ) ;?
      | (?P<plain> [^;{}]* (?:\{[^;{}]*\}[^;{}]*)* ) ;
      | (?P<stray> [^\n]+ )
    )""",
    re.VERBOSE,
)
HEADER = re.compile(r"\.(?:entry|func)\s*(?:\((?P<returns>[^)]*)\))?\s*(?P<symbol>[\w$]+)\s*(?:\((?P<takes>[^)]*)\))?")
INSTRUCTION = re.compile(r"(?:@\s*(?P<guard>!?\s*[\w$%]+)\s+)?(?P<name>[a-z][\w.:]*)(?P<operands>.*)", re.DOTALL)
ELSEWHERE = re.compile(r"\.extern\s+\.(global|const)")  # a variable that some other file defines
FILE = re.compile(r'\.file\s+(\d+)\s+"([^"]*)"')
WITHOUT_OUTPUT = {"brx", "nanosleep", "watch", "mark", "stackrestore"}
MOST_REGISTERS = 10**6  # in one declaration
LONGEST_QUOTE = 300

Location = tuple[str, ...]  # a file's number, a line and a column, as `.loc` writes them


class Statement(NamedTuple):
    kind: str  # a group of STATEMENT
    text: str
    ptx_line: int


@dataclass
class Assembly:
    """What a PTX file defines."""

    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # each function's text before its body
    files: dict[str, str] = field(default_factory=dict)  # the paths of the source files, by number
    file_numbers: dict[str, str | None] = field(default_factory=dict)  # the file that each function's lines are in


class UnreadablePtx(CompileError):
    """Worded for inline assembly. A front end that was given the PTX itself words it again from these parts."""

    quoted: str
    ptx_line: int


def read_ptx(text: str, rolled_lines: Container[int], deadline: Deadline) -> Assembly:
    """`rolled_lines` are the source lines of the loops whose `.pragma "nounroll"` is to be obeyed."""
    assembly = Assembly()
    statements = _statements(text, deadline)
    header = ""
    for kind, statement, ptx_line in statements:
        try:
            if kind == "header":
                header = statement
            elif statement == "{":
                reader = _FunctionReader(header)
                function = reader.read(statements, rolled_lines)
                assembly.functions[function.symbol] = function
                assembly.headers[function.symbol] = header
                assembly.file_numbers[function.symbol] = reader.file
            elif kind == "directive" and (file := FILE.match(statement)):
                assembly.files[file[1]] = file[2]
            elif kind == "plain" and not ELSEWHERE.match(statement) and (variable := read_variable(statement)):
                assembly.variables[variable.symbol] = variable
        except (ValueError, RecursionError):
            raise _unreadable(f"{header} {{" if statement == "{" else statement, ptx_line) from None
    return assembly


def _unreadable(statement: str, ptx_line: int, line: int | None = None) -> UnreadablePtx:
    """Only a statement in a function's body has a line of source."""
    quoted = " ".join(statement.split())[:LONGEST_QUOTE]
    error = UnreadablePtx(
        f"gpulab cannot read the PTX `{quoted}`. Check the names, types and values in it."
        if line is None
        else f"Line {line}: cannot read the inline PTX `{quoted}`. Check that each instruction ends with a semicolon, "
        "and that its registers and labels are declared."
    )
    error.quoted, error.ptx_line = quoted, ptx_line
    return error


def _statements(text: str, deadline: Deadline) -> Iterator[Statement]:
    code = COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).rstrip()
    ptx_line, counted = 1, 0
    for found in STATEMENT.finditer(code):
        if not deadline.seconds_left():
            raise deadline.missed()
        kind = str(found.lastgroup)
        ptx_line += code.count("\n", counted, found.start(kind))
        counted = found.start(kind)
        if kind != "section":  # tables for a debugger
            yield Statement(kind, found[kind].strip(), ptx_line)


def _parameters(text: str | None) -> list[Variable]:
    return [variable for part in (text or "").split(",") if (variable := read_variable(part))]


class _FunctionReader:
    def __init__(self, header: str) -> None:
        parts = HEADER.search(header)
        if parts is None:
            raise ValueError(header)
        self.function = Function(
            parts["symbol"], _parameters(parts["takes"]), _parameters(parts["returns"]), {}, [], []
        )
        self.listing = Listing()
        self.names: ChainMap[str, Operand] = ChainMap()
        self.labels: ChainMap[str, int | list[str]] = ChainMap()  # a place, or a table of labels
        self.branches: dict[int, tuple[str, ChainMap[str, int | list[str]]]] = {}
        self.numbers = itertools.count()
        self.last_label = ""
        self.file: str | None = None
        self.own_lines: dict[Location, int] = {}  # the line of that file which each location counts as
        self.line = self.ptx_line = 0

    def read(self, statements: Iterator[Statement], rolled_lines: Container[int]) -> Function:
        for kind, statement, self.ptx_line in statements:
            if statement == "}" and len(self.names.maps) == 1:
                break
            try:
                self._take(kind, statement)
            except (ValueError, RecursionError):
                raise _unreadable(statement, self.ptx_line, self.line) from None
        for place, (label, labels) in self.branches.items():
            self.listing.targets[place] = self._places(label, labels, self.listing.instructions[place])
        self.function.blocks, self.function.loops = build_blocks(self.listing, rolled_lines)
        return self.function

    def _take(self, kind: str, statement: str) -> None:
        if statement == "{":
            self.names, self.labels = self.names.new_child(), self.labels.new_child()
        elif statement == "}":
            self.names, self.labels = self.names.parents, self.labels.parents
        elif kind == "label":
            self.labels[statement] = len(self.listing.instructions)
            self.last_label = statement
        elif kind == "stray":
            raise ValueError(statement)
        elif statement.startswith("."):
            self._directive(statement)
        elif statement:
            self._instruction(statement)

    def _directive(self, statement: str) -> None:
        words = statement.replace(",", " ").split()
        if words[0] == ".loc":
            self._locate(words)
        elif words[0] == ".pragma" and "nounroll" in statement:
            self.listing.not_unrolled.add(len(self.listing.instructions))
        elif words[0] == ".branchtargets":
            self.labels[self.last_label] = words[1:]
        elif registers := re.match(r"\.reg\s*\.(\w+)\s+([^.]*)$", statement):
            self._declare_registers(registers[1], registers[2].replace(",", " ").split())
        elif variable := read_variable(statement):
            unique = self._unique(variable.symbol)
            self.names[variable.symbol] = Symbol(unique)
            variable.symbol = unique
            self.function.variables.append(variable)
        elif words[0] not in (".callprototype", ".pragma"):
            raise ValueError(statement)

    def _locate(self, words: list[str]) -> None:
        """Code that was inlined from another file takes the line of the call, which may itself have been inlined."""
        here = tuple(words[1:4])
        call = tuple(words[words.index("inlined_at") + 1 :][:3]) if "inlined_at" in words else here
        self.file = self.file or "".join(call[:1])  # a function's first location is its own
        file, line = (here if here[:1] == (self.file,) else call)[:2]
        self.line = int(line) if file == self.file else 0 if call is here else self.own_lines.get(call, 0)
        self.own_lines[here] = self.line

    def _declare_registers(self, kind: str, declared: list[str]) -> None:
        for item in declared:
            stem, _, count = item.rstrip(">").partition("<")  # %r<3> declares %r0, %r1 and %r2
            if count and int(count) > MOST_REGISTERS:
                raise ValueError(item)
            for name in [f"{stem}{number}" for number in range(int(count))] if count else [stem]:
                unique = self._unique(name if name.startswith("%") else f"%{name}.")
                self.names[name] = Register(unique)
                self.function.registers[unique] = "pred" if kind == "pred" else f"b{size_bits(kind)}"

    def _unique(self, name: str) -> str:
        return name if len(self.names.maps) == 1 else f"{name}${next(self.numbers)}"

    def _instruction(self, statement: str) -> None:
        parts = INSTRUCTION.fullmatch(statement)
        if parts is None:
            raise ValueError(statement)
        opcode, *modifiers = parts["name"].split(".")
        text = parts["operands"].strip()
        if opcode in ("bra", "brx"):
            text, _, label = text.rpartition(",")
            self.branches[len(self.listing.instructions)] = (label.strip(), self.labels)
        groups = read_operands(text, self.names)
        outputs, inputs = _call_operands(text, groups) if opcode == "call" else _split(opcode, modifiers, groups)
        if "wide" in modifiers:
            inputs = (*(_as_type(factor, modifiers[-1]) for factor in inputs[:2]), *inputs[2:])
        guard = read_operands(parts["guard"], self.names)[0][0] if parts["guard"] else None
        if not (guard is None or isinstance(guard, Register)):
            raise ValueError(statement)
        instruction = Instruction(opcode, tuple(modifiers), outputs, inputs, guard, self.line, self.ptx_line)
        self.listing.instructions.append(instruction)

    def _places(self, label: str, labels: ChainMap[str, int | list[str]], branch: Instruction) -> list[int]:
        target = labels.get(label, [])
        places = [target] if isinstance(target, int) else [labels.get(entry) for entry in target]
        if not places or not all(isinstance(place, int) for place in places):
            raise _unreadable(f"bra {label}", branch.ptx_line, branch.line)
        return cast(list[int], places)


Operands = tuple[tuple[Register, ...], tuple[Operand, ...]]


def _split(opcode: str, modifiers: list[str], groups: list[list[Operand]]) -> Operands:
    """The first operand is the result, unless it is an address or the instruction has none."""
    flat = tuple(operand for group in groups for operand in group)
    if not groups or opcode in WITHOUT_OUTPUT or (opcode in ("bar", "barrier") and "red" not in modifiers):
        return (), flat
    outputs = tuple(operand for operand in groups[0] if isinstance(operand, Register))
    return outputs, flat[len(outputs) :]


def _as_type(operand: Operand, kind: str) -> Operand:
    """clang prints every constant as signed. A factor that is about to be widened needs its true value."""
    if not isinstance(operand, Immediate):
        return operand
    span = 2 ** size_bits(kind)
    lowest = -span // 2 if kind.startswith("s") else 0
    return Immediate((operand.value - lowest) % span + lowest)


def _call_operands(text: str, groups: list[list[Operand]]) -> Operands:
    """`call (result), callee, (arguments), prototype` has the inputs callee, arguments, result."""
    results, callee, *rest = groups if text.startswith("(") else [[], *groups]
    if not callee:
        raise ValueError(text)
    return (), (*callee, *(rest[0] if rest else []), *results)
