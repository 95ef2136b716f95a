__global__ void loudness(const float* in, float* out) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int k = 0; k < 16; ++k) {
        float x = in[row * 512 + k * 32 + lane];
        sum += pow(x * x, 0.3);
    }
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) out[row] = sum;
}
