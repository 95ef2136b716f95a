"""Reads, runs and writes notebooks, for `refresh`, `new` and `grade`."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from gpulab.files import write_atomically

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
OUTPUT_MESSAGES = ("stream", "display_data", "execute_result", "error")
RESULT = "application/vnd.gpulab.result+json"
RAISES = {"nbval-raises-exception", "raises-exception"}  # nbval's marks, as comments or as tags
# What differs at every run, and what is saved in its place: an object's address, and a cell's file in a warning.
CHANCE = {r" at 0x[0-9a-fA-F]+>": ">", r"(?m)^.*ipykernel_\d+[/\\]\d+\.py": "cell"}
STARTUP_SECONDS = 120
MAX_OUTPUTS = 10_000
NO_KEPT_WORK = {kept.SWITCH: "0"}  # a kernel that gpulab starts neither reads nor writes a student's kept work


def read(path: Path) -> NotebookNode:
    try:
        stored = json.loads(path.read_bytes())
        notebook = nbformat.versions[stored["nbformat"]].to_notebook_json(stored)
        notebook = nbformat.convert(notebook, 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace("\r\n", "\n")
    except OSError as error:
        raise LessonError(f"{path} cannot be read ({error.strerror}).") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LessonError(f"{path} is not a Jupyter notebook, or is damaged ({error}).") from None
    return notebook


def to_text(notebook: NotebookNode) -> str:
    """The notebook in a form that depends neither on chance nor on the machine."""
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
    notebook.metadata.update(kernelspec=KERNELSPEC, language_info={"name": "python"})
    notebook.metadata.pop("widgets", None)
    taken: set[str] = set()
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        while not cell.get("id") or cell.id in taken:
            cell.id = fingerprint(cell.get("id", "") + cell.source)
        taken.add(cell.id)
    return nbformat.writes(notebook) + "\n"


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def write(path: Path, notebook: NotebookNode) -> None:
    write_atomically(path, to_text(notebook).encode())


def from_cells(cells: Iterable[tuple[str, str]]) -> NotebookNode:
    """A notebook of these ("code" or "markdown", source) pairs, which has not been run."""
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [makers[kind](source, id=fingerprint(source)) for kind, source in cells]
    return notebook


def marks(cell: NotebookNode) -> set[str]:
    """The cell's tags, and nbval's comments spelt as tags: `# NBVAL_SKIP` is "nbval-skip"."""
    comments = re.findall(r"^\s*#+\s*([A-Z_]+)\s*$", cell.source, flags=re.MULTILINE)
    return {comment.lower().replace("_", "-") for comment in comments} | set(cell.metadata.get("tags", ()))


def is_run(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and bool(cell.source.strip()) and "nbval-skip" not in marks(cell)


def is_cuda(source: str) -> bool:
    return source.lstrip().startswith(("%%cuda", "%%gpulab"))


def cuda_source(cell: str) -> str:
    """As a `Kernel` holds it: the magic's line is a comment, so that line numbers stay those of the cell."""
    return re.sub(r"\A\s*%%(cuda|gpulab).*", "// %%cuda", cell)


def code_cells(path: Path) -> dict[int, str]:
    """The code to run, by cell number. A Python file is one cell."""
    return {number: cell.source for number, cell in _cells_to_run(path).items()}


def _cells_to_run(path: Path) -> dict[int, NotebookNode]:
    if path.suffix.lower() == ".py":
        code = f"__file__ = {str(path.resolve())!r}\nexec(compile(open(__file__, 'rb').read(), __file__, 'exec'))"
        return {1: nbformat.v4.new_code_cell(code)}
    return {number: cell for number, cell in enumerate(read(path).cells, start=1) if is_run(cell)}


def error_in(outputs: list[NotebookNode]) -> str | None:
    return next((f"{output.ename}: {output.evalue}" for output in outputs if output.output_type == "error"), None)


def unexpected_error(cell: NotebookNode, outputs: list[NotebookNode]) -> str | None:
    return None if marks(cell) & RAISES else error_in(outputs)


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
        for number, cell in _cells_to_run(path).items():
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
