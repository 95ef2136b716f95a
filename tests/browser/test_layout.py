"""Text on a narrow page, in plain HTML with no kernel; and that the measurements notice what they should."""

import numpy as np
import pytest

import gpulab
from gpulab.charts import Box, Color, Diagram, Text
from gpulab.charts.kinds.chart import NARROW_WIDTH
from gpulab.charts.profiles import lanes
from gpulab.charts.profiles.report import Report
from gpulab.charts.render import markup

SOURCE = """\
__global__ void scale_every_eighth_element(const float* measurements, float* results, float factor, int count) {
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = measurements[i * 8] * factor + measurements[i * 8 + 1] * measurements[i * 8 + 2] + i / 7.0f;
    __syncthreads();
    if (i < count) results[i] = tile[255 - threadIdx.x];
}"""
ARGS = [gpulab.LazyArray(2**21, np.float32, fill=0.25), gpulab.LazyArray(2**18, np.float32), 1.5, 2**18]


@pytest.fixture(scope="module")
def faults(browser):
    with browser.chromium() as (page, _):

        def measure(html, width=NARROW_WIDTH + 8):
            page.goto("about:blank")
            page.evaluate("html => document.body.innerHTML = html", f'<div style="width:{width}px">{html}</div>')
            return browser.text_faults(page.locator(".gl"))

        yield measure


def shown(*charts):
    return Report("", charts)._repr_html_()


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<svg viewBox="0 0 840 40"><text y="20" font-size="11">tiny</text></svg>', '"tiny" is 7.8 px'),
        ('<div style="width:20px;overflow:hidden">occupancy</div>', '"occupancy" is cut'),
        ('<svg><text x="5" y="20">one</text><text x="9" y="22">two</text></svg>', '"two" is over "one"'),
        (
            'cycles<button style="position:absolute;left:8px;padding-left:90px">Zoom</button>',
            '"cycles" is under the button "Zoom"',
        ),
        (
            '<svg class="gl-diagram"><rect x="45" width="10" height="30"/>'
            '<text x="50" y="20" text-anchor="middle">1023</text></svg>',
            '"1023" is wider than its box',
        ),
        ('<select style="width:40px"><option>RTX 4090</option></select>', '"RTX 4090" is cut'),
    ],
)
def test_each_kind_of_fault_is_noticed(faults, html, fault):
    assert faults(f'<div class="gl">{html}</div>') == [fault]


def test_an_authors_diagram_narrows_and_keeps_its_text(faults):
    cells = [Box(90 + 23 * lane, 0, 21, 20, Color.WORK, label=str(lane), size=8) for lane in range(32)]
    assert faults(shown(Diagram("Mine", [Text(0, 10, "A row's name"), *cells], description="", height=22))) == []


def test_a_diagram_too_crowded_to_narrow_scrolls_and_its_labels_stay_apart(faults):
    cells = [Box(42 * index, 0, 41, 20, label=f"in[{100 + index}]") for index in range(20)]
    found = faults(shown(Diagram("Mine", cells, description="", height=22)))
    assert found
    assert all(fault.endswith("is cut") for fault in found)


@pytest.mark.parametrize("width", [NARROW_WIDTH + 8, 848])
def test_a_report_and_a_comparison_can_be_read(faults, width):
    kernel = gpulab.Kernel(SOURCE)
    profile = kernel.profile(1024, 256, ARGS)
    assert faults(profile.report()._repr_html_(), width) == []
    assert faults(profile.compare(kernel.profile(512, 256, ARGS))._repr_html_(), width) == []


def test_each_step_of_a_warp_can_be_read(faults):
    steps = gpulab.Kernel(SOURCE).steps(1024, 256, ARGS, block_index=1000, warp=3)
    assert any(step.accesses for step in steps)
    for step in steps:
        charts = [lanes.lane_values(step, steps.threads), *[lanes.lane_accesses(step)] * bool(step.accesses)]
        assert faults(markup.STYLE + markup.sheet(charts)) == []
