// Stencils and convolutions.
#ifndef TILE
#define TILE 16
#endif

__constant__ float emboss_mask[5][5] = {{-2, -1, -1, -1, 0}, {-1, -3, -2, 0, 1}, {-1, -2, 1, 2, 1},
                                        {-1, 0, 2, 3, 1},    {0, 1, 1, 1, 2}};

// The block is as large as the input tile, so the threads at its rim only load.
__global__ void emboss_5x5(const float* in, float* out, int n) {
    __shared__ float tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * (TILE - 4) + tx - 2, y = blockIdx.y * (TILE - 4) + ty - 2;
    bool inside = x >= 0 && x < n && y >= 0 && y < n;
    tile[ty][tx] = inside ? in[y * n + x] : 0.0f;
    __syncthreads();
    if (!inside || tx < 2 || ty < 2 || tx >= TILE - 2 || ty >= TILE - 2) return;
    float sum = 0;
    for (int r = 0; r < 5; ++r)
        for (int c = 0; c < 5; ++c) sum += emboss_mask[r][c] * tile[ty + r - 2][tx + c - 2];
    out[y * n + x] = sum;
}

// A layer of a convolutional network. The grid is (output maps, tiles, images).
__global__ void feature_maps(const float* in, const float* weights, float* out, int channels, int side, int k) {
    int out_side = side - k + 1, tiles = (out_side + blockDim.x - 1) / blockDim.x;
    int map = blockIdx.x, image = blockIdx.z;
    int y = blockIdx.y / tiles * blockDim.y + threadIdx.y, x = blockIdx.y % tiles * blockDim.x + threadIdx.x;
    if (x >= out_side || y >= out_side) return;
    float sum = 0;
    for (int c = 0; c < channels; ++c)
        for (int p = 0; p < k; ++p)
            for (int q = 0; q < k; ++q)
                sum += in[((image * channels + c) * side + y + p) * side + x + q] *
                       weights[((map * channels + c) * k + p) * k + q];
    out[((image * gridDim.x + map) * out_side + y) * out_side + x] = sum;
}

// Streaming and collision on a periodic lattice with nine directions.
__global__ void lattice_boltzmann(const float* from, float* to, float omega, int n) {
    const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    float f[9], density = 0, ux = 0, uy = 0;
#pragma unroll
    for (int d = 0; d < 9; ++d) {
        f[d] = from[(d * n + (y - ey[d] + n) % n) * n + (x - ex[d] + n) % n];
        density += f[d];
        ux += ex[d] * f[d];
        uy += ey[d] * f[d];
    }
    ux /= density;
    uy /= density;
#pragma unroll
    for (int d = 0; d < 9; ++d) {
        float weight = d == 0 ? 4.0f / 9 : d < 5 ? 1.0f / 9 : 1.0f / 36, along = ex[d] * ux + ey[d] * uy;
        float balance = weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
        to[(d * n + y) * n + x] = f[d] + omega * (balance - f[d]);
    }
}

// Updates the cells of one colour of a chequerboard, in place.
__global__ void red_black_relax(double* u, const double* source, double omega, int colour, int n) {
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + (y + colour) % 2;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    int at = y * n + x;
    double mean = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] - source[at]);
    u[at] += omega * (mean - u[at]);
}
