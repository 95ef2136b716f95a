// Blocks of 16 x 16 threads compute 64 x 64 of C. Each thread keeps 4 x 4 sums in registers.
__global__ void matmul_registers(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float a_tile[64][16], b_tile[16][64];
    int x = threadIdx.x, y = threadIdx.y;
    int left = blockIdx.x * 64, top = blockIdx.y * 64;
    float sum[4][4] = {};
    for (int first = 0; first < n; first += 16) {
        for (int i = 0; i < 64; i += 16) {
            a_tile[y + i][x] = a[(top + y + i) * n + first + x];
            b_tile[y][x + i] = b[(first + y) * n + left + x + i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; ++k)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) sum[i][j] += a_tile[4 * y + i][k] * b_tile[k][4 * x + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) c[(top + 4 * y + i) * n + left + 4 * x + j] = sum[i][j];
}
