// Blocks that leave work to the last of them, or wait for one another.

__device__ float sum_of_block(float x) {
    __shared__ float of_warp[32];
    for (int gap = 16; gap > 0; gap /= 2) x += __shfl_down_sync(0xffffffff, x, gap);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    x = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0;
    if (threadIdx.x < 32)
        for (int gap = 16; gap > 0; gap /= 2) x += __shfl_down_sync(0xffffffff, x, gap);
    return x;
}

__global__ void total_by_last_thread(const float* in, volatile float* parts, unsigned* done, float* total) {
    float sum = sum_of_block(in[blockIdx.x * blockDim.x + threadIdx.x]);
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = sum;
    __threadfence();
    if (atomicInc(done, gridDim.x - 1) != gridDim.x - 1) return;
    sum = 0;
    for (int b = 0; b < gridDim.x; ++b) sum += parts[b];
    *total = sum;
}

__global__ void total_by_last_block(const float* in, float* parts, unsigned* done, float* total) {
    __shared__ bool is_last;
    float sum = sum_of_block(in[blockIdx.x * blockDim.x + threadIdx.x]);
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicAdd(done, 1) % gridDim.x == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    sum = 0;
    for (int b = threadIdx.x; b < gridDim.x; b += blockDim.x) sum += parts[b];
    sum = sum_of_block(sum);
    if (threadIdx.x == 0) *total = sum;
}

// Blocks have 256 threads, one for each bin.
__global__ void merged_histogram(const unsigned char* in, unsigned* parts, unsigned* done, unsigned* counts, int each) {
    __shared__ unsigned own[256];
    __shared__ bool is_last;
    int t = threadIdx.x;
    own[t] = 0;
    __syncthreads();
    for (int k = 0; k < each; ++k) atomicAdd(&own[in[(blockIdx.x * each + k) * 256 + t]], 1u);
    __syncthreads();
    parts[blockIdx.x * 256 + t] = own[t];
    __threadfence();
    __syncthreads();
    if (t == 0) is_last = atomicInc(done, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    unsigned count = 0;
    for (int b = 0; b < gridDim.x; ++b) count += parts[b * 256 + t];
    counts[t] = count;
}

__global__ void pass_token(volatile int* ready, volatile int* counts) {
    if (threadIdx.x != 0) return;
    int b = blockIdx.x, before = 0;
    if (b > 0) {
        while (!ready[b - 1]) {}
        __threadfence();
        before = counts[b - 1];
    }
    counts[b] = before + 1;
    __threadfence();
    ready[b] = 1;
}

// The value is its own flag, so there is no fence. Block b waits for block b - gap.
__global__ void pass_value(volatile int* values, int gap) {
    if (threadIdx.x != 0) return;
    int b = blockIdx.x, before = 0;
    if (b >= gap)
        while ((before = values[b - gap]) == 0) {}
    values[b] = before + 1;
}

// Blocks have 256 threads, and take their places in the order in which they start.
__global__ void domino_scan(const float* in, float* out, float* sums, int* ready, unsigned* next) {
    __shared__ float part[256], before;
    __shared__ int place;
    int t = threadIdx.x;
    if (t == 0) place = atomicInc(next, gridDim.x - 1);
    __syncthreads();
    int b = place;
    part[t] = in[b * 256 + t];
    for (int gap = 1; gap < 256; gap *= 2) {
        __syncthreads();
        float left = t >= gap ? part[t - gap] : 0;
        __syncthreads();
        part[t] += left;
    }
    __syncthreads();
    if (t == 0) {
        while (b > 0 && atomicAdd(&ready[b], 0) == 0) {}
        before = sums[b];
        sums[b + 1] = before + part[255];
        __threadfence();
        atomicAdd(&ready[b + 1], 1);
    }
    __syncthreads();
    out[b * 256 + t] = part[t] + before;
}

// A block publishes its own count at once, and looks back only as far as a block that knows its whole prefix.
__global__ void look_back_counts(const float* in, volatile unsigned* states, unsigned* prefixes) {
    const unsigned OWN = 1u << 30, WHOLE = 2u << 30;
    int b = blockIdx.x;
    unsigned count = __syncthreads_count(in[b * blockDim.x + threadIdx.x] < 0.5f), prefix = 0;
    if (threadIdx.x != 0) return;
    states[b] = count | OWN;
    for (int other = b - 1; other >= 0; --other) {
        unsigned state;
        while ((state = states[other]) == 0) {}
        prefix += state % OWN;
        if (state & WHOLE) break;
    }
    states[b] = (prefix + count) | WHOLE;
    prefixes[b] = prefix;
}

__global__ void total_under_lock(const float* in, int* lock, volatile float* total) {
    float sum = sum_of_block(in[blockIdx.x * blockDim.x + threadIdx.x]);
    if (threadIdx.x != 0) return;
    while (atomicCAS(lock, 0, 1) != 0) {}
    *total = *total + sum;
    __threadfence();
    atomicExch(lock, 0);
}

// All blocks must be resident, since they meet after every sweep.
__global__ void sweeps_in_step(volatile float* a, volatile float* b, volatile unsigned* arrived, int sweeps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    for (int s = 1; s <= sweeps; ++s) {
        b[i] = 0.5f * (a[max(i - 1, 0)] + a[min(i + 1, n - 1)]);
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) {
            atomicAdd((unsigned*)arrived, 1);
            while (*arrived < s * gridDim.x) {}
        }
        __syncthreads();
        volatile float* older = a;
        a = b;
        b = older;
    }
}
