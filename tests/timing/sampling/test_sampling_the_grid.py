"""A sample must give the time of the whole launch, however unevenly the work is spread."""

import numpy as np
import pytest

import gpulab
from gpulab.charts.profiles.diagnosis import diagnose


def profile(body, grid, block=256, n=20_000, lengths=(0,)):
    kernel = gpulab.Kernel(
        "__global__ void k(float* out, int* lengths, int n) {\n"
        f"int i = blockIdx.x * blockDim.x + threadIdx.x;\nfloat x = i;\n{body}\nout[i] = x;\n}}"
    )
    return kernel.profile(grid, block, [gpulab.LazyArray(1 << 26, np.float32), np.array(lengths, np.int32), n])


@pytest.mark.parametrize(
    ("who", "blocks"), [("i == 0", 1), ("blockIdx.x == gridDim.x - 1", 1), ("blockIdx.x < 7", 7)], ids=str
)
def test_a_few_long_blocks_at_an_end_of_the_grid_decide_the_time(who, blocks):
    body = f"if ({who}) for (int k = 0; k < n; ++k) x = x * x + 1;"
    alone, among_many = profile(body, blocks), profile(body, 4096)
    assert among_many.seconds == pytest.approx(alone.seconds, rel=0.1)
    assert among_many.flops["fp32"] == pytest.approx(alone.flops["fp32"], rel=0.01)
    assert diagnose(among_many).title == "Limited by uneven work"


def test_a_long_block_in_the_sample_decides_the_time():
    body, lengths = "for (int k = 0; k < lengths[blockIdx.x]; ++k) x = x * x + 1;", np.full(20_000, 10)
    lengths[::50] = 20_000
    assert profile(body, len(lengths), 32, lengths=lengths).seconds >= profile(body, 1, 32, lengths=lengths).seconds


@pytest.mark.parametrize("inner", ["int k = 0; k < a; ++k", "int k = a; k < n; ++k"])
def test_a_triangle_is_half_of_a_square(inner):
    triangle = profile(f"for (int a = 0; a < n; ++a) for ({inner}) x = x * x + a;", 1, 32)
    assert triangle.sample.instruction_share < 0.01
    assert triangle.flops["fp32"] == pytest.approx(32 * 2 * 20_000**2 / 2, rel=0.05)


@pytest.mark.parametrize(
    "draw",
    [
        "int j = atomicAdd(lengths, 1);",
        "__shared__ int first; __syncthreads(); if (!threadIdx.x) first = atomicAdd(lengths, 256); __syncthreads();"
        "int j = first + threadIdx.x;",
    ],
    ids=["each thread", "each block"],
)
def test_a_sample_draws_only_its_share_from_a_queue_of_work(draw):
    jobs = 1 << 23
    drawn = profile(f"while (true) {{ {draw}\nif (j >= n) break;\nx = x * x + 1; }}", 1056, n=jobs)
    assert drawn.flops["fp32"] == pytest.approx(2 * jobs, rel=0.05)
