// Dense and sparse matrices.
#ifndef TILE
#define TILE 16
#endif
#ifndef PER_THREAD
#define PER_THREAD 4
#endif

// A block of 16 x 16 threads, each with PER_THREAD x PER_THREAD results that lie 16 apart.
__global__ void gemm_outer_products(const float* a, const float* b, float* c, float alpha, float beta, int n) {
    const int side = 16 * PER_THREAD;
    __shared__ float left[side][16], right[16][side];
    int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * side, first = blockIdx.x * side;
    float sums[PER_THREAD][PER_THREAD] = {};
    for (int start = 0; start < n; start += 16) {
#pragma unroll
        for (int i = 0; i < PER_THREAD; ++i) {
            left[ty + 16 * i][tx] = a[(top + ty + 16 * i) * n + start + tx];
            right[ty][tx + 16 * i] = b[(start + ty) * n + first + tx + 16 * i];
        }
        __syncthreads();
        for (int k = 0; k < 16; ++k)
#pragma unroll
            for (int i = 0; i < PER_THREAD; ++i)
#pragma unroll
                for (int j = 0; j < PER_THREAD; ++j) sums[i][j] += left[ty + 16 * i][k] * right[k][tx + 16 * j];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i)
#pragma unroll
        for (int j = 0; j < PER_THREAD; ++j) {
            int at = (top + ty + 16 * i) * n + first + tx + 16 * j;
            c[at] = alpha * sums[i][j] + beta * c[at];
        }
}

// A times its own transpose.
__global__ void gram_matrix(const double* a, double* gram, int rows, int columns) {
    __shared__ double mine[TILE][TILE], theirs[TILE][TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    double sum = 0;
    for (int start = 0; start < columns; start += TILE) {
        mine[ty][tx] = a[(blockIdx.y * TILE + ty) * columns + start + tx];
        theirs[ty][tx] = a[(blockIdx.x * TILE + ty) * columns + start + tx];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += mine[ty][k] * theirs[tx][k];
        __syncthreads();
    }
    gram[(blockIdx.y * TILE + ty) * rows + blockIdx.x * TILE + tx] = sum;
}

// b - Ax, with a block for each row.
__global__ void residual_by_block(const double* a, const double* x, const double* b, double* residual, int columns) {
    extern __shared__ double parts[];
    double sum = 0;
    for (int j = threadIdx.x; j < columns; j += blockDim.x) sum += a[blockIdx.x * columns + j] * x[j];
    parts[threadIdx.x] = sum;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0) residual[blockIdx.x] = b[blockIdx.x] - parts[0];
}

// One round of Floyd and Warshall's algorithm.
__global__ void shortest_paths_via(int* distance, int via, int n) {
    int to = blockIdx.x * blockDim.x + threadIdx.x;
    int from = blockIdx.y * blockDim.y + threadIdx.y;
    if (from >= n || to >= n) return;
    int detour = distance[from * n + via] + distance[via * n + to];
    if (detour < distance[from * n + to]) distance[from * n + to] = detour;
}

// The matrix is made of dense 4 x 4 blocks, the same number in each row of blocks. A thread takes one row.
__global__ void spmv_blocked(const float* values, const int* block_columns, const float* x, float* y, int per_row,
                             int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int b = row / 4 * per_row; b < (row / 4 + 1) * per_row; ++b) {
        int first = 4 * block_columns[b];
        for (int j = 0; j < 4; ++j) sum += values[16 * b + 4 * (row % 4) + j] * x[first + j];
    }
    y[row] = sum;
}

// Each page has room for `slots` links, and shares its rank among those that it uses.
__global__ void pagerank_push(const int* degree, const int* links, const float* rank, float* next, int slots, int n) {
    int page = blockIdx.x * blockDim.x + threadIdx.x;
    if (page >= n) return;
    int count = degree[page];
    if (count == 0) return;
    float share = 0.85f * rank[page] / count;
    for (int k = 0; k < count; ++k) atomicAdd(&next[links[page * slots + k]], share);
}
