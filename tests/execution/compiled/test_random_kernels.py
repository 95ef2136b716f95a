"""Seeded random kernels with divergence, loops and barriers give the same bits in both back ends."""

import random

import numpy as np
import pytest

import gpulab

BLOCKS = [(64,), (16, 4), (96,), (8, 3), (37,), (32, 2), (1,)]
ROWS, INPUTS = 4, 4096
KERNEL = """
__device__ __noinline__ unsigned mix(unsigned x, unsigned n) { return n % 4 ? mix(x * 33 + n, n % 4 - 1) ^ x : x; }

__global__ void k(const unsigned* in, unsigned* out, float* real, unsigned* tally, int n) {
    __shared__ unsigned s[96];
    const int t = threadIdx.y * blockDim.x + threadIdx.x, size = blockDim.x * blockDim.y, i = blockIdx.x * size + t;
    unsigned a = in[i], b = i, c = blockIdx.x, own[4] = {a, b, c, 7};
    float f = real[i];
    BODY
    out[i] += a ^ b ^ c ^ own[a % 4];
    real[i] = f;
}"""


class Writer:
    """Writes statements with no race. A barrier or a shuffle stands only where all threads are together."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *forms):
        """One of the forms, with its {places} filled in."""
        return self.random.choice(forms).format_map(self)

    def __getitem__(self, place):
        return getattr(self, place)()

    def variable(self):
        return self.pick("a", "b", "c")

    def number(self):
        return self.random.choice([1, 2, 3, 4, 5, 8, 15, 16, 31, 32, 64])

    def index(self):
        return self.pick(
            "i + {number}", "c % 64", "t / {number}", "t % {number}", "(t | {number})", "2 * i", "a % 4096"
        )

    def value(self):
        if self.random.random() < 0.55:
            return self.pick("{variable}", "{variable}", "{number}u", "in[{index}]", "(unsigned)({index})")
        return self.pick(
            *(f"({{value}} {sign} {{value}})" for sign in "+-*&|^"),
            *(f"({{value}} {sign} {{number}}u)" for sign in "/%"),
            "({value} >> {number} % 32)",
            "({condition} ? {value} : {value})",
            "min({value}, {value})",
            "(unsigned)((long long)(int)(i + 0x7FFFFFF0u) >> 20)",
            "(unsigned)(signed char){value}",
        )

    def condition(self):
        return self.pick("i < n", "t < {number}", "{variable} & {number}", "blockIdx.x % 2", "f > 0.5f", "c != t")

    def block(self, depth, together):
        return "\n".join(self.statement(depth, together) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, together):
        kind = self.random.random()
        if depth and kind < 0.2:
            return f"if ({self.condition()}) {{ {self.block(depth - 1, False)} }} else {{ {self.block(0, False)} }}"
        if depth and kind < 0.35:
            head = self.pick("for (int j = 0; j < n % 7; j++) {{ c += j;")
            return f"{head} {self.block(depth - 1, together)} }}"
        if depth and kind < 0.45:
            head = self.pick("for (int j = {variable} % 6; j--;) {{ if ({condition}) {jump};")
            return f"{head} {self.block(depth - 1, False)} }}"
        if together and kind < 0.65:
            return self.pick(
                "s[t] = {value}; __syncthreads(); {variable} += s[(t + {number}) % size]; __syncthreads();",
                "s[t] = {value}; __syncthreads(); if (t + 1 < size) a ^= s[t + 1] + s[0]; __syncthreads();",
                "{variable} += __syncthreads_count({condition});",
                "if (size % 32 == 0) {variable} ^= __shfl_xor_sync(~0u, {value}, {number} % 32);",
                "if (size % 32 == 0) {variable} += __ballot_sync(~0u, {condition});",
            )
        if kind < 0.93:
            return self.pick(
                "{variable} = {value};",
                "{variable} += {value};",
                "f = f * 0.75f + ({value} & 7);",
                "out[({number} % 4) * gridDim.x * size + i] += {value};",
            )
        return self.pick("own[{value} % 4] += {value};", "atomicAdd(tally + {value} % 8, {value});", "a = mix(a, b);")

    def jump(self):
        return self.pick("break", "continue")


def agrees(seed, both_back_ends):
    writer, block, grid = Writer(seed), BLOCKS[seed % len(BLOCKS)], 9
    source = KERNEL.replace("BODY", "\n".join(writer.block(3, together=True) for _ in range(3)))
    rng, threads = np.random.default_rng(seed), grid * int(np.prod(block))
    data, out = rng.integers(0, 2**32, INPUTS, np.uint32), np.zeros(ROWS * threads, np.uint32)
    gpulab.Kernel(source, "k").run(
        grid, block, [data, out, rng.random(threads, np.float32), data[:8].copy(), 7 * 29 + 4]
    )
    return out.any() and both_back_ends == [""]


@pytest.mark.parametrize("seed", range(14))
def test_a_random_kernel(seed, both_back_ends):
    assert agrees(seed, both_back_ends)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(14, 70))
def test_more_random_kernels(seed, both_back_ends):
    assert agrees(seed, both_back_ends)
