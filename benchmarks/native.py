"""Compiled launches beside PoCL and plain C loops: python benchmarks/native.py [--large]

It needs pyopencl and PoCL (Debian's pocl-opencl-icd); without them that column is empty. A time is the least of
several runs, after compiling. gpulab's includes binding the arguments and keeping what it needs to undo the launch.
PoCL's buffers are made beforehand. --large adds a 4,096² product in full, and the peak memory of a large launch.
"""

import ctypes
import importlib.util
import math
import os
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import gpulab
from gpulab.toolchain import shared_library

SOURCE = Path(__file__).with_suffix(".cu").read_text()
AS_OPENCL = """
#define GLOBAL __global
#define __global__ __kernel
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
"""
OPENCL_INDICES = {"threadIdx": "get_local_id", "blockIdx": "get_group_id", "blockDim": "get_local_size"}
PLAIN_C = """
#define EACH(i, first, end) for (int i = first; i < end; i++)
EXPORT void vector_add(float *a, float *b, float *c, int n) { EACH(i, 0, n) c[i] = a[i] + b[i]; }
EXPORT void product(float *a, float *b, float *c, int n) {
  EACH(i, 0, n) EACH(j, 0, n) { float sum = 0; EACH(k, 0, n) sum += a[i * n + k] * b[k * n + j]; c[i * n + j] = sum; }
}
EXPORT void reduction(float *in, float *sums, int n) {
  EACH(i, 0, n / 256) { float sum = 0; EACH(k, 0, 256) sum += in[256 * i + k]; sums[i] = sum; }
}
EXPORT void stencil(float *in, float *out, int n) {
  EACH(y, 1, n - 1) EACH(i, y * n + 1, y * n + n - 1) out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
EXPORT void histogram(int *in, int *bins, int n) { EACH(i, 0, n) bins[in[i] & 255]++; }
EXPORT void uneven_loops(int *out, int n) {
  EACH(i, 0, n) {
    int steps = 0;
    for (unsigned long long x = i + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    out[i] = steps;
  }
}
EXPORT void one_thread(float *in, float *out, int n) { float sum = 0; EACH(i, 0, n) out[i] = sum += in[i]; }
"""
RUNS = 7
Shape = tuple[int, ...]
rng = np.random.default_rng(0)


def floats(size: int) -> np.ndarray:
    return rng.random(size, np.float32)


def product(n: int, tile: int) -> tuple[Shape, Shape, list[np.ndarray], int]:
    return (n // tile, n // tile), (16, 16), [floats(n * n), floats(n * n), floats(n * n)], n


def launches() -> dict[str, tuple[Shape, Shape, list[np.ndarray], int]]:
    """The grid, the block, the arrays with the output last, and the size."""
    n = 2**22
    return {
        "vector_add": ((n // 256,), (256,), [floats(n), floats(n), floats(n)], n),
        "direct_product": product(512, 16),
        "tiled_product": product(512, 16),
        "register_tiled_product": product(512, 64),
        "reduction": ((n // 256,), (256,), [floats(n), floats(n // 256)], n),
        "stencil": ((128, 128), (16, 16), [floats(n), floats(n)], 2048),
        "histogram": ((n // 256,), (256,), [rng.integers(0, 256, n, np.int32), np.zeros(256, np.int32)], n),
        "uneven_loops": ((1024,), (256,), [np.zeros(2**18, np.int32)], 2**18),
        "one_thread": ((1,), (1,), [floats(n), floats(n)], n),
    }


def least_ms(action: Callable[[], object], clock: Callable[[], float] = time.process_time, runs: int = RUNS) -> float:
    def once() -> float:
        start = clock()
        action()
        return 1000 * (clock() - start)

    return min(once() for _ in range(runs))


def on_cores(count: int, action: Callable[[], object], clock: Callable[[], float]) -> float:
    with mock.patch("gpulab.execution.choice.core_count", lambda: count):
        return least_ms(action, clock)


def pocl_ms(name: str, grid: Shape, block: Shape, arrays: list[np.ndarray], n: int) -> float:
    if importlib.util.find_spec("pyopencl") is None:
        return math.nan
    import pyopencl as cl

    source = re.sub(r"(\w+)\.([xy])\b", lambda m: f"(int){OPENCL_INDICES[m[1]]}({'xy'.index(m[2])})", SOURCE)
    context = cl.Context(next(each for each in cl.get_platforms() if "Portable" in each.name).get_devices())
    queue, kernel = cl.CommandQueue(context), cl.Kernel(cl.Program(context, AS_OPENCL + source).build(), name)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    threads = tuple(np.multiply(grid, block).tolist())
    return least_ms(lambda: kernel(queue, threads, block, *buffers, np.int32(n)).wait())


def compare(name: str, grid: Shape, block: Shape, arrays: list[np.ndarray], n: int) -> float:
    """Prints a row, and gives gpulab's CPU time over PoCL's."""
    kernel, copies = gpulab.Kernel(SOURCE, name, {"GLOBAL": ""}), [array.copy() for array in arrays]
    plain = shared_library.load(PLAIN_C, "plain loops")["product" if "product" in name else name]

    def launch() -> None:
        kernel.run(grid, block, [*arrays, n])

    def loop() -> None:
        plain(*(ctypes.c_void_p(array.ctypes.data) for array in copies), n)

    for _ in range(RUNS):  # by when even the shortest has repaid compiling
        launch()
        loop()
    np.testing.assert_allclose(arrays[-1], copies[-1], rtol=1e-4)
    ours, theirs, in_c = least_ms(launch), pocl_ms(name, grid, block, arrays, n), least_ms(loop)
    one, two = (on_cores(count, launch, time.perf_counter) for count in (1, 2))
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {in_c:.1f} | {ours / theirs:.2f} | {one / two:.2f} |", flush=True)
    return ours / theirs


def large() -> None:
    n = 10 * 2**22
    arrays, kernel = [floats(n), floats(n), floats(n)], gpulab.Kernel(SOURCE, "vector_add", {"GLOBAL": ""})
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kernel.run(n // 256, 256, [*arrays, n])
    grown_mib = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / (
        2**20 if sys.platform == "darwin" else 1024
    )
    print(f"Writing an array of {4 * n / 2**20:.0f} MiB raises the peak memory by {grown_mib:.0f} MiB.")
    grid, block, (a, b, c), n = product(4096, 16)
    kernel = gpulab.Kernel(SOURCE, "tiled_product", {"GLOBAL": ""})
    seconds = least_ms(lambda: kernel.run(grid, block, [a, b, c, n]), time.perf_counter, 1) / 1000
    np.testing.assert_allclose(c.reshape(n, n)[::511], a.reshape(n, n)[::511] @ b.reshape(n, n), rtol=1e-4)
    print(f"A 4,096² tiled product takes {seconds:.0f} s on {os.cpu_count()} cores, compiling included.\n")


def main() -> None:
    if "--large" in sys.argv:
        large()
    print("| Kernel | gpulab, CPU ms | PoCL | Plain C | gpulab / PoCL | Two cores against one |")
    print("|---|--:|--:|--:|--:|--:|")
    *wide, _ = (compare(name, *launch) for name, launch in launches().items())
    print(f"\nGeometric mean of the wide kernels against PoCL: {math.prod(wide) ** (1 / len(wide)):.2f}")
    kernel, x = gpulab.Kernel(SOURCE, "vector_add", {"GLOBAL": ""}), floats(2**14)
    print(f"16,384 threads: {least_ms(lambda: kernel.run(64, 256, [x, x, x, 2**14]), runs=200):.2f} ms")


if __name__ == "__main__":
    main()
