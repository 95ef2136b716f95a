"""Reads, runs and writes notebooks, for `refresh`, `new` and `grade`."""

import hashlib
import json
import os
import queue
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode

from gpulab.errors import LessonError

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
OUTPUT_MESSAGES = ("stream", "display_data", "execute_result", "error")
STARTUP_SECONDS = 120


def find(paths: Iterable[Path]) -> list[Path]:
    """The notebooks named, and those in the folders named, apart from hidden folders such as checkpoints."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise LessonError(f"There is no file or folder {path}.")
        inside = sorted(file for file in path.rglob("*.ipynb") if not is_hidden(file.relative_to(path)))
        if path.is_dir() and not inside:
            raise LessonError(f"There are no notebooks in {path}.")
        found += inside if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__")) for part in path.parts)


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


def write_atomically(path: Path, text: str) -> None:
    """Whenever this is interrupted, the file is whole: either as it was, or as it should be."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
        outputs = []
        while True:
            message = self._next_message(deadline, seconds)
            if message["parent_header"].get("msg_id") != request:
                continue
            if message["msg_type"] in OUTPUT_MESSAGES:
                outputs.append(nbformat.v4.output_from_msg(message))
            elif message["msg_type"] == "status" and message["content"]["execution_state"] == "idle":
                return outputs

    def _next_message(self, deadline: float, seconds: float) -> dict[str, Any]:
        while time.monotonic() < deadline:
            try:
                return self._client.get_iopub_msg(timeout=0.5)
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
