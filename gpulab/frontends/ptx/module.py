"""Makes a Program of PTX alone: it finds the kernels, their bounds, and what names and lines the text still holds."""

import math
import re
import sys
from collections import Counter
from pathlib import PureWindowsPath

from gpulab.errors import CompileError, Unsupported
from gpulab.frontends.cuda.declarations import plain_name
from gpulab.frontends.ptx.parameters import parameters_of
from gpulab.limits import limits
from gpulab.ptx.program import Entry, Program, Variable
from gpulab.ptx.reader import Assembly, UnreadablePtx, read_ptx
from gpulab.ptx.value_flow import instructions_in
from gpulab.toolchain.clang import Deadline

FILENAME = "kernel.ptx"
EVERY_LINE = range(sys.maxsize)
INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?(?:// end inline asm|\Z)", re.DOTALL)
LOCATION = re.compile(r"\.loc\b[^\n]*")
BOUND = re.compile(r"\.(maxntid|reqntid|minnctapersm|maxnreg)\s+(\d{1,9}(?:\s*,\s*\d{1,9})*)")
INSIDE_A_FUNCTION = re.compile(r"_ZZ.*E\d+([A-Za-z_]\w*?)(?:_\d+)?")  # the symbol of a __shared__ array


def read_program(ptx: str, source: str | None = None) -> Program:
    """With a `source`, an instruction's line is the one that `.loc` gives it. Without, it is its line in the PTX."""
    if re.search(r"^\s*\.address_size\s+32", ptx, re.MULTILINE):
        raise Unsupported("This PTX has 32-bit addresses. Compile it for a 64-bit machine, with .address_size 64.")
    try:
        # Its compiler has unrolled what it meant to, so every loop that says "nounroll" stays as it is.
        assembly = read_ptx(INLINE_ASSEMBLY.sub(_with_one_location, ptx), EVERY_LINE, Deadline(limits.compile_seconds))
    except UnreadablePtx as error:
        raise CompileError(
            f"Line {error.ptx_line} of the PTX: cannot read `{error.quoted}`. Check that each statement ends with a "
            "semicolon, and that its registers and labels are declared."
        ) from None
    symbols = [symbol for symbol, header in assembly.headers.items() if re.search(r"\.entry\b", header)]
    _number_lines(assembly, symbols, has_source=source is not None)
    for variable in (*assembly.variables.values(), *(v for f in assembly.functions.values() for v in f.variables)):
        variable.name = _variable_name(variable)
    namesakes = Counter(map(plain_name, symbols))
    kernels = [_entry(each, namesakes[plain_name(each)] == 1, assembly, ptx, source) for each in symbols]
    return Program(ptx if source is None else source, ptx, kernels, assembly.functions, assembly.variables)


def _with_one_location(assembly: re.Match[str]) -> str:
    """LLVM counts each line of a piece of inline assembly as one more line of the source. Only the first is true."""
    first = LOCATION.search(assembly[0])
    end = first.end() if first else 0
    return assembly[0][:end] + LOCATION.sub("", assembly[0][end:])


def _number_lines(assembly: Assembly, kernels: list[str], has_source: bool) -> None:
    """A function from a file that holds no kernel is a library's, and has no line in the source."""
    own_files = {assembly.file_numbers[symbol] for symbol in kernels}
    if has_source and own_files == {None}:
        raise CompileError(
            "The PTX does not say which lines of the source it came from: it has no .loc. Compile it with line "
            "information (nvcc -lineinfo), or leave out source=."
        )
    for symbol, function in assembly.functions.items():
        last = 0
        for instruction in instructions_in(function.blocks):
            if not has_source:
                instruction.line = last = instruction.ptx_line or last
            elif assembly.file_numbers[symbol] not in own_files:
                instruction.line = 0


def _variable_name(variable: Variable) -> str:
    symbol = re.sub(r"\$\d+$", "", variable.symbol)
    if symbol.startswith("__local_depot"):  # all of a function's arrays together
        return "local_memory"
    inner = INSIDE_A_FUNCTION.fullmatch(symbol)
    return inner[1] if inner else plain_name(symbol)


def _entry(symbol: str, has_own_name: bool, assembly: Assembly, ptx: str, source: str | None) -> Entry:
    """Overloads and instances of a template differ only in their symbols, so those are their names."""
    function, header = assembly.functions[symbol], assembly.headers[symbol]
    bounds = {name: math.prod(map(int, sizes.split(","))) for name, sizes in BOUND.findall(header)}
    path = assembly.files.get(assembly.file_numbers[symbol] or "", "source")
    return Entry(
        plain_name(symbol) if has_own_name else symbol,
        function,
        parameters_of(function, header),
        max_threads=bounds.get("reqntid") or bounds.get("maxntid") or None,
        min_blocks_per_sm=bounds.get("minnctapersm") or None,
        max_registers=bounds.get("maxnreg") or None,
        line=function.blocks[0].instructions[0].line,
        filename=FILENAME if source is None else PureWindowsPath(path).name,  # which takes either kind of slash
        source=ptx if source is None else source,
    )
