import dataclasses

import numpy as np
import pytest

import gpulab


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
