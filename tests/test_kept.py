"""A student's work survives a restart, and one bad file costs nothing else."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gpulab import LessonError, kept
from gpulab.teaching import KernelExercise, LaunchExercise, NumberExercise, Prediction
from gpulab.widgets import KernelLab, MyWork

NUMBER = NumberExercise("How many lanes has a warp?", answer=32)
CHOICE = Prediction("Which?", choices={"This": "No.", "That": "Yes."}, answer="That")
STARTER = "__global__ void one(int* out) { *out = 0; }"
EXERCISE = KernelExercise(
    "Store a one.",
    starter=STARTER,
    inputs=lambda _: {"out": np.zeros(1, np.int32)},
    block=1,
    reference=lambda: {"out": 1},
)


@pytest.fixture(autouse=True)
def open_notebook(tmp_path, monkeypatch):
    def open_notebook(name):
        (tmp_path / f"{name}.ipynb").touch()
        monkeypatch.setenv("JPY_SESSION_NAME", f"somewhere/{name}.ipynb")

    monkeypatch.setattr("gpulab.jupyter.shell", lambda: None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(kept.SWITCH, "1")
    open_notebook("first")
    return open_notebook


def answer(question, value):
    form = question._widget()
    form.entry.value = value
    form.button.click()
    return form


def shown(question):
    """What a new form starts with, as after a restart."""
    form = question._widget()
    return form.entry.value, next((word for word in ("Correct", "Not yet") if word in form.feedback.value), "")


def files():
    return sorted(Path(kept.FOLDER).rglob(f"*{kept.SUFFIX}"))


def test_answers_come_back_with_their_verdicts():
    assert kept.FOLDER in answer(NUMBER, "31").note.value
    answer(CHOICE, "That")
    assert [shown(NUMBER), shown(CHOICE)] == [("31", "Not yet"), ("That", "Correct")]


def test_a_choice_that_was_not_committed_comes_back_unjudged_and_a_cleared_one_not_at_all():
    answer(CHOICE, "This").entry.value = "That"
    assert shown(CHOICE) == ("That", "")
    CHOICE._widget().clear.click()
    assert shown(CHOICE) == (None, "")


def test_a_kept_answer_is_judged_afresh():
    answer(NUMBER, "31")
    files()[0].write_text(files()[0].read_text().replace("failed", "passed"))
    assert shown(NUMBER) == ("31", "Not yet")


def test_two_notebooks_keep_their_own_answers_and_a_renamed_one_finds_its_old(open_notebook):
    answer(NUMBER, "32")
    open_notebook("second")
    assert shown(NUMBER) == ("", "")
    answer(NUMBER, "2")
    open_notebook("first")
    assert shown(NUMBER) == ("32", "Correct")
    Path("first.ipynb").unlink()
    open_notebook("renamed")
    assert shown(NUMBER) == ("32", "Correct")


@pytest.mark.parametrize("content", [b"", b"\xff\x00{", b"[]", b'{"format": 1, "entries": [3]}', b'{"format": 2}'])
def test_an_unreadable_file_is_named_and_set_aside_and_loses_nothing_else(content):
    answer(NUMBER, "32")
    (damaged,) = files()
    damaged.write_bytes(content)
    answer(CHOICE, "That")
    assert damaged.name in NUMBER._widget().note.value
    answer(NUMBER, "30")
    assert [shown(NUMBER), shown(CHOICE)] == [("30", "Not yet"), ("That", "Correct")]
    assert next(Path(kept.FOLDER).rglob("*.unreadable")).read_bytes() == content


def test_where_nothing_can_be_written_the_student_is_told_and_still_gets_a_verdict():
    Path(kept.FOLDER).touch()
    form = answer(NUMBER, "32")
    assert "Correct" in form.feedback.value and "a restart will lose it" in form.note.value
    assert "a restart will lose it" in NUMBER.check(32).explanation


def test_a_script_or_a_test_keeps_nothing_and_sees_nothing(monkeypatch):
    answer(NUMBER, "32")
    monkeypatch.delenv(kept.SWITCH)
    assert shown(NUMBER) == ("", "")
    answer(CHOICE, "That")
    assert len(files()) == 1


def test_a_starter_does_not_replace_the_kernel_that_was_checked_and_shows_it():
    assert EXERCISE.check(STARTER.replace("= 0", "= 1"))
    verdict = EXERCISE.check(f"%%cuda\n{STARTER}  // to do\n")
    assert not verdict and "*out = 1;" in verdict.explanation
    assert [entry.status for entry in kept.store().contents().entries] == ["passed"]


def test_the_starter_with_another_setting_is_an_answer():
    exercise = dataclasses.replace(EXERCISE, starter=STARTER.replace("= 0", "= VALUE"), settings={"VALUE": 0})
    assert exercise.check(exercise.starter, VALUE=1)
    assert not exercise.check(exercise.starter, VALUE=0) and not exercise.check(exercise.starter)
    assert [(entry.status, entry.answer["VALUE"]) for entry in kept.store().contents().entries] == [("passed", 1)]


def test_part_of_a_starting_launch_does_not_replace_the_one_that_was_checked():
    exercise = LaunchExercise(
        "Fill a warp.", starter={"grid": 1, "block": 8}, rules={"Full": lambda block: block == 32}
    )
    assert exercise.check(block=32) and not exercise.check(block=8)
    assert [entry.answer for entry in kept.store().contents().entries] == [{"block": 32}]


def test_source_typed_into_a_lab_comes_back_and_can_be_put_aside():
    def lab():
        return KernelLab(STARTER, 1, 1, [np.zeros(1, np.int32)])

    edit = STARTER.replace("= 0", "= 7")
    first = lab()
    first._widgets["source"].value = edit
    first.at()
    again = lab()
    assert again.source == edit
    again._edits["source"].button.click()
    assert again.source == lab().source == STARTER
    again._edits["source"].button.click()
    assert lab().source == edit


def test_one_file_carries_the_work_to_another_machine_where_later_work_stays():
    answer(NUMBER, "32")
    answer(CHOICE, "This")
    assert "2 answers" in MyWork().save("mine.json")
    Path("mine.json").write_bytes(Path("mine.json").read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    shutil.rmtree(kept.FOLDER)
    answer(CHOICE, "That")
    assert "Restored 1 answer. For 1 more" in MyWork().restore("mine.json")
    assert [shown(NUMBER), shown(CHOICE)] == [("32", "Correct"), ("That", "Correct")]


def test_a_reset_clears_one_notebook_and_can_be_undone(open_notebook):
    answer(NUMBER, "32")
    open_notebook("second")
    answer(NUMBER, "2")
    said = MyWork().reset("second.ipynb")
    assert shown(NUMBER) == ("", "") and len(files()) == 1
    MyWork().restore(said.split()[-1].removesuffix("."))
    assert shown(NUMBER) == ("2", "Not yet")


def test_a_file_that_is_no_work_is_refused_and_none_can_write_outside_the_folder():
    Path("notes.json").write_text("{}")
    with pytest.raises(LessonError, match="not a file of kept work"):
        MyWork().restore("notes.json")
    stored = json.loads(kept.encode([kept.Entry("0" * 16, "question", "?", 1, notebook="../../elsewhere")]))
    Path("notes.json").write_text(json.dumps(stored))
    MyWork().restore("notes.json")
    assert len(files()) == 1


def test_format_1_still_opens():
    MyWork().restore(Path(__file__).parent / "formats" / "work-1.gpulab.json")
    assert [shown(NUMBER), shown(CHOICE)] == [("32", "Correct"), ("This", "Not yet")]
