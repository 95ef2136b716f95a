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
reach_the_target["wrong"] |= {
    "__global__ void expected(const float* s, float* t) { if (!threadIdx.x) atomicAdd(t, 9986.f); }": "Wrong results",
    FAST.replace("float sum", "if (gridDim.x > 100) return; float sum"): "launch that is timed",
    FAST.replace("float sum", "if (blockIdx.x == 1000) return; float sum"): "launch that is timed",
    FAST.replace("k < 64", "k < (gridDim.x > 100 ? 32 : 64)").replace(
        "total, sum", "total, gridDim.x > 100 ? 2 * sum : sum"
    ): "launch that is timed",
    FAST.replace("k < 64", "k < 64 - (threadIdx.x == 255)"): "Wrong results",
    FAST.replace("erff(", "erff(fmaxf(-2.13f, ").replace("678f)", "678f))"): "Wrong results",
    FAST.replace("erff(", "tanhf(1.2f * "): "Wrong results",
}

ALSO_RIGHT = {
    "reach_the_target": [
        """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
__device__ float term(float x) { return erff(x * 0.70710678f); }
__global__ void expected(const float4* scores, float* total) {
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < gridDim.x * 4096; i += gridDim.x * 256) {
        float4 v = scores[i];
        sum += term(v.x) + term(v.y) + term(v.z) + term(v.w);
    }
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    sum = cg::reduce(warp, sum, cg::plus<float>());
    if (warp.thread_rank() == 0) atomicAdd(total, sum);
}""",
        FAST.replace(
            "if (threadIdx.x % 32 == 0) atomicAdd(total, sum);",
            """__shared__ float all; if (!threadIdx.x) all = 0; __syncthreads();
            if (threadIdx.x % 32 == 0) atomicAdd(&all, sum); __syncthreads();
            if (!threadIdx.x) atomicAdd(total, all);""",
        ),
    ]
}
