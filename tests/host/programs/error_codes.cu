// The code of each failing call, and what a fault in a kernel does to the calls after it.
#include <stdio.h>

#define SHOW(call) show(#call, call)

__device__ int symbol[4];
__global__ void store(int* p, long long i) { p[i] = 1; }

void show(const char* call, cudaError_t error) {
    printf("%s: %d %s (%s), then %d\n", call, error, cudaGetErrorName(error), cudaGetErrorString(error), cudaGetLastError());
}

int main() {
    int host[64], *device, *pinned, *none = host;
    float ms;
    cudaEvent_t unrecorded, untimed, recorded;
    cudaMalloc(&device, 64);
    cudaMallocHost(&pinned, 64);
    cudaEventCreate(&unrecorded);
    cudaEventCreate(&recorded);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(untimed);
    cudaEventRecord(recorded);
    cudaDeviceSynchronize();

    SHOW(cudaSetDevice(64));
    SHOW(cudaMalloc(&none, (size_t)1 << 42));
    SHOW(cudaMalloc(&none, 0));
    printf("no bytes give a null pointer: %d\n", none == NULL);
    SHOW(cudaMalloc((void**)NULL, 4));
    SHOW(cudaFree(NULL));
    SHOW(cudaFree(host));
    SHOW(cudaFree(device + 1));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaMemcpy(device, host, 68, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, device + 1, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, device, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, host + 16, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 64, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, device + 8, 32, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(pinned, device, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, pinned, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 64, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(device, host, 64, (cudaMemcpyKind)7));
    SHOW(cudaMemcpy(device, NULL, 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(NULL, NULL, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(device, 0, 65));
    SHOW(cudaMemset(host, 0, 64));
    SHOW(cudaMemcpyToSymbol(symbol, host, 20));
    SHOW(cudaMemcpyToSymbol("symbol", host, 4));
    SHOW(cudaMemcpyToSymbol(symbol, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostGetDevicePointer(&none, host, 0));
    SHOW(cudaEventElapsedTime(&ms, unrecorded, recorded));
    SHOW(cudaEventElapsedTime(&ms, untimed, recorded));
    SHOW(cudaEventQuery(unrecorded));

    store<<<1, 1025>>>(device, 0);
    printf("1,025 threads are refused: %d\n", cudaPeekAtLastError() != cudaSuccess);
    printf("synchronising does not tell: %d\n", cudaDeviceSynchronize());
    printf("the error waits to be read: %d\n", cudaGetLastError() != cudaSuccess);
    store<<<0, 32>>>(device, 0);
    printf("no blocks are refused: %d\n", cudaGetLastError() != cudaSuccess);
    SHOW(cudaFree(device));
    SHOW(cudaFree(device));

    cudaMalloc(&device, 64);
    store<<<1, 1>>>(device, 1LL << 36);
    SHOW(cudaGetLastError());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&none, 4));
    SHOW(cudaMemcpy(host, device, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaGetDeviceCount(host));
    store<<<1, 1>>>(device, 0);
    SHOW(cudaGetLastError());
}
