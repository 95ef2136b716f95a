"""The CPU's side of a comparison: three imagined CPUs, each a formula, and this computer, timed with NumPy."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

THIS_COMPUTER = "this computer (timed)"
# GFLOP/s and GB/s
IMAGINED = {"slow: 10 GFLOP/s": (10, 10), "middling: 100 GFLOP/s": (100, 30), "fast: 1,000 GFLOP/s": (1000, 100)}
ENOUGH_SECONDS = 0.02  # of repeats, from which the best is taken
MOST_SECONDS = 0.5  # a size that would take longer is not run


class Work(NamedTuple):
    """Two n × n matrices of floats in, and one out."""

    flops: Callable[[int], int]
    in_numpy: Callable[..., Any]


WORK = {"matrix product": Work(lambda n: 2 * n**3, np.matmul), "matrix sum": Work(lambda n: n**2, np.add)}


class CpuTime(NamedTuple):
    seconds: float
    method: str


def cpu_time(cpu: str, work: str, n: int) -> CpuTime:
    if cpu == THIS_COMPUTER:
        return _timed(work, n)
    gflops, gb_per_s = IMAGINED[cpu]
    computing, moving = WORK[work].flops(n) / gflops / 1e9, 12 * n**2 / gb_per_s / 1e9
    return max(CpuTime(computing, f"FLOP ÷ {gflops:,} GFLOP/s"), CpuTime(moving, f"bytes ÷ {gb_per_s} GB/s"))


@cache
def _timed(work: str, n: int) -> CpuTime:
    """The better of one thread and all: on a busy or rationed computer, threads that wait for each other crawl."""
    flops, in_numpy = WORK[work]
    if n > 256 and (expected := _timed(work, n // 2).seconds * flops(n) / flops(n // 2)) > MOST_SECONDS:
        return CpuTime(expected, "scaled up from a smaller size")
    a, b, c = np.ones((3, n, n), np.float32)
    with threadpool_limits(1):
        alone = _best_seconds(lambda: in_numpy(a, b, out=c))
    return CpuTime(min(alone, _best_seconds(lambda: in_numpy(a, b, out=c))), "timed with NumPy")


def _best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (sum(times) < ENOUGH_SECONDS and len(times) < 100):  # the first run is often slow
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
