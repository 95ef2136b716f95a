"""Floating-point arithmetic in every format and rounding mode.

Floats and doubles rounded to nearest go straight to NumPy. Everything else takes one general path: decode to
doubles, flush, compute, round to the format, clamp, encode. The `.approx` forms are computed accurately, so they
agree with a GPU only within their documented error.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.execution.interpreter.instructions import rounding
from gpulab.execution.interpreter.instructions.rounding import FORMATS, TO_INTEGER, Format, sum_to_odd
from gpulab.execution.interpreter.operations import Form, Operation, Row
from gpulab.execution.interpreter.values import PRED, S16, S32, pack, select, unpack
from gpulab.launch.lanes import Value


@dataclass(frozen=True)
class Arithmetic:
    nearest: Callable[..., Value]  # of floats or doubles, rounded to nearest
    for_narrower: Callable[..., Value] | None = None  # of doubles, safe to round again; None if `nearest` is
    exact: Callable[..., Any] | None = None  # of fractions
    sums: bool = False  # an exact zero then takes its sign from the rounding mode
    cost: int = 1


def format_of(type_name: str) -> Format:
    return FORMATS[type_name.removesuffix("x2")]


def reader(form: Form, type_name: str) -> Callable[[Value], Value]:
    """Turns one number of the type into a double."""
    layout = format_of(type_name)
    if form.has("ftz") and (form.instruction.opcode != "cvt" or type_name == "f32"):
        return lambda value: layout.flush(layout.decode(value))
    return layout.decode


def writer(form: Form, type_name: str) -> Callable[[Value], Value]:
    """Turns a double into one number of the type, as the modifiers ask."""
    layout, mode = format_of(type_name), form.choice(TO_INTEGER, "rn")
    flushes = form.has("ftz") and (form.instruction.opcode != "cvt" or type_name == "f32")
    saturates, rectifies, stays_finite = form.has("sat"), form.has("relu"), form.has("satfinite")
    encoding_rounds = mode == "rn" and type_name.startswith(("f16", "f32")) and not flushes

    def write(x: Value) -> Value:
        if stays_finite:
            x = np.clip(x, -layout.largest, layout.largest)
        if not encoding_rounds:
            x = layout.round(x, mode)
        if flushes:
            x = layout.flush(x)
        if saturates:
            x = select(x > 0, np.minimum(x, 1.0), np.float64(0))
        if rectifies:
            x = select(x <= 0, np.float64(0), x)
        return layout.encode(x)

    return write


def in_pairs(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *pairs: pack(list(map(function, *(unpack(pair, S16) for pair in pairs))), S32)


def _directed(arithmetic: Arithmetic, exact: Callable[..., Any], mode: str) -> Callable[..., Value]:
    """Doubles rounded in a chosen direction. Infinities, NaNs and division by zero are as when rounding to nearest."""

    def compute(*values: Value) -> Value:
        result = np.array(arithmetic.nearest(*values))
        lanes = np.broadcast_arrays(*values)
        ordinary = np.isfinite(lanes).all(axis=0) & ~np.isnan(result) & (np.isfinite(result) | (lanes[-1] != 0))
        rounded = rounding.in_fractions(exact, mode)(*(lane[ordinary] for lane in lanes))
        result[ordinary] = np.copysign(rounded, result[ordinary])
        return result[()]

    return compute


def _with_negative_zero(function: Callable[..., Value]) -> Callable[..., Value]:
    """When rounding down, x - x is -0. Negating the terms and the sum gives that."""

    def compute(*values: Value) -> Value:
        result = function(*values)
        return select(result == 0, -function(-values[0], *values[1:-1], -values[-1]), result)

    return compute


def _row(arithmetic: Arithmetic) -> Row:
    def row(form: Form) -> Operation:
        mode = form.choice(TO_INTEGER, "rn")
        if form.type in ("f32", "f64") and mode == "rn" and not form.has("ftz", "sat"):
            return form.on(form.dtype, arithmetic.nearest, arithmetic.cost * (form.dtype.itemsize // 4) ** 2)
        function = arithmetic.for_narrower or arithmetic.nearest
        if form.type == "f64" and arithmetic.exact and mode != "rn":
            function = _directed(arithmetic, arithmetic.exact, mode)
        if mode == "rm" and arithmetic.sums:
            function = _with_negative_zero(function)
        return _general(form, function)

    return row


def _general(form: Form, function: Callable[..., Value]) -> Operation:
    read, write = reader(form, form.type), writer(form, form.type)

    def compute(*values: Value) -> Value:
        return write(function(*map(read, values)))

    return form.on(form.dtype, in_pairs(compute), 50) if form.type.endswith("x2") else form.on(form.dtype, compute, 20)


def _fused(a: Value, b: Value, c: Value) -> Value:
    return rounding.fma_float(a, b, c) if a.itemsize == 4 else rounding.fma_double(a, b, c)


def _extreme(ignoring_nan: np.ufunc, zero_signs: Callable[[Value, Value], Value]) -> Row:
    """min and max pass over a NaN, and put -0 below +0."""

    def plain(a: Value, b: Value) -> Value:
        bits = f"i{a.itemsize}"
        return select(a == b, zero_signs(a.view(bits), b.view(bits)).view(a.dtype), ignoring_nan(a, b))

    def row(form: Form) -> Operation:
        keeps_nan, by_size = form.has("NaN"), form.has("xorsign")

        def modified(a: Value, b: Value) -> Value:
            result = plain(abs(a), abs(b)) * np.copysign(1, a) * np.copysign(1, b) if by_size else plain(a, b)
            return select(np.isnan(a) | np.isnan(b), np.float64("nan"), result) if keeps_nan else result

        return _general(form, modified) if keeps_nan or by_size else _row(Arithmetic(plain, cost=4))(form)

    return row


def _divide(form: Form) -> Operation:
    if form.has("approx"):  # __fdividef multiplies by a reciprocal, which vanishes for a huge divisor
        return _general(form, lambda a, b: select(abs(b) > 2.0**126, a * np.copysign(0.0, b), a / b))
    return _row(Arithmetic(operator.truediv, exact=operator.truediv))(form)


TESTS: dict[str, Callable[[Value], Value]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda x: ~np.isnan(x),
    "notanumber": np.isnan,
    "normal": lambda x: np.isfinite(x) & ((x == 0) | (abs(x) >= np.finfo(x.dtype).smallest_normal)),
    "subnormal": lambda x: (x != 0) & (abs(x) < np.finfo(x.dtype).smallest_normal),
}

_FUSED = _row(Arithmetic(_fused, lambda a, b, c: sum_to_odd(a * b, c), lambda a, b, c: a * b + c, sums=True, cost=8))

FLOATS: dict[str, Row] = {
    "add": _row(Arithmetic(operator.add, sum_to_odd, operator.add, sums=True)),
    "sub": _row(Arithmetic(operator.sub, lambda a, b: sum_to_odd(a, -b), operator.sub, sums=True)),
    "mul": _row(Arithmetic(operator.mul, exact=operator.mul)),
    "fma": _FUSED,
    "mad": _FUSED,
    "div": _divide,
    "rcp": _row(Arithmetic(lambda x: 1 / x, exact=lambda x: 1 / x)),
    "sqrt": _row(Arithmetic(np.sqrt, exact=rounding.fraction_root)),
    "rsqrt": lambda form: _general(form, lambda x: 1 / np.sqrt(x)),
    "sin": _row(Arithmetic(np.sin)),
    "cos": _row(Arithmetic(np.cos)),
    "ex2": _row(Arithmetic(np.exp2)),
    "lg2": _row(Arithmetic(np.log2)),
    "tanh": _row(Arithmetic(np.tanh)),
    "abs": _row(Arithmetic(operator.abs)),
    "neg": _row(Arithmetic(operator.neg)),
    "min": _extreme(np.fmin, operator.or_),
    "max": _extreme(np.fmax, operator.and_),
    "copysign": _row(Arithmetic(lambda sign, size: np.copysign(size, sign))),
    "testp": lambda form: Operation(TESTS[form.choice(TESTS)], (form.dtype,), (PRED,)),
}
