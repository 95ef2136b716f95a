// Sparse matrices, graphs, and loops that the data ends.

// CSR, one warp a row. Row r starts at r * mean + shift[r].
__global__ void spmv_csr_warp(const int* shift, const int* columns, const double* values, const double* x, double* y,
                              int mean) {
    int r = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    int end = (r + 1) * mean + shift[r + 1];
    double sum = 0;
    for (int j = r * mean + shift[r] + lane; j < end; j += 32) sum += values[j] * x[columns[j]];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) y[r] = sum;
}

// One level of a breadth-first search. Vertex v's edges start at v * degree + shift[v].
__global__ void bfs_level(const int* shift, const int* targets, const int* level, int* reached, int n, int degree) {
    int v = blockIdx.x * blockDim.x + threadIdx.x;
    if (v >= n || level[v] != 0) return;
    for (int e = v * degree + shift[v]; e < (v + 1) * degree + shift[v + 1]; ++e) {
        int target = targets[e];
        if (level[target] > 1) reached[target] = 1;
    }
}

__global__ void collatz_steps(int* steps, unsigned long long first) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    for (unsigned long long x = first + i; x != 1; ++count) x = x % 2 ? 3 * x + 1 : x / 2;
    steps[i] = count;
}

__global__ void euclid_gcd(const unsigned* a, const unsigned* b, unsigned* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned x = a[i], y = b[i];
    while (y != 0) {
        unsigned rest = x % y;
        x = y;
        y = rest;
    }
    out[i] = x;
}

__global__ void bit_reverse_scatter(const float2* in, float2* out, int bits) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[__brev(i) >> (32 - bits)] = in[i];
}
