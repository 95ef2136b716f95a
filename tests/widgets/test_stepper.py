"""The warp stepper shows what `Kernel.steps` recorded."""

import numpy as np
import pytest

import gpulab
from gpulab.charts import Box, Color
from gpulab.charts.render import markup
from gpulab.charts.render.output import WIDGET_VIEW
from gpulab.widgets import WarpStepper

SOURCE = """__global__ void gather(const float* in, float* out) {
    __shared__ float held[64];
    int t = threadIdx.x;
    held[2 * t] = in[8 * t];
    if (t % 2 == 0)
        out[t] = held[2 * t];  // <b>even</b>
}"""


def walk(size=256, block=32, source=SOURCE, **options):
    return gpulab.Kernel(source).steps(1, block, [np.ones(size, np.float32), np.zeros(32, np.float32)], **options)


def at_line(steps, line):
    return WarpStepper(steps, step=1 + [step.line for step in steps].index(line))


def boxes(chart, color):
    return [shape for shape in chart.shapes if isinstance(shape, Box) and shape.color == color]


def test_the_buttons_walk_both_ways_and_stop_at_the_ends():
    stepper = WarpStepper(walk())
    back, forward = stepper.children[1].children[0].children[0].children[2:4]
    back.click()
    assert stepper.step == 1
    for _ in range(20):
        forward.click()
    assert stepper.step == len(stepper.steps)
    assert "The warp has ended" in repr(stepper)
    back.click()
    assert stepper.step == len(stepper.steps) - 1
    assert stepper.sweep() >= 2


def test_the_mask_and_the_values():
    chart = at_line(walk(block=20), 6).charts["Lanes"]
    assert [box.label for box in boxes(chart, Color.WORK)] == [str(lane) for lane in range(0, 20, 2)]
    table = chart.table()
    assert [row[table.columns.index("t")] for row in table.rows] == [str(t) for t in range(20)]


def test_sectors_and_banks():
    chart = at_line(walk(), 4).charts["Memory"]
    assert "32 sectors" in chart.summary()
    assert [box.label for box in boxes(chart, Color.WASTE)] == [str(bank) for bank in range(0, 32, 2)]


def test_a_fault_and_a_limit_end_the_walk_in_words():
    faulty, cut = walk(size=8), walk(limit=2)
    assert faulty.error in repr(WarpStepper(faulty, step=len(faulty)))
    assert "larger `limit`" in repr(WarpStepper(cut, step=2))


def test_a_long_source_shows_the_current_line():
    source = "__global__ void k(const float* in, float* out) {\n" + "out[threadIdx.x] += in[0];\n" * 40 + "}"
    stepper = WarpStepper(walk(source=source))
    for number, step in enumerate(stepper.steps, start=1):
        stepper.step = number
        assert step.line in stepper.charts[""].lines()
        assert len(stepper.charts[""].lines()) < 20


def test_source_stays_text():
    assert "<b>even" not in markup.body(at_line(walk(), 6).charts[""])


def test_it_is_the_notebook_view_of_steps():
    steps = walk()
    data, _ = steps._repr_mimebundle_()
    assert WIDGET_VIEW in data
    assert data["text/plain"] == repr(steps)


def test_anything_else_is_refused():
    with pytest.raises(gpulab.Error, match=r"kernel\.steps"):
        WarpStepper(gpulab.Kernel(SOURCE))
    with pytest.raises(gpulab.Error, match="from 1 to"):
        WarpStepper(walk(), step=99)
