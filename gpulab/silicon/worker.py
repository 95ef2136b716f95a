"""The process that touches the GPU: `python -m gpulab.silicon.worker MODE JOBS RESULTS`.

A fault spoils a CUDA context for good, and Nsight Compute must start the program that it profiles, so launches
run here and not in the user's process. The worker writes a line for each launch and stops at the first that fails.
"""

import faulthandler
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from gpulab.silicon import arguments, parameters

REPEATS = 9
DEFAULT_SHARED_BYTES = 48 * 1024

# Reads a buffer much larger than L2. It then waits, so that the launch is queued before the GPU is ready for it.
PREPARE = """
extern "C" __global__ void gpulab_prepare(int4* buffer, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        if (buffer[i].x) buffer[i].y = 1;
    long long start = clock64();
    while (blockIdx.x == 0 && threadIdx.x == 0 && clock64() - start < 1000000) {}
}
"""


class Loaded:
    """A job's kernel and arguments, on the GPU."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        cupy.get_default_memory_pool().free_all_blocks()  # so that where arrays lie does not depend on earlier jobs
        if "cubin" in job:
            self.module = cupy.RawModule(path=job["cubin"])
        else:
            self.module = cupy.RawModule(
                code=job["source"], options=tuple(job["options"]), name_expressions=[job["symbol"]]
            )
        self.function = self.module.get_function(job["symbol"])
        if job["shared_bytes"] + self.function.shared_size_bytes > DEFAULT_SHARED_BYTES:
            self.function.max_dynamic_shared_size_bytes = job["shared_bytes"]
        values = _upload(job["files"]) if "files" in job else arguments.build(job["args"], cupy)
        self.args = parameters.fit(values, self._parameters())
        self.arrays = [value for value in self.args if isinstance(value, cupy.ndarray)]

    def _parameters(self) -> list[tuple[str, int]]:
        table, found = self.module.get_global("gpulab_parameters"), list[tuple[str, int]]()
        while True:
            pair = np.zeros(2, np.int32)
            (table + pair.nbytes * len(found)).copy_to_host(pair.ctypes.data, pair.nbytes)
            kind, size = pair.tolist()
            if not kind:
                return found
            found.append((chr(kind), size))

    def launch(self) -> None:
        self.function(tuple(self.job["grid"]), tuple(self.job["block"]), self.args, shared_mem=self.job["shared_bytes"])


def _upload(files: list[str]) -> list[Any]:
    """An array that is passed twice is one file, and stays one array."""
    loaded = {file: np.load(file) for file in files}
    uploaded = {file: cupy.asarray(value) if value.ndim else value[()] for file, value in loaded.items()}
    return [uploaded[file] for file in files]


def time_with_events(loaded: Loaded) -> dict[str, Any]:
    """Every repeat starts from the same arrays, since their contents may steer the kernel."""
    originals = [array.copy() for array in loaded.arrays]
    loaded.launch()
    sums = [float(array.sum(dtype="float64")) for array in loaded.arrays]
    prepare = cupy.RawKernel(PREPARE, "gpulab_prepare")
    buffer = cupy.zeros(8 * cupy.cuda.Device().attributes["L2CacheSize"], "uint8")

    def microseconds(evicted_bytes: int) -> float:
        for array, original in zip(loaded.arrays, originals, strict=True):
            array[...] = original
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        if not evicted_bytes:
            loaded.launch()
        prepare((1024,), (256,), (buffer, np.int32(evicted_bytes // 16)))
        start.record()
        loaded.launch()
        end.record()
        end.synchronize()
        return 1000 * cupy.cuda.get_elapsed_time(start, end)

    cold, warm = (round(statistics.median(microseconds(n) for _ in range(REPEATS)), 2) for n in (buffer.size, 0))
    return {
        "microseconds": cold,
        "event_microseconds": cold,
        "warm_event_microseconds": warm,
        "registers": loaded.function.num_regs,
        "static_shared_bytes": loaded.function.shared_size_bytes,
        "stack_bytes": loaded.function.local_size_bytes,
        "sums": [total if np.isfinite(total) else None for total in sums],
    }


def launch_for_ncu(loaded: Loaded) -> dict[str, Any]:
    cupy.get_default_memory_pool().free_all_blocks()  # ncu saves and restores all that is allocated
    loaded.launch()
    cupy.cuda.Device().synchronize()
    return {}


MODES: dict[str, Callable[[Loaded], dict[str, Any]]] = {"events": time_with_events, "ncu": launch_for_ncu}


def main(mode: str, jobs: str, results: str) -> None:
    with Path(results).open("w", buffering=1) as lines:
        for job in json.loads(Path(jobs).read_bytes()):
            faulthandler.dump_traceback_later(job["timeout_seconds"], exit=True)
            try:
                print(json.dumps(MODES[mode](Loaded(job))), file=lines)
            except Exception as error:
                print(json.dumps({"failed": str(error), "kind": type(error).__name__}), file=lines)
                return


if __name__ == "__main__":
    main(*sys.argv[1:])
