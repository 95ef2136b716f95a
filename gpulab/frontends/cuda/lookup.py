"""Finds a kernel by the name a user gives, and makes sure that all it needs is there."""

import difflib

from gpulab.errors import CompileError
from gpulab.frontends.cuda.declarations import plain_name
from gpulab.frontends.cuda.diagnostics import left_out
from gpulab.frontends.cuda.source import template_kernels
from gpulab.ptx.program import Entry, Function, Program, Symbol
from gpulab.ptx.value_flow import bare, instructions_in
from gpulab.toolchain.clang import is_library_file

BUILT_IN_FUNCTIONS = {"vprintf", "__assertfail", "malloc", "free"}


def find_kernel(program: Program, name: str | None = None) -> Entry:
    """The one kernel that `name` can mean. Its namespace, template arguments and parameter types may be left out."""
    found = own_kernels(program) if name is None else _matches(program, name)
    if len(found) != 1:
        raise CompileError(_several(found, program) if found else _none(program, name))
    for function in program.reachable(found[0].function):
        _require_complete(function, found[0], program)
    return found[0]


def own_kernels(program: Program) -> list[Entry]:
    """Without those that Thrust and CUB bring along."""
    return [kernel for kernel in program.kernels if not is_library_file(kernel.filename)]


def full_name(kernel: Entry) -> str:
    """Tells overloads apart: "scale(float*, int)"."""
    return f"{kernel.name}({', '.join(parameter.declared for parameter in kernel.parameters)})"


def shortest_name(kernel: Entry, program: Program) -> str:
    """The name that finds this kernel and no other."""
    overloaded = sum(other.name == kernel.name for other in program.kernels) > 1
    return full_name(kernel) if overloaded else kernel.name


def bare_name(name: str) -> str:
    """ "maths::reduce<float, 256>" gives "reduce"."""
    return name.partition("<")[0].rpartition("::")[2]


def _matches(program: Program, name: str) -> list[Entry]:
    def same(*spellings: str | None) -> bool:
        return "".join(name.split()) in ("".join(spelling.split()) for spelling in spellings if spelling)

    exact = [k for k in program.kernels if same(k.name, k.requested_as, k.function.symbol, full_name(k))]
    return exact or [k for k in program.kernels if same(k.name.partition("<")[0], bare_name(k.name))]


def _several(found: list[Entry], program: Program) -> str:
    names = ", ".join(f'"{shortest_name(kernel, program)}"' for kernel in found)
    return f"The source has {len(found)} such kernels. Choose one with name=: {names}."


def _none(program: Program, name: str | None) -> str:
    templates = template_kernels(program.source)
    if template := next((each for each in templates if name in (None, each)), None):
        return (
            f"{template} is a template, with the parameters <{templates[template]}>. "
            f'Name an instance of it: name="{template}<...>", with its arguments filled in.'
        )
    names = list(dict.fromkeys([*(kernel.name for kernel in own_kernels(program)), *templates]))
    if not names:
        return "The source has no kernel. A kernel is a function declared `__global__ void`."
    suggestion = "".join(f' Did you mean "{each}"?' for each in difflib.get_close_matches(str(name), names, 1))
    return f'The source has no kernel named "{name}".{suggestion} Its kernels are: {", ".join(names)}.'


def _require_complete(function: Function, kernel: Entry, program: Program) -> None:
    own = {variable.symbol for variable in (*function.parameters, *function.returns, *function.variables)}
    defined = own | program.variables.keys() | program.functions.keys() | BUILT_IN_FUNCTIONS
    for instruction in instructions_in(function.blocks):
        if instruction.opcode == "unsupported":
            raise left_out(instruction.modifiers[0], instruction.line, kernel.filename)
        symbols = {base.name for base in map(bare, instruction.inputs) if isinstance(base, Symbol)}
        if missing := symbols - defined:
            raise CompileError(
                f"{kernel.filename}, line {instruction.line}: {kernel.name} uses {plain_name(min(missing))}, which has "
                "no definition for the device. Define it in this source, or #include the file that does. If that is "
                "another file of a whole program, build them all with -rdc=true."
            )
