"""The maths library. Each function is computed in doubles, so a float result is all but correctly rounded.

CUDA's own functions are allowed an error of a few units in the last place, and results may differ by that much.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gpulab.execution.interpreter.instructions import special_functions as special
from gpulab.execution.interpreter.operations import Form, Operation, Row, unsupported
from gpulab.execution.interpreter.values import F64, S32, select
from gpulab.launch.lanes import Value


def _sine_of_half_turns(x: Value) -> Value:
    """sin(pi x), reduced before multiplying so that whole numbers give exactly zero."""
    nearest = np.rint(x)
    sine = np.sin(math.pi * (x - nearest)) * (1 - 2 * abs(np.fmod(nearest, 2)))
    return select(sine == 0, x * 0, sine)


def _cosine_of_half_turns(x: Value) -> Value:
    nearest = np.rint(x)
    return np.sin(math.pi * (0.5 - abs(x - nearest))) * (1 - 2 * abs(np.fmod(nearest, 2))) + 0.0


def _remainder(x: Value, y: Value) -> Value:
    """What is left of x after taking away the nearest multiple of y, the even one at a tie."""
    y = abs(y)
    left = np.fmod(abs(x), 2 * y)
    once = left - y
    left = select(left <= y - left, left, select(once < y - once, once, once - y))
    return left * np.copysign(1.0, x)


def _exponent(x: Value) -> Value:
    return select(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1.0, np.log2(abs(x)))


def _power(x: Value, y: Value) -> Value:
    # NumPy takes a lone exponent of 0.5 for a square root, which differs at -0 and -inf.
    return np.power(*(np.array(value, ndmin=1) for value in np.broadcast_arrays(x, y))).reshape(np.shape(x + y))[()]


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt", "hypot", "fmod")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: partial(special.from_c, name) for name in ("erf", "erfc", "lgamma", "tgamma")},
    **{name: partial(special.from_c, special.BESSEL_PREFIX + name) for name in ("j0", "j1", "y0", "y1")},
    **{name: partial(special.bessel, name) for name in ("jn", "yn")},
    **{name: getattr(special, name) for name in ("erfcx", "erfinv", "erfcinv")},
    "normcdf": lambda x: special.from_c("erfc", x * -math.sqrt(0.5)) / 2,
    "normcdfinv": lambda p: 0.0 - math.sqrt(2) * special.erfcinv(2 * p),
    "cyl_bessel_i0": partial(special.modified_bessel, 0),
    "cyl_bessel_i1": partial(special.modified_bessel, 1),
    "exp10": lambda x: np.power(10.0, x),
    "logb": _exponent,
    "pow": _power,
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "remainder": _remainder,
    "sinpi": _sine_of_half_turns,
    "cospi": _cosine_of_half_turns,
}


def _call(form: Form) -> Operation:
    name, dtype = form.instruction.modifiers[0], form.dtype
    if name == "ldexp":
        return Operation(np.ldexp, (dtype, S32), (dtype,))
    if name == "nextafter":
        return form.on(dtype, np.nextafter)
    if name not in FUNCTIONS:
        raise unsupported(form.instruction, f"the maths function {name}")
    function = FUNCTIONS[name]
    return form.on(dtype, lambda *values: function(*(value.astype(F64) for value in values)).astype(dtype)[()], 15)


LIBRARY: dict[str, Row] = {"math": _call}
