"""Times the cases on this machine's GPU, with numba-cuda and Nsight Compute: python measure.py h200.json

Each time is the median of three launches, with cold caches and the GPU's own clocks.
"""

import csv
import importlib.metadata
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

np.row_stack = np.vstack  # numba-cuda imports it, and NumPy 2.5 has dropped it

from cases import HELD_OUT, TUNING  # noqa: E402
from numba import cuda  # noqa: E402

CASES = TUNING | HELD_OUT
REPEATS = 3
METRICS = {"gpu__time_duration.sum": "nanoseconds", "smsp__inst_executed.sum": "instructions"}


def launch_all():
    for make in CASES.values():
        kernel, grid, block, args = make()
        args = [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in args]
        for _ in range(REPEATS):
            kernel[grid, block](*args)
    cuda.synchronize()


def measure(path):
    options = ["--clock-control", "none", "--csv", "--print-units", "base", "--metrics", ",".join(METRICS)]
    printed = subprocess.check_output(["ncu", *options, sys.executable, __file__], text=True)
    rows = list(csv.DictReader(line for line in printed.splitlines() if line.startswith('"')))

    def median(number, metric):
        own = (row for row in rows if int(row["ID"]) // REPEATS == number and row["Metric Name"] == metric)
        return statistics.median(float(row["Metric Value"].replace(",", "")) for row in own)

    cases = {name: {key: median(at, metric) for metric, key in METRICS.items()} for at, name in enumerate(CASES)}
    versions = {name: importlib.metadata.version(name) for name in ("numba", "numba-cuda")}
    Path(path).write_text(json.dumps({"gpu": str(cuda.gpus[0].name), **versions, "cases": cases}, indent=1) + "\n")


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else launch_all()
