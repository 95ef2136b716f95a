// Scans, reductions and norms.
#ifndef ITEMS
#define ITEMS 4
#endif

// Each thread scans ITEMS neighbours, the block scans their totals, and each thread adds its offset.
__global__ void scan_three_phases(const int* in, int* out, int* block_totals) {
    __shared__ int items[256 * ITEMS], totals[256];
    int t = threadIdx.x, base = blockIdx.x * 256 * ITEMS;
    for (int k = 0; k < ITEMS; ++k) items[k * 256 + t] = in[base + k * 256 + t];
    __syncthreads();
    for (int k = 1; k < ITEMS; ++k) items[t * ITEMS + k] += items[t * ITEMS + k - 1];
    totals[t] = items[t * ITEMS + ITEMS - 1];
    for (int step = 1; step < 256; step *= 2) {
        __syncthreads();
        int before = t >= step ? totals[t - step] : 0;
        __syncthreads();
        totals[t] += before;
    }
    __syncthreads();
    if (t > 0)
        for (int k = 0; k < ITEMS; ++k) items[t * ITEMS + k] += totals[t - 1];
    __syncthreads();
    for (int k = 0; k < ITEMS; ++k) out[base + k * 256 + t] = items[k * 256 + t];
    if (t == 255) block_totals[blockIdx.x] = totals[255];
}

// The second pass of a summed-area table: a thread scans one column.
__global__ void running_column_sums(const float* in, float* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width) return;
    float sum = 0;
    for (int y = 0; y < height; ++y) {
        sum += in[y * width + x];
        out[y * width + x] = sum;
    }
}

__global__ void squared_error(const float* a, const float* b, float* total, int n) {
    extern __shared__ float partial[];
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float difference = a[i] - b[i];
        sum += difference * difference;
    }
    partial[threadIdx.x] = sum;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

__device__ float sum_over_warp(float value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
    return value;
}

// A warp takes the softmax of one row, and writes the loss and its gradient.
__global__ void cross_entropy(const float* logits, const int* labels, float* loss, float* gradient, int classes) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    const float* mine = logits + row * classes;
    float largest = -1e30f, sum = 0;
    for (int c = lane; c < classes; c += 32) largest = fmaxf(largest, mine[c]);
    for (int distance = 16; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, distance));
    for (int c = lane; c < classes; c += 32) sum += expf(mine[c] - largest);
    sum = sum_over_warp(sum);
    int label = labels[row];
    for (int c = lane; c < classes; c += 32) gradient[row * classes + c] = expf(mine[c] - largest) / sum - (c == label);
    if (lane == 0) loss[row] = logf(sum) + largest - mine[label];
}

// A block normalises one channel of one image.
__global__ void instance_norm(const float* in, const float* gain, const float* bias, float* out, int pixels) {
    __shared__ float sums[32], squares[32];
    int base = (blockIdx.y * gridDim.x + blockIdx.x) * pixels, lane = threadIdx.x % 32;
    float sum = 0, square = 0;
    for (int i = threadIdx.x; i < pixels; i += blockDim.x) {
        float value = in[base + i];
        sum += value;
        square += value * value;
    }
    sum = sum_over_warp(sum);
    square = sum_over_warp(square);
    if (lane == 0) {
        sums[threadIdx.x / 32] = sum;
        squares[threadIdx.x / 32] = square;
    }
    __syncthreads();
    bool filled = lane < blockDim.x / 32;
    float mean = sum_over_warp(filled ? sums[lane] : 0.0f) / pixels;
    float variance = sum_over_warp(filled ? squares[lane] : 0.0f) / pixels - mean * mean;
    float scale = gain[blockIdx.x] * rsqrtf(variance + 1e-5f), shift = bias[blockIdx.x];
    for (int i = threadIdx.x; i < pixels; i += blockDim.x) out[base + i] = (in[base + i] - mean) * scale + shift;
}
