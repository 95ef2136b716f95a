"""Runs the Python examples of every page of the manual, a page's blocks in order, as the cells of one notebook.

A block that opens with ```toml title="exam.toml" (in any language) is saved under that name for later blocks to read.
One that opens with ```python gpu needs a real GPU, and is only checked for its syntax.
"""

import ast
import re
from pathlib import Path

import pytest

from gpulab.teaching import notebooks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", flags=re.DOTALL | re.MULTILINE)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    with notebooks.session(tmp_path, {}) as session:
        for language, options, code in BLOCK.findall(text(page)):
            if title := re.search(r'title="(.+)"', options):
                (tmp_path / title[1]).write_text(code, encoding="utf-8")
            elif language == "python" and "gpu" in options:
                ast.parse(code)
            elif language == "python":
                error = notebooks.error_in(session.run(code, seconds=600))
                assert error is None, code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_that_exist(page):
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", text(page)))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
