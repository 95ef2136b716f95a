"""No launch beats what a chart calls a floor, a roof or a peak, on any GPU."""

import numpy as np
import pytest

from gpulab.charts import Line, Points, profiles
from gpulab.devices import DEVICE_NAMES, device
from gpulab.widgets import RooflineLab, TilingLab
from gpulab.widgets.labs import _curves
from gpulab.widgets.labs._replay import replay
from gpulab.widgets.labs.roofline import FMAS
from gpulab.widgets.labs.tiling import TILINGS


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
    profile, measured = _curves.loads(16, False, 256, None, 0, device(gpu))
    assert max(map(_curves.gb_per_s, [profile, *measured])) < profile.device.dram_gb_per_s
