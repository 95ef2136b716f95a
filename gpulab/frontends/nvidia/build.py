"""One compilation with NVRTC, whose result takes its names and types from clang's."""

import functools
import logging
import re
from dataclasses import replace

from gpulab.errors import CompileError, Unsupported
from gpulab.frontends.cuda.build import Request
from gpulab.frontends.cuda.compile import PROGRAMS_IN_MEMORY, compile_request
from gpulab.frontends.cuda.dialect import header_text
from gpulab.frontends.cuda.like_nvcc import arithmetic
from gpulab.frontends.cuda.lookup import bare_name, shortest_name
from gpulab.frontends.nvidia import device_source, nvrtc
from gpulab.frontends.nvidia.nvrtc import Job, Result
from gpulab.frontends.ptx import read_program
from gpulab.ptx.program import Entry, Program, RegisterUse

OWN_ARCHITECTURE, OLDEST_ARCHITECTURE = 90, 75  # gpulab's, and NVRTC 13's
FLAGS = {  # for the macros that stand for nvcc's flags
    f"-D{arithmetic.FAST_FUNCTIONS}": "--use_fast_math",
    f"-D{arithmetic.NO_FMA}": "--fmad=false",
    f"-D{arithmetic.FLUSH_TO_ZERO}": "--ftz=true",
    f"-D{arithmetic.FAST_DIVISION}": "--prec-div=false",
    f"-D{arithmetic.FAST_SQUARE_ROOT}": "--prec-sqrt=false",
}
ARCHITECTURE_MACRO = "-D__CUDA_ARCH__="
PRIVATE_SYMBOL = re.compile(r"_ZL|_ZN.*(_GLOBAL__N_|L\d)")
UNMARKED_ON_DEVICE = "--device-as-default-execution-space"  # NVRTC takes some lambdas for host code without it
MOST_QUOTED_LINES = 20


def compile_with_nvidia(request: Request) -> Program:
    """The same request gives the same object, which nobody may change."""
    nvrtc.installation()
    if request.linked:
        raise Unsupported("NVIDIA's compiler cannot link the device code of several files here. Use gpulab's own.")
    declared, headers = compile_request(request)
    return _build(request, declared, tuple(headers))


@functools.lru_cache(PROGRAMS_IN_MEMORY)
def _build(request: Request, declared: Program, header_paths: tuple[str, ...]) -> Program:
    logging.getLogger("gpulab.progress").info("Compiling %s with NVRTC", request.filename)
    job = _job(request, header_paths)
    expressions = _expressions(declared, "\n".join([job.source, *job.headers.values()]))
    job, result = _compile_device_code(replace(job, expressions=list(expressions.values())), _architecture(request))
    symbols = {ours: result.symbols[expression] for ours, expression in expressions.items()}
    program = read_program(_with_symbols(result.ptx, symbols), declared.source)
    program.kernels = [_entry(entry, program, job, symbols) for entry in declared.kernels]
    program.warnings = declared.warnings
    for symbol, variable in declared.variables.items():  # NVRTC drops those that no kernel uses
        if symbol in program.variables or (variable.space != "shared" and not variable.pointers):
            same = program.variables.setdefault(symbol, variable)
            same.name, same.dtype, same.shape = variable.name, variable.dtype, variable.shape
    return program


def _job(request: Request, header_paths: tuple[str, ...]) -> Job:
    own = {path: header_text(path) for path in header_paths} | dict(request.replaced)
    forced = [name for before, name in zip(request.options, request.options[1:], strict=False) if before == "-include"]
    headers = device_source.headers_for(request.source, own, nvrtc.installation().include_dirs, forced)
    macros = (each for each in request.options if each.startswith("-D") and not each.startswith(ARCHITECTURE_MACRO))
    options = [
        f"--std={request.standard.replace('gnu', 'c')}",
        "--generate-line-info",
        "--ptxas-options=-v",
        "--device-int128",
        "--disable-warnings",
        *(f"--pre-include={name}" for name in (device_source.C_LIBRARY.name, *forced)),
        *(FLAGS.get(macro.partition("=")[0], macro) for macro in macros),
    ]
    return Job(request.source, request.filename, headers, [], options)


