"""How an H100's tensor cores add up in floats. They never round: it would cost too much for sixteen terms at once.

The exact products and the addend are lined up with the largest of them, each is cut short 25 bits after the point,
and their sum is cut to the 24 digits of a float. So a long sum of positive terms comes out a little too small.
"""

import numpy as np

from gpulab.execution.interpreter.instructions.rounding import FORMATS
from gpulab.execution.interpreter.values import F32, F64, S32, S64

KEPT_FRACTION_BITS = 25
DIGITS_OF_A_FLOAT = -(2**29)  # among the bits of a double
EXPONENT_OF_ZERO = np.int16(-400)
WARPS_IN_CACHE = 128


def _exponents(x: np.ndarray, type_name: str) -> np.ndarray:
    exponents = np.frexp(np.maximum(abs(x), FORMATS[type_name].smallest_normal))[1].astype(np.int16) - 1
    return np.where(x == 0, EXPONENT_OF_ZERO, exponents)


def _sum(left: np.ndarray, right: np.ndarray, addend: np.ndarray, type_name: str) -> np.ndarray:
    """Warps lie along the last axis, where NumPy is fastest."""
    top = _exponents(addend, "f32")
    for x, y in zip(_exponents(left, type_name), _exponents(right, type_name), strict=True):
        np.maximum(top, x + y[:, None], out=top)
    scale = np.ldexp(left.dtype.type(1), np.minimum(KEPT_FRACTION_BITS - top, np.finfo(left.dtype).maxexp - 1))
    products, term = np.zeros(addend.shape, S32), np.empty_like(addend)
    for x, y in zip(left, right, strict=True):
        np.multiply(x, y[:, None], out=term)
        term *= scale
        products += term.astype(S32)
    total = (np.trunc(addend * scale).astype(F64) + products) / scale
    return np.where(products == 0, addend, (total.view(S64) & DIGITS_OF_A_FLOAT).view(F64))


def truncated_sum(left: np.ndarray, right: np.ndarray, addend: np.ndarray, type_name: str) -> np.ndarray:
    """left @ right.T + addend, for each warp. All are finite."""
    exact = F32 if type_name == "f16" else F64  # holds any product
    total = np.empty_like(addend)
    for first in range(0, len(total), WARPS_IN_CACHE):
        warps = slice(first, first + WARPS_IN_CACHE)
        x, y, z = (np.ascontiguousarray(each[warps].T, exact) for each in (left, right, addend))
        total[warps] = _sum(x, y, z, type_name).T
    return total
