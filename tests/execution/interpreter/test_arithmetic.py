"""Expressions and what a GPU makes of them. o(x) hides a value from the compiler, so the interpreter does the work."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest

import gpulab

NAN, INF = math.nan, math.inf
INT_MIN, INT_MAX = -(2**31), 2**31 - 1

INTEGERS = {
    "o(-7) / o(2)": -3,
    "o(-7) % o(4)": -3,
    "o(7) / o(-2)": -3,
    "o(7) % o(-4)": 3,
    "o(-7) / 2": -3,
    "o(-100) / 7": -14,
    "o(-100) % 7": -2,
    "o(4000000000u) / 7": 571428571,
    "o(-7ll) / o(2ll)": -3,
    "o(-(1ll << 40)) / 1000": -1099511627,
    "o(~0ull) / o(10ull)": 1844674407370955161,
    "o(~0ull) % 1000003": (2**64 - 1) % 1000003,
    "o(INT_MIN) / o(-1)": INT_MIN,
    "(int)(o(2147483647u) + o(1u))": INT_MIN,
    "o(65536u) * o(65537u)": 65536,
    "o(0u) - o(1u)": 2**32 - 1,
    "(long long)o(-65536) * o(65536)": -(2**32),
    "(unsigned char)(o<unsigned char>(200) + o<unsigned char>(100))": 44,
    "(signed char)o(200)": -56,
    "o<short>(-5) >> 1": -3,
    "o<unsigned short>(65535) / o<unsigned short>(7)": 9362,
    "o<signed char>(-128) / o<signed char>(3)": -42,
    "o(-8) >> o(1)": -4,
    "o(0x80000000u) >> o(31)": 1,
    "o(1) << o(33)": 0,
    "o(1ll) << o(40)": 2**40,
    "o(-1) < o(1u)": 0,
    "min(o(-1), o(1))": -1,
    "max(o(~0u), o(1u))": 2**32 - 1,
    "abs(o(-9))": 9,
    "(long long)((__int128)o(1ll << 62) * o(16ll) >> 64)": 4,
    "__popc(o(0xF0F0u))": 8,
    "__popcll(o(~0ull))": 64,
    "__clz(o(0))": 32,
    "__clz(o(-1))": 0,
    "__clzll(o(1ll))": 63,
    "__ffs(o(0))": 0,
    "__ffs(o(40))": 4,
    "__ffsll(o(1ll << 50))": 51,
    "__brev(o(6u))": 0x60000000,
    "__brevll(o(2ull))": 2**62,
    "__byte_perm(o(0x33221100u), o(0x77665544u), o(0x7531u))": 0x77553311,
    "__mulhi(o(-2), o(INT_MAX))": -1,
    "__umulhi(o(~0u), o(~0u))": 2**32 - 2,
    "__mul64hi(o(-3ll), o(1ll << 62))": -1,
    "__umul64hi(o(~0ull), o(1000ull))": 999,
    "__mul24(o(0x1FFFFFF), o(3))": -3,
    "__umul24(o(0x1000002u), o(3u))": 6,
    "__sad(o(-3), o(4), o(10u))": 17,
    "__hadd(o(INT_MAX), o(INT_MAX))": INT_MAX,
    "__rhadd(o(1), o(2))": 2,
    "__funnelshift_l(o(0x80000000u), o(1u), o(1u))": 3,
    "__funnelshift_r(o(0u), o(1u), o(33u))": 2**31,
    "__dp4a(o(0x01FF0203), o(0x02020202), o(100))": 110,
    "__fns(o(0b10110u), o(0u), o(2))": 2,
    "(o(0x12345678u) >> 8) & 0xFFF": 0x456,
    "(o(0x80000001u) << 3) | (o(0x80000001u) >> 29)": 12,
    # Conversions saturate, and NaN becomes 0.
    "(int)o(3e9f)": INT_MAX,
    "(int)o(-3e9f)": INT_MIN,
    "(int)o(NAN)": 0,
    "(int)o(-2.9f)": -2,
    "(unsigned)o(-1.5f)": 0,
    "(unsigned)o(5e9)": 2**32 - 1,
    "(long long)o(1e30f)": 2**63 - 1,
    "(unsigned long long)o(1e19) / 10": 10**18,
    "__float2int_rn(o(2.5f))": 2,
    "__float2int_ru(o(2.1f))": 3,
    "__float2int_rd(o(-2.1f))": -3,
    "__double2ll_rn(o(3.5))": 4,
    "lroundf(o(2.5f))": 3,
    "__float_as_int(o(1.f))": 0x3F800000,
    "__double2hiint(o(1.0))": 0x3FF00000,
    "__half2int_rn(__float2half(o(2.5f)))": 2,
    "__half_as_ushort(__float2half(o(65520.f)))": 0x7C00,
    "o(NAN) != o(NAN)": 1,
    "o(NAN) < o(1.f) || o(NAN) >= o(1.f)": 0,
    "isnan(o(NAN)) + 2 * isinf(o(INFINITY)) + 4 * isfinite(o(1.f)) + 8 * !!signbit(o(-0.f))": 15,
    "ilogbf(o(10.f))": 3,
    "__hlt(__float2half(o(1.f)), __float2half(o(2.f)))": 1,
}

EXACT = {
    "fmaf(o(1 + 0x1p-12f), o(1 + 0x1p-12f), o(-1.f))": 2**-11 + 2**-24,
    "o(1 + 0x1p-12f) * o(1 + 0x1p-12f) - o(1.f)": 2**-11 + 2**-24,  # contracted, as by nvcc
    "__fadd_rn(__fmul_rn(o(1 + 0x1p-12f), o(1 + 0x1p-12f)), o(-1.f))": 2**-11,
    "fmaf(o(1 + 0x1p-12f), o(1 + 0x1p-12f), o(0x1p-80f))": 1 + 2**-11 + 2**-23,  # a double would round it twice
    "fma(o(1 + 0x1p-30), o(1 + 0x1p-30), o(-1.0))": 2**-29 + 2**-60,
    "fma(o(1e308), o(2.0), o(-1e308))": 1e308,
    "fma(o(1e200), o(-1e200), o(1e308))": -np.inf,
    "fma(o(1e-200), o(1e-200), o(1e-100))": 1e-100,
    "o(16777216.f) + o(1.f)": 2**24,
    "__fadd_ru(o(16777216.f), o(1.f))": 2**24 + 2,
    "__fadd_rd(o(1.f), o(-1e-30f))": 1 - 2**-24,
    "__fmul_rz(o(3e38f), o(2.f))": float(np.finfo(np.float32).max),
    "__dadd_ru(o(1.0), o(1e-300))": 1 + 2**-52,
    "__fdiv_rd(o(1.f), o(3.f))": float.fromhex("0x1.555554p-2"),
    "__dsqrt_rd(o(2.0))": math.nextafter(math.sqrt(2), 0),
    "o(1.f) / o(0.f)": INF,
    "o(0.f) / o(0.f)": NAN,
    "o(0x1p-126f) * o(0.5f)": 2**-127,
    "sqrtf(o(-1.f))": NAN,
    "fminf(o(NAN), o(2.f))": 2,
    "fmax(o(-1.0), o((double)NAN))": -1,
    "1 / fminf(o(0.f), o(-0.f))": -INF,
    "roundf(o(-2.5f))": -3,
    "round(o(0.49999999999999994))": 0,
    "rintf(o(2.5f))": 2,
    "floorf(o(-0.5f))": -1,
    "ceil(o(1.1))": 2,
    "truncf(o(-1.9f))": -1,
    "fmodf(o(-7.5f), o(2.f))": -1.5,
    "remainderf(o(7.f), o(2.f))": -1,
    "copysignf(o(2.f), o(-0.f))": -2,
    "fdimf(o(1.f), o(3.f))": 0,
    "ldexpf(o(3.f), o(4))": 48,
    "nextafterf(o(1.f), o(2.f))": 1 + 2**-23,
    "__saturatef(o(1.5f))": 1,
    "__saturatef(o(NAN))": 0,
    "(float)o(16777217)": 2**24,
    "__int2float_ru(o(16777217))": 2**24 + 2,
    "(float)o(~0ull)": 2.0**64,
    "(float)o((1ll << 60) + (1ll << 36) + 1)": 2**60 + 2**37,
    "__ll2double_rz(o((1ll << 60) + 255))": 2**60,
    "__double2float_rd(o(0.1))": float.fromhex("0x1.999998p-4"),
    "powf(o(-2.f), o(3.f))": -8,
    "pow(o(3.0), o(2))": 9,
    "sinpif(o(7.f))": 0,
    "logf(o(0.f))": -INF,
    "expf(o(100.f))": INF,
    "(float)(__float2half(o(2048.f)) + __float2half(o(1.f)))": 2048,
    "(float)__float2half(o(0.1f))": float(np.float16(0.1)),
    "(float)__float2half_rz(o(1e6f))": 65504,
    "(float)__hfma(__float2half(o(1 + 0x1p-6f)), __float2half(o(1 + 0x1p-6f)), __float2half(o(-1.f)))": 2**-5 + 2**-12,
    "(float)__hdiv(__float2half(o(1.f)), __float2half(o(4.f)))": 0.25,
    "(float)__hmax(__float2half(o(-1.f)), __habs(__float2half(o(-4.f))))": 4,
    "__high2float(__hmul2(__floats2half2_rn(o(1.f), o(3.f)), __float2half2_rn(o(5.f))))": 15,
    "__low2float(__hsub2(__floats2half2_rn(o(1.f), o(3.f)), __float2half2_rn(o(5.f))))": -4,
    "(float)__float2bfloat16(o(257.f))": 256,
    "(float)(__float2bfloat16(o(3.f)) * __float2bfloat16(o(87.f)))": 260,
    "__high2float(__hadd2(__floats2bfloat162_rn(o(1.f), o(3.f)), __float2bfloat162_rn(o(5.f))))": 8,
}

FUNCTIONS = {name: getattr(math, name)(0.625) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh")}
FUNCTIONS |= {name: getattr(math, name)(0.625) for name in ("tanh", "asinh", "atanh", "exp", "exp2", "expm1", "log")}
FUNCTIONS |= {name: getattr(math, name)(0.625) for name in ("log2", "log10", "log1p", "sqrt", "cbrt", "erf", "erfc")}
FUNCTIONS |= {"lgamma": math.lgamma(0.625), "tgamma": math.gamma(0.625), "rsqrt": 0.625**-0.5, "exp10": 10**0.625}
CLOSE = {f"{name}{suffix}(o(0.625{suffix}))": value for name, value in FUNCTIONS.items() for suffix in ("", "f")} | {
    **{f"__{name}f(o(0.625f))": FUNCTIONS[name] for name in ("sin", "cos", "tan", "exp", "exp10", "log", "log2")},
    "atan2f(o(-1.f), o(-1.f))": -0.75 * math.pi,
    "hypot(o(3.0), o(4.0))": 5,
    "norm3df(o(1.f), o(2.f), o(2.f))": 3,
    "normcdf(o(1.0))": (1 + math.erf(0.5**0.5)) / 2,
    "erfinvf(erff(o(0.5f)))": 0.5,
    "__powf(o(2.f), o(0.5f))": 2**0.5,
    "__fdividef(o(1.f), o(3.f))": 1 / 3,
    "__frsqrt_rn(o(4.f))": 0.5,
}

PRELUDE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <limits.h>
__device__ volatile unsigned long long zeros[32];
template <class T> __device__ T o(T value) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits ^= zeros[LANE];
    memcpy(&value, &bits, sizeof value);
    return value;
}
"""
# The interpreter holds a value as one number if all lanes agree, and as an array if they may not.
both_ways = pytest.mark.parametrize("lane", ["0", "threadIdx.x"])


