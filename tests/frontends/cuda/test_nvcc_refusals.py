"""Code that runs here is warned of if nvcc 13.0 refuses it, and only then."""

import re

from gpulab.frontends.cuda import compile_source

OPENING = """#include <algorithm>
#include <limits>
using namespace std;
constexpr int square(int x) { return x * x; }
__host__ __device__ constexpr int cube(int x) { return x * x * x; }
constexpr float most = numeric_limits<float>::max(), nine = square(3);
__global__ void k(float* f, double* d, int* i, unsigned* u, long* l, size_t* z, short* s, long long* ll) {
"""
NEED_RELAXED_CONSTEXPR = [
    "*i = std::min(*i, 3);",
    "*i = square(*i);",
    "*f = numeric_limits<float>::max();",
    "*f = sqrt(*i);",
    "*f = fmax(*f, 0);",
]
REFUSED = [
    "*f = max(*f, 0);",
    "*i = min(*i, *z);",
    "*i = max(*ll, *l);",
    "{ __shared__ int a[warpSize]; *i = a[*i]; }",
    "const int lanes = warpSize; { __shared__ int a[2][lanes + 1]; *i = a[1][*i]; }",
    "*i = __shfl_down(*i, 1);",
    "*i = __ballot(*i);",
    "*i = [=] __device__() { return 1; }();",
]
ACCEPTED = [
    "*f = max(*f, 0.0) + min(*f, *f) + pow(*f, 2) + pow(*i, *i) + std::sqrt(*f) + std::abs(*i) + std::isnan(*f);",
    "*i = max(*i, *u) + min(*i, *i) + max(*s, 1) + max(*l, *z);",
    "*i = i[warpSize] * i[threadIdx.x / warpSize]; if (*i) *i = 0; else i[warpSize] = 1;",
    "*f = most / nine;",
    "*i = cube(std::move(*i)); for (int x : {1, 2}) *i += x;",
]
LINES = [*NEED_RELAXED_CONSTEXPR, *REFUSED, *ACCEPTED]
SOURCE = OPENING + "\n".join(LINES) + "}"


def warned_of(**defines):
    warnings = compile_source(SOURCE, defines=defines).warnings
    numbers = [int(found[1]) for each in warnings if (found := re.match(r"kernel.cu:(\d+).*nvcc refuses", each))]
    return [LINES[number - 1 - OPENING.count("\n")] for number in sorted(numbers)]


def test_each_refusal_is_warned_of_once():
    assert warned_of() == [*NEED_RELAXED_CONSTEXPR, *REFUSED]


def test_nvccs_flags_lift_some():
    assert warned_of(__CUDACC_RELAXED_CONSTEXPR__=1, __CUDACC_EXTENDED_LAMBDA__=1) == REFUSED[:-1]
