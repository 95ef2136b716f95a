"""Numba kernels as students write them, each with one launch. It imports nothing of gpulab's, so a GPU can run it.

TUNING may guide changes to the front end. HELD_OUT is only ever scored as a whole.
"""

import math

import numpy as np
from numba import cuda, float32, int32
from numba.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32

TILE = 16
FULL = 0xFFFFFFFF


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(0).random(shape, dtype)


def integers(high, *shape):
    return np.random.default_rng(1).integers(high, size=shape, dtype=np.int32)


@cuda.jit
def column_sums(a, out):
    j = cuda.grid(1)
    total = float32(0)
    for i in range(a.shape[0]):
        total += a[i, j]
    out[j] = total


@cuda.jit
def strided_difference(x, out):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[i] = x[i] - x[i - 1]


@cuda.jit
def horner(x, coefficients):
    i = cuda.grid(1)
    value = float32(0)
    for k in range(coefficients.size):
        value = value * x[i] + coefficients[k]
    x[i] = value


@cuda.jit
def distances(a, b, out):
    j, i = cuda.grid(2)
    total = 0.0
    for k in range(a.shape[1]):
        difference = a[i, k] - b[k, j]
        total += difference * difference
    out[i, j] = total


@cuda.jit
def block_scan(x):
    tile, t = cuda.shared.array(256, float32), cuda.threadIdx.x
    tile[t] = x[cuda.grid(1)]
    step = 1
    while step < cuda.blockDim.x:
        cuda.syncthreads()
        value = tile[t - step] if t >= step else float32(0)
        cuda.syncthreads()
        tile[t] += value
        step *= 2
    x[cuda.grid(1)] = tile[t]


@cuda.jit
def pool(a, out):
    j, i = cuda.grid(2)
    best = a[2 * i, 2 * j]
    for y in range(2):
        for x in range(2):
            best = max(best, a[2 * i + y, 2 * j + x])
    out[i, j] = best


@cuda.jit
def logistic(x, trips):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(trips):
        value = float32(3.7) * value * (float32(1) - value)
    x[i] = value


TUNING = {
    "column_sums": lambda: (column_sums, 64, 256, [floats(1024, 16384), floats(16384)]),
    "strided_difference": lambda: (strided_difference, 264, 256, [floats(2**23), floats(2**23)]),
    "horner": lambda: (horner, 4096, 256, [floats(2**20), floats(64)]),
    "distances": lambda: (distances, (32, 128), (32, 8), [floats(1024, 128), floats(128, 1024), floats(1024, 1024)]),
    "block_scan": lambda: (block_scan, 16384, 256, [floats(2**22)]),
    "pool": lambda: (pool, (64, 256), (32, 8), [floats(4096, 4096), floats(2048, 2048)]),
    "logistic": lambda: (logistic, 4096, 256, [floats(2**20), 500]),
}


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def swapped_add(a, b, out):
    row, col = cuda.grid(2)
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = a[row, col] + b[row, col]


@cuda.jit
def direct_product(a, b, c):
    col, row = cuda.grid(2)
    if row < c.shape[0] and col < c.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, col]
        c[row, col] = total


