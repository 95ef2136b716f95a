"""An extension's host code runs in a program of its own, like any other host code, so that a crash spares Python.

Its main() hands gpulab one function and a mailbox, and then waits. It lives on between calls, with its static and
__constant__ variables.
"""

import enum
import sys
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from gpulab.emulation.session import Emulation
from gpulab.emulation.stopwatch import note_untimed_work
from gpulab.emulation.torch.messages import Exchange
from gpulab.errors import Error, KernelError, Unsupported
from gpulab.host import child
from gpulab.host.build import Executable
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.dispatch import answer

# As in include/torch/bindings.h.
MAILBOX_WORDS = 2**16
LIST_NAMES, FORGET_RESULT = -1, -2
Outcome = enum.IntEnum("Outcome", "RETURNED WRONG_ARGUMENTS THREW", start=0)


class _Ready(Exception):
    """main() has made its call, which is never answered."""


class Process:
    def __init__(self, executable: Executable, emulation: Emulation) -> None:
        self.emulation, self._executable, resources = emulation, executable, ExitStack()
        self.stop = weakref.finalize(self, resources.close)
        self._remarks: list[str] = []
        self._child = resources.enter_context(child.started(executable.path, [], child.CAPTURED))
        self._context = context = Context(self._child, executable, emulation.program_settings(self._remarks.append))

        def until_ready(call: child.Call) -> int:
            if call.name == "cudaLaunchHostFunc":
                raise _Ready(*call.arguments[1:])
            return answer(context, call)

        self._child.on_call, self._child.on_output = until_ready, lambda text: sys.stdout.write(text)
        try:
            self._child.serve()
        except _Ready as ready:
            self._function, self._mailbox = ready.args
        else:
            raise Error("\n".join(["The extension ended while it was being loaded.", *self._remarks]))
        self._child.on_call = lambda call: answer(context, call)

    def call(self, number: int, name: str, args: Sequence[object]) -> object:
        """Raises as pybind11 would. After a fault, a crash or Ctrl-C the process is stopped."""
        context, exchange = self._context, Exchange(self._context)
        context.executable = replace(
            self._executable, reads_times=self.emulation.is_timed or self._executable.reads_times
        )
        first_span = len(context.schedule.spans)
        try:
            words = [number, *exchange.encode(args)]
            if len(words) > MAILBOX_WORDS:
                raise Unsupported(f"The arguments of {name} are too long for gpulab: pass long lists as tensors.")
            outcome, result = self._converse(words, exchange, name)
        finally:
            if self.stop.alive:
                exchange.take_back()
            self._hand_over(first_span)
        if outcome != Outcome.RETURNED:
            raise TypeError(f"{name}(): {result}") if outcome == Outcome.WRONG_ARGUMENTS else RuntimeError(result)
        return result

    def _converse(self, words: list[int], exchange: Exchange, name: str) -> tuple[int, object]:
        context = self._context
        with ExitStack() as on_failure:
            on_failure.callback(self.stop)
            with suppress(child.ProgramEnded):
                outcome, *reply = self._send(words)
                if not (context.sticky_fault or context.pending_fault):
                    result = exchange.decode(iter(reply))
                    self._send([FORGET_RESULT])
                    on_failure.pop_all()
                    return outcome, result
            errors = [each for each in context.mistakes.values() if each.severity == "error"]
            if errors and repr(errors[-1]) in self._remarks:
                self._remarks.remove(repr(errors[-1]))
            raise KernelError(errors[-1].message if errors else f"{name} ended its program, as exit() does.")

    def _send(self, words: list[int]) -> list[int]:
        self._child.write(self._mailbox, np.array([len(words), *words], np.int64).view(np.uint8))
        self._child.call(self._function, start_seconds=self._context.schedule.host_seconds)
        (count,) = self._context.memory.read(self._mailbox, 8).view(np.int64).tolist()
        return self._context.memory.read(self._mailbox + 8, 8 * count).view(np.int64).tolist()

    def _hand_over(self, first_span: int) -> None:
        """The emulation learns what happened. Copies mostly stand for torch's own kernels, so they are not timed."""
        context = self._context
        for remark in self._remarks:
            self.emulation.say(remark)
        for span in context.schedule.spans[first_span:]:
            if span.engine == "compute":
                self.emulation.schedule.kernel(span.seconds, label=span.label)
            else:
                note_untimed_work()
        self.emulation.adopt(context.launches, context.mistakes.values())
        self._remarks.clear()
        context.launches.clear()
