"""A grid or block written with C's comma operator compiles, and launches too few threads."""

import pytest

from gpulab.frontends.cuda import compile_source
from gpulab.frontends.cuda.diagnostics import comma_warnings


def test_each_shape_is_warned_of_with_its_line_and_its_repair():
    grid, block = compile_source("__global__ void k() {}\nint main() { k<<<(2, 10), (32, 2)>>>(); }").warnings
    assert grid.startswith("kernel.cu:2: warning: (2, 10) is C's comma operator, and means only 10.")
    assert block.endswith("write dim3(32, 2).")


@pytest.mark.parametrize(
    ("code", "warnings"),
    [
        ("k<<<(up(w, 16),\n (h + 15) / 16), 256>>>(a, b);", 1),
        ("k<<<1, (8, 4, 2), 0, stream>>>();", 1),
        ("dim3 grid = (4, 4);", 1),
        ("k<<<dim3(2, 10), dim3(32, 2)>>>(a, b);", 0),
        ("k<<<(n + 255) / 256, (256)>>>(a, b);", 0),
        ("k<<<(min(n, 8)), (a) * max(b, c)>>>(a, b);", 0),
        ("dim3 grid(4, 4), block = dim3(8, 8); dim3 other = {2, 2};", 0),
        ('// k<<<(2, 10), 1>>>();\nputs("k<<<(2, 10), 1>>>();");', 0),
    ],
)
def test_only_the_comma_operator_is(code, warnings):
    assert len(comma_warnings(code, "kernel.cu")) == warnings
