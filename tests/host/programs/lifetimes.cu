// Host threads, lambdas, pointers that kernels hand back, the kernels' heap, and starting afresh.
#include <stdio.h>

#include <thread>

typedef int (*Operation)(int);
__device__ int negate(int x) { return -x; }
__device__ Operation chosen = negate;
__device__ int table[4] = {1, 2, 3, 4};
__device__ int* elsewhere;

template <class F> __global__ void each(int* values, F f) { values[threadIdx.x] = f(threadIdx.x); }
__global__ void point_at_table(int** out) { *out = table + 1; }
__global__ void bump(int amount) { table[0] += amount, elsewhere[0] += amount; }
__global__ void take(size_t bytes, int* got) {
    void* memory = malloc(bytes);
    *got = memory != NULL;
    free(memory);
}

int first(const int* device) {
    int value = -1;
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

int main() {
    int *values, **slot, *inside, offset = 40, got[2];
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20);
    cudaMalloc(&values, 64);
    take<<<1, 1>>>(16 << 20, values);
    take<<<1, 1>>>(64 << 20, values + 1);
    printf("heap: %d %d\n", first(values), first(values + 1));

    each<<<1, 4>>>(values, [=] __device__(int i) { return offset + i; });
    printf("lambda: %d\n", first(values + 3));
    Operation operation;
    cudaMemcpyFromSymbol(&operation, chosen, sizeof operation);
    each<<<1, 4>>>(values, operation);
    printf("function pointer: %d\n", first(values + 3));

    cudaMalloc(&slot, sizeof(int*));
    point_at_table<<<1, 1>>>(slot);
    cudaMemcpy(&inside, slot, sizeof inside, cudaMemcpyDeviceToHost);
    printf("a kernel's pointer: %d\n", first(inside));
    cudaMemcpyToSymbol(elsewhere, &values, sizeof values);
    int amount = 5;
    void* arguments[] = {&amount};
    cudaLaunchKernel((void*)bump, 1, 1, arguments, 0, 0);
    printf("cudaLaunchKernel: %d %d\n", first(values), first(inside - 1));

    auto work = [&](int t) {
        int* own;
        cudaMallocAsync(&own, 16, cudaStreamPerThread);
        cudaMemsetAsync(own, t, 16, cudaStreamPerThread);
        cudaMemcpyAsync(&got[t], own, sizeof(int), cudaMemcpyDeviceToHost, cudaStreamPerThread);
        cudaFreeAsync(own, cudaStreamPerThread);
        cudaStreamSynchronize(cudaStreamPerThread);
        cudaSetDevice(99);
    };
    std::thread a(work, 0), b(work, 1);
    a.join(), b.join();
    printf("threads: %x %x, and their errors are their own: %d\n", got[0], got[1], cudaGetLastError());

    cudaDeviceReset();
    cudaMemcpyFromSymbol(got, table, sizeof got);
    printf("after a reset: %d %d\n", got[0], got[1]);
}
