"""Each way of serving the labs, from a clean install, in a real Chromium."""

import re
import runpy
import secrets
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gpulab.teaching import notebooks

pytestmark = pytest.mark.install

browser = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/browser.py"))
PATIENTLY = {"timeout": browser.PATIENCE_MS}
TOKEN = secrets.token_hex()
EXPOSED = ["--allow-root", "--expose-app-in-browser"]


@contextmanager
def served(environment, path, *command):
    """The page at that path of the server that the command starts."""
    if not browser.find_chromium():
        pytest.skip("Chromium is not installed")
    variables = environment.variables | {"JUPYTER_TOKEN": TOKEN}
    with (
        browser.serving([*command, "--no-browser"], env=variables, cwd=environment.folder) as port,
        browser.chromium() as (page, _),
    ):
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())  # Voila's fonts
        page.goto(f"http://127.0.0.1:{port}/{path}?token={TOKEN}")
        yield page


def one_lab(environment):
    cells = [("code", "from gpulab.widgets import SMLab\nSMLab()")]
    (environment.folder / "mine").mkdir()  # away from a repository's own gpulab/
    notebooks.write(environment.folder / "mine/lab.ipynb", notebooks.from_cells(cells))
    return "notebooks/mine/lab.ipynb"


def run_all(page, name):
    session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
    page.wait_for_function(f"{session}?.name === {name!r} && {session}.session?.kernel?.status === 'idle'")
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")


def scroll_to_the_cell(page, source):
    """JupyterLab keeps a cell's source out of the page until it is in view, so it is looked up in the model."""
    notebook = "window.jupyterapp.shell.currentWidget.content"
    cells = page.evaluate(f"{notebook}.model.toJSON().cells")
    index = next(i for i, cell in enumerate(cells) if cell["cell_type"] == "code" and source in cell["source"])
    page.evaluate(f"{notebook}.scrollToItem({index}, 'start')")


def by_key(handle):
    handle.press("ArrowRight")


def by_mouse(handle):
    handle.hover()
    box, mouse = handle.bounding_box(), handle.page.mouse
    mouse.down()
    mouse.move(box["x"] + 60, box["y"], steps=2)
    mouse.up()


def assert_the_lab_follows_its_slider(page, move=by_key):
    lab = page.locator(".gl:has(.gl-controls)", has_text="One SM at work")
    lab.evaluate("lab => lab.scrollIntoView()")
    bars = lab.locator(".gl-bars path.line").first
    expect(bars).to_have_attribute("d", re.compile("M"), **PATIENTLY)  # bqplot has drawn
    expect(lab.locator("canvas[role=img]")).to_be_visible(**PATIENTLY)  # and so has anywidget
    figures = lab.locator(".gl-stack").first
    before = figures.text_content()
    move(lab.locator(".gl-control [aria-label='Threads per block']"))
    expect(figures).not_to_have_text(before, **PATIENTLY)


def test_gpulab_app_in_voila(from_git):
    with served(from_git, "", "gpulab", "app") as page:
        assert_the_lab_follows_its_slider(page)
        page.get_by_label("Lab", exact=True).select_option(index=0)
        expect(page.get_by_role("slider", name="Threads per block")).to_have_count(0, **PATIENTLY)


def test_gpulab_lessons_opens_the_start_page(from_git):
    with served(from_git, "", "gpulab", "lessons", "my course", "--allow-root") as page:
        expect(page.get_by_role("tab", name="00-start.ipynb")).to_be_visible(**PATIENTLY)


def test_binder_builds_every_lesson_and_opens_the_start_page(like_binder):
    for lesson in like_binder.folder.glob("lessons/*.ipynb"):
        assert f"{lesson.name}: ready" in like_binder.build_log
    with served(like_binder, "lab", "jupyter-lab", *EXPOSED) as page:
        page.locator(".jp-Notebook a[href*='05-dependent-loads']").first.click()
        run_all(page, "05-dependent-loads.ipynb")
        scroll_to_the_cell(page, "SMLab(")
        assert_the_lab_follows_its_slider(page)


def test_notebook_7(like_binder):
    with served(like_binder, one_lab(like_binder), "jupyter-notebook", *EXPOSED) as page:
        run_all(page, "lab.ipynb")
        assert_the_lab_follows_its_slider(page, by_mouse)


def test_notebook_6_with_colabs_versions(like_colab):
    with served(like_colab, one_lab(like_colab), "jupyter-notebook", "--allow-root") as page:
        page.wait_for_function("window.Jupyter?.notebook?.kernel?.widget_manager && Jupyter.notebook.kernel.info_reply")
        # The widget manager starts by asking the kernel for its widgets. A cell that runs before the last answer has
        # its widgets made twice, so the questions are given time to pass, as they do before anyone can press a key.
        for _ in range(4):
            page.evaluate("new Promise(answered => Jupyter.notebook.kernel.kernel_info(() => answered()))")
        page.evaluate("Jupyter.notebook.execute_all_cells()")
        page.wait_for_function(
            "Jupyter.notebook.get_cell(0).input_prompt_number === 1 && !Jupyter.notebook.kernel_busy"
        )
        assert_the_lab_follows_its_slider(page)
