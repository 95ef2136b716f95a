// Dense linear algebra and an FFT stage.
#ifndef PATCH
#define PATCH 4
#endif

__global__ void matvec_rows(const float* a, const float* x, float* y, int rows, int columns) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float sum = 0;
    for (int c = 0; c < columns; ++c) sum += a[r * columns + c] * x[c];
    y[r] = sum;
}

// A block of 16 x 16 threads; each computes PATCH x PATCH elements in registers.
__global__ void matmul_patches(const float* a, const float* b, float* c, int n) {
    const int side = 16 * PATCH;
    __shared__ float a_tile[side][8], b_tile[8][side];
    int t = threadIdx.y * 16 + threadIdx.x, top = blockIdx.y * side, left = blockIdx.x * side;
    float sum[PATCH][PATCH] = {};
    for (int first = 0; first < n; first += 8) {
        for (int e = t; e < side * 8; e += 256) {
            a_tile[e / 8][e % 8] = a[(top + e / 8) * n + first + e % 8];
            b_tile[e / side][e % side] = b[(first + e / side) * n + left + e % side];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; ++k)
#pragma unroll
            for (int i = 0; i < PATCH; ++i)
#pragma unroll
                for (int j = 0; j < PATCH; ++j)
                    sum[i][j] += a_tile[threadIdx.y * PATCH + i][k] * b_tile[k][threadIdx.x * PATCH + j];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PATCH; ++i)
#pragma unroll
        for (int j = 0; j < PATCH; ++j)
            c[(top + threadIdx.y * PATCH + i) * n + left + threadIdx.x * PATCH + j] = sum[i][j];
}

// A lower-triangular matrix times a full one: row r takes r + 1 steps.
__global__ void triangular_product(const float* lower, const float* b, float* c, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k <= row; ++k) sum += lower[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

__global__ void fft_radix2_stage(float2* data, int half_span) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    int k = t % half_span, i = t / half_span * 2 * half_span + k;
    float angle = -3.14159265f * k / half_span, wr = cosf(angle), wi = sinf(angle);
    float2 a = data[i], b = data[i + half_span];
    float re = wr * b.x - wi * b.y, im = wr * b.y + wi * b.x;
    data[i] = make_float2(a.x + re, a.y + im);
    data[i + half_span] = make_float2(a.x - re, a.y - im);
}
