// Scans, reductions, sorting and atomics.

// The work-efficient scan: two elements a thread, up the tree and down again.
__global__ void scan_blelloch(const int* in, int* out) {
    extern __shared__ int tree[];
    int t = threadIdx.x, n = 2 * blockDim.x, first = blockIdx.x * n, gap = 1;
    tree[2 * t] = in[first + 2 * t];
    tree[2 * t + 1] = in[first + 2 * t + 1];
    for (int active = n / 2; active > 0; active /= 2, gap *= 2) {
        __syncthreads();
        if (t < active) tree[gap * (2 * t + 2) - 1] += tree[gap * (2 * t + 1) - 1];
    }
    if (t == 0) tree[n - 1] = 0;
    for (int active = 1; active < n; active *= 2) {
        gap /= 2;
        __syncthreads();
        if (t < active) {
            int left = gap * (2 * t + 1) - 1, right = left + gap, held = tree[left];
            tree[left] = tree[right];
            tree[right] += held;
        }
    }
    __syncthreads();
    out[first + 2 * t] = tree[2 * t];
    out[first + 2 * t + 1] = tree[2 * t + 1];
}

__global__ void argmax_rows(const float* in, int* where, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32, at = 0;
    float best = -1;
    for (int c = lane; c < columns; c += 32) {
        float value = in[row * columns + c];
        if (value > best) best = value, at = c;
    }
    for (int gap = 16; gap > 0; gap /= 2) {
        float other = __shfl_down_sync(0xffffffff, best, gap);
        int other_at = __shfl_down_sync(0xffffffff, at, gap);
        if (other > best) best = other, at = other_at;
    }
    if (lane == 0) where[row] = at;
}

// One warp a row, with a running maximum and sum.
__global__ void softmax_online(const float* in, float* out, int columns) {
    int first = (blockIdx.x * blockDim.y + threadIdx.y) * columns;
    float most = -1e30f, sum = 0;
    for (int c = threadIdx.x; c < columns; c += 32) {
        float x = in[first + c], higher = fmaxf(most, x);
        sum = sum * __expf(most - higher) + __expf(x - higher);
        most = higher;
    }
    for (int gap = 16; gap > 0; gap /= 2) {
        float other = __shfl_xor_sync(0xffffffff, most, gap), higher = fmaxf(most, other);
        sum = sum * __expf(most - higher) + __shfl_xor_sync(0xffffffff, sum, gap) * __expf(other - higher);
        most = higher;
    }
    for (int c = threadIdx.x; c < columns; c += 32) out[first + c] = __expf(in[first + c] - most) / sum;
}

__global__ void rms_norm(const float4* in, const float4* gain, float4* out, int quads) {
    __shared__ float of_warp[32];
    float sum = 0;
    for (int c = threadIdx.x; c < quads; c += blockDim.x) {
        float4 v = in[blockIdx.x * quads + c];
        sum += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(0xffffffff, sum, gap);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (int w = 0; w < blockDim.x / 32; ++w) sum += of_warp[w];
    float scale = rsqrtf(sum / (4 * quads) + 1e-6f);
    for (int c = threadIdx.x; c < quads; c += blockDim.x) {
        float4 v = in[blockIdx.x * quads + c], g = gain[c];
        out[blockIdx.x * quads + c] =
            make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w);
    }
}

// Sorts each block's keys in shared memory.
__global__ void bitonic_block_sort(unsigned* keys) {
    extern __shared__ unsigned held[];
    unsigned t = threadIdx.x;
    held[t] = keys[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned run = 2; run <= blockDim.x; run *= 2)
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            unsigned partner = t ^ gap;
            if (partner > t && (held[t] > held[partner]) == ((t & run) == 0)) {
                unsigned key = held[t];
                held[t] = held[partner];
                held[partner] = key;
            }
            __syncthreads();
        }
    keys[blockIdx.x * blockDim.x + t] = held[t];
}

__global__ void weighted_bins(const int* bin, const float* weight, float* totals, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&totals[bin[i]], weight[i]);
}
