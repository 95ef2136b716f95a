// Half precision, and the tensor cores.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;
#ifndef CHAINS
#define CHAINS 1
#endif

__global__ void half2_chain(float* out, float a, int steps) {
    half2 x = __floats2half2_rn(threadIdx.x, 1.0f), factor = __floats2half2_rn(a, -a);
#pragma unroll 32
    for (int s = 0; s < steps; ++s) x = __hfma2(x, factor, factor);
    out[blockIdx.x * blockDim.x + threadIdx.x] = __low2float(x) + __high2float(x);
}

__global__ void float_half_chain(float* out, float a, int steps) {
    float x = threadIdx.x;
#pragma unroll 16
    for (int s = 0; s < steps; ++s) x = __half2float(__float2half(x)) * a + 1.0f;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void mma_chains(const half* in, float* out, int steps) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[CHAINS];
    wmma::load_matrix_sync(a, in, 16);
    wmma::load_matrix_sync(b, in + 256, 16);
#pragma unroll
    for (int c = 0; c < CHAINS; ++c) wmma::fill_fragment(sum[c], (float)c);
#pragma unroll 8
    for (int s = 0; s < steps; ++s)
#pragma unroll
        for (int c = 0; c < CHAINS; ++c) wmma::mma_sync(sum[c], a, b, sum[c]);
    int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
#pragma unroll
    for (int c = 0; c < CHAINS; ++c)
        wmma::store_matrix_sync(out + (warp * CHAINS + c) * 256, sum[c], 16, wmma::mem_row_major);
}
