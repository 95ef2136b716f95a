"""The questions of lesson 12: reductions and atomics."""

from typing import Any

import numpy as np

from gpulab import Profile
from gpulab.teaching import KernelExercise, NumberExercise, Prediction

which_round_costs = Prediction(
    "A block has 256 threads, which is 8 warps. In the round where `gap` is 16, only 8 threads add. How many warps "
    "must issue that addition?",
    choices={
        "One": "It would be one if those threads were neighbours. They are threads 0, 32, 64 and so on.",
        "Four": "Look at which threads pass `t % 32 == 0`.",
        "All eight": "Each warp has exactly one of them, in lane 0, and issues the addition for that lane alone.",
    },
    answer="All eight",
    hints="Which values of `t` make `t % (2 * gap)` zero?",
)

time_in_the_queue = NumberExercise(
    "An H100 does one integer `atomicAdd` on a given address every 0.75 ns. A kernel runs 8,000,000 threads. Each warp "
    "sums its values with shuffles, and its lane 0 adds the result to `total`. What is the least time it can take?",
    answer=8e6 / 32 * 0.75e-3,
    tolerance=0.02,
    unit="µs",
    mistakes={6000: "That is with an atomic from every thread. Only one lane in 32 makes one."},
    hints=["The atomics go one at a time, however many SMs there are.", "There are 250,000 warps."],
    explanation="250,000 × 0.75 ns = 188 µs. Reading those 32 MB from DRAM would take only about 10.",
)

BLOCK = 256
LOADS = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"
ONE_ATOMIC = "Each block sends at most one request that changes global memory"


def _values(n: int, low: int, high: int) -> Any:
    def inputs(random: np.random.Generator) -> dict[str, Any]:
        lowest = np.full(1, np.iinfo(np.int32).min, np.int32)
        return {"values": random.integers(low, high, n, np.int32), "result": lowest, "n": n}

    return inputs


def _largest_last(random: np.random.Generator) -> dict[str, Any]:
    inputs = _values(2 * BLOCK, 0, 1000)(random)
    inputs["values"][-1] = 1000
    return inputs


def _one_atomic_a_block(profile: Profile) -> bool:
    requests = sum(line.global_requests for line in profile.lines)
    return round(requests - profile.counters[LOADS]) <= profile.sample.of_blocks


reduce_then_update = KernelExercise(
    """
    `largest` finds the maximum of `n` integers, in blocks of 256 threads; `result` starts at the lowest `int`. It is
    right, but every thread queues for the same word. Rewrite it so that each block finds its own maximum first, and
    calls `atomicMax` on `result` once. Values may be negative, and `n` need not be a multiple of 256.""",
    starter="""
__global__ void largest(const int* values, int* result, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicMax(result, values[i]);
}""",
    inputs=[_largest_last, _values(700, -(10**6), -1)],
    grid=lambda n: -(-n // BLOCK),
    block=BLOCK,
    reference=lambda values: {"result": values.max()},
    rules={ONE_ATOMIC: _one_atomic_a_block},
    hints=[
        "Start from `reduce_halving`, with `__shared__ int part[256]` and `max` in place of `+`.",
        "A thread past the end must still reach every barrier. Give it a value that cannot win: `INT_MIN`.",
    ],
    mistakes={
        "results": "Is 0 harmless to a maximum, as it is to a sum? And does every warp's result reach thread 0?",
        "race": "Each round reads what the last one wrote, so each needs a `__syncthreads()` after it.",
        "uninitialized_read": "Threads past the end of the array must put something in their place of the tree too.",
        ONE_ATOMIC: "Several warps of a block still go to global memory. Combine their results in shared memory.",
    },
    explanation="One atomic stands for 256 values. With a loop over several values a thread, it could stand for more.",
)
