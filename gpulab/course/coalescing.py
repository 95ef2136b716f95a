"""The questions of lesson 9: memory and coalescing."""

from typing import Any

import numpy as np

from gpulab.teaching import KernelExercise, NumberExercise, Prediction

which_costs_more = Prediction(
    "A warp reads 32 floats from an array that starts on a sector's boundary. Which pattern touches the most sectors?",
    choices={
        "Backwards: `in[31 - lane]`": """
            The order of the lanes does not matter. These are the same 128 bytes as `in[lane]`: 4 sectors.""",
        "Shifted by one: `in[lane + 1]`": "The run straddles one more boundary, so it costs 5 sectors, and no more.",
        "Every second one: `in[2 * lane]`": "The lanes spread over 256 bytes: 8 sectors, each only half used.",
        "All the same: `in[0]`": "One sector serves all 32 lanes. It is the cheapest request there is.",
    },
    answer="Every second one: `in[2 * lane]`",
    hints="Work out the lowest and the highest byte that the warp touches. A sector holds 8 floats.",
)

sectors_of_points = NumberExercise(
    "An array of `struct Point { float x, y, z; }` starts on a sector's boundary. Lane `i` of a warp reads `p[i].x`. "
    "How many sectors does that request touch?",
    answer=12,
    mistakes={
        4: "That would hold the 128 bytes wanted, if they lay side by side. Here `y` and `z` lie between them.",
        32: "A `Point` is only 12 bytes, so several lanes share each sector.",
    },
    hints=["How many bytes lie between one lane's `x` and the next?", "The warp spans 32 × 12 bytes."],
    explanation="32 × 12 bytes = 384 bytes = 12 sectors, of which a third is used. It is the lab's stride 3.",
)


def _image(width: int, height: int) -> Any:
    def inputs(random: np.random.Generator) -> dict[str, Any]:
        image = random.random((height, width), np.float32)
        return {"image": image, "out": np.zeros_like(image), "width": width, "height": height}

    return inputs


coalesce_the_image = KernelExercise(
    """
    `invert` makes the negative of an image that is stored row by row. It is launched with one block of 32 × 32
    threads for each 32 × 32 square of pixels. Its results are right, but it touches eight times the sectors that it
    needs. Repair it, then run its cell and the one after.""",
    starter="""
__global__ void invert(const float* image, float* out, int width, int height) {
    int row = blockIdx.y * 32 + threadIdx.x;
    int col = blockIdx.x * 32 + threadIdx.y;
    if (row < height && col < width) out[row * width + col] = 1 - image[row * width + col];
}""",
    inputs=[_image(96, 64), _image(50, 70)],
    grid=lambda width, height: (-(-width // 32), -(-height // 32)),
    block=(32, 32),
    reference=lambda image: {"out": 1 - image},
    limits={"sectors_per_request": 4},
    hints=[
        "The 32 lanes of a warp have the same `threadIdx.y` and different `threadIdx.x`. Which pixels do they get?",
        "Neighbours in memory are neighbours in a row, so `threadIdx.x` must choose the column.",
    ],
    mistakes={
        "sectors_per_request": "A warp still walks down a column, so each of its lanes lands on a sector of its own.",
        "results": """
            Some pixels were missed. The grid has not changed: `blockIdx.x` still counts across the image, and
            `blockIdx.y` down it.""",
    },
    explanation="Each warp now covers 32 neighbours in a row. Let `threadIdx.x` drive the index that moves fastest.",
)
