"""Lesson 8: barriers and races."""

REVERSE = """
__global__ void reverse(int* data, int n) {
    __shared__ int held[256];
    int t = threadIdx.x;
    if (t < n) held[t] = data[t];
    __syncthreads();
    if (t < n) data[t] = held[n - 1 - t];
}"""

reverse_safely = {"right": REVERSE, "wrong": {REVERSE.replace("__syncthreads();", ""): "The barrier is needed"}}

TOTALS = """
__global__ void totals(int* data) {
    __shared__ int sum[256];
    int t = threadIdx.x;
    sum[t] = data[t];
    for (int gap = 1; gap < 256; gap *= 2) {
        __syncthreads();
        int left = t >= gap ? sum[t - gap] : 0;
        __syncthreads();
        sum[t] += left;
    }
    data[t] = sum[t];
}"""

running_totals = {
    "right": TOTALS,
    "wrong": {
        TOTALS.replace("__syncthreads();\n        sum[t] += left;", "sum[t] += left; __syncthreads();"): "cannot help",
        TOTALS.replace("__syncthreads();\n        sum", "if (t >= gap) __syncthreads();\n        sum"): "skip the",
    },
}