def _architecture(request: Request) -> int:
    asked = (each.removeprefix(ARCHITECTURE_MACRO) for each in request.options if each.startswith(ARCHITECTURE_MACRO))
    return max(next((int(each) // 10 for each in asked if each.isdecimal()), OWN_ARCHITECTURE), OLDEST_ARCHITECTURE)


def _expressions(declared: Program, text: str) -> dict[str, str]:
    """What to ask NVRTC for, by clang's symbol. Unasked, it makes no instance, and a static variable never changes."""
    on_device = set(re.findall(r"\w+", " ".join(re.findall(r"\b__(?:device|constant|managed)__\b[^;(){}]*", text))))
    expressions = {
        symbol: f"&{variable.name}"
        for symbol, variable in declared.variables.items()
        if variable.space != "shared" and PRIVATE_SYMBOL.match(symbol) and bare_name(variable.name) in on_device
    }
    for entry in declared.kernels:
        types = ", ".join(parameter.declared for parameter in entry.parameters)
        cast = f"(void (*)({types}))" if shortest_name(entry, declared) != entry.name else ""  # among overloads
        expressions[entry.function.symbol] = f"{cast}&{entry.name}"
    return expressions


def _run(job: Job, architecture: int, cap: int | None = None) -> Result:
    more = [f"--gpu-architecture=sm_{architecture}", *([f"--maxrregcount={cap}"] if cap else [])]
    return nvrtc.run(replace(job, options=[*job.options, *more]))


def _compile_device_code(job: Job, architecture: int) -> tuple[Job, Result]:
    """Tries again for as long as there is host code to leave out. Gives the job that succeeded too."""
    while not (result := _run(job, architecture)).ptx:
        files = {job.filename: job.source, **job.headers}
        rest = device_source.without_host_code(files, result.log)
        if rest == files and UNMARKED_ON_DEVICE not in job.options and re.search("lambda|JIT mode", result.log):
            job = replace(job, options=[*job.options, UNMARKED_ON_DEVICE])
        elif rest == files:
            quoted = "\n".join(result.log.strip().split("\n")[:MOST_QUOTED_LINES])
            raise CompileError(
                f"NVIDIA's compiler (NVRTC) refuses this source, though gpulab's own takes it:\n{quoted}"
            )
        job = replace(job, source=rest.pop(job.filename), headers=rest)
    return job, result


def _with_symbols(ptx: str, symbols: dict[str, str]) -> str:
    """Host code and the checking build know kernels and variables by clang's symbols."""
    for ours, theirs in symbols.items():
        ptx = ptx if theirs == ours else re.sub(rf"\b{re.escape(theirs)}(?=_param_\d|\b)", ours, ptx)
    return ptx


def _entry(declared: Entry, program: Program, job: Job, symbols: dict[str, str]) -> Entry:
    symbol = symbols[declared.function.symbol]  # in ptxas's log
    found = next((each for each in program.kernels if each.function.symbol == declared.function.symbol), None)
    if found is None:
        raise CompileError(
            f"NVIDIA's compiler (NVRTC) made no kernel {declared.name} of this source. Use gpulab's own."
        )
    array_bytes = sum(each.size_bytes for each in found.function.variables if each.space == "local")

    @functools.cache
    def assembler(capability: str, cap: int | None) -> RegisterUse | None:
        return _register_use(_run(job, int(capability.replace(".", "")), cap).log, symbol, array_bytes)

    return replace(declared, function=found.function, max_registers=found.max_registers, assembler=assembler)


def _register_use(log: str, symbol: str, array_bytes: int) -> RegisterUse | None:
    """From what `ptxas -v` prints. There is nothing for a GPU that this NVRTC does not know."""
    found = re.search(
        rf"Function properties for {re.escape(symbol)}\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
        r".*?Used (\d+) registers",
        log,
        re.DOTALL,
    )
    if found is None:
        return None
    frame_bytes, stored_bytes, registers = map(int, found.groups())
    for_spills = frame_bytes - array_bytes if frame_bytes > array_bytes else frame_bytes
    return RegisterUse(registers, min(for_spills, stored_bytes))
