"""Learn how GPUs run code: real CUDA, run on the CPU and timed on a simulated SM.

    kernel = gpulab.Kernel(source)
    kernel.run(grid, block, args)       # what it computes
    kernel.check(grid, block, args)     # what is wrong with it
    kernel.profile(grid, block, args)   # how long it takes, and why

The labs are in gpulab.widgets, and `%load_ext gpulab` gives a notebook the %%cuda cell.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gpulab.devices import DEVICE_NAMES, Device, Occupancy, device, occupancy
from gpulab.errors import (
    CompileError,
    DeviceError,
    Error,
    KernelError,
    LaunchError,
    LessonError,
    MeasureError,
    Unsupported,
)
from gpulab.execution import Finding, Findings
from gpulab.kernel import Kernel
from gpulab.launch import LazyArray
from gpulab.limits import limits
from gpulab.views import VIEWS

if TYPE_CHECKING:
    from gpulab.emulation import emulate
    from gpulab.silicon import measure
    from gpulab.timing.profile import Profile

__all__ = [
    "DEVICE_NAMES",
    "CompileError",
    "Device",
    "DeviceError",
    "Error",
    "Finding",
    "Findings",
    "Kernel",
    "KernelError",
    "LaunchError",
    "LazyArray",
    "LessonError",
    "MeasureError",
    "Occupancy",
    "Profile",
    "Unsupported",
    "device",
    "emulate",
    "limits",
    "measure",
    "occupancy",
]

VIEWS.update(
    profile_report="gpulab.charts.profiles.report:report",
    profile_comparison="gpulab.charts.profiles.report:compare",
    profile_table="gpulab.charts.profiles.report:table",
    profile_json="gpulab.charts.profiles.report:to_json",
    profile_summary="gpulab.charts.profiles.report:brief",
    program_report="gpulab.charts.profiles.schedule:run_report",
    save_charts="gpulab.charts.render.static:save",
    sheet="gpulab.charts.render.sheet:Sheet",
    stepper="gpulab.widgets.stepper:WarpStepper",
)

# Loaded on first use, so that an autograder pays for none of them.
_HOMES = {"emulate": "emulation", "Profile": "timing.profile", "measure": "silicon", "load_ipython_extension": "magic"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpulab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpulab.{_HOMES[name]}"), name)
