"""Random small programs give the same results here as compiled for the CPU by the same clang.

For a longer search, set GPULAB_TEST_SEEDS to the number of seeds.
"""

import ctypes
import os
import random
import subprocess
import sys

import numpy as np
import pytest

import gpulab
from gpulab import execution
from gpulab.frontends.cuda import compile_source, find_kernel
from gpulab.launch import make_launch
from gpulab.toolchain import clang

SEEDS = int(os.environ.get("GPULAB_TEST_SEEDS", 1))
PROGRAMS, THREADS = 4, 96
SIGNED = ["int8_t", "int16_t", "int32_t", "int64_t"]
INTEGERS = [*SIGNED, *(f"u{name}" for name in SIGNED)]
TYPES = [*INTEGERS, "int32_t", "uint32_t", "float", "double"]
EDGES = [0, 1, 2, 3, 7, 31, 32, 127, 128, 255, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]

# Each operation is defined for all operands. Products are rounded apart, since either compiler may fuse them or not.
PRELUDE = """
#ifdef __CUDACC__
#define FUNCTION __device__
__device__ float times(float a, float b) { return __fmul_rn(a, b); }
__device__ double times(double a, double b) { return __dmul_rn(a, b); }
#else
#define FUNCTION static
#include <stdint.h>
template <class T> T times(T a, T b) { return a * b; }
#endif
template <class T> FUNCTION T divisor(T b) { return b == 0 || b == T(-1) ? 3 : b; }
template <class T> FUNCTION T tame(T x) { return x > -1e9f && x < 1e9f ? x : 1.5f; }
"""
INTEGER_FORMS = [
    *(f"(uint64_t){{0}} {operator} (uint64_t){{1}}" for operator in "+-*"),
    *(f"(uint32_t){{0}} {operator} (uint32_t){{1}}" for operator in "+-*"),
    *(f"{{0}} {operator} {{1}}" for operator in ("&", "|", "^", "<", "<=", "==", "!=", "&&", "||")),
    "{0} / divisor({1})",
    "{0} % divisor({1})",
    "{0} >> ({1} & 31)",
    "(uint64_t){0} << ({1} & 63)",
    "(int64_t){0} >> ({1} & 63)",
    "(uint32_t){0} << ({1} & 31)",
    "~{0}",
    "!{0}",
    "__builtin_popcountll({0})",
    "__builtin_rotateleft32({0}, {1})",
    "__builtin_bswap32({0})",
    "__builtin_elementwise_min({0}, {1})",
    "__builtin_elementwise_max({0}, {1})",
]
FLOAT_FORMS = ["{0} + {1}", "{0} - {1}", "times({0}, {1})", "-{0}", "{0} < {1}", "{0} >= {1}"]
FLOAT_FORMS += ["times({0} / {1}, decltype({0})(3))", "__builtin_elementwise_abs({0})"]


