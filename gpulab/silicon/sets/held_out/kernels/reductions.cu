// Reductions, scans, softmax and normalisation.
#ifndef BLOCK
#define BLOCK 256
#endif
#ifndef WIDTH
#define WIDTH 1024
#endif

__device__ float warp_total(float x) {
    for (int offset = 16; offset > 0; offset /= 2) x += __shfl_xor_sync(0xffffffff, x, offset);
    return x;
}

// The result is right in the first warp.
__device__ float block_total(float x) {
    __shared__ float warps[32];
    x = warp_total(x);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    if (threadIdx.x < 32) x = warp_total(threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : 0);
    return x;
}

// A vector's length in one launch: the block that finishes last adds up the parts.
__global__ void length_by_last_block(const float* x, volatile float* parts, unsigned* finished, float* length, int n) {
    __shared__ bool last;
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * x[i];
    sum = block_total(sum);
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = sum;
        __threadfence();
        last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!last) return;
    sum = 0;
    for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) sum += parts[i];
    sum = block_total(sum);
    if (threadIdx.x == 0) *length = sqrtf(sum);
}

// Running sums within a block, which start again wherever the mark is 0.
__global__ void segmented_scan(const int* values, const unsigned char* marks, int* out, int n) {
    __shared__ int sums[BLOCK], closed[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    int sum = i < n ? values[i] : 0, done = i >= n || marks[i] == 0;
    for (int reach = 1; reach < BLOCK; reach *= 2) {
        sums[t] = sum, closed[t] = done;
        __syncthreads();
        if (t >= reach && !done) sum += sums[t - reach], done = closed[t - reach];
        __syncthreads();
    }
    if (i < n) out[i] = sum;
}

// The mean and variance of each column by Welford's method. A block takes 32 columns, and threadIdx.y splits the rows.
__global__ void column_moments(const float* x, float* means, float* variances, int rows, int columns) {
    __shared__ float centres[32][32], spreads[32][32];
    int tx = threadIdx.x, column = blockIdx.x * 32 + tx, count = 0;
    float mean = 0, spread = 0;
    for (int row = threadIdx.y; row < rows; row += blockDim.y) {
        float value = x[row * columns + column], change = value - mean;
        mean += change / ++count;
        spread += change * (value - mean);
    }
    centres[threadIdx.y][tx] = mean, spreads[threadIdx.y][tx] = spread;
    __syncthreads();
    if (threadIdx.y != 0) return;
    for (int k = 1; k < blockDim.y; ++k) {
        float change = centres[k][tx] - mean;
        mean += change / (k + 1);
        spread += spreads[k][tx] + change * change * count * k / (k + 1);
    }
    means[column] = mean;
    variances[column] = spread / rows;
}

// The gradient of softmax. A warp holds a row of WIDTH in registers, so that it reads the row once.
__global__ void softmax_backward(const float* y, const float* dy, float* dx, int rows) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, first = row * WIDTH + threadIdx.x % 32;
    if (row >= rows) return;
    float p[WIDTH / 32], g[WIDTH / 32], dot = 0;
#pragma unroll
    for (int k = 0; k < WIDTH / 32; ++k) {
        p[k] = y[first + 32 * k], g[k] = dy[first + 32 * k];
        dot += p[k] * g[k];
    }
    dot = warp_total(dot);
#pragma unroll
    for (int k = 0; k < WIDTH / 32; ++k) dx[first + 32 * k] = p[k] * (g[k] - dot);
}

// Local response normalisation over five neighbouring channels. A thread slides through the channels of one pixel.
__global__ void response_norm(const float* in, float* out, float alpha, float beta, int channels, int pixels) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= pixels) return;
    int first = blockIdx.y * channels * pixels + pixel;
    float a = 0, b = 0, centre = in[first], d = in[first + pixels];
    for (int c = 0; c < channels; ++c) {
        float e = c + 2 < channels ? in[first + (c + 2) * pixels] : 0;
        float energy = a * a + b * b + centre * centre + d * d + e * e;
        out[first + c * pixels] = centre * powf(2 + alpha * energy, -beta);
        a = b, b = centre, centre = d, d = e;
    }
}
