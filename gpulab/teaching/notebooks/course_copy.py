"""Copies the course out of the package, for a student to work in."""

import os
from pathlib import Path

from gpulab.errors import LessonError
from gpulab.files import write_atomically
from gpulab.teaching.notebooks import colab, documents, finding

PACKAGE = Path(__file__).parents[2]
START_PAGE = "00-start.ipynb"


def course_folder() -> Path:
    """A wheel holds the lessons inside the package; in a checkout they lie beside it."""
    for folder in (PACKAGE / "course" / "lessons", PACKAGE.parent / "lessons"):
        if folder.is_dir():
            return folder
    raise LessonError("This installation of gpulab has no lessons. Install it again.")


def copy_course(folder: Path, *, colab_source: str | None = None) -> tuple[list[Path], list[Path]]:
    """Copy the files that the folder lacks. Returns those copied, and those kept though the course's own differ.

    With `colab_source`, the lessons are made ready for Colab, where they install gpulab from that source.
    """
    if folder.exists() and not folder.is_dir():
        raise LessonError(f"{folder} is a file. Name a folder for the lessons.")
    course = course_folder()
    copied, kept = [], []
    for original in finding.inside(course):
        target = folder / original.relative_to(course)
        content = original.read_bytes()
        if colab_source is not None and original.suffix == ".ipynb":
            content = documents.to_text(colab.for_colab(documents.read(original), colab_source)).encode()
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, content)
            copied.append(target)
        elif not target.is_file() or target.read_bytes() != content:
            kept.append(target)
    return copied, kept
