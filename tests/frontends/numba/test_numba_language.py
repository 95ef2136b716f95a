"""What Numba's kernels compute, each beside NumPy's answer. Right kernels must also pass `check`."""

import collections
import math

import numpy as np
import pytest

import gpulab

numba = pytest.importorskip("numba")
cuda = pytest.importorskip("numba.cuda")
float32 = numba.float32

FULL = 0xFFFFFFFF
WEIGHTS = np.array([1, 2, 1], np.float32)
Pair = collections.namedtuple("Pair", "scale values")


def run(function, grid, block, *args, shared_bytes=0):
    kernel = gpulab.Kernel(function)
    assert not kernel.check(grid, block, args, shared_bytes)
    kernel.run(grid, block, args, shared_bytes)
    return kernel


@cuda.jit(device=True)
def low_and_high(a, b):
    return min(a, b), max(a, b)


def test_device_functions_tuples_and_every_kind_of_array():
    @cuda.jit
    def smooth(x, out):
        tile, window = cuda.shared.array(34, float32), cuda.local.array(3, float32)
        weights, t = cuda.const.array_like(WEIGHTS), cuda.threadIdx.x
        for i in range(t, 34, 32):
            tile[i] = x[i]
        cuda.syncthreads()
        for k in range(3):
            window[(k + t) % 3] = tile[t + k] * weights[k]
        out[t, 0] = window[0] + window[1] + window[2]
        out[t, 1], out[t, 2] = low_and_high(tile[t], tile[-1])

    x, out = np.random.default_rng(0).random(34, np.float32), np.zeros((32, 3), np.float32)
    run(smooth, 1, 32, x, out)
    expected = [np.convolve(x, WEIGHTS, "valid"), np.minimum(x[:32], x[-1]), np.maximum(x[:32], x[-1])]
    np.testing.assert_allclose(out.T, expected, rtol=1e-6)


@cuda.jit
def double(x, out):
    j, i = cuda.grid(2)
    if i < x.shape[0] and j < x.shape[1]:
        out[i, j] = 2 * x[i, j]


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::-2, 1::3]])
def test_arrays_keep_their_strides(view):
    x, out = np.arange(48).reshape(6, 8), np.zeros((6, 8), np.int64)
    expected = out.copy()
    view(expected)[...] = 2 * view(x)
    run(double, 1, (8, 8), view(x), view(out))
    np.testing.assert_array_equal(out, expected)


def test_tensors_keep_their_strides():
    torch = pytest.importorskip("torch")
    x, out = torch.arange(48).reshape(6, 8), torch.zeros(8, 6, dtype=torch.int64)
    run(double, 1, (8, 8), x.T, out)
    assert torch.equal(out, 2 * x.T)


def test_every_kind_of_argument():
    @cuda.jit
    def gather(out, flag, small, z, pair, records, record):
        out[0], out[1], out[2], out[3] = flag, small, abs(z), pair.scale * pair.values[1]
        out[4], out[5] = records[1].b, pair.values.strides[0]
        record.a = 9

    records, out = np.array([(1, 2.5), (3, 4.5)], np.dtype([("a", "i4"), ("b", "f8")], align=True)), np.zeros(6)
    run(gather, 1, 1, out, True, np.int8(-3), 3 + 4j, Pair(2.0, np.arange(9)[::3]), records, records[0])
    assert out.tolist() == [1, -3, 5, 6, 4.5, 24] and records[0]["a"] == 9


def test_atomics():
    @cuda.jit
    def update(f, d, n, u, wide):
        t = cuda.grid(1)
        cuda.atomic.add(f, 0, 1)
        cuda.atomic.sub(f, 1, 1)
        cuda.atomic.max(f, 2, t)
        cuda.atomic.nanmin(f, 3, t + 5)
        cuda.atomic.add(d, (0, 1), 0.5)
        cuda.atomic.min(d, (1, 0), -t)
        cuda.atomic.max(n, 0, t)
        cuda.atomic.or_(n, 1, 1 << (t % 4))
        cuda.atomic.cas(n, 2, 0, 7)
        cuda.atomic.inc(u, 0, 9)
        cuda.atomic.dec(wide, 0, 9)

    args = np.float32([0, 0, 0, np.nan]), np.zeros((2, 2)), np.zeros(3, np.int32), np.uint32([0]), np.uint64([0])
    run(update, 2, 32, *args)
    assert [each.ravel().tolist() for each in args] == [[64, -64, 63, 5], [0, 32, -63, 0], [63, 15, 7], [4], [6]]


