"""The kernels of course.cu compute what NumPy computes, and `check` has nothing to say against them."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

SOURCE = Path(__file__).with_name("course.cu").read_text()


@pytest.fixture
def run(run_correct):
    return partial(run_correct, SOURCE)


def ints(count):
    return np.zeros(count, np.int32)


def test_double_buffered_product(run, rng):
    a, b, c = rng.integers(-9, 9, (3, 21, 21)).astype(np.float32)
    run("double_buffered_product", (3, 3), (8, 8), [a, b, c, 21])
    assert (c == a @ b).all()


@pytest.mark.parametrize(
    ("types", "factor", "total", "m", "n", "layout"),
    [
        ("half, float", np.float16, np.float32, 16, 16, "row_major"),
        ("half, half", np.float16, np.float16, 32, 8, "col_major"),
        ("signed char, int", np.int8, np.int32, 8, 32, "row_major"),
    ],
)
def test_tensor_product(run, rng, types, factor, total, m, n, layout):
    a, b, c = rng.integers(-3, 4, (m, 32)), rng.integers(-3, 4, (32, n)), np.zeros((m, n), total)
    stored = b if layout == "row_major" else b.T
    run(f"tensor_product<{types}, {m}, {n}, wmma::{layout}>", 1, 32, [a.astype(factor), stored.astype(factor), c])
    assert (c == 2 * (a @ b + 1)).all()


def test_work_efficient_scan(run, rng):
    data = rng.integers(0, 99, 256, np.int32)
    expected = data.cumsum() - data
    run("work_efficient_scan", 1, 128, [data], 1024)
    assert (data == expected).all()


def test_chained_scan(run, rng):
    data = rng.integers(0, 99, 20 * 64, np.int32)
    expected = data.cumsum()
    run("chained_scan", 20, 64, [data, ints(21), ints(21), ints(1)])
    assert (data == expected).all()


@pytest.mark.parametrize("blocks", [5, 1100])  # one batch, and two
def test_last_block_adds_up(run, rng, blocks):
    data, total = rng.integers(0, 99, blocks * 64, np.int32), ints(1)
    run("last_block_adds_up", blocks, 64, [data, ints(blocks), total])
    assert total[0] == data.sum()


@pytest.mark.parametrize("name", ["every_thread_takes_a_lock", "lock_inside_the_loop", "ticket_lock"])
def test_locks(run, name):
    total = ints(1)
    run(name, 3, 40, [ints(2), total])
    assert total[0] == sum(range(120))


def test_producer_and_consumer(run):
    out = ints(32)
    run("producer_and_consumer", 1, 64, [out])
    assert (out == 10 * np.arange(32)[::-1]).all()


def test_barrier_across_the_grid(run):
    data = np.arange(2 * 448, dtype=np.int32)
    run("barrier_across_the_grid", 7, 64, [data, ints(1)])
    assert (data[:448] == np.roll(np.arange(448), -300)).all()


def test_largest_by_retrying(run, rng):
    data, largest = rng.random(1024, np.float32), np.zeros(1, np.float32)
    run("largest_by_retrying", 4, 256, [data, largest])
    assert largest[0] == data.max()


def test_hash_insert(run, rng):
    keys, table = rng.integers(0, 900, 256, np.int32), ints(300) - 1
    run("hash_insert", 2, 128, [keys, table, 300])
    assert sorted(table[table >= 0]) == sorted(set(keys))


def test_private_histogram(run, rng):
    text, bins = rng.integers(0, 256, 5000, np.uint8), np.zeros(256, np.uint32)
    run("private_histogram", 3, 100, [text, 5000, bins])
    assert (bins == np.bincount(text, minlength=256)).all()


def test_keep_positive(run, rng):
    data, out, count = rng.integers(-9, 9, 300, np.int32), ints(300), ints(1)
    run("keep_positive", 3, 100, [data, out, count])
    assert sorted(out[: count[0]]) == sorted(data[data > 0])


def test_bitonic_sort(run, rng):
    data = rng.integers(-999, 999, 128, np.int16)
    expected = np.sort(data)
    run("bitonic_sort", 1, 128, [data])
    assert (data == expected).all()


def test_sums_by_tile(run, rng):
    data, out = rng.integers(0, 99, 64, np.int32), ints(8)
    run("sums_by_tile", 1, 64, [data, out])
    assert (out == data.reshape(8, 8).sum(axis=1)).all()


def test_softmax_rows(run, rng):
    data, out = rng.standard_normal((2, 6, 75), np.float32)
    run("softmax_rows", 3, 64, [data, out, 75])
    np.testing.assert_allclose(out, np.exp(data) / np.exp(data).sum(axis=1, keepdims=True), rtol=1e-5)


def test_a_struct_of_pointers(run, rng):
    dense, x, y = rng.random((50, 50)) * (rng.random((50, 50)) < 0.2), rng.random(50), np.zeros(50)
    rows, columns = dense.nonzero()
    matrix = (50, rows.searchsorted(range(51)).astype(np.int32), columns.astype(np.int32), dense[rows, columns])
    run("sparse_product", 2, 32, [matrix, x, y])
    np.testing.assert_allclose(y, dense @ x)


def test_an_array_of_structs(run):
    particles = np.zeros(4, np.dtype([("place", "f4", 3), ("alive", "i1"), ("mass", "f8")], align=True))
    particles["alive"], particles["mass"] = [0, 1, 1, 0], 8
    run("move_particles", 1, 4, [particles, (1, 2, 3)])
    assert particles["mass"].tolist() == [8, 4, 4, 8]
    assert particles["place"][:2].tolist() == [[0, 0, 0], [1, 2, 3]]


def test_blur_bytes(run, rng):
    image, out = rng.integers(0, 256, (2, 13, 19), np.uint8)
    run("blur_bytes", (3, 2), (8, 8), [image, out, 19, 13])
    assert (out == sliding_window_view(np.pad(image, 1, "edge"), (3, 3)).sum(axis=(2, 3)) // 9).all()
