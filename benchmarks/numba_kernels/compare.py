"""gpulab's times for Numba kernels beside an H200's: python benchmarks/numba_kernels/compare.py [tuning]"""

import json
import statistics
import sys
from pathlib import Path

from cases import HELD_OUT, TUNING

import gpulab

TARGET = 0.15

if __name__ == "__main__":
    measured, errors = json.loads(Path(__file__).with_name("h200.json").read_text())["cases"], []
    for name, make in (TUNING if sys.argv[1:] == ["tuning"] else HELD_OUT).items():
        kernel, *launch = make()
        profile, real = gpulab.Kernel(kernel).profile(*launch, device="H200"), measured[name]
        errors.append(profile.seconds * 1e9 / real["nanoseconds"] - 1)
        instructions = profile.counters["smsp__inst_executed.sum"] / real["instructions"] - 1
        print(
            f"{name:20} {real['nanoseconds'] / 1e3:9.1f} µs  time {errors[-1]:+.0%}  instructions {instructions:+.0%}"
        )
    median = statistics.median(map(abs, errors))
    print(f"median time error {median:.1%}   target {TARGET:.0%}   {'met' if median <= TARGET else 'MISSED'}")
