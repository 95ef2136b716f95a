// Sparse matrices, gathers, sorting, and loops that the data ends.

// COO, sorted by row: entry j lies in row order[j] / per_row.
__global__ void spmv_coo(const int* order, const int* columns, const float* values, const float* x, float* y,
                         int per_row, int entries) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j < entries) atomicAdd(&y[order[j] / per_row], values[j] * x[columns[j]]);
}

// CSR times a dense matrix: threadIdx.x picks the column. Row r starts at r * mean + shift[r].
__global__ void spmm_csr(const int* shift, const int* columns, const float* values, const float* dense, float* out,
                         int mean) {
    int r = blockIdx.x * blockDim.y + threadIdx.y, end = (r + 1) * mean + shift[r + 1];
    float sum = 0;
    for (int j = r * mean + shift[r]; j < end; ++j) sum += values[j] * dense[columns[j] * blockDim.x + threadIdx.x];
    out[r * blockDim.x + threadIdx.x] = sum;
}

// ELL with a length for each row, stored by column.
__global__ void spmv_ell_ragged(const int* lengths, const int* columns, const float* values, const float* x, float* y,
                                int rows) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float sum = 0;
    for (int k = 0; k < lengths[r]; ++k) sum += values[k * rows + r] * x[columns[k * rows + r]];
    y[r] = sum;
}

// The area of each triangle of a mesh whose corners lie within `reach` vertices of its own number.
__global__ void triangle_areas(const int* corners, const float4* vertices, float* areas, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float4* near = vertices + i / 2;
    float4 a = near[corners[3 * i]], b = near[corners[3 * i + 1]], c = near[corners[3 * i + 2]];
    float ux = b.x - a.x, uy = b.y - a.y, uz = b.z - a.z, vx = c.x - a.x, vy = c.y - a.y, vz = c.z - a.z;
    float x = uy * vz - uz * vy, y = uz * vx - ux * vz, z = ux * vy - uy * vx;
    areas[i] = 0.5f * sqrtf(x * x + y * y + z * z);
}

// One pass of a radix sort within each block: keys whose bit is 0 go first.
__global__ void radix_split(const unsigned* in, unsigned* out, int bit) {
    __shared__ int ones_of_warp[32];
    int t = threadIdx.x, first = blockIdx.x * blockDim.x;
    unsigned key = in[first + t], one = key >> bit & 1, votes = __ballot_sync(0xffffffff, one);
    if (t % 32 == 0) ones_of_warp[t / 32] = __popc(votes);
    __syncthreads();
    int before = __popc(votes & ((1u << t % 32) - 1)), ones = 0;
    for (int w = 0; w < blockDim.x / 32; ++w) {
        if (w < t / 32) before += ones_of_warp[w];
        ones += ones_of_warp[w];
    }
    out[first + (one ? blockDim.x - ones + before : t - before)] = key;
}

// Each thread sorts its own 16 keys, in an array that the data indexes.
__global__ void insertion_sort(const float* in, float* out, int lists) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float keys[16];
    for (int k = 0; k < 16; ++k) {
        float key = in[k * lists + i];
        int at = k;
        for (; at > 0 && keys[at - 1] > key; --at) keys[at] = keys[at - 1];
        keys[at] = key;
    }
    for (int k = 0; k < 16; ++k) out[k * lists + i] = keys[k];
}

__global__ void count_primes(int* count, int first) {
    int n = first + 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int divisor = 3; divisor * divisor <= n; divisor += 2)
        if (n % divisor == 0) return;
    atomicAdd(count, 1);
}

__global__ void julia_double(unsigned char* shade, int width, int height, double cr, double ci) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    double zr = 3.0 * x / width - 1.5, zi = 2.0 * y / height - 1.0;
    int count = 0;
    for (; count < 255; ++count) {
        double rr = zr * zr, ii = zi * zi;
        if (rr + ii > 4.0) break;
        zi = 2 * zr * zi + ci;
        zr = rr - ii + cr;
    }
    shade[y * width + x] = count;
}
