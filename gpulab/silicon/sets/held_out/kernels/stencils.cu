// Stencils and convolutions.
#ifndef BLOCK
#define BLOCK 256
#endif
#ifndef FILTERS
#define FILTERS 4
#endif

// Half a step of Yee's scheme: the electric field gains the curl of the magnetic field.
__global__ void yee_electric(float* ex, float* ey, float* ez, const float* hx, const float* hy, const float* hz,
                             const float* factor, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x >= n || y >= n || z >= n) return;
    int at = (z * n + y) * n + x;
    float c = factor[at], u = hx[at], v = hy[at], w = hz[at];
    ex[at] += c * (w - hz[at - n] - v + hy[at - n * n]);
    ey[at] += c * (u - hx[at - n * n] - w + hz[at - 1]);
    ez[at] += c * (v - hy[at - 1] - u + hx[at - n]);
}

// A Lax-Friedrichs step of the shallow water equations on a periodic square. The depth is 1 + height.
__global__ void shallow_water(const double* height, const double* flow_x, const double* flow_y, double* new_height,
                              double* new_x, double* new_y, double ratio, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int around[4] = {y * n + (x + 1) % n, y * n + (x + n - 1) % n, (y + 1) % n * n + x, (y + n - 1) % n * n + x};
    double h = 0, p = 0, q = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        double depth = 1 + height[around[k]], fx = flow_x[around[k]], fy = flow_y[around[k]];
        double speed = (k < 2 ? fx : fy) / depth, pressure = 0.5 * 9.81 * depth * depth;
        double weight = k % 2 ? 0.5 * ratio : -0.5 * ratio;
        h += 0.25 * depth + weight * speed * depth;
        p += 0.25 * fx + weight * (speed * fx + (k < 2 ? pressure : 0));
        q += 0.25 * fy + weight * (speed * fy + (k < 2 ? 0 : pressure));
    }
    new_height[y * n + x] = h - 1;
    new_x[y * n + x] = p;
    new_y[y * n + x] = q;
}

// Extends the cheapest downward paths by several rows at once. Blocks overlap by `rows` columns on each side.
__global__ void cheapest_seams(const int* cost, const int* before, int* after, int rows, int columns) {
    __shared__ int best[2][BLOCK];
    const int far = 1 << 28;
    int t = threadIdx.x, x = (int)blockIdx.x * (BLOCK - 2 * rows) - rows + t;
    bool inside = x >= 0 && x < columns;
    best[0][t] = inside ? before[x] : far;
    for (int row = 0; row < rows; ++row) {
        __syncthreads();
        const int* above = best[row % 2];
        int least = min(above[t], min(above[max(t - 1, 0)], above[min(t + 1, BLOCK - 1)]));
        best[1 - row % 2][t] = inside ? least + cost[row * columns + x] : far;
    }
    if (inside && t >= rows && t < BLOCK - rows) after[x] = best[rows % 2][t];
}

// Winograd's F(2 x 2, 3 x 3), with filters already transformed. A thread makes 2 x 2 outputs of FILTERS maps.
__global__ void winograd_layer(const float* in, const float* filters, float* out, int channels, int side) {
    int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x), y = 2 * (blockIdx.y * blockDim.y + threadIdx.y);
    if (x >= side || y >= side) return;
    int padded = side + 2, first = blockIdx.z * FILTERS;
    float sums[FILTERS][16] = {};
    for (int c = 0; c < channels; ++c) {
        float t[4][4], v[16];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            const float* p = in + (c * padded + y) * padded + x + j;
            float d0 = p[0], d1 = p[padded], d2 = p[2 * padded], d3 = p[3 * padded];
            t[0][j] = d0 - d2, t[1][j] = d1 + d2, t[2][j] = d2 - d1, t[3][j] = d1 - d3;
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            v[4 * i] = t[i][0] - t[i][2], v[4 * i + 1] = t[i][1] + t[i][2];
            v[4 * i + 2] = t[i][2] - t[i][1], v[4 * i + 3] = t[i][1] - t[i][3];
        }
#pragma unroll
        for (int f = 0; f < FILTERS; ++f)
#pragma unroll
            for (int k = 0; k < 16; ++k) sums[f][k] += v[k] * filters[((first + f) * channels + c) * 16 + k];
    }
#pragma unroll
    for (int f = 0; f < FILTERS; ++f) {
        float upper[4], lower[4];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            upper[j] = sums[f][j] + sums[f][4 + j] + sums[f][8 + j];
            lower[j] = sums[f][4 + j] - sums[f][8 + j] - sums[f][12 + j];
        }
        float* p = out + ((first + f) * side + y) * side + x;
        p[0] = upper[0] + upper[1] + upper[2], p[1] = upper[1] - upper[2] - upper[3];
        p[side] = lower[0] + lower[1] + lower[2], p[side + 1] = lower[1] - lower[2] - lower[3];
    }
}
