"""How fast are `run` and `check`, how do they grow, and how soon is an endless loop stopped?

    python benchmarks/execution.py

Times are CPU seconds, the best of a few, with the kernel already compiled. The comparison is with the CUDA simulator
that comes with Numba, on the same two kernels written in Python. Memory is the peak that tracemalloc sees.
"""

import os
import time
import tracemalloc

import numpy as np

import gpulab

SOURCE = """
__global__ void vector_add(const float* a, const float* b, float* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}
__global__ void tiled_product(const float* a, const float* b, float* c, int n) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int part = 0; part < n; part += 16) {
        left[y][x] = a[row * n + part + x];
        right[y][x] = b[(part + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
__global__ void endless(unsigned* x) {
    for (unsigned n = 2 * threadIdx.x; n != 1; n = 5 * n + 2) x[threadIdx.x] = n;
}
"""
SPEED_UPS = {"run": 500, "check": 100}
MIB = 2**20

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
from numba import cuda  # noqa: E402


@cuda.jit
def vector_add(a, b, c, n):
    i = cuda.grid(1)
    if i < n:
        c[i] = a[i] + b[i]


@cuda.jit
def tiled_product(a, b, c, n):
    left = cuda.shared.array((16, 16), np.float32)
    right = cuda.shared.array((16, 16), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = np.float32(0)
    for part in range(0, n, 16):
        left[y, x] = a[row, part + x]
        right[y, x] = b[part + y, column]
        cuda.syncthreads()
        for k in range(16):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def seconds(function, *args, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        function(*args)
        times.append(time.process_time() - started)
    return min(times)


def report(what, figure, target, met):
    print(f"{what:52} {figure:>30}   target {target:14} {'met' if met else 'MISSED'}")


def arrays(*shape):
    return list(np.random.default_rng(0).random((3, *shape), np.float32))


def beside_numba(name, simulated, grid, block, args):
    theirs = seconds(simulated[grid, block], *args, repeats=1)
    kernel, expected = gpulab.Kernel(SOURCE, name), args[2].copy()
    args[2][...] = 0
    for method, target in SPEED_UPS.items():
        ours = seconds(getattr(kernel, method), grid, block, args)
        figure = f"{1e3 * ours:.1f} ms, {theirs / ours:,.0f}x"
        report(f"{name}: {method}, where Numba takes {theirs:.1f} s", figure, f"{target}x", theirs / ours >= target)
    np.testing.assert_allclose(args[2], expected, rtol=1e-5)


def growth(method):
    """Memory beyond the arrays and one copy of the one that is written."""
    launch, times, extra = getattr(gpulab.Kernel(SOURCE, "vector_add"), method), [], []
    for n in (10**6, 10**7):
        args = (-(-n // 256), 256, [*arrays(n), n])
        times.append(seconds(launch, *args, repeats=3))
        tracemalloc.start()
        launch(*args)
        extra.append((tracemalloc.get_traced_memory()[1] - 4 * n) / MIB)
        tracemalloc.stop()
    ratio = times[1] / times[0]
    figure = f"{times[0]:.3f} s, {times[1]:.3f} s: {ratio:.1f}x"
    report(f"{method}: time for 1 and 10 million threads", figure, "at most 15x", ratio <= 15)
    figure = f"{extra[0]:.1f} MiB, {extra[1]:.1f} MiB"
    report(f"{method}: further memory for the same", figure, "at most 1.5x", extra[1] <= 1.5 * extra[0])


def throughput():
    kernel, n = gpulab.Kernel(SOURCE, "vector_add"), 2**24
    args = (n // 256, 256, [*arrays(n), n])
    took = sum(seconds(kernel.run, *args, repeats=1) for _ in range(16))
    report("run: 2^28 threads of vector_add, in 16 launches", f"{took:.1f} s", "60 s", took <= 60)


def endless_loop():
    started = time.process_time()
    (finding,) = gpulab.Kernel(SOURCE, "endless").check(1, 32, [np.zeros(32, np.uint32)])
    took = time.process_time() - started
    report("an endless loop is stopped after", f"{took:.1f} s", "20 s", finding.kind == "endless_loop" and took <= 20)


if __name__ == "__main__":
    beside_numba("vector_add", vector_add, 64, 256, [*arrays(16384), 16384])
    beside_numba("tiled_product", tiled_product, (4, 4), (16, 16), [*arrays(64, 64), 64])
    for method in SPEED_UPS:
        growth(method)
    throughput()
    endless_loop()
