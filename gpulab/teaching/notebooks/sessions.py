"""Runs cells in a Jupyter kernel, with nbclient."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbclient.util import run_sync
from nbformat import NotebookNode

from gpulab import kept
from gpulab.errors import LessonError
from gpulab.teaching.notebooks.documents import cells_to_run, error_in, unexpected_error

OUTPUT_MESSAGES = ("stream", "display_data", "execute_result", "error")
RESULT = "application/vnd.gpulab.result+json"
STARTUP_SECONDS = 120
MAX_OUTPUTS = 10_000
NO_KEPT_WORK = {kept.SWITCH: "0"}  # a kernel that gpulab starts neither reads nor writes a student's kept work


class CellStopped(LessonError):
    """A cell ran out of time, or took its kernel down."""


class Session(NotebookClient):
    """A running Jupyter kernel."""

    def run(self, source: str, seconds: float) -> list[NotebookNode]:
        """A cell's outputs."""
        self.nb.cells = [cell := nbformat.v4.new_code_cell(source)]
        self.timeout_func = lambda _: seconds  # type: ignore[assignment]  # it asks for an int, and works with a float
        try:
            return self.execute_cell(cell, 0).outputs
        except CellTimeoutError:
            raise CellStopped(f"it did not end within {seconds:g} s") from None
        except DeadKernelError:
            flooded = len(cell.outputs) > MAX_OUTPUTS
            raise CellStopped(f"it made over {MAX_OUTPUTS:,} outputs" if flooded else "it crashed Python") from None

    def process_message(self, msg: dict[str, Any], cell: NotebookNode, cell_index: int) -> None:
        """Keep outputs as nbval sees them. nbclient would clear and update them afterwards, as a browser does."""
        if msg["msg_type"] in OUTPUT_MESSAGES:
            cell.outputs.append(nbformat.v4.output_from_msg(msg))
        elif msg["msg_type"] == "status":
            super().process_message(msg, cell, cell_index)
        if len(cell.outputs) > MAX_OUTPUTS and self.task_poll_for_reply:
            self.task_poll_for_reply.cancel()  # which nbclient reports as a dead kernel

    def run_file(self, path: Path, cell_seconds: float) -> None:
        """Run a notebook or a Python file to its end, or raise the first error that it is not marked to have."""
        for number, cell in cells_to_run(path).items():
            if error := unexpected_error(cell, self.run(cell.source, cell_seconds)):
                raise LessonError(f"{path}, cell {number}: {error}")

    def call(self, function: Callable[..., Any], *arguments: Any, seconds: float) -> Any:
        """Call one of gpulab's functions in the kernel. Its arguments and its result are plain data."""
        call = f"__import__('importlib').import_module({function.__module__!r}).{function.__name__}(*{arguments!r})"
        outputs = self.run(f"__import__('IPython').display.display({{{RESULT!r}: [{call}]}}, raw=True)", seconds)
        if error := error_in(outputs):
            raise LessonError(error.removeprefix("LessonError: "))
        return next(output.data[RESULT][0] for output in outputs if RESULT in output.get("data", {}))


@contextmanager
def session(folder: Path, variables: Mapping[str, str]) -> Iterator[Session]:
    """A kernel of this very Python, working in the folder, with these environment variables added."""
    client = Session(
        nbformat.v4.new_notebook(),
        AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[])),
        allow_errors=True,
        record_timing=False,
        shutdown_kernel="immediate",
        startup_timeout=STARTUP_SECONDS,
        iopub_timeout=STARTUP_SECONDS,
        raise_on_iopub_timeout=True,
    )
    environment = {**os.environ, **NO_KEPT_WORK, **variables}
    with client.setup_kernel(cwd=str(folder), env=environment, stdout=DEVNULL, stderr=DEVNULL, cleanup_kc=True):
        try:
            yield client
        finally:
            _stop_polling()


@run_sync
async def _stop_polling() -> None:
    """After a timeout or Ctrl-C nbclient's tasks go on polling the kernel, and print tracebacks once it is gone."""
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
