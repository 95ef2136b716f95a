"""cuRAND and CUB in a Kernel. tests/host/libraries compares whole programs with a GPU."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import gpulab
from gpulab.host.runtime.libraries.distributions import DISTRIBUTIONS
from gpulab.host.runtime.libraries.sequences import PhiloxSequences, XorwowSequences
from gpulab.toolchain import nvidia_libraries

DRAW = """#include <curand_kernel.h>
__global__ void draw(unsigned* out, unsigned long long offset) {
    STATE state;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    curand_init(42, i, offset, &state);
    out[i] = curand(&state);
}"""


@pytest.mark.parametrize(
    ("state", "kind"), [("curandState", XorwowSequences), ("curandStatePhilox4_32_10_t", PhiloxSequences)]
)
def test_a_kernel_draws_what_the_hosts_generator_does(state, kind):
    kernel, offset = gpulab.Kernel(DRAW, defines={"STATE": state}), 4 * 123456789
    drawn, generated = np.zeros(4096, np.uint32), np.zeros(4096 * kind.TURN, np.uint32)
    kernel.run(16, 256, [drawn, offset])
    kind(42, offset * kind.COUNT).fill(generated, DISTRIBUTIONS["curandGenerate"])
    assert np.array_equal(drawn, generated[:: kind.TURN])
    assert not kernel.check(1, 64, [drawn, offset])
    assert kernel.profile(16, 256, [drawn, offset]).seconds > 0
    assert list(kernel.variables) == []


def test_states_are_passed_as_bare_bytes_or_as_the_message_says():
    kernel = gpulab.Kernel("#include <curand_kernel.h>\n__global__ void k(curandState* s) { curand_init(1, 0, 0, s); }")
    with pytest.raises(gpulab.LaunchError, match="An element has 48 bytes") as caught:
        kernel.run(1, 1, [np.zeros(1, "V44")])
    advised = eval(str(caught.value).partition("dtype=")[2].partition(", or convert")[0])
    states = [np.zeros(1, dtype) for dtype in ("V48", advised)]
    for each in states:
        kernel.run(1, 1, [each])
    assert states[0].tobytes() == states[1].tobytes() != bytes(48)


def test_the_table_of_jumps_is_what_its_script_writes():
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "xorwow_jumps.py"))
    assert script["TABLE"].read_text() == script["table"]()


@pytest.mark.skipif(not nvidia_libraries.cccl_folders(), reason="needs the extra `cccl`")
def test_cub_brings_no_kernels_of_its_own():
    kernel = gpulab.Kernel("""#include <cub/cub.cuh>
    __global__ void scan(float* x) {
        __shared__ cub::BlockScan<float, 64>::TempStorage storage;
        cub::BlockScan<float, 64>(storage).InclusiveSum(((float(*)[4])x)[threadIdx.x], ((float(*)[4])x)[threadIdx.x]);
    }
    void host() { int version; cub::PtxVersion(version); }""")
    x = np.ones(256, np.float32)
    kernel.run(1, 64, [x])
    assert np.array_equal(x, np.arange(1, 257))


def test_without_the_extra_it_is_named(monkeypatch):
    monkeypatch.setattr(nvidia_libraries, "cccl_folders", list)
    with pytest.raises(gpulab.Unsupported, match=r'line 1: Thrust .* pip install "gpulab\[cccl\]"'):
        gpulab.Kernel("#include <thrust/not_installed.h>")
