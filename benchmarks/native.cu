// Kernels for native.py. A few macros make each of them OpenCL too.

__global__ void vector_add(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

__global__ void direct_product(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

__global__ void tiled_product(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[y][x] = a[row * n + tile + x];
        right[y][x] = b[(tile + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void register_tiled_product(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
    __shared__ float left[64][16], right[16][64];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 64, first = blockIdx.x * 64;
    float sums[4][4] = {{0}};
    for (int tile = 0; tile < n; tile += 16) {
        for (int i = 0; i < 4; i++) {
            left[16 * i + y][x] = a[(top + 16 * i + y) * n + tile + x];
            right[y][16 * i + x] = b[(tile + y) * n + first + 16 * i + x];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[4 * y + i][k] * right[k][4 * x + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(top + 4 * y + i) * n + first + 4 * x + j] = sums[i][j];
}

__global__ void reduction(GLOBAL const float* in, GLOBAL float* sums, int n) {
    __shared__ float s[256];
    int t = threadIdx.x;
    s[t] = in[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (int half_size = blockDim.x / 2; half_size > 0; half_size /= 2) {
        if (t < half_size) s[t] += s[t + half_size];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = s[0];
}

__global__ void stencil(GLOBAL const float* in, GLOBAL float* out, int n) {
    int y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.x * blockDim.x + threadIdx.x, i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void histogram(GLOBAL const int* in, GLOBAL int* bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[in[i] & 255], 1);
}

__global__ void uneven_loops(GLOBAL int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
    for (unsigned long x = i + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    out[i] = steps;
}

__global__ void one_thread(GLOBAL const float* in, GLOBAL float* out, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) out[i] = sum += in[i];
}
