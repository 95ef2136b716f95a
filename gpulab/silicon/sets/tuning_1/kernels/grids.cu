// Stencils and image filters.

__global__ void smooth_1d_tiled(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    const int radius = 7;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t + radius] = in[i];
    if (t < radius) {
        tile[t] = i >= radius ? in[i - radius] : 0.0f;
        tile[t + radius + blockDim.x] = i + blockDim.x < n ? in[i + blockDim.x] : 0.0f;
    }
    __syncthreads();
    float sum = 0;
    for (int k = -radius; k <= radius; ++k) sum += tile[t + radius + k];
    out[i] = sum / (2 * radius + 1);
}

__global__ void heat_2d(const float* old, float* now, int width, int height, float rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int at = y * width + x;
    now[at] = old[at] + rate * (old[at - 1] + old[at + 1] + old[at - width] + old[at + width] - 4 * old[at]);
}

// A thread marches along z, and keeps its column's three planes in registers.
__global__ void laplace_3d_marching(const float* in, float* out, int n, int depth) {
    __shared__ float plane[16][32];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * 30 + tx, y = blockIdx.y * 14 + ty, first = blockIdx.z * depth + 1;
    bool inside = x < n && y < n;
    bool writes = tx > 0 && tx < 31 && ty > 0 && ty < 15 && x < n - 1 && y < n - 1;
    float below = inside ? in[((first - 1) * n + y) * n + x] : 0.0f;
    float here = inside ? in[(first * n + y) * n + x] : 0.0f;
    for (int z = first; z < min(first + depth, n - 1); ++z) {
        float above = inside ? in[((z + 1) * n + y) * n + x] : 0.0f;
        plane[ty][tx] = here;
        __syncthreads();
        if (writes)
            out[(z * n + y) * n + x] = below + above + plane[ty][tx - 1] + plane[ty][tx + 1] + plane[ty - 1][tx] +
                                       plane[ty + 1][tx] - 6 * here;
        __syncthreads();
        below = here;
        here = above;
    }
}

__global__ void rgb_to_grey(const unsigned char* rgb, unsigned char* grey, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int at = y * width + x;
    grey[at] = 0.21f * rgb[3 * at] + 0.71f * rgb[3 * at + 1] + 0.07f * rgb[3 * at + 2];
}

__global__ void box_blur(const unsigned char* in, unsigned char* out, int width, int height, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int sum = 0, pixels = 0;
    for (int row = y - radius; row <= y + radius; ++row)
        for (int col = x - radius; col <= x + radius; ++col)
            if (row >= 0 && row < height && col >= 0 && col < width) {
                sum += in[row * width + col];
                ++pixels;
            }
    out[y * width + x] = sum / pixels;
}

__constant__ float binomial[5][5] = {
    {1, 4, 6, 4, 1}, {4, 16, 24, 16, 4}, {6, 24, 36, 24, 6}, {4, 16, 24, 16, 4}, {1, 4, 6, 4, 1}};

// A 32 x 32 block loads a tile, and its inner 28 x 28 threads write.
__global__ void gaussian_tiled(const float* in, float* out, int n) {
    __shared__ float tile[32][32];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * 28 + tx - 2, y = blockIdx.y * 28 + ty - 2;
    bool inside = x >= 0 && y >= 0 && x < n && y < n;
    tile[ty][tx] = inside ? in[y * n + x] : 0.0f;
    __syncthreads();
    if (!inside || tx < 2 || tx >= 30 || ty < 2 || ty >= 30) return;
    float sum = 0;
    for (int dy = 0; dy < 5; ++dy)
        for (int dx = 0; dx < 5; ++dx) sum += binomial[dy][dx] * tile[ty + dy - 2][tx + dx - 2];
    out[y * n + x] = sum / 256;
}
