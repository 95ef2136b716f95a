"""The questions of lesson 11: tiling and the roofline."""

from typing import Any

import numpy as np

from gpulab.teaching import KernelExercise, NumberExercise, Prediction

sixteen_times_the_work = Prediction(
    "`FMAS` goes from 1 to 16, so each thread does 16 times the arithmetic. How much longer does an H100 take?",
    choices={
        "About 16 times as long": "Only if arithmetic were the limit. With one multiply-add, its lanes are 99% idle.",
        "About twice as long": "The instructions do double, but they are issued while other warps wait for memory.",
        "Hardly any longer": "The same bytes must move, and the extra arithmetic fits in the time spent waiting.",
    },
    answer="Hardly any longer",
    hints="In the time that an H100 moves 8 bytes, it can do about 80 multiply-adds.",
)

what_tiles_buy = Prediction(
    "Tiles of 16 × 16 cut the global loads of a 1,024 × 1,024 product to a sixteenth. How much faster is an H100?",
    choices={
        "About 16 times": """
            That would need all the direct kernel's loads to go to DRAM. The caches already catch nearly all.""",
        "About 4 times": "Less than that. Each multiply-add still loads both operands, now from shared memory.",
        "Less than 2 times": """
            The caches were already catching the repeats, and each multiply-add still loads both its operands.""",
    },
    answer="Less than 2 times",
    hints="Each matrix is 4 MiB. Where does the direct kernel find a value that it reads for the second time?",
)

speed_of_saxpy = NumberExercise(
    "`y[i] = a * x[i] + y[i]` runs on large arrays of floats. What is the most that it can reach on an H100, whose "
    "peaks are 3,352 GB/s and 66,900 GFLOP/s?",
    answer=3352 * 2 / 12,
    tolerance=0.02,
    unit="GFLOP/s",
    mistakes={
        3352 * 2 / 8: "`y[i]` crosses the bus twice: it is read and then written.",
        3352 / 12: "A multiply-add counts as two operations.",
        66900: "That is the flat roof. This kernel is far to the left of the ridge.",
    },
    hints=["Count the operations and the bytes for one element.", "Speed = bandwidth × intensity."],
    explanation="2 FLOP for 12 bytes, and 3,352 × 2 ÷ 12 = 559 GFLOP/s: under 1% of the peak, at best.",
)

BLOCK, TAPS, BLOCKS = 256, 33, 3


def _inputs(random: np.random.Generator) -> dict[str, Any]:
    signal = random.random(BLOCKS * BLOCK + TAPS - 1, np.float32)
    return {"signal": signal, "out": np.zeros(BLOCKS * BLOCK, np.float32)}


tile_the_window = KernelExercise(
    """
    `smooth` averages each sample with the 32 after it, in blocks of 256 threads; `signal` has 32 more elements than
    `out`. Every sample is loaded 33 times. Rewrite it so that a block copies what it needs to shared memory once. The
    test has 24 warps, so it allows two global loads for each.""",
    starter="""
__global__ void smooth(const float* signal, float* out) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k <= 32; ++k) sum += signal[i + k];
    out[i] = sum / 33;
}""",
    inputs=_inputs,
    grid=BLOCKS,
    block=BLOCK,
    reference=lambda signal: {"out": np.convolve(signal, np.full(TAPS, 1 / TAPS), "valid")},
    limits={"global_loads": 2 * BLOCKS * BLOCK // 32},
    hints=[
        "The block's last thread looks 32 samples past the block's end, so the tile needs 256 + 32 floats.",
        "Every thread copies one sample, and the first 32 threads copy one more each. Then all must wait.",
    ],
    mistakes={
        "race": "A thread reads samples that other warps copy. Put `__syncthreads()` between the copying and the sum.",
        "out_of_bounds": "The tile needs 256 + 32 floats, and only 32 threads may copy a second sample.",
        "uninitialized_read": "Part of the tile was never filled. Who copies the 32 samples past the block's end?",
        "global_loads": "The loop must read the tile, and not `signal`.",
    },
    explanation="""
        A block now makes 9 requests where it made 264. The extra 32 samples are called the *halo*, and every tiled
        convolution has one.""",
)
