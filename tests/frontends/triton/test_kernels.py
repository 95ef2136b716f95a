"""The tutorials' kinds of kernel give NumPy's results, and `check` has nothing to say against Triton's own code."""

import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest

import gpulab

triton = pytest.importorskip("triton", reason="Triton is not installed")
tl = triton.language

spec = importlib.util.spec_from_file_location("kernels", Path(__file__).parents[3] / "benchmarks/triton_set/kernels.py")
kernels = importlib.util.module_from_spec(spec)
spec.loader.exec_module(kernels)


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def launched(function, grid, args, **defines):
    kernel = gpulab.Kernel(function, defines=defines)
    assert kernel.check(grid, None, args) == []
    kernel.run(grid, None, args)
    return kernel


def softmax(x):
    raised = np.exp(x - x.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


X, SQUARE, ONES = random(3, 100), random(64, 64), np.ones(100, np.float32)
LABELS, NORMED = np.array([5, 99, 0], np.int32), (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
OUT = object()
CASES = {  # the grid, the arguments, the defines and the result
    "add": (3, [X, X, OUT, 300], {"BLOCK": 128}, 2 * X),
    "gelu": (3, [X, OUT, 300], {"BLOCK": 128}, X / 2 * (1 + np.vectorize(math.erf)(X / 2**0.5))),
    "total": (5, [X, OUT, 300], {"BLOCK": 64}, X.sum().reshape(1)),
    "softmax": (3, [X, OUT, 100], {"BLOCK": 128, "num_warps": 8}, softmax(X)),
    "layer_norm": (3, [X, 2 * ONES, ONES, OUT, 100], {"BLOCK": 128}, 2 * NORMED + 1),
    "cross_entropy": (3, [X, LABELS, OUT, 100], {"BLOCK": 32}, -np.log(softmax(X))[range(3), LABELS]),
    "running_sum": (16, [SQUARE, OUT], {"WIDTH": 256}, SQUARE.reshape(16, 256).cumsum(1)),
    "transpose": ((2, 2), [SQUARE, OUT, 64], {"TILE": 32}, SQUARE.T),
    "column_sums": (4, [SQUARE, OUT, 64, 64], {"ROWS": 16, "COLUMNS": 16}, SQUARE.sum(0)),
    "blur": (1, [X[0], OUT, 100], {"RADIUS": 1, "BLOCK": 128}, np.convolve(X[0], [1 / 3] * 3, "same")),
    "sort_rows": (4, [SQUARE, OUT], {"WIDTH": 16}, np.sort(SQUARE[0].reshape(4, 16))),
}


@pytest.mark.parametrize("name", CASES)
def test_results(name):
    grid, args, defines, expected = CASES[name]
    out = np.zeros(expected.shape, np.float32)
    launched(getattr(kernels, name), grid, [out if each is OUT else each for each in args], **defines)
    np.testing.assert_allclose(out, expected, atol=1e-4)


def test_random_numbers():
    out = np.zeros(4096, np.float32)
    launched(kernels.dropout, 4, [np.ones_like(out), out, out.size, 0.5, 7], BLOCK=1024)
    assert set(out) == {0, 2} and abs(out.mean() - 1) < 0.05


@pytest.mark.parametrize(("dtype", "precision"), [("float16", "tf32"), ("float32", "tf32"), ("float32", "ieee")])
def test_products_say_when_they_are_not_the_h100s_code(dtype, precision):
    a = random(128, 128, dtype=dtype)
    args = [a, a.T.copy(), np.zeros((128, 128), np.float32), 128]
    kernel = launched(kernels.product, (2, 2), args, TILE=64, DEPTH=16, PRECISION=precision)
    np.testing.assert_allclose(args[2], a.astype(float) @ a.T, atol=1e-3 if precision == "ieee" else 0.2)
    on_h100, on_a100 = (kernel.profile((2, 2), None, args, device=gpu) for gpu in ("H100", "A100"))
    is_unsure = on_h100.seconds_range[1] > 2 * on_h100.seconds
    assert ("wgmma" in str(on_h100.caveats)) == is_unsure == (precision != "ieee")
    assert "sm_80" not in str(on_a100.caveats)


def test_attention():
    q, k, v = random(3, 64, 16, dtype=np.float16)
    out = np.zeros((64, 16), np.float32)
    launched(kernels.attention, (2, 1), [q, k, v, out, 64], WIDTH=16, TILE=32)
    np.testing.assert_allclose(out, softmax(q.astype(float) @ k.T / 4) @ v, atol=2e-3)


@triton.jit
def scale_in_place(x, stride, trips, N: tl.constexpr):
    at = x + (tl.program_id(0) * N + tl.arange(0, N)) * stride
    for _ in range(trips):
        tl.store(at, tl.load(at) * 2)


def test_an_update_in_place_of_a_tile_smaller_than_the_block_with_true_strides():
    x = np.ones((16, 3), np.float32)
    launched(scale_in_place, 2, [x[:, 1], 3, 2], N=8, num_warps=1)
    assert (x == [1, 4, 1]).all()


def test_views_that_overlap_and_are_not_aligned():
    x = np.arange(1028, dtype=np.float32)
    out = np.zeros(1024, np.float32)
    launched(kernels.add, 1, [x[1:], x[4:], out, 1024], BLOCK=1024)
    assert (out == x[1:1025] + x[4:]).all()


@triton.jit
def add_under_a_lock(x, sums, lock, N: tl.constexpr):
    at = tl.arange(0, N)
    part = tl.load(x + tl.program_id(0) * N + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(sums + at, tl.load(sums + at) + part)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_lock_as_in_layer_norms_backward_pass():
    sums = np.zeros(64, np.float32)
    launched(add_under_a_lock, 8, [SQUARE, sums, np.zeros(1, np.int32)], N=64)
    np.testing.assert_allclose(sums, SQUARE[:8].sum(0), atol=1e-5)


@triton.jit
def add_atomically(x, sums, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.atomic_add(sums + at, tl.load(x + tl.program_id(0) * N + at))


def test_atomics_that_the_h100_would_do_on_vectors():
    sums = np.zeros(1024, np.float32)
    launched(add_atomically, 4, [SQUARE, sums], N=1024)
    np.testing.assert_allclose(sums, SQUARE.reshape(4, -1).sum(0), atol=1e-5)


@triton.jit
def mixed(pair, out, flag, nothing, wide, HALVE: tl.constexpr = True):
    value = tl.load(pair[0]) + pair[1] + wide
    if nothing is None and flag:
        tl.store(out, value // 2 if HALVE else value)
    if tl.program_id(0) == 0:
        tl.device_print("value", value)


def test_tuples_flags_none_defaults_and_printing(capsys):
    out = np.zeros(1, np.int64)
    launched(mixed, 1, [(np.array([6]), np.int32(4)), out, True, None, 2**40], num_warps=1)
    assert out[0] == 2**39 + 5 and f"value: {2**40 + 10}" in capsys.readouterr().out
