// Histograms and atomics.
#ifndef BINS
#define BINS 32
#endif

// A histogram of pairs of values, kept for each block in shared memory.
__global__ void joint_histogram(const unsigned char* a, const unsigned char* b, unsigned* counts, int n) {
    __shared__ unsigned own[BINS * BINS];
    for (int bin = threadIdx.x; bin < BINS * BINS; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[a[i] * BINS / 256 * BINS + b[i] * BINS / 256], 1u);
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS * BINS; bin += blockDim.x)
        if (own[bin]) atomicAdd(&counts[bin], own[bin]);
}

// Stream compaction: a block counts what it keeps, then claims room for it with one atomic.
__global__ void keep_below(const float* in, float* kept, int* count, float limit, int n) {
    __shared__ int found, start;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) found = 0;
    __syncthreads();
    float value = i < n ? in[i] : limit;
    int place = value < limit ? atomicAdd(&found, 1) : -1;
    __syncthreads();
    if (threadIdx.x == 0) start = atomicAdd(count, found);
    __syncthreads();
    if (place >= 0) kept[start + place] = value;
}

// Points have 16 coordinates, stored one coordinate after another.
__global__ void kmeans_assign(const float* points, const float* centres, int* cluster, int k, int n) {
    extern __shared__ float near[];
    for (int j = threadIdx.x; j < 16 * k; j += blockDim.x) near[j] = centres[j];
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float point[16], least = 1e30f;
    for (int d = 0; d < 16; ++d) point[d] = points[d * n + i];
    int best = 0;
    for (int c = 0; c < k; ++c) {
        float distance = 0;
        for (int d = 0; d < 16; ++d) distance += (point[d] - near[16 * c + d]) * (point[d] - near[16 * c + d]);
        if (distance < least) {
            least = distance;
            best = c;
        }
    }
    cluster[i] = best;
}
