"""Lesson 9: memory and coalescing."""

sectors_of_points = {"right": 12, "wrong": {4: "side by side", 32: "share"}}

coalesce_the_image = {
    "right": """
__global__ void invert(const float* image, float* out, int width, int height) {
    int row = blockIdx.y * 32 + threadIdx.y;
    int col = blockIdx.x * 32 + threadIdx.x;
    if (row < height && col < width) out[row * width + col] = 1 - image[row * width + col];
}""",
    "wrong": {
        """
__global__ void invert(const float* image, float* out, int width, int height) {
    int col = blockIdx.y * 32 + threadIdx.x;
    int row = blockIdx.x * 32 + threadIdx.y;
    if (row < height && col < width) out[row * width + col] = 1 - image[row * width + col];
}""": "The grid has not changed",
    },
}
