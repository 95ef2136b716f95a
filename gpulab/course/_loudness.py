"""The test behind lesson 15's lab, which times a version of `loudness` only if its results are right."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab import Kernel
from gpulab.teaching import KernelExercise, Verdict

ROW_SAMPLES = 512


def still_right(version: Kernel | str, block: int = 256) -> Verdict:
    """Checks a version of `loudness`, and sets its results on random recordings against NumPy's."""
    trial = KernelExercise(
        "Add up how loud the samples of each row seem.",
        starter="__global__ void loudness(const float* in, float* out) {}",
        inputs=[_recording(32), _recording(224)],
        grid=lambda out: out.size * 32 // block,
        block=block,
        reference=lambda samples: {"out": (np.abs(samples).astype(float) ** 0.6).sum(axis=1)},
        tolerance=2e-4,
    )
    return trial._verdict_on(version)  # it is not graded, so it is not kept as an answer either


def _recording(rows: int) -> Callable[[np.random.Generator], dict[str, Any]]:
    def inputs(random: np.random.Generator) -> dict[str, Any]:
        samples = random.uniform(-1, 1, (rows, ROW_SAMPLES)).astype(np.float32)
        return {"samples": samples, "out": np.full(rows, -1, np.float32)}

    return inputs
