"""gpulab as students and instructors get it."""

import csv
import io
import shutil
import zipfile

import pytest

from gpulab.teaching import notebooks
from gpulab.widgets import LABS

pytestmark = pytest.mark.install

EVERY_LAB_UPDATES = """
from gpulab.widgets.gallery import ready_made

for name, build in ready_made().items():
    lab = build()
    assert lab.error is None, (name, lab.error)
    shown = {repr(lab).split("\\n", 2)[2]}  # the charts, without the settings
    for control, widget in lab._widgets.items():
        others = [value for value in lab._controls[control].positions() if value != getattr(lab, control)]
        if others and len(shown) < 3:
            lab._controls[control].move(widget, others[0])  # as the browser does
            lab._raise_if_crashed()
            shown.add(repr(lab).split("\\n", 2)[2])
    assert len(shown) > 1, name
    print(name)
"""


def test_the_wheel_holds_the_course_but_no_solutions(wheel, repository):
    names = zipfile.ZipFile(wheel).namelist()
    lessons = {f"gpulab/course/lessons/{path.name}" for path in (repository / "lessons").glob("*.ipynb")}
    assert "gpulab/course/lessons/00-start.ipynb" in lessons <= set(names)
    assert not [name for name in names if "solutions/" in name or not name.startswith("gpulab")]


def test_the_wheel_is_for_any_system_and_compiles_its_simulator_with_what_it_brings(wheel, from_wheel):
    assert wheel.name.endswith("-py3-none-any.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith((".c", ".so", ".dll", ".dylib"))]
    assert not {"numba", "llvmlite", "scipy"} & set(from_wheel.versions())
    bare = f"PATH={from_wheel.home / 'venv/bin'}", "GPULAB_CACHE_DIR=cache"
    code = "from gpulab.widgets import SMLab; print(SMLab().error)"
    assert from_wheel.run("env", *bare, "python", "-c", code) == "None\n"  # and no word of plain Python
    assert list(from_wheel.folder.glob("cache/libraries/*"))


def test_the_wheel_runs_the_commands(from_wheel):
    assert "site-packages" in from_wheel.run("python", "-c", "import gpulab; print(gpulab.__file__)")
    assert "RTX 5090" in from_wheel.run("gpulab", "devices")
    assert "24 blocks per SM" in from_wheel.run("gpulab", "occupancy", "-b", "64", "-r", "40")
    assert "H200" in from_wheel.run("gpulab", "validate", "--set", "course", "--only", "^two_paths/group=1$")
    assert "pip install voila" in from_wheel.run("gpulab", "app", succeeds=False)
    assert "pip install jupyterlab" in from_wheel.run("gpulab", "lessons", succeeds=False)


def test_on_colabs_versions_nothing_is_upgraded_and_every_lab_updates(like_colab):
    assert like_colab.versions_before.items() <= like_colab.versions().items()
    assert set(like_colab.run("python", "-c", EVERY_LAB_UPDATES).split()) >= set(LABS)
    like_colab.run("pytest", "--nbval", "--nbval-current-env", like_colab.lesson("05"))


def test_an_install_from_git_passes_a_lessons_tests(from_git):
    from_git.run("gpulab", "test", from_git.lesson("03"))


def test_no_cell_is_lost_by_an_ipykernel_that_can_miss_a_request(from_wheel):
    """Sent back to back, about one request in 500 hung ipykernel 7.0.1."""
    notebooks.write(from_wheel.folder / "long.ipynb", notebooks.from_cells([("code", "pass")] * 1500))
    from_wheel.install("--target=old", "--no-deps", "ipykernel==7.0.1")
    assert "saved" in from_wheel.run("env", "PYTHONPATH=old", "gpulab", "refresh", "--timeout=20", "long.ipynb")


def test_the_nbgrader_example(from_git, repository):
    shutil.copytree(repository / "docs/nbgrader", from_git.folder, dirs_exist_ok=True)
    from_git.run("nbgrader", "generate_assignment", "saxpy")
    stub = "// YOUR CODE HERE"
    answers = {
        "right": "if (i < n) y[i] = a * x[i] + y[i];",
        "overruns": "y[i] = a * x[i] + y[i];",
        "typo": "y[i] = z;",
    }
    released = notebooks.to_text(notebooks.read(from_git.folder / "release/saxpy/saxpy.ipynb"))
    assert stub in released
    assert answers["right"] not in released
    for student, code in answers.items():
        folder = from_git.folder / "submitted" / student / "saxpy"
        folder.mkdir(parents=True)
        (folder / "saxpy.ipynb").write_text(released.replace(stub, code), encoding="utf-8")
    from_git.run("nbgrader", "autograde", "saxpy")
    from_git.run("nbgrader", "export")
    grades = csv.DictReader(io.StringIO((from_git.folder / "grades.csv").read_text()))
    assert {row["student_id"]: float(row["score"]) for row in grades} == {"right": 5, "overruns": 0, "typo": 0}
