"""NVIDIA's compiler, from the extra `nvidia`: kernels, whole programs, and what is said without it."""

import json
from importlib import metadata

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import gpulab
from gpulab import Kernel, silicon
from gpulab.cli import main
from gpulab.frontends.nvidia import nvrtc
from gpulab.magic import load_ipython_extension

needs_the_extra = pytest.mark.skipif(not any(metadata.distributions(name="nvidia-cuda-nvrtc")), reason="no extra")

PROGRAM = r"""#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cuda_runtime.h>
#include "pair.h"
static __constant__ float offset;
__device__ int unused = 4;
float on_host[4] = {1, 2, 3, 4};
namespace { __global__ void shift(Pair* pairs) { pairs[threadIdx.x].low += offset; } }
template <class T, int N> __global__ void scale(T* x) {
    x[threadIdx.x] = std::fmin(x[threadIdx.x] * N * FACTOR, FLT_MAX);
}
static void report(const float* x) {
#define UNIT "m"
    printf("%g %g " UNIT "\n", x[0], x[3]);
}
int main() {
    float *x, half = 0.5f;
    cudaMalloc(&x, sizeof on_host);
    cudaMemcpy(x, on_host, sizeof on_host, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(offset, &half, 4);
    scale<float, 3><<<1, 4>>>(x);
    shift<<<1, 2>>>((Pair*)x);
    cudaMemcpy(on_host, x, sizeof on_host, cudaMemcpyDeviceToHost);
    report(on_host);
}
"""
HEADER = """#pragma once
#include <stdio.h>
struct Pair {
    float low, high;
    void print() const { puts("a pair"); }
    __device__ float width() const { return high - low; }
};
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "pair.h").write_text(HEADER)
    (tmp_path / "program.cu").write_text(PROGRAM)
    return tmp_path / "program.cu"


@pytest.fixture
def shell():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    load_ipython_extension(shell)
    yield shell
    InteractiveShell.clear_instance()


def test_a_missing_extra_gets_one_sentence(monkeypatch):
    def not_found(package):
        raise metadata.PackageNotFoundError(package)

    nvrtc.installation.cache_clear()
    monkeypatch.setattr(metadata, "files", not_found)
    with pytest.raises(
        gpulab.Unsupported, match=r'^NVIDIA.s compiler is not installed: [^.]*"gpulab\[nvidia\]"[^.]*\.$'
    ):
        Kernel("__global__ void k() {}", compiler="NVIDIA")


def test_an_unknown_compiler_is_refused():
    with pytest.raises(gpulab.CompileError, match=r'"clang".*"nvidia", not .nvcc.'):
        Kernel("__global__ void k() {}", compiler="nvcc")


@needs_the_extra
def test_kernels_among_host_code_keep_their_types_names_lines_and_variables(program):
    scale = Kernel.from_file(program, "scale<double, 5>", {"FACTOR": 2}, compiler="nvidia")
    assert "NVIDIA NVVM" in scale.ptx
    x = np.ones(4)
    scale.run(1, 4, [x])
    assert list(x) == [10] * 4
    assert 11 in {line.line for line in scale.profile(1, 4, [x]).lines}
    assert [finding.lines for finding in scale.check(1, 5, [x])][:1] == [(11,)]
    with pytest.raises(gpulab.LaunchError, match=r"double\* x"):
        scale.run(1, 4, [np.ones(4, np.float32)])

    shift, pairs = scale.sibling("shift"), np.zeros(4, np.float32)
    shift.variables["offset"] = 0.25
    shift.run(1, 2, [pairs])
    assert "NVIDIA NVVM" in shift.ptx
    assert (list(pairs), shift.variables["unused"]) == ([0.25, 0, 0.25, 0], 4)


@needs_the_extra
def test_a_whole_program_runs_and_is_profiled_with_ptxass_counts(program, capfd):
    flags = ["-DFACTOR=2", "--compiler", "nvidia", "--json", str(program.with_suffix(".json"))]
    assert main(["profile", *flags, str(program)]) == 0
    assert "6.5 24 m" in capfd.readouterr().out
    launches = json.loads(program.with_suffix(".json").read_text())["launches"]
    assert [each["registers"] for each in launches] == [8, 8]


@needs_the_extra
def test_a_cell_takes_the_compiler_and_nvccs_flags(shell):
    shell.run_cell_magic("cuda", "--compiler nvidia --use_fast_math", "__global__ void k(float* x) { *x = sinf(*x); }")
    assert "NVIDIA NVVM" in shell.user_ns["k"].ptx
    assert "sin.approx.ftz" in shell.user_ns["k"].ptx


@needs_the_extra
@pytest.mark.parametrize("id", ["pressure/values=96,cap=none,steps=1", "pressure/values=64,cap=48,steps=1"])
def test_registers_and_spills_are_those_of_the_build_that_was_measured(id):
    (real,) = (each for each in silicon.measurements("pressure") if each.launch.id == id)
    profile = real.launch.profile(compiler="nvidia")
    assert (profile.registers, profile.spill_bytes) == (real.registers, real.stack_bytes)
    assert profile.seconds == pytest.approx(real.seconds, rel=0.3)


@needs_the_extra
def test_fewer_registers_ask_ptxas_again_and_a_gpu_too_old_for_it_gets_the_estimate():
    kernel = Kernel(silicon.source("pressure"), defines={"VALUES": 64}, compiler="nvidia")
    args = [gpulab.LazyArray(64 * 256, np.float32), gpulab.LazyArray(256, np.float32), 256, 1]
    assert kernel.profile(1, 256, args, registers=48).spill_bytes == 160
    assert kernel.profile(1, 256, args, registers=16).spill_bytes > 160
    assert 64 < kernel.profile(1, 256, args, device="V100").registers <= 80


@needs_the_extra
def test_overloads_lambdas_and_the_c_librarys_names():
    source = """#include <cstdint>
    #include <cmath>
    __global__ void k(int64_t* x) { *x = INT64_MAX; }
    __global__ void k(float* x) { x[0] = [](auto y) { return -y; }(INFINITY), x[1] = NAN, x[2] = sqrt(4); }"""
    whole, real = np.zeros(1, np.int64), np.zeros(3, np.float32)
    kernel = Kernel(source, "k(int64_t*)", compiler="nvidia")
    kernel.run(1, 1, [whole])
    kernel.sibling("k(float*)").run(1, 1, [real])
    assert whole[0] == 2**63 - 1
    np.testing.assert_array_equal(real, [-np.inf, np.nan, 2])


@needs_the_extra
def test_what_only_clang_takes_is_refused_in_nvrtcs_words():
    with pytest.raises(gpulab.CompileError, match=r"(?s)NVRTC.*kernel\.cu\(1\).*__builtin_bitreverse32"):
        Kernel("__global__ void k(unsigned* x) { *x = __builtin_bitreverse32(*x); }", compiler="nvidia")
