// Each element on its own: streams, and loops whose length depends on the data.

__device__ unsigned scramble(unsigned x) {
    x = (x ^ (x >> 15)) * 0x2c9277b5u;
    x = (x ^ (x >> 13)) * 0x9e3779b1u;
    return x ^ (x >> 16);
}

// Drops elements at random, adds the skip connection, and keeps the mask for the backward pass.
__global__ void dropout_residual(const float* x, const float* skip, float* y, unsigned char* mask, float rate, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    bool keep = scramble(i) * 0x1p-32f >= rate;
    mask[i] = keep;
    y[i] = skip[i] + x[i] * (keep ? 1 / (1 - rate) : 0);
}

__device__ signed char to_byte(float x) { return max(-127, min(127, __float2int_rn(x))); }

// Floats to signed bytes, four at a time, with one scale for each 128 values.
__global__ void quantise_groups(const float4* in, const float* scales, char4* out, int quads) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < quads; i += gridDim.x * blockDim.x) {
        float4 v = in[i];
        float s = 127 * scales[i / 32];
        out[i] = make_char4(to_byte(s * v.x), to_byte(s * v.y), to_byte(s * v.z), to_byte(s * v.w));
    }
}

// A piecewise linear function on [0, 1], given by its values at evenly spaced knots.
__global__ void interpolate_table(const double* x, const double* table, double* y, int knots, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double place = x[i] * (knots - 1);
    int left = min((int)place, knots - 2);
    y[i] = table[left] + (place - left) * (table[left + 1] - table[left]);
}

// Lays out every k x k patch of every channel as a column, so that a convolution becomes a matrix product.
__global__ void unroll_patches(const float* image, float* columns, int channels, int side, int k) {
    int out_side = side - k + 1, patches = out_side * out_side;
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= channels * patches) return;
    int c = t / patches, patch = t % patches, y = patch / out_side, x = patch % out_side;
    for (int p = 0; p < k; ++p)
        for (int q = 0; q < k; ++q)
            columns[((c * k + p) * k + q) * patches + patch] = image[(c * side + y + p) * side + x + q];
}

// Which root of z^3 = 1 Newton's method reaches from each pixel, and after how many steps.
__global__ void newton_basins(uchar2* out, int side, int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= side || row >= side) return;
    float x = 4 * (column + 0.5f) / side - 2, y = 4 * (row + 0.5f) / side - 2;
    int steps = 0;
    for (; steps < limit; ++steps) {
        float a = x * x - y * y, b = 2 * x * y;
        float real = a * x - b * y - 1, imaginary = a * y + b * x;
        if (real * real + imaginary * imaginary < 1e-8f) break;
        float scale = 1 / (3 * (a * a + b * b));
        x -= (real * a + imaginary * b) * scale;
        y -= (imaginary * a - real * b) * scale;
    }
    out[row * side + column] = make_uchar2(x > 0 ? 0 : y > 0 ? 1 : 2, steps);
}

__device__ float next_uniform(unsigned& state) {
    state = state * 1664525u + 1013904223u;
    return ((state >> 8) + 1) * 0x1p-24f;
}

// Follows each neutron through a slab until it is reflected (0), absorbed (1) or transmitted (2).
__global__ void neutrons_in_slab(int* fates, int* collisions, float thickness, float absorption, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned state = scramble(i + 1);
    float depth = 0, direction = 1;
    int count = 0;
    while (true) {
        depth -= direction * logf(next_uniform(state));
        if (depth < 0 || depth > thickness || next_uniform(state) < absorption) break;
        direction = 2 * next_uniform(state) - 1;
        ++count;
    }
    fates[i] = depth < 0 ? 0 : depth > thickness ? 2 : 1;
    collisions[i] = count;
}
