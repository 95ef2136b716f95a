// Blocks that depend on other blocks of the same launch.

// Blocks have 128 threads. One warp of the last to finish goes through the others' results.
__global__ void peak_by_last_warp(const float* in, float* peaks, unsigned* tickets, float* result) {
    __shared__ float best[128];
    __shared__ unsigned ticket;
    int t = threadIdx.x;
    best[t] = fmaxf(in[blockIdx.x * 256 + t], in[blockIdx.x * 256 + 128 + t]);
    for (int half = 64; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) best[t] = fmaxf(best[t], best[t + half]);
    }
    if (t == 0) {
        peaks[blockIdx.x] = best[0];
        __threadfence();
        ticket = atomicInc(tickets, gridDim.x - 1);
    }
    __syncthreads();
    if (ticket != gridDim.x - 1 || t >= 32) return;
    float peak = 0;
    for (int b = t; b < gridDim.x; b += 32) peak = fmaxf(peak, __ldcg(&peaks[b]));
    for (int gap = 16; gap > 0; gap /= 2) peak = fmaxf(peak, __shfl_down_sync(0xffffffff, peak, gap));
    if (t == 0) *result = peak;
}

__global__ void offsets_by_last_block(const float* in, int* counts, int* finished, int* offsets) {
    int count = __syncthreads_count(in[blockIdx.x * blockDim.x + threadIdx.x] > 0.7f);
    if (threadIdx.x != 0) return;
    counts[blockIdx.x] = count;
    __threadfence();
    if (atomicAdd(finished, 1) != gridDim.x - 1) return;
    *finished = 0;
    for (int b = 0, offset = 0; b < gridDim.x; ++b) {
        offsets[b] = offset;
        offset += counts[b];
    }
}

// Each block adds up some rows, and the last one the blocks' sums.
__global__ void column_means(const float* in, float* parts, unsigned* tickets, float* means, int rows) {
    __shared__ bool finishes;
    float sum = 0;
    for (int r = 0; r < rows; ++r) sum += in[(blockIdx.x * rows + r) * blockDim.x + threadIdx.x];
    parts[blockIdx.x * blockDim.x + threadIdx.x] = sum;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) finishes = atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    if (!finishes) return;
    sum = 0;
    for (int b = 0; b < gridDim.x; ++b) sum += parts[b * blockDim.x + threadIdx.x];
    means[threadIdx.x] = sum / (rows * gridDim.x);
}

// Each row of the table needs the one above it.
__global__ void rows_in_turn(const float* costs, volatile float* best, volatile int* turn) {
    int row = blockIdx.x, t = threadIdx.x, width = blockDim.x;
    float cost = costs[row * width + t];
    if (t == 0)
        while (*turn != row && *turn < gridDim.x) {}
    __syncthreads();
    if (row > 0) cost += fminf(best[(row - 1) * width + t], best[(row - 1) * width + (t + 1) % width]);
    best[row * width + t] = cost;
    __threadfence();
    __syncthreads();
    if (t == 0) *turn = row + 1;
}

// Stream compaction that keeps the blocks in order.
__global__ void ordered_compaction(const float* in, float* out, int* ends) {
    __shared__ int kept, start;
    int b = blockIdx.x;
    if (threadIdx.x == 0) kept = 0;
    __syncthreads();
    float x = in[b * blockDim.x + threadIdx.x];
    int place = x < 0.25f ? atomicAdd(&kept, 1) : -1;
    __syncthreads();
    if (threadIdx.x == 0) {
        int end = 1;
        if (b > 0)
            do end = atomicOr(&ends[b - 1], 0);
            while (end == 0);
        atomicExch(&ends[b], end + kept);
        start = end - 1;
    }
    __syncthreads();
    if (place >= 0) out[start + place] = x;
}
