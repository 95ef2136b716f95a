// C = A B for square matrices, faster step by step.
#ifndef SIDE
#define SIDE 128
#endif
#ifndef DEPTH
#define DEPTH 8
#endif
#ifndef OWN
#define OWN 8
#endif

__global__ void product_by_columns(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.x * 32 + threadIdx.x, column = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

__global__ void product_by_rows(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.x * 32 + threadIdx.x / 32, column = blockIdx.y * 32 + threadIdx.x % 32;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

__global__ void product_in_tiles(const float* a, const float* b, float* c, int n) {
    __shared__ float left[32 * 32], right[32 * 32];
    int y = threadIdx.x / 32, x = threadIdx.x % 32, row = blockIdx.x * 32 + y, column = blockIdx.y * 32 + x;
    float sum = 0;
    for (int first = 0; first < n; first += 32) {
        left[y * 32 + x] = a[row * n + first + x];
        right[y * 32 + x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 32; ++k) sum += left[y * 32 + k] * right[k * 32 + x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// 512 threads make 64 x 64 of C, each a column of eight.
__global__ void product_own_column(const float* a, const float* b, float* c, int n) {
    __shared__ float left[64 * 8], right[8 * 64];
    int t = threadIdx.x, x = t % 64, y = t / 64;
    a += blockIdx.y * 64 * n;
    b += blockIdx.x * 64;
    float sums[8] = {};
    for (int first = 0; first < n; first += 8) {
        left[t] = a[t / 8 * n + first + t % 8];
        right[t] = b[(first + y) * n + x];
        __syncthreads();
        for (int k = 0; k < 8; ++k) {
            float factor = right[k * 64 + x];
            for (int i = 0; i < 8; ++i) sums[i] += left[(y * 8 + i) * 8 + k] * factor;
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; ++i) c[(blockIdx.y * 64 + y * 8 + i) * n + blockIdx.x * 64 + x] = sums[i];
}

// A block makes SIDE x SIDE of C, and each thread OWN x OWN of that.
__global__ void product_own_square(const float* a, const float* b, float* c, int n) {
    const int ACROSS = SIDE / OWN, THREADS = ACROSS * ACROSS;
    __shared__ float left[SIDE * DEPTH], right[DEPTH * SIDE];
    int t = threadIdx.x, x = t % ACROSS * OWN, y = t / ACROSS * OWN;
    a += blockIdx.y * SIDE * n;
    b += blockIdx.x * SIDE;
    c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;
    float sums[OWN * OWN] = {}, column[OWN], row[OWN];
    for (int first = 0; first < n; first += DEPTH) {
        for (int at = 0; at < SIDE * DEPTH; at += THREADS) {
            left[at + t] = a[(at + t) / DEPTH * n + first + (at + t) % DEPTH];
            right[at + t] = b[(first + (at + t) / SIDE) * n + (at + t) % SIDE];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; ++k) {
            for (int i = 0; i < OWN; ++i) column[i] = left[(y + i) * DEPTH + k];
            for (int j = 0; j < OWN; ++j) row[j] = right[k * SIDE + x + j];
            for (int i = 0; i < OWN; ++i)
                for (int j = 0; j < OWN; ++j) sums[i * OWN + j] += column[i] * row[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < OWN; ++i)
        for (int j = 0; j < OWN; ++j) c[(y + i) * n + x + j] = sums[i * OWN + j];
}

// The same with wide loads, and with the tile of A transposed.
__global__ void product_wide_loads(const float* a, const float* b, float* c, int n) {
    const int ACROSS = SIDE / OWN, THREADS = ACROSS * ACROSS;
    __shared__ __align__(16) float left[DEPTH * SIDE], right[DEPTH * SIDE];
    int t = threadIdx.x, x = t % ACROSS * OWN, y = t / ACROSS * OWN;
    a += blockIdx.y * SIDE * n;
    b += blockIdx.x * SIDE;
    c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;
    float sums[OWN * OWN] = {}, column[OWN], row[OWN];
    for (int first = 0; first < n; first += DEPTH) {
        for (int part = 0; part < SIDE * DEPTH; part += 4 * THREADS) {
            int at = part + 4 * t, down = at / DEPTH, along = at % DEPTH;
            float4 four = *(const float4*)&a[down * n + first + along];
            left[along * SIDE + down] = four.x;
            left[(along + 1) * SIDE + down] = four.y;
            left[(along + 2) * SIDE + down] = four.z;
            left[(along + 3) * SIDE + down] = four.w;
            *(float4*)&right[at] = *(const float4*)&b[(first + at / SIDE) * n + at % SIDE];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; ++k) {
            for (int i = 0; i < OWN; ++i) column[i] = left[k * SIDE + y + i];
            for (int j = 0; j < OWN; ++j) row[j] = right[k * SIDE + x + j];
            for (int i = 0; i < OWN; ++i)
                for (int j = 0; j < OWN; ++j) sums[i * OWN + j] += column[i] * row[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < OWN; ++i)
        for (int j = 0; j < OWN; j += 4) {
            float* four = sums + i * OWN + j;
            *(float4*)&c[(y + i) * n + x + j] = make_float4(four[0], four[1], four[2], four[3]);
        }
}

// Four warps make 128 x 128 of C. A thread has 8 rows of four patches, each 4 wide, so no loads conflict.
__global__ void __launch_bounds__(128) product_by_warps(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float left[DEPTH * 128], right[DEPTH * 128];
    int t = threadIdx.x, warp = t / 32, lane = t % 32;
    int x = warp % 2 * 64 + lane % 4 * 4, y = warp / 2 * 64 + lane / 4 * 8;
    a += blockIdx.y * 128 * n;
    b += blockIdx.x * 128;
    c += blockIdx.y * 128 * n + blockIdx.x * 128;
    float sums[8 * 16] = {}, column[8], row[16];
    for (int first = 0; first < n; first += DEPTH) {
        for (int part = 0; part < 128 * DEPTH; part += 512) {
            int at = part + 4 * t, down = at / DEPTH, along = at % DEPTH;
            float4 four = *(const float4*)&a[down * n + first + along];
            left[along * 128 + down] = four.x;
            left[(along + 1) * 128 + down] = four.y;
            left[(along + 2) * 128 + down] = four.z;
            left[(along + 3) * 128 + down] = four.w;
            *(float4*)&right[at] = *(const float4*)&b[(first + at / 128) * n + at % 128];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; ++k) {
            for (int i = 0; i < 8; ++i) column[i] = left[k * 128 + y + i];
            for (int j = 0; j < 16; ++j) row[j] = right[k * 128 + x + j / 4 * 16 + j % 4];
            for (int i = 0; i < 8; ++i)
                for (int j = 0; j < 16; ++j) sums[i * 16 + j] += column[i] * row[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 16; j += 4) {
            float* four = sums + i * 16 + j;
            *(float4*)&c[(y + i) * n + x + 4 * j] = make_float4(four[0], four[1], four[2], four[3]);
        }
}

// 256 threads make 128 x 128 of C, and fetch the next tiles while they multiply these.
__global__ void __launch_bounds__(256) product_fetching_ahead(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float left[2][8][132], right[2][8][128];
    int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
    a += (blockIdx.y * 128 + t / 2) * n + t % 2 * 4;
    b += t / 32 * n + blockIdx.x * 128 + t % 32 * 4;
    c += blockIdx.y * 128 * n + blockIdx.x * 128;
    float sums[8][8] = {}, column[8], row[8];
    float4 of_a = *(const float4*)a, of_b = *(const float4*)b;
    for (int first = 0, turn = 0; first < n; first += 8, turn ^= 1) {
        left[turn][t % 2 * 4][t / 2] = of_a.x;
        left[turn][t % 2 * 4 + 1][t / 2] = of_a.y;
        left[turn][t % 2 * 4 + 2][t / 2] = of_a.z;
        left[turn][t % 2 * 4 + 3][t / 2] = of_a.w;
        *(float4*)&right[turn][t / 32][t % 32 * 4] = of_b;
        __syncthreads();
        if (first + 8 < n) {
            of_a = *(const float4*)&a[first + 8];
            of_b = *(const float4*)&b[(first + 8) * n];
        }
#pragma unroll
        for (int k = 0; k < 8; ++k) {
            for (int i = 0; i < 8; ++i) column[i] = left[turn][k][y + i / 4 * 64 + i % 4];
            for (int j = 0; j < 8; ++j) row[j] = right[turn][k][x + j / 4 * 64 + j % 4];
            for (int i = 0; i < 8; ++i)
                for (int j = 0; j < 8; ++j) sums[i][j] += column[i] * row[j];
        }
    }
    for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 8; j += 4)
            *(float4*)&c[(y + i / 4 * 64 + i % 4) * n + x + 16 * j] = make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}