class Writer:
    """Writes one function of a few variables and an array. It returns a hash of them all."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables = {f"v{number}": self.random.choice(TYPES) for number in range(6)}
        self.counters = []

    def expression(self, kind, depth=3):
        pick = self.random.choice
        own = pick([kind, kind, pick(TYPES)])
        if depth == 0 or self.random.random() < 0.15:
            name = pick(list(self.variables))
            leaves = [(name, self.variables[name])] * 5 + [(counter, "int32_t") for counter in self.counters]
            text, own = pick(
                [*leaves, (f"{pick(EDGES)}ull", "uint64_t"), (f"a[t * {pick(EDGES[:5])} & 7]", "uint32_t")]
            )
        elif self.random.random() < 0.1:
            text = "{} ? {} : {}".format(*(self.expression(each, depth - 1) for each in (pick(TYPES), own, own)))
        else:
            operands = (self.expression(own, depth - 1) for _ in range(2))
            text = pick(INTEGER_FORMS if own in INTEGERS else FLOAT_FORMS).format(*operands)
        if own not in INTEGERS:
            text = f"tame({own}({text}))"
            text = f"(int64_t){text}" if kind in INTEGERS else text
        return f"(({kind})({text}))"

    def condition(self):
        kind = self.random.choice(TYPES)
        return self.random.choice([f"{self.expression(kind, 1)} < {self.expression(kind, 1)}", f"{self.small()} & 1"])

    def small(self):
        return f"({self.expression('uint32_t', 1)} % 7)"

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.random.randint(1, 4))) + "\n}"

    def loop(self, depth):
        counter, trips = f"i{len(self.counters)}", self.random.choice([self.small(), "4", "t % 5"])
        self.counters.append(counter)
        body = self.block(depth)
        self.counters.pop()
        counted = f"for (int {counter} = 0; {counter} < {trips}; {counter}++) {body}"
        return self.random.choice([counted, f"{{ int {counter} = 0; do {body} while (++{counter} < {trips}); }}"])

    def statement(self, depth):
        name = self.random.choice(list(self.variables))
        forms = [
            *[lambda: f"{name} = {self.expression(self.variables[name])};"] * 3,
            lambda: f"a[{self.small()}] += {self.expression('uint32_t')};",
        ]
        if self.counters:
            forms.append(lambda: f"if ({self.condition()}) {self.random.choice(['break', 'continue', 'goto done'])};")
        if depth:
            forms += [
                lambda: f"if ({self.condition()}) {self.block(depth - 1)} else {self.block(depth - 1)}",
                lambda: self.loop(depth - 1),
                lambda: f"switch ({self.small()}) {{ {' '.join(self.case(value) for value in range(6))} }}",
            ]
        return self.random.choice(forms)()

    def case(self, value):
        return f"case {value}: {self.statement(0)} {self.random.choice(['break;', 'break;', ''])}"

    def function(self, name):
        inputs = [
            f"{kind} {each} = ({kind})(int64_t)in[{at}];" for at, (each, kind) in enumerate(self.variables.items())
        ]
        body = [self.statement(3) for _ in range(5)]
        values = (
            each if kind in INTEGERS else f"(int64_t)(tame({each}) * 4096)" for each, kind in self.variables.items()
        )
        hashed = [f"hash = hash * 1000003 + {value};" for value in values]
        return "\n".join(
            [
                f"FUNCTION uint64_t {name}(const uint64_t* in, int t) {{",
                "uint32_t a[8] = {1, 2, 3}; uint64_t hash = 0;",
                *inputs,
                *body,
                "done: for (int i = 0; i < 8; i++) hash = hash * 31 + a[i];",
                *hashed,
                "return hash; }",
            ]
        )


def source_of(seed):
    functions = "\n".join(Writer(seed * PROGRAMS + number).function(f"f{number}") for number in range(PROGRAMS))
    calls = "".join(f"out[t * {PROGRAMS} + {number}] = f{number}(in + 6 * t, t);" for number in range(PROGRAMS))
    return f"""{PRELUDE}{functions}
        #ifdef __CUDACC__
        __global__ void all(const uint64_t* in, uint64_t* out) {{ int t = blockIdx.x * 48 + threadIdx.x; {calls} }}
        #else
        extern "C" void all(const uint64_t* in, uint64_t* out) {{ for (int t = 0; t < {THREADS}; t++) {{ {calls} }} }}
        #endif
    """


def on_the_cpu(source, inputs, folder):
    (folder / "all.cpp").write_text(source)
    flags = [
        "-O0",
        "-w",
        "-ffp-contract=off",
        "-fPIC",
        "-ffreestanding",
        "-isystem",
        clang.zig().parent / "lib/include",
    ]
    subprocess.run([clang.zig(), "clang", *flags, "-c", "all.cpp", "-o", "all.o"], cwd=folder, check=True)
    subprocess.run([clang.zig(), "ld.lld", "-shared", "all.o", "-o", "all.so"], cwd=folder, check=True)
    out = np.zeros((THREADS, PROGRAMS), np.uint64)
    ctypes.CDLL(str(folder / "all.so")).all(inputs.ctypes, out.ctypes)
    return out


def simulated(source, inputs, for_checking):
    program, out = compile_source(source, for_checking=for_checking), np.zeros((THREADS, PROGRAMS), np.uint64)
    launch = make_launch(program, find_kernel(program), THREADS // 48, 48, [inputs, out], device=gpulab.device("H100"))
    execution.run(launch)
    return out


@pytest.mark.skipif(sys.platform != "linux", reason="it links an ELF library")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_programs_agree_with_the_cpu(seed, tmp_path):
    generator, shape = np.random.default_rng(seed), (THREADS, 6)
    anything = generator.integers(0, 2**64, shape, np.uint64) >> generator.integers(0, 64, shape, np.uint64)
    inputs = np.where(generator.random(shape) < 0.3, generator.choice(np.array(EDGES, np.uint64), shape), anything)
    inputs = np.where(generator.random(shape) < 0.3, -inputs, inputs)
    source = source_of(seed)
    expected = on_the_cpu(source, inputs, tmp_path)
    assert len(np.unique(expected)) > expected.size / 4
    for for_checking in (False, True):
        np.testing.assert_array_equal(simulated(source, inputs, for_checking), expected)
