"""SMLab's public face."""

import pytest

import gpulab
from gpulab.widgets import SMLab


@pytest.fixture(scope="module")
def shared():
    return SMLab(block_size=256, registers=32, loads=4, dependent=False, shared_bytes=0, device="H100")


@pytest.fixture
def lab(shared):
    shared.set(block_size=256, registers=32, loads=4, dependent=False, shared_bytes=0, device="H100")
    return shared


def test_each_trait_reaches_the_profile(lab):
    lab.block_size, lab.registers, lab.shared_bytes, lab.device = 100, 41, 5000, "rtx 3090"
    profile = lab.profile
    assert (profile.block[0], profile.registers, profile.shared_bytes, profile.device.name) == (
        100,
        41,
        5000,
        "RTX 3090",
    )
    assert profile.occupancy == gpulab.occupancy("RTX 3090", 100, 41, 5000)
    assert "Threads per block: 100; Registers per thread: 41" in repr(lab)
    assert "not validated" in repr(lab)


def test_the_charts_show_the_profile(lab):
    independent = lab.profile
    lab.dependent = True
    assert lab.profile.seconds > independent.seconds
    assert lab.charts["Warp states"].table().rows[0][:2] == (
        "Waiting for memory",
        lab.profile.stalls["long_scoreboard"],
    )
    assert lab.charts["Warp timeline"].timeline is lab.profile.timeline


def test_only_launches_that_were_measured_have_measurements(lab):
    assert "H100 measured 55.3 µs" in repr(lab)
    for settings in ({"block_size": 128}, {"registers": 64}, {"loads": 3}, {"shared_bytes": 4096}, {"device": "A100"}):
        assert "measured" not in repr(lab.at("Warp states", **settings))


def test_a_launch_that_cannot_fit_says_why_and_recovers(lab):
    lab.set(block_size=1024, registers=65)
    assert lab.profile is None
    assert "No block fits" in repr(lab)
    assert "Lower “Registers per thread” to 64" in repr(lab)
    lab.registers = 64
    assert lab.profile.occupancy.blocks_per_sm == 1


def test_an_invented_gpu(lab):
    lab.device = gpulab.device("H100").replace(name="Mine", max_blocks_per_sm=2)
    assert lab.profile.occupancy.limiters == ("blocks",)
    assert "GPU: Mine" in repr(lab)


def test_a_block_that_does_not_fit_is_explained_by_the_sliders():
    assert "Lower “Shared memory per block” to 64 KiB" in str(SMLab(device="T4", shared_bytes=96 * 1024).error)
