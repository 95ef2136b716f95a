__global__ void expected(const float* scores, float* total) {
    int first = blockIdx.x * 16384 + threadIdx.x * 64;
    for (int k = 0; k < 64; ++k) {
        atomicAdd(total, erf(scores[first + k] * 0.70710678));
    }
}
