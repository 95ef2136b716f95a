"""The maths library, in float and in double, against Python's own."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import gpulab

NORMAL = NormalDist()
SAME_NAME = """sin cos tan asin acos atan sinh cosh tanh asinh atanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt
    erf erfc lgamma fabs floor ceil trunc""".split()
OF_TWO = ["pow", "atan2", "fmod", "hypot", "remainder", "copysign"]


def bessel_series(order, x, sign):
    return sum(sign**k * (x / 2) ** (2 * k + order) / math.factorial(k) / math.factorial(k + order) for k in range(20))


# A call, with {} where the f of the float form goes, and its value.
CALLS = {
    **{f"{name}{{}}(x)": lambda x, y, name=name: getattr(math, name)(x) for name in SAME_NAME},
    **{f"{name}{{}}(x, y)": getattr(math, name) for name in OF_TWO},
    "acosh{}(1 + 1 / y / y)": lambda x, y: math.acosh(1 + 1 / y / y),
    "exp10{}(x)": lambda x, y: 10**x,
    "logb{}(x)": lambda x, y: math.floor(math.log2(x)),
    "rsqrt{}(x)": lambda x, y: x**-0.5,
    "rcbrt{}(x)": lambda x, y: x ** (-1 / 3),
    "rhypot{}(x, y)": lambda x, y: 1 / math.hypot(x, y),
    "sinpi{}(x)": lambda x, y: math.sin(math.pi * x),
    "cospi{}(x)": lambda x, y: math.cos(math.pi * x),
    "tgamma{}(x)": lambda x, y: math.gamma(x),
    "erfcx{}(x)": lambda x, y: math.exp(x * x) * math.erfc(x),
    "erfinv{}(x)": lambda x, y: NORMAL.inv_cdf((1 + x) / 2) / math.sqrt(2),
    "erfcinv{}(x)": lambda x, y: -NORMAL.inv_cdf(x / 2) / math.sqrt(2),
    "normcdf{}(y)": lambda x, y: NORMAL.cdf(y),
    "normcdfinv{}(x)": lambda x, y: NORMAL.inv_cdf(x),
    "j0{}(x)": lambda x, y: bessel_series(0, x, -1),
    "j1{}(x)": lambda x, y: bessel_series(1, x, -1),
    "j1{0}(x) * y0{0}(x) - j0{0}(x) * y1{0}(x)": lambda x, y: 2 / math.pi / x,
    "cyl_bessel_i0{}(x)": lambda x, y: bessel_series(0, x, 1),
    "cyl_bessel_i1{}(x)": lambda x, y: bessel_series(1, x, 1),
    "fdim{}(x, y)": lambda x, y: max(x - y, 0),
    "fmin{}(x, y)": min,
    "fmax{}(x, y)": max,
    "nearbyint{}(y)": lambda x, y: round(y),
    "nextafter{}(x, y) > x": lambda x, y: y > x,
}
POINTS = [(0.125, -2.0), (0.3125, 0.5), (0.6875, 1.0), (0.9375, -0.25)]


@pytest.mark.parametrize(
    ("kind", "suffix", "dtype", "tolerance"),
    [("float", "f", np.float32, 1e-6), ("float", "", np.float32, 1e-6), ("double", "", np.float64, 1e-13)],
)
def test_every_function(kind, suffix, dtype, tolerance):
    lines = "\n".join(f"out[{row}][t] = {call.format(suffix)};" for row, call in enumerate(CALLS))
    kernel = gpulab.Kernel(f"""
        __global__ void all(const {kind}2* points, {kind} out[][{len(POINTS)}]) {{
            int t = threadIdx.x;
            auto [x, y] = points[t];
            {lines}
        }}""")
    out = np.zeros((len(CALLS), len(POINTS)), dtype)
    kernel.run(1, len(POINTS), [np.array(POINTS, dtype), out])
    for (call, function), row in zip(CALLS.items(), out, strict=True):
        np.testing.assert_allclose(row, [function(*point) for point in POINTS], rtol=tolerance, err_msg=call)
