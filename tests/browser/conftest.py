"""JupyterLab in a real Chromium, on a copy of the lessons."""

import importlib.util
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def browser():
    """The helpers in scripts/browser.py."""
    pytest.importorskip("playwright", reason="The browser tests need Playwright: pip install playwright")
    spec = importlib.util.spec_from_file_location("browser", ROOT / "scripts" / "browser.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if module.find_chromium() is None:
        pytest.skip("No Chromium is installed, so the labs were not tried in a browser: playwright install chromium")
    return module


@pytest.fixture(scope="module")
def jupyterlab(browser, tmp_path_factory):
    """A page of a laptop's size, its console errors, and the address of a lesson by name."""
    folder = shutil.copytree(ROOT / "lessons", tmp_path_factory.mktemp("served") / "lessons")
    with browser.jupyterlab(folder) as address, browser.chromium(height=800) as (page, errors):
        yield page, errors, address
