"""kernel[grid, block, stream, shared_bytes](*args), and kernel.forall(count)(*args)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np
from numba import cuda

from gpulab.emulation.numba.arrays import is_mapped, spend_copy
from gpulab.emulation.numba.streams import Stream, number_of
from gpulab.emulation.session import current
from gpulab.errors import CompileError
from gpulab.kernel import Kernel, Shape

FORALL_THREADS = 256  # Numba asks the driver for the size that gives the most occupancy


def configure(
    jitted: Any, griddim: Shape, blockdim: Shape, stream: Stream | int = 0, sharedmem: int = 0
) -> Callable[..., None]:
    def launch(*args: object) -> None:
        """Numba copies a host array to the GPU before the launch, and back after it."""
        if "_gpulab_kernel" not in vars(jitted):
            jitted._gpulab_kernel = Kernel(jitted)
        hosts = list(_host_arrays(args))
        for array, hint in hosts:
            if hint is not cuda.Out:
                spend_copy(array, "to_device", stream)
        passed = [
            each.value.copy() if isinstance(each, cuda.In) and hasattr(each.value, "copy") else each for each in args
        ]
        try:
            current().launch(jitted._gpulab_kernel, griddim, blockdim, passed, sharedmem, number_of(stream))
        except CompileError as error:
            if isinstance(error.__cause__, numba.NumbaError):  # which a course's tests may expect
                raise error.__cause__.with_traceback(None) from None
            raise
        for array, hint in hosts:
            if hint is not cuda.In:
                spend_copy(array, "to_host", stream)

    return launch


def _host_arrays(args: Sequence[object]) -> Iterator[tuple[np.ndarray, type]]:
    for each in args:
        is_hinted = isinstance(each, cuda.In | cuda.Out | cuda.InOut)
        value = getattr(each, "value") if is_hinted else each  # noqa: B009
        if isinstance(value, tuple):
            yield from _host_arrays(value)
        elif isinstance(value, np.ndarray) and not is_mapped(value):
            yield value, type(each) if is_hinted else cuda.InOut


def forall(jitted: Any, ntasks: int, tpb: int = 0, stream: Stream | int = 0, sharedmem: int = 0) -> Callable[..., None]:
    if ntasks < 0:
        raise ValueError(f"forall needs a count of 0 or more, not {ntasks}.")
    threads = tpb or FORALL_THREADS
    return configure(jitted, -(-ntasks // threads), threads, stream, sharedmem) if ntasks else lambda *args: None
