"""A lesson goes out to a student, who answers it in the browser and downloads the work. That one file is graded."""

import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser_course

PANEL = "window.jupyterapp.shell.currentWidget"
PATIENT = {"timeout": 120_000}
STARTER = "__global__ void one(int* out) { *out = 0; }"
QUESTIONS = f"""\
%load_ext gpulab
import numpy as np
from gpulab.teaching import KernelExercise, NumberExercise, Prediction
from gpulab.widgets import MyWork

which = Prediction("Which is wider?", choices={{"A warp": "Yes.", "A lane": "No."}}, answer="A warp", weight=2)
lanes = NumberExercise("How many lanes has a warp?", answer=32)
store = KernelExercise(
    "Store a one.", starter={STARTER!r}, block=1, weight=4,
    inputs=lambda _: {{"out": np.zeros(1, np.int32)}}, reference=lambda: {{"out": 1}},
)"""
ENDLESS_PROGRAM = """%%cuda
#include <stdio.h>
int main() { puts("under way"); fflush(stdout); for (volatile int forever = 1; forever;) {} }"""


def write_notebook(path, *cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel), path)


def gpulab(folder, *arguments):
    subprocess.run([sys.executable, "-m", "gpulab", *arguments], cwd=folder, check=True)


def run_again(browser, page):
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
    browser.settle(page)


@pytest.fixture(scope="module")
def classroom(browser, tmp_path_factory):
    """The instructor's folder, and a page on which its handout is served."""
    folder, solution = tmp_path_factory.mktemp("class"), STARTER.replace("= 0", "= 1")
    cells = [QUESTIONS, "which", "lanes", f"%%cuda\n{solution}", "store.check(one)", "MyWork()"]
    write_notebook(folder / "quiz.ipynb", *cells)
    gpulab(folder, "handout", "quiz.ipynb", "--out", "handout")
    with browser.jupyterlab(folder / "handout") as address, browser.chromium(height=1200) as (page, _):
        yield folder, page, address


def test_work_is_downloaded_reset_restored_and_graded(browser, classroom):
    folder, page, address = classroom
    assert browser.run_all(page, address("quiz.ipynb")) == []
    choice, number = (page.locator(".gpulab-question", has_text=words) for words in ("wider", "How many"))
    choice.get_by_role("radio").first.click()
    choice.get_by_role("button", name="Commit").click()
    number.get_by_role("textbox").fill("16")
    number.get_by_role("textbox").press("Enter")
    expect(number).to_contain_text("when it is graded", **PATIENT)
    page.evaluate(f"{PANEL}.model.cells.get(3).sharedModel.source = '%%cuda\\n{STARTER.replace('0', '3 - 2')}'")
    run_again(browser, page)
    expect(page.locator(".jp-OutputArea-output", has_text="The results are right")).to_have_count(1, **PATIENT)

    handed_in = folder / "handed-in" / "=1+1.gpulab.json"
    with page.expect_download() as download:
        page.get_by_role("button", name="Download my work").click()
    download.value.save_as(handed_in)
    expect(page.get_by_text("Downloaded 3 answers")).to_be_visible(**PATIENT)

    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.get_by_text("Cleared.")).to_be_visible(**PATIENT)
    run_again(browser, page)
    expect(number.get_by_role("textbox")).to_have_value("", **PATIENT)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Restore from a file").click()
    chooser.value.set_files(handed_in)
    expect(page.get_by_text("Restored 2 answers")).to_be_visible(**PATIENT)  # the kernel was just checked again
    run_again(browser, page)
    expect(number.get_by_role("textbox")).to_have_value("16", **PATIENT)
    expect(choice.get_by_role("radio").first).to_be_checked()
    browser.shut_down(page)

    gpulab(folder, "grade", "quiz.ipynb", "handed-in", "--out", "grades")
    sheet = (folder / "grades" / "grades.csv").read_text(encoding="utf-8-sig")
    assert sheet.splitlines() == ["name,which,lanes,store,total", "'=1+1,2,0,4,6"]


def test_stop_ends_a_program_without_a_traceback(browser, classroom):
    folder, page, address = classroom
    write_notebook(folder / "handout" / "program.ipynb", "%load_ext gpulab", ENDLESS_PROGRAM)
    page.goto(address("program.ipynb"))
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
    page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
    output = page.locator(".jp-OutputArea").last
    expect(output).to_contain_text("under way", **PATIENT)
    page.evaluate("window.jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(output).to_contain_text("Stopped", **PATIENT)
    assert ".py" not in output.inner_text()
    browser.shut_down(page)
