"""The examples of docs/triton.md, which the test of the other pages only saves."""

import re
from pathlib import Path

import pytest

from gpulab.cli import main

pytest.importorskip("triton", reason="Triton is not installed")
pytest.importorskip("torch", reason="torch is not installed")

PAGE = (Path(__file__).parents[3] / "docs/triton.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r'^```python title="(.+?)"\n(.*?)^```', PAGE, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("name", FILES)
def test_examples(name, tmp_path, limits):
    for each, code in FILES.items():
        (tmp_path / each).write_text(code, encoding="utf-8")
    assert main(["check", str(tmp_path / name)]) == 0
