"""Runs a whole program: builds it, starts it, and plays the GPU until it ends."""

import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from gpulab import devices
from gpulab.devices import DeviceLike
from gpulab.errors import CompileError, stoppable
from gpulab.frontends.cuda import read_source
from gpulab.frontends.cuda.source import clean_source, code_only
from gpulab.host import child
from gpulab.host.build import SourceFile, build
from gpulab.host.flags import Flags, parse_flags
from gpulab.host.results import ProgramRun
from gpulab.host.runtime.context import Context, Settings
from gpulab.host.runtime.dispatch import answer, explain_ending
from gpulab.limits import limits
from gpulab.toolchain.cache import scratch_folder
from gpulab.toolchain.native import host_target

__all__ = ["ProgramRun", "has_main", "run_program", "run_source", "warm"]

FilePath = str | os.PathLike[str]

PROFILED_LAUNCHES = 200
KEPT_CHARACTERS = 2**22  # of a program's output
SAMPLE_NOTICE = "Kernels were only sampled: their outputs are NOT COMPUTED, so the program's results mean nothing."
WARMING_SOURCES = ("int main() {}", "#include <iostream>\nint main() { std::cout << std::flush; }")


class Options(TypedDict, total=False):
    device: DeviceLike  # "H100"
    check: bool  # False: whether every launch is checked
    profile: bool | Callable[[str], bool]  # True: the first launches. A function is asked with each kernel's name.
    sample: bool  # False: whether kernels are only profiled, and compute nothing
    echo: bool  # True: whether the output is printed, as well as kept


def has_main(source: str) -> bool:
    """Whether the source defines main()."""
    return re.search(r"\bmain\s*\([^;{}]*\{", code_only(source)) is not None


def run_source(
    source: str,
    arguments: Sequence[object] = (),
    *,
    flags: Sequence[str] = (),
    filename: str = "program.cu",
    **options: Unpack[Options],
) -> ProgramRun:
    """Builds and runs a program that is given as text. `flags` are nvcc's.

    A crash or a CUDA error is part of the result. What cannot be built or run at all raises a gpulab.Error.
    """
    unit = SourceFile(filename, clean_source(source, limits.source_bytes), _flags(flags))
    return _run_captured([unit], arguments, **options)


def run_program(
    paths: FilePath | Sequence[FilePath],
    arguments: Sequence[object] = (),
    *,
    flags: Sequence[str] = (),
    **options: Unpack[Options],
) -> ProgramRun:
    """The same as `run_source`, for a program in one file or several."""
    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    return _run_captured(read_units(files, _flags(flags)), arguments, **options)


def warm() -> None:
    """Builds the C and C++ libraries that programs are linked with, which takes a minute or two, once."""
    for source in WARMING_SOURCES:
        run_source(source)


def read_units(paths: Sequence[FilePath], flags: Flags) -> list[SourceFile]:
    if not paths:
        raise CompileError("Name the program's source files, as in `gpulab run lab.cu`.")
    for path in paths:
        if not Path(path).suffix and not Path(path).exists():
            raise CompileError(f"There is no source file {path}. Put the program's own arguments after --.")
    return [SourceFile(os.fspath(path), read_source(path), flags) for path in dict.fromkeys(paths)]


def run_units(
    units: Sequence[SourceFile],
    arguments: Sequence[str],
    settings: Settings,
    streams: child.StandardStreams,
    on_output: Callable[[str], object] = print,
) -> ProgramRun:
    target = host_target()
    with scratch_folder() as folder:
        executable = build(units, folder, target)
        for unit in executable.units:
            for warning in unit.device_code().warnings if unit.key and settings.shows_warnings else ():
                settings.say(warning)
        with child.started(executable.path, arguments, streams) as program:
            context = Context(program, executable, settings)
            program.on_call, program.on_output = partial(answer, context), on_output
            status = program.serve()
        explain_ending(context, status)
    if settings.sample:
        settings.say(SAMPLE_NOTICE)
    exit_code = status if status >= 0 else 128 - status
    launches, mistakes = tuple(context.launches), tuple(context.mistakes.values())
    return ProgramRun(
        units[0].source, exit_code, "", launches, mistakes, tuple(context.schedule.spans), settings.sample
    )


def _flags(words: Sequence[str]) -> Flags:
    flags = parse_flags(words.split() if isinstance(words, str) else words)
    if flags.operands:
        raise CompileError(f"{flags.operands[0]!r} in flags is not one of nvcc's flags, such as -DN=4 or -O2.")
    return flags


@stoppable()
def _run_captured(
    units: Sequence[SourceFile],
    arguments: Sequence[object],
    *,
    device: DeviceLike = "H100",
    check: bool = False,
    profile: bool | Callable[[str], bool] = True,
    sample: bool = False,
    echo: bool = True,
) -> ProgramRun:
    output, numbers = _Output(echo), itertools.count()
    wants_profile = profile if callable(profile) else lambda _: bool(profile) and next(numbers) < PROFILED_LAUNCHES
    settings = Settings(devices.device(device), output.remark, check, sample, wants_profile)
    words = arguments.split() if isinstance(arguments, str) else list(map(str, arguments))
    run = run_units(units, words, settings, child.CAPTURED, output.take)
    return replace(run, output=output.kept.getvalue())


class _Output:
    """What a program prints, up to a size that a notebook can bear."""

    def __init__(self, echo: bool) -> None:
        self.echo, self.kept = echo, io.StringIO()

    def remark(self, text: str) -> None:
        """gpulab's own words are shown among the program's, and not kept."""
        if self.echo:
            print(f"gpulab: {text}")

    def take(self, text: str) -> None:
        room = KEPT_CHARACTERS - self.kept.tell()
        if room < 0:
            return
        if len(text) > room:
            text = f"{text[:room]}\n[gpulab drops the output after {KEPT_CHARACTERS:,} characters]\n"
        self.kept.write(text)
        if self.echo:
            sys.stdout.write(text)
