"""Collects the answers in a submission, without judging any.

A notebook is run in a kernel of its own, where `check` only writes down what it was given. Saved outputs count for
nothing, and neither does the student's copy of an exercise: the answers are judged elsewhere, by the instructor's.
"""

import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from IPython import get_ipython

import gpulab
from gpulab.errors import CompileError, Error, LessonError
from gpulab.teaching import files, notebooks
from gpulab.teaching.questions import Question
from gpulab.teaching.verdict import Verdict

SUFFIXES = (".cu", ".ipynb", ".py")
MAX_STOPPED_CELLS = 3
# A notebook from Colab starts with `%pip install`, which must not change the instructor's environment.
NO_INSTALLS = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1"}


@dataclass
class Submission:
    """What one student handed in."""

    name: str
    answers: list[dict[str, Any]] = field(default_factory=list)  # of every call of `check`, in order
    sources: list[str] = field(default_factory=list)  # of its %%cuda cells
    cuda_files: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def find(paths: list[Path]) -> dict[str, list[Path]]:
    """Each student's files. In a class's folder, a student is one file or one subfolder."""
    students: dict[str, list[Path]] = {}
    for path in paths:
        if not path.exists():
            raise LessonError(f"There is no file or folder {path}.")
        for entry in sorted(path.iterdir()) if path.is_dir() else [path]:
            if entry.is_dir() and not files.is_hidden(Path(entry.name)):
                students.setdefault(entry.name, []).extend(files.inside(entry))
            elif not files.is_hidden(Path(entry.name)):
                students.setdefault(entry.stem, []).append(entry)
    return students


def collect(name: str, paths: list[Path], import_folder: Path, seconds: float) -> Submission:
    submission = Submission(name)
    gradable = [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not gradable:
        submission.errors.append(f"There is no {' or '.join(SUFFIXES)} file to grade. Archives are not unpacked.")
    for path in gradable:
        try:
            if path.suffix.lower() == ".cu":
                submission.cuda_files.append(str(path.resolve()))
            else:
                _run(submission, path, import_folder, seconds)
        except Error as error:
            submission.errors.append(str(error))
    return submission


def _run(submission: Submission, path: Path, import_folder: Path, seconds: float) -> None:
    cells = notebooks.code_cells(path)
    submission.sources += filter(_is_cuda, cells.values())
    search_path = os.pathsep.join(filter(None, [str(import_folder.resolve()), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "answers.jsonl")
        record.touch()
        # A cell that hangs or crashes costs the kernel, so the notebook starts again without that cell.
        for _ in range(MAX_STOPPED_CELLS):
            with notebooks.session(path.parent, {"PYTHONPATH": search_path, **NO_INSTALLS}) as session:
                session.call(record_answers, str(record), seconds=notebooks.STARTUP_SECONDS)
                errors, stopped = _run_cells(session, cells, seconds)
            submission.errors += [
                text for error in errors if (text := f"{path.name}, {error}") not in submission.errors
            ]
            if stopped is None:
                break
            del cells[stopped]
        whole_lines = record.read_text(encoding="utf-8").split("\n")[:-1]
    submission.answers += map(json.loads, whole_lines)


def _run_cells(session: notebooks.Session, cells: dict[int, str], seconds: float) -> tuple[list[str], int | None]:
    """What went wrong, and the number of the cell that had to be stopped, if one did."""
    errors = []
    for number, code in cells.items():
        try:
            if error := notebooks.error_in(session.run(code, seconds)):
                errors.append(f"cell {number}: {error[:2000]}")
        except notebooks.CellStopped as stop:
            return [*errors, f"cell {number}: {stop}"], number
    return errors, None


def questions_in_kernel() -> dict[str, Question]:
    """By name: the notebook's own variables, and those that its cells take from a module, as in `lesson.fix_it`."""
    variables = get_ipython().user_ns
    dotted = re.findall(r"\b(\w+)\.(\w+)", "\n".join(get_ipython().history_manager.input_hist_raw))
    modules = [(variables[owner], name) for owner, name in dotted if isinstance(variables.get(owner), ModuleType)]
    known = {name: vars(module)[name] for module, name in modules if isinstance(vars(module).get(name), Question)}
    known |= {name: value for name, value in variables.items() if isinstance(value, Question)}
    return {name: question for name, question in known.items() if not name.startswith("_")}


def record_answers(record: str) -> None:
    """In the student's kernel: make every `check` append its answer to a file."""
    shell = get_ipython()
    # A cell that does not compile leaves its kernel's variable as it was, but it is the student's answer all the same.
    rewritten: dict[gpulab.Kernel, str] = {}

    def note_a_broken_cell(result: Any) -> None:
        cell = result.info.raw_cell
        if isinstance(result.error_in_exec, CompileError) and _is_cuda(cell):
            for name in re.findall(r"(\w+)\s*\(", cell):
                if isinstance(kernel := shell.user_ns.get(name), gpulab.Kernel):
                    rewritten[kernel] = cell

    def check(question: Question, answer: Any = None, **settings: Any) -> Verdict:
        if isinstance(answer, gpulab.Kernel):
            answer = rewritten.get(answer, answer)
        answer = question._combine(answer, settings)
        if answer is not None and answer is not Ellipsis:
            names = [name for name, value in questions_in_kernel().items() if value is question]
            line = json.dumps({"names": names, "text": question.text, "answer": answer}, default=_storable)
            with Path(record).open("a", encoding="utf-8") as file:
                file.write(line + "\n")
        return Verdict("passed")  # so that an `assert` does not end the cell before its other answers

    Question.check = check  # type: ignore[method-assign, assignment]
    shell.events.register("post_run_cell", note_a_broken_cell)
    shell.ask_exit = lambda: None  # exit() would end the kernel a moment later, in some other cell


def _is_cuda(cell: str) -> bool:
    return cell.lstrip().startswith("%%cuda")


def _storable(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return {"path": str(value.resolve())} if isinstance(value, Path) else str(value)


def restored(value: Any) -> Any:
    """An answer as it was before it was stored as JSON."""
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, dict):
        return Path(value["path"]) if value.keys() == {"path"} else {key: restored(part) for key, part in value.items()}
    return value
