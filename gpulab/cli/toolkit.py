"""Commands that stand in for the CUDA toolkit: nvcc, and exec, which runs a build with it in place."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from typing import NoReturn

from gpulab.cli.programs import OPTIONS_VARIABLE, add_simulation_options
from gpulab.errors import Error

SUMMARIES = {
    "exec": "run a command, such as make, with gpulab in place of the CUDA toolkit",
    "nvcc": "build CUDA as nvcc does, into programs that run with no GPU",
}


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    usage = "%(prog)s [options] [--] COMMAND [ARGUMENT...]"
    parser = commands.add_parser("exec", help=SUMMARIES["exec"], description=SUMMARIES["exec"], usage=usage)
    parser.prog = "gpulab exec"
    add_simulation_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as make, cmake, or bash for a whole session")
    parser.set_defaults(run=execute)
    parser = commands.add_parser("nvcc", help=SUMMARIES["nvcc"], add_help=False, prefix_chars="\0")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    parser.set_defaults(run=nvcc)


def nvcc(options: argparse.Namespace) -> int:
    from gpulab.host.toolkit import nvcc

    return nvcc.nvcc(options.words)


def execute(options: argparse.Namespace) -> NoReturn:
    import signal

    from gpulab.devices import device
    from gpulab.frontends.nvidia import choose_compiler
    from gpulab.host.toolkit.folder import environment, redirected, toolkit_folder

    command = options.command[options.command[:1] == ["--"] :]
    if not command or not command[0]:
        raise Error("Name the command to run, as in `gpulab exec -- make`.")
    words = [f"--limit={name}={value}" for name, value in options.limit]
    if options.device:
        device(options.device)  # an unknown one is refused before the build, and not by each program
        words += ["--device", os.path.abspath(options.device) if os.path.isfile(options.device) else options.device]  # noqa: PTH100, PTH113
    words += ["--compiler", choose_compiler(options.compiler)] if options.compiler else []
    root = toolkit_folder()
    variables = environment(root, os.environ)
    variables[OPTIONS_VARIABLE] = f"{os.environ.get(OPTIONS_VARIABLE, '')} {shlex.join(words)}".strip()
    command = [redirected(word, root) for word in command]
    sys.stdout.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        raise Error(f"Cannot run {command[0]}: {error.strerror}.") from None
