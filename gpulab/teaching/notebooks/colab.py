"""A lesson as Colab needs it. Colab starts each notebook on a bare machine, and forgets that machine afterwards."""

import shlex
from pathlib import Path
from urllib.parse import urlsplit

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from gpulab.errors import LessonError

UPLOAD = """\
import os

from google.colab import files

if not os.path.exists({name!r}):
    print("Choose the file", {name!r}, "that your instructor gave you.")
    files.upload()
"""
KEEP = """\
## Your work

Colab forgets your answers when it disconnects. Download them here, and restore them when you come back."""
MENU = {"Run ▸ Run All Cells": "Runtime ▸ Run all"}


def install_cell(source: str) -> str:
    """The code that installs gpulab from a git repository's address, a wheel's address, or a wheel to be uploaded."""
    source = source.strip()
    address = urlsplit(source)
    is_wheel = address.path.endswith(".whl")
    if not source.isprintable() or set(source) & set("${}"):  # IPython would expand those
        raise LessonError(f"{source!r} has a character that pip cannot be given in a notebook: one of $, {{ and }}.")
    if address.scheme in ("http", "https", "git+http", "git+https"):
        requirement = source if is_wheel else f"git+{source.removeprefix('git+')}"
        return f"%pip install --quiet {shlex.quote(requirement)}"
    if not is_wheel:
        raise LessonError(
            f"Colab cannot install gpulab from {source!r}. Give your repository's https:// address, or a wheel: "
            "its address or its file, which `uv build` makes."
        )
    name = Path(source).name
    return f"{UPLOAD.format(name=name)}%pip install --quiet {shlex.quote(f'./{name}')}"


def for_colab(lesson: NotebookNode, source: str) -> NotebookNode:
    """The lesson, changed in place: it installs gpulab first, and ends with the panel that downloads the work."""
    code = "".join(cell.source for cell in lesson.cells if cell.cell_type == "code")
    if not code:
        return lesson
    for cell in lesson.cells:
        for jupyter, colab in MENU.items():
            cell.source = cell.source.replace(jupyter, colab)
    lesson.cells.insert(0, new_code_cell(install_cell(source), id="install-gpulab"))
    if "MyWork" not in code:
        lesson.cells.append(new_markdown_cell(KEEP, id="your-work"))
        lesson.cells.append(new_code_cell("from gpulab.widgets import MyWork\n\nMyWork()", id="my-work"))
    return lesson
