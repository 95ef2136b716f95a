"""A matrix product in NumPy. It is summed in doubles and rounded once, so it is at least as exact as a GPU's."""

import itertools
from typing import NamedTuple

import numpy as np

from gpulab.host.runtime.libraries.costs import Arithmetic

BFLOAT16 = np.dtype(np.uint16)  # NumPy has none, so its bits stand for it: the upper half of a float's
BFLOAT16_DIGITS = 8
TILE = 2048  # rows and columns at a time, which bounds the memory for doubles, and lets Ctrl-C through


class Precision(NamedTuple):
    arithmetic: Arithmetic
    input_digits: int | None = None  # the bits of significand to which tensor cores first round floats


def multiply(a: np.ndarray, b: np.ndarray, c: np.ndarray, alpha: float, beta: float, how: Precision) -> None:
    """C = alpha A B + beta C, for one matrix of each or a batch of each."""
    if c.ndim == 2:
        a, b, c = a[None], b[None], c[None]
    count, (m, k), n = len(c), a.shape[1:], c.shape[2]
    at_a_time = max(1, TILE**2 // max(m * k, k * n, m * n))
    for some, rows, columns in itertools.product(_pieces(count, at_a_time), _pieces(m, TILE), _pieces(n, TILE)):
        tile = c[some, rows, columns]
        total: np.ndarray = np.zeros_like(tile, np.float64)
        for depth in _pieces(k, TILE):
            # (B' A')' is A B, stored column by column as the tile is.
            total += (_input(b[some, depth, columns], how).mT @ _input(a[some, rows, depth], how).mT).mT
        total *= alpha
        if beta != 0:
            total += beta * _doubles(tile)
        if c.dtype == BFLOAT16:
            total = _rounded(total, BFLOAT16_DIGITS).astype(np.float32).view(np.uint32) >> 16
        tile[...] = total


def _pieces(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


def _doubles(numbers: np.ndarray) -> np.ndarray:
    floats = (numbers.astype(np.uint32) << 16).view(np.float32) if numbers.dtype == BFLOAT16 else numbers
    return floats.astype(np.float64)


def _input(numbers: np.ndarray, how: Precision) -> np.ndarray:
    return _rounded(_doubles(numbers), how.input_digits) if how.input_digits else _doubles(numbers)


def _rounded(numbers: np.ndarray, digits: int) -> np.ndarray:
    significands, exponents = np.frexp(numbers)
    return np.ldexp(np.rint(significands * 2**digits), exponents - digits)
