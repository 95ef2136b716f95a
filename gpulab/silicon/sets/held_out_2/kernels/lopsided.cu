// A few threads, warps or blocks have most of the work.

__global__ void basket_totals(const int* starts, const float* prices, float* totals, int baskets) {
    int basket = blockIdx.x * blockDim.x + threadIdx.x;
    if (basket >= baskets) return;
    float total = 0;
    int end = starts[basket + 1];
    for (int item = starts[basket]; item < end; ++item) total += prices[item];
    totals[basket] = total;
}

// Eight lanes for each vertex.
__global__ void pull_ranks(const int* firsts, const int* degrees, const int* sources, const float* ranks, float* next) {
    int vertex = (blockIdx.x * blockDim.x + threadIdx.x) / 8, lane = threadIdx.x % 8;
    float sum = 0;
    for (int k = lane; k < degrees[vertex]; k += 8) sum += ranks[sources[firsts[vertex] + k]];
    for (int gap = 4; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) next[vertex] = 0.15f + 0.85f * sum;
}

__global__ void hash_strings(const unsigned char* text, const int* firsts, const int* lengths, unsigned* hashes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned char* letters = text + firsts[i];
    unsigned hash = 2166136261u;
    for (int k = 0, length = lengths[i]; k < length; ++k) hash = (hash ^ letters[k]) * 16777619u;
    hashes[i] = hash;
}

// A block for each bag, and a thread for each feature.
__global__ void pool_bags(const int* firsts, const int* sizes, const int* words, const float* table, float* out) {
    int bag = blockIdx.x, size = sizes[bag];
    float sum = 0;
    for (int k = 0; k < size; ++k) sum += table[words[firsts[bag] + k] * blockDim.x + threadIdx.x];
    out[bag * blockDim.x + threadIdx.x] = sum / max(size, 1);
}

__global__ void substeps(const int* counts, float* angles, float* speeds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = counts[i];
    float angle = angles[i], speed = speeds[i], dt = 0.1f / count;
    for (int s = 0; s < count; ++s) {
        speed -= dt * __sinf(angle);
        angle += dt * speed;
    }
    angles[i] = angle;
    speeds[i] = speed;
}

// Only the tiles on the diagonal are smoothed.
__global__ void smooth_diagonal(const float* in, float* out, int n, int passes) {
    __shared__ float tile[16][17];
    int x = threadIdx.x, y = threadIdx.y, at = (blockIdx.y * 16 + y) * n + blockIdx.x * 16 + x;
    float value = in[at];
    for (int pass = 0; pass < (blockIdx.x == blockIdx.y ? passes : 0); ++pass) {
        tile[y][x] = value;
        __syncthreads();
        value = 0.5f * value + 0.25f * (tile[y][(x + 1) % 16] + tile[(y + 1) % 16][x]);
        __syncthreads();
    }
    out[at] = value;
}
