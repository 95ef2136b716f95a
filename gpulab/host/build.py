"""From source files to an executable, which is linked with gpulab's stand-in for CUDA's runtime library."""

import json
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpulab.errors import CompileError, Error, Unsupported
from gpulab.host.child import SHARED_BYTES, STAGING_BYTES
from gpulab.host.flags import Flags
from gpulab.host.notices import announce, announce_if_watched
from gpulab.host.source_file import SourceFile, left_out_calls, saved_files, with_linked_device_code
from gpulab.toolchain import clang, linker, native
from gpulab.toolchain.gcc import find_gcc

STUB = Path(__file__).with_name("stub.cpp")
OPENMP = Path(__file__).with_name("openmp.cpp")
RUNTIME_MARK = b"GPULAB_CHANNEL"  # text that every executable with the stub holds
CPP_LIBRARY_SYMBOL = re.compile(
    r"undefined symbol: .*(std::|__cxa_|__cxxabi|__gxx_|_Unwind_|operator (new|delete)|dynamic_cast|typeinfo|__Z)"
)
TIME_SYMBOL = re.compile(  # the functions through which a program can tell the time
    rb"cuda(EventElapsedTime|EventQuery|StreamQuery)|_clock3now|(clock|times?|gettimeofday|timespec_get|getrusage)\0"
)


@dataclass(frozen=True)
class Executable:
    path: Path
    units: list[SourceFile]  # those of its shared libraries join them as they are loaded
    reads_times: bool  # whether the program could notice how long a kernel takes


def build(units: Sequence[SourceFile], folder: Path, target: str) -> Executable:
    path, flags = folder / Path(units[0].filename).stem, units[0].flags
    with ThreadPoolExecutor(2) as compilers:
        host_jobs = [compilers.submit(unit.host_code, target) for unit in units]
        device_jobs = [compilers.submit(unit.device_code) for unit in units if unit.key]
    objects = [job.result() for job in host_jobs]
    for job in device_jobs:
        job.result()
    link(objects, path, flags, target)
    reads_times = bool(flags.linker) or any(TIME_SYMBOL.search(each.read_bytes()) for each in objects)
    return Executable(path, with_linked_device_code([*units, *saved_files(path)]), reads_times)


def open_executable(path: Path) -> Executable:
    """One that `gpulab nvcc` has built, or g++ under `gpulab exec`."""
    if RUNTIME_MARK not in path.read_bytes():
        raise Error(
            f"{path} was not built with gpulab's CUDA runtime. Build it with `gpulab nvcc`, or with "
            "`gpulab exec -- make` after `make clean`. Or name its source files."
        )
    return Executable(path.absolute(), with_linked_device_code(saved_files(path)), reads_times=True)


def stub_object(target: str, *defines: str) -> Path:
    """It knows which Python to start, for a program that is run by itself."""
    settings = {"PYTHON": json.dumps(sys.executable, ensure_ascii=False)}
    settings |= {"STAGING_BYTES": str(STAGING_BYTES), "SHARED_BYTES": str(SHARED_BYTES)}
    return _own_object(STUB, target, *defines, *(f"-DGPULAB_{name}={value}" for name, value in settings.items()))


def openmp_object(target: str) -> Path:
    return _own_object(OPENMP, target)


def _own_object(source: Path, target: str, *defines: str) -> Path:
    options = ["-O1", "-g0", "-fno-exceptions", f"-I{source.parent}", *defines]
    return native.compile_object(source.read_text(encoding="utf-8"), source.name, options, target)


def link(objects: Sequence[Path], output: Path, flags: Flags, target: str) -> None:
    """The objects and the flags' own, with the runtime."""
    try:
        if gcc := find_gcc(flags.host_compiler) if target == native.host_target() else None:
            uses_openmp = "-fopenmp" in flags.host_options or "-lgomp" in flags.linker
            runtime = [stub_object(target), *([openmp_object(target)] if uses_openmp else [])]
            options = [*flags.linker, *["-lgomp"] * uses_openmp, *["-shared"] * flags.steps.shared]
            linker.link_with_gcc(gcc, [*objects, *runtime], output, options)
        elif flags.steps.shared:
            raise Unsupported("-shared needs g++. Install it, or make a static library with -lib.")
        else:
            _link_with_bundled_libraries(objects, output, flags.linker, target)
    except clang.Rejected as rejection:
        raise _explain_link(str(rejection)) from None


def _link_with_bundled_libraries(objects: Sequence[Path], output: Path, options: Sequence[str], target: str) -> None:
    """Without the C++ library, which takes long to build, if the program can do without it."""

    def link_with(language: str, *defines: str) -> None:
        libraries = linker.runtime_libraries(language, target, announce_if_watched if language == "C" else announce)
        linker.link([*objects, stub_object(target, *defines)], output, options, libraries)

    try:
        link_with("C", "-DWITHOUT_CPP_LIBRARY")
    except clang.Rejected as rejection:
        if not CPP_LIBRARY_SYMBOL.search(str(rejection)):
            raise
        link_with("C++")


def _explain_link(output: str) -> Error:
    """It reads the words of both linkers: zig's and GNU's."""

    def named(pattern: str) -> list[str]:
        return list(dict.fromkeys(re.findall(rf"(?:{pattern})([^'\n]+)", output)))

    missing = named("undefined symbol: |undefined reference to [`']")
    if {"main", "_main"} & set(missing):
        return CompileError(
            "The program has no main(). Add the file that holds it, or launch its kernels with gpulab.Kernel."
        )
    if any(name.startswith(("__cudaRegisterLinkedBinary", "__cudaInitModule", "__cudaGetKernel")) for name in missing):
        return CompileError("One of the objects was made by NVIDIA's nvcc. Delete it, as with `make clean`.")
    if any(re.match(r"_?omp_|__kmpc_|GOMP_", name) for name in missing):
        return CompileError(f"The program uses OpenMP's {', '.join(missing)}. Build it with -Xcompiler -fopenmp.")
    if calls := [name for name in missing if re.match(r"_?cuda[A-Z]\w*$", name)]:
        return left_out_calls(calls, "The program cannot be linked")
    if missing:
        return CompileError(
            f"The program uses {', '.join(missing)}, which none of its files defines. Name every source file and "
            "library of the program. Most of CUDA's libraries, and its driver API, are not part of gpulab."
        )
    if twice := named("duplicate symbol: |multiple definition of [`']"):
        return CompileError(f"More than one of the files defines {', '.join(twice)}. Leave one of them out.")
    if library := re.search(r"(?:unable to find .*?library (?:-l|')|cannot find -l)([^':\s]+)", output):
        return Unsupported(
            f"-l{library[1]}: there is no such library here. If the program does not call it, drop the flag."
        )
    return CompileError(f"The program could not be linked:\n{output.strip()}")
