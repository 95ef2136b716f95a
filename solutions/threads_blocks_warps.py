"""Lesson 2: threads, blocks and warps."""

warps_of_a_picture = {"right": 9 * 6 * 5, "wrong": {243: "whole warps"}}

MIRROR = """
__global__ void mirror(const float* picture, float* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = picture[y * width + width - 1 - x];
}"""

mirror_a_picture = {
    "right": MIRROR,
    "wrong": {
        MIRROR.replace("if (x < width && y < height) ", ""): "outside the picture",
        MIRROR.replace("width - 1 - x", "x"): "Column 0",
    },
}
