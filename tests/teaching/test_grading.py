"""One class is graded once; each test reads one student's result."""

import json

import pytest

from gpulab.cli import main
from gpulab.teaching import notebooks

RIGHT = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }"
EXERCISES = """
import numpy as np
from gpulab.teaching import KernelExercise, NumberExercise

doubling = KernelExercise(
    "Double every element.",
    starter="__global__ void twice(float* x) {}",
    inputs=lambda rng: {"x": rng.random(32, np.float32)},
    reference=lambda x: {"x": 2 * x},
)
warps = NumberExercise("How many warps are 256 threads?", answer=8)
"""
IMPORT = "%load_ext gpulab\nfrom questions import doubling, warps"
NOTEBOOKS = {
    "complete": [IMPORT, "%%cuda\n" + RIGHT, "doubling.check(twice)", "warps.check(7)", "assert warps.check(8)"],
    "python_never_ends": [
        IMPORT,
        "%%cuda\n" + RIGHT[:-3],
        "doubling.check(twice)",
        "import time\nwhile True: time.sleep(1)",
        "warps.check(8)",
    ],
    "broke_it_later": [
        IMPORT,
        "%%cuda\n" + RIGHT,
        "%%cuda\n" + RIGHT.replace("2;", "two;"),
        "exit()",
        "import time; time.sleep(0.5); doubling.check(twice)",
        "import os; assert os.environ['PIP_DRY_RUN']; warps.check(8)",
    ],
    "own_answer_key": [EXERCISES.replace("answer=8", "answer=7"), "warps.check(7)"],
}
FILES = {
    "a_kernel_never_ends.cu": "__global__ void twice(volatile float* x) { while (x[0] >= 0) x[1] += 1; }",
    "folder/src/lab 1.cu": RIGHT.replace("{", "{\r\n"),
    "typo.cu": RIGHT.replace("threadIdx", "threadidx"),
    "torn.ipynb": '{"cells": [',
    "essay.pdf": "%PDF",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("class")
    (root / "questions.py").write_text(EXERCISES)
    (root / "handed_in/folder/src").mkdir(parents=True)
    for name, text in FILES.items():
        (root / "handed_in" / name).write_text(text)
    for name, cells in NOTEBOOKS.items():
        notebooks.write(root / "handed_in" / f"{name}.ipynb", notebooks.from_cells(("code", cell) for cell in cells))
    assert main(["grade", str(root / "questions.py"), str(root / "handed_in"), f"--out={root}", "--timeout=6"]) == 0
    return {path.stem: json.loads(path.read_bytes()) for path in root.glob("*.json")}


@pytest.mark.parametrize(
    ("student", "doubling", "warps", "words"),
    [
        ("complete", "passed", "passed", "The results are right"),
        ("folder", "passed", "unanswered", ""),
        ("typo", "failed", "unanswered", "threadidx"),
        ("a_kernel_never_ends", "failed", "unanswered", "end"),
        ("python_never_ends", "failed", "passed", "cell 4: it did not end within 6 s"),
        ("broke_it_later", "failed", "passed", "The kernel does not compile"),
        ("own_answer_key", "unanswered", "failed", "too low"),
        ("torn", "unanswered", "unanswered", "not a Jupyter notebook"),
        ("essay", "unanswered", "unanswered", "There is no .cu"),
    ],
)
def test_each_student_gets_a_result(results, student, doubling, warps, words):
    result = results[student]
    assert {name: verdict["status"] for name, verdict in result["exercises"].items()} == {
        "doubling": doubling,
        "warps": warps,
    }, result
    assert (result["format"], result["score"], result["out_of"]) == (1, [doubling, warps].count("passed"), 2)
    assert words in json.dumps(result)


def test_a_sound_notebook_has_no_errors_and_a_broken_cell_is_named(results):
    assert results["complete"]["errors"] == []
    assert "cell 2: CompileError" in results["python_never_ends"]["errors"][0]
    assert len(results["broke_it_later"]["errors"]) == 1  # and no later cell is blamed for exit()


def test_a_lesson_that_takes_its_questions_from_a_module_and_shows_an_error(tmp_path, capsys):
    (tmp_path / "questions.py").write_text(EXERCISES)
    cells = ["import questions as lesson", "# NBVAL_RAISES_EXCEPTION\n1 / 0", "lesson.warps.check(...)"]
    for name, answer in (("lesson", "..."), ("student", "8")):
        notebook = notebooks.from_cells(("code", cell.replace("...", answer)) for cell in cells)
        notebooks.write(tmp_path / f"{name}.ipynb", notebook)
    assert main(["grade", str(tmp_path / "lesson.ipynb"), str(tmp_path / "student.ipynb"), f"-o{tmp_path}/out"]) == 0
    assert "student: 1 of 1  (student.ipynb, cell 2: ZeroDivisionError" in capsys.readouterr().out


def test_a_whole_program_is_graded_from_its_file(tmp_path):
    program = '#include <stdio.h>\n#include "words.h"\nint main() { puts(WORDS); }'
    (tmp_path / "questions.py").write_text(
        "from gpulab.teaching import ProgramExercise\n"
        "hello = ProgramExercise('Greet.', starter='int main() {}', prints='Hello')"
    )
    (tmp_path / "lab.cu").write_text(program)
    (tmp_path / "words.h").write_text('#define WORDS "Hello"')
    assert main(["grade", str(tmp_path / "questions.py"), str(tmp_path / "lab.cu"), f"--out={tmp_path / 'out'}"]) == 0
    assert json.loads((tmp_path / "out/lab.json").read_bytes())["score"] == 1


def test_exercises_that_cannot_be_found(tmp_path, capsys):
    (tmp_path / "a.cu").write_text(RIGHT)
    assert main(["grade", "no_such_lesson", str(tmp_path)]) == 1
    assert "There is no file no_such_lesson" in capsys.readouterr().err
