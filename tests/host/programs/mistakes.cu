// The classic mistakes, one for each argument. None is checked, but the last line tells what CUDA thought.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__global__ void fill(int* values, int value) {
    values[blockIdx.x * blockDim.x + threadIdx.x] = value;  // the store
}
__global__ void insist(int value) { assert(value > 0); }
__global__ void greet() { printf("hello\n"); }
__global__ void race(int* out) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = s[63 - threadIdx.x];
}

#define WHEN(name) if (strcmp(argv[1], name) == 0)

int main(int argc, char** argv) {
    const int n = 1000, bytes = n * sizeof(int);
    int *host = (int*)calloc(n, sizeof(int)), *device, *large, *managed;
    setvbuf(stdout, NULL, _IONBF, 0);
    cudaMalloc(&device, bytes);
    cudaMalloc(&large, 64 << 20);
    cudaMallocManaged(&managed, bytes);

    WHEN("none") fill<<<4, 250>>>(device, 1);
    WHEN("refused") fill<<<1, 1025>>>(device, 1);
    WHEN("host_pointer") fill<<<1, 32>>>(host, 1);
    WHEN("null_pointer") fill<<<1, 32>>>(NULL, 1);
    WHEN("misaligned") fill<<<1, 32>>>((int*)((char*)device + 1), 1);
    WHEN("assertion") insist<<<1, 1>>>(0);
    WHEN("padding") fill<<<4, 256>>>(device, 1);
    WHEN("far_overrun") fill<<<1, 32>>>(large + (1 << 30), 1);
    WHEN("race") race<<<1, 64>>>(device);
    WHEN("read_on_host") printf("%d\n", device[5]);
    WHEN("wrong_direction") cudaMemcpy(device, host, bytes, cudaMemcpyDeviceToHost);
    WHEN("copy_past_end") cudaMemcpy(device + 1, host, bytes, cudaMemcpyHostToDevice);
    WHEN("kernel_after_free") cudaFree(large), fill<<<1, 32>>>(large, 1);
    WHEN("copy_after_free") cudaFree(large), cudaMemcpy(host, large, bytes, cudaMemcpyDeviceToHost);
    WHEN("managed_after_free") cudaFree(managed), managed[0] = 1;
    WHEN("double_free") cudaFree(device), cudaFree(device);
    WHEN("host_free") free(device);
    WHEN("unsynchronized") { fill<<<1, 32>>>(managed, 1); host[0] = ((volatile int*)managed)[0]; }
    WHEN("no_wait") { greet<<<1, 1>>>(); return 0; }

    cudaDeviceSynchronize();
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
}
