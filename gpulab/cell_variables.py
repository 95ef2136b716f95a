"""Keeps a notebook's kernels, and its `program`, true to the %%cuda cells on the page.

In Python, a cell that fails leaves its variables as they were. Here that would let a check say "Correct" of code that
is no longer there. So whatever a cell used to define, and does not define now, becomes a FailedCell.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from gpulab import jupyter
from gpulab.errors import CompileError
from gpulab.failed_cell import FailedCell
from gpulab.frontends.cuda.source import code_only
from gpulab.teaching.verdict import withdraw

AGAIN = "Repair that cell and run it again."


class CellVariables:
    """`kinds` are the types of what a cell defines. A variable of any other type is the user's, and is left alone."""

    def __init__(self, shell: InteractiveShell, kinds: tuple[type, ...]) -> None:
        self._shell, self._kinds = shell, (*kinds, FailedCell)
        self._last_runs: dict[str, tuple[str, dict[str, object]]] = {}  # each cell's source and variables, by its id
        self._handled: BaseException | None = None

    @contextmanager
    def redefined_by(self, source: str) -> Iterator[Callable[[Mapping[str, object]], None]]:
        """Around the run of a cell. It gives the function that defines the cell's variables."""
        defined: dict[str, object] = {}

        def define(variables: Mapping[str, object]) -> None:
            defined.update(variables)
            self._shell.push(dict(variables))

        try:
            yield define
        except BaseException as error:
            self._handled = error
            self._settle(source, defined, error)
            raise
        self._settle(source, defined, None)

    def after_any_cell(self, result: ExecutionResult) -> None:
        """With its first line misspelt or missing, a cell of CUDA fails without ever reaching the magic."""
        error = result.error_before_exec or result.error_in_exec
        if result.info and isinstance(error, SyntaxError | UsageError) and error is not self._handled:
            source = result.info.raw_cell or ""
            if "__global__" in source and '"""' not in source:  # and not Python, with CUDA in a string
                self._settle(source, {}, CompileError("The first line of a cell of CUDA must be %%cuda."))

    def _settle(self, source: str, defined: dict[str, object], error: BaseException | None) -> None:
        variables, cell = self._shell.user_ns, jupyter.cell_id()
        last_source, before = self._last_runs.get(cell or "", ("", {}))
        stale = {name for name, value in before.items() if variables.get(name) is value}
        if error is not None:
            named = {"program" if name == "main" else name for name in re.findall(r"(\w+)\s*\(", code_only(source))}
            declared = set(re.findall(r"__global__\s+void\s+(\w+)", code_only(source)))
            stale |= {name for name in named if isinstance(variables.get(name), self._kinds)}
            stale |= (declared | named & {"program"}) - variables.keys()
        failed = {name: _failed(name, source, error) for name in stale - defined.keys()}
        self._shell.push(failed)
        if failed or source != last_source:
            withdraw(last_source)
        if cell:
            self._last_runs[cell] = source, {**defined, **failed}


def _failed(name: str, source: str, error: BaseException | None) -> FailedCell:
    if error is None:
        return FailedCell(name, source, "no longer does. Use the name that it has now.")
    if isinstance(error, KeyboardInterrupt):
        return FailedCell(name, source, "was stopped before its end. Run it again.")
    problem = "did not compile" if isinstance(error, CompileError) else "failed"
    return FailedCell(name, source, f"{problem}. {AGAIN}", str(error))
