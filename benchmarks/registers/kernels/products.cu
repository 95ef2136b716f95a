// A ladder of matrix products, and its relatives.

//// direct_product  REAL=float|double  THREADS=256|1024
__global__ void KERNEL(int m, int n, int k, REAL alpha, const REAL* a, const REAL* b, REAL beta, REAL* c) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m || col >= n) return;
    REAL sum = 0;
    for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = alpha * sum + beta * c[row * n + col];
}

//// shared_tiles  REAL=float|double  TILE,THREADS=16,256|32,1024
__global__ void KERNEL(int n, const REAL* a, const REAL* b, REAL* c) {
    __shared__ REAL left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    REAL sum = 0;
    for (int at = 0; at < n; at += TILE) {
        left[y][x] = row < n && at + x < n ? a[row * n + at + x] : 0;
        right[y][x] = col < n && at + y < n ? b[(at + y) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; ++i) sum += left[y][i] * right[i][x];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = sum;
}

//// column_strips  REAL=float|float|double  SIDE,DEPTH,STRIP,THREADS=64,8,8,512|32,8,4,256|64,4,16,256
__global__ void KERNEL(int n, int k, REAL alpha, const REAL* a, const REAL* b, REAL beta, REAL* c) {
    __shared__ REAL left[SIDE * DEPTH], right[DEPTH * SIDE];
    const unsigned col = threadIdx.x % SIDE, row = threadIdx.x / SIDE;
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE, c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;
    REAL sums[STRIP] = {};
    for (int at = 0; at < k; at += DEPTH, a += DEPTH, b += DEPTH * n) {
        left[threadIdx.x] = a[threadIdx.x / DEPTH * k + threadIdx.x % DEPTH];
        right[threadIdx.x] = b[row * n + col];
        __syncthreads();
        for (int d = 0; d < DEPTH; ++d) {
            REAL factor = right[d * SIDE + col];
            for (int s = 0; s < STRIP; ++s) sums[s] += left[(row * STRIP + s) * DEPTH + d] * factor;
        }
        __syncthreads();
    }
    for (int s = 0; s < STRIP; ++s) {
        int place = (row * STRIP + s) * n + col;
        c[place] = alpha * sums[s] + beta * c[place];
    }
}

//// register_tiles  REAL=float|float|double  DEPTH=8|16  SIDE,TM,TN,THREADS=64,4,4,256|128,8,8,256|64,8,4,128|32,2,2,256
__global__ void KERNEL(int n, int k, REAL alpha, const REAL* a, const REAL* b, REAL beta, REAL* c) {
    __shared__ REAL left[SIDE * DEPTH], right[DEPTH * SIDE];
    const int col = threadIdx.x % (SIDE / TN), row = threadIdx.x / (SIDE / TN);
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE, c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;
    REAL sums[TM][TN] = {}, u[TM], v[TN];
    for (int at = 0; at < k; at += DEPTH, a += DEPTH, b += DEPTH * n) {
        for (int r = 0; r < SIDE; r += THREADS / DEPTH)
            left[r * DEPTH + threadIdx.x] = a[(r + threadIdx.x / DEPTH) * k + threadIdx.x % DEPTH];
        for (int r = 0; r < DEPTH; r += THREADS / SIDE)
            right[r * SIDE + threadIdx.x] = b[(r + threadIdx.x / SIDE) * n + threadIdx.x % SIDE];
        __syncthreads();
        for (int d = 0; d < DEPTH; ++d) {
            for (int i = 0; i < TM; ++i) u[i] = left[(row * TM + i) * DEPTH + d];
            for (int j = 0; j < TN; ++j) v[j] = right[d * SIDE + col * TN + j];
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TN; ++j) sums[i][j] += u[i] * v[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) {
            int place = (row * TM + i) * n + col * TN + j;
            c[place] = alpha * sums[i][j] + beta * c[place];
        }
}

//// vector_tiles  SIDE,DEPTH,TM,TN,THREADS=128,8,8,8,256|64,16,4,4,256|64,8,8,4,128|64,8,4,8,128
__global__ void KERNEL(int n, int k, const float* a, const float* b, float* c) {
    __shared__ __align__(16) float left[DEPTH * SIDE], right[DEPTH * SIDE];
    const int col = threadIdx.x % (SIDE / TN), row = threadIdx.x / (SIDE / TN);
    const int a_row = threadIdx.x / (DEPTH / 4), a_col = threadIdx.x % (DEPTH / 4) * 4;
    const int b_row = threadIdx.x / (SIDE / 4), b_col = threadIdx.x % (SIDE / 4) * 4;
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE, c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;
    float sums[TM][TN] = {};
    for (int at = 0; at < k; at += DEPTH, a += DEPTH, b += DEPTH * n) {
        float4 four = *(const float4*)&a[a_row * k + a_col];
        left[a_col * SIDE + a_row] = four.x, left[(a_col + 1) * SIDE + a_row] = four.y;
        left[(a_col + 2) * SIDE + a_row] = four.z, left[(a_col + 3) * SIDE + a_row] = four.w;
        *(float4*)&right[b_row * SIDE + b_col] = *(const float4*)&b[b_row * n + b_col];
        __syncthreads();
        for (int d = 0; d < DEPTH; ++d)
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TN; ++j)
                    sums[i][j] += left[d * SIDE + row * TM + i] * right[d * SIDE + col * TN + j];
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; j += 4)
            *(float4*)&c[(row * TM + i) * n + col * TN + j] =
                make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}

//// prefetched_tiles  held_out  TM=2|4|8  TN=4|8  THREADS=256
__global__ void KERNEL(int n, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
    __shared__ float left[2][16 * TM][8], right[2][8][16 * TN];
    int x = threadIdx.x % 16, y = threadIdx.x / 16, top = blockIdx.y * 16 * TM, side = blockIdx.x * 16 * TN;
    float sums[TM][TN] = {}, next_a[TM / 2], next_b[TN / 2];
    for (int at = 0, now = 0; at < n; at += 8, now ^= 1) {
        for (int i = 0; i < TM / 2; ++i) next_a[i] = a[(top + i * 32 + threadIdx.x / 8) * n + at + threadIdx.x % 8];
        for (int j = 0; j < TN / 2; ++j) next_b[j] = b[(at + threadIdx.x / 32) * n + side + j * 32 + threadIdx.x % 32];
#pragma unroll
        for (int d = 0; d < 8; ++d)
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TN; ++j) sums[i][j] += left[now][y + 16 * i][d] * right[now][d][x + 16 * j];
        for (int i = 0; i < TM / 2; ++i) left[now ^ 1][i * 32 + threadIdx.x / 8][threadIdx.x % 8] = next_a[i];
        for (int j = 0; j < TN / 2; ++j) right[now ^ 1][threadIdx.x / 32][j * 32 + threadIdx.x % 32] = next_b[j];
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) c[(top + y + 16 * i) * n + side + x + 16 * j] = sums[i][j];
}

