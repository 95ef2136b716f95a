"""Fails when Triton moves a private name that gpulab/frontends/triton/internals.py uses."""

import re
import subprocess
import sys

import numpy as np
import pytest

import gpulab

triton = pytest.importorskip("triton", reason="Triton is not installed")
tl = triton.language

from gpulab.frontends.triton import internals  # noqa: E402
from gpulab.frontends.triton.cubin import registers_and_frame_bytes  # noqa: E402


@triton.jit
def fill(x, one, value, N: tl.constexpr):
    tl.store(x + tl.arange(0, N) * one, value)


@triton.jit
def double(x, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(x + at, tl.cumsum(tl.load(x + at), 0))


def test_a_compiled_kernel_and_its_parameters():
    values = {"x": internals.Pointer(np.dtype("f4"), 0), "one": 1, "value": 0.5, "N": 64, "num_warps": 2}
    compiled = internals.compile_kernel(fill, values, 80)
    product, parameters = internals.product_of(compiled), list(internals.parameters_of(compiled, values))
    assert ".target sm_80" in product.ptx and product[2:] == (2, 0, 1)
    assert [each[:2] for each in parameters[:2]] == [("x", "*fp32"), ("value", "fp32")]
    assert len(re.findall(r"^\s*\.param ", product.ptx, re.MULTILINE)) == len(parameters) == 4


def test_registers_and_spills_are_what_nvidias_own_tool_reads(tmp_path):
    values = {"x": internals.Pointer(np.dtype("f4"), 0), "N": 1024, "num_warps": 1, "maxnreg": 24}
    cubin = internals.product_of(internals.compile_kernel(double, values, 90)).cubin
    (tmp_path / "cubin").write_bytes(cubin)
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "cubin"], text=True)
    registers, frame_bytes = map(int, re.findall(r"REG:(\d+) STACK:(\d+)", usage)[0])
    assert registers_and_frame_bytes(cubin) == (registers, frame_bytes) and frame_bytes > 0


def test_launching_a_compiled_kernel_and_asking_the_driver():
    x, run, driver = np.zeros(64, np.float32), triton.JITFunction.run, triton.runtime.driver._active
    with gpulab.emulate("A100"):
        compiled = fill.warmup(x, 1, 0.5, N=64, grid=(1,))
        compiled._init_handles()
        assert not x.any() and 0 < compiled.n_regs < 32
        compiled[1, 1, 1](x, 1, 2.5, 64)
        assert triton.runtime.driver.active.get_current_target().arch == 80
        assert triton.testing.get_dram_gbps(0) == pytest.approx(gpulab.device("A100").dram_gb_per_s)
    assert (x == 2.5).all() and triton.JITFunction.run is run and triton.runtime.driver._active is driver


@pytest.mark.parametrize("version", ["3.5.1", "3.10.0", "4.0.0+git1"])
def test_other_versions_are_refused(version):
    with pytest.raises(gpulab.Unsupported, match=f"Triton 3.6 to 3.9, and this is {re.escape(version)}"):
        internals.require_version(version)


def test_under_emulation_another_version_is_an_error_only_at_a_launch():
    script = "import triton, gpulab; triton.__version__ = '3.1.0'; gpulab.emulate(); print(1); triton.JITFunction.run()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n" and "Unsupported: gpulab works with Triton 3.6 to 3.9, and this is 3.1.0" in done.stderr
