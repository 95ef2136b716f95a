"""Where a sample cannot settle how much work there is, all of it is counted. Other launches never wait for that."""

import numpy as np
import pytest

import gpulab
from gpulab import LazyArray
from gpulab.execution import Counter

N = 2**18
ROWS = """__global__ void k(int* lengths, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = i;
    for (int k = 0, n = --lengths[i]; k < n; ++k) x = x * x + 1;
    out[i] = x;
}"""


def kernel(body):
    return gpulab.Kernel(
        "__global__ void k(float* out, int n) {\nint i = blockIdx.x * blockDim.x + threadIdx.x;\nfloat x = out[i];\n"
        f"{body}\nout[i] = x;\n}}"
    )


def one_long_row(at):
    return np.where(np.arange(N) == at, 100_001, 9).astype(np.int32)


def rows(lengths):
    return gpulab.Kernel(ROWS).profile(lengths.size // 256, 256, [lengths, LazyArray(lengths.size, np.float32)])


@pytest.mark.parametrize("at", [300, N // 3, N - 1])
def test_one_long_row_decides_the_time_wherever_it_lies(at):
    lengths = one_long_row(at)
    found, alone = rows(lengths), rows(one_long_row(0)[:256])
    assert found.seconds == pytest.approx(alone.seconds, rel=0.05)
    assert found.flops["fp32"] == pytest.approx(2 * (lengths - 1).sum(), rel=0.01)
    assert found.counters["dram__bytes_read.sum"] == pytest.approx(4 * N, rel=0.05)
    assert "longest blocks" in found.caveats[0]
    assert "work of 1,024 blocks was counted" in repr(found)
    assert np.array_equal(lengths, one_long_row(at))


def test_a_lazy_array_is_counted_like_a_real_one():
    lazy = LazyArray(N, np.int32, fill=lambda i: np.where(i == 70_000, 100_001, 9))
    assert rows(lazy).seconds == rows(one_long_row(70_000)).seconds


def test_a_count_past_the_limit_is_left_out_with_the_way_to_insist(monkeypatch):
    monkeypatch.setattr(gpulab.limits, "counted_steps", 1000)
    missed = rows(one_long_row(70_000))
    (caveat,) = missed.caveats
    assert "may have been missed" in caveat and caveat in repr(missed)
    monkeypatch.setattr(gpulab.limits, "counted_steps", float(caveat.split("counted_steps to ")[1].rstrip(".")))
    assert rows(one_long_row(70_000)).seconds > 20 * missed.seconds


@pytest.mark.parametrize(
    "body",
    [
        "if (blockIdx.x == 777) for (int k = 0; k < n; ++k) x = x * x + 1;",
        "for (int k = blockIdx.x == 777 ? n : 1; k > 0; --k) x = x * x + 1;",
    ],
)
def test_a_long_block_that_its_index_singles_out_is_found(body):
    found = kernel(body).profile(2048, 64, [LazyArray(N, np.float32), 50_000])
    assert found.cycles > 4 * 50_000


def test_a_loop_that_ends_on_data_is_counted():
    decay, x = kernel("float left = x;\nfor (x = 0; left > 1e-6f; x += 1) left *= 0.9998f;"), np.ones(1, np.float32)
    decay.run(1, 1, [x, 0])
    found = decay.profile(2, 64, [LazyArray(128, np.float32, fill=1), 0])
    assert found.sample.instruction_share < 1
    assert found.flops["fp32"] == pytest.approx(2 * 128 * x[0], rel=0.01)


@pytest.mark.parametrize(("when", "trips"), [("k >= 300000", 100_000), ("k / 50000 == 5", 50_000)])
def test_later_trips_that_do_other_work_are_counted(when, trips):
    work = "x = x * x + 1; " * 40
    found = kernel(f"for (int k = 0; k < n; ++k) if ({when}) {{ {work} }}").profile(
        1, 32, [LazyArray(32, np.float32), 400_000]
    )
    assert found.flops["fp32"] == pytest.approx(32 * 80 * trips, rel=0.01)


@pytest.mark.parametrize(
    "body",
    [
        "if (x > 0) x = sqrtf(x);",
        "for (int k = 0; k < n; ++k) x = x * x + 1;",
        "for (int j = i; j < 8 * n; j += gridDim.x * blockDim.x) x += out[j];",
        "if (i < 200000) for (int k = 0; k <= i % 64; ++k) x = x * x + 1;",
        "for (int k = 0; k < (int)out[0]; ++k) x = x * x + 1;",
    ],
)
def test_an_ordinary_kernel_is_not_counted_and_has_no_caveats(body, monkeypatch):
    monkeypatch.delattr(Counter, "count")
    found = kernel(body).profile(1024, 256, [np.full(N, 3, np.float32), N // 8])
    assert found.caveats == ()
    assert found.seconds_range[0] < found.seconds < found.seconds_range[1] < 1.4 * found.seconds_range[0]


def test_a_loop_that_cannot_be_counted_is_a_caveat():
    helper = "__device__ __noinline__ float f(float x, int n) { while (n--) x = x * x + 1; return x; }\n"
    source = (
        helper + "__global__ void k(int* n, float* x) { int i = blockIdx.x * 256 + threadIdx.x; x[i] = f(i, n[i]); }"
    )
    (caveat,) = gpulab.Kernel(source).profile(N // 256, 256, [one_long_row(300), LazyArray(N, np.float32)]).caveats
    assert "may have been missed" in caveat and "not inlined" in caveat


def test_probes_that_only_the_census_sees_have_few_lanes():
    source = """__global__ void k(const int* keys, int* table) {
        int key = keys[blockIdx.x * 256 + threadIdx.x];
        for (int at = key % 131072; atomicCAS(table + at, 0, key); at = (at + 1) % 131072) {}
    }"""
    keys, table = np.random.default_rng(0).integers(1, 2**30, 384 * 256, np.int32), np.zeros(131072, np.int32)
    probes = len(keys) * (1 + 1 / (1 - len(keys) / len(table))) / 2  # Knuth's mean for linear probing
    found = gpulab.Kernel(source).profile(384, 256, [keys, table])
    assert found.waste.atomic_sectors == pytest.approx(probes, rel=0.3)
