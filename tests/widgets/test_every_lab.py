"""Every lab of the course, wherever one control stands, either draws or says why it cannot."""

from pathlib import Path

import pytest

from gpulab import widgets
from gpulab.widgets import labs


def test_every_lab_file_is_listed():
    files = {path.stem for path in Path(labs.__file__).parent.glob("[!_]*.py")}
    assert files == set(widgets.LABS.values())


@pytest.mark.parametrize("name", widgets.LABS)
def test_each_control_in_turn(name):
    lab = getattr(widgets, name)()
    assert lab.error is None
    summary = repr(lab)
    assert lab.sweep() >= 2
    assert repr(lab) == summary
    assert all(chart.table().rows and chart.summary() for chart in lab.charts.values())
    lab.close()
