// Scans, reductions, histograms and a sorting step.

__global__ void scan_kogge_stone(const float* in, float* out) {
    extern __shared__ float part[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = in[i];
    for (int gap = 1; gap < blockDim.x; gap *= 2) {
        __syncthreads();
        float sum = t >= gap ? part[t] + part[t - gap] : 0.0f;
        __syncthreads();
        if (t >= gap) part[t] = sum;
    }
    out[i] = part[t];
}

__global__ void dot_product(const float* a, const float* b, float* result, int n) {
    __shared__ float part[256];
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) sum += a[i] * b[i];
    part[threadIdx.x] = sum;
    __syncthreads();
    for (int gap = 128; gap > 0; gap >>= 1) {
        if (threadIdx.x < gap) part[threadIdx.x] += part[threadIdx.x + gap];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(result, part[0]);
}

// One block a row, which it reads three times.
__global__ void softmax_block(const float* in, float* out, int columns) {
    __shared__ float part[256];
    const float* row = in + blockIdx.x * columns;
    int t = threadIdx.x;
    float most = -1e30f;
    for (int c = t; c < columns; c += 256) most = fmaxf(most, row[c]);
    part[t] = most;
    for (int gap = 128; gap > 0; gap /= 2) {
        __syncthreads();
        if (t < gap) part[t] = fmaxf(part[t], part[t + gap]);
    }
    __syncthreads();
    most = part[0];
    __syncthreads();
    float sum = 0;
    for (int c = t; c < columns; c += 256) sum += expf(row[c] - most);
    part[t] = sum;
    for (int gap = 128; gap > 0; gap /= 2) {
        __syncthreads();
        if (t < gap) part[t] += part[t + gap];
    }
    __syncthreads();
    for (int c = t; c < columns; c += 256) out[blockIdx.x * columns + c] = expf(row[c] - most) / part[0];
}

// One thread a row, so neighbouring lanes are a whole row apart.
__global__ void layer_norm_thread(const float* in, const float* gain, float* out, int rows, int columns) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    const float* row = in + r * columns;
    float mean = 0, variance = 0;
    for (int c = 0; c < columns; ++c) mean += row[c];
    mean /= columns;
    for (int c = 0; c < columns; ++c) variance += (row[c] - mean) * (row[c] - mean);
    float scale = rsqrtf(variance / columns + 1e-5f);
    for (int c = 0; c < columns; ++c) out[r * columns + c] = (row[c] - mean) * scale * gain[c];
}

__global__ void letter_histogram(const unsigned char* text, unsigned* bins, int n) {
    __shared__ unsigned mine[7];
    if (threadIdx.x < 7) mine[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int letter = text[i] - 'a';
        if (letter >= 0 && letter < 26) atomicAdd(&mine[letter / 4], 1u);
    }
    __syncthreads();
    if (threadIdx.x < 7) atomicAdd(&bins[threadIdx.x], mine[threadIdx.x]);
}

__global__ void bitonic_step(float* keys, int gap, int run) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, partner = i ^ gap;
    if (partner <= i) return;
    float a = keys[i], b = keys[partner];
    if ((a > b) == ((i & run) == 0)) {
        keys[i] = b;
        keys[partner] = a;
    }
}
