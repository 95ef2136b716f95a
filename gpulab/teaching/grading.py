"""Grades a class: one JSON result for each submission.

The instructor's exercises live in a kernel of their own, the judge. An answer that never ends, or that crashes it,
fails that one exercise; a new judge is started, and grading goes on.
"""

import importlib.util
import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpulab.errors import LessonError
from gpulab.teaching import notebooks, submissions
from gpulab.teaching.exercises import KernelExercise
from gpulab.teaching.programs import ProgramExercise
from gpulab.teaching.questions import Prediction, Question
from gpulab.teaching.submissions import Submission, questions_in_kernel
from gpulab.teaching.verdict import Point, Verdict
from gpulab.teaching.warming import warm_engine

FORMAT = 1
LOAD_SECONDS = 600
WRITTEN = (KernelExercise, ProgramExercise)  # those that a .cu file can answer


class Grader(ExitStack):
    """Grades against the exercises of a .py file, a notebook, or one of the course's lessons by name."""

    def __init__(self, exercises: str, *, only: Sequence[str] = (), seconds: float = 60) -> None:
        super().__init__()
        self._path = _exercise_file(exercises)
        self._seconds = seconds
        self._only = list(only)
        self._judge: notebooks.Session | None = None
        self.names: list[str] = []

    def __enter__(self) -> "Grader":
        try:
            self.names = self._running_judge().call(exercise_names, self._only, seconds=LOAD_SECONDS)
        except BaseException:
            self.close()
            raise
        return self

    def grade(self, name: str, paths: list[Path]) -> dict[str, Any]:
        submission = submissions.collect(name, paths, self._path.parent, self._seconds)
        with tempfile.TemporaryDirectory() as scratch:
            stored = Path(scratch, "submission.json")
            stored.write_text(json.dumps(asdict(submission)), encoding="utf-8")
            verdicts = {exercise: self._verdict(exercise, stored) for exercise in self.names}
        return {
            "format": FORMAT,
            "submission": name,
            "score": sum(verdict["passed"] for verdict in verdicts.values()),
            "out_of": len(verdicts),
            "exercises": verdicts,
            "errors": submission.errors,
        }

    def _verdict(self, exercise: str, stored: Path) -> dict[str, Any]:
        judge = self._running_judge()
        try:
            return judge.call(judge_one, exercise, self.names, str(stored), seconds=self._seconds)
        except LessonError as error:
            if isinstance(error, notebooks.CellStopped):
                self.close()
                self._judge = None
            point = Point("ends", False, f"The answer could not be judged: {error}")
            return Verdict("failed", points=(point,)).to_dict()

    def _running_judge(self) -> notebooks.Session:
        if self._judge is None:
            self._judge = self.enter_context(notebooks.session(self._path.parent, {}))
            try:
                self._judge.run_file(self._path, LOAD_SECONDS)
            except LessonError as error:
                raise LessonError(f"The exercises cannot be loaded. {error}") from None
            self._judge.call(warm_up, seconds=LOAD_SECONDS)
        return self._judge


def _exercise_file(exercises: str) -> Path:
    if Path(exercises).is_file():
        return Path(exercises)
    lesson = importlib.util.find_spec(f"gpulab.course.{exercises}") if exercises.isidentifier() else None
    if lesson is None or lesson.origin is None:
        raise LessonError(f"There is no file {exercises}. Name the notebook or the .py file that holds the exercises.")
    return Path(lesson.origin)


# What follows runs in the judge.


def warm_up() -> None:
    """Pay for every one-time build now, so that none counts against some student's time."""
    questions = questions_in_kernel().values()
    if any(getattr(question, "limits", None) or getattr(question, "rules", None) for question in questions):
        warm_engine()
    for question in questions:
        if isinstance(question, WRITTEN):
            question.check(question.starter)


def exercise_names(only: list[str]) -> list[str]:
    questions = questions_in_kernel()
    for name in only:
        if name not in questions:
            raise LessonError(f"There is no exercise called {name!r}. There are: {', '.join(questions)}.")
    names = only or [name for name, question in questions.items() if not isinstance(question, Prediction)]
    if not names:
        raise LessonError("That file has no exercise. Give each one a variable, as in `fix_it = KernelExercise(...)`.")
    return names


def judge_one(name: str, graded: list[str], stored: str) -> dict[str, Any]:
    submission = Submission(**json.loads(Path(stored).read_bytes()))
    questions = questions_in_kernel()
    question = questions[name]
    answer = _checked_answer(name, questions, submission)
    if answer is None and isinstance(question, WRITTEN):
        is_alone = sum(isinstance(questions[other], WRITTEN) for other in graded) == 1
        answer = _unchecked_source(name, question, submission, is_alone)
    if answer is None:
        return Verdict("unanswered", "The submission has no answer to this exercise.").to_dict()
    return question.check(answer).to_dict()


def _checked_answer(name: str, questions: dict[str, Question], submission: Submission) -> Any:
    """The last answer given to this question, which is known by its text and its variable's name."""
    text = questions[name].text
    text_is_its_own = len({id(question) for question in questions.values() if question.text == text}) == 1
    for wants_text, wants_name in ((True, True), (True, not text_is_its_own), (False, True)):
        for call in reversed(submission.answers):
            if (call["text"] == text or not wants_text) and (name in call["names"] or not wants_name):
                return submissions.restored(call["answer"])
    return None


def _unchecked_source(name: str, exercise: Question, submission: Submission, is_alone: bool) -> Any:
    """A .cu file, or a %%cuda cell that never reached `check`, as when it does not compile."""
    paths = [Path(path) for path in submission.cuda_files]
    candidates: list[str | Path] = [path for path in paths if path.stem == name]
    if isinstance(exercise, KernelExercise):
        sources: list[str | Path] = [*paths, *reversed(submission.sources)]
        candidates += [source for source in sources if exercise._kernel_name(source)]
    candidates += paths if is_alone and len(paths) == 1 else []
    return candidates[0] if candidates else None