@cuda.jit
def tiled_product(a, b, c):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    total = float32(0)
    for part in range(a.shape[1] // TILE):
        left[y, x] = a[row, part * TILE + x]
        right[y, x] = b[part * TILE + y, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, col] = total


@cuda.jit
def transpose(a, out):
    tile = cuda.shared.array((32, 33), float32)
    x, y, left, top = cuda.threadIdx.x, cuda.threadIdx.y, 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    for k in range(0, 32, 8):
        tile[y + k, x] = a[top + y + k, left + x]
    cuda.syncthreads()
    for k in range(0, 32, 8):
        out[left + y + k, top + x] = tile[x, y + k]


@cuda.jit
def tree_sum(x, sums):
    tile, t = cuda.shared.array(256, float32), cuda.threadIdx.x
    tile[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    half = cuda.blockDim.x // 2
    while half > 0:
        if t < half:
            tile[t] += tile[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = tile[0]


@cuda.jit
def shuffled_dot(x, y, out):
    total = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i] * y[i]
    step = 16
    while step > 0:
        total += cuda.shfl_down_sync(FULL, total, step)
        step //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(out, 0, total)


@cuda.jit
def histogram(values, counts):
    own, t = cuda.shared.array(256, int32), cuda.threadIdx.x
    own[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, t, own[t])


@cuda.jit
def heat(old, new):
    j, i = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


@cuda.jit
def blur(image, weights, out):
    j, i = cuda.grid(2)
    total = float32(0)
    for y in range(weights.shape[0]):
        for x in range(weights.shape[1]):
            total += weights[y, x] * image[i + y, j + x]
    out[i, j] = total


@cuda.jit
def mandelbrot(out, limit):
    j, i = cuda.grid(2)
    c, z, n = complex(3 * j / out.shape[1] - 2, 2 * i / out.shape[0] - 1), 0j, 0
    while n < limit and z.real * z.real + z.imag * z.imag < 4:
        z, n = z * z + c, n + 1
    out[i, j] = n


@cuda.jit
def waves(x, out):
    i = cuda.grid(1)
    out[i] = math.exp(-x[i] * x[i]) * math.sin(10.0 * x[i]) + math.sqrt(x[i])


@cuda.jit
def gravity(positions, forces):
    i = cuda.grid(1)
    fx = fy = float32(0)
    for j in range(positions.shape[0]):
        dx, dy = positions[j, 0] - positions[i, 0], positions[j, 1] - positions[i, 1]
        inverse = float32(1) / math.sqrt(dx * dx + dy * dy + float32(0.01))
        fx += dx * inverse**3
        fy += dy * inverse**3
    forces[i, 0], forces[i, 1] = fx, fy


@cuda.jit
def darts(states, trips, hits):
    i, inside = cuda.grid(1), 0
    for _ in range(trips):
        x, y = xoroshiro128p_uniform_float32(states, i), xoroshiro128p_uniform_float32(states, i)
        if x * x + y * y <= 1:
            inside += 1
    hits[i] = inside


@cuda.jit
def gather(table, indices, out):
    i = cuda.grid(1)
    out[i] = table[indices[i]]


def seeds(count):
    return np.random.default_rng(2).integers(2**63, size=2 * count, dtype=np.uint64).view(xoroshiro128p_dtype)


HELD_OUT = {
    "saxpy": lambda: (saxpy, 2**16, 256, [2.0, floats(2**24), floats(2**24)]),
    "swapped_add": lambda: (swapped_add, (128, 128), (16, 16), [floats(2048, 2048) for _ in range(3)]),
    "direct_product": lambda: (direct_product, (64, 64), (16, 16), [floats(1024, 1024) for _ in range(3)]),
    "tiled_product": lambda: (tiled_product, (64, 64), (16, 16), [floats(1024, 1024) for _ in range(3)]),
    "transpose": lambda: (transpose, (128, 128), (32, 8), [floats(4096, 4096), floats(4096, 4096)]),
    "tree_sum": lambda: (tree_sum, 2**15, 256, [floats(2**23), floats(2**15)]),
    "shuffled_dot": lambda: (shuffled_dot, 1056, 256, [floats(2**24), floats(2**24), floats(1)]),
    "histogram": lambda: (histogram, 1056, 256, [integers(256, 2**24), np.zeros(256, np.int32)]),
    "heat": lambda: (heat, (64, 256), (32, 8), [floats(2048, 2048, dtype=np.float64) for _ in range(2)]),
    "blur": lambda: (blur, (64, 256), (32, 8), [floats(2052, 2052), floats(5, 5), floats(2048, 2048)]),
    "mandelbrot": lambda: (mandelbrot, (48, 128), (32, 8), [integers(1, 1024, 1536), 256]),
    "waves": lambda: (waves, 2**15, 256, [floats(2**23), floats(2**23)]),
    "gravity": lambda: (gravity, 64, 128, [floats(8192, 2), floats(8192, 2)]),
    "darts": lambda: (darts, 1024, 256, [seeds(2**18), 100, integers(1, 2**18)]),
    "gather": lambda: (gather, 2**14, 256, [floats(2**24), integers(2**24, 2**22), floats(2**22)]),
}
