"""The CPU time of a launch in gpulab, beside Triton's own interpreter. Each has a process, and an empty cache."""

import json
import os
import subprocess
import sys
import tempfile
import time

REPEATS = 2  # after the first


def cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])  # with the compilers that it has started


def measure() -> dict[str, list[float]]:
    """For each kernel, the first launch and the quickest later one."""
    import kernels
    import torch

    x, half = torch.rand(2**20), torch.rand(256, 256).half()
    out, product = torch.empty_like(x), torch.empty(256, 256)
    launches = {
        "add, 2**20 floats": lambda: kernels.add[(1024,)](x, x, out, 2**20, BLOCK=1024),
        "softmax, 1024 x 1024": lambda: kernels.softmax[(1024,)](x, out, 1024, BLOCK=1024),
        "product, 256 x 256 halves": lambda: kernels.product[4, 4](half, half, product, 256, 64, 32, "tf32"),
    }
    times: dict[str, list[float]] = {name: [] for name in launches}
    for name, launch in launches.items():
        for _ in range(1 + REPEATS):
            start = cpu_seconds()
            launch()
            times[name].append(cpu_seconds() - start)
    return {name: [first, min(later)] for name, (first, *later) in times.items()}


def main() -> None:
    for title, command, interpret in (("gpulab", ["-m", "gpulab", "run"], "0"), ("Triton's interpreter", [], "1")):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"TRITON_INTERPRET": interpret, "TRITON_CACHE_DIR": cache}
            output = subprocess.check_output([sys.executable, *command, __file__, "--", "measure"], env=environment)
        for name, (first, later) in json.loads(output).items():
            print(f"{title:22} {name:28} first {first:6.2f} s   later {later:6.3f} s")


if __name__ == "__main__":
    if "measure" in sys.argv:
        print(json.dumps(measure()))
    else:
        main()