//// global_patches  REAL=float|double  TM=2|4|6  TN=2|4|8  THREADS=128|256
__global__ void KERNEL(int n, const REAL* a, const REAL* b, REAL* c) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * TM, col = (blockIdx.x * blockDim.x + threadIdx.x) * TN;
    REAL sums[TM][TN] = {};
    for (int k = 0; k < n; ++k)
        for (int i = 0; i < TM; ++i)
            for (int j = 0; j < TN; ++j) sums[i][j] += a[(row + i) * n + k] * b[k * n + col + j];
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) c[(row + i) * n + col + j] = sums[i][j];
}

//// small_products  REAL=float|double  N=3|4|5|6  THREADS=128|256
__global__ void KERNEL(int count, const REAL* a, const REAL* b, REAL* c) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= count) return;
    REAL x[N * N], y[N * N];
    for (int i = 0; i < N * N; ++i) x[i] = a[i * count + t], y[i] = b[i * count + t];
    for (int i = 0; i < N; ++i)
        for (int j = 0; j < N; ++j) {
            REAL sum = 0;
            for (int k = 0; k < N; ++k) sum += x[i * N + k] * y[k * N + j];
            c[(i * N + j) * count + t] = sum;
        }
}

//// cholesky  held_out  REAL=float|double  N=4|6|8  THREADS=128|256
__global__ void KERNEL(REAL* matrices) {
    REAL* own = matrices + (size_t)(blockIdx.x * blockDim.x + threadIdx.x) * N * N;
    REAL m[N][N];
    for (int i = 0; i < N; ++i)
        for (int j = 0; j <= i; ++j) m[i][j] = own[i * N + j];
#pragma unroll
    for (int j = 0; j < N; ++j) {
        REAL scale = rsqrt(m[j][j]);
#pragma unroll
        for (int i = j; i < N; ++i) m[i][j] *= scale;
#pragma unroll
        for (int i = j + 1; i < N; ++i)
#pragma unroll
            for (int k = j + 1; k <= i; ++k) m[i][k] -= m[i][j] * m[k][j];
    }
    for (int i = 0; i < N; ++i)
        for (int j = 0; j <= i; ++j) own[i * N + j] = m[i][j];
}

//// rows_times_vector  held_out  REAL=float|double  ROWS=1|2|4|8  THREADS=128|256
__global__ void KERNEL(int n, const REAL* __restrict__ a, const REAL* __restrict__ x, REAL* y) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * ROWS, lane = threadIdx.x % 32;
    REAL sums[ROWS] = {};
    for (int j = lane; j < n; j += 32)
        for (int r = 0; r < ROWS; ++r) sums[r] += a[(size_t)(first + r) * n + j] * x[j];
    for (int r = 0; r < ROWS; ++r) {
        for (int gap = 16; gap; gap /= 2) sums[r] += __shfl_down_sync(~0u, sums[r], gap);
        if (lane == 0) y[first + r] = sums[r];
    }
}
