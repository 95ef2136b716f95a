"""`gpulab lessons --colab`."""

import shlex

import nbformat
import pytest

from gpulab.cli import main
from gpulab.teaching.notebooks.colab import install_cell


def test_each_copy_installs_gpulab_first_and_can_download_its_work(tmp_path):
    assert main(["lessons", str(tmp_path), "--colab", "https://example.org/class/gpulab@v1"]) == 0
    lessons = [nbformat.read(path, 4) for path in tmp_path.glob("[0-9]*.ipynb")]
    assert len(lessons) > 16
    for lesson in lessons:
        nbformat.validate(lesson)
        assert lesson.cells[0].source == "%pip install --quiet git+https://example.org/class/gpulab@v1"
        assert sum("MyWork()" in cell.source for cell in lesson.cells) == 1
        assert not any("Run ▸ Run All Cells" in cell.source for cell in lesson.cells)


@pytest.mark.parametrize(
    ("source", "requirement"),
    [
        (" git+https://example.org/g.git\n", "git+https://example.org/g.git"),
        (
            "https://example.org/gpulab-1-py3-none-any.whl?a=1&b=2",
            "https://example.org/gpulab-1-py3-none-any.whl?a=1&b=2",
        ),
        ("dist/my wheel; ls.whl", "./my wheel; ls.whl"),
    ],
)
def test_the_source_stays_one_word_of_the_command(source, requirement):
    assert shlex.split(install_cell(source).splitlines()[-1]) == ["%pip", "install", "--quiet", requirement]


@pytest.mark.parametrize("source", ["", ".", "gpulab", "git@example.org:g.git", "https://example.org/{x}"])
def test_a_source_that_colab_cannot_reach_is_refused_before_anything_is_written(source, tmp_path, capsys):
    assert main(["lessons", str(tmp_path / "copies"), "--colab", source]) == 1
    assert repr(source) in capsys.readouterr().err and not (tmp_path / "copies").exists()
