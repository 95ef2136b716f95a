"""Finding people's files."""

from collections.abc import Iterable
from pathlib import Path

from gpulab.errors import LessonError


def inside(folder: Path, pattern: str = "*") -> list[Path]:
    """The files in a folder and below it, without checkpoints, caches and whatever else is hidden."""
    found = (path for path in folder.rglob(pattern) if path.is_file())
    return sorted(path for path in found if not is_hidden(path.relative_to(folder)))


def is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__")) or part == "site-packages" for part in path.parts)


def find_notebooks(paths: Iterable[Path]) -> list[Path]:
    """The notebooks named, and those in the folders named."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise LessonError(f"There is no file or folder {path}.")
        notebooks = inside(path, "*.ipynb") if path.is_dir() else [path]
        if not notebooks:
            raise LessonError(f"There are no notebooks in {path.resolve()}.")
        found += notebooks
    return list(dict.fromkeys(found))