@functools.cache
def evaluate(expressions, ctype, dtype, lane):
    body = "\n".join(f"out[{place}] = {expression};" for place, expression in enumerate(expressions))
    out = np.zeros(len(expressions), dtype)
    gpulab.Kernel(f"{PRELUDE} __global__ void all({ctype}* out) {{\n{body} }}", defines={"LANE": lane}).run(
        1, 32, [out]
    )
    return dict(zip(expressions, out.tolist(), strict=True))


@both_ways
def test_integer_results(lane):
    assert evaluate(tuple(INTEGERS), "long long", np.int64, lane) == INTEGERS


@both_ways
def test_exact_floating_point_results(lane):
    assert evaluate(tuple(EXACT), "double", np.float64, lane) == pytest.approx(EXACT, rel=0, abs=0, nan_ok=True)


@both_ways
def test_the_maths_library(lane):
    assert evaluate(tuple(CLOSE), "double", np.float64, lane) == pytest.approx(CLOSE, rel=5e-7)


def nearest(exact, dtype):
    guess = dtype(float(exact))
    around = (guess, np.nextafter(guess, dtype(INF)), np.nextafter(guess, dtype(-INF)))
    return min(around, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(f"i{x.itemsize}") & 1))


@pytest.mark.parametrize(("ctype", "dtype", "digits"), [("float", np.float32, 24), ("double", np.float64, 53)])
def test_a_fused_multiply_add_rounds_once(ctype, dtype, digits, rng):
    """Half of the products lie just beside a tie, and a warp at a time keeps each from hiding behind another."""
    n = 640
    a, b, c = (rng.standard_normal((3, n)) * 2.0 ** rng.integers(-20, 20, (3, n))).astype(dtype)
    steps = rng.integers(1, 9, n // 2) * 2.0 ** (1 - digits)
    a[: n // 2], b[: n // 2] = 1 + steps, (1 - steps) * 2.0**-digits * rng.choice([-1, 1, 3], n // 2)
    c[: n // 2] = 1 + rng.integers(0, 9, n // 2) * 2.0 ** (1 - digits)
    expected = [nearest(Fraction(x) * Fraction(y) + Fraction(z), dtype) for x, y, z in np.c_[a, b, c].tolist()]
    source = "__global__ void k(T* a, T* b, T* c) { int i = threadIdx.x; c[i] = fma(a[i], b[i], c[i]); }"
    kernel = gpulab.Kernel(source, defines={"T": ctype})
    for first in range(0, n, 32):
        kernel.run(1, 32, [a[first:], b[first:], c[first:]])
    assert c.tolist() == expected
