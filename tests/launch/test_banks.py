"""The stepper and the timing model count bank conflicts by the same rule."""

import numpy as np
import pytest

import gpulab

SOURCE = """
__global__ void read(T* out) {
    extern __shared__ T s[];
    int t = threadIdx.x;
    out[t] = s[INDEX];
}"""


@pytest.mark.parametrize(
    ("element", "index", "wavefronts"),
    [("float", "t", 1), ("float", "t * 2", 2), ("float", "t * 32", 32), ("float", "t / 4 * 32", 8), ("double", "t", 2),
     ("double", "t / 2", 1), ("double", "t * 2", 4)],
)  # fmt: skip
def test_wavefronts(element, index, wavefronts):
    kernel = gpulab.Kernel(SOURCE, defines={"T": element, "INDEX": index})
    launch = 1, 32, [np.zeros(32, np.float32 if element == "float" else np.float64)], 8192
    (stepped,) = (each for step in kernel.steps(*launch) for each in step.accesses if each.space == "shared")
    assert stepped.wavefronts == sum(line.shared_wavefronts for line in kernel.profile(*launch).lines) == wavefronts
