"""Runs the Python examples of every page of the manual, a page's blocks in order, as the cells of one notebook.

A block that opens with ```toml title="exam.toml" (in any language) is saved under that name for later blocks to read.
One that opens with ```python gpu needs a real GPU, and is only checked for its syntax.
"""

import ast
import importlib
import re
import shlex
from pathlib import Path

import pytest

from gpulab.cli import build_parser
from gpulab.teaching import notebooks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", flags=re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
FORGET = """\
%reset -f
get_ipython().extension_manager.loaded.discard("gpulab")
get_ipython().magics_manager.magics["cell"].pop("cuda", None)"""


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """One kernel for all pages, since importing takes longer than most examples."""
    with notebooks.session(tmp_path_factory.mktemp("docs"), {}) as session:
        yield session


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text(page)], ids=lambda page: page.name)
def test_examples_run(page, session, tmp_path):
    assert not notebooks.error_in(session.run(f"{FORGET}\n__import__('os').chdir({str(tmp_path)!r})", seconds=600))
    for language, options, code in BLOCK.findall(text(page)):
        if title := re.search(r'title="(.+)"', options):
            (tmp_path / title[1]).write_text(code, encoding="utf-8")
        elif language == "python" and "gpu" in options:
            ast.parse(code)
        elif language == "python":
            assert notebooks.error_in(session.run(code, seconds=600)) is None, code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_are_spelt_right(page):
    scripts = [code for language, _, code in BLOCK.findall(text(page)) if language == "sh"]
    for command in re.findall(r"^(?:uv run )?gpulab (.*)", "".join(scripts), flags=re.MULTILINE):
        assert build_parser().parse_args(shlex.split(command, comments=True)).run


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text(page)), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", text(page)))
    links = [(page.parent / (name or page.name), anchor) for name, anchor in LINK.findall(prose)]
    assert [path for path, _ in links if not path.exists()] == []
    assert [anchor for path, anchor in links if anchor and anchor not in anchors(path)] == []


@pytest.mark.parametrize("package", ["", ".charts", ".host", ".silicon", ".teaching", ".widgets"])
def test_every_public_name_is_in_the_reference(package):
    named = set(re.findall(r"`(\w+)", text(ROOT / "docs/api.md")))
    assert set(importlib.import_module(f"gpulab{package}").__all__) - named == set()


def test_every_command_is_in_the_reference():
    commands = re.findall(r"^    (\w+)\s", build_parser().format_help(), flags=re.MULTILINE)
    assert set(commands) == set(re.findall(r"`gpulab (\w+)", text(ROOT / "docs/api.md")))
