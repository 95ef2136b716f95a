// Stencils and image kernels.

__global__ void advect_1d(const double* u, double* next, double courant, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x + 1; i < n - 1; i += gridDim.x * blockDim.x)
        next[i] = u[i] - 0.5 * courant * (u[i + 1] - u[i - 1] - courant * (u[i + 1] - 2 * u[i] + u[i - 1]));
}

// Threads at the tile's edges also fetch its halo.
__global__ void poisson_tiled(const float* u, const float* source, float* next, int n) {
    __shared__ float tile[18][18];
    int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y, at = y * n + x;
    tile[ty][tx] = u[at];
    if (tx == 1) tile[ty][0] = x > 0 ? u[at - 1] : 0.0f;
    if (tx == 16) tile[ty][17] = x < n - 1 ? u[at + 1] : 0.0f;
    if (ty == 1) tile[0][tx] = y > 0 ? u[at - n] : 0.0f;
    if (ty == 16) tile[17][tx] = y < n - 1 ? u[at + n] : 0.0f;
    __syncthreads();
    next[at] = 0.25f * (tile[ty][tx - 1] + tile[ty][tx + 1] + tile[ty - 1][tx] + tile[ty + 1][tx] - source[at]);
}

__global__ void stencil_27_point(const float* in, float* out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x + 1;
    int y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    int z = blockIdx.z * blockDim.z + threadIdx.z + 1;
    if (x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    float sum = 0;
    for (int dz = -1; dz <= 1; ++dz)
        for (int dy = -1; dy <= 1; ++dy)
            for (int dx = -1; dx <= 1; ++dx)
                sum += in[((z + dz) * n + y + dy) * n + x + dx] * (8 >> (dx * dx + dy * dy + dz * dz));
    out[(z * n + y) * n + x] = sum / 64;
}

__global__ void median_3x3(const unsigned char* in, unsigned char* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int v[9];
#pragma unroll
    for (int k = 0; k < 9; ++k) v[k] = in[(y + k / 3 - 1) * width + x + k % 3 - 1];
#pragma unroll
    for (int i = 0; i < 5; ++i)
#pragma unroll
        for (int j = i + 1; j < 9; ++j) {
            int low = min(v[i], v[j]);
            v[j] = max(v[i], v[j]);
            v[i] = low;
        }
    out[y * width + x] = v[4];
}

__constant__ float sharpening[9] = {-0.5f, -1, -0.5f, -1, 7, -1, -0.5f, -1, -0.5f};

__global__ void sharpen_rgba(const uchar4* in, uchar4* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float r = 0, g = 0, b = 0;
    for (int dy = -1; dy <= 1; ++dy)
        for (int dx = -1; dx <= 1; ++dx) {
            uchar4 p = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
            float weight = sharpening[3 * dy + dx + 4];
            r += weight * p.x;
            g += weight * p.y;
            b += weight * p.z;
        }
    out[y * width + x] =
        make_uchar4(fminf(fmaxf(r, 0), 255), fminf(fmaxf(g, 0), 255), fminf(fmaxf(b, 0), 255), 255);
}

__global__ void max_pool(const float* in, float* out, int side, int window) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int pooled = side / window;
    if (x >= pooled || y >= pooled) return;
    const float* channel = in + blockIdx.z * side * side;
    float most = -1e30f;
    for (int dy = 0; dy < window; ++dy)
        for (int dx = 0; dx < window; ++dx) most = fmaxf(most, channel[(y * window + dy) * side + x * window + dx]);
    out[(blockIdx.z * pooled + y) * pooled + x] = most;
}
