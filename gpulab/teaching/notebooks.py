"""Reads, runs and writes notebooks, for `refresh`, `new` and `grade`."""

import hashlib
import json
import os
import queue
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode

from gpulab.errors import LessonError
from gpulab.teaching.files import write_atomically

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
OUTPUT_MESSAGES = ("stream", "display_data", "execute_result", "error")
RESULT = "application/vnd.gpulab.result+json"
RAISES = {"nbval-raises-exception", "raises-exception"}  # nbval's marks, as comments or as tags
# What differs at every run, and what is saved in its place: an object's address, and a cell's file in a warning.
CHANCE = {r" at 0x[0-9a-fA-F]+>": ">", r"(?m)^.*ipykernel_\d+[/\\]\d+\.py": "cell"}
STARTUP_SECONDS = 120
MAX_OUTPUTS = 10_000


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


class Session:
    """A running Jupyter kernel."""

    def __init__(self, manager: KernelManager, client: Any) -> None:
        self._manager = manager
        self._client = client

    def run(self, source: str, seconds: float) -> list[NotebookNode]:
        """A cell's outputs as nbval sees them: in order, with nothing cleared or updated afterwards."""
        request = self._client.execute(source, allow_stdin=False, stop_on_error=False)
        deadline = time.monotonic() + seconds
        outputs: list[Any] = []
        while True:
            message = self._next_message(self._client.iopub_channel, deadline, seconds)
            if message["parent_header"].get("msg_id") != request:
                continue
            if len(outputs) > MAX_OUTPUTS:
                raise CellStopped(f"it made over {MAX_OUTPUTS:,} outputs")
            if message["msg_type"] in OUTPUT_MESSAGES:
                outputs.append(nbformat.v4.output_from_msg(message))
            elif message["msg_type"] == "status" and message["content"]["execution_state"] == "idle":
                break
        # ipykernel 7.0 to 7.3 may never notice a request that arrives while it is sending the last one's reply.
        while self._next_message(self._client.shell_channel, deadline, seconds)["parent_header"]["msg_id"] != request:
            pass
        return outputs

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

    def _next_message(self, channel: Any, deadline: float, seconds: float) -> dict[str, Any]:
        while time.monotonic() < deadline:
            try:
                return channel.get_msg(timeout=0.5)
            except queue.Empty:
                if not self._manager.is_alive():
                    raise CellStopped("it crashed Python") from None
        raise CellStopped(f"it did not end within {seconds:g} s")


@contextmanager
def session(folder: Path, variables: Mapping[str, str]) -> Iterator[Session]:
    """A kernel of this very Python, working in the folder, with these environment variables added."""
    manager = KernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    with tempfile.TemporaryFile() as log:
        manager.start_kernel(
            cwd=str(folder),
            env={**os.environ, **variables},
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=log,
            stderr=log,
        )
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=STARTUP_SECONDS)
            yield Session(manager, client)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
