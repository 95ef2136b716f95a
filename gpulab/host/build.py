"""From sources to an executable. A .cu file is compiled twice: to PTX for the device, and natively for the host."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from gpulab.errors import CompileError, Error, Unsupported
from gpulab.frontends.cuda import compile_source
from gpulab.frontends.cuda.compile import cpp_standard, define_options
from gpulab.frontends.cuda.diagnostics import explain
from gpulab.frontends.cuda.dialect import for_clang, mend
from gpulab.host.flags import Flags
from gpulab.host.notices import announce, announce_if_watched
from gpulab.ptx.program import Program
from gpulab.toolchain import clang, linker, native
from gpulab.toolchain.cache import digest

HOST_ONLY_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
STUB = Path(__file__).with_name("stub.cpp")
CPP_LIBRARY_SYMBOL = re.compile(
    r"undefined symbol: .*(std::|__cxa_|__cxxabi|__gxx_|_Unwind_|operator (new|delete)|dynamic_cast|typeinfo|__Z)"
)
TIME_SYMBOL = re.compile(  # the functions through which a program can tell the time
    rb"cuda(EventElapsedTime|EventQuery|StreamQuery)|_clock3now|(clock|times?|gettimeofday|timespec_get|getrusage)\0"
)
KERNEL_SYNTAX = re.compile(r"__global__|<<<")


@dataclass(frozen=True)
class SourceFile:
    """One source file."""

    filename: str
    source: str
    flags: Flags

    @property
    def key(self) -> str | None:
        """What its kernels are registered under, if it is CUDA."""
        is_host_only = self.filename.endswith(HOST_ONLY_SUFFIXES) and not KERNEL_SYNTAX.search(self.source)
        return None if is_host_only and not self.flags.all_cuda else digest(self.filename)

    @property
    def include_dirs(self) -> list[Path]:
        return [folder.absolute() for folder in (Path(self.filename).parent, *self.flags.include_dirs)]

    def device_code(self, *, for_checking: bool = False) -> Program:
        return compile_source(
            self.source,
            filename=self.filename,
            defines=self.flags.defines,
            include_dirs=self.include_dirs,
            std=self.flags.std,
            for_checking=for_checking,
        )

    def host_code(self, target: str) -> Path:
        options = [f"-O{self.flags.optimization}", *define_options(self.flags.defines)]
        options += clang.include_options(self.source, self.include_dirs)
        standard = cpp_standard(self.flags.std)
        source = for_clang(self.source)
        try:
            return native.compile_object(source, self.filename, options, target, standard=standard, key=self.key)
        except clang.Rejected as rejection:
            if (mended := mend(source, self.filename, str(rejection))) != source:
                return replace(self, source=mended).host_code(target)
            if names := re.findall(r"'(\w+)(?:<.*>)?' is unavailable: gpulab", str(rejection)):
                raise _left_out(names, re.findall(r"(\S+:\d+):\d+: error", str(rejection))[0]) from None
            raise explain(str(rejection), self.source, self.filename) from None


@dataclass(frozen=True)
class Executable:
    path: Path
    units: Sequence[SourceFile]
    reads_times: bool  # whether the program could notice how long a kernel takes


def build(units: Sequence[SourceFile], folder: Path, target: str) -> Executable:
    name = Path(units[0].filename).stem
    units = _joined(units) if units[0].flags.relocatable else units
    with ThreadPoolExecutor(2) as compilers:
        host_jobs = [compilers.submit(unit.host_code, target) for unit in units]
        device_jobs = [compilers.submit(unit.device_code) for unit in units if unit.key]
    objects = [job.result() for job in host_jobs]
    for job in device_jobs:
        job.result()
    path = folder / name
    try:
        _link(objects, path, units[0].flags.linker, target)
    except clang.Rejected as rejection:
        raise _explain_link(str(rejection)) from None
    reads_times = any(TIME_SYMBOL.search(each.read_bytes()) for each in objects)
    return Executable(path, units, reads_times)


def _link(objects: Sequence[Path], executable: Path, options: Sequence[str], target: str) -> None:
    """Without the C++ library, which takes long to build, if the program can do without it."""

    def link_with(language: str, *defines: str) -> None:
        stub_options = ["-O1", "-g0", "-fno-exceptions", f"-I{STUB.parent}", *defines]
        stub = native.compile_object(STUB.read_text(encoding="utf-8"), STUB.name, stub_options, target)
        libraries = linker.runtime_libraries(language, target, announce_if_watched if language == "C" else announce)
        linker.link([*objects, stub], executable, options, libraries)

    try:
        link_with("C", "-DWITHOUT_CPP_LIBRARY")
    except clang.Rejected as rejection:
        if not CPP_LIBRARY_SYMBOL.search(str(rejection)):
            raise
        link_with("C++")


def _joined(units: Sequence[SourceFile]) -> list[SourceFile]:
    """In place of nvcc's linking of device code, the CUDA files are compiled as one."""
    first, *others = [unit for unit in units if unit.key] or [units[0]]
    includes = "".join(f'\n#include "{Path(unit.filename).absolute().as_posix()}"' for unit in others)
    return [replace(first, source=first.source + includes), *(unit for unit in units if unit not in (first, *others))]


def _left_out(calls: Sequence[str], where: str) -> Error:
    return Unsupported(
        f"{where}: gpulab's runtime leaves out {', '.join(dict.fromkeys(calls))}, so this program cannot be built. "
        "docs/programs.md lists the calls that it has. The file's kernels can still be run from Python."
    )


def _explain_link(output: str) -> Error:
    missing = list(dict.fromkeys(re.findall(r"undefined symbol: (.+)", output)))
    if {"main", "_main"} & set(missing):
        return CompileError(
            "The program has no main(). Add the file that holds it, or launch its kernels with gpulab.Kernel."
        )
    if calls := [name for name in missing if re.match(r"_?(cuda[A-Z]|omp_)", name)]:
        return _left_out(calls, "The program cannot be linked")
    if missing:
        return CompileError(
            f"The program uses {', '.join(missing)}, which none of its files defines. "
            "Name every source file of the program. CUDA's libraries and driver API are not part of gpulab."
        )
    if twice := list(dict.fromkeys(re.findall(r"duplicate symbol: (.+)", output))):
        return CompileError(f"More than one of the files defines {', '.join(twice)}. Leave one of them out.")
    if library := re.search(r"unable to find .*?library (?:-l|')([^'\s]+)", output):
        return Unsupported(
            f"-l{library[1]}: there is no such library here. If the program does not call it, drop the flag."
        )
    return CompileError(f"The program could not be linked:\n{output.strip()}")
