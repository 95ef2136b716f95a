"""Follows docs/authoring.md to the letter, with the wheel, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from gpulab.teaching import notebooks

pytestmark = pytest.mark.install

PAGE = (Path(__file__).parents[2] / "docs/authoring.md").read_text("utf-8").partition("## Kinds of question")[0]
BLOCKS = re.findall(r"^```(\S+)([^\n]*)\n(.*?)\n```$", PAGE, flags=re.DOTALL | re.MULTILINE)


def put_in_cell(path, number, code):
    notebook = notebooks.read(path)
    [cell for cell in notebook.cells if cell.cell_type == "code"][number].source = code
    notebooks.write(path, notebook)


def test_the_page_leads_to_a_lesson_an_exercise_and_a_regression_test(from_wheel):
    lesson, cells, printed = from_wheel.folder / "vignette.ipynb", 0, ""
    for language, options, code in BLOCKS:
        if language == "sh":
            printed += "".join(from_wheel.run(*shlex.split(line)) for line in code.splitlines())
        elif language == "python":
            put_in_cell(lesson, cells, code)
            cells += 1
        else:
            (from_wheel.folder / options.split('"')[1]).write_text(code, "utf-8")
    assert "solution: 1 of 1" in printed
    saved = lesson.read_text("utf-8")
    assert "twice" not in saved  # nothing is left of the first lesson's code
    assert "image/png" in saved
    assert "[FAIL] Wasted bytes" in saved

    lesson.write_text(saved.replace("size = 2048", "size = 1024"), "utf-8")
    assert "FAILED vignette.ipynb::Cell" in from_wheel.run("gpulab", "test", succeeds=False)
