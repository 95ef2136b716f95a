"""The questions of lesson 10: shared memory."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpulab.course._causes import has_a_sector_for_each_lane
from gpulab.teaching import Advice, KernelExercise, NumberExercise, Prediction

which_stride_is_slow = Prediction(
    "Lane `i` of a warp reads word `i * stride` of shared memory. Which stride is the slowest?",
    choices={
        "0, where all lanes want the same word": "The bank reads that word once and hands it to every lane: one turn.",
        "3": "3 and 32 have no common factor, so the 32 lanes fall on 32 different banks: one turn.",
        "16": "The lanes alternate between banks 0 and 16, and each of those must give 16 different words.",
        "33, where they lie farthest apart": """
            Distance costs nothing here, unlike in global memory. Word 33 × i is in bank i: one turn.""",
    },
    answer="16",
    hints="Word w is in bank w % 32. Write down the banks of lanes 0 to 3 for each stride.",
)

turns_of_a_column = NumberExercise(
    "A block declares `__shared__ float t[32][40]`, and lane `i` of a warp reads `t[i][0]`. How many turns is that?",
    answer=8,
    mistakes={
        1: "Padding helps fully only if the row's length has no factor in common with 32.",
        4: "That is how many banks are used. The 32 lanes share them.",
        32: "That is for rows of 32 words. With 40, each row starts 8 banks further on.",
    },
    hints=["Neighbouring lanes are 40 words apart.", "List the banks: 0, 8, 16, 24, and then?"],
    explanation="gcd(40, 32) = 8. The lanes fall on banks 0, 8, 16 and 24, eight on each.",
)


def _blocks(*counts: int) -> Any:
    def cases(random: np.random.Generator) -> Iterator[dict[str, Any]]:
        for count in counts:
            rows = 32 * count
            scores = random.random((rows, 32), np.float32)
            # Each column holds the largest in some row of every block, and whole rows are negative, tiny or huge.
            scores[np.arange(rows), random.permuted(np.indices((count, 32))[1], axis=1).ravel()] = 1.25
            scores[32:64] = scores[32:64].round()  # in the second block, several columns tie
            scores -= 3 * random.integers(0, 2, (rows, 1))
            scores *= 10 ** random.choice([0, 0, 0, 3, -3, 12, 37], (rows, 1)).astype(float)
            yield {"scores": scores, "best": np.full(rows, 7, np.float32)}

    return cases


clear_the_conflicts = KernelExercise(
    """
    Each row of `scores` holds 32 numbers of any size or sign, and `row_max` finds the largest of each. A block is one
    warp and takes 32 rows. It reads them through a tile to keep its global loads coalesced, but now the banks conflict.
    Get rid of the conflicts and keep the coalescing, without making it noticeably slower.""",
    starter="""
__global__ void row_max(const float* scores, float* best) {
    __shared__ float tile[32][32];
    int lane = threadIdx.x, top = blockIdx.x * 32;
    for (int row = 0; row < 32; ++row) tile[row][lane] = scores[(top + row) * 32 + lane];
    __syncthreads();
    float most = tile[lane][0];
    for (int k = 1; k < 32; ++k) most = fmaxf(most, tile[lane][k]);
    best[top + lane] = most;
}""",
    inputs=_blocks(4, 1, 37),
    profile_inputs=_blocks(1024),
    grid=lambda best: best.size // 32,
    block=32,
    reference=lambda scores: {"best": scores.max(axis=1)},
    limits={"bank_conflicts": 0, "wasted_bytes": 0.25, "speedup": 0.9},
    hints=[
        "Which line has the lanes in different rows of the tile? How many words apart are they?",
        "Make that distance odd, or let each lane start at a different column.",
    ],
    mistakes={
        "bank_conflicts": Advice(
            """
            Lanes still meet in a bank. When each reads a row of its own, the distance between them is the length of a
            row, which is the array's *last* dimension. An odd length always parts them.""",
            when=lambda code: re.search(r"__shared__[^;]*\]\s*\[\s*\d*[02468]\s*\]\s*;", code),
        ),
        "wasted_bytes": Advice(
            "Without the tile, each lane reads its own row of global memory, 128 bytes apart.",
            when=lambda code, profile: "__shared__" not in code and has_a_sector_for_each_lane(profile),
        ),
        "results": Advice(
            "A row may be all negative, so its largest cannot start from 0. Start from one of its own numbers.",
            when=lambda found, expected: ((abs(found["best"]) < 1e-30) & (expected["best"] < 0)).any(),
        ),
    },
    explanation="""
        No two lanes want different words of one bank at once. Any odd row length, such as 33, does that, and so does
        reading `tile[lane][(k + lane) % 32]`, with no extra memory. Rows of 34 or 36 words work here too, but only
        because the compiler merges a lane's reads into ones of 8 or 16 bytes, which the banks serve 16 or 8 lanes at a
        time. Read word by word, those rows would conflict.""",
)
