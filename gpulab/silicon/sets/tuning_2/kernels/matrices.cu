// Dense matrices and transforms.
#ifndef STRIP
#define STRIP 8
#endif
#ifndef SIDE
#define SIDE 6
#endif

__global__ void matvec_transposed(const float* a, const float* x, float* y, int rows, int columns) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= columns) return;
    float sum = 0;
    for (int r = 0; r < rows; ++r) sum += a[r * columns + c] * x[r];
    y[c] = sum;
}

// A thread computes STRIP elements of one row of C, with B's tile in shared memory.
__global__ void matmul_strips(const float* a, const float* b, float* c, int n) {
    __shared__ float b_tile[16][STRIP];
    int row = blockIdx.y * 128 + threadIdx.x, left = blockIdx.x * STRIP;
    float sum[STRIP] = {};
    for (int first = 0; first < n; first += 16) {
        for (int e = threadIdx.x; e < 16 * STRIP; e += 128)
            b_tile[e / STRIP][e % STRIP] = b[(first + e / STRIP) * n + left + e % STRIP];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            float value = a[(first + k) * n + row];  // A and C are stored by column
#pragma unroll
            for (int j = 0; j < STRIP; ++j) sum[j] += value * b_tile[k][j];
        }
        __syncthreads();
    }
#pragma unroll
    for (int j = 0; j < STRIP; ++j) c[(left + j) * n + row] = sum[j];
}

// Distances between all pairs of points; blocks above the diagonal have nothing to do.
__global__ void pair_distances(const float* points, float* out, int n, int dimensions) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= n || j >= i) return;
    float sum = 0;
    for (int d = 0; d < dimensions; ++d) {
        float gap = points[i * dimensions + d] - points[j * dimensions + d];
        sum += gap * gap;
    }
    out[i * (i - 1) / 2 + j] = sqrtf(sum);
}

// Each thread inverts its own SIDE x SIDE matrix in registers.
__global__ void batched_inverse(const float* in, float* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float m[SIDE][SIDE];
#pragma unroll
    for (int e = 0; e < SIDE * SIDE; ++e) m[e / SIDE][e % SIDE] = in[e * count + i] + (e % (SIDE + 1) ? 0 : SIDE);
#pragma unroll
    for (int p = 0; p < SIDE; ++p) {
        float inverse = 1.0f / m[p][p];
        m[p][p] = 1.0f;
#pragma unroll
        for (int c = 0; c < SIDE; ++c) m[p][c] *= inverse;
#pragma unroll
        for (int r = 0; r < SIDE; ++r) {
            if (r == p) continue;
            float factor = m[r][p];
            m[r][p] = 0;
#pragma unroll
            for (int c = 0; c < SIDE; ++c) m[r][c] -= factor * m[p][c];
        }
    }
#pragma unroll
    for (int e = 0; e < SIDE * SIDE; ++e) out[e * count + i] = m[e / SIDE][e % SIDE];
}

// A whole FFT of 2 * blockDim.x points in shared memory, in Stockham's order.
__global__ void fft_shared(float2* data) {
    extern __shared__ float2 points[];
    int t = threadIdx.x, half_n = blockDim.x;
    float2* mine = data + blockIdx.x * 2 * half_n;
    float2 a = mine[t], b = mine[t + half_n];
    for (int span = 1; span <= half_n; span *= 2) {
        int k = t & (span - 1), to = 2 * t - k;
        float sine, cosine;
        __sincosf(-3.14159265f * k / span, &sine, &cosine);
        float re = cosine * b.x - sine * b.y, im = cosine * b.y + sine * b.x;
        points[to] = make_float2(a.x + re, a.y + im);
        points[to + span] = make_float2(a.x - re, a.y - im);
        __syncthreads();
        a = points[t];
        b = points[t + half_n];
        __syncthreads();
    }
    mine[t] = a;
    mine[t + half_n] = b;
}
