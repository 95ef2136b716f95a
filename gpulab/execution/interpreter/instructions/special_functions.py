"""The maths functions that NumPy lacks, on arrays of doubles.

The C library has most of them, and a loop of two lines applies one to a whole array. The rest are built from those.
"""

import ctypes
import functools
import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulab.toolchain import shared_library

Doubles = NDArray[np.float64]

LOOP = """
EXPORT void apply(void *function, const int *orders, double *x, __SIZE_TYPE__ count) {
  for (__SIZE_TYPE__ i = 0; i < count; i++)
    x[i] = orders ? ((double (*)(int, double))function)(orders[i], x[i]) : ((double (*)(double))function)(x[i]);
}
"""
BESSEL_PREFIX = "_" if sys.platform == "win32" else ""
SLOPE = 2 / math.sqrt(math.pi)  # of erf, at 0
FAR = 25.0  # from here on, the asymptotic series below are exact to the last place


@functools.cache
def _loop() -> Callable[..., None] | None:
    library = shared_library.load(LOOP, "the maths library")
    if library is None:
        return None
    library.apply.argtypes, library.apply.restype = [ctypes.c_void_p] * 3 + [ctypes.c_size_t], None
    return library.apply


def from_c(name: str, x: ArrayLike, orders: NDArray[np.intc] | None = None) -> Doubles:
    """The C library's function of that name. Some take a whole number first."""
    result, function = np.array(x, np.float64, order="C"), shared_library.c_function(name)
    if loop := _loop():
        loop(function, None if orders is None else orders.ctypes.data, result.ctypes.data, result.size)
    elif orders is None:
        result.flat[:] = list(map(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(function), result.flat))
    else:
        call = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, ctypes.c_double)(function)
        result.flat[:] = list(map(call, orders.ravel().tolist(), result.flat))
    return result


def bessel(name: str, order: Doubles, x: Doubles) -> Doubles:
    """jn or yn. They take a step for each order, so an order far past underflow or overflow is brought nearer."""
    order, x = np.broadcast_arrays(order, x)
    nearer = np.clip(order, 0, np.fmax(1100, 3 * abs(x)))
    return np.where(order < 0, np.nan, from_c(BESSEL_PREFIX + name, x, np.array(nearer, np.intc, order="C")))


def modified_bessel(order: int, x: Doubles) -> Doubles:
    """I0 or I1."""

    def power_series(x: Doubles) -> Doubles:
        total, quarter_square = np.ones_like(x), x * x / 4
        for k in range(45, 0, -1):
            total = 1 + total * quarter_square / (k * (k + order))
        return total * (x / 2) ** order

    def asymptotic_series(x: Doubles) -> Doubles:
        total, x = np.ones_like(x), np.minimum(x, 800)  # where it has overflowed
        for k in range(20, 0, -1):
            total = 1 + total * ((2 * k - 1) ** 2 - 4 * order) / (8 * k * x)
        return total / np.sqrt(2 * math.pi * x) * np.exp(x / 2) * np.exp(x / 2)

    return _either(abs(x), abs(x) < FAR, power_series, asymptotic_series) * np.copysign(1.0, x) ** order


def erfcx(x: Doubles) -> Doubles:
    """exp(x²) erfc(x)."""

    def product(x: Doubles) -> Doubles:
        x = np.maximum(x, -27)  # where it has overflowed
        short = x.astype(np.float32).astype(np.float64)  # whose square is exact
        return np.exp(short * short) * np.exp((x - short) * (x + short)) * from_c("erfc", x)

    def asymptotic_series(x: Doubles) -> Doubles:
        total = np.ones_like(x)
        for k in range(8, 0, -1):
            total = 1 - total * (k - 0.5) / x / x
        return total * (SLOPE / 2) / x

    return _either(x, x < FAR, product, asymptotic_series)


def erfinv(y: Doubles) -> Doubles:
    return _either(y, abs(y) <= 0.5, _invert_erf, lambda y: np.copysign(_invert_erfc(1 - abs(y)), y))


def erfcinv(y: Doubles) -> Doubles:
    def tails(y: Doubles) -> Doubles:
        return np.copysign(_invert_erfc(np.minimum(y, 2 - y)), 1 - y)

    return _either(y, abs(1 - y) <= 0.5, lambda y: _invert_erf(1 - y), tails)


def _invert_erf(y: Doubles) -> Doubles:
    """For y up to a half. The start of the power series gives 3 digits, and each of Halley's steps triples them."""
    t = y / SLOPE
    x = t * (1 + t * t * (1 / 3 + t * t * 7 / 30))
    for _ in range(2):
        newton = (from_c("erf", x) - y) / SLOPE * np.exp(x * x)
        x = x - newton / (1 + x * newton)
    return np.copysign(x, y)


def _invert_erfc(y: Doubles) -> Doubles:
    """For y up to a half. Winitzki's estimate gives 3 digits. The steps are on log erfc, which is nearly a parabola."""
    log_y, logarithm = np.log(y), np.log(y * (2 - y)) / 0.147
    middle = 2 / (math.pi * 0.147) + logarithm * 0.147 / 2
    x = np.sqrt(np.sqrt(middle * middle - logarithm) - middle)
    for _ in range(2):
        scaled = erfcx(x)
        slope = -SLOPE / scaled
        newton = (np.log(scaled) - x * x - log_y) / slope
        x = x - newton / (1 + newton * (x + slope / 2))
    return np.where(y == 0, np.inf, x)


def _either(
    x: Doubles, condition: ArrayLike, chosen: Callable[[Doubles], Doubles], otherwise: Callable[[Doubles], Doubles]
) -> Doubles:
    """Each function sees only its own elements."""
    x = np.asarray(x)
    if np.all(condition):
        return chosen(x)
    result = np.empty(x.shape)
    for places, function in (
        (np.flatnonzero(condition), chosen),
        (np.flatnonzero(np.logical_not(condition)), otherwise),
    ):
        result.put(places, function(x.take(places)))
    return result
