"""Every question of the course, found by looking: solutions pass, and starters and wrong answers fail."""

import functools
import importlib
import json
import pkgutil
import runpy
from pathlib import Path

import pytest

import gpulab.course
from gpulab.teaching import KernelExercise, NumberExercise, Prediction, Question

ROOT = Path(__file__).parents[2]
QUESTIONS = [
    pytest.param(lesson.name, name, question, id=f"{lesson.name}.{name}")
    for lesson in pkgutil.iter_modules(gpulab.course.__path__)
    for name, question in vars(importlib.import_module(f"gpulab.course.{lesson.name}")).items()
    if isinstance(question, Question)
]


@functools.cache
def solutions(lesson):
    return runpy.run_path(ROOT / "solutions" / f"{lesson}.py")


def code_of_lessons_that_import(lesson):
    for path in (ROOT / "lessons").glob("*.ipynb"):
        cells = json.loads(path.read_bytes())["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        if f"gpulab.course.{lesson} " in code or f"gpulab.course import {lesson}" in code:
            yield code


@pytest.mark.parametrize(("lesson", "name", "question"), QUESTIONS)
def test_the_right_answer_passes_and_the_others_fail(lesson, name, question):
    if isinstance(question, Prediction):
        wrong = [choice for choice in question.choices if choice != question.answer]
        question.verify(question.answer, wrong)
        assert all(question.check(choice).explanation for choice in question.choices)
        return
    solution = solutions(lesson)[name]
    usual_mistakes = question.mistakes if isinstance(question, NumberExercise) else {}
    assert solution.get("wrong") or usual_mistakes, "give a typical wrong answer"
    assert not any(question.check(mistake) for mistake in usual_mistakes)
    assert question.hints
    question.verify(**solution)


@pytest.mark.parametrize(("lesson", "name", "question"), QUESTIONS)
def test_a_lesson_asks_the_question_and_shows_its_starter(lesson, name, question):
    code = "".join("".join(code_of_lessons_that_import(lesson)).split())
    assert name in code
    if isinstance(question, KernelExercise):
        assert "".join(question.starter.split()) in code or f"{name}.starter" in code
