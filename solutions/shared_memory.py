"""Lesson 10: shared memory."""

turns_of_a_column = {"right": 8, "wrong": {1: "factor", 4: "banks"}}

PADDED = """
__global__ void row_max(const float* scores, float* best) {
    __shared__ float tile[32][33];
    int lane = threadIdx.x, top = blockIdx.x * 32;
    for (int row = 0; row < 32; ++row) tile[row][lane] = scores[(top + row) * 32 + lane];
    __syncthreads();
    float most = tile[lane][0];
    for (int k = 1; k < 32; ++k) most = fmaxf(most, tile[lane][k]);
    best[top + lane] = most;
}"""

clear_the_conflicts = {
    "right": PADDED,
    "wrong": {
        PADDED.replace("[32][33]", "[33][32]"): "*last* dimension",
        """
__global__ void row_max(const float* scores, float* best) {
    int row = blockIdx.x * 32 + threadIdx.x;
    float most = scores[row * 32];
    for (int k = 1; k < 32; ++k) most = fmaxf(most, scores[row * 32 + k]);
    best[row] = most;
}""": "Without the tile",
    },
}
