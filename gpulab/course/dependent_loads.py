"""The questions of lesson 5: dependent and independent loads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpulab import Profile
from gpulab.teaching import Advice, KernelExercise, NumberExercise, Prediction

which_is_faster = Prediction(
    "Each thread makes 8 loads. Which launch ends first on an H100?",
    choices={
        "Dependent loads at 100% occupancy": """
            It has twice the warps, but each has only one load in flight: 64 on the SM, against 32 × 8 = 256.""",
        "Independent loads at 50% occupancy": """
            Half the warps with eight loads each put four times as many loads in flight.""",
        "They tie, since they read the same bytes": """
            They would tie if both kept the memory busy all the time. The chain cannot, even at full occupancy.""",
    },
    answer="Independent loads at 50% occupancy",
    hints="Count the loads that one SM can have under way at the same moment. It has 64 warp slots.",
)

chain_of_arithmetic = Prediction(
    "Each thread runs one long chain of dependent FP32 multiply-adds. How many warps does a scheduler need before "
    "more of them stop helping?",
    choices={
        "One": "A lone warp must wait for each result, and nothing else can issue meanwhile.",
        "About four, of the 16 it can hold": "A result takes 4 cycles, so three other warps can fill the gap.",
        "More than it can hold, as with a chain of loads": """
            That is often said, but is true only of memory. A load takes hundreds of cycles, and a multiply-add 4.""",
    },
    answer="About four, of the 16 it can hold",
)

loads_to_match = NumberExercise(
    "A kernel just saturates an H100's memory at 100% occupancy, with 2 loads in flight per warp. A new version needs "
    "so many registers that its occupancy is 25%. How many independent loads must each warp have in flight to keep up?",
    answer=8,
    mistakes={
        4: "That is the factor by which the warps fell. Each warp already had 2 loads in flight.",
        128: "That is the total for the SM. Share it among the warps that are left.",
    },
    hints=["The memory sees warps × loads per warp.", "64 warps had 2 loads each. Now there are 16 warps."],
    explanation="64 × 2 = 16 × 8. The memory sees the same 128 loads from each SM.",
)

PER_BLOCK = 2048  # elements: 8 for each of 256 threads


def _blocks(*counts: int) -> Any:
    def cases(random: np.random.Generator) -> Iterator[dict[str, Any]]:
        for count in counts:
            source = random.random(count * PER_BLOCK, np.float32) - 0.5
            yield {"source": source, "out": np.full_like(source, 7)}

    return cases


def _loads_and_stores_alternate(profile: Profile, code: str) -> bool:
    """Whether one line does both, through pointers that may overlap."""
    requests = [line.global_requests for line in profile.lines]
    return "__restrict__" not in code and max(requests) > 0.9 * sum(requests) > 0


put_loads_in_flight = KernelExercise(
    """
    The kernel `twice` in the next cell runs in blocks of 256 threads, held to 25% occupancy. No address in it depends
    on a load, and yet each warp has only one load in flight. Find out why, and make it faster. Then run its cell and
    the one after.""",
    starter="""
__global__ void twice(const float* in, float* out) {
    int first = blockIdx.x * 2048 + threadIdx.x;
    for (int k = 0; k < 8; ++k) {
        out[first + 256 * k] = 2 * in[first + 256 * k];
    }
}""",
    inputs=_blocks(3, 1, 2, 37),
    profile_inputs=_blocks(2**13),
    grid=lambda out: out.size // PER_BLOCK,
    block=256,
    shared_bytes=113 * 1024,  # never used: it leaves room for two blocks on an SM
    reference=lambda source: {"out": 2 * source},
    limits={"speedup": 1},
    rules={
        "It reaches half of the DRAM's peak bandwidth": lambda profile: (
            profile.dram_gb_per_s >= profile.device.dram_gb_per_s / 2
        )
    },
    hints=[
        "For all the compiler knows, `out` and `in` overlap. May it move a load above the store that comes before it?",
        "Use two loops: load all eight values into `float held[8]`, and then store them.",
    ],
    mistakes={
        "It reaches half of the DRAM's peak bandwidth": Advice(
            """
            The loads still take turns. Each store needs its load's result, and the next load may not overtake that
            store, which might change what it reads. Unrolling alone does not alter that.""",
            when=_loads_and_stores_alternate,
        )
    },
    explanation="""
        Several loads now leave before the first store. There are two ways to get there: load into an array first, or
        declare both pointers `__restrict__`, which promises the compiler that they do not overlap.""",
)
