"""The questions of lesson 13: special units."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpulab.teaching import KernelExercise, NumberExercise, Prediction

integers_for_free = Prediction(
    "A loop makes 8 FP32 multiply-adds, and you add 8 integer instructions. A scheduler of an A100 has 16 FP32 lanes "
    "and 16 INT32 lanes; one of an H100 has 32 and 16. Where does the loop take about twice as long as before?",
    choices={
        "On both": "On the A100 a multiply-add holds its pipe for two cycles, so every second issue slot was free.",
        "On the A100 only": "Its narrow FP32 pipe is just what leaves issue slots free for other work.",
        "On the H100 only": """
            Its multiply-adds already took every issue slot. The A100's took every second one, and the integer
            instructions fit in between.""",
        "On neither, since the pipes are separate": """
            The pipes are, but one scheduler feeds both, and it issues one instruction a cycle.""",
    },
    answer="On the H100 only",
    hints="A pipe of 16 lanes needs two cycles for a warp. What can the scheduler do in the second?",
)

cycles_of_a_mix = NumberExercise(
    "On an H100, a loop's step has 10 FP32 instructions, 4 integer ones, 6 in FP64 and 2 for the SFU. With plenty of "
    "warps, how many of a scheduler's cycles does one warp's step take, by the formula?",
    answer=22,
    mistakes={
        46: "That adds up the pipes' times, but they work side by side.",
        16: "That is the busiest pipe, the SFU. But every instruction must also be issued.",
    },
    hints=["A scheduler has 32 FP32, 16 INT32, 16 FP64 and 4 SFU lanes.", "Do not forget the issue slot."],
    explanation="The pipes need 10, 8, 12 and 16 cycles, but issuing all 22 instructions takes 22.",
)

NO_DOUBLES = "The FP64 pipe is never used"


def _blocks(*counts: int) -> Any:
    def cases(random: np.random.Generator) -> Iterator[dict[str, Any]]:
        for count in counts:
            x = random.uniform(-4, 4, 256 * count).astype(np.float32)
            x[random.choice(x.size, 3, replace=False)] = 0, -30, 1000
            yield {"x": x, "out": np.full_like(x, 7)}

    return cases


stay_in_float = KernelExercise(
    """
    `bell` has no `double` in it, and yet on an RTX 4090 its FP64 pipe is the bottleneck. Find every cause, and keep
    the kernel in single precision. Its threads must still share the work, and it must be no slower.""",
    starter="""
__global__ void bell(const float* x, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float height = exp(-0.5 * x[i] * x[i]) / sqrt(2 * M_PI);
    out[i] = 0.9 * height + 0.1;
}""",
    inputs=_blocks(2, 1, 37),
    profile_inputs=_blocks(2048),
    grid=lambda x: x.size // 256,
    block=256,
    device="RTX 4090",
    reference=lambda x: {"out": 0.9 * np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi) + 0.1},
    limits={"busiest_thread": 0.15, "speedup": 1},
    rules={NO_DOUBLES: lambda profile: profile.utilization["fp64"] == 0},
    hints=[
        "In C++, `0.5` is a `double` and `0.5f` a `float`. A `double` operand makes the whole operation `double`.",
        "`M_PI` is a `double` too, and `exp` and `sqrt` take the type of their argument.",
    ],
    mistakes={
        NO_DOUBLES: "A `double` is left. Look at each constant, `M_PI` included, and at each function's argument."
    },
    explanation="""
        On this GPU an FP64 instruction costs 64 times as much as an FP32 one, so even one stray constant can set a
        kernel's speed.""",
)
