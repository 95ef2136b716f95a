// Half precision.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

__global__ void gelu_half(const half* in, half* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = __half2float(in[i]) * 4 - 2;
    out[i] = __float2half(0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x))));
}

// A warp computes 32 x 32 of C, and so uses each fragment twice.
__global__ void wmma_four_tiles(const half* a, const half* b, float* c, int n) {
    int left = (blockIdx.x * 2 + threadIdx.y) * 32, top = (blockIdx.y * 2 + threadIdx.z) * 32;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a_part[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b_part[2];
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[4];
    for (int e = 0; e < 4; ++e) wmma::fill_fragment(sum[e], 0.0f);
    for (int k = 0; k < n; k += 16) {
        for (int e = 0; e < 2; ++e) {
            wmma::load_matrix_sync(a_part[e], a + (top + 16 * e) * n + k, n);
            wmma::load_matrix_sync(b_part[e], b + (left + 16 * e) * n + k, n);
        }
        for (int e = 0; e < 4; ++e) wmma::mma_sync(sum[e], a_part[e / 2], b_part[e % 2], sum[e]);
    }
    for (int e = 0; e < 4; ++e)
        wmma::store_matrix_sync(c + (top + e / 2 * 16) * n + left + e % 2 * 16, sum[e], n, wmma::mem_row_major);
}
