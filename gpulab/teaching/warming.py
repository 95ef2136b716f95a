"""Pays the engine's one-time costs, so that nobody waits for them in class."""

import numpy as np

import gpulab

SOURCE = "__global__ void warm(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }"


def warm_engine() -> None:
    """Starts clang, and has Numba compile the simulator into its cache."""
    kernel = gpulab.Kernel(SOURCE)
    arguments = [np.zeros(1024, np.float32)]
    kernel.run(4, 256, arguments)
    kernel.check(4, 256, arguments)
    kernel.profile(4, 256, arguments)
