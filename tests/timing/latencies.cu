// Latency microbenchmarks: each kernel leaves in *cycles how long a chain of n dependent steps took.
// As a program, under nvcc or gpulab, it prints the cycles of one step. Each kernel is launched twice.
#include <stdio.h>
#include <stdlib.h>

template <int n> __global__ void fixed_chain(long long* cycles, float* out, float a, float b) {
    float x = threadIdx.x;
    clock_t start = clock();
    for (int i = 0; i < n; i++) x = x * a + b;
    clock_t end = clock();
    out[threadIdx.x] = x, *cycles = end - start;
}

template <class T> __global__ void chain(long long* cycles, T* out, T a, T b, int n) {
    T x = threadIdx.x;
    long long start = clock64();
    for (int i = 0; i < n; i++) x = x * a + b;
    long long end = clock64();
    out[threadIdx.x] = x, *cycles = end - start;
}

__global__ void shared_chase(long long* cycles, int* out, int n) {
    __shared__ int next[1024];
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) next[i] = (i + 33) % 1024;
    __syncthreads();
    int at = 0;
    long long start = clock64();
    for (int i = 0; i < n; i++) at = next[at];
    long long end = clock64();
    *out = at, *cycles = end - start;
}

template <bool past_l1> __global__ void chase(long long* cycles, int* out, const unsigned* next, int warming, int n) {
    unsigned at = 0;
    for (int i = 0; i < warming; i++) at = past_l1 ? __ldcg(next + at) : next[at];
    long long start = clock64();
    for (int i = 0; i < n; i++) at = past_l1 ? __ldcg(next + at) : next[at];
    long long end = clock64();
    *out = at, *cycles = end - start;
}

long long* cycles;

template <class Launch> void show(const char* name, int n, Launch launch) {
    printf("%-28s", name);
    for (int repeat = 0; repeat < 2; repeat++) {
        long long taken;
        launch(n);
        cudaMemcpy(&taken, cycles, sizeof taken, cudaMemcpyDeviceToHost);
        printf(" %8.2f", (double)taken / n);
    }
    printf("\n");
}

// An array in which each line of 128 bytes leads to the next.
unsigned* ring(size_t bytes) {
    unsigned *host = (unsigned*)calloc(bytes, 1), *device, words = bytes / 4;
    for (unsigned i = 0; i < words; i += 32) host[i] = (i + 32) % words;
    cudaMalloc(&device, bytes);
    cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
    free(host);
    return device;
}

int main() {
    int* out;
    cudaMalloc(&cycles, sizeof *cycles), cudaMalloc(&out, 8192);
    show("float, fixed trips", 1024, [&](int) { fixed_chain<1024><<<1, 1>>>(cycles, (float*)out, 0.5f, 1); });
    show("float", 4096, [&](int n) { chain<float><<<1, 1>>>(cycles, (float*)out, 0.5f, 1, n); });
    show("float, 32 warps", 4096, [&](int n) { chain<float><<<1, 1024>>>(cycles, (float*)out, 0.5f, 1, n); });
    show("double", 1024, [&](int n) { chain<double><<<1, 1>>>(cycles, (double*)out, 0.5, 1, n); });
    show("shared", 1024, [&](int n) { shared_chase<<<1, 1>>>(cycles, out, n); });
    unsigned* next = ring(16 << 10);
    show("16 KiB", 1024, [&](int n) { chase<false><<<1, 1>>>(cycles, out, next, 128, n); });
    show("16 KiB, past L1", 1024, [&](int n) { chase<true><<<1, 1>>>(cycles, out, next, 128, n); });
    next = ring(1 << 20);
    show("1 MiB", 2048, [&](int n) { chase<false><<<1, 1>>>(cycles, out, next, 8192, n); });
    next = ring(256 << 20);
    show("256 MiB, not warmed", 2048, [&](int n) { chase<false><<<1, 1>>>(cycles, out, next, 0, n); });
}
