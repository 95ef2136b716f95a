"""Triton kernels of the kinds that courses teach. No constant of the timing model was fitted to them."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def gelu(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n).to(tl.float32)
    tl.store(out + at, 0.5 * value * (1 + tl.erf(value * 0.70710678)), at < n)


@triton.jit
def dropout(x, out, n, share, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, at) > share
    tl.store(out + at, tl.where(kept, tl.load(x + at, at < n) / (1 - share), 0.0), at < n)


@triton.jit
def total(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + at, at < n, other=0.0)))


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, other=-float("inf"))
    raised = tl.exp(row - tl.max(row))
    tl.store(out + at, raised / tl.sum(raised), column < width)


@triton.jit
def layer_norm(x, weight, bias, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(x + at, inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(out + at, centred * scale * tl.load(weight + column, inside) + tl.load(bias + column, inside), inside)


@triton.jit
def cross_entropy(logits, labels, loss, width, BLOCK: tl.constexpr):
    row = logits + tl.program_id(0) * width
    top, summed = -float("inf"), 0.0
    for start in range(0, width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        part = tl.load(row + column, column < width, other=-float("inf"))
        higher = tl.maximum(top, tl.max(part))
        summed = summed * tl.exp(top - higher) + tl.sum(tl.exp(part - higher))
        top = higher
    tl.store(loss + tl.program_id(0), top + tl.log(summed) - tl.load(row + tl.load(labels + tl.program_id(0))))


@triton.jit
def running_sum(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.cumsum(tl.load(x + at), 0))


@triton.jit
def transpose(x, out, n, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)
    tile = tl.load(x + row[:, None] * n + column[None, :])
    tl.store(out + column[:, None] * n + row[None, :], tl.trans(tile))


@triton.jit
def column_sums(x, out, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, height, ROWS):
        sums += tl.load(x + (start + tl.arange(0, ROWS))[:, None] * width + column[None, :])
    tl.store(out + column, tl.sum(sums, 0))


@triton.jit
def embedding(table, tokens, out, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    token = tl.load(tokens + tl.program_id(0))
    tl.store(out + tl.program_id(0) * WIDTH + column, tl.load(table + token * WIDTH + column))


@triton.jit
def blur(x, out, n, RADIUS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    summed = tl.zeros((BLOCK,), tl.float32)
    for step in tl.static_range(-RADIUS, RADIUS + 1):
        summed += tl.load(x + at + step, (at + step >= 0) & (at + step < n), other=0.0)
    tl.store(out + at, summed / (2 * RADIUS + 1), at < n)


@triton.jit
def logistic_map(x, out, trips, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at)
    for _ in range(trips):
        value = 3.7 * value * (1 - value)
    tl.store(out + at, value)


@triton.jit
def sort_rows(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.sort(tl.load(x + at)))


@triton.jit
def product(a, b, out, n, TILE: tl.constexpr, DEPTH: tl.constexpr, PRECISION: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        k = start + tl.arange(0, DEPTH)
        left = tl.load(a + row[:, None] * n + k[None, :])
        right = tl.load(b + k[:, None] * n + column[None, :])
        sums = tl.dot(left, right, sums, input_precision=PRECISION)
    tl.store(out + row[:, None] * n + column[None, :], sums)


@triton.jit
def attention(q, k, v, out, length, WIDTH: tl.constexpr, TILE: tl.constexpr):
    tile = tl.program_id(1) * length * WIDTH + tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = tile + tl.program_id(0) * TILE * WIDTH
    queries = tl.load(q + own)
    top, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start * WIDTH))) * WIDTH**-0.5
        higher = tl.maximum(top, tl.max(scores, 1))
        raised, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        weight = weight * fade + tl.sum(raised, 1)
        mixed = tl.dot(raised.to(queries.dtype), tl.load(v + tile + start * WIDTH), mixed * fade[:, None])
        top = higher
    tl.store(out + own, mixed / weight[:, None])
