"""Hiding memory latency with warps: one scheduler cycle by cycle, and Little's law beside the simulation."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpulab import LazyArray
from gpulab.charts import Axis, Bars, Color, Line, Listing, Plot, Points, Readout, Readouts, Rows, Series, profiles
from gpulab.charts.formats import number
from gpulab.devices import WARP_SIZE, Device, device
from gpulab.timing.profile import Profile
from gpulab.widgets import Choice, Lab, Slider, Steps, simulate
from gpulab.widgets.labs import _curves, _scheduler
from gpulab.widgets.simulation import Simulation, curve, measured_kernel, remembered

BYTES_PER_THREAD = {"daxpy": 24, "vector_add": 12}  # two loads and a store
WARPS = (8, 16, 24, 32, 48, 64)


class LatencyLab(Lab):
    """More warps, or slower memory, on an H100."""

    title = "Hiding latency"
    warps = Steps("Warps per SM", WARPS, value=16)
    latency = Steps("Memory latency", {"half": 0.5, "as built": 1, "double": 2, "4 times": 4}, value=1)
    cycle = Slider("Cycle in the close-up", 0, _scheduler.CYCLES - 1, value=12)
    kernel = Choice("Kernel", list(BYTES_PER_THREAD))

    def draw(self) -> Rows:
        h100, name = device("H100"), self.kernel
        gpu = h100.replace(dram_latency_cycles=round(self.latency * h100.dram_latency_cycles))
        profile, measured = _run(name, self.warps, gpu)
        self.profile = profile
        figures = [
            *profiles.headline(profile, measured).items[:2],
            Readout("Resident warps", f"{profile.resident_warps:.1f}", "per scheduler, on average"),
            Readout("Eligible warps", f"{profile.eligible_warps:.2f}", "able to issue in a cycle"),
            Readout("Issued warps", f"{profile.issued_warps:.2f}", "at most 1 a cycle"),
        ]
        return [
            profiles.diagnose(profile),
            Readouts("", figures),
            {
                "Cycle by cycle": [
                    _scheduler.close_up(profile, self.cycle),
                    profiles.warp_timeline(profile, height=160),
                ],
                "Little's law": lambda: [(_bandwidth(name, profile), _threads(name, profile))],
                "States explained": lambda: [profiles.warp_states(profile, measured), profiles.state_guide(profile)],
                "Kernel": [Listing("Source", profile.source, remarks=profiles.waits(profile))],
            },
        ]


def _run(name: str, warps: int, gpu: Device) -> Simulation:
    shared_bytes = _curves.ballast(gpu, warps)
    return _daxpy(shared_bytes, gpu) if name == "daxpy" else _curves.vector_add(_curves.BLOCK, None, shared_bytes, gpu)


@remembered
def _daxpy(shared_bytes: int, gpu: Device) -> Simulation:
    n = _curves.ELEMENTS
    args = [n, 2.0, LazyArray(n, np.float64), LazyArray(n, np.float64)]
    return simulate(
        measured_kernel("daxpy"), n // _curves.BLOCK, _curves.BLOCK, args, shared_bytes=shared_bytes, device=gpu
    )


def threads_needed(gpu: Device, bytes_per_thread: int) -> float:
    """Little's law: bandwidth x latency must be under way at once, at the latency of an idle memory."""
    latency_seconds = gpu.dram_latency_cycles / (gpu.clock_mhz * 1e6)
    return gpu.dram_gb_per_s * 1e9 * latency_seconds / bytes_per_thread


def _bandwidth(name: str, now: Profile) -> Plot:
    gpu = now.device
    enough, most = threads_needed(gpu, BYTES_PER_THREAD[name]) / WARP_SIZE / gpu.sm_count, gpu.max_warps_per_sm
    corners = [0, min(enough, most), most]
    marks: list[Any] = [
        Line(
            "Little's law",
            corners,
            [gpu.dram_gb_per_s * min(1, warps / enough) for warps in corners],
            Color.MUTED,
            dashed=True,
        ),
        *curve("simulated", {warps: _run(name, warps, gpu) for warps in WARPS}, _curves.gb_per_s, Color.MEMORY),
        Points.now(now.occupancy.warps, now.dram_gb_per_s, label=""),
    ]
    x = Axis("Warps per SM", ticks=(0, *WARPS))
    y = Axis("DRAM traffic (GB/s)", high=1.08 * gpu.dram_gb_per_s)
    return Plot("Bandwidth", x, y, marks, note=profiles.estimate(gpu), height=230, width=470)


def _threads(name: str, now: Profile) -> Bars:
    gpu = now.device
    threads = {
        "Needed": threads_needed(gpu, BYTES_PER_THREAD[name]),
        "Resident now": now.occupancy.warps * WARP_SIZE * gpu.sm_count,
        "Most it can hold": gpu.max_threads_per_sm * gpu.sm_count,
    }
    series = Series("", [amount / 1000 for amount in threads.values()], [Color.MEMORY, Color.WARPS, Color.OVERHEAD])
    note = f"needed = {number(gpu.dram_gb_per_s)} GB/s × {gpu.dram_latency_cycles / gpu.clock_mhz * 1000:.0f} ns ÷ {BYTES_PER_THREAD[name]} B"
    return Bars("Threads", Axis("On the whole GPU (thousands)"), list(threads), [series], note=note, width=346)
