"""How soon a Numba kernel gives a result, and `run` beside Numba's simulator: python benchmarks/numba_kernels/speed.py

Times are CPU time, with that of clang. The first result counts from the start of a new Python, with its imports.
"""

import os
import resource
import subprocess
import sys
import time

SOURCE = """
import math
from numba import cuda

@cuda.jit
def scale(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] = {factor} * math.sqrt(x[i])
"""


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def timed(function, *args):
    started = cpu_seconds()
    function(*args)
    return cpu_seconds() - started


def first_and_edited():
    import numpy as np

    import gpulab

    def run(factor):
        gpulab.Kernel(SOURCE.format(factor=factor)).run(4, 256, [np.ones(1000, np.float32)])

    run(time.time())
    print(f"first result   {cpu_seconds():.2f} s   target 3 s")
    print(f"edited kernel  {sorted(timed(run, factor) for factor in range(5))[2]:.2f} s   target 0.5 s")


def launches():
    from cases import floats, saxpy, tiled_product

    yield "saxpy, 16,384 threads", saxpy, 64, 256, [2.0, floats(16384), floats(16384)]
    yield "tiled product, 64 × 64", tiled_product, (4, 4), (16, 16), [floats(64, 64) for _ in range(3)]


def simulator():
    for _, kernel, grid, block, args in launches():
        print(timed(kernel[grid, block], *args))


def beside_the_simulator():
    import gpulab

    printed = subprocess.check_output(
        [sys.executable, __file__, "simulator"], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    )
    for (name, function, *launch), theirs in zip(launches(), map(float, printed.split()), strict=True):
        kernel = gpulab.Kernel(function)
        ours = min(timed(kernel.run, *launch) for _ in range(6))
        print(f"{name}: simulator {theirs:.1f} s, run {1e3 * ours:.1f} ms, {theirs / ours:,.0f} times faster")


if __name__ == "__main__":
    if sys.argv[1:] == ["simulator"]:
        simulator()
    else:
        first_and_edited()
        beside_the_simulator()
