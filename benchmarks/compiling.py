"""How long does a source take to compile when it is not in the cache, as when a slider changes a define?"""

import os
import statistics
import time
import uuid

import gpulab

TARGET_MS = 70
REPEATS = 7

VECTOR_ADD = """
__global__ void add(const float* a, const float* b, float* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}"""
TILED_PRODUCT = """
__global__ void product(const float* a, const float* b, float* c, int n) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = 16 * blockIdx.y + y, column = 16 * blockIdx.x + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}"""
SOURCES = {
    "vector add": (VECTOR_ADD, TARGET_MS),
    "tiled product": (TILED_PRODUCT, TARGET_MS),
    "vector add with <cuda_fp16.h>": ("#include <cuda_fp16.h>" + VECTOR_ADD, None),
    "vector add with <iostream>": ("#include <iostream>" + VECTOR_ADD, None),
}


def cpu_seconds() -> float:
    """Of Python and of clang."""
    return time.process_time() + os.times().children_user + os.times().children_system


def compile_ms(source: str, times: int = 3) -> float:
    """The mean of a few, since the system counts a child's time in steps of 10 ms."""
    start = cpu_seconds()
    for _ in range(times):
        gpulab.Kernel(source, defines={"NEVER_SEEN": uuid.uuid4().hex})
    return 1000 * (cpu_seconds() - start) / times


if __name__ == "__main__":
    for name, (source, target_ms) in SOURCES.items():
        median_ms = statistics.median(compile_ms(source) for _ in range(REPEATS))
        print(f"{name}: {median_ms:.0f} ms of CPU" + (f" (target {target_ms} ms)" if target_ms else ""))
