"""The errors gpulab raises. Each message says which source line or argument, why, and what to try."""

from typing import Any


class Error(Exception):
    """The base of every gpulab error."""


class CompileError(Error):
    """The source does not compile, or has no such kernel."""


class LaunchError(Error):
    """A GPU would refuse the launch, or the arguments do not fit the kernel's parameters."""


class KernelError(Error):
    """The kernel faulted while running. The arrays keep their old contents."""

    fault: Any = None  # what happened, as data: its kind, lines, space and address


class Unsupported(Error):
    """The source uses a feature that gpulab, or the chosen device, does not have."""


class DeviceError(Error):
    """The device is unknown, or its description is wrong."""


class MeasureError(Error):
    """A launch cannot be measured: the GPU, or a tool that drives it, is missing or has failed."""


class LessonError(Error):
    """A lesson, an exercise or a submission is not as its author meant it, or cannot be run."""
