"""Writes the students' copy of a lesson, once it has run and no answer has been found in it."""

import ast
import os
import tempfile
from pathlib import Path

from gpulab.errors import LessonError
from gpulab.files import write_atomically
from gpulab.teaching import notebooks
from gpulab.teaching.handouts import inspection
from gpulab.teaching.handouts.code import Code
from gpulab.teaching.handouts.lesson_copy import LessonCopy
from gpulab.teaching.notebooks import refresh
from gpulab.teaching.verdict import Verdict

SHORTEST_EXPLANATION = 16  # a shorter one, such as "Right.", may stand anywhere by chance


def write_handout(lesson: Path, folder: Path, cell_seconds: float) -> tuple[list[Path], list[str]]:
    """Returns the files of the copy, and what its author should be told. No file is ever replaced."""
    notebooks.read(lesson)
    if folder.exists() and folder.samefile(lesson.parent):
        raise LessonError(f"The copy would replace {lesson}. Name another folder with --out.")
    with notebooks.session(lesson.parent, {}) as original:
        original.run_file(lesson, cell_seconds)
        copy = LessonCopy(lesson, original, cell_seconds)
        _refuse_leftovers(copy, original.call(inspection.explanations, seconds=cell_seconds))
    remarks = copy.remarks + _run(copy, cell_seconds)
    contents = {folder / lesson.name: notebooks.to_text(copy.notebook).encode()}
    contents |= {folder / name: content for name, content in copy.files.items()}
    for path, content in contents.items():
        if os.path.lexists(path) and path.read_bytes() != content:
            raise LessonError(f"{path} exists and differs, so nothing is written. Delete it, or name another folder.")
    for path, content in contents.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
    return list(contents), remarks


def _refuse_leftovers(copy: LessonCopy, explanations: list[str]) -> None:
    """The edits know the usual ways to write a lesson. This catches an author who took another."""
    sources = [(_called(cell.source), cell.source) for cell in copy.notebook.cells if cell.cell_type == "code"]
    sources += [(str(name), content.decode()) for name, content in copy.files.items() if name.suffix == ".py"]
    telling = [text for text in map(_squeezed, explanations) if len(text) >= SHORTEST_EXPLANATION]
    for place, source in sources:
        strings = [node.value for node in ast.walk(Code(source).tree) if isinstance(node, ast.Constant)]
        searched = _squeezed(" ".join([source, *map(str, strings)]))
        if found := next((text for text in [*telling, ".verify("] if text in searched), None):
            raise LessonError(
                f"Nothing is written, since {place} would still hold {found[:60]!r}. Write each explanation in its "
                "question, and each call of `verify` as a statement of its own."
            )


def _run(copy: LessonCopy, cell_seconds: float) -> list[str]:
    """Gives the copy outputs of its own, away from the original's files. Returns remarks."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        for name, content in copy.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        with notebooks.session(folder, refresh.WITH_PICTURES) as session:
            try:
                refresh.run_cells(copy.notebook, session, cell_seconds)
            except LessonError as error:
                raise LessonError(f"Nothing is written, since without its answers the copy's {error}") from None
            answered, installed = session.call(inspection.questions_with_answers, str(folder), seconds=cell_seconds)
            nameless = session.call(inspection.withheld_without_a_variable, seconds=cell_seconds)
    if answered:
        raise LessonError(
            f"Nothing is written, since the question {_squeezed(answered[0])[:60]!r} would keep its answer. "
            "Give it as `answer=` in the question itself."
        )
    for cell in copy.notebook.cells:
        shown = [
            output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell.get("outputs", ())
        ]
        if any(repr(Verdict("passed")) in text.splitlines() for text in shown):
            raise LessonError(f"Nothing is written, since {_called(cell.source)} still passes. Tag it `solution`.")
    return [
        *(f"The answers in {module} are not hidden: it is installed, not beside the lesson." for module in installed),
        *(f"{_squeezed(text)[:60]!r} cannot be graded until you give it a variable." for text in sorted(nameless)),
    ]


def _called(source: str) -> str:
    return f"the cell `{_squeezed(source)[:50]}`"


def _squeezed(text: str) -> str:
    return " ".join(text.split())
