"""The bits of NaNs and of subnormal sums, in both back ends, against those that an H200 gave under CUDA 13.0."""

import numpy as np
import pytest

import gpulab

NAN = 0x7FFF_FFFF
INPUTS = {"zero": 0, "one": 0x3F80_0000, "inf": 0x7F80_0000, "p": 0x7FC0_1234, "q": 0xFFC0_5678, "tiny": 0x1_16C2}
BITS = {
    **dict.fromkeys(
        ["zero / zero", "sqrtf(-one)", "zero * inf", "p + one", "fmaf(p, one, one)", "-q", "fabsf(q)"], NAN
    ),
    **dict.fromkeys(["fminf(p, q)", "floorf(p)", "logf(-one)", "sinf(inf)", "powf(-one, one / 2)"], NAN),
    "p": 0x7FC0_1234,
    "copysignf(p, -one)": 0xFFC0_1234,
    "copysignf(zero / zero, -one)": 0xFFFF_FFFF,
    "copysignf(one, zero / zero)": 0x3F80_0000,
    "added(scratch, zero, tiny)": 0,
    "added(scratch, tiny, zero)": 0,
    "added(scratch, 2e-38f, -1.9e-38f * one)": 0,
    "added(scratch, -zero, -tiny)": 0x8000_0000,
    "added(scratch, 1.2e-38f, tiny)": 0x82_AB1E,
    "added(scratch, zero, q)": NAN,
    "added(&in_shared, zero, tiny)": 0x1_16C2,
    "added(&in_shared, zero, q)": NAN,
}


@pytest.fixture(params=["interpreted", "compiled"])
def back_end(request):
    if request.param == "compiled":
        request.getfixturevalue("always_compile")


def test_the_bits_are_the_gpus(back_end, capsys):
    stores = "".join(f"out[{place}] = {expression};\n" for place, expression in enumerate(BITS))
    source = f"""__device__ float added(float* to, float first, float second) {{
        *(volatile float*)to = first, atomicAdd(to, second);
        return *(volatile float*)to;
    }}
    __global__ void k(float* out, float* scratch, {", ".join(f"float {name}" for name in INPUTS)}) {{
        __shared__ float in_shared;
        {stores} printf("%f %f", zero / zero, q);
    }}"""
    out, inputs = np.zeros(len(BITS), np.float32), np.array(list(INPUTS.values()), np.uint32).view(np.float32)
    gpulab.Kernel(source).run(1, 1, [out, np.zeros(1, np.float32), *inputs])
    assert dict(zip(BITS, out.view(np.uint32).tolist(), strict=True)) == BITS
    assert capsys.readouterr().out == "nan -nan"


def test_a_nan_that_is_only_moved_keeps_its_bits(back_end):
    source = """__global__ void k(float* x) {
        float v = x[threadIdx.x];
        for (int k = 0; k < threadIdx.x % 3; k++) v = v * v + 1;
        x[threadIdx.x] = v;
    }"""
    x = np.full(64, -5, np.int32)
    gpulab.Kernel(source).run(1, 64, [x.view(np.float32)])
    assert x.tolist() == [NAN if thread % 3 else -5 for thread in range(64)]
