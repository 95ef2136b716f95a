"""The `gpulab` command. Each module here adds a group of commands and leaves the work to the package.

A command is a function from the parsed arguments to an exit code (None is 0). It imports what it needs when it
runs, so that `gpulab --help` starts at once.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from gpulab.errors import Error

__all__ = ["main"]

# The modules that have an `add_commands(commands)`, in the order of the help text.
GROUPS = [
    "programs",
    "toolkit",
    "lessons",
    "authoring",
    "grading",
    "devices",
    "silicon",
    "doctor",
]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpulab", description="Learn how GPUs run code, with no GPU.")
    parser.add_argument("--version", action="version", version=f"gpulab {version('gpulab')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for group in GROUPS:
        importlib.import_module(f"{__name__}.{group}").add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if not hasattr(arguments, "run"):
        parser.print_help()
        return 2
    return run_command(lambda: arguments.run(arguments))


def run_command(command: Callable[[], int | None]) -> int:
    """Its exit code. An error becomes one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for terminals that have no × or µ
    try:
        code = command() or 0
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as in `gpulab devices H100 | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Error as error:
        print(f"gpulab: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        reason = f"Cannot use {error.filename}: {error.strerror}. Choose another place." if error.filename else error
        print(f"gpulab: {reason}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gpulab: interrupted", file=sys.stderr)
        return 130
