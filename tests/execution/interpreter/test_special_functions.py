"""The functions that NumPy lacks, against answers found in other ways."""

import math
import statistics
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from gpulab.execution.interpreter.instructions import special_functions
from gpulab.execution.interpreter.instructions.math_library import FUNCTIONS

INF, NAN = math.inf, math.nan


def apply(name, *values):
    with np.errstate(all="ignore"):
        return FUNCTIONS[name](*(np.array(value, np.float64)[()] for value in values))


def bessel_series(order, x, sign):
    """In exact fractions."""
    terms = (
        sign**k * (Fraction(x) / 2) ** (2 * k + order) / math.factorial(k) / math.factorial(k + order)
        for k in range(150)
    )
    return float(sum(terms))


def scaled_erfc(x):
    """Laplace's continued fraction, for x of 2 or more."""
    tail = Decimal(x)
    for k in range(400, 0, -1):
        tail = Decimal(x) + Decimal(k) / 2 / tail
    return float(1 / tail) / math.sqrt(math.pi)


@pytest.mark.parametrize("order", [0, 1])
def test_modified_bessel_functions_on_both_sides_of_their_change_of_series(order):
    x = [-60.0, -24.875, -0.5, 0.0, 2.0**-20, 3.0, 24.875, 25.0, 31.0]
    expected = [bessel_series(order, each, 1) for each in x]
    np.testing.assert_allclose(apply(f"cyl_bessel_i{order}", x), expected, rtol=3e-15)


def test_each_lane_has_its_own_order():
    expected = [NAN, *(bessel_series(order, 7.5, -1) for order in (0, 2, 30)), 0]
    np.testing.assert_allclose(apply("jn", [-1, 0, 2, 30, 2**31 - 1], 7.5), expected, rtol=1e-14)


def test_erfcx_loses_no_digits_far_out():
    x = [2.0, 7.3, 24.99, 25.0, 26.7, 1e5, 1e200]
    np.testing.assert_allclose(apply("erfcx", x), [scaled_erfc(each) for each in x], rtol=2e-15)


def test_the_inverses_are_right_from_the_middle_to_the_far_tails(rng):
    p = np.concatenate([rng.uniform(0, 1, 500), 10 ** rng.uniform(-300, 0, 500), 1 - 10 ** rng.uniform(-15, 0, 100)])
    np.testing.assert_allclose(apply("normcdfinv", p), list(map(statistics.NormalDist().inv_cdf, p)), rtol=3e-15)
    x = np.concatenate([rng.uniform(-1, 1, 500), 10 ** rng.uniform(-300, 0, 100)])
    np.testing.assert_allclose(apply("erfinv", list(map(math.erf, x))), x, rtol=3e-15)


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("erf", [INF, -INF, -0.0], [1, -1, -0.0]),
        ("erfinv", [1, -1, 1.5, -0.0, INF], [INF, -INF, NAN, -0.0, NAN]),
        ("erfcinv", [0, 1, 2, -0.5, 2.5], [INF, 0.0, -INF, NAN, NAN]),
        ("erfcx", [-INF, -30, 0, INF], [INF, INF, 1, 0.0]),
        ("normcdf", [-INF, 0, INF], [0.0, 0.5, 1]),
        ("normcdfinv", [0, 0.5, 1, 2], [-INF, 0.0, INF, NAN]),
        ("lgamma", [-INF, -2, 0, 1, INF], [INF, INF, INF, 0.0, INF]),
        ("tgamma", [-1, -0.0, 0, 5, 200], [NAN, -INF, INF, 24, INF]),
        ("y0", [-1, 0], [NAN, -INF]),
        ("cyl_bessel_i0", [-INF, 0, 720], [INF, 1, INF]),
        ("cyl_bessel_i1", [-INF, -0.0, 720], [-INF, -0.0, INF]),
    ],
)
def test_the_ends_of_the_range_in_an_array_and_alone(name, x, expected):
    x, expected = [*x, NAN], [*expected, NAN]
    np.testing.assert_equal(apply(name, x).tolist(), expected)
    np.testing.assert_equal([float(apply(name, each)) for each in x], expected)


def test_without_native_code_the_results_are_the_same(rng, monkeypatch):
    x, orders = rng.uniform(-3, 3, (4, 6)).T, [0, 1, 2, 3]
    native = apply("erf", x), apply("yn", orders, x), apply("tgamma", 0.5)
    monkeypatch.setattr(special_functions, "_loop", lambda: None)
    np.testing.assert_equal((apply("erf", x), apply("yn", orders, x), apply("tgamma", 0.5)), native)
