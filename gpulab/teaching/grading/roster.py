"""Finds the students in what was handed in. In a class's folder, a student is one file or one subfolder."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from gpulab import kept
from gpulab.errors import LessonError
from gpulab.teaching.notebooks import finding

# A browser saves a second download as "my-work.gpulab (1).json". It may be another student's, so the number stays.
KEPT_ENDING = re.compile(r"\.gpulab( ?\(\d+\))?\.json$", re.IGNORECASE)
CODE_SUFFIXES = (".cu", ".ipynb", ".py")


@dataclass
class Student:
    name: str
    folder: Path  # the class's folder. The same name in another folder may be another person
    files: list[Path] = field(default_factory=list)


def is_kept_work(path: Path) -> bool:
    return bool(KEPT_ENDING.search(path.name))


def is_gradable(path: Path) -> bool:
    return path.suffix.lower() in CODE_SUFFIXES or is_kept_work(path)


def find_students(paths: list[Path], exercises: Path, out: Path) -> tuple[list[Student], list[str]]:
    """The students, and a sentence for each thing that looks like a submission but is left out."""
    students: dict[tuple[str, Path], Student] = {}
    remarks = []
    out = out.resolve()
    for entry in _entries(paths):
        found = finding.inside(entry) if entry.is_dir() else [entry]
        if entry.resolve() == out:
            if any(map(is_gradable, found)):
                raise LessonError(
                    f"{entry} holds a student's work, so the results cannot go there. Choose another --out."
                )
        elif entry.name == kept.FOLDER:
            remarks.append(f"{entry} is left out, since it is in no student's subfolder.")
        elif entry.resolve() != exercises.resolve() and not _is_output(entry, out):
            name, folder = _name(entry), entry.parent.resolve()
            student = students.setdefault((name, folder), Student(name, folder))
            student.files += [folder / path.relative_to(entry.parent) for path in found]
    if not students:
        raise LessonError(" ".join(["There are no submissions there.", *remarks]))
    return list(students.values()), remarks


def _name(entry: Path) -> str:
    if entry.is_dir():
        return entry.name
    return KEPT_ENDING.sub(r"\1", entry.name) if is_kept_work(entry) else entry.stem


def _entries(paths: list[Path]) -> list[Path]:
    entries: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise LessonError(f"There is no file or folder {path}.")
        if path.name == kept.FOLDER:
            raise LessonError(f"{path} is one student's kept work. Name the folder that holds the students' folders.")
        for entry in sorted(path.iterdir()) if path.is_dir() else [path]:
            if not finding.is_hidden(Path(entry.name)):
                entries.setdefault(entry.parent.resolve() / entry.name, entry)
    return list(entries.values())


def _is_output(entry: Path, out: Path) -> bool:
    """Whether an earlier run wrote it, where the results lie among the submissions."""
    found = finding.inside(entry) if entry.is_dir() else [entry]
    are_results = all(path.suffix in (".json", ".csv") and not is_kept_work(path) for path in found)
    return entry.parent.resolve() == out and are_results
