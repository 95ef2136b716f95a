"""Stands in for CuPy. Every kernel takes (pointer, int) and 10 µs; its int can make it fault or crash."""

import ctypes
import os
from unittest.mock import MagicMock

import numpy as np
from numpy import arange, asarray, ndarray, uint32, zeros  # noqa: F401

PARAMETERS = np.array([[ord("P"), 8], [ord("O"), 4], [0, 0]], np.int32).tobytes()
FAULT, CRASH = 13, 14


class Pointer(int):
    def __add__(self, offset):
        return Pointer(offset)

    def copy_to_host(self, address, size):
        ctypes.memmove(address, PARAMETERS[self:], size)


def _run(grid, block, args, shared_mem):
    if args[1] == FAULT:
        raise RuntimeError("cudaErrorIllegalAddress")
    if args[1] == CRASH:
        os._exit(1)
    args[0][:] += args[1]


cuda, RawKernel, RawModule, get_default_memory_pool = MagicMock(), MagicMock(), MagicMock(), MagicMock()
cuda.runtime.getDeviceProperties.return_value = {"name": b"NVIDIA Test", "major": 9, "minor": 0}
cuda.Device().attributes = {"L2CacheSize": 16}
cuda.get_elapsed_time.return_value = 0.01
RawModule().get_global.return_value = Pointer()
RawModule().get_function.return_value = MagicMock(side_effect=_run, num_regs=8, shared_size_bytes=0, local_size_bytes=0)
