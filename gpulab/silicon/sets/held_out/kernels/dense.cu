// Dense products and solvers.
#ifndef TILE
#define TILE 16
#endif
#ifndef ORDER
#define ORDER 8
#endif

// Blocks of 256 threads make 128 x 128 results, and fetch the next slices while they multiply the present ones.
__global__ void matmul_double_buffered(const float* a, const float* b, float* c, int n, int depth) {
    __shared__ float left[2][8][128], right[2][8][128];
    int t = threadIdx.x, row = t / 16 * 8, column = t % 16 * 8;
    const float* from_a = a + (blockIdx.y * 128 + t / 2) * depth + t % 2 * 4;
    const float* from_b = b + t / 32 * n + blockIdx.x * 128 + t % 32;
    float sums[8][8] = {}, next_a[4], next_b[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) next_a[i] = from_a[i], next_b[i] = from_b[32 * i];
    for (int start = 0, now = 0; start < depth; start += 8, now ^= 1) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            left[now][t % 2 * 4 + i][t / 2] = next_a[i];
            right[now][t / 32][t % 32 + 32 * i] = next_b[i];
        }
        __syncthreads();
        if (start + 8 < depth) {
#pragma unroll
            for (int i = 0; i < 4; ++i) next_a[i] = from_a[start + 8 + i], next_b[i] = from_b[(start + 8) * n + 32 * i];
        }
#pragma unroll
        for (int k = 0; k < 8; ++k)
#pragma unroll
            for (int i = 0; i < 8; ++i)
#pragma unroll
                for (int j = 0; j < 8; ++j) sums[i][j] += left[now][k][row + i] * right[now][k][column + j];
    }
#pragma unroll
    for (int i = 0; i < 8; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j) c[(blockIdx.y * 128 + row + i) * n + blockIdx.x * 128 + column + j] = sums[i][j];
}

// A product of signed bytes, packed four to a word along the inner dimension. B is stored by columns.
__global__ void matmul_bytes(const int* a, const int* b, int* c, int n, int words) {
    __shared__ int left[TILE][TILE], right[TILE][TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE + ty, first = blockIdx.x * TILE, sum = 0;
    for (int start = 0; start < words; start += TILE) {
        left[ty][tx] = a[row * words + start + tx];
        right[tx][ty] = b[(first + ty) * words + start + tx];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum = __dp4a(left[ty][k], right[k][tx], sum);
        __syncthreads();
    }
    c[row * n + first + tx] = sum;
}

// A thread factors one small matrix, plus `shift` on the diagonal. The lower triangles are packed and interleaved.
__global__ void batched_cholesky(const float* in, float* out, float shift, int count) {
    int m = blockIdx.x * blockDim.x + threadIdx.x;
    if (m >= count) return;
    float l[ORDER][ORDER];
#pragma unroll
    for (int i = 0; i < ORDER; ++i)
#pragma unroll
        for (int j = 0; j <= i; ++j) {
            int at = (i * (i + 1) / 2 + j) * count + m;
            float sum = in[at];
#pragma unroll
            for (int k = 0; k < j; ++k) sum -= l[i][k] * l[j][k];
            l[i][j] = i == j ? sqrtf(sum + shift) : sum / l[j][j];
            out[at] = l[i][j];
        }
}

// An implicit step of diffusion along each rod, by Thomas's algorithm. The rods are interleaved.
__global__ void tridiagonal_rods(const double* conductance, const double* heat, double* scratch, double* out,
                                 int length, int rods) {
    int rod = blockIdx.x * blockDim.x + threadIdx.x;
    if (rod >= rods) return;
    double upper = 0, value = 0;
    for (int i = 0; i < length; ++i) {
        int at = i * rods + rod;
        double r = conductance[at], pivot = 1 + 2 * r + r * upper;
        upper = -r / pivot;
        value = (heat[at] + r * value) / pivot;
        scratch[at] = upper, out[at] = value;
    }
    for (int i = length - 2; i >= 0; --i) {
        int at = i * rods + rod;
        value = out[at] - scratch[at] * value;
        out[at] = value;
    }
}
