"""Rounding once, as the GPU does, although NumPy has no fused multiply-add and only rounds to nearest.

Formats narrower than a double are computed in doubles and rounded "to odd": an inexact result gets its last bit
set. That keeps just enough of what was lost for a second rounding, in any direction, to equal a single one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from gpulab.execution.interpreter.values import F32, F64, S16, S32, S64, lane_by_lane, select
from gpulab.launch.lanes import Value


def _nearest_away(x: Value) -> Value:
    return np.trunc(x + np.copysign(0.5, x))


TO_INTEGER: dict[str, Callable[[Value], Value]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": _nearest_away,
}


@dataclass(frozen=True)
class Format:
    """A floating-point format. `decode` turns a register into a double; `encode` takes one that fits exactly."""

    digits: int
    smallest_normal: float
    largest: float
    decode: Callable[[Value], Value]
    encode: Callable[[Value], Value]

    def round(self, x: Value, mode: str) -> Value:
        """The double `x`, rounded to a number that this format holds."""
        if self.digits == 53:
            return x
        _, exponent = np.frexp(np.maximum(abs(x), self.smallest_normal))
        last_digit = exponent - self.digits
        rounded = np.ldexp(TO_INTEGER[mode](np.ldexp(x, -last_digit)), last_digit)
        if mode in ("rm", "rp"):  # scaling must not make the tiniest doubles vanish
            outward = x < 0 if mode == "rm" else x > 0
            rounded = select(outward & (rounded == 0), np.copysign(np.ldexp(1.0, last_digit), x), rounded)
        top = self.largest if mode in ("rz", "rm") else np.inf
        bottom = -self.largest if mode in ("rz", "rp") else -np.inf
        overflowed = (abs(rounded) > self.largest) & np.isfinite(x)
        return select(overflowed, select(x > 0, np.float64(top), np.float64(bottom)), rounded)

    def flush(self, x: Value) -> Value:
        return select(abs(x) < self.smallest_normal, x * 0, x)


def _encode_half(x: Value) -> Value:
    return select(np.isnan(x), np.int16(0x7FFF), x.astype(np.float16).view(S16))


def _encode_bfloat(x: Value) -> Value:
    return select(np.isnan(x), np.int16(0x7FFF), (x.astype(F32).view(S32) >> 16).astype(S16))


def _eight_bit(digits: int, bias: int, largest: float) -> Format:
    codes = np.arange(128)
    exponent, fraction = codes >> (digits - 1), (codes & (2 ** (digits - 1) - 1)) / 2 ** (digits - 1)
    sizes = np.ldexp(fraction + (exponent > 0), np.maximum(exponent, 1) - bias)
    sizes[sizes > largest] = np.nan
    if digits == 3:
        sizes[0x7C] = np.inf
    table = np.concatenate([sizes, -sizes])

    def encode(x: Value) -> Value:
        return select(np.isnan(x), np.int64(0x7F), np.searchsorted(sizes, abs(x)) + 128 * np.signbit(x))

    return Format(digits, 2.0 ** (1 - bias), largest, lambda code: table[code.view(np.uint8)], encode)


def _largest(digits: int, exponent: int) -> float:
    return (2 - 2.0 ** (1 - digits)) * 2.0**exponent


FORMATS = {
    "f64": Format(53, 2.0**-1022, _largest(53, 1023), lambda x: x, lambda x: x),
    "f32": Format(24, 2.0**-126, _largest(24, 127), lambda x: x.astype(F64), lambda x: x.astype(F32)),
    "tf32": Format(
        11,
        2.0**-126,
        _largest(11, 127),
        lambda bits: (bits & -8192).view(F32).astype(F64),
        lambda x: x.astype(F32).view(S32),
    ),
    "f16": Format(11, 2.0**-14, _largest(11, 15), lambda bits: bits.view(np.float16).astype(F64), _encode_half),
    "bf16": Format(
        8, 2.0**-126, _largest(8, 127), lambda bits: (bits.astype(S32) << 16).view(F32).astype(F64), _encode_bfloat
    ),
    "e4m3": _eight_bit(4, 7, 448),
    "e5m2": _eight_bit(3, 15, 57344),
}


def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """a + b, and exactly what rounding it lost (Knuth)."""
    total = a + b
    part_of_b = total - a
    return total, (a - (total - part_of_b)) + (b - part_of_b)


def _split(x: Value) -> tuple[Value, Value]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _two_product(a: Value, b: Value) -> tuple[Value, Value]:
    """a * b, and exactly what rounding it lost (Dekker), if nothing overflows or underflows."""
    product, (a_high, a_low), (b_high, b_low) = a * b, _split(a), _split(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def sum_to_odd(a: Value, b: Value) -> Value:
    total, lost = two_sum(a, b)
    bits, inexact = total.view(S64), abs(lost) > 0
    towards_zero = bits - (inexact & ((bits ^ lost.view(S64)) < 0))
    return (towards_zero | inexact).view(F64)


def fma_float(a: Value, b: Value, c: Value) -> Value:
    """A product of floats is exact in a double, so only a sum that lands halfway between two floats needs care."""
    total = np.multiply(a, b, dtype=F64)
    total = total + c
    result = total.astype(F32)
    short = (total.view(S64) & (2**28 - 1)) == 0
    if np.count_nonzero(short) and np.count_nonzero(short & (result != total)):
        return sum_to_odd(np.multiply(a, b, dtype=F64), c.astype(F64)).astype(F32)
    return result


def fma_double(a: Value, b: Value, c: Value) -> Value:
    """Boldo and Melquiond's emulation, with exact fractions for the lanes whose exponents are too extreme for it."""
    product, product_lost = _two_product(a, b)
    total, sum_lost = two_sum(product, c)
    correction = product_lost + sum_lost
    bits = correction.view(S64)
    if np.count_nonzero((bits << 14 == 0) & (product_lost != 0)):  # only so short a number can make the sum a tie
        correction = sum_to_odd(product_lost, sum_lost)
    result = select(correction == 0, total, total + correction)
    extreme = ~np.isfinite(result) | ((abs(product) < 2.0**-900) & (a != 0) & (b != 0))
    if not extreme.any():
        return result
    finite = np.isfinite(a) & np.isfinite(b)
    result = np.array(select(extreme, select(finite & ~np.isfinite(c), c, product + c), result))
    overflows = np.frexp(a)[1] + np.frexp(b)[1] > 1027  # whatever is added to the product
    vanishes = (abs(product) < 2.0**-900) & (abs(c) > 2.0**-800)
    extreme = extreme & finite & np.isfinite(c) & ~(overflows & (product != 0)) & ~vanishes
    exactly = in_fractions(lambda x, y, z: x * y + z, "rn")
    result[extreme] = exactly(*(np.broadcast_to(value, result.shape)[extreme] for value in (a, b, c)))
    return result[()]


def round_fraction(exact: Fraction, mode: str) -> float:
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if mode == "rn" or nearest == exact:
        return nearest
    upwards = mode == "rp" or (mode == "rz" and exact < 0)
    return nearest if (nearest > exact) == upwards else math.nextafter(nearest, math.inf if upwards else -math.inf)


def in_fractions(function: Callable[..., Fraction], mode: str) -> Callable[..., Value]:
    """`function` of finite doubles, computed exactly and then rounded."""
    return lane_by_lane(lambda *numbers: round_fraction(function(*map(Fraction, numbers)), mode), F64)


def fraction_root(x: Fraction) -> Fraction:
    """The square root, with enough digits to round as the true one would."""
    scaled = int(x * 4**1200)
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2**1201)
