"""Who is in a class, and the folder of results over several runs. Nothing is judged here."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from gpulab.errors import LessonError
from gpulab.teaching.grading.gradebook import Gradebook
from gpulab.teaching.grading.roster import Student, find_students


def add(book, name, folder, lesson=("doubling", "warps"), **scores):
    folder.mkdir(exist_ok=True)
    exercises = {key: {"passed": bool(score), "score": score} for key, score in scores.items()}
    return book.add(Student(name, folder), {"format": 1, "submission": name, "exercises": exercises}, lesson)


def rows(folder):
    content = (folder / "grades.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(content.decode("utf-8-sig").splitlines(keepends=True)))


def test_a_late_student_joins_results_of_the_first_release(tmp_path):
    shutil.copy(Path(__file__).with_name("result-format-1.json"), tmp_path / "student-17.json")
    add(Gradebook(tmp_path), "Ana, B", tmp_path / "late", doubling=1, warps=0.5)
    assert rows(tmp_path) == [
        ["name", "doubling", "warps", "total"],
        ["Ana, B", "1", "0.5", "1.5"],
        ["student-17", "0", "1", "1"],
    ]


def test_grading_one_exercise_again_keeps_the_others(tmp_path):
    add(Gradebook(tmp_path), "ana", tmp_path / "in", doubling=1, warps=0)
    book = Gradebook(tmp_path)
    assert "The total was 1, and is now 2." in add(book, "ana", tmp_path / "in", warps=1)[1]
    add(book, "bo", tmp_path / "in", warps=1)
    assert rows(tmp_path)[1:] == [["ana", "1", "1", "", "2"], ["bo", "", "1", "Not graded: doubling.", "1"]]
    assert not (tmp_path / "replaced").exists()


def test_names_that_collide_get_rows_of_their_own_and_keep_them(tmp_path):
    (tmp_path / "settings.json").write_text("[1]")
    students = [("ana", "monday"), ("Ana", "monday"), ("ana", "friday"), ("settings", "monday"), ("grades", "monday")]
    for order in (1, -1):
        book = Gradebook(tmp_path)
        added = [add(book, name, tmp_path / folder, warps=1) for name, folder in students[::order]][::order]
        assert [name for name, _ in added] == ["ana", "Ana (2)", "ana (3)", "settings (2)", "grades"]
        assert "was taken" in added[2][1][0]
    assert len(rows(tmp_path)) == 6
    assert (tmp_path / "settings.json").read_text() == "[1]"


def test_an_edited_sheet_and_another_lessons_result_are_kept(tmp_path):
    add(Gradebook(tmp_path), "ana", tmp_path / "in", warps=1)
    (tmp_path / "grades.csv").write_text("my remarks")
    book = Gradebook(tmp_path)
    assert "grades.1.csv" in book.remarks[0]
    assert "ana.1.json" in add(book, "ana", tmp_path / "in", lesson=["banks"], banks=0)[1][0]
    assert (tmp_path / "replaced/grades.1.csv").read_text() == "my remarks"
    assert json.loads((tmp_path / "replaced/ana.1.json").read_bytes())["exercises"]["warps"]["passed"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2", "@SUM(A1)", " =1", "007", "1e5", "3-4", "123456789012345678"])
def test_a_name_stays_text(tmp_path, name):
    add(Gradebook(tmp_path), name, tmp_path / "in", warps=1)
    assert rows(tmp_path)[1][0] == f"'{name}"


def test_who_is_a_student(tmp_path):
    for name in ["a/ana.cu", "a/ana.gpulab.json", "a/lesson.py", "a/gpulab-work/x.gpulab.json", "b/ana/x.cu"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    paths = [tmp_path / "a", tmp_path / "a/ana.cu", tmp_path / "b"]
    students, remarks = find_students(paths, tmp_path / "a/lesson.py", tmp_path / "out")
    assert [(student.name, len(student.files)) for student in students] == [("ana", 2), ("ana", 1)]
    assert "gpulab-work is left out" in remarks[0]
    with pytest.raises(LessonError, match="holds a student's work"):
        find_students(paths, tmp_path / "a/lesson.py", tmp_path / "b/ana")
