// Dense linear algebra and an FFT stage.
#ifndef TALL
#define TALL 8
#endif
#ifndef DEPTH
#define DEPTH 32
#endif

__global__ void matvec_warp(const float* a, const float* x, float* y, int columns) {
    int r = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int c = threadIdx.x; c < columns; c += 32) sum += a[r * columns + c] * x[c];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (threadIdx.x == 0) y[r] = sum;
}

// 256 threads compute 16 * TALL rows and 64 columns of C, with 128-bit accesses. A's tile is held transposed.
__global__ void matmul_vectorised(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float a_tile[16][16 * TALL], b_tile[16][64];
    int t = threadIdx.x, tx = t % 16, ty = t / 16, top = blockIdx.y * 16 * TALL, left = blockIdx.x * 64;
    float4 sum[TALL] = {};
    for (int first = 0; first < n; first += 16) {
        for (int r = t / 4; r < 16 * TALL; r += 64) {
            float4 v = *(const float4*)&a[(top + r) * n + first + t % 4 * 4];
            a_tile[t % 4 * 4][r] = v.x;
            a_tile[t % 4 * 4 + 1][r] = v.y;
            a_tile[t % 4 * 4 + 2][r] = v.z;
            a_tile[t % 4 * 4 + 3][r] = v.w;
        }
        *(float4*)&b_tile[ty][4 * tx] = *(const float4*)&b[(first + ty) * n + left + 4 * tx];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            float4 v = *(float4*)&b_tile[k][4 * tx];
#pragma unroll
            for (int i = 0; i < TALL; ++i) {
                float factor = a_tile[k][ty * TALL + i];
                sum[i].x += factor * v.x;
                sum[i].y += factor * v.y;
                sum[i].z += factor * v.z;
                sum[i].w += factor * v.w;
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < TALL; ++i) *(float4*)&c[(top + ty * TALL + i) * n + left + 4 * tx] = sum[i];
}

// One step of Gaussian elimination: only what lies below and right of the pivot changes.
__global__ void eliminate(double* a, int n, int pivot) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row <= pivot || col <= pivot || row >= n || col >= n) return;
    a[row * n + col] -= a[row * n + pivot] / (a[pivot * n + pivot] + 1) * a[pivot * n + col];
}

// A thread keeps one query of DEPTH floats, and its weighted sum of values, in registers.
__global__ void attention_rows(const float* queries, const float* keys, const float* values, float* out, int rows,
                               int length) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    float query[DEPTH], mix[DEPTH], total = 0;
#pragma unroll
    for (int d = 0; d < DEPTH; ++d) {
        query[d] = queries[d * rows + r];
        mix[d] = 0;
    }
#pragma unroll 1
    for (int j = 0; j < length; ++j) {
        float score = 0;
#pragma unroll
        for (int d = 0; d < DEPTH; ++d) score += query[d] * keys[j * DEPTH + d];
        float weight = __expf(score / DEPTH);
        total += weight;
#pragma unroll
        for (int d = 0; d < DEPTH; ++d) mix[d] += weight * values[j * DEPTH + d];
    }
#pragma unroll
    for (int d = 0; d < DEPTH; ++d) out[d * rows + r] = mix[d] / total;
}

__device__ float2 turned(float2 v, float angle) {
    float sine, cosine;
    sincosf(angle, &sine, &cosine);
    return make_float2(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
}

// One radix-4 stage in Stockham's order.
__global__ void fft_radix4_stage(const float2* in, float2* out, int quarter, int span) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, k = t & (span - 1), to = 4 * (t - k) + k;
    float angle = -1.57079633f * k / span;
    float2 a = in[t], b = turned(in[t + quarter], angle);
    float2 c = turned(in[t + 2 * quarter], 2 * angle), d = turned(in[t + 3 * quarter], 3 * angle);
    out[to] = make_float2(a.x + b.x + c.x + d.x, a.y + b.y + c.y + d.y);
    out[to + span] = make_float2(a.x + b.y - c.x - d.y, a.y - b.x - c.y + d.x);
    out[to + 2 * span] = make_float2(a.x - b.x + c.x - d.x, a.y - b.y + c.y - d.y);
    out[to + 3 * span] = make_float2(a.x - b.y - c.x + d.y, a.y + b.x - c.y - d.x);
}
