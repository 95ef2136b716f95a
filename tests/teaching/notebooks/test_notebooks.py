"""`gpulab refresh`, `test` and `lessons`, on small notebooks."""

import json
import shutil

import pytest

from gpulab.charts.render.output import STAND_IN
from gpulab.cli import main
from gpulab.files import write_atomically
from gpulab.teaching import notebooks
from gpulab.teaching.notebooks import course_copy, finding

LAB = """
from gpulab.charts import Color, Verdict
from gpulab.widgets import Lab, Slider

class Halves(Lab):
    title = "Halves"
    parts = Slider("Parts", LOWEST, 8, value=2)

    def draw(self):
        return [Verdict("Each part", f"{1 / self.parts}", Color.OVERHEAD)]

Halves()
"""
CELLS = [
    ("markdown", "# Größe"),
    ("code", LAB.replace("LOWEST", "1")),
    ("code", "import time\nfor n in range(2):\n    print(n, flush=True)"),
    ("code", "# NBVAL_IGNORE_OUTPUT\ntime.time_ns()"),
    ("code", "# NBVAL_RAISES_EXCEPTION\nimport json; json.loads('')"),
    ("code", "from gpulab.teaching import NumberExercise\nNumberExercise('How many?', answer=77)"),
    ("code", "import warnings; warnings.warn('This names its process'); object()"),
    ("code", "'A semicolon hides this';"),
]


def written(path, cells):
    notebooks.write(path, notebooks.from_cells(cells))
    return path


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    path = written(tmp_path_factory.mktemp("lesson") / "my lesson.ipynb", CELLS)
    assert main(["refresh", str(path)]) == 0
    return path


def test_refresh_saves_text_and_pictures_and_no_widgets(lesson):
    text = lesson.read_text(encoding="utf-8")
    cells = json.loads(text)["cells"]
    assert cells[1]["outputs"][0]["data"].keys() == {"text/plain", "image/png"}
    assert [output["text"] for output in cells[2]["outputs"]] == [["0\n", "1\n"]]
    assert [cell["execution_count"] for cell in cells[1:]] == [1, 2, 3, 4, 5, 6, 7]
    assert "vnd.jupyter.widget" not in text
    assert "decoder.py" not in text


def test_refresh_drops_the_notice_of_a_first_build(tmp_path):
    path = written(tmp_path / "cold.ipynb", [("code", "from gpulab.host.notices import announce\nannounce('Wait')")])
    assert main(["refresh", str(path)]) == 0
    assert notebooks.read(path).cells[0].outputs == []


def test_a_second_refresh_changes_nothing(lesson, capsys):
    before = lesson.read_bytes(), lesson.stat().st_mtime_ns
    assert main(["refresh", str(lesson.parent)]) == 0
    assert (lesson.read_bytes(), lesson.stat().st_mtime_ns) == before
    assert "unchanged" in capsys.readouterr().out


def test_a_notebook_that_fails_is_left_as_it_was(tmp_path, capsys):
    written(tmp_path / "crashes.ipynb", [("code", "import os; os._exit(1)")])
    written(tmp_path / "raises.ipynb", [("markdown", "Hello"), ("code", "1 / 0")])
    (tmp_path / "torn.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["refresh", str(tmp_path)]) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    errors = capsys.readouterr().err
    for words in ("it crashed Python", "cell 2 (1 / 0) failed: ZeroDivisionError", "torn.ipynb is not a Jupyter"):
        assert words in errors


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "lesson.ipynb").write_text("old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "lesson.ipynb", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_notebook_reads_the_same_from_windows(lesson, tmp_path):
    text = lesson.read_text(encoding="utf-8")
    (tmp_path / "windows.ipynb").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert notebooks.to_text(notebooks.read(tmp_path / "windows.ipynb")) == text


def test_gpulab_test_catches_wrong_numbers_unrun_cells_and_labs_that_fail_at_one_end(lesson, tmp_path, capfd):
    shutil.copy(lesson, tmp_path / "good.ipynb")
    text = lesson.read_text(encoding="utf-8")
    (tmp_path / "bad.ipynb").write_text(text.replace("1, 8, value", "0, 8, value").replace('"1\\n"', '"7\\n"'), "utf-8")
    written(tmp_path / "unrun.ipynb", [("code", "1 + 1")])
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --nbval-lax")
    assert main(["test", str(tmp_path)]) == 1
    failures = {line.split(" - ")[0] for line in capfd.readouterr().out.splitlines() if line.startswith("FAILED")}
    assert failures == {"FAILED bad.ipynb::Cell 1", "FAILED bad.ipynb::sweep", "FAILED unrun.ipynb::saved outputs"}


def test_a_notebook_of_words_alone_passes(tmp_path):
    assert main(["test", str(written(tmp_path / "words.ipynb", [("markdown", "Hello")]))]) == 0


def test_lessons_copies_the_course_and_never_overwrites_work(tmp_path, capsys):
    folder = tmp_path / "my course"
    assert main(["lessons", str(folder), "--no-launch"]) == 0
    mine, deleted, *_ = copied = finding.inside(folder)
    assert [path.name for path in copied] == [path.name for path in finding.inside(course_copy.course_folder())]
    assert (folder / course_copy.START_PAGE).exists()
    mine.write_text("my work")
    deleted.unlink()
    assert main(["lessons", str(folder), "--no-launch"]) == 0
    assert (mine.read_text(), deleted.exists()) == ("my work", True)
    assert f"Kept your {mine}" in capsys.readouterr().out


def test_a_kernel_keeps_no_work_and_a_cell_that_floods_it_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("GPULAB_KEEP_WORK", "1")
    monkeypatch.setattr(f"{notebooks.Session.__module__}.MAX_OUTPUTS", 20)
    with notebooks.session(tmp_path, {}) as session:
        cleared = "import os, IPython; print(os.environ['GPULAB_KEEP_WORK']); IPython.display.clear_output()"
        assert session.run(cleared, 600)[0].text.strip() == "0"  # as nbval sees it
        with pytest.raises(notebooks.CellStopped, match="over 20 outputs"):
            session.run("while True: display(1)", 600)


def test_a_lesson_saved_in_jupyterlab_passes_with_the_pictures_that_stand_in_for_its_widgets(lesson, tmp_path):
    notebook = notebooks.read(lesson)
    del notebook.cells[2:]
    (output,) = notebook.cells[1].outputs
    output.data["text/html"], output.metadata[STAND_IN] = "<img>", True
    notebooks.write(tmp_path / "saved.ipynb", notebook)
    assert main(["test", str(tmp_path / "saved.ipynb")]) == 0
