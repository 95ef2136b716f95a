"""Sliders on any kernel."""

import numpy as np
import pytest

import gpulab
from gpulab import LazyArray
from gpulab.charts import Verdict
from gpulab.widgets import KernelLab, Slider

SOURCE = """
__global__ void gather(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i * STRIDE];
}"""
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"


def make(kernel=SOURCE, **options):
    launch = {
        "grid": lambda n, block: n // block,
        "block": [128, 256],
        "args": lambda n, STRIDE: [LazyArray(n * STRIDE, np.float32), LazyArray(n, np.float32), n],
        "defines": {"STRIDE": [1, 8]},
        "n": 4096,
    }
    return KernelLab(kernel, **launch | options)


def test_every_part_of_the_launch_can_be_a_control():
    lab = make(
        n=range(1024, 4097, 1024), registers=[None, 64], shared_bytes=Slider("Shared", 0, 99), device=["H100", "T4"]
    )
    lab.set(STRIDE=8, block=256, n=2048, registers=64, shared_bytes=10, device="T4")
    profile = lab.profile
    assert (profile.grid[0], profile.block[0], profile.registers, profile.shared_bytes) == (8, 256, 64, 10)
    assert (profile.device.name, profile.counters[SECTORS]) == ("T4", 2048)


def test_it_sweeps_with_every_chart():
    lab = make(curve="block")
    assert lab.sweep() == 4
    assert {"Line by line", "Roofline", "Memory", "Warp timeline", "Time"} <= lab.charts.keys()
    assert list(lab.charts["Time"].series[0].x) == [128, 256]


def test_the_source_can_be_edited_broken_and_mended():
    lab = make()
    original, box = lab.source, lab._widgets["source"]
    box.value = original.replace("i * STRIDE", "i * STRID")
    assert isinstance(lab.error, gpulab.CompileError)
    assert "This does not compile" in repr(lab)
    box.value = original.replace("i * STRIDE", "0")
    assert lab.profile.counters[SECTORS] == 4096 / 32
    box.value = original.replace("i * STRIDE", "i + n")
    assert "The kernel faulted" in repr(lab)


def test_the_author_picks_the_charts():
    lab = make(charts=[("stalls", lambda profile: Verdict("Mine", profile.kernel))], editable=False)
    assert list(lab.charts)[2:] == ["Warp states", "Mine"]
    assert not lab.has_trait("source")


def test_a_file_keeps_its_headers_however_it_was_saved(tmp_path):
    (tmp_path / "stride.h").write_text("#define STRIDE 2\n")
    (tmp_path / "gather.cu").write_bytes(f'#include "stride.h"{SOURCE}'.replace("\n", "\r\n").encode("utf-8-sig"))
    args = [np.zeros(64, np.float32), np.zeros(32, np.float32), 32]
    for kernel in (tmp_path / "gather.cu", gpulab.Kernel.from_file(tmp_path / "gather.cu")):
        assert KernelLab(kernel, 1, 32, args).profile.counters[SECTORS] == 8


def test_a_kernel_keeps_its_constants():
    kernel = gpulab.Kernel("__constant__ int stride;" + SOURCE.replace("STRIDE", "stride"))
    kernel.variables["stride"] = 2
    assert (
        KernelLab(kernel, 1, 32, [np.zeros(64, np.float32), np.zeros(32, np.float32), 32]).profile.counters[SECTORS]
        == 8
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"charts": ["stall"]}, "Choose from: source"),
        ({"curve": "n"}, "must name a slider"),
        ({"block": []}, "at least one option"),
        ({"kernel": 3}, "CUDA source, a Path or a Kernel"),
        ({"pin": [1, 2]}, "Rename it"),
    ],
)
def test_an_authors_mistake_is_explained(options, words):
    with pytest.raises(gpulab.Error, match=words):
        make(**options)


def test_a_function_that_asks_for_no_setting_is_explained():
    assert "asks for 'size'" in repr(make(grid=lambda size: size))
