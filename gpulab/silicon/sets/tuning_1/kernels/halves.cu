// Half precision.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

__global__ void haxpy(const half2* x, half2* y, float a, int pairs) {
    half2 factor = __float2half2_rn(a);
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < pairs; i += gridDim.x * blockDim.x)
        y[i] = __hfma2(factor, x[i], y[i]);
}

// Sixteen warps share 64 x 64 tiles of A and B in shared memory.
__global__ void wmma_shared_tiles(const half* a, const half* b, float* c, int n) {
    __shared__ __align__(32) half a_tile[64][72], b_tile[64][72];
    int warp = threadIdx.x / 32, row = warp / 4 * 16, col = warp % 4 * 16;
    int top = blockIdx.y * 64, left = blockIdx.x * 64;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a_part;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b_part;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (int first = 0; first < n; first += 64) {
        for (int e = threadIdx.x; e < 64 * 64; e += 512) {
            a_tile[e / 64][e % 64] = a[(top + e / 64) * n + first + e % 64];
            b_tile[e / 64][e % 64] = b[(first + e / 64) * n + left + e % 64];
        }
        __syncthreads();
        for (int k = 0; k < 64; k += 16) {
            wmma::load_matrix_sync(a_part, &a_tile[row][k], 72);
            wmma::load_matrix_sync(b_part, &b_tile[k][col], 72);
            wmma::mma_sync(sum, a_part, b_part, sum);
        }
        __syncthreads();
    }
    wmma::store_matrix_sync(c + (top + row) * n + left + col, sum, n, wmma::mem_row_major);
}
