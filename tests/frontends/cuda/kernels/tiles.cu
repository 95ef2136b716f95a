// Tensor cores, and the asynchronous copies that feed them.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>
#include <mma.h>
#include "expect.h"

using namespace nvcuda::wmma;
namespace cg = cooperative_groups;

// How many elements of 2 (A B + 1) come out wrong. A is stored by rows, and B as `Layout` says.
template <int M, int N, int K, class T, class Stored, class Sum, class Layout> __device__ int wrong_products(int* scratch) {
    constexpr bool by_rows = __is_same(Layout, row_major);
    Stored *a = (Stored*)scratch, *b = (Stored*)(scratch + 1024);
    Sum* c = (Sum*)(scratch + 2048);
    __syncwarp();
    for (int i = threadIdx.x; i < M * K; i += 32) a[i] = i % 5;
    for (int i = threadIdx.x; i < K * N; i += 32) b[i] = i % 7;
    __syncwarp();
    fragment<matrix_a, M, N, K, T, row_major> left;
    fragment<matrix_b, M, N, K, T, Layout> right;
    fragment<accumulator, M, N, K, Sum> sum;
    fill_fragment(sum, 1);
    load_matrix_sync(left, a, K);
    load_matrix_sync(right, b, by_rows ? N : K);
    mma_sync(sum, left, right, sum);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] += sum.x[i];
    store_matrix_sync(c, sum, N, mem_row_major);
    __syncwarp();
    int wrong = 0;
#pragma unroll 1
    for (int i = threadIdx.x; i < M * N; i += 32) {
        int wanted = 1;
#pragma unroll 1
        for (int k = 0; k < K; k++) wanted += (i / N * K + k) % 5 * ((by_rows ? k * N + i % N : i % N * K + k) % 7);
        wrong += float(c[i]) != 2 * wanted;
    }
    return wrong;
}

__global__ void __launch_bounds__(32) products(int* scratch) {
    EXPECT(0, wrong_products<16, 16, 16, half, half, float, row_major>(scratch));
    EXPECT(0, wrong_products<32, 8, 16, half, half, half, col_major>(scratch));
    EXPECT(0, wrong_products<8, 32, 16, nv_bfloat16, nv_bfloat16, float, col_major>(scratch));
    EXPECT(0, wrong_products<16, 16, 16, signed char, signed char, int, col_major>(scratch));
    EXPECT(0, wrong_products<16, 16, 8, precision::tf32, float, float, row_major>(scratch));
    EXPECT(0, wrong_products<8, 8, 4, double, double, double, col_major>(scratch));
}

__global__ void __launch_bounds__(32) an_accumulator_through_shared_memory() {
    __shared__ __align__(32) float from[256], to[256];
    for (int i = threadIdx.x; i < 256; i += 32) from[i] = i;
    __syncwarp();
    fragment<accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(tile, from, 16, mem_row_major);
    store_matrix_sync(to, tile, 16, mem_col_major);
    __syncwarp();
    EXPECT(float(threadIdx.x % 16 * 16 + threadIdx.x / 16), to[threadIdx.x]);
}

__device__ void count_up(int* numbers) {
    for (int i = threadIdx.x; i < 256; i += blockDim.x) numbers[i] = i;
    __syncthreads();
}

__global__ void __launch_bounds__(64) pipeline_primitives(int* scratch) {
    __shared__ int4 tile[64];
    int t = threadIdx.x;
    count_up(scratch);
    __pipeline_memcpy_async(&tile[t], scratch + 4 * t, 16, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    EXPECT(true, tile[63 - t].z == 254 - 4 * t && tile[t].w == 0);
}

__global__ void __launch_bounds__(64) copies_by_a_group(int* scratch) {
    __shared__ int first[100], second[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    auto block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&arrived, block.size());
    count_up(scratch);
    cg::memcpy_async(block, first, scratch + 1, sizeof first);
    cg::wait(block);
    EXPECT(100 - threadIdx.x, first[99 - threadIdx.x]);
    cuda::memcpy_async(block, second, scratch, sizeof second, arrived);
    arrived.arrive_and_wait();
    EXPECT(63 - threadIdx.x, second[63 - threadIdx.x]);
}

__global__ void __launch_bounds__(64) two_stages(int* scratch) {
    __shared__ int stage[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto line = cuda::make_pipeline(block, &state);
    count_up(scratch);
    int sum = 0;
    for (int used = 0, fetched = 0; used < 4; used++) {
        for (; fetched < min(4, used + 2); fetched++) {
            line.producer_acquire();
            cuda::memcpy_async(block, stage[fetched % 2], scratch + 64 * fetched, sizeof stage[0], line);
            line.producer_commit();
        }
        line.consumer_wait();
        sum += stage[used % 2][63 - threadIdx.x];
        line.consumer_release();
    }
    EXPECT(636 - 4 * threadIdx.x, sum);
}
