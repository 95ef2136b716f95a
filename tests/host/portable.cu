// What differs between the C libraries and ABIs of Linux and macOS, on x86-64 and on Arm. Host and device must agree.
#include <assert.h>
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <algorithm>
#include <cstdint>

static_assert((char)-1 < 0, "char is signed");
static_assert(sizeof(int_fast16_t) == 8 && sizeof(std::uint_fast32_t) == 8 && UINT_FAST32_MAX == UINT64_MAX);
static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4 && sizeof(clock_t) == 8 && sizeof(time_t) == 8);
static_assert(alignof(float4) == 16 && alignof(double) == 8 && sizeof(float_t) == 4);

template <class T, int n> struct Box { T values[n]; };
template <class T> __device__ T total;

__global__ void unsigned64(uint64_t* x) { assert(x); *x += 1; }
__global__ void signed64(int64_t* x, long long y, long z) { *x = y + z; }
__global__ void xy(Box<uint64_t, 2> box, uint64_t (*rows)[4]) { total<uint64_t> = rows[0][0] = box.values[1]; }
__global__ void sizes(size_t, ssize_t, ptrdiff_t, intptr_t, uintmax_t, off_t, clock_t, time_t) {}
__global__ void others(int_fast32_t, uint_fast16_t, int_least64_t, uint_fast64_t, int8_t, wchar_t, char) {}
__global__ void shorthands(uint, ushort, ulong, u_int64_t, u_char) {}
__global__ void halves(__half*, __nv_bfloat162*, float4) {}
static __global__ void hidden(uint64_t) {}
template <class T, uint64_t n> __global__ void scale(T* x) { *x *= n; }
template <class F> __global__ void apply(F f, uint64_t* x) { *x = f(*x); }

__global__ void library(float* x, double* y, uint64_t* n) {
    x[0] = isnan(x[1]) + isinf(y[1]) + isfinite(x[2]) + signbit(x[3]) + std::isnan(y[2]) + std::abs(x[4]);
    x[1] = exp10f(x[1]) + sinpif(x[1]) + rsqrtf(x[1]) + __exp10f(x[2]) + HUGE_VALF + INFINITY + NAN + M_PI + MAXFLOAT;
    sincosf(x[0], x + 1, x + 2), sincos(y[0], y + 1, y + 2), __sincosf(x[0], x + 1, x + 2);
    y[0] = exp10(y[0]) + pow(y[1], 2) + std::sqrt(2) + fmax(y[0], 1.0f);
    memcpy(x, y, 8), memset(y, 0, 8);
    n[0] = min(n[0], n[1]) + max(n[0], sizeof(int)) + min((int64_t)n[2], 3L) + abs((int64_t)n[1]) + clock();
    n[1] = __shfl_down_sync(~0u, n[1], 1) + __ldg(n) + __popcll(n[2]) + std::min(n[0], UINT64_MAX) + std::max(n[0], sizeof n);
    atomicAdd((unsigned long long*)n, 1);
    printf("%" PRIu64 "\n", n[0]);
}

int main() {
    uint64_t* x;
    cudaMallocManaged(&x, 4 * sizeof *x);
    *x = 1;
    unsigned64<<<1, 1>>>(x);
    scale<uint64_t, 3><<<1, 1>>>(x);
    apply<<<1, 1>>>([] __device__(uint64_t value) { return value * 7; }, x);
    hidden<<<1, 1>>>(0);
    others<<<1, 1>>>(0, 0, 0, 0, 0, 0, 0);
    cudaDeviceSynchronize();
    printf("%" PRIu64 "\n", *x);
    float sine, cosine;
    sincosf(0, &sine, &cosine);
    printf("%g %g %g %g\n", cosine, exp10f(2), exp10(1.0), rsqrtf(4));
}
