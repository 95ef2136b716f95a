"""The facts behind a profile's advice: sectors that were needed, and code that has a cheaper form."""

import numpy as np
import pytest

import gpulab
from gpulab import LazyArray
from gpulab.timing.profile import Cause

N = 2**14


def waste(body, before="", name=None):
    source = f"""{before}
    __global__ void k(const float* a, float* b, double* d, int n) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
    }}"""
    args = [LazyArray(8 * N, np.float32), LazyArray(N, np.float32), LazyArray(N, np.float64), 7]
    return gpulab.Kernel(source, name).profile(N // 256, 256, args).waste


@pytest.mark.parametrize(("index", "touched", "needed"), [("i", 4, 4), ("i * 4", 16, 4), ("i + 1", 5, 4), ("0", 1, 1)])
def test_a_load_needs_the_sectors_that_its_bytes_would_fill(index, touched, needed):
    load, _ = waste(f"b[i] = a[{index}];").accesses
    assert (load.sectors / load.requests, load.needed_sectors / load.requests) == (touched, needed)


def test_an_array_that_is_read_again_and_again_is_needed_once():
    assert waste("b[i] = a[i * 4];").needed_read_bytes == 4 * N
    assert waste("for (int k = 0; k < 32; ++k) b[i] += a[i + k];").needed_read_bytes < 12 * N


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        ("b[i] = a[i] * 0.3;", {Cause.DOUBLE}),
        ("b[i] = a[i] > 0.1 * i;", {Cause.DOUBLE}),
        ("b[i] = a[i] * M_PI;  // not double", {Cause.DOUBLE}),
        ("b[i] = erf(a[i] * 0.7);", {Cause.DOUBLE}),
        ("b[i] = sqrt(a[i] + 0.1);", {Cause.DOUBLE}),
        ("float x = a[i];\nfor (int k = 0; k < n; ++k) x = x * 0.3 + 1;\nb[i] = x;", {Cause.DOUBLE}),
        ("double s = fma(d[i], a[i], 1.0);\nd[i] = s;\nb[i] = a[i + 1] * 0.3;", {Cause.DOUBLE}),
        ("b[i] = a[i] * 0.3f;", set()),
        ("d[i] = a[i] * 0.3;", set()),
        ("b[i] = d[i] * 0.3;", set()),
        ("b[i] = (double)a[i] * 0.3;", set()),
        ("double t = 0, s = 0;\nfor (int k = 0; k < 4; ++k) s += a[i + k];\nb[i] = s;", set()),
        ("auto s = 0.0;\nfor (int k = 0; k < n; ++k) s += a[i + k];\nb[i] = s;", set()),
        ("b[i] = a[i % n];", {Cause.DIVISION}),
        ("b[i] = a[i % 7];", set()),
        ("b[i] = sinf(a[i]);", {Cause.ACCURATE}),
        ("b[i] = __sinf(a[i]) + erff(a[i]);", set()),
    ],
)
def test_code_with_a_cheaper_form(body, causes):
    assert {each.cause for each in waste(body).code} == causes


def test_a_double_may_be_asked_for_under_another_name():
    body = "real x = a[i];\nb[i] = x * x + x;"
    assert not waste(body, "typedef double real;").code
    assert not waste(body, "template <class real>", "k<double>").code


def test_the_hosts_doubles_excuse_nothing():
    found = waste("float sum = a[i] * 0.3;\nb[i] = sum;", "void host() { double sum = 0; }").code
    assert {(each.cause, each.line) for each in found} == {(Cause.DOUBLE, 4)}
