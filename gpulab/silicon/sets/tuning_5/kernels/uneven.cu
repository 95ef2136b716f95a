// Work that is spread unevenly over the grid.

// A thread for each row of a sparse matrix.
__global__ void row_products(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
    y[row] = sum;
}

// A warp for each row. The rows overlap in one pool of values.
__global__ void row_norms(const int* firsts, const int* lengths, const float* pool, float* norms) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    const float* values = pool + firsts[row];
    float sum = 0;
    for (int k = lane; k < lengths[row]; k += 32) sum += values[k] * values[k];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) norms[row] = sqrtf(sum);
}

__global__ void smallest_label(const int* firsts, const int* degrees, const int* edges, const int* labels, int* next) {
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    int best = labels[vertex], first = firsts[vertex], degree = degrees[vertex];
    for (int k = 0; k < degree; ++k) best = min(best, labels[edges[first + k]]);
    next[vertex] = best;
}

// A block for each segment.
__global__ void segment_peaks(const int* firsts, const int* lengths, const float* pool, float* peaks) {
    __shared__ float best[128];
    int t = threadIdx.x, count = 32 * lengths[blockIdx.x];
    const float* values = pool + firsts[blockIdx.x];
    float peak = 0;
    for (int k = t; k < count; k += 128) peak = fmaxf(peak, values[k]);
    best[t] = peak;
    for (int half = 64; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) best[t] = fmaxf(best[t], best[t + half]);
    }
    if (t == 0) peaks[blockIdx.x] = best[0];
}

// Which blocks have more to do follows from their indices alone.
__global__ void checkpoint_blocks(const float* in, float* out, int every, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    if (blockIdx.x % every == every / 2)
        for (int s = 0; s < steps; ++s) x = x * 0.999f + __sinf(x);
    out[i] = x;
}

__global__ void refine_outliers(const float* in, float* out, float limit, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    if (x > limit)
        for (int s = 0; s < steps; ++s) x = 0.5f * (x + 2.0f / x);
    out[i] = x;
}

__global__ void compound(const int* periods, float* balances) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float balance = balances[i];
    for (int p = 0; p < periods[i]; ++p) balance = balance * 1.0001f + 1;
    balances[i] = balance;
}

// Later blocks have more to do.
__global__ void earlier_greater(const float* in, int* counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    float own = in[i];
    for (int j = 0; j < i; j += 16) count += in[j] > own;
    counts[i] = count;
}
