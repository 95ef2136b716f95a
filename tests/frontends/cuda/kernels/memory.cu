#include <cuda/atomic>
#include "expect.h"

__constant__ float weights[2][2] = {{1, 2}, {3, 4}};
__device__ int counter = 5;
__device__ int* pointer_to_counter = &counter;
__device__ const char* words[] = {"zero", "one"};
__managed__ double managed = 0.5;
__device__ __noinline__ int read(const int* anywhere) { return *anywhere; }

__global__ void __launch_bounds__(64) spaces(int* scratch) {
    __shared__ int fixed[64];
    extern __shared__ int dynamic[];
    int t = threadIdx.x, local[4] = {t, 2 * t};
    fixed[t] = t, dynamic[t] = -t, scratch[t] = 100 + t;
    __syncthreads();
    EXPECT(63 - t, read(&fixed[63 - t]));
    EXPECT(t - 63, read(&dynamic[63 - t]));
    EXPECT(163 - t, read(&scratch[63 - t]));
    EXPECT(2 * t, read(&local[v(1)]) + local[v(3)]);
    EXPECT(3.0f + t % 2, weights[1][t % 2]);
    EXPECT(5, *pointer_to_counter);
    EXPECT('n', words[v(1)][1]);
    EXPECT(0.5, managed);
    EXPECT(true, __isShared(v(&fixed[1])) && __isGlobal(v(scratch)) && __isLocal(v(&local[0])) && !__isShared(v(scratch)));
    EXPECT(true, __isConstant(v(&weights[0][0])));
}

__global__ void library_calls(int* scratch) {
    int* heap = (int*)malloc(v(40));
    memset(heap, 1, v(40));
    memcpy(scratch, heap, v(8));
    free(heap);
    EXPECT(true, scratch[1] == 0x01010101 && scratch[2] == 0);
    __stcg(scratch + 4, 7), __stcs(scratch + 5, 8);
    EXPECT(29, __ldcg(scratch + 4) + __ldca(scratch + 4) + __ldcv(scratch + 4) + __ldcs(scratch + 5));
    static int calls = 2;
    EXPECT(3, ++calls);
    long long start = clock64();
    while (clock64() < start + 1000) __nanosleep(10);
    EXPECT(true, clock64() >= start + 1000);
}

__global__ void __launch_bounds__(64) atomics(int* scratch) {
    int t = threadIdx.x;
    unsigned* u = (unsigned*)scratch;
    auto* wide = (unsigned long long*)scratch;
    atomicAdd(scratch, t), atomicSub(scratch + 1, 2), atomicMin(scratch + 2, -t), atomicMax(u + 3, unsigned(-t));
    atomicOr(u + 4, 1u << t % 8), atomicXor(u + 5, unsigned(t + 1)), atomicInc(u + 6, 9), atomicDec(u + 7, 9);
    atomicAdd(wide + 4, 1ull << 40), atomicMin((long long*)wide + 5, -(1ll << 40) - t);
    atomicAdd((float*)scratch + 12, 0.5f), atomicAdd_block((double*)scratch + 7, 0.25), atomicExch((float*)scratch + 13, 3.0f);
    atomicAdd((float2*)scratch + 8, make_float2(1, 2));
    int winners = __syncthreads_count(atomicCAS(scratch + 18, 0, t + 1) == 0);
    EXPECT(1, winners);
    EXPECT(true, scratch[0] == 2016 && scratch[1] == -128 && scratch[2] == -63 && u[3] == ~0u);
    EXPECT(true, u[4] == 255 && u[5] == 64 && u[6] == 4 && u[7] == 6);
    EXPECT(true, wide[4] == 1ull << 46 && (long long)wide[5] == -(1ll << 40) - 63);
    EXPECT(true, ((float*)scratch)[12] == 32 && ((double*)scratch)[7] == 16 && ((float*)scratch)[13] == 3);
    EXPECT(128.0f, ((float2*)scratch)[8].y);
    EXPECT(1, __syncthreads_count(atomicCAS((unsigned short*)(scratch + 19) + 1, 0, 7) == 0));
}

__global__ void __launch_bounds__(64) a_lock() {
    __shared__ int lock, inside;
    if (threadIdx.x == 0) lock = inside = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence_block();
    inside += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    EXPECT(64, inside);
}

__device__ cuda::atomic<int, cuda::thread_scope_device> ready;

__global__ void __launch_bounds__(64) a_hand_off(int* scratch) {
    if (threadIdx.x == 63) *scratch = 42, ready.store(1, cuda::std::memory_order_release);
    while (!ready.load(cuda::memory_order_acquire)) {}
    EXPECT(42, *scratch);
    cuda::atomic_ref<float, cuda::thread_scope_block> sum(*(float*)(scratch + 1));
    sum += 0.5f;
    __syncthreads();
    EXPECT(32.0f, sum.load());
}