def test_warps_blocks_and_the_grid():
    @cuda.jit
    def cooperate(out):
        t, scratch = cuda.threadIdx.x, cuda.shared.array(0, numba.int32)
        total = t * 1.0
        for step in (16, 8, 4, 2, 1):
            total += cuda.shfl_xor_sync(FULL, total, step)
        scratch[t] = cuda.shfl_up_sync(FULL, t, 1) + cuda.shfl_down_sync(FULL, t, 2) + cuda.shfl_sync(FULL, t, 7)
        count = cuda.syncthreads_count(numba.int32(t < 5))
        votes = cuda.popc(cuda.ballot_sync(FULL, t % 4 == 0)) + 10 * cuda.any_sync(FULL, t == 3)
        votes += 100 * cuda.all_sync(FULL, t < 9) + cuda.popc(cuda.match_any_sync(FULL, t // 2))
        if t == 0 and cuda.blockIdx.x == 1:
            out[0], out[1], out[2], out[3] = total, scratch[10], count, votes
        cuda.cg.this_grid().sync()
        if cuda.grid(1) == 0:
            out[4] = out[0] + len(scratch)

    out = np.zeros(5)
    run(cooperate, 2, 32, out, shared_bytes=128)
    assert out.tolist() == [496, 9 + 12 + 7, 5, 20, 528]


def formulas(x):
    fraction, exponent = math.frexp(x)
    first = math.sin(x) + math.exp(x) * math.log(x) + math.sqrt(x) + math.erf(x) + math.atan2(x, x + x) + x**2.5
    return first + math.floor(x) + x % 0.75 + fraction * exponent + math.isnan(x) + round(x) + math.tanh(x) / x


@pytest.mark.parametrize(
    ("dtype", "fastmath", "tolerance"), [("f4", False, 1e-6), ("f4", True, 1e-5), ("f8", False, 1e-14)]
)
def test_maths(dtype, fastmath, tolerance):
    on_device = cuda.jit(device=True, fastmath=fastmath)(formulas)

    @cuda.jit(fastmath=fastmath)
    def apply(x):
        x[cuda.grid(1)] = on_device(x[cuda.grid(1)])

    x = np.linspace(0.6, 3.1, 32, dtype=dtype)
    expected = [formulas(float(each)) for each in x]
    run(apply, 1, 32, x)
    np.testing.assert_allclose(x, expected, rtol=tolerance)


def test_libdevice():
    from numba.cuda import libdevice

    @cuda.jit
    def apply(x):
        x[0], x[1], x[2] = libdevice.sincos(x[0])[1], libdevice.rsqrt(x[1]), math.pow(x[2], numba.int32(-2))
        x[3] = cuda.ffs(numba.int32(x[3]))

    x = np.array([0.0, 4, 2, 8])
    run(apply, 1, 1, x)
    np.testing.assert_allclose(x, [1, 0.5, 0.25, 4], rtol=1e-6)


def test_print(capsys):
    @cuda.jit
    def greet(x):
        print("thread", cuda.threadIdx.x, x[cuda.threadIdx.x])

    run(greet, 1, 2, np.float32([0.5, 2]))
    assert capsys.readouterr().out == "thread 0 0.500000\nthread 1 2.000000\n"


def test_random_numbers_are_those_of_the_generator():
    from numba.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float64

    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = xoroshiro128p_uniform_float64(states, cuda.grid(1))

    seeds, out = np.random.default_rng(0).integers(2**64, size=(8, 2), dtype=np.uint64), np.zeros(8)
    run(draw, 1, 8, seeds.copy().view(xoroshiro128p_dtype).ravel(), out)
    np.testing.assert_array_equal(out, (seeds.sum(axis=1) >> np.uint64(11)) / 2**53)
