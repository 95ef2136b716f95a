"""Chains of dependent arithmetic, whose latency is so short that a few warps cover it."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpulab import LazyArray
from gpulab.charts import Axis, Color, Listing, Plot, Points, Rows, profiles
from gpulab.devices import WARP_SIZE, device
from gpulab.timing.profile import Profile
from gpulab.widgets import Lab, Slider, Steps, simulate
from gpulab.widgets.labs import _scheduler
from gpulab.widgets.simulation import Simulation, curve, measured_kernel, remembered

WARPS = (1, 2, 4, 16)  # per scheduler, as measured
STEPS = 256


class ChainsLab(Lab):
    """Independent multiply-add chains in a thread against warps on a scheduler, on an H100."""

    title = "Chains of arithmetic"
    chains = Steps("Chains per thread", (1, 2, 4))
    warps = Steps("Warps per scheduler", WARPS)
    cycle = Slider("Cycle in the close-up", 0, _scheduler.CYCLES - 1, value=12)

    def draw(self) -> Rows:
        chains, warps = self.chains, self.warps
        profile, measured = _run(chains, warps)
        self.profile = profile
        return [
            profiles.diagnose(profile),
            profiles.headline(profile, measured),
            _scheduler.close_up(profile, self.cycle),
            {
                "Warp states": [(profiles.warp_states(profile, measured, most=4), profiles.schedulers(profile))],
                "Throughput": lambda: [_throughput(chains, warps, profile)],
                "Kernel": [Listing("Source", profile.source, kernel="fma_chains", note=f"CHAINS = {chains}")],
            },
        ]


@remembered
def _run(chains: int, warps: int) -> Simulation:
    gpu = device("H100")
    threads = warps * gpu.schedulers_per_sm * WARP_SIZE
    block = min(threads, gpu.max_threads_per_block)
    grid = gpu.sm_count * threads // block
    args = [LazyArray(grid * block, np.float32), 0.5, 1.0, STEPS]
    return simulate(measured_kernel("fma_chains", CHAINS=chains), grid, block, args)


def _throughput(chains: int, warps: int, now: Profile) -> Plot:
    def share_of_peak(run: Any) -> float:
        """Every launch here does the same work in each thread."""
        launch = getattr(run, "launch", run)
        flops = now.flops["fp32"] * (launch.grid[0] * launch.block[0]) / (now.grid[0] * now.block[0])
        return 100 * flops / run.seconds / now.device.peak_fp32_flops

    marks = curve("simulated", {each: _run(chains, each) for each in WARPS}, share_of_peak, Color.COMPUTE)
    x = Axis("Warps per scheduler", log=True, ticks=(1, 2, 4, 8, 16))
    y = Axis("Share of the FP32 peak (%)", high=108, ticks=range(0, 101, 25))
    return Plot("Throughput", x, y, [*marks, Points.now(warps, share_of_peak(now), label="")], note="estimate")
