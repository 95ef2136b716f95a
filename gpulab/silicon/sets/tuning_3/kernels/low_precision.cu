// Half precision.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

// One warp a pair of vectors: products in half, sums in float.
__global__ void half_dot_rows(const half2* a, const half2* b, float* out, int pairs) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    float sum = 0;
    for (int k = threadIdx.x % 32; k < pairs; k += 32) {
        float2 product = __half22float2(__hmul2(a[row * pairs + k], b[row * pairs + k]));
        sum += product.x + product.y;
    }
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (threadIdx.x % 32 == 0) out[row] = sum;
}

// A linear layer with 64 outputs and a ReLU. A warp takes 16 rows of the batch.
__global__ void wmma_linear_relu(const half* in, const half* weights, float* out, int features) {
    int top = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> rows;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> weight;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[4];
    for (int e = 0; e < 4; ++e) wmma::fill_fragment(sum[e], -0.25f * features);
    for (int k = 0; k < features; k += 16) {
        wmma::load_matrix_sync(rows, in + top * features + k, features);
        for (int e = 0; e < 4; ++e) {
            wmma::load_matrix_sync(weight, weights + k * 64 + 16 * e, 64);
            wmma::mma_sync(sum[e], rows, weight, sum[e]);
        }
    }
    for (int e = 0; e < 4; ++e) {
        for (int k = 0; k < sum[e].num_elements; ++k) sum[e].x[k] = fmaxf(sum[e].x[k], 0.0f);
        wmma::store_matrix_sync(out + top * 64 + 16 * e, sum[e], 64, wmma::mem_row_major);
    }
}
