// Sorting, searching and hashing.
#ifndef BLOCK
#define BLOCK 256
#endif
#ifndef NEAREST
#define NEAREST 8
#endif

// Enumeration sort: each key's place is the number of keys that come before it.
__global__ void rank_sort(const int* keys, int* sorted, int n) {
    __shared__ int tile[BLOCK];
    int i = blockIdx.x * BLOCK + threadIdx.x, key = keys[i], place = 0;
    for (int start = 0; start < n; start += BLOCK) {
        tile[threadIdx.x] = keys[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < BLOCK; ++j) place += tile[j] < key || (tile[j] == key && start + j < i);
        __syncthreads();
    }
    sorted[place] = key;
}

// The NEAREST points closest to each query, by brute force. A thread keeps its sorted list in registers.
__global__ void nearest_points(const float3* queries, const float3* points, int* found, int count, int n) {
    int q = blockIdx.x * blockDim.x + threadIdx.x;
    if (q >= n) return;
    float3 query = queries[q];
    float best[NEAREST];
    int which[NEAREST];
#pragma unroll
    for (int k = 0; k < NEAREST; ++k) best[k] = 1e30f, which[k] = -1;
    for (int j = 0; j < count; ++j) {
        float dx = points[j].x - query.x, dy = points[j].y - query.y, dz = points[j].z - query.z;
        float square = dx * dx + dy * dy + dz * dz;
        if (square >= best[NEAREST - 1]) continue;
        best[NEAREST - 1] = square, which[NEAREST - 1] = j;
#pragma unroll
        for (int k = NEAREST - 1; k > 0; --k)
            if (best[k] < best[k - 1]) {
                best[k] = best[k - 1], best[k - 1] = square;
                which[k] = which[k - 1], which[k - 1] = j;
            }
    }
#pragma unroll
    for (int k = 0; k < NEAREST; ++k) found[k * n + q] = which[k];
}

// Counts each key in a hash table of 2^bits slots with linear probing. A slot holds its key plus one, or 0 if free.
__global__ void count_in_hash_table(const unsigned* keys, unsigned* slots, int* counts, int bits, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i] + 1, size = 1u << bits, hash = key * 0x9e3779b1u;
    unsigned slot = (hash ^ (hash >> 15)) * 0x2c9277b5u >> (32 - bits);
    for (unsigned tries = 0; tries < size; ++tries) {
        unsigned held = atomicCAS(&slots[slot], 0, key);
        if (held == 0 || held == key) {
            atomicAdd(&counts[slot], 1);
            return;
        }
        slot = (slot + 1) & (size - 1);
    }
}
