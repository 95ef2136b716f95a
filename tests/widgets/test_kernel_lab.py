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


ROW_SUMS = """
__global__ void sums(const float* in, float* out) {
    int row = blockIdx.x, lane = threadIdx.x;
    float sum = in[row * 32 + lane];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) out[row] = sum;
}"""


def sums_lab(source=ROW_SUMS, rows=100_000, **options):
    return KernelLab(source, rows, 32, [LazyArray(rows * 32, np.float32), LazyArray(rows, np.float32)], **options)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("if (lane == 0) out[row] = sum", "out[row] += sum", "out[0]"),
        ("row * 32 + lane]", "row * 32 + lane - 1]", "in[-1]"),
        ("row * 32 + lane]", "row * 32 + lane + 1]", "in[3200000]"),
    ],
)
def test_an_edit_with_a_bug_gets_the_bug_in_place_of_a_time(right, wrong, words):
    lab = sums_lab()
    lab.source = ROW_SUMS.replace(right, wrong)
    assert (lab.profile, lab.charts) == (None, {})
    assert words in repr(lab).replace(",", "")


def test_an_edit_that_nothing_judges_is_labelled_so():
    lab = sums_lab()
    assert "Nothing here tests" not in repr(lab)
    lab.source = ROW_SUMS.replace("gap = 16", "gap = 8")
    assert lab.profile and "Nothing here tests whether its results are right" in repr(lab)


def test_a_bug_in_the_kernel_as_given_is_named_beside_its_time():
    lab = sums_lab(ROW_SUMS.replace("if (lane == 0) out[row] = sum", "out[row] += sum"))
    assert lab.profile and "The kernel as given has a bug" in repr(lab)


def test_the_authors_judge_decides_what_is_timed():
    def judge(kernel, block):
        out = np.zeros(1, np.float32)
        kernel.run(1, block, [np.ones(32, np.float32), out])
        return out[0] == 32

    lab = sums_lab(judge=judge)
    assert lab.profile
    lab.source = ROW_SUMS.replace("gap = 16", "gap = 8")
    assert lab.profile is None and "It fails the lesson's test" in repr(lab)


def test_the_kernel_may_be_renamed():
    lab = sums_lab(gpulab.Kernel(ROW_SUMS))
    lab.source = ROW_SUMS.replace("void sums", "/* was sums() */ void faster")
    assert lab.profile.kernel == "faster"


def test_a_still_shows_the_source_as_given_and_leaves_the_edit():
    lab = sums_lab()
    still, edit = repr(lab.at()), ROW_SUMS.replace("gap = 16", "gap = 1")
    lab.source = edit
    assert (repr(lab.at()), lab.source) == (still, edit)


@pytest.mark.parametrize("lines", ["#define STRIDE 1", "#ifdef STRIDE\n#undef STRIDE\n#endif\n#define STRIDE 1"])
def test_a_macro_that_overrides_its_slider_is_named_by_its_line(lines):
    lab = make(f"// Strided\n{lines}{SOURCE}")
    assert lab.profile is None and f"Line {2 + ('undef' in lines)}, #" in repr(lab)
    assert make(f"#ifndef STRIDE\n#define STRIDE 1\n#endif{SOURCE}").profile


def test_a_control_that_reaches_nothing_says_so():
    assert "changes nothing" not in repr(make())
    assert "TILE changes nothing" in repr(make(defines={"STRIDE": 1, "TILE": [4, 8]}))
    assert "size changes nothing" in repr(make(size=[4, 8]))


def test_nothing_is_pinned_while_there_is_nothing_to_show():
    lab = make(block=[2048, 256])
    lab.pin()
    lab._pin_button.value = True
    assert (lab._pin_button.description, lab._pin_button.value, lab._pin_button.disabled) == ("Pin", False, True)
    lab.block = 256
    lab.pin()
    assert lab._pin_button.description == "Unpin"
