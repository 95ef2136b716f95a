"""Refit the timing figures of a device to its measured launches.

    python scripts/fit.py [--device H100] [--sets course probes] [--figures NAME ...] [--rounds 4]

It prints the values to put into gpulab/devices/data. Each launch is traced once, on a small budget. The script then
measures how every error answers to every figure, and takes damped Gauss-Newton steps, which weigh a large error
little and pull each figure towards where it began. The figures that the assembler reads (fixed latencies) are not
fitted here: they are those that nvcc encodes.
"""

import argparse
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import gpulab
from gpulab import silicon
from gpulab.devices.hardware import FIGURES
from gpulab.silicon.accuracy import trace
from gpulab.silicon.library import UNSEEN_SETS
from gpulab.silicon.records import Measurement
from gpulab.timing import parts, profiler

FITTED = (
    "barrier_latency_cycles block_refill_cycles branch_cycles burst_cycles cold_constant_cycles parameter_cycles"
    " constant_latency_cycles drain_cycles dram_access_bytes dram_busy_cycles dram_efficiency dram_jitter_cycles"
    " dram_latency_cycles dram_queue_cycles dram_turnaround_cycles idle_request_cycles l1_fill_cycles"
    " l1_misses_in_flight l1_usable_share l1_writes_in_flight l2_bytes_per_cycle_per_sm l2_latency_cycles"
    " l1_miss_cycles l1_return_cycles l2_usable_share launch_overhead_us operand_read_cycles warp_start_cycles"
    " dram_row_miss_bytes l2_atomic_sector_cycles l2_merged_share l2_partial_share parameter_wait_share"
    " lg_queue_depth mio_queue_depth l2_write_sector_cycles l2_write_line_cycles warp_refill_cycles"
).split()
TRACE_WORK = 60_000
NUDGE = 0.25  # of a figure's logarithm
STALL_WEIGHT, OCCUPANCY_WEIGHT = 0.3, 0.5  # against the logarithm of the time
SMALL_ERROR = 0.05  # beyond this an error counts by its size, not by its square
PULL = 0.03
Vector = NDArray[np.float64]
Case = tuple[Measurement, profiler.TracedLaunch]


def errors(cases: Sequence[Case], device: gpulab.Device) -> Vector:
    """A row for each launch: its time, its achieved occupancy and its shares of the stalls."""
    rows = []
    for real, traced in cases:
        ours = profiler.time_launch(traced, device)
        total, real_total = sum(ours.stalls.values()), sum(real.stalls.values())
        stalls = [cycles / total - real.stalls.get(state, 0) / real_total for state, cycles in ours.stalls.items()]
        time, occupancy = ours.seconds * 1e6 / real.microseconds, ours.achieved_occupancy - real.achieved_occupancy
        rows.append([math.log(time), OCCUPANCY_WEIGHT * occupancy, *(STALL_WEIGHT * each for each in stalls)])
    return np.array(rows)


def moved(device: gpulab.Device, names: Sequence[str], logs: Vector) -> gpulab.Device:
    figures = {}
    for name, log in zip(names, logs, strict=True):
        value = min(getattr(device, name) * math.exp(log), FIGURES[name].metadata["most"])
        figures[name] = round(value) if FIGURES[name].type is int else float(f"{value:.3g}")
    return device.replace(**figures)


def fit(cases: Sequence[Case], device: gpulab.Device, names: Sequence[str], rounds: int) -> gpulab.Device:
    now = errors(cases, device)
    nudged = (errors(cases, moved(device, names, -NUDGE * unit)) for unit in np.eye(len(names)))
    slopes = np.stack([(now - each).ravel() / NUDGE for each in nudged], axis=1)
    logs = np.zeros(len(names))
    for _ in range(rounds):
        print(f"mean time error {abs(now[:, 0]).mean():.2%}, loss {abs(now).sum():.2f}", flush=True)
        weighed = slopes.T / np.maximum(abs(now.ravel()) / SMALL_ERROR, 1)
        step = np.linalg.solve(weighed @ slopes + PULL * np.eye(len(names)), -weighed @ now.ravel() - PULL * logs)
        logs += step.clip(-2 * NUDGE, 2 * NUDGE)
        now = errors(cases, moved(device, names, logs))
    print(f"mean time error {abs(now[:, 0]).mean():.2%}, loss {abs(now).sum():.2f}")
    return moved(device, names, logs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="H100")
    parser.add_argument("--sets", nargs="+", default=[name for name in silicon.SETS if name not in UNSEEN_SETS])
    parser.add_argument("--figures", nargs="+", default=FITTED)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--per-kernel", type=int, default=8, help="the most launches to take of each kernel")
    options = parser.parse_args()
    for name in set(UNSEEN_SETS).intersection(options.sets):
        parser.error(f"the set {name} is published as unseen, so nothing may be fitted to it")
    device, by_kernel = gpulab.device(options.device), {}
    for real in (each for name in options.sets for each in silicon.measured(name, device)):
        by_kernel.setdefault(real.launch.kernel, []).append(real)
    parts.SAMPLE_WORK = parts.WIDEST_WORK = TRACE_WORK
    chosen = (each for all_ in by_kernel.values() for each in all_[:: math.ceil(len(all_) / options.per_kernel)])
    fitted = fit([(real, trace(real.launch, device)) for real in chosen], device, options.figures, options.rounds)
    for name in options.figures:
        print(f"{name} = {getattr(fitted, name):g}  # was {getattr(device, name):g}")


if __name__ == "__main__":
    main()
