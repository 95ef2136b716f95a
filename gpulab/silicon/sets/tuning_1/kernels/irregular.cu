// Sparse matrices, gathers, and loops that the data ends.

// CSR, one thread a row. Row r starts at r * mean + shift[r], so rows hold 1 to 2 * mean - 1 entries.
__global__ void spmv_csr_thread(const int* shift, const int* columns, const float* values, const float* x, float* y,
                                int rows, int mean) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    int end = (r + 1) * mean + shift[r + 1];
    float sum = 0;
    for (int j = r * mean + shift[r]; j < end; ++j) sum += values[j] * x[columns[j]];
    y[r] = sum;
}

// ELL, stored by column. An entry lies up to `band` to the right of the diagonal.
__global__ void spmv_ell_banded(const int* offsets, const float* values, const float* x, float* y, int rows, int width) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float sum = 0;
    for (int k = 0; k < width; ++k) sum += values[k * rows + r] * x[r + offsets[k * rows + r]];
    y[r] = sum;
}

__global__ void embedding_lookup(const int* tokens, const float* table, float* out, int width, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = table[tokens[i / width] * width + i % width];
}

__global__ void mandelbrot(int* counts, int n, int limit) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float cr = -2.0f + 3.0f * x / n, ci = -1.5f + 3.0f * y / n, zr = 0, zi = 0;
    int count = 0;
    while (count < limit && zr * zr + zi * zi < 4.0f) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
        ++count;
    }
    counts[y * n + x] = count;
}

__global__ void lower_bound(const int* sorted, const int* queries, int* places, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int wanted = queries[i], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < wanted) low = middle + 1; else high = middle;
    }
    places[i] = low;
}

__global__ void splitmix_hash(const unsigned long long* in, unsigned long long* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long x = in[i];
    for (int r = 0; r < rounds; ++r) {
        x += 0x9e3779b97f4a7c15ull;
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
        x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
        x ^= x >> 31;
    }
    out[i] = x;
}
