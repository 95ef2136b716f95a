"""The CPU's side of a comparison: three imagined CPUs, each a formula, and this computer, timed with NumPy."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

THIS_COMPUTER = "this computer (timed)"
IMAGINED = {
    "slow: 10 GFLOP/s": (10, 10),
    "middling: 100 GFLOP/s": (100, 30),
    "fast: 1,000 GFLOP/s": (1000, 100),
}  # and GB/s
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
    return (
        CpuTime(computing, f"FLOP ÷ {gflops:,} GFLOP/s")
        if computing > moving
        else CpuTime(moving, f"bytes ÷ {gb_per_s} GB/s")
    )


@cache
def _timed(work: str, n: int) -> CpuTime:
    flops, in_numpy = WORK[work]
    if n > 256 and (expected := _timed(work, n // 2).seconds * flops(n) / flops(n // 2)) > MOST_SECONDS:
        return CpuTime(expected, "scaled up from a smaller size")
    a, b, c = np.ones((3, n, n), np.float32)
    times: list[float] = []
    while len(times) < 2 or (sum(times) < ENOUGH_SECONDS and len(times) < 100):  # the first run is often slow
        start = time.perf_counter()
        in_numpy(a, b, out=c)
        times.append(time.perf_counter() - start)
    return CpuTime(min(times), "timed with NumPy")
