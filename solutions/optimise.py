"""Lesson 15: optimise a kernel."""

most_to_gain = {"right": 1.25, "wrong": {1.56: "same bus"}}

FAST = """
__global__ void expected(const float* scores, float* total) {
    int first = blockIdx.x * 16384;
    float sum = 0;
    for (int k = 0; k < 64; ++k) sum += erff(scores[first + k * 256 + threadIdx.x] * 0.70710678f);
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}"""

reach_the_target = {
    "right": FAST,
    "wrong": {
        FAST.replace("k * 256 + threadIdx.x", "threadIdx.x * 64 + k"): "more to gain",
        FAST.replace("erff(", "erf(").replace("678f", "678"): "more to gain",
    },
}
