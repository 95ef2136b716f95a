"""nbval really is strict about labs: a lesson fails it when a slider goes dead or a simulated number changes.

The cells are lesson 3's own, with their saved outputs. One kernel runs them sound, then after each sabotage.
"""

import copy
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

LESSON = Path(__file__).parents[2] / "lessons" / "03-occupancy.ipynb"
DISCONNECT = 'lab._widgets["registers"].unobserve_all("value")'
SLOW_BY_TWO_PER_CENT = """\
import dataclasses
from gpulab.widgets.labs.parts import curves
true_profile = gpulab.Kernel.profile
def slower(*args, **named):
    profile = true_profile(*args, **named)
    return dataclasses.replace(profile, seconds=1.02 * profile.seconds)
gpulab.Kernel.profile = slower
curves.vector_add = curves.vector_add.__wrapped__"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    notebook = nbformat.read(LESSON, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    lab, still = (next(cell for cell in code if text in cell.source) for text in ("OccupancyLab()", "registers=41)"))
    steps = {
        "imports": code[0],
        "lab": lab,
        "still": still,
        "disconnect": nbformat.v4.new_code_cell(DISCONNECT, execution_count=1),
        "still with a dead slider": still,
        "new lab": lab,
        "change the model": nbformat.v4.new_code_cell(SLOW_BY_TWO_PER_CENT, execution_count=1),
        "lab with a changed number": lab,
    }
    notebook.cells = [
        nbformat.from_dict(copy.deepcopy(cell) | {"id": f"c{n}"}) for n, cell in enumerate(steps.values())
    ]
    folder = tmp_path_factory.mktemp("sabotaged")
    nbformat.write(notebook, folder / "lesson.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "-v", "--tb=short", "--color=no", "lesson.ipynb"]
    command.append("-rN")  # with CI set, the summary would repeat each failure in full
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    return dict(zip(steps, re.findall(r"Cell \d+ (PASSED|FAILED)", report), strict=True)), report


def test_only_the_sabotaged_cells_fail(outcomes):
    results, _ = outcomes
    failed = [step for step, result in results.items() if result == "FAILED"]
    assert failed == ["still with a dead slider", "lab with a changed number"]


def test_they_fail_by_their_outputs_and_not_by_an_exception(outcomes):
    _, report = outcomes
    assert report.count("mismatch 'text/plain'") == 2
