"""Plays the GPU for a program that was started by itself, and has started gpulab in turn (see standalone.h)."""

import os
import select
import socket
import sys
import threading
from functools import partial
from pathlib import Path

from gpulab.host.build import open_executable
from gpulab.host.child import Child
from gpulab.host.runtime.context import Context, Settings
from gpulab.host.runtime.dispatch import answer, explain_ending


def serve(executable: Path, settings: Settings) -> None:
    """This process's stdin is the channel, and its stdout the shared file."""
    channel, shared_file = socket.socket(fileno=os.dup(0)), os.dup(1)
    os.dup2(sys.stderr.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_the_program, args=[channel], daemon=True).start()
    program = Child(None, channel, shared_file)
    context = Context(program, open_executable(executable), settings)
    program.on_call = partial(answer, context)
    explain_ending(context, program.serve())


def _end_with_the_program(channel: socket.socket) -> None:
    """A program that is killed must leave no launch running. One that exits closes only its half, and waits."""
    hang_up = select.poll()
    hang_up.register(channel, select.POLLHUP)
    hang_up.poll()
    os._exit(0)
