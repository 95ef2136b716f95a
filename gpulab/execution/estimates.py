"""How long a full run would take this CPU, judged from a few blocks whose loops are fast-forwarded."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.errors import KernelError
from gpulab.execution.interpreter.batch import BATCH_LANES, Batch, Execution
from gpulab.execution.interpreter.decode import decoded_for
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.interpreter.simt import Interpreter
from gpulab.launch import Launch
from gpulab.launch.storage import Contents

SAMPLE_LANES = 4096
GOLDEN_RATIO = 0.6180339887  # its multiples spread evenly between 0 and 1
BUDGET, LONGEST_ESTIMATE = 10_000, 300_000  # in instructions: see Batch.work
LANES_PER_MICROSECOND = 2048  # of one simple NumPy call; the call itself takes about as long as that many lanes


class Estimate(NamedTuple):
    steps: float  # the instructions that one batch runs
    seconds: float  # of CPU time, for the whole launch
    has_ended: bool  # if not, the sample was stopped in a loop whose end cannot be foreseen, or at a fault


class _OutOfTime(Exception):
    """The sample has run as long as an estimate may take."""


def estimate(launch: Launch) -> Estimate:
    """Nothing is changed or printed."""
    shares = (0.5 + GOLDEN_RATIO * np.arange(SAMPLE_LANES // (launch.block_warps * WARP_SIZE))) % 1
    blocks = np.unique((shares * launch.block_count).astype(np.int64))
    scale, observer = launch.block_count / len(blocks), Observer()
    execution = Execution(launch, Contents("sampled"), lambda _: None, values=False, budget=BUDGET, stands_for=scale)
    batch = Batch(execution, blocks)

    def stop(batch: Batch) -> None:
        if batch.work > LONGEST_ESTIMATE:
            raise _OutOfTime

    has_ended = False
    with suppress(_OutOfTime, KernelError):  # the real run will report a fault
        Interpreter(batch, decoded_for(execution, observer), observer, stop).run()
        has_ended = True
    batches = -(-launch.block_count * batch.block_lanes // BATCH_LANES)
    microseconds = batches * batch.calls + scale * batch.lane_calls / LANES_PER_MICROSECOND
    return Estimate(batch.steps, microseconds * 1e-6, has_ended)
