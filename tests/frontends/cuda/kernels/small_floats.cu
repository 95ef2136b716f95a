#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "expect.h"

__device__ half h(float x) { return v(__float2half(x)); }
__device__ half2 h2(float x, float y) { return v(__floats2half2_rn(x, y)); }
__device__ nv_bfloat16 b(float x) { return v(__float2bfloat16(x)); }
__device__ bool holds(half2 pair, float x, float y) { return __low2float(pair) == x && __high2float(pair) == y; }

__global__ void half_conversions() {
    EXPECT(0x3c00, __half_as_ushort(h(1)));
    EXPECT(2048.0f, __half2float(__float2half(v(2049.0f))));
    EXPECT(2050.0f, __half2float(__float2half_ru(v(2049.0f))));
    EXPECT(INFINITY, float(half(v(65520.0f))));
    EXPECT(65504.0f, float(__float2half_rz(v(1e9f))));
    EXPECT(0x1p-24f, float(v(__ushort_as_half(1))));
    EXPECT(2050.0f, float(__double2half(v(2049.0000001))));
    EXPECT(-3, __half2int_rd(h(-2.5f)));
    EXPECT(2, __half2short_rn(h(2.5f)));
    EXPECT(2, int(h(2.9f)));
    EXPECT(2052.0f, float(__int2half_rn(v(2051))));
    EXPECT(2.0f, __half22float2(h2(1, 2)).y);
    EXPECT(true, holds(__lowhigh2highlow(h2(1, 2)), 2, 1));
    EXPECT(true, holds(__highs2half2(h2(1, 2), h2(3, 4)), 2, 4));
    EXPECT(true, holds(__half2half2(h(3)), 3, 3));
    EXPECT(true, holds(v(half2{1.0f, 2.0f}), 1, 2));
    EXPECT(0x3c00, __half_raw(h(1)).x);
    EXPECT(0x4000, __half2_raw(h2(1, 2)).y);
    EXPECT(65504.0f, float(CUDART_MAX_NORMAL_FP16));
}

__global__ void half_arithmetic() {
    EXPECT(2048.0f, float(h(2048) + h(1)));
    EXPECT(0x1.554p-2f, float(h(1) / h(3)));
    EXPECT(0x1p-12f, float(__hfma(h(1 + 0x1p-6f), h(1 + 0x1p-6f), h(-1 - 0x1p-5f))));
    EXPECT(0.0f, float(__hsub(__hmul_rn(h(1 + 0x1p-6f), h(1 + 0x1p-6f)), h(1 + 0x1p-5f))));
    EXPECT(1.0f, float(__hadd_sat(h(1), h(1))));
    EXPECT(0.0f, float(__hfma_relu(h(1), h(-3), h(1))));
    EXPECT(2.0f, float(__habs(__hneg(h(2)))));
    EXPECT(2.0f, float(__hmax(h(NAN), h(2))));
    EXPECT(true, __hisnan(__hmax_nan(h(NAN), h(2))));
    EXPECT(-1, __hisinf(h(-INFINITY)));
    EXPECT(true, h(1) < h(2) && __hge(h(2), h(2)) && !__hne(h(NAN), h(1)) && __hneu(h(NAN), h(1)));
    EXPECT(3.0f, float(hsqrt(h(9))));
    EXPECT(2.71875f, float(hexp(h(1))));
    EXPECT(-3.0f, float(hfloor(h(-2.5f))));
    half sum = 0;
    sum += h(1.5f), sum *= 2, ++sum;
    EXPECT(4.0f, float(sum));
    volatile half* shared_view = &sum;
    *shared_view = h(6);
    EXPECT(7.0f, float(__hadd(*shared_view, h(1))));
}

__global__ void half_pairs() {
    EXPECT(true, holds(h2(1, 2) + h2(10, 20), 11, 22));
    EXPECT(true, holds(__hfma2(h2(1, 2), h2(3, 4), h2(5, 6)), 8, 14));
    EXPECT(true, holds(__h2div(h2(1, 6), h2(2, 3)), 0.5f, 2));
    EXPECT(true, holds(-__hmin2(h2(1, 5), h2(2, 3)), -1, -3));
    EXPECT(true, holds(__hgt2(h2(1, 5), h2(2, 3)), 0, 1));
    EXPECT(0xffff0000u, __hgt2_mask(h2(1, 5), h2(2, 3)));
    EXPECT(true, holds(h2sqrt(h2(4, 9)), 2, 3));
    EXPECT(true, holds(__hcmadd(h2(1, 2), h2(3, 4), h2(1, 1)), -4, 11));
    EXPECT(true, h2(1, 2) == h2(1, 2) && !(h2(1, 2) == h2(1, 3)));
}

__global__ void bfloat16() {
    EXPECT(0x3f80, __bfloat16_as_ushort(b(1)));
    EXPECT(256.0f, __bfloat162float(__float2bfloat16(v(257.0f))));
    EXPECT(258.0f, float(__float2bfloat16_ru(v(257.0f))));
    EXPECT(260.0f, float(__int2bfloat16_rn(v(259))));
    EXPECT(256.0f, float(b(256) + b(1)));
    EXPECT(0x1p100f, float(b(0x1p50f) * b(0x1p50f)));
    EXPECT(0x1p-10f, float(__hfma(b(1 + 0x1p-5f), b(1 + 0x1p-5f), b(-1 - 0x1p-4f))));
    EXPECT(0x1.56p-2f, float(b(1) / b(3)));
    EXPECT(2.0f, float(__hmax(b(-1), __habs(b(-2)))));
    nv_bfloat162 pair = v(__floats2bfloat162_rn(1, 2));
    EXPECT(6.0f, __bfloat1622float2(__hfma2(pair, pair, pair)).y);
    EXPECT(2.0f, float((pair + pair).x));
    EXPECT(1.5f, float(half(b(1.5f))));
}

__global__ void __launch_bounds__(32) between_threads(int* scratch) {
    half* one = (half*)scratch + 1;
    half2* two = (half2*)scratch + 1;
    nv_bfloat16* brain = (nv_bfloat16*)(scratch + 2);
    atomicAdd(one, h(0.5f)), atomicAdd(two, h2(1, 2)), atomicAdd(brain, b(2));
    __syncthreads();
    EXPECT(true, float(one[0]) == 16 && float(one[-1]) == 0);
    EXPECT(true, holds(__ldg(two), 32, 64));
    EXPECT(64.0f, float(*brain));
    EXPECT(float(threadIdx.x ^ 1), float(__shfl_xor_sync(~0u, h(threadIdx.x), 1)));
    EXPECT(true, holds(__shfl_sync(~0u, h2(threadIdx.x, 1), 5), 5, 1));
}

// Loaded in one block and used in later ones, on which clang's back end crashes unless it is helped.
__global__ void pairs_that_outlive_their_block(int* scratch) {
    half2* pairs = (half2*)scratch;
    pairs[0] = h2(1, 2), pairs[1] = h2(3, 4);
    half2 first = *v(pairs), second = v(pairs)[1];
    half sum = 0;
    if (v(true)) sum = first.x * first.x + first.y * first.y;
    for (int trip = 0; trip < v(2); trip++) second = __hfma2(second, first, first);
    EXPECT(5.0f, float(sum));
    EXPECT(true, holds(second, 5, 22));
}
