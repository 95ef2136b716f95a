"""No launch beats what a chart calls a floor, a roof or a peak, on any GPU."""

import itertools

import numpy as np
import pytest

from gpulab.charts import Line, Points, profiles
from gpulab.devices import DEVICE_NAMES, device
from gpulab.host.link import LANE_COUNTS, PCIE_GENERATIONS, link
from gpulab.widgets import PipesLab, RooflineLab, TensorLab, ThroughputLab, TilingLab
from gpulab.widgets.labs.memory.roofline import FMAS
from gpulab.widgets.labs.memory.tiling import TILINGS
from gpulab.widgets.labs.parts import curves
from gpulab.widgets.labs.parts.replay import replay


def assert_under_the_roof(plot):
    slope, flat, *launches = (mark for mark in plot.marks if isinstance(mark, Line | Points))
    assert launches
    for mark in launches:
        roof = np.minimum(np.multiply(mark.x, slope.y[0] / slope.x[0]), flat.y[0])
        assert (np.array(mark.y) <= roof).all(), mark


@pytest.fixture(scope="module")
def lab():
    return RooflineLab()


@pytest.mark.parametrize("gpu", DEVICE_NAMES)
def test_the_roofline_lab_at_every_setting(lab, gpu):
    for fmas in FMAS:
        lab.set(device=gpu, fmas=fmas)
        bars = lab.charts["Two floors under the time"]
        *floors, launch = bars.series[0].values
        assert min([launch, *(bars.measured or {}).values()]) >= max(floors), fmas
        assert_under_the_roof(lab.charts["Roofline"])
        assert_under_the_roof(profiles.roofline(*replay(f"fmas_per_load/fmas={fmas}", device(gpu))))


@pytest.mark.parametrize("tiles", TILINGS)
def test_the_tiling_lab(tiles):
    assert_under_the_roof(TilingLab(tiles=tiles).charts["Roofline"])


@pytest.mark.parametrize("gpu", DEVICE_NAMES)
def test_the_most_loads_in_flight_stay_under_the_peak_of_the_bus(gpu):
    profile, measured = curves.loads(16, False, 256, None, 0, device(gpu))
    assert max(map(curves.gb_per_s, [profile, *measured])) < profile.device.dram_gb_per_s


@pytest.mark.parametrize("gpu", PipesLab.device.options)
@pytest.mark.parametrize("double", [False, True])
def test_pure_arithmetic_stays_under_the_flat_roof(gpu, double):
    assert_under_the_roof(profiles.roofline(PipesLab(device=gpu, double=double, fmas=16, ints=0, sines=0).profile))


@pytest.mark.parametrize("kernel", TensorLab.kernel.options.values())
def test_tensor_cores_stay_under_theirs(kernel):
    assert_under_the_roof(profiles.roofline(TensorLab(kernel=kernel).profile))


def test_the_fullest_launch_of_the_first_lesson_stays_under_the_peak():
    lab = ThroughputLab(threads=max(ThroughputLab.threads.options.values()))
    for title in ("Arithmetic", "Memory"):
        peak, *reached = lab.charts[title].series[0].values
        assert max(reached) < peak


@pytest.mark.parametrize("gpu", DEVICE_NAMES)
def test_no_copy_beats_the_wires(gpu):
    for generation, lanes in itertools.product(PCIE_GENERATIONS, LANE_COUNTS):
        path = link(gpu, generation=generation, lanes=lanes)
        assert 2**32 / path.copy_seconds(2**32, pinned=True) / 1e9 < path.peak_gb_per_s
