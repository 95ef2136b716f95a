// Scans, reductions, normalisation and histograms.

__device__ int scan_warp(int value) {
    for (int gap = 1; gap < 32; gap *= 2) {
        int before = __shfl_up_sync(0xffffffff, value, gap);
        if (threadIdx.x % 32 >= gap) value += before;
    }
    return value;
}

__global__ void scan_shuffles(const int* in, int* out, int* block_totals) {
    __shared__ int of_warp[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
    int value = scan_warp(in[i]);
    if (threadIdx.x % 32 == 31) of_warp[warp] = value;
    __syncthreads();
    if (warp == 0) of_warp[threadIdx.x] = scan_warp(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0);
    __syncthreads();
    if (warp > 0) value += of_warp[warp - 1];
    out[i] = value;
    if (threadIdx.x == blockDim.x - 1) block_totals[blockIdx.x] = value;
}

// Brent and Kung's scan of 2 * blockDim.x elements.
__global__ void scan_brent_kung(const float* in, float* out) {
    extern __shared__ float part[];
    unsigned t = threadIdx.x, n = 2 * blockDim.x, i = blockIdx.x * n + t;
    part[t] = in[i];
    part[t + blockDim.x] = in[i + blockDim.x];
    for (unsigned gap = 1; gap <= blockDim.x; gap *= 2) {
        __syncthreads();
        unsigned at = (t + 1) * 2 * gap - 1;
        if (at < n) part[at] += part[at - gap];
    }
    for (unsigned gap = n / 4; gap > 0; gap /= 2) {
        __syncthreads();
        unsigned at = (t + 1) * 2 * gap - 1;
        if (at + gap < n) part[at + gap] += part[at];
    }
    __syncthreads();
    out[i] = part[t];
    out[i + blockDim.x] = part[t + blockDim.x];
}

// Each thread first takes `each` elements alone.
__global__ void min_max_coarsened(const int* in, int* extremes, int each) {
    __shared__ int low[512], high[512];
    int t = threadIdx.x, first = blockIdx.x * each * 512 + t, least = in[first], most = least;
    for (int k = 1; k < each; ++k) {
        least = min(least, in[first + k * 512]);
        most = max(most, in[first + k * 512]);
    }
    low[t] = least;
    high[t] = most;
    for (int gap = 256; gap > 0; gap /= 2) {
        __syncthreads();
        if (t < gap) {
            low[t] = min(low[t], low[t + gap]);
            high[t] = max(high[t], high[t + gap]);
        }
    }
    if (t == 0) {
        atomicMin(&extremes[0], low[0]);
        atomicMax(&extremes[1], high[0]);
    }
}

__device__ float warp_total(float value) {
    for (int gap = 16; gap > 0; gap /= 2) value += __shfl_xor_sync(0xffffffff, value, gap);
    return value;
}

__global__ void layer_norm_warp(const float* in, const float* gain, const float* bias, float* out, int columns) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * columns, lane = threadIdx.x % 32;
    float sum = 0, squares = 0;
    for (int c = lane; c < columns; c += 32) {
        float x = in[first + c];
        sum += x;
        squares += x * x;
    }
    float mean = warp_total(sum) / columns;
    float scale = 1.0f / sqrtf(warp_total(squares) / columns - mean * mean + 1e-5f);
    for (int c = lane; c < columns; c += 32) out[first + c] = (in[first + c] - mean) * scale * gain[c] + bias[c];
}

// Attention's softmax: a warp's row r sees only columns 0 to r.
__global__ void causal_softmax(const float* scores, float* weights, int length) {
    int r = blockIdx.x * blockDim.y + threadIdx.y, first = (blockIdx.y * length + r) * length;
    float most = -1e30f, sum = 0;
    for (int c = threadIdx.x; c <= r; c += 32) most = fmaxf(most, scores[first + c]);
    for (int gap = 16; gap > 0; gap /= 2) most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, gap));
    for (int c = threadIdx.x; c <= r; c += 32) sum += expf(scores[first + c] - most);
    sum = warp_total(sum);
    for (int c = threadIdx.x; c <= r; c += 32) weights[first + c] = expf(scores[first + c] - most) / sum;
}

// Private histograms of the red, green and blue channels.
__global__ void colour_histogram(const uchar4* pixels, unsigned* bins, int n) {
    __shared__ unsigned mine[768];
    for (int b = threadIdx.x; b < 768; b += blockDim.x) mine[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        uchar4 p = pixels[i];
        atomicAdd(&mine[p.x], 1u);
        atomicAdd(&mine[256 + p.y], 1u);
        atomicAdd(&mine[512 + p.z], 1u);
    }
    __syncthreads();
    for (int b = threadIdx.x; b < 768; b += blockDim.x)
        if (mine[b]) atomicAdd(&bins[b], mine[b]);
}
