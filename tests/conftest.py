import dataclasses
import math

import numpy as np
import pytest

import gpulab


class Clock:
    """Stands in for the `time` module. Each of its clocks moves on by `step_seconds` whenever it is read."""

    def __init__(self, step_seconds):
        self.step_seconds, self.wall_seconds, self.cpu_seconds = step_seconds, 0, 0

    def monotonic(self):
        self.wall_seconds += self.step_seconds
        return self.wall_seconds

    def thread_time(self):
        self.cpu_seconds += self.step_seconds
        return self.cpu_seconds


@pytest.fixture(scope="session", autouse=True)
def same_speed_on_every_machine():
    """No launch is slow enough for a progress bar, a notice or a refusal, and each look at an open loop takes 20 ms."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpulab.execution.progress.time", Clock(0))
        patch.setattr("gpulab.execution.interpreter.loops.endless.time", Clock(0.02))
        patch.setattr("gpulab.host.runtime.context.NOTICE_SECONDS", math.inf)
        patch.setattr("gpulab.host.child.COUNTS_HOST_WORK", False)  # host code takes no time
        patch.setattr(gpulab.limits, "compile_seconds", 3600)
        yield


@pytest.fixture
def slow_machine(monkeypatch):
    """Every batch of blocks takes three seconds."""
    monkeypatch.setattr("gpulab.execution.progress.time", Clock(3))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def limits():
    """gpulab.limits, put back afterwards."""
    before = dataclasses.asdict(gpulab.limits)
    yield gpulab.limits
    for name, value in before.items():
        setattr(gpulab.limits, name, value)


@pytest.fixture
def run_correct():
    """Runs a kernel, after making sure that `check` has nothing to say against it."""

    def run(source, name, grid, block, args, shared_bytes=0):
        kernel = gpulab.Kernel(source, name)
        assert kernel.check(grid, block, args, shared_bytes) == []
        kernel.run(grid, block, args, shared_bytes)

    return run
