"""On a machine with a GPU, Triton, torch and Nsight Compute: `python measure.py > measured.json`."""

import csv
import json
import statistics
import subprocess
import sys

import torch
import triton
from cases import WITH_DOT, WITHOUT_DOT, Array

CASES = WITHOUT_DOT | WITH_DOT
REPEATS = 5


def on_gpu(argument: object) -> object:
    if not isinstance(argument, Array):
        return argument
    values = torch.arange(argument.size) * 7919 % argument.below if argument.below else torch.rand(argument.size)
    return values.to(getattr(torch, argument.dtype)).cuda()


def launch_all() -> None:
    for kernel, grid, args, defines in CASES.values():
        tensors = list(map(on_gpu, args))
        for _ in range(REPEATS):
            kernel[grid](*tensors, **defines)
    torch.cuda.synchronize()


def measure() -> dict[str, object]:
    """Nsight Compute empties the caches before each launch."""
    options = ["--csv", "--print-units=base", "--clock-control=none", "--metrics=gpu__time_duration.sum"]
    log = subprocess.check_output(["ncu", *options, sys.executable, __file__, "launch"], text=True)
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    times = [float(row["Metric Value"].replace(",", "")) / 1000 for row in rows]
    assert len(times) == REPEATS * len(CASES)
    medians = {name: statistics.median(times[k * REPEATS :][:REPEATS]) for k, name in enumerate(CASES)}
    return {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__, "microseconds": medians}


if __name__ == "__main__":
    if sys.argv[1:] == ["launch"]:
        launch_all()
    else:
        print(json.dumps(measure(), indent=2))
