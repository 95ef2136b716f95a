"""What holds for every lesson."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "lessons").glob("*.ipynb"))
START, *NUMBERED = [path for path in LESSONS if path.name[0].isdigit()]
every_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def cells(path, kind):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == kind]


def prose(path):
    return "\n".join("".join(cell["source"]) for cell in cells(path, "markdown"))


def links(markdown):
    return re.findall(r"\]\((.*?)\)", re.sub(r"```.*?```|`.*?`", "", markdown, flags=re.DOTALL))


def squeezed(code):
    return "".join(re.sub(r"//.*", "", code).split())


@pytest.fixture(scope="module")
def shipped_code():
    package = ROOT / "gpulab"
    files = [*package.rglob("*.cu"), *package.glob("widgets/labs/*/*.py"), *package.glob("course/*.py")]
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


@every_lesson
def test_every_link_leads_to_a_page_that_students_get(path):
    assert set(links(prose(path))) <= {lesson.name for lesson in LESSONS}


@pytest.mark.parametrize("path", NUMBERED, ids=lambda path: path.stem)
def test_the_start_page_gives_a_lesson_its_own_title_prerequisites_and_time(path):
    number, title = re.match(r"# (\d+)\. (.*)", prose(path)).groups()
    minutes, builds_on = re.search(r"\*About (\d+) minutes\.(.*?)Choose", prose(path), flags=re.DOTALL).groups()
    (row,) = [line for line in prose(START).splitlines() if line.startswith(f"| {number} |")]
    _, link, _, listed, time = (cell.strip() for cell in row.strip("|").split("|"))
    assert (link, time) == (f"[{title}]({path.name})", minutes)
    assert [int(each) for each in re.findall(r"\d+", listed)] == [int(name[:2]) for name in links(builds_on)]
