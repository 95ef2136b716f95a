"""What holds for every lesson."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "lessons").glob("*.ipynb"))
every_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def cells(path, kind):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == kind]


def prose(path):
    return "\n".join("".join(cell["source"]) for cell in cells(path, "markdown"))


def squeezed(code):
    return "".join(re.sub(r"//.*", "", code).split())


@pytest.fixture(scope="module")
def shipped_code():
    package = ROOT / "gpulab"
    files = [*package.rglob("*.cu"), *package.glob("widgets/labs/*.py"), *package.glob("course/*.py")]
    return [squeezed(path.read_text("utf-8")) for path in files]


@every_lesson
def test_a_kernel_in_the_prose_is_one_that_really_runs(path, shipped_code):
    for code in re.findall(r"```c(?:\+\+|pp|uda)\n(.*?)```", prose(path), flags=re.DOTALL):
        if "__global__" in code and "..." not in code:
            assert any(squeezed(code) in shipped for shipped in shipped_code), code


@every_lesson
def test_it_is_saved_run_with_pictures_and_no_widget_state(path):
    assert "widgets" not in json.loads(path.read_bytes())["metadata"]
    for cell in cells(path, "code"):
        assert cell["execution_count"]
        for output in cell["outputs"]:
            data = output.get("data", {})
            assert "application/vnd.jupyter.widget-view+json" not in data
            if re.search(r"Lab\(|\.at\(", "".join(cell["source"])) and output["output_type"] == "execute_result":
                assert "image/png" in data or "text/html" in data
