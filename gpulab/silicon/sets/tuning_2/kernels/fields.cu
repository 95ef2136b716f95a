// Stencils.
#ifndef ROWS
#define ROWS 4
#endif

__global__ void derivative_1d(const float* f, float* slope, float inverse_step, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < 4 || i >= n - 4) return;
    slope[i] = inverse_step * (0.8f * (f[i + 1] - f[i - 1]) - 0.2f * (f[i + 2] - f[i - 2]) +
                               0.0381f * (f[i + 3] - f[i - 3]) - 0.00357f * (f[i + 4] - f[i - 4]));
}

__global__ void jacobi_3d(const double* in, double* out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    int at = (z * n + y) * n + x;
    out[at] = (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n]) / 6.0;
}

// Each thread updates ROWS cells of one column.
__global__ void wave_2d_coarsened(const float* __restrict__ now, float* __restrict__ other, int n, float speed) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int top = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    if (x < 1 || x >= n - 1) return;
#pragma unroll
    for (int y = top; y < top + ROWS; ++y) {
        if (y < 1 || y >= n - 1) continue;
        int at = y * n + x;
        float curve = now[at - 1] + now[at + 1] + now[at - n] + now[at + n] - 4 * now[at];
        other[at] = 2 * now[at] - other[at] + speed * curve;
    }
}

__global__ void game_of_life(const unsigned char* cells, unsigned char* next, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int alive = 0;
    for (int dy = -1; dy <= 1; ++dy)
        for (int dx = -1; dx <= 1; ++dx)
            if (dx || dy) alive += cells[(y + dy + n) % n * n + (x + dx + n) % n];
    next[y * n + x] = alive == 3 || (alive == 2 && cells[y * n + x]);
}
