"""Lesson 12: reductions and atomics."""

time_in_the_queue = {"right": 188, "wrong": {6000: "every thread"}}

TREE = """
__global__ void largest(const int* values, int* result, int n) {
    __shared__ int part[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? values[i] : INT_MIN;
    __syncthreads();
    for (int gap = 128; gap > 0; gap /= 2) {
        if (t < gap) part[t] = max(part[t], part[t + gap]);
        __syncthreads();
    }
    if (t == 0) atomicMax(result, part[0]);
}"""

reduce_then_update = {
    "right": TREE,
    "wrong": {
        TREE.replace("INT_MIN", "0"): "Is 0 harmless",
        """
__global__ void largest(const int* values, int* result, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int most = i < n ? values[i] : INT_MIN;
    for (int gap = 16; gap > 0; gap /= 2) most = max(most, __shfl_down_sync(0xffffffff, most, gap));
    if (threadIdx.x % 32 == 0) atomicMax(result, most);
}""": "Several warps",
    },
}
