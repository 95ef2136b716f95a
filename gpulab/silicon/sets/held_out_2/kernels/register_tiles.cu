// Products in which each of a block's 16 x 16 threads keeps ROWS x COLUMNS sums.
#ifndef ROWS
#define ROWS 4
#endif
#ifndef COLUMNS
#define COLUMNS 4
#endif

// A thread's elements are 16 apart.
__global__ void interleaved_tiles(const float* a, const float* b, float* c, int n) {
    __shared__ float of_a[16 * ROWS][17], of_b[16][16 * COLUMNS];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16 * ROWS + y, left = blockIdx.x * 16 * COLUMNS + x;
    float sums[ROWS][COLUMNS] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < ROWS; ++i) of_a[y + 16 * i][x] = a[(top + 16 * i) * n + start + x];
        for (int j = 0; j < COLUMNS; ++j) of_b[y][x + 16 * j] = b[(start + y) * n + left + 16 * j];
        __syncthreads();
        for (int k = 0; k < 16; ++k)
            for (int i = 0; i < ROWS; ++i)
                for (int j = 0; j < COLUMNS; ++j) sums[i][j] += of_a[y + 16 * i][k] * of_b[k][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < ROWS; ++i)
        for (int j = 0; j < COLUMNS; ++j) c[(top + 16 * i) * n + left + 16 * j] = sums[i][j];
}

// A is stored transposed, so both tiles are copied four floats at a time. C becomes alpha A B + beta C.
__global__ void packed_tiles(const float4* a, const float4* b, float* c, float alpha, float beta, int n) {
    __shared__ float4 of_a[16][4 * ROWS], of_b[16][4 * COLUMNS];
    int x = threadIdx.x, y = threadIdx.y;
    float sums[ROWS][COLUMNS] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < ROWS / 4; ++i) of_a[y][x + 16 * i] = a[(start + y) * (n / 4) + blockIdx.y * 4 * ROWS + x + 16 * i];
        for (int j = 0; j < COLUMNS / 4; ++j) of_b[y][x + 16 * j] = b[(start + y) * (n / 4) + blockIdx.x * 4 * COLUMNS + x + 16 * j];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            const float *column = (const float*)of_a[k] + y * ROWS, *row = (const float*)of_b[k] + x * COLUMNS;
            for (int i = 0; i < ROWS; ++i)
                for (int j = 0; j < COLUMNS; ++j) sums[i][j] += column[i] * row[j];
        }
        __syncthreads();
    }
    c += (blockIdx.y * 16 + y) * ROWS * n + (blockIdx.x * 16 + x) * COLUMNS;
    for (int i = 0; i < ROWS; ++i)
        for (int j = 0; j < COLUMNS; ++j) c[i * n + j] = alpha * sums[i][j] + beta * c[i * n + j];
}

// No shared memory: the caches serve the rows and columns.
__global__ void tiles_from_cache(const float* __restrict__ a, const float* __restrict__ b, float* c, int n) {
    int top = (blockIdx.y * 16 + threadIdx.y) * ROWS, left = blockIdx.x * 16 * COLUMNS + threadIdx.x;
    float sums[ROWS][COLUMNS] = {};
    for (int k = 0; k < n; ++k)
        for (int i = 0; i < ROWS; ++i)
            for (int j = 0; j < COLUMNS; ++j) sums[i][j] += a[(top + i) * n + k] * b[k * n + left + 16 * j];
    for (int i = 0; i < ROWS; ++i)
        for (int j = 0; j < COLUMNS; ++j) c[(top + i) * n + left + 16 * j] = sums[i][j];
}
